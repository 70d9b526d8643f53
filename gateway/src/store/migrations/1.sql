-- Times are milliseconds since the Unix epoch. Sums are 16-byte big-endian blobs, because
-- amounts use all 64 bits and SQLite's integers are signed.

CREATE TABLE counters (
    -- Never reused, so that a late refund cannot reach another counter.
    id      INTEGER PRIMARY KEY AUTOINCREMENT,
    plugin  TEXT NOT NULL,
    name    TEXT NOT NULL,
    scope   TEXT NOT NULL,
    server  TEXT NOT NULL,
    -- The session or the grant; empty in other scopes.
    holder  TEXT NOT NULL,
    seconds INTEGER NOT NULL,
    -- Each fixed window has a row of its own. A sliding counter has one, with -1 here.
    start   INTEGER NOT NULL,
    total   BLOB NOT NULL,
    -- The time of a sliding counter's newest hit.
    latest  INTEGER NOT NULL,
    expires INTEGER NOT NULL,
    UNIQUE (plugin, name, scope, server, holder, seconds, start)
) STRICT;
CREATE INDEX counters_by_expiry ON counters (expires);

-- A row for each millisecond in which a sliding counter was charged.
CREATE TABLE hits (
    counter      INTEGER NOT NULL,
    time         INTEGER NOT NULL,
    total_before BLOB NOT NULL,
    PRIMARY KEY (counter, time)
) STRICT, WITHOUT ROWID;

CREATE TABLE audit (
    id               INTEGER PRIMARY KEY,
    time             INTEGER NOT NULL,
    call             TEXT NOT NULL,
    grant_name       TEXT NOT NULL,
    session          TEXT,
    server           TEXT NOT NULL,
    kind             TEXT NOT NULL,
    name             TEXT NOT NULL,
    category         TEXT NOT NULL,
    argument_names   TEXT NOT NULL,
    arguments_digest BLOB NOT NULL,
    outcome          TEXT NOT NULL,
    plugin           TEXT,
    plugin_digest    TEXT,
    rule             TEXT,
    result           TEXT,
    duration_us      INTEGER,
    refunded         INTEGER NOT NULL DEFAULT 0
) STRICT;

CREATE TABLE keys (
    namespace TEXT NOT NULL,
    key       TEXT NOT NULL,
    size      INTEGER NOT NULL,
    expires   INTEGER,
    value     TEXT NOT NULL,
    PRIMARY KEY (namespace, key)
) STRICT;
CREATE INDEX keys_by_expiry ON keys (expires) WHERE expires IS NOT NULL;

-- The sum of keys.size, kept by the triggers so that checking a quota reads one row.
CREATE TABLE namespaces (
    namespace TEXT PRIMARY KEY,
    size      INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

CREATE TRIGGER key_added AFTER INSERT ON keys BEGIN
    INSERT INTO namespaces VALUES (new.namespace, new.size) ON CONFLICT DO UPDATE SET size = size + new.size;
END;

CREATE TRIGGER key_removed AFTER DELETE ON keys BEGIN
    UPDATE namespaces SET size = size - old.size WHERE namespace = old.namespace;
    DELETE FROM namespaces WHERE namespace = old.namespace AND size = 0;
END;
