"""Measures one call at a time with large arguments or a large result."""

import time
from dataclasses import replace
from pathlib import Path
from statistics import median

from load import BODY_BYTES, EXPECTED, ID_DIGITS, ID_MARK, post, stateless_client
from servers import BenchError, Server
from setups import FURTHER_PLUGINS, Setup, running
from tables import print_table

SIZES = {"100 KiB": 100 << 10, "1 MiB": 1 << 20, "10 MiB": 10 << 20}
# CPU time is counted in hundredths of a second.
SECONDS = 1.5


def time_calls(server: Server, request_bytes: int, padding: int) -> tuple[float, float]:
    """The median time and the mean CPU of a call, in milliseconds."""
    client = stateless_client(server)
    body = client.call(size=request_bytes).replace(ID_MARK, "1")
    times: list[float] = []
    cpu_before = server.cpu_seconds()
    while sum(times) < SECONDS:
        started = time.perf_counter()
        reply, _ = post(server, client.headers, body)
        times.append(time.perf_counter() - started)
        if EXPECTED not in reply[:BODY_BYTES] or len(reply) < padding:
            raise BenchError(f"{server.name} gave a wrong reply: {reply[:BODY_BYTES]!r}")
    return median(times) * 1000, (server.cpu_seconds() - cpu_before) / len(times) * 1000


def measure(binary: Path, upstream: Server, folder: Path, request_bytes: int, padding: int) -> list[str]:
    upstream = replace(upstream, path=f"/mcp?padding={padding}&least={request_bytes - ID_DIGITS}")
    direct, _ = time_calls(upstream, request_bytes, padding)
    with running(Setup(), binary, upstream, folder) as gateway:
        idle = gateway.server.mib()
        # Forgets the peak of the start.
        Path(f"/proc/{gateway.server.pid}/clear_refs").write_text("5")
        millis, cpu = time_calls(gateway.server, request_bytes, padding)
        growth = gateway.server.mib("VmHWM") - idle
    with running(Setup(plugins=FURTHER_PLUGINS), binary, upstream, folder) as gateway:
        _, cpu_with_plugins = time_calls(gateway.server, request_bytes, padding)
    return [*(f"{each:.2f} ms" for each in (direct, millis, cpu, cpu_with_plugins)), f"{growth:.0f} MiB"]


def report(binary: Path, upstream: Server, folder: Path) -> None:
    rows = [[f"{name} of arguments", *measure(binary, upstream, folder, size, 0)] for name, size in SIZES.items()]
    for name, size in SIZES.items():
        rows.append([f"{name} of result", *measure(binary, upstream, folder, BODY_BYTES, size)])
    head = ["Call", "Direct", "Through Wicket", "CPU", f"CPU, {FURTHER_PLUGINS} more plugins", "Peak over idle"]
    print_table(head, rows)
