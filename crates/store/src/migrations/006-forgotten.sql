-- The crashes that a person has asked to forget. Nothing is stored of them again.
CREATE TABLE forgotten (
    app TEXT NOT NULL,
    crash TEXT NOT NULL,
    PRIMARY KEY (app, crash)
) STRICT;
