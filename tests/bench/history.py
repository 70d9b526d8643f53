"""Gives a state folder a long audit log."""

import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

BLOCK_ROWS = 256
INDEXED_BLOCKS = "SELECT ifnull(max(block) + 1, 0) FROM audit_blocks"

# A day of calls. One in ten is denied, always for an even grant, and each session makes two calls.
FILL = """
WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < :rows)
INSERT INTO audit (time, call, grant_name, session, server, kind, name, category, outcome, plugin, plugin_digest,
                   rule, approval, result, duration_us, definition_digest, arguments_digest, argument_names, charges)
SELECT :now - 86400000 + n * 86400000 / :rows, 'call-' || n, 'grant' || (n % 20), printf('%032d', n / 2),
       'server' || (n % 7), 'tool', iif(n = 9, 'once', 'tool' || (n % 199)), 'write',
       iif(n % 10, 'allowed', 'denied'), iif(n % 10, NULL, 'rules'), iif(n % 10, NULL, printf('%064d', 0)),
       iif(n % 10, NULL, 'rule' || (n % 31)), iif(n % 5000, NULL, 'approval' || n), iif(n % 10, 'ok', NULL),
       iif(n % 10, 1500, NULL), randomblob(32), randomblob(32), '["query","limit"]',
       iif(n % 10, '[["rules","pace","pace","grant","sliding",60,1,1000]]', NULL)
FROM numbers
"""


def fill(wicket: Path, state: Path, rows: int) -> None:
    """Adds the rows with SQL, and lets Wicket index them."""
    subprocess.run([wicket, "status", "--state-dir", state], check=True, capture_output=True)
    with closing(sqlite3.connect(state / "state.db")) as database:
        with database:
            database.execute(FILL, {"rows": rows, "now": int(time.time() * 1000)})
        database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        follower = subprocess.Popen([wicket, "audit", "--follow", "--limit", "0", "--state-dir", state])
        try:
            while database.execute(INDEXED_BLOCKS).fetchone()[0] < (rows + 1) // BLOCK_ROWS:
                if follower.poll() is not None:
                    sys.exit("wicket ended before the rows were indexed")
                time.sleep(0.2)
        finally:
            follower.terminate()
            follower.wait()
