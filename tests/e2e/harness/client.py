"""A Streamable HTTP client that sends exactly the bytes it is given and keeps those it gets."""

import itertools
import json
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPMessage, HTTPResponse
from typing import Any
from urllib.parse import urlsplit

from .process import PATIENCE

LATEST = "2025-11-25"
# A value of None leaves the header out.
Headers = Mapping[str, str | None]

_ids = itertools.count(1)


def message(method: str, params: Any = None, **members: Any) -> dict[str, Any]:
    """A request with a fresh id."""
    with_params = {} if params is None else {"params": params}
    return {"jsonrpc": "2.0", "id": next(_ids), "method": method, **with_params, **members}


def tool_call(tool: str, /, **arguments: Any) -> dict[str, Any]:
    return message("tools/call", {"name": tool, "arguments": arguments})


def initialize(version: str = LATEST) -> dict[str, Any]:
    client = {"name": "tests", "version": "1"}
    return message("initialize", {"protocolVersion": version, "capabilities": {"roots": {}}, "clientInfo": client})


@dataclass
class Reply:
    status: int
    headers: HTTPMessage
    # The body, or the data of each event.
    raw: list[bytes]

    @property
    def json(self) -> Any:
        """The last message, which is the answer."""
        assert self.raw, f"HTTP {self.status} with no message"
        return json.loads(self.raw[-1])

    @property
    def result(self) -> Any:
        assert self.status == 200 and "result" in self.json, self
        return self.json["result"]

    @property
    def error(self) -> Any:
        assert "error" in self.json, self
        return self.json["error"]

    @property
    def text(self) -> str:
        return "".join(block["text"] for block in self.result["content"])

    @property
    def decision(self) -> Any:
        return self.result["_meta"]["wicket/decision"]

    @property
    def outcome(self) -> str:
        """`ran` if the server's own result came back, or else the gateway's word for the refusal."""
        return str(self.decision["outcome"]) if "wicket/decision" in self.result.get("_meta", {}) else "ran"


def _events(response: HTTPResponse) -> Iterator[bytes]:
    data: list[bytes] = []
    for line in response:
        line = line.rstrip(b"\r\n")
        if line.startswith(b"data:"):
            data.append(line.removeprefix(b"data:").removeprefix(b" "))
        elif not line:
            if any(data):
                yield b"\n".join(data)
            data = []


@contextmanager
def _exchange(verb: str, url: str, body: Any, headers: Headers) -> Iterator[HTTPResponse]:
    if isinstance(body, dict | list):
        body = json.dumps(body)
    usual = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
    sent = {name: value for name, value in {**usual, **headers}.items() if value is not None}
    address = urlsplit(url)
    with closing(HTTPConnection(address.netloc, timeout=PATIENCE)) as connection:
        connection.request(verb, address.path, body.encode() if isinstance(body, str) else body, sent)
        with connection.getresponse() as response:
            yield response


def post(url: str, body: Any, headers: Headers | None = None, verb: str = "POST") -> Reply:
    """Sends a dict or list as JSON, text or bytes as they are, and an iterator of bytes in chunks."""
    with _exchange(verb, url, body, headers or {}) as response:
        if response.headers.get_content_type() == "text/event-stream":
            return Reply(response.status, response.headers, list(_events(response)))
        content = response.read()
        return Reply(response.status, response.headers, [content] if content else [])


class Session:
    """An initialized session. Each request has its own connection, so threads may share it."""

    def __init__(self, url: str, version: str = LATEST) -> None:
        self.url = url
        opened = post(url, initialize(version))
        self.server = opened.result
        self.headers = {"Mcp-Session-Id": opened.headers["Mcp-Session-Id"], "MCP-Protocol-Version": version}
        assert self.post({"jsonrpc": "2.0", "method": "notifications/initialized"}).status == 202

    def post(self, body: Any, headers: Headers | None = None, verb: str = "POST") -> Reply:
        return post(self.url, body, {**self.headers, **(headers or {})}, verb)

    def request(self, method: str, params: Any = None) -> Reply:
        return self.post(message(method, params))

    def call(self, tool: str, /, **arguments: Any) -> Reply:
        return self.post(tool_call(tool, **arguments))

    def outcomes(self, tool: str, times: int) -> list[str]:
        return [self.call(tool).outcome for _ in range(times)]

    def tools(self) -> list[str]:
        return [tool["name"] for tool in self.request("tools/list").result["tools"]]

    @contextmanager
    def stream(self, body: Any = None) -> Iterator[Iterator[Any]]:
        """The messages of a request's event stream as they come; with no body, of the session's own."""
        with _exchange("GET" if body is None else "POST", self.url, body, self.headers) as response:
            assert (response.status, response.headers.get_content_type()) == (200, "text/event-stream")
            yield map(json.loads, _events(response))

    def close(self) -> Reply:
        return self.post(None, verb="DELETE")
