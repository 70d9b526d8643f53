-- The call was sent to its server a second time.
ALTER TABLE audit ADD COLUMN repeated INTEGER NOT NULL DEFAULT 0;
-- The classifier's category, which `category` differs from if the operator set another.
ALTER TABLE audit ADD COLUMN classified TEXT;
-- The call's approval is a standing one.
ALTER TABLE audit ADD COLUMN standing INTEGER NOT NULL DEFAULT 0;
-- The rule that stopped the call, as its policy had it. A limited call gets it with its message.
ALTER TABLE audit ADD COLUMN rule_text TEXT;

-- The rows of which a block's tally says too little. An ordinary call is not among them.
CREATE INDEX audit_unusual ON audit (id) WHERE call IS NULL OR approval IS NOT NULL OR outcome = 'failed'
    OR result = 'withheld' OR result = 'interrupted'
    OR result = 'unsent' OR result = 'lost' OR result = 'timeout';

-- Once the log is three quarters full, its oldest rows are listed by grant, through this id.
ALTER TABLE audit_floor ADD COLUMN listed INTEGER NOT NULL DEFAULT 0;

CREATE TABLE audit_listed (
    -- The row's grant; empty if it names none.
    owner TEXT NOT NULL,
    id    INTEGER NOT NULL,
    size  INTEGER NOT NULL,
    PRIMARY KEY (owner, id)
) STRICT, WITHOUT ROWID;

-- The sum of those sizes.
CREATE TABLE audit_shares (
    owner TEXT PRIMARY KEY,
    size  INTEGER NOT NULL
) STRICT, WITHOUT ROWID;
