-- Everything that crossed a stage boundary.
CREATE TABLE payloads (
    id INTEGER PRIMARY KEY,
    run TEXT NOT NULL,
    schema TEXT NOT NULL,
    app TEXT,
    crash TEXT,
    digest TEXT NOT NULL UNIQUE,
    json TEXT NOT NULL
) STRICT;
CREATE INDEX payloads_by_run ON payloads (run, schema);
CREATE INDEX payloads_by_crash ON payloads (app, crash);

-- Every model reply, tool result and test run, in the order they happened.
CREATE TABLE journal (
    id INTEGER PRIMARY KEY,
    app TEXT NOT NULL,
    crash TEXT NOT NULL,
    attempt TEXT NOT NULL,
    kind TEXT NOT NULL,
    digest TEXT NOT NULL,
    request TEXT NOT NULL,
    response TEXT NOT NULL,
    milliseconds INTEGER NOT NULL,
    UNIQUE (app, crash, attempt, kind, digest)
) STRICT;

-- One row for each crash ever seen.
CREATE TABLE ledger (
    app TEXT NOT NULL,
    crash TEXT NOT NULL,
    first_run TEXT NOT NULL,
    last_run TEXT NOT NULL,
    triage TEXT NOT NULL,
    -- The proposal-v1 payload that finished it, and what that attempt depended on.
    outcome INTEGER REFERENCES payloads (id),
    basis TEXT,
    proposed INTEGER NOT NULL DEFAULT FALSE,
    -- The failure that has stopped it since.
    failure INTEGER REFERENCES failures (id),
    PRIMARY KEY (app, crash)
) STRICT;

CREATE TABLE failures (
    id INTEGER PRIMARY KEY,
    run TEXT NOT NULL,
    json TEXT NOT NULL,
    UNIQUE (run, json)
) STRICT;

-- Commits that were about to be pushed: a branch at one of them is crashlane's own.
CREATE TABLE intents (
    app TEXT NOT NULL,
    crash TEXT NOT NULL,
    branch TEXT NOT NULL,
    commit_id TEXT NOT NULL,
    PRIMARY KEY (app, crash, branch, commit_id)
) STRICT;
