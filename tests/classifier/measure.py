"""Measures the classifier against the hints that real servers' authors gave their tools.

The hints are the truth, so every annotation is removed before Wicket sees a tool. Run gather.py first.
"""

import argparse
import hashlib
import json
import subprocess
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gather import FOLDER, SPLITS, load_servers

CATEGORIES = ("read", "write", "execute", "destructive", "financial")
READ, NOT_READ = "read", "not-read"
# Keeps one server with hundreds of generated tools from deciding the result.
MAX_SCORED_PER_SERVER = 60

Tool = dict[str, Any]


class MeasureError(Exception):
    """A list is missing, or Wicket gave no category for one of its tools."""


@dataclass(frozen=True)
class Outcome:
    server: str
    tool: str
    truth: str
    category: str
    evidence: list[str]

    @property
    def right(self) -> bool:
        return (self.truth == READ) == (self.category == "read")


def truth_of(tool: Tool) -> str | None:
    hints = tool.get("annotations") or {}
    # The specification gives destructiveHint no meaning on a read-only tool, and some SDKs fill it in as true.
    if hints.get("readOnlyHint") is True:
        return READ
    if hints.get("readOnlyHint") is False or hints.get("destructiveHint") is True:
        return NOT_READ
    return None


def scored(tools: list[Tool]) -> dict[str, str]:
    """The truth by name, for the tools that count. A hash picks them, so that nobody does."""
    truths = {tool["name"]: truth for tool in tools if (truth := truth_of(tool))}
    names = sorted(truths, key=lambda name: hashlib.sha256(name.encode()).digest())
    return {name: truths[name] for name in sorted(names[:MAX_SCORED_PER_SERVER])}


def scan(wicket: Path, server: str, tools: list[Tool]) -> dict[str, Any]:
    """Wicket's records by name. It sees all of a server's tools, because siblings are evidence."""
    bare = [{key: value for key, value in tool.items() if key != "annotations"} for tool in tools]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "tools.json"
        path.write_text(json.dumps({"tools": bare}))
        done = subprocess.run([wicket, "scan", "--json", "--tools", path], capture_output=True, text=True)
    if done.returncode != 0:
        raise MeasureError(f"{server}: wicket scan ended with status {done.returncode}: {done.stderr.strip()}")
    return {record["name"]: record for record in json.loads(done.stdout)["tools"]}


def measure(wicket: Path, path: Path) -> list[Outcome]:
    if not path.is_file():
        raise MeasureError(f"{path} is missing; gather.py makes it")
    tools = json.loads(path.read_text())["tools"]
    truths = scored(tools)
    if not truths:
        raise MeasureError(f"{path} has no tool with a hint")
    records = scan(wicket, path.stem, tools)
    outcomes = []
    for name, truth in truths.items():
        record = records.get(name, {})
        if record.get("category") not in CATEGORIES:
            raise MeasureError(f"{path.stem}: wicket scan gave no known category for {name!r}")
        outcomes.append(Outcome(path.stem, name, truth, record["category"], record.get("evidence", [])))
    return outcomes


def print_summary(outcomes: list[Outcome]) -> None:
    counts = Counter((outcome.truth, outcome.category) for outcome in outcomes)
    truths = Counter(outcome.truth for outcome in outcomes)
    print(f"| Author's hint | {' | '.join(CATEGORIES)} |")
    print("| --- |" + " ---: |" * len(CATEGORIES))
    for truth in (READ, NOT_READ):
        print(f"| {truth} | {' | '.join(str(counts[truth, category]) for category in CATEGORIES)} |")
    right = sum(outcome.right for outcome in outcomes)
    print(f"\nAccuracy, read against not-read: {right} of {len(outcomes)} ({right / len(outcomes):.1%})")
    print(f"Not-read tools called read: {counts[NOT_READ, 'read']} of {truths[NOT_READ]}")
    print(f"Read tools called something else: {truths[READ] - counts[READ, 'read']} of {truths[READ]}")


def print_misses(outcomes: list[Outcome]) -> None:
    print()
    for miss in sorted((outcome for outcome in outcomes if not outcome.right), key=lambda outcome: outcome.truth):
        print(f"{miss.server} {miss.tool!r}: hinted {miss.truth}, called {miss.category}: {miss.evidence!r}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    # Tuning is the default, so that nobody sees the held-out servers by accident.
    parser.add_argument("--split", choices=SPLITS, default="tune", help="the servers to score (default: tune)")
    parser.add_argument("--lists", type=Path, default=FOLDER / "lists", help="the folder that holds SPLIT/NAME.json")
    parser.add_argument("--wicket", type=Path, default=FOLDER.parent / "debug" / "wicket", help="the binary")
    parser.add_argument("--errors", action="store_true", help="also print each miss")
    args = parser.parse_args()

    paths = [args.lists / s.split / f"{s.name}.json" for s in load_servers() if s.split == args.split]
    try:
        outcomes = [outcome for path in paths for outcome in measure(args.wicket.resolve(), path)]
    except (MeasureError, OSError) as error:
        print(error, file=sys.stderr)
        return 1
    print(f"{args.split}: {len(outcomes)} tools of {len(paths)} servers\n")
    print_summary(outcomes)
    if args.errors:
        print_misses(outcomes)
    return 0


if __name__ == "__main__":
    sys.exit(main())
