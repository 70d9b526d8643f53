-- A standing approval stays `approved` until `expires`. These are null for any other.
ALTER TABLE approvals ADD COLUMN standing_since INTEGER;
ALTER TABLE approvals ADD COLUMN any_arguments INTEGER;
-- What a later call finds it by, in hex: its fingerprint, or with any arguments its scope.
ALTER TABLE approvals ADD COLUMN standing_key TEXT;
-- The start of the arguments, kept only while it stands.
ALTER TABLE approvals ADD COLUMN standing_arguments TEXT;
CREATE INDEX approvals_standing ON approvals (standing_key) WHERE standing_key IS NOT NULL;
