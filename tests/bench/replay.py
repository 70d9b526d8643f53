#!/usr/bin/env python3
"""Times `wicket replay` on a log of 100,000 calls, under a policy with a condition and two rate limits."""

import argparse
import hashlib
import json
import resource
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

TARGET_SECONDS_PER_CALL = 10 / 100_000
DEFINITION = json.dumps({"name": "query", "inputSchema": {"type": "object", "properties": {"limit": {}, "text": {}}}})
RULES = [
    {"name": "small", "conditions": [{"path": "args.limit", "op": "lt", "value": 90}]},
    {"name": "pace", "rate_limit": {"max": 1000, "window": 60, "scope": "grant"}},
    {"name": "total", "rate_limit": {"max": 1_000_000, "window": 3600, "scope": "server"}},
]

# A day of calls that all ran. The policy would deny one in ten.
FILL = """
WITH RECURSIVE numbers(n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM numbers WHERE n + 1 < :calls)
INSERT INTO audit (time, call, grant_name, session, server, kind, name, category, outcome, result,
                   definition_digest, arguments_digest, argument_names, verdicts, arguments)
SELECT :now - 86400000 + n * 86400000 / :calls, 'call-' || n, 'grant' || (n % 20), printf('%032d', n / 50),
       'server' || (n % 7), 'tool', 'query', 'read', 'allowed', 'ok', :digest, randomblob(32), '["limit","text"]',
       '[["rules","enforce","allow",null]]', json_object('limit', n % 100, 'text', printf('%0200d', n))
FROM numbers
"""


def fill(wicket: Path, state: Path, calls: int) -> None:
    subprocess.run([wicket, "audit", "--state-dir", state], check=True, capture_output=True)
    [file] = [file for file in state.iterdir() if file.read_bytes().startswith(b"SQLite")]
    now, digest = int(time.time() * 1000), hashlib.sha256(DEFINITION.encode()).digest()
    with closing(sqlite3.connect(file)) as db, db:
        db.execute("INSERT INTO definitions VALUES (?, ?, ?)", (digest, now, DEFINITION))
        db.execute(FILL, {"calls": calls, "now": now, "digest": digest})


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--wicket", type=Path, default=Path(__file__).resolve().parents[2] / "target/release/wicket")
    parser.add_argument("--calls", type=int, default=100_000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        state, policy = Path(folder, "state"), Path(folder, "policy.json")
        policy.write_text(json.dumps({"tools": {"query": {"rules": RULES}}}))
        fill(options.wicket, state, options.calls)
        # Fills the compile cache.
        subprocess.run([options.wicket, "validate", "-c", policy], check=True, capture_output=True)
        command = [options.wicket, "replay", "-c", policy, "--state-dir", state, "--json"]
        started, used = time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        report = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
        seconds, used = time.perf_counter() - started, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - used
    denied = sum(number % 100 >= 90 for number in range(options.calls))
    if (report["changed"], report["unchanged"]) != (denied, options.calls - denied):
        sys.exit(f"expected {denied} changes in {options.calls} calls, and got: {report}")
    target = options.calls * TARGET_SECONDS_PER_CALL
    print(f"{options.calls} calls replayed in {seconds:.2f} s, with {used:.2f} s of CPU (target: {target:.0f} s)")
    return int(seconds > target)


if __name__ == "__main__":
    sys.exit(main())
