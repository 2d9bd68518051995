-- What crashlane counts for each bug: events, users, first and last time, and the spread over
-- versions, devices, systems and days. A bug is the root cause's type and the first three of the
-- app's functions. Only the columns that this needs are declared, so no others are converted,
-- and threads are converted for ANRs alone.
WITH events AS (
    SELECT
        event_id,
        installation_uuid,
        event_timestamp,
        application.display_version AS version,
        device.manufacturer || ' ' || device.model AS device,
        operating_system.name || ' ' || operating_system.display_version AS system,
        concat_ws(' ', exceptions[-1].type, array_to_string(list_filter(
            list_transform(
                CASE error_type
                    WHEN 'ANR' THEN list_filter(
                        from_json(threads, '[{"blamed": "BOOL", "frames": [{"symbol": "TEXT"}]}]'),
                        lambda thread: thread.blamed
                    )[1].frames
                    ELSE exceptions[-1].frames
                END,
                lambda frame: frame.symbol
            ),
            lambda symbol: starts_with(symbol, $package)
        )[:3], ' ')) AS bug
    FROM read_json($files, format = 'newline_delimited', columns = {
        event_id: 'VARCHAR',
        installation_uuid: 'VARCHAR',
        error_type: 'VARCHAR',
        event_timestamp: 'TIMESTAMP',
        application: 'STRUCT(display_version VARCHAR)',
        device: 'STRUCT(manufacturer VARCHAR, model VARCHAR)',
        operating_system: 'STRUCT(name VARCHAR, display_version VARCHAR)',
        exceptions: 'STRUCT(type VARCHAR, frames STRUCT(symbol VARCHAR)[])[]',
        threads: 'JSON'
    })
)
SELECT
    bug,
    count(*) AS events,
    count(DISTINCT installation_uuid) AS users,
    epoch_ms(min(event_timestamp)) AS first_seen,
    epoch_ms(max(event_timestamp)) AS last_seen,
    histogram(version) AS versions,
    histogram(device) AS devices,
    histogram(system) AS systems,
    histogram(event_timestamp::DATE) AS days
FROM (SELECT DISTINCT ON (event_id) * FROM events)
GROUP BY bug
