"""The gateway as a command that a client starts, and that client."""

import json
import threading
from collections.abc import Mapping, Sequence
from http.client import HTTPMessage
from pathlib import Path
from queue import Queue
from typing import Any, Self

from .gateway import WICKET
from .process import START_PATIENCE, Process
from .wire import Reply, initialize, message, stateless, tool_call


class Piped(Process):
    """`wicket ARGUMENTS`. It is a stateless client until `initialize`."""

    def __init__(self, arguments: Sequence[str | Path], env: Mapping[str, str] | None = None) -> None:
        super().__init__([WICKET, *arguments], env, piped=True)
        self.has_session = False
        self._output: Queue[str] = Queue()
        threading.Thread(target=self._read, daemon=True).start()

    def _read(self) -> None:
        assert self.popen.stdout
        with self.popen.stdout as output:
            for line in output:
                self._output.put(line)
        self._output.put("")

    def send(self, body: Any) -> None:
        """Sends text as it is, and a dict as JSON."""
        assert self.popen.stdin
        if isinstance(body, dict):
            is_request = {"id", "method"} <= body.keys()
            body = json.dumps(stateless(body) if is_request and not self.has_session else body)
        self.popen.stdin.write(body + "\n")
        self.popen.stdin.flush()

    def receive(self) -> Any:
        line = self._output.get(timeout=START_PATIENCE)
        assert line, f"standard output ended:\n{self.log}"
        return json.loads(line)

    def post(self, request: dict[str, Any]) -> Reply:
        """Gives all that comes until the answer."""
        self.send(request)
        received = [self.receive()]
        while "method" in received[-1] or received[-1].get("id") != request["id"]:
            received.append(self.receive())
        return Reply(200, HTTPMessage(), [json.dumps(each).encode() for each in received])

    def initialize(self) -> Self:
        self.has_session = True
        self.server = self.post(initialize()).result
        self.send({"jsonrpc": "2.0", "method": "notifications/initialized"})
        return self

    def call(self, tool: str, /, **arguments: Any) -> Reply:
        return self.post(tool_call(tool, **arguments))

    def tools(self) -> list[str]:
        return [tool["name"] for tool in self.post(message("tools/list")).result["tools"]]

    def hang_up(self) -> int:
        """Closes its input, and gives its exit status."""
        assert self.popen.stdin
        self.popen.stdin.close()
        return self.wait()
