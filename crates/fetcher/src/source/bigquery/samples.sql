-- The picked events in full. This is the one query that reads stacks, and only on their days.
SELECT TO_JSON_STRING(STRUCT(id, event))
FROM ({tables})
WHERE id IN UNNEST(@ids)
QUALIFY ROW_NUMBER() OVER (PARTITION BY id ORDER BY place) = 1
