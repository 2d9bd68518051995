-- One row for each signature in the window: its commonest variants, and events of each that differ.
WITH {events},
alike AS (
  SELECT
    issue, signature, variant, is_fatal, version, build, model, system_version,
    -- Sixteen buckets tell messages apart, and keep a billion different ones from being sorted.
    LEFT(TO_HEX(MD5(message)), 1) AS wording,
    COUNT(*) AS size,
    ARRAY_AGG(STRUCT(id, DATE(stamped) AS day) ORDER BY happened DESC, id LIMIT 1)[OFFSET(0)] AS pick
  FROM events
  WHERE in_window
  GROUP BY issue, signature, variant, is_fatal, version, build, model, system_version, wording
),
ranked AS (
  SELECT
    *,
    -- The newest release comes first, as its lines are the closest to today's code.
    ROW_NUMBER() OVER (
      PARTITION BY variant
      ORDER BY release DESC, SAFE_CAST(build AS INT64) DESC, size DESC, pick.id
    ) AS place
  FROM (
    SELECT
      *,
      (
        SELECT STRING_AGG(LPAD(part, 12, '0'), '' ORDER BY n)
        FROM UNNEST(REGEXP_EXTRACT_ALL(version, r'\d+')) AS part WITH OFFSET AS n
      ) AS release
    FROM alike
  )
),
compared AS (
  SELECT
    *,
    -- The least goes to an event that shares nothing with those before it.
    ROW_NUMBER() OVER (PARTITION BY variant, wording ORDER BY place)
      + ROW_NUMBER() OVER (PARTITION BY variant, version ORDER BY place)
      + ROW_NUMBER() OVER (PARTITION BY variant, model ORDER BY place)
      + ROW_NUMBER() OVER (PARTITION BY variant, system_version ORDER BY place) AS likeness
  FROM ranked
),
variants AS (
  SELECT
    issue, signature, variant, is_fatal,
    SUM(size) AS size,
    ARRAY_AGG(pick ORDER BY likeness, place LIMIT {most_samples}) AS picks
  FROM compared
  GROUP BY issue, signature, variant, is_fatal
),
signatures AS (
  SELECT
    issue, signature, is_fatal,
    SUM(size) AS size,
    SUM(size) >= @least_events AND (is_fatal OR @wants_nonfatal) AS is_wanted,
    ARRAY_AGG(STRUCT(variant AS key, picks) ORDER BY size DESC, variant LIMIT 8) AS variants
  FROM variants
  GROUP BY issue, signature, is_fatal
)
SELECT TO_JSON_STRING(STRUCT(signature AS key, issue, size, is_wanted, variants))
FROM signatures
ORDER BY is_wanted DESC, is_fatal DESC, size DESC, signature
LIMIT @most_rows
