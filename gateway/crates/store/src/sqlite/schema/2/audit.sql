-- The call was sent to its server a second time.
ALTER TABLE audit ADD COLUMN repeated INTEGER NOT NULL DEFAULT 0;
-- The classifier's category, which `category` differs from if the operator set another.
ALTER TABLE audit ADD COLUMN classified TEXT;
-- The call's approval is a standing one.
ALTER TABLE audit ADD COLUMN standing INTEGER NOT NULL DEFAULT 0;
