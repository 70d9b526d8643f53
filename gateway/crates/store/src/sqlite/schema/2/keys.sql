-- The grant whose call wrote it; empty if none did.
ALTER TABLE keys ADD COLUMN owner TEXT NOT NULL DEFAULT '';

-- As `namespaces`, for each owner.
CREATE TABLE key_shares (
    namespace TEXT NOT NULL,
    owner     TEXT NOT NULL,
    size      INTEGER NOT NULL,
    PRIMARY KEY (namespace, owner)
) STRICT, WITHOUT ROWID;
INSERT INTO key_shares SELECT namespace, '', size FROM namespaces;

CREATE TRIGGER key_share_added AFTER INSERT ON keys BEGIN
    INSERT INTO key_shares VALUES (new.namespace, new.owner, new.size)
        ON CONFLICT DO UPDATE SET size = size + new.size;
END;

CREATE TRIGGER key_share_removed AFTER DELETE ON keys BEGIN
    UPDATE key_shares SET size = size - old.size WHERE namespace = old.namespace AND owner = old.owner;
    DELETE FROM key_shares WHERE namespace = old.namespace AND owner = old.owner AND size = 0;
END;
