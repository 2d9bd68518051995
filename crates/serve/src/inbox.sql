-- Times are seconds since 1970.

-- The calls that were taken, for as long as each could be replayed.
CREATE TABLE receipts (
    signature BLOB NOT NULL UNIQUE,
    delivery TEXT NOT NULL,
    expires INTEGER NOT NULL
) STRICT;
CREATE INDEX receipts_by_expiry ON receipts (expires);

CREATE TABLE jobs (
    -- Never used again, as `forget` may delete a job that is at work.
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    app TEXT NOT NULL,
    issue TEXT NOT NULL,
    is_by_hand INTEGER NOT NULL,
    hint TEXT,
    calls INTEGER NOT NULL DEFAULT 1,
    -- A job is unfinished while it runs, so a kill leaves nothing to repair.
    is_finished INTEGER NOT NULL DEFAULT 0,
    -- It was finished without being taken up, and another alert opens it again.
    may_reopen INTEGER NOT NULL DEFAULT 0,
    -- When to try it; once it is finished, when to forget it.
    due INTEGER NOT NULL,
    tries INTEGER NOT NULL DEFAULT 0,
    -- Set when only telling the team of this is left.
    given_up_for TEXT
) STRICT;
CREATE INDEX jobs_by_issue ON jobs (app, issue);
CREATE INDEX jobs_by_turn ON jobs (is_finished, is_by_hand, due);

-- When alerts led to a run, over the last day.
CREATE TABLE runs (time INTEGER NOT NULL) STRICT;

PRAGMA user_version = 1;
