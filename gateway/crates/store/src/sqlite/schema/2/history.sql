CREATE TABLE histories (
    id        INTEGER PRIMARY KEY,
    namespace TEXT NOT NULL,
    key       TEXT NOT NULL,
    -- Of its entries, with an allowance for each row.
    size      INTEGER NOT NULL,
    expires   INTEGER NOT NULL,
    -- The grant whose call began it.
    owner     TEXT NOT NULL,
    UNIQUE (namespace, key)
) STRICT;

CREATE TABLE history_entries (
    id      INTEGER PRIMARY KEY,
    history INTEGER NOT NULL,
    text    TEXT NOT NULL
) STRICT;
CREATE INDEX entries_by_history ON history_entries (history);
