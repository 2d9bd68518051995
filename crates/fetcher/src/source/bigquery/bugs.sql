-- The samples have shown which bug each variant is. One without a sample, being rare or old, goes
-- with the commonest of its signature.
WITH known AS (
  SELECT key, @bugs[OFFSET(n)] AS bug FROM UNNEST(@keys) AS key WITH OFFSET AS n
)
SELECT
  events.*,
  IFNULL(by_variant.bug, by_signature.bug) AS bug,
  by_variant.bug IS NULL AS is_guessed
FROM events
JOIN known AS by_signature ON by_signature.key = events.signature
LEFT JOIN known AS by_variant ON by_variant.key = events.variant
