-- With the URL in the key, a server that is pointed elsewhere finds no login.
CREATE TABLE logins (
    server       TEXT NOT NULL,
    url          TEXT NOT NULL,
    revision     TEXT NOT NULL,
    -- JSON: the tokens, and what is needed to refresh them.
    login        TEXT NOT NULL,
    leased_until INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (server, url)
) STRICT;
