-- One row for each bug, with its events counted along every dimension in a single pass.
WITH {events},
counts AS (
  SELECT
    bug, d.dimension, d.name, d.detail,
    COUNTIF(in_window OR d.dimension = 'day') AS size,
    COUNT(DISTINCT IF(in_window AND d.dimension = 'all', installation, NULL)) AS users,
    COUNT(DISTINCT IF(
      in_window AND d.dimension = 'version' AND installation IS NOT NULL,
      CONCAT(installation, CAST(DATE(happened) AS STRING)),
      NULL
    )) AS user_days,
    LOGICAL_OR(in_window AND is_guessed) AS is_guessed,
    MIN(happened) AS first_seen,
    MAX(happened) AS last_seen,
    MAX(arrived) AS last_arrived
  FROM (
{counted}
  )
  CROSS JOIN UNNEST(ARRAY<STRUCT<dimension STRING, name STRING, detail STRING>>[
    ('all', NULL, NULL),
    ('day', CAST(DATE(happened) AS STRING), NULL),
    ('version', version, NULL),
    ('device', manufacturer, model),
    ('system', system, system_version)
  ]) AS d
  GROUP BY bug, dimension, name, detail
),
commonest AS (
  SELECT *
  FROM counts
  WHERE size > 0 OR dimension = 'all'
  QUALIFY ROW_NUMBER() OVER (PARTITION BY bug, dimension ORDER BY size DESC, name, detail) <= @most_values
)
SELECT TO_JSON_STRING(STRUCT(
  bug,
  MAX(users) AS users,
  LOGICAL_OR(is_guessed) AS is_guessed,
  MIN(first_seen) AS first_seen,
  MAX(last_seen) AS last_seen,
  MAX(last_arrived) AS last_arrived,
  ARRAY_AGG(STRUCT(dimension, name, detail, size, user_days)) AS counts
))
FROM commonest
GROUP BY bug
