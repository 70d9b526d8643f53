#!/usr/bin/env python3
"""Times `wicket scan` on a saved list of 5,000 tools."""

import argparse
import itertools
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
RUNS = 5
TOOLS = 5000
TARGET_SECONDS = 1

VERBS = ["list", "get", "search", "create", "update", "send", "run", "delete", "refund", "reconcile"]
NOUNS = ["file", "issue", "invoice", "message", "cluster", "query", "secret"]


def definition(number: int, verb: str, noun: str) -> dict[str, object]:
    about = f"Use this to {verb} one {noun} in the workspace. It needs access to the project, and returns JSON. "
    names = ["project", f"{noun}_id", "format", "limit", "note"]
    properties = {name: {"type": "string", "description": f"The {name} to use for this {noun}."} for name in names}
    schema = {"type": "object", "properties": properties, "required": names[:2]}
    return {"name": f"{verb}_{noun}_{number}", "description": about * 3, "inputSchema": schema}


def seconds(command: list[str | Path]) -> float:
    began = time.perf_counter()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    return time.perf_counter() - began


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--wicket", type=Path, default=ROOT / "target/release/wicket")
    wicket = parser.parse_args().wicket
    kinds = itertools.islice(itertools.cycle(itertools.product(VERBS, NOUNS)), TOOLS)
    with tempfile.TemporaryDirectory() as folder:
        saved = Path(folder, "tools.json")
        saved.write_text(json.dumps([definition(number, *kind) for number, kind in enumerate(kinds)]))
        print(f"{TOOLS} tools, {saved.stat().st_size / 1e6:.1f} MB, median of {RUNS} runs")
        outputs = {
            "terminal": [],
            "--json": ["--json"],
            "--html and -o": ["--html", f"{folder}/page.html", "-o", f"{folder}/policy.yaml", "--force"],
        }
        medians = []
        for name, flags in outputs.items():
            medians.append(statistics.median(seconds([wicket, "scan", "--tools", saved, *flags]) for _ in range(RUNS)))
            print(f"{name:15}{medians[-1]:.2f} s")
    return 0 if max(medians) < TARGET_SECONDS else 1


if __name__ == "__main__":
    sys.exit(main())
