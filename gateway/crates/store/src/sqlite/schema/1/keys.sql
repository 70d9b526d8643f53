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
