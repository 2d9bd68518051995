-- The last rollout-v1 payload of each release. They stand apart from `payloads`, since a look at a
-- rollout is no run, and a person's decision must outlast `prune`.
CREATE TABLE rollouts (
    app TEXT NOT NULL,
    release TEXT NOT NULL,
    json TEXT NOT NULL,
    PRIMARY KEY (app, release)
) STRICT;
