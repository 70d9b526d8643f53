-- Rows are never deleted: a revoked name stays taken, and any row closes the anonymous door.
CREATE TABLE grants (
    name TEXT PRIMARY KEY,
    -- Raised past every other row's at each change. Running gateways poll it.
    change INTEGER NOT NULL UNIQUE,
    -- The SHA-256 of the token.
    token BLOB NOT NULL,
    -- A JSON array of names, or null for every server.
    servers TEXT,
    created INTEGER NOT NULL,
    rotated INTEGER,
    expires INTEGER,
    revoked INTEGER,
    -- The JSON configuration of the `rules` plugin.
    policy TEXT
) STRICT;
