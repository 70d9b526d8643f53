#!/usr/bin/env python3
"""Compares Wicket (one regex rule, one quota, audit on) with nginx as a plain proxy, on one upstream."""

import argparse
import os
import sqlite3
import sys
import tempfile
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median

from load import BODY_BYTES, FORMS, Run, check_policy_holds, drive
from servers import HERE, BenchError, Server, start_nginx, start_upstream, start_wicket

RELEASE = Path(os.environ.get("CARGO_TARGET_DIR", HERE.parent.parent / "target")) / "release"
CONNECTIONS = 32
WARM_UP_SECONDS = 1
SINGLE_CONNECTION_SECONDS = 1
TARGETS = ["direct", "nginx", "wicket"]


@dataclass
class Row:
    server: Server
    form: str
    warm_up: Run
    loaded: list[Run] = field(default_factory=list)
    single: list[Run] = field(default_factory=list)

    @property
    def calls_per_second(self) -> float:
        return median(run.calls_per_second for run in self.loaded)


def measure(servers: list[Server], forms: list[str], rounds: int, seconds: int) -> list[Row]:
    """The rows take turns, so that a slow spell of the machine falls on all alike."""
    rows = [Row(each, form, drive(each, form, CONNECTIONS, WARM_UP_SECONDS)) for form in forms for each in servers]
    for number in range(1, rounds + 1):
        for row in rows:
            row.loaded.append(drive(row.server, row.form, CONNECTIONS, seconds))
            row.single.append(drive(row.server, row.form, 1, SINGLE_CONNECTION_SECONDS))
            rate = row.loaded[-1].calls_per_second
            print(f"round {number} of {rounds}: {row.server.name}, {row.form}: {rate:,.0f} a second", file=sys.stderr)
    return rows


def table(rows: list[Row]) -> str:
    nginx = {row.form: row.calls_per_second for row in rows if row.server.name == "nginx"}
    lines = [["Through", "Client", "Calls a second", "Of nginx", "CPU per call", "p99", "Median, one connection"]]
    lines += [
        [
            row.server.name,
            row.form,
            f"{row.calls_per_second:,.0f}",
            f"{row.calls_per_second / nginx[row.form]:.2f}" if nginx else "",
            f"{median(run.cpu_us_per_call for run in row.loaded):,.0f} µs",
            f"{median(run.p99_us for run in row.loaded) / 1000:,.1f} ms",
            f"{median(run.median_us for run in row.single):,.0f} µs",
        ]
        for row in rows
    ]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)


def check_audit(state: Path, runs: list[Run]) -> str:
    """Calls still in flight when wrk stops may have a row without having been answered."""
    sent, answered = sum(run.sent for run in runs), sum(run.answered for run in runs)
    with closing(sqlite3.connect(f"{(state / 'state.db').as_uri()}?mode=ro", uri=True)) as database:
        query = "SELECT count(*), count(*) FILTER (WHERE result = 'ok') FROM audit WHERE outcome = 'allowed'"
        allowed, settled = database.execute(query).fetchone()
    summary = f"{allowed:,} audit rows, {settled:,} settled as ok, for {answered:,} replies to {sent:,} calls"
    if not answered <= settled <= allowed <= sent:
        raise BenchError(f"the audit does not match the calls: {summary}")
    return summary


def bench(options: argparse.Namespace, folder: Path) -> None:
    state = folder / "state"
    with ExitStack() as running:
        upstream = running.enter_context(start_upstream(options.upstream.resolve(), folder))
        servers = [upstream] if "direct" in options.only else []
        if "nginx" in options.only:
            servers.append(running.enter_context(start_nginx(upstream, folder)))
        if "wicket" in options.only:
            servers.append(running.enter_context(start_wicket(options.wicket.resolve(), upstream, folder, state)))
            for form in options.forms:
                check_policy_holds(servers[-1], form)
        rows = measure(servers, options.forms, options.rounds, options.seconds)

    print(table(rows))
    print(
        f"\nMedians of {options.rounds} rounds of {options.seconds} s; {CONNECTIONS} connections; "
        f"{BODY_BYTES}-byte calls; {len(os.sched_getaffinity(0))} cores shared by all. "
        "CPU is that of the row's own process. Every reply was checked."
    )
    runs = [run for row in rows if row.server.name == "wicket" for run in (row.warm_up, *row.loaded, *row.single)]
    if runs:
        print(f"{check_audit(state, runs)}.")


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wicket", type=Path, nargs="?", default=RELEASE / "wicket")
    parser.add_argument("upstream", type=Path, nargs="?", default=RELEASE / "wicket-bench-upstream")
    parser.add_argument("--rounds", type=positive, default=5)
    parser.add_argument("--seconds", type=positive, default=5, help="of load, for each row in each round")
    parser.add_argument("--forms", nargs="+", choices=FORMS, default=["session"], help="the kinds of client")
    parser.add_argument("--only", nargs="+", choices=TARGETS, default=TARGETS, help="the rows to measure")
    options = parser.parse_args()
    try:
        # /tmp is often in memory, which would flatter the store.
        with tempfile.TemporaryDirectory(prefix="wicket-bench-", dir=os.environ.get("TMPDIR", "/var/tmp")) as folder:
            bench(options, Path(folder).resolve())
    except (BenchError, OSError, sqlite3.Error) as error:
        sys.exit(f"bench: {error}")


if __name__ == "__main__":
    main()
