-- The runs that were made with Slack set up.
CREATE TABLE announced_runs (run TEXT PRIMARY KEY) STRICT;

-- What a message has been written about, so that none is written twice.
CREATE TABLE told (fact TEXT PRIMARY KEY) STRICT, WITHOUT ROWID;

CREATE TABLE outbox (
    id INTEGER PRIMARY KEY,
    written TEXT NOT NULL,
    -- Null for the digest's channel, wherever that is on the day.
    channel TEXT,
    -- The message that this one continues.
    parent INTEGER REFERENCES outbox (id),
    json TEXT NOT NULL,
    -- Requests that may or may not have posted it.
    doubts INTEGER NOT NULL DEFAULT 0,
    state TEXT NOT NULL DEFAULT 'unsent' CHECK (state IN ('unsent', 'sent', 'abandoned')),
    -- Slack's name for it, if Slack gave one.
    ts TEXT
) STRICT;
