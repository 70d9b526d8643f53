"""Measures how soon a gateway listens, and what it keeps in memory while idle."""

import shutil
import time
from pathlib import Path
from statistics import median

from load import check_policy_holds
from servers import Server
from setups import Setup, running
from tables import print_table

STARTS = 5
IDLE_SECONDS = 1


def measure(binary: Path, upstream: Server, folder: Path) -> tuple[float, float, float]:
    began = time.perf_counter()
    with running(Setup(), binary, upstream, folder) as gateway:
        seconds = time.perf_counter() - began
        check_policy_holds(gateway.server, "stateless")
        time.sleep(IDLE_SECONDS)
        return seconds * 1000, gateway.server.mib(), gateway.server.mib("RssAnon")


def report(binary: Path, upstream: Server, folder: Path, cache: Path) -> None:
    """`cache` is where the gateway keeps compiled plugins. Each start has a new state folder."""
    rows = []
    for name, is_first in [("The very first", True), ("With a warm cache", False)]:
        starts = []
        for _ in range(STARTS):
            if is_first and cache.exists():
                shutil.rmtree(cache)
            starts.append(measure(binary, upstream, folder))
        millis, resident, own = map(median, zip(*starts, strict=True))
        rows.append([name, f"{millis:,.0f} ms", f"{resident:.0f} MiB", f"{own:.0f} MiB"])
    print_table(["Start", "Ready after", "Resident when idle", "Of that, not shared"], rows)
