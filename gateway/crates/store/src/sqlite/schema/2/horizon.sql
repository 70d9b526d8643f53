-- One row, by which a clock that has jumped ahead is noticed across restarts.
CREATE TABLE horizon (
    -- When the state was last written to; 0 if never.
    seen       INTEGER NOT NULL,
    -- The length of the last jump, and until when it is doubted.
    jump       INTEGER NOT NULL,
    doubt_ends INTEGER NOT NULL
) STRICT;
INSERT INTO horizon VALUES (ifnull((SELECT time FROM audit ORDER BY id DESC LIMIT 1), 0), 0, 0);
