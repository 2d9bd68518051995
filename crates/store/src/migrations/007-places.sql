-- So that the proposals for one bug are found without reading the others.
ALTER TABLE proposals ADD COLUMN is_shared INTEGER NOT NULL DEFAULT FALSE;
-- The file of its crash site, or else of its first suspect.
ALTER TABLE proposals ADD COLUMN path TEXT;

UPDATE proposals SET
    is_shared = json ->> '$.proposal.status' IS 'shared',
    path = coalesce(json ->> '$.triage.crash_site.path', json ->> '$.triage.suspects[0].path')
FROM payloads WHERE payloads.id = outcome AND json_valid(json);

CREATE INDEX proposals_by_crash ON proposals (crash, is_shared);
CREATE INDEX proposals_by_path ON proposals (path, is_shared);
