"""The calls that the benchmark makes, and one run of wrk."""

import json
import os
import subprocess
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from http.client import HTTPConnection

from servers import HERE, BenchError, Server, find_tool

BODY_BYTES = 500
TOOL = "search"
EXPECTED = '"text":"3 documents found"'
# check.lua puts nine digits in place of the mark.
ID_MARK, ID_DIGITS = "@ID@", 9
HEADERS = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}


@dataclass(frozen=True)
class Client:
    """What one kind of client adds to each call."""

    headers: dict[str, str]
    params: dict[str, object]

    def call(self, query: str = "quarterly report", size: int = BODY_BYTES) -> str:
        """A `tools/call` that is `size` bytes long once it has its id."""

        def body(context: str) -> str:
            params = {"name": TOOL, "arguments": {"query": query, "context": context}, **self.params}
            return _message(id=ID_MARK, method="tools/call", params=params).replace(f'"{ID_MARK}"', ID_MARK)

        return body("x" * (size - len(body("")) + len(ID_MARK) - ID_DIGITS))


def session_client(server: Server) -> Client:
    version = "2025-11-25"
    hello = {"protocolVersion": version, "capabilities": {}, "clientInfo": {"name": "bench", "version": "1"}}
    _, session = post(server, HEADERS, _message(id=0, method="initialize", params=hello))
    # Where nothing issues a session, a stand-in keeps the requests about as long.
    headers = {**HEADERS, "MCP-Protocol-Version": version, "Mcp-Session-Id": session or "0" * 32}
    post(server, headers, _message(method="notifications/initialized"))
    return Client(headers, {})


def stateless_client(_: Server) -> Client:
    version = "2026-07-28"
    headers = {**HEADERS, "MCP-Protocol-Version": version, "Mcp-Method": "tools/call", "Mcp-Name": TOOL}
    meta = {"io.modelcontextprotocol/protocolVersion": version, "io.modelcontextprotocol/clientCapabilities": {}}
    return Client(headers, {"_meta": meta})


FORMS: dict[str, Callable[[Server], Client]] = {"session": session_client, "stateless": stateless_client}


@dataclass(frozen=True)
class Run:
    sent: int
    answered: int
    calls_per_second: float
    cpu_us_per_call: float
    median_us: int
    p99_us: int


def drive(server: Server, form: str, connections: int, seconds: int, token: str = "", pause_ms: int = 0) -> Run:
    """Runs wrk as a new client, and fails unless every reply was the right one."""
    client = FORMS[form](server)
    command = [
        find_tool("wrk"),
        "-t1",
        f"-c{connections}",
        f"-d{seconds}s",
        "--timeout=30s",
        "-s",
        str(HERE / "check.lua"),
    ]
    command += [f"--header={name}: {value}" for name, value in client.headers.items()]
    command += [f"--header=Authorization: Bearer {token}"] if token else []
    command += [server.url, "--", client.call(), EXPECTED]

    cpu_before = server.cpu_seconds()
    environment = os.environ | {"PAUSE_MS": str(pause_ms)}
    wrk = subprocess.run(command, env=environment, capture_output=True, text=True, errors="replace", check=False)
    cpu = server.cpu_seconds() - cpu_before

    result = wrk.stdout.partition("\nRESULT ")[2]
    if wrk.returncode != 0 or not result:
        raise BenchError(f"wrk failed on {server.name}:\n{wrk.stdout}{wrk.stderr}")
    *numbers, first_wrong = result.split(" ", 7)
    sent, answered, wrong, lost, duration_us, median_us, p99_us = map(int, numbers)
    if wrong:
        raise BenchError(f"{server.name}: {wrong} of {answered} replies were wrong; the first: {first_wrong!r}")
    if lost or not answered:
        raise BenchError(f"{server.name}: {answered} replies, and {lost} socket errors or timeouts")
    return Run(sent, answered, answered / duration_us * 1e6, cpu / answered * 1e6, median_us, p99_us)


def check_policy_holds(server: Server, form: str) -> None:
    """Figures for a gateway that lets everything through would be worthless."""
    client = FORMS[form](server)
    reply, _ = post(server, client.headers, client.call("NOT PLAIN").replace(ID_MARK, "1"))
    if "Queries are lower-case words" not in reply:
        raise BenchError(f"{server.name} did not deny a call that breaks the regex rule: {reply!r}")


def post(server: Server, headers: dict[str, str], body: str) -> tuple[str, str | None]:
    """Gives the reply's body and its session id."""
    with closing(HTTPConnection(server.host, server.port, timeout=30)) as connection:
        connection.request("POST", server.path, body, headers)
        response = connection.getresponse()
        reply = response.read().decode(errors="replace")
        if response.status not in (200, 202):
            raise BenchError(f"{server.name} answered {response.status} {reply!r} to {body}")
        return reply, response.getheader("Mcp-Session-Id")


def _message(**members: object) -> str:
    return json.dumps({"jsonrpc": "2.0", **members}, separators=(",", ":"))
