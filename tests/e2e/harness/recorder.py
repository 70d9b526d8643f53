"""Runs tests/servers/recorder.py and reads what it received."""

import json
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self
from urllib.parse import urlsplit

from .gateway import ROOT
from .process import Process

# What it lists unless told otherwise, in order.
TOOLS = ["echo", "pay", "wipe", "secret", "reply", "hold", "crash", "progress", "grow", "roots", "ask", "announce"]
TOOLS += ["log", "large", "flood", "identify", "spawn", "junk", "task", "finish"]
KINDS = ["session-stdio", "session-http", "session-sse", "stateless-stdio", "stateless-http"]


@dataclass
class Received:
    pid: int
    verb: str
    headers: dict[str, str]
    body: bytes

    @property
    def json(self) -> Any:
        return json.loads(self.body or b"{}")


class Recorder:
    """A stdio server for the gateway to start or, after `listen`, a running HTTP one."""

    def __init__(self, record: Path) -> None:
        self.record = record
        record.touch()
        # -S: it needs only the standard library, and every session pays for its start.
        self._program = [sys.executable, "-S", str(ROOT / "tests/servers/recorder.py"), str(record)]
        # See tests/servers/recording/settings.py.
        self.settings: dict[str, Any] = {}
        self.process: Process | None = None
        self.url: str | None = None

    def configure(self, **settings: Any) -> Self:
        assert not self.process, "the server is already running"
        self.settings |= settings
        return self

    @property
    def command(self) -> list[str]:
        return [*self._program, "--settings", json.dumps(self.settings)]

    def be(self, kind: str) -> Self:
        """Takes an era and a transport, as in `KINDS`."""
        era, transport = kind.split("-")
        self.configure(era=era, sse=transport == "sse", get_stream=True)
        if transport != "stdio":
            self.listen()
        return self

    def restart(self) -> None:
        """Listens on the same port again, with no memory."""
        self.stop()
        self.listen("--port", str(urlsplit(str(self.url)).port))

    def listen(self, *options: str | Path) -> None:
        self.process = Process([*self.command, "--http", *options])
        self.url = self.process.wait_for("/mcp").strip()

    @property
    def flags(self) -> list[str]:
        """What makes this the upstream of `wicket serve`."""
        return ["--upstream", self.url] if self.url else ["--", *self.command]

    @property
    def entry(self) -> dict[str, Any]:
        """The same for a gateway file."""
        return {"url": self.url} if self.url else {"command": self.command}

    def received(self, method: str | None = None) -> list[Received]:
        # What follows the last newline is still being written.
        entries = map(json.loads, self.record.read_bytes().split(b"\n")[:-1])
        everything = [Received(**entry | {"body": entry["body"].encode("latin-1")}) for entry in entries]
        return [each for each in everything if method is None or each.json.get("method") == method]

    def calls(self) -> list[str]:
        """The names of the tools called, in order."""
        return [each.json["params"]["name"] for each in self.received("tools/call")]

    def cancelled(self) -> list[Any]:
        """The ids of the requests cancelled, by notification or by hanging up."""
        notified = [each.json["params"]["requestId"] for each in self.received("notifications/cancelled")]
        return notified + [each.json["id"] for each in self.received() if each.verb == "HANGUP"]

    def stop(self) -> None:
        if self.process:
            self.process.stop()
