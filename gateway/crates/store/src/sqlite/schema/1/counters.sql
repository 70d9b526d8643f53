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
    -- The limit that the last call was held to.
    max     BLOB NOT NULL,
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
