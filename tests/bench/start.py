"""Measures how soon a gateway is of use, and what it keeps in memory while idle."""

import shutil
import subprocess
import time
from pathlib import Path
from statistics import median

from load import EXPECTED, ID_MARK, post, stateless_client
from servers import BenchError, Server
from setups import Setup, running, write_files
from tables import print_table

STARTS = 5
IDLE_SECONDS = 1


def over_http(binary: Path, upstream: Server, folder: Path) -> tuple[float, float, float]:
    """The milliseconds until it listens, and its memory after one call."""
    began = time.perf_counter()
    with running(Setup(), binary, upstream, folder) as gateway:
        millis = (time.perf_counter() - began) * 1000
        client = stateless_client(gateway.server)
        check(post(gateway.server, client.headers, client.call().replace(ID_MARK, "1"))[0])
        time.sleep(IDLE_SECONDS)
        return millis, gateway.server.mib(), gateway.server.mib("RssAnon")


def over_stdio(binary: Path, upstream: Server, folder: Path) -> float:
    """The milliseconds until it has answered a first call."""
    file = write_files(Setup(), upstream, folder)
    call = stateless_client(upstream).call().replace(ID_MARK, "1")
    command = [str(binary), "-c", str(file), "--state-dir", str(file.parent / "state"), "--log-level", "error"]
    began = time.perf_counter()
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        print(call, file=process.stdin, flush=True)
        check(next(process.stdout or iter([]), ""))
        return (time.perf_counter() - began) * 1000


def check(reply: str) -> None:
    if EXPECTED not in reply:
        raise BenchError(f"a new gateway gave a wrong reply: {reply!r}")


def report(binary: Path, upstream: Server, folder: Path, cache: Path) -> None:
    """`cache` is where the gateway keeps compiled plugins. Each start has a new state folder."""

    def prepare(is_first: bool) -> None:
        if is_first and cache.exists():
            shutil.rmtree(cache)

    rows = []
    for name, is_first in [("The very first", True), ("A later one", False)]:
        starts = []
        for _ in range(STARTS):
            prepare(is_first)
            answers = over_stdio(binary, upstream, folder)
            prepare(is_first)
            starts.append((answers, *over_http(binary, upstream, folder)))
            if any(cache.rglob("*.compiled")):
                raise BenchError("the gateway compiled `rules`, whose machine code a release build should have")
        answers, listens, resident, own = map(median, zip(*starts, strict=True))
        rows.append([name, f"{listens:,.0f} ms", f"{answers:,.0f} ms", f"{resident:.0f} MiB", f"{own:.0f} MiB"])
    print_table(["Start", "Listens", "Answers a call on stdio", "Resident when idle", "Of that, not shared"], rows)
