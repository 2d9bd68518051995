-- Each event once. One that is in both tables is taken from the batch table, whose place is first.
events AS (
  SELECT
    *,
    -- A device's clock may run ahead, but nothing happens after it is received.
    LEAST(stamped, arrived) AS happened,
    -- A crash is sent at the app's next start, which may be days later.
    arrived >= @window_start AND stamped >= @late_start AS in_window
  FROM ({tables})
  WHERE arrived <= @latest
  QUALIFY ROW_NUMBER() OVER (PARTITION BY id ORDER BY place, arrived) = 1
)
