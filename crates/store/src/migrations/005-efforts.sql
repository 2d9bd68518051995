-- Null in the rows that were there before.
ALTER TABLE spending ADD COLUMN run TEXT;
ALTER TABLE spending ADD COLUMN second INTEGER;
CREATE INDEX spending_by_crash ON spending (app, crash);
CREATE INDEX spending_by_time ON spending (second);

-- What has gone into a crash since it was last finished.
CREATE TABLE efforts (
    app TEXT NOT NULL,
    crash TEXT NOT NULL,
    json TEXT NOT NULL,
    PRIMARY KEY (app, crash)
) STRICT;
