-- One row for each branch that was ever put up for review. A crash that returns has several.
CREATE TABLE proposals (
    app TEXT NOT NULL,
    crash TEXT NOT NULL,
    branch TEXT NOT NULL,
    -- The proposal-v1 payloads that first published it and that last changed it.
    first_outcome INTEGER NOT NULL REFERENCES payloads (id),
    outcome INTEGER NOT NULL REFERENCES payloads (id),
    follow_up INTEGER REFERENCES payloads (id),
    PRIMARY KEY (app, crash, branch)
) STRICT;
CREATE INDEX proposals_by_outcome ON proposals (outcome);

INSERT INTO proposals (app, crash, branch, first_outcome, outcome)
SELECT ledger.app, ledger.crash, json ->> '$.proposal.branch', outcome, outcome
FROM ledger JOIN payloads ON payloads.id = outcome
WHERE proposed;
