"""An HTTP server for tests under load. It writes `TOOL N` to a file for each call, before it answers.

Usage: counting.py RECORD PORT session|stateless

A call's `n` is its unique mark. With `ms` it takes that long, and with `until` it lasts until that file exists.
It is strict where a fleet could go wrong: it knows only the sessions that this process opened, and it refuses a
request whose id has been used in its session before.
"""

import asyncio
import json
import os
import secrets
import sys
from contextlib import closing, suppress
from typing import Any

TOOLS = [{"name": name, "inputSchema": {"type": "object"}} for name in ("work", "scarce", "pay", "refund", "wipe")]
CACHED = {"ttlMs": 3600000, "cacheScope": "public"}
HELLO = {"capabilities": {"tools": {}}, "serverInfo": {"name": "counting", "version": "1"}}


def response(status: int, message: Any = None, session: str | None = None) -> bytes:
    body = json.dumps({"jsonrpc": "2.0", **message}) if message else ""
    head = f"HTTP/1.1 {status} -\r\nContent-Type: application/json\r\nContent-Length: {len(body)}\r\n"
    if session:
        head += f"Mcp-Session-Id: {session}\r\n"
    return f"{head}\r\n{body}".encode()


def error(status: int, request: Any, code: int, text: str) -> bytes:
    return response(status, {"id": request.get("id"), "error": {"code": code, "message": text}})


async def appears(path: str) -> None:
    while not os.path.exists(path):
        await asyncio.sleep(0.01)


class Server:
    def __init__(self, record: str, has_sessions: bool) -> None:
        self.record = os.open(record, os.O_WRONLY | os.O_APPEND | os.O_CREAT)
        self.has_sessions = has_sessions
        # The request ids that each has seen.
        self.sessions: dict[str, set[Any]] = {}
        self.gates: dict[str, asyncio.Task[None]] = {}

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer), suppress(asyncio.IncompleteReadError, ConnectionError):
            while True:
                start, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().strip().split("\r\n")
                headers = {name.lower(): value for name, _, value in (line.partition(": ") for line in lines)}
                body = await reader.readexactly(int(headers.get("content-length", 0)))
                writer.write(await self.answer(start.split()[0], headers.get("mcp-session-id", ""), body))

    async def answer(self, verb: str, session: str, body: bytes) -> bytes:
        if verb == "DELETE":
            return response(404 if self.sessions.pop(session, None) is None else 200)
        if verb != "POST":
            return response(405)
        request = json.loads(body)
        if self.has_sessions:
            if request.get("method") == "initialize":
                self.sessions[session := secrets.token_hex()] = {request["id"]}
                result = HELLO | {"protocolVersion": "2025-11-25"}
                return response(200, {"id": request["id"], "result": result}, session)
            if session not in self.sessions:
                return error(404 if session else 400, request, -32000, "No such session")
            if request.get("id") in self.sessions[session]:
                return error(200, request, -32600, "This id has been used in this session")
        if "id" not in request:
            return response(202)
        if self.has_sessions:
            self.sessions[session].add(request["id"])
        if (outcome := await self.run(request["method"], request.get("params"))) is None:
            return error(200, request, -32601, "Method not found")
        complete = {} if self.has_sessions else {"resultType": "complete"}
        return response(200, {"id": request["id"], "result": outcome | complete})

    async def run(self, method: str, params: Any) -> dict[str, Any] | None:
        if method != "tools/call":
            results: dict[str, dict[str, Any]] = {
                "ping": {},
                "tools/list": {"tools": TOOLS} | CACHED,
                "server/discover": HELLO | {"supportedVersions": ["2026-07-28"]} | CACHED,
            }
            return results.get(method)
        arguments = params["arguments"]
        os.write(self.record, f"{params['name']} {arguments['n']}\n".encode())
        if gate := arguments.get("until"):
            if gate not in self.gates:
                self.gates[gate] = asyncio.create_task(appears(gate))
            await self.gates[gate]
        await asyncio.sleep(arguments.get("ms", 0) / 1000)
        return {"content": [{"type": "text", "text": f"ran {arguments['n']}"}]}


async def main(record: str, port: str, era: str) -> None:
    listener = await asyncio.start_server(Server(record, era == "session").serve, "127.0.0.1", int(port), backlog=4096)
    print("listening", flush=True)
    await listener.serve_forever()


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
