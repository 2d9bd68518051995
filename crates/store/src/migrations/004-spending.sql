-- One row for each request that a live model answered, even if its attempt then failed.
CREATE TABLE spending (
    app TEXT NOT NULL,
    crash TEXT NOT NULL,
    prompt_version TEXT NOT NULL,
    usd REAL NOT NULL
) STRICT;
