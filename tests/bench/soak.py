#!/usr/bin/env python3
"""Loads a fleet while its policy and a plugin are swapped, and fails unless memory and open files stay level."""

import argparse
import itertools
import os
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
TARGET = ROOT / os.environ.get("CARGO_TARGET_DIR", "target")
os.environ.setdefault("WICKET", str(TARGET / "release/wicket"))
sys.path.insert(0, str(ROOT / "tests/e2e"))

from harness import Gateway, rename_over  # noqa: E402
from harness.fleet import Fleet  # noqa: E402
from harness.grants import GrantSession, GrantStateless  # noqa: E402
from harness.traffic import Attempt, assert_answers_are_true, attempt, examples, steady  # noqa: E402

PROBE = TARGET / "plugins/wasm32-wasip2/plugin/wicket_probe.wasm"
PROBE_MESSAGE = b"denied by the probe"
CALLERS_OF_EACH_ERA = 6
PAUSE_SECONDS = 0.005
CALLS_PER_SESSION = 200
SWAP_SECONDS = 2
SWAPS_PER_BUILD = 5
PERIODS = 5
# Level means that the last period's median is within these of the second's. The first is for warming up.
MEMORY_SLACK = 0.05
FILES_SLACK = 8
EXPECTED = {"work": "ran", "wipe": "denied", "pay": "denied", "scarce": "limited"}
SETTINGS = {"limits": {"session_idle": "20s"}}


@dataclass(frozen=True)
class Sample:
    period: int
    mib: float
    files: int


def sample(gateway: Gateway, period: int) -> Sample:
    process = Path(f"/proc/{gateway.popen.pid}")
    pages = int((process / "statm").read_text().split()[1])
    return Sample(period, pages * os.sysconf("SC_PAGE_SIZE") / 2**20, len(os.listdir(process / "fd")))


def build_name(swap: int) -> str:
    return f"build {swap // SWAPS_PER_BUILD}".ljust(len(PROBE_MESSAGE), ".")


def edition(folder: Path, swap: int) -> dict[str, Any]:
    """The server's keys. The policy and the plugin's code each name their edition when they deny."""
    if swap % SWAPS_PER_BUILD == 0:
        rename_over(folder / "probe.wasm", PROBE.read_bytes().replace(PROBE_MESSAGE, build_name(swap).encode()))
    tools = {
        "work": {"limits": [{"max": 10**9 + swap, "window": "10s"}]},
        "scarce": {"limits": [{"max": 1, "window": "1h"}]},
        "wipe": {"rules": [{"action": "deny", "reason": f"policy {swap}."}]},
    }
    plugin = {"use": str(folder / "probe.wasm"), "config": {"tools": {"pay": "deny"}, "result": "allow"}}
    return {"policy": {"tools": tools}, "plugins": [plugin]}


def swap_to(fleet: Fleet, swap: int) -> None:
    with ExitStack() as reloads:
        for gateway in fleet.gateways:
            reloads.enter_context(gateway.reloads())
        fleet.configure(edition(fleet.folder, swap), SETTINGS)
    for gateway in fleet.gateways:
        client = GrantStateless(gateway.url, fleet.token)
        for tool, name in [("wipe", f"policy {swap}."), ("pay", build_name(swap))]:
            assert name in (said := attempt(client, tool).detail), f"{name} is not in force: {said}"


def tools() -> Iterator[str]:
    return itertools.cycle(["work"] * 7 + ["wipe", "pay", "scarce"])


def stateless_caller(fleet: Fleet) -> Iterator[Attempt]:
    client = GrantStateless(fleet.url, fleet.token)
    return (attempt(client, tool) for tool in tools())


def session_caller(fleet: Fleet) -> Iterator[Attempt]:
    """Closes every other session, and leaves the rest to expire."""
    for closes in itertools.cycle([True, False]):
        session = GrantSession(fleet.url, fleet.token)
        yield from (attempt(session, tool) for tool in itertools.islice(tools(), CALLS_PER_SESSION))
        if closes:
            assert (reply := session.close()).status in (200, 204), reply


def report(number: int, samples: list[Sample]) -> bool:
    """Prints one gateway's rows, and tells whether it stayed level."""
    periods = [[each for each in samples if each.period == period] for period in range(PERIODS)]
    assert all(periods), "a period passed without a sample: give more --seconds"
    memory = [median(each.mib for each in period) for period in periods]
    files = [median(each.files for each in period) for period in periods]
    rows = [
        ("MiB", memory, memory[-1] <= memory[1] * (1 + MEMORY_SLACK)),
        ("open files", files, files[-1] <= files[1] + FILES_SLACK),
    ]
    for name, values, is_level in rows:
        cells = " | ".join(f"{value:.1f}" for value in values)
        print(f"| gateway {number}, {name} | {cells} | {'level' if is_level else 'GROWS'} |")
    return all(is_level for _, _, is_level in rows)


def soak(fleet: Fleet, seconds: int) -> bool:
    assert attempt(GrantStateless(fleet.url, fleet.token), "scarce").outcome == "ran"
    callers = [caller(fleet) for caller in (stateless_caller, session_caller) * CALLERS_OF_EACH_ERA]
    samples: list[list[Sample]] = [[] for _ in fleet.gateways]
    swaps, began = 0, time.monotonic()
    with steady(callers, PAUSE_SECONDS) as traffic:
        while (period := int((time.monotonic() - began) / seconds * PERIODS)) < PERIODS:
            for series, gateway in zip(samples, fleet.gateways, strict=True):
                series.append(sample(gateway, period))
            swap_to(fleet, swaps := swaps + 1)
            time.sleep(SWAP_SECONDS)

    wrong = [each for each in traffic.attempts if each.outcome != EXPECTED[each.tool]]
    builds = swaps // SWAPS_PER_BUILD
    print(f"{len(traffic.attempts):,} calls, {len(wrong)} wrong; {swaps} policy swaps, {builds} plugin swaps\n")
    ends = " | ".join(f"to {seconds * (period + 1) // PERIODS} s" for period in range(PERIODS))
    print(f"| Median | {ends} | |\n{'|---' * (PERIODS + 2)}|")
    levels = [report(number, series) for number, series in enumerate(samples, 1)]
    assert not wrong, f"{examples(wrong)}\n{fleet.logs()}"
    assert_answers_are_true(fleet, traffic.attempts)
    return all(levels)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=600, help="how long to run [default: 600]")
    seconds = parser.parse_args().seconds
    for path, command in [
        (Path(os.environ["WICKET"]), "cargo build --release -p wicket-gateway"),
        (PROBE, "make test-plugins"),
    ]:
        if not path.is_file():
            sys.exit(f"{path} is missing: run `{command}`")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        # Each build of the plugin leaves a compiled file.
        os.environ["XDG_CACHE_HOME"] = str(folder / "cache")
        with Fleet(folder, edition(folder, 0), SETTINGS, era="session") as fleet:
            if not soak(fleet, seconds):
                sys.exit("memory or open files grew")


if __name__ == "__main__":
    main()
