-- Running gateways. Each renews its row every few seconds.
CREATE TABLE instances (
    id       TEXT PRIMARY KEY,
    seen     INTEGER NOT NULL,
    max_age  INTEGER NOT NULL,
    max_size INTEGER NOT NULL,
    -- What `wicket status` shows of it, as JSON.
    report   TEXT NOT NULL
) STRICT;
