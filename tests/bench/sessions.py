"""Measures the gateway's memory with many idle sessions to an HTTP server.

Each session is initialized, makes one call and is then left alone. The server gives each its own id.
"""

import argparse
import asyncio
import itertools
import json
import re
import resource
import sys
import tempfile
from pathlib import Path
from typing import Any

from servers import HERE, BenchError, Server, start_wicket

BUDGET_MIB_PER_SESSION = 200 / 10_000
CLIENTS = 16
# Past the time for which the gateway keeps an unused connection to a server.
SETTLE_SECONDS = 6
VERSION = "2025-11-25"
RESULTS: dict[str, Any] = {
    "initialize": {
        "protocolVersion": VERSION,
        "capabilities": {"tools": {}},
        "serverInfo": {"name": "bench", "version": "1"},
    },
    "tools/list": {"tools": [{"name": "search", "inputSchema": {"type": "object"}}]},
    "tools/call": {"content": [{"type": "text", "text": "found"}]},
}


async def read_message(reader: asyncio.StreamReader) -> tuple[str, bytes]:
    head = (await reader.readuntil(b"\r\n\r\n")).decode()
    length = re.search(r"(?i)content-length: (\d+)", head)
    return head, await reader.readexactly(int(length[1]) if length else 0)


def encode(start: str, headers: str = "", message: Any = None) -> bytes:
    body = "" if message is None else json.dumps({"jsonrpc": "2.0", **message})
    return f"{start}\r\n{headers}content-type: application/json\r\ncontent-length: {len(body)}\r\n\r\n{body}".encode()


class Upstream:
    """A server with sessions, which keeps their standing streams open or refuses them."""

    def __init__(self, keeps_streams: bool) -> None:
        self.keeps_streams = keeps_streams
        self.ids = itertools.count()
        self.streams = 0

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            while True:
                writer.write(self.answer(*await read_message(reader)))
        except (asyncio.IncompleteReadError, ConnectionError):
            writer.close()

    def answer(self, head: str, body: bytes) -> bytes:
        if head.startswith("GET") and self.keeps_streams:
            self.streams += 1
            return b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n"
        if not head.startswith("POST"):
            return encode("HTTP/1.1 405 Method Not Allowed")
        request = json.loads(body)
        if "id" not in request:
            return encode("HTTP/1.1 202 Accepted")
        method = request["method"]
        session = f"mcp-session-id: {next(self.ids):032}\r\n" if method == "initialize" else ""
        outcome = {"result": RESULTS[method]} if method in RESULTS else {"error": {"code": -32601, "message": method}}
        return encode("HTTP/1.1 200 OK", session, {"id": request["id"], **outcome})


async def open_sessions(gateway: Server, count: int) -> None:
    reader, writer = await asyncio.open_connection("127.0.0.1", gateway.port)

    async def ask(headers: str, method: str, params: Any) -> str:
        message = {"id": 1, "method": method, "params": params}
        writer.write(encode("POST /mcp HTTP/1.1", f"host: 127.0.0.1\r\n{headers}", message))
        head, body = await read_message(reader)
        if json.loads(body).get("result", {"isError": True}).get("isError"):
            raise BenchError(f"{method} failed: {body.decode()}")
        return head

    hello = {"protocolVersion": VERSION, "capabilities": {}, "clientInfo": {"name": "bench", "version": "1"}}
    for _ in range(count):
        session = re.findall(r"mcp-session-id: \w+\r\n", await ask("", "initialize", hello))[0]
        await ask(session, "tools/call", {"name": "search", "arguments": {"query": "idle"}})
    writer.close()


async def measure(binary: Path, count: int, keeps_streams: bool) -> float:
    upstream = Upstream(keeps_streams)
    listening = await asyncio.start_server(upstream.serve, "127.0.0.1", 0, backlog=1024)
    address = Server("upstream", listening.sockets[0].getsockname()[1], 0)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        # The first start fills the compile cache, which takes memory that no later one needs.
        with start_wicket(binary, address, folder, folder / "state"):
            pass
        with start_wicket(binary, address, folder, folder / "state") as gateway:
            before = gateway.mib()
            shares = [len(range(client, count, CLIENTS)) for client in range(CLIENTS)]
            await asyncio.gather(*(open_sessions(gateway, share) for share in shares))
            await asyncio.sleep(SETTLE_SECONDS)
            after = gateway.mib()
    listening.close()
    # Lets the server see that the gateway's connections have closed.
    await asyncio.sleep(1)
    if keeps_streams and upstream.streams != count:
        raise BenchError(f"{upstream.streams} standing streams were opened for {count} sessions")
    print(
        f"standing stream {'kept open' if keeps_streams else 'refused'}: {before:.0f} MiB at the start, "
        f"{after:.0f} MiB with {count} sessions, {(after - before) * 1024 / count:.1f} KiB for each"
    )
    return after


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--wicket", type=Path, default=HERE.parents[1] / "target/release/wicket")
    parser.add_argument("--sessions", type=int, default=10_000)
    options = parser.parse_args()
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    used = [asyncio.run(measure(options.wicket, options.sessions, keeps)) for keeps in (False, True)]
    budget = BUDGET_MIB_PER_SESSION * max(options.sessions, 10_000)
    if max(used) > budget:
        print(f"over the budget of {budget:.0f} MiB", file=sys.stderr)
    return int(max(used) > budget)


if __name__ == "__main__":
    sys.exit(main())
