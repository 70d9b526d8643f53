-- Rows are never deleted, so a name in the audit log means one person.
CREATE TABLE admins (
    name TEXT PRIMARY KEY,
    role TEXT NOT NULL,
    -- The SHA-256 of the token.
    token BLOB NOT NULL UNIQUE,
    created INTEGER NOT NULL,
    revoked INTEGER
) STRICT;

CREATE TABLE sign_ins (
    -- The SHA-256 of the cookie.
    cookie BLOB PRIMARY KEY,
    admin TEXT NOT NULL,
    expires INTEGER NOT NULL
) STRICT;
