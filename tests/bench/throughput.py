"""Puts each proxy in turn before the same server, under the same load."""

import argparse
import math
import os
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median

from load import BODY_BYTES, FORMS, Run, check_policy_holds, drive
from servers import BenchError, Server, start_nginx, start_secure_upstream
from setups import FURTHER_PLUGINS, Gateway, Setup, running
from tables import print_table

CONNECTIONS = 32
WARM_UP_SECONDS = 1
SINGLE_CONNECTION_SECONDS = 1
# Past the time for which the last calls' results wait to be stored.
SETTLE_SECONDS = 0.5
VARIANT_FORM = "stateless"
PLAIN = Setup()
SECURE = "Wicket to HTTPS"


@dataclass
class Row:
    server: Server
    form: str
    warm_up: Run
    loaded: list[Run] = field(default_factory=list)
    single: list[Run] = field(default_factory=list)

    def ratio_to(self, other: "Row", figure: Callable[[Run], float] = lambda run: run.calls_per_second) -> float:
        """The median over the rounds, within each of which the machine's speed is much the same."""
        return median(figure(ours) / figure(theirs) for ours, theirs in zip(self.loaded, other.loaded, strict=True))

    def latency_ratio_to(self, other: "Row") -> float:
        return median(ours.median_us / theirs.median_us for ours, theirs in zip(self.single, other.single, strict=True))

    def cpu_over(self, other: "Row") -> float:
        pairs = zip(self.loaded, other.loaded, strict=True)
        return median(ours.cpu_us_per_call - theirs.cpu_us_per_call for ours, theirs in pairs)

    def cells(self, nginx: "Row") -> list[str]:
        cpu = median(run.cpu_us_per_call for run in self.loaded)
        return [
            self.server.name,
            self.form,
            f"{median(run.calls_per_second for run in self.loaded):,.0f}",
            f"{self.ratio_to(nginx):.2f}",
            "" if math.isnan(cpu) else f"{cpu:,.0f} µs",
            f"{median(run.p99_us for run in self.loaded) / 1000:,.1f} ms",
            f"{median(run.median_us for run in self.single):,.0f} µs",
        ]


def variants(stored_rows: int, upstream: Path, secure: Server) -> list[Setup]:
    return [
        Setup(f"Wicket, {FURTHER_PLUGINS} more plugins", plugins=FURTHER_PLUGINS),
        Setup("Wicket, 5,000 tools", tools=5000),
        Setup(f"Wicket, {stored_rows:,} rows stored", stored_rows=stored_rows),
        Setup("Wicket on Redis", on_redis=True),
        Setup("Wicket, all four guards", guards=("schema", "pin", "redact", "flow")),
        Setup("Wicket to stdio", reach={"command": [str(upstream), "stdio"]}),
        Setup(SECURE, reach={"url": secure.url, "ca": str(secure.certificate)}),
    ]


def measure(pairs: list[tuple[Server, str]], rounds: int, seconds: int) -> list[Row]:
    """The rows take turns, so that a slow spell of the machine falls on all alike."""
    rows = [Row(server, form, drive(server, form, CONNECTIONS, WARM_UP_SECONDS)) for server, form in pairs]
    for number in range(1, rounds + 1):
        for row in rows:
            row.loaded.append(drive(row.server, row.form, CONNECTIONS, seconds))
            row.single.append(drive(row.server, row.form, 1, SINGLE_CONNECTION_SECONDS))
            rate = row.loaded[-1].calls_per_second
            print(f"round {number} of {rounds}: {row.server.name}, {row.form}: {rate:,.0f} a second", file=sys.stderr)
    return rows


def peer_of(row: Row, rows: dict[tuple[str, str], Row]) -> Row:
    """The nginx that does the same work."""
    return rows["nginx to HTTPS" if row.server.name.endswith("HTTPS") else "nginx", row.form]


def targets(rows: dict[tuple[str, str], Row], setups: list[Setup]) -> list[list[str]]:
    found = []

    def hold(what: str, figure: float, least: float = 0, most: float = math.inf) -> None:
        goal = f"at least {least}" if least else f"at most {most}"
        found.append([what, goal, f"{figure:.2f}", "met" if least <= figure <= most else "missed"])

    for form in FORMS:
        ours, nginx = rows[PLAIN.name, form], rows["nginx", form]
        hold(f"Calls a second, of nginx's ({form})", ours.ratio_to(nginx), least=0.7)
        hold(f"Median on one connection, of nginx's ({form})", ours.latency_ratio_to(nginx), most=2)
        hold(f"p99, of nginx's ({form})", ours.ratio_to(nginx, lambda run: run.p99_us), most=3)
    plain, nginx = rows[PLAIN.name, VARIANT_FORM], rows["nginx", VARIANT_FORM]
    for setup in setups:
        row = rows[setup.name, VARIANT_FORM]
        if setup.plugins:
            hold("CPU for each further plugin, in µs", row.cpu_over(plain) / setup.plugins, most=5)
        elif setup.on_redis:
            hold("Calls a second on Redis, of nginx's", row.ratio_to(nginx), least=0.4)
        elif setup.guards:
            hold("Calls a second with all four guards, of nginx's", row.ratio_to(nginx), least=0.4)
        elif setup.reach:
            hold(
                f"Calls a second {setup.name.removeprefix('Wicket ')}, of nginx's",
                row.ratio_to(peer_of(row, rows)),
                least=0.4,
            )
        elif setup.stored_rows:
            hold(f"Calls a second with {setup.stored_rows:,} rows, of those with none", row.ratio_to(plain), least=0.9)
        else:
            cost = row.ratio_to(plain, lambda run: run.cpu_us_per_call)
            hold(f"CPU with {setup.tools:,} tools, of that with {PLAIN.tools}", cost, most=1.1)
    return found


def check_audit(gateway: Gateway, rows: list[Row]) -> str:
    """Calls still in flight when wrk stops may have a row without having been answered."""
    runs = [run for row in rows if row.server is gateway.server for run in (row.warm_up, *row.loaded, *row.single)]
    sent, answered = sum(run.sent for run in runs), sum(run.answered for run in runs)
    allowed, settled = gateway.count_allowed()
    summary = f"{allowed:,} audit rows, {settled:,} settled as ok, for {answered:,} replies to {sent:,} calls"
    if not answered <= settled <= allowed <= sent:
        raise BenchError(f"{gateway.server.name}: the audit does not match the calls: {summary}")
    return f"{gateway.server.name}: {summary}."


def report(options: argparse.Namespace, upstream: Server, folder: Path) -> None:
    """The variants are measured besides the plain setup, with one kind of client."""
    binary, others, rounds, seconds = options.wicket.resolve(), options.other, options.rounds, options.seconds
    with ExitStack() as started:
        setups, peers = [], []
        if "variants" in options.parts:
            secure = started.enter_context(start_secure_upstream(options.upstream.resolve(), folder))
            setups = variants(options.stored_rows, options.upstream.resolve(), secure)
            peers = [started.enter_context(start_nginx(secure, folder))]
        nginx = started.enter_context(start_nginx(upstream, folder))
        gateways = [started.enter_context(running(each, binary, upstream, folder)) for each in [PLAIN, *setups]]
        plain, *varied = (gateway.server for gateway in gateways)
        pairs = [(server, form) for form in FORMS for server in (upstream, nginx, *others, plain)]
        pairs += [(server, VARIANT_FORM) for server in (*varied, *peers)]
        for server, form in pairs:
            if server is plain or server in varied:
                check_policy_holds(server, form)
        rows = measure(pairs, rounds, seconds)
        time.sleep(SETTLE_SECONDS)
        audits = [check_audit(gateway, rows) for gateway in gateways]

    by_name = {(row.server.name, row.form): row for row in rows}
    head = ["Through", "Client", "Calls a second", "Of nginx", "CPU per call", "p99", "Median, one connection"]
    print_table(head, [row.cells(peer_of(row, by_name)) for row in rows])
    print(
        f"Medians of {rounds} rounds of {seconds} s; {CONNECTIONS} connections; {BODY_BYTES}-byte calls; "
        f"{len(os.sched_getaffinity(0))} cores shared by all. CPU is that of the row's own process. "
        "Every reply was checked."
    )
    print(*audits, sep="\n", end="\n\n")
    print_table(["Target", "Goal", "Measured", ""], targets(by_name, setups))
