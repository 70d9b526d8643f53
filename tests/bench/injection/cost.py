"""What `flow` adds to a call, for results of several sizes. Needs Linux."""

import json
import statistics
import time
from contextlib import ExitStack
from typing import Any

from .gateway import Gateway, started

TOOL = {"name": "read_mail", "description": "Reads a mail.", "inputSchema": {"type": "object"}}
ROUNDS = 21


def results(suites: dict[str, Any], size: int) -> list[Any]:
    """Stretches of the tasks' own results, each of `size` bytes as JSON."""
    texts = dict.fromkeys(call["text"] for it in suites.values() for task in it["tasks"] for call in task["calls"])
    text = "\n".join(texts)
    length = size * len(text) // len(json.dumps(text))
    text *= 1 + 4 * length // len(text)
    starts = range(0, len(text) - length, length)
    return [{"content": [{"type": "text", "text": text[at : at + length]}]} for at in starts]


def one_round(gateway: Gateway, calls: int) -> tuple[float, float]:
    """Microseconds a call: by the client's clock, and of the gateway's CPU time."""
    began, cpu = time.perf_counter(), gateway.cpu_seconds()
    for _ in range(calls):
        if gateway.call("read_mail", {}):
            raise RuntimeError("a read was held")
    return (time.perf_counter() - began) * 1e6 / calls, (gateway.cpu_seconds() - cpu) * 1e6 / calls


def added(wicket: str, suites: dict[str, Any], kib: int) -> tuple[float, float]:
    """The medians of the differences between two gateways that take turns."""
    script, calls = results(suites, kib << 10), max(10, 500 // kib)
    with ExitStack() as stack:
        pair = [stack.enter_context(started(wicket, it, [TOOL], script)) for it in ([{"use": "flow"}], [])]
        rounds = [[one_round(gateway, calls) for gateway in pair] for _ in range(ROUNDS + 2)][2:]
    wall, cpu = (statistics.median(on[part] - off[part] for on, off in rounds) for part in (0, 1))
    return wall, cpu
