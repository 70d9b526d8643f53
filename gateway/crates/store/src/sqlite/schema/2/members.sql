-- Counters of different values. The columns that `counters` has too mean the same.
CREATE TABLE member_counters (
    id      INTEGER PRIMARY KEY AUTOINCREMENT,
    plugin  TEXT NOT NULL,
    name    TEXT NOT NULL,
    scope   TEXT NOT NULL,
    server  TEXT NOT NULL,
    holder  TEXT NOT NULL,
    seconds INTEGER NOT NULL,
    start   INTEGER NOT NULL,
    -- Its rows in `members`, expired or not.
    size    INTEGER NOT NULL,
    -- The number of the last call that it admitted.
    serial  INTEGER NOT NULL,
    max     INTEGER NOT NULL,
    latest  INTEGER NOT NULL,
    expires INTEGER NOT NULL,
    UNIQUE (plugin, name, scope, server, holder, seconds, start)
) STRICT;
CREATE INDEX member_counters_by_expiry ON member_counters (expires);

-- At most 10,000 rows for each counter.
CREATE TABLE members (
    counter INTEGER NOT NULL,
    digest  BLOB NOT NULL,
    -- Of its latest use.
    time    INTEGER NOT NULL,
    -- The serial and time of its last few uses, as 8-byte big-endian numbers.
    uses    BLOB NOT NULL,
    PRIMARY KEY (counter, digest)
) STRICT, WITHOUT ROWID;
CREATE INDEX members_by_time ON members (counter, time);
