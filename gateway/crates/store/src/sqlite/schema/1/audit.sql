-- Its general index is `audit_blocks`, so that adding a row touches one page.
CREATE TABLE audit (
    id                INTEGER PRIMARY KEY,
    time              INTEGER NOT NULL,
    call              TEXT,
    grant_name        TEXT,
    session           TEXT,
    server            TEXT,
    kind              TEXT NOT NULL,
    name              TEXT NOT NULL,
    category          TEXT,
    outcome           TEXT NOT NULL,
    plugin            TEXT,
    plugin_digest     TEXT,
    rule              TEXT,
    approval          TEXT,
    -- The approver of a call, or the person behind an event.
    actor             TEXT,
    result            TEXT,
    duration_us       INTEGER,
    refunded          INTEGER NOT NULL DEFAULT 0,
    -- The newest id when the refund was made, which places it for a replay.
    refunded_after    INTEGER,
    completion        INTEGER NOT NULL DEFAULT 0,
    shadow_objects    INTEGER NOT NULL DEFAULT 0,
    definition_digest BLOB,
    arguments_digest  BLOB,
    argument_names    TEXT,
    -- A JSON array of [plugin, rule, counter, scope, window, seconds, amount, max].
    charges           TEXT,
    -- JSON arrays of [plugin, mode, verdict, rule], for the call and for its result.
    verdicts          TEXT,
    reviews           TEXT,
    -- The long columns come last, so that a search need not read past them.
    detail            TEXT,
    -- NULL if they are not recorded, and empty if they were too large to be.
    claims            TEXT,
    arguments         TEXT,
    given_arguments   TEXT
) STRICT;
CREATE INDEX audit_by_shadow ON audit (id) WHERE shadow_objects = 1;

CREATE TABLE definitions (
    digest BLOB NOT NULL PRIMARY KEY,
    used   INTEGER NOT NULL,
    text   TEXT NOT NULL
) STRICT;
CREATE INDEX definitions_by_use ON definitions (used);

-- A summary of the 256 rows from id `block * 256` on, written with the last of them.
CREATE TABLE audit_blocks (
    block         INTEGER PRIMARY KEY,
    earliest      INTEGER NOT NULL,
    latest        INTEGER NOT NULL,
    -- The size of this block and of those before it.
    bytes_through INTEGER NOT NULL,
    -- The names that its calls have, each ended by the byte 0xff.
    servers       BLOB NOT NULL,
    grants        BLOB NOT NULL,
    -- Three bytes a row: its outcome (0xff unless it is a call), and its places in those lists.
    calls         BLOB NOT NULL,
    -- For each column that can be searched, a two-byte hash of its value in each row.
    marks         BLOB NOT NULL
) STRICT;

-- The refusals in summarised blocks, by hours since the Unix epoch.
CREATE TABLE audit_refusals (
    hour    INTEGER NOT NULL,
    server  TEXT NOT NULL,
    plugin  TEXT NOT NULL,
    rule    TEXT NOT NULL,
    denied  INTEGER NOT NULL,
    limited INTEGER NOT NULL,
    latest  INTEGER NOT NULL,
    PRIMARY KEY (hour, server, plugin, rule)
) STRICT, WITHOUT ROWID;

-- What each gateway file asks to be kept. It binds other processes while its gateway is stopped too.
CREATE TABLE audit_retention (
    file     TEXT PRIMARY KEY,
    max_age  INTEGER NOT NULL,
    max_size INTEGER NOT NULL,
    expires  INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

-- One row: the highest id when rows were last removed, so that no id is used twice.
CREATE TABLE audit_floor (id INTEGER NOT NULL) STRICT;
INSERT INTO audit_floor VALUES (0);
