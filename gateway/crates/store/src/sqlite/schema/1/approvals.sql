
CREATE TABLE approvals (
    id          TEXT NOT NULL PRIMARY KEY,
    -- A digest of the call as the agent made it, by which a retry finds this row.
    fingerprint BLOB NOT NULL,
    -- `pending`, `approved`, `denied`, `used` or `expired`.
    state       TEXT NOT NULL,
    created     INTEGER NOT NULL,
    expires     INTEGER NOT NULL,
    grant_name  TEXT NOT NULL,
    server      TEXT NOT NULL,
    name        TEXT NOT NULL,
    call        TEXT NOT NULL,
    session     TEXT,
    kind        TEXT NOT NULL,
    category    TEXT NOT NULL,
    -- JSON: the asks, and a digest of the arguments that the server would get.
    coverage    TEXT NOT NULL,
    approver    TEXT,
    reason      TEXT,
    -- A digest of the URL that is to hear of it, and when to try next.
    webhook     TEXT,
    announce_at INTEGER,
    attempts    INTEGER NOT NULL DEFAULT 0,
    -- Kept only while a person may need to read them.
    arguments   TEXT
) STRICT;
CREATE INDEX approvals_by_fingerprint ON approvals (fingerprint, expires);
CREATE INDEX approvals_by_state ON approvals (state, expires);
CREATE INDEX approvals_to_announce ON approvals (announce_at) WHERE announce_at IS NOT NULL;
