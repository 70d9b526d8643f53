"""One grant floods the gateway, while another makes one call after another."""

import json
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median

from load import Run, drive
from servers import Server
from setups import Gateway, Setup, running
from tables import print_table

FLOOD_CONNECTIONS = 256
# Between an answer and the quiet grant's next call.
PAUSE_MS = 2
GOAL = 5


def token_of(gateway: Gateway, grant: str) -> str:
    command = [str(gateway.binary), "grant", "create", grant, "--json", *gateway.state]
    return str(json.loads(subprocess.run(command, capture_output=True, check=True).stdout)["token"])


def report(binary: Path, upstream: Server, folder: Path, rounds: int, seconds: int) -> None:
    with running(Setup(), binary, upstream, folder) as gateway, ThreadPoolExecutor() as pool:
        greedy, modest = token_of(gateway, "greedy"), token_of(gateway, "modest")
        # Until the gateway has read the grants.
        time.sleep(1)

        def call_quietly() -> Run:
            return drive(gateway.server, "stateless", 1, seconds, modest, PAUSE_MS)

        runs = []
        for _ in range(rounds):
            quiet = call_quietly()
            flooding = pool.submit(drive, gateway.server, "stateless", FLOOD_CONNECTIONS, seconds + 2, greedy)
            time.sleep(1)
            runs.append((quiet, call_quietly(), flooding.result()))

    ratio = median(beside.p99_us / quiet.p99_us for quiet, beside, _ in runs)
    head = ["The flood's calls a second", "The other grant's p99, alone", "Beside the flood", "Ratio", "Goal", ""]
    row = [
        f"{median(flood.calls_per_second for _, _, flood in runs):,.0f}",
        f"{median(quiet.p99_us for quiet, _, _ in runs) / 1000:.2f} ms",
        f"{median(beside.p99_us for _, beside, _ in runs) / 1000:.2f} ms",
        f"{ratio:.1f}",
        f"at most {GOAL}",
        "met" if ratio <= GOAL else "missed",
    ]
    print_table(head, [row])
