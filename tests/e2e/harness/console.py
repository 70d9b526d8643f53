"""The admin port: `wicket admin`, and a client of the API.

For the fixtures, a test file says `pytest_plugins = ["harness.console"]`.
"""

import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import pytest

from .audit import output
from .gateway import Gateway
from .grants import bearer
from .process import START_PATIENCE, Process, wait_until
from .wire import Headers, Reply, post

ROLES = ["viewer", "approver", "admin"]
# What a page adds to a sign-in.
FROM_CONSOLE = {"X-Wicket-Console": "1"}


class Admins:
    """The admins of one state folder."""

    def __init__(self, state: Path) -> None:
        self.state = state

    def run(self, *arguments: str) -> Any:
        return json.loads(output(self.state, "admin", *arguments, "--json"))

    def create(self, name: str, role: str) -> str:
        return str(self.run("create", name, "--role", role)["token"])


@dataclass
class Api:
    """One caller of the API. Paths are what follows `/api/`."""

    origin: str
    headers: Headers = field(default_factory=dict)

    def request(self, verb: str, path: str, body: Any = None, headers: Headers | None = None) -> Reply:
        return post(f"{self.origin}/api/{path}", body, {**self.headers, **(headers or {})}, verb)

    def get(self, path: str, /, **query: Any) -> Any:
        """The JSON of an answer that must be a success."""
        return _success(self.request("GET", f"{path}?{urlencode(query)}" if query else path))

    def post(self, path: str, /, **body: Any) -> Any:
        return _success(self.request("POST", path, body))

    def next_approval(self) -> Any:
        """Waits until exactly one approval is pending."""
        [approval] = wait_until(lambda: self.get("approvals"), "a pending approval")
        return approval


def _success(reply: Reply) -> Any:
    assert reply.status == 200, reply
    return reply.json


def console_origin(process: Process) -> str:
    found = re.search(r"console at (https?://[^/\s]+)", process.wait_for("console at", patience=START_PATIENCE))
    assert found, process.log
    return found[1]


class Console:
    """The console of a gateway that was started with `--admin-port`."""

    def __init__(self, gateway: Gateway) -> None:
        self.gateway = gateway
        self.origin = console_origin(gateway)
        self.admins = Admins(gateway.state)
        self._tokens: dict[str, str] = {}

    def token(self, role: str = "admin", name: str | None = None) -> str:
        """Makes the admin on first use. Its name is `name`, or else its role."""
        name = name or role
        if name not in self._tokens:
            self._tokens[name] = self.admins.create(name, role)
        return self._tokens[name]

    def api(self, role: str = "admin", name: str | None = None) -> Api:
        """Calls with the token, as a program does."""
        return Api(self.origin, bearer(self.token(role, name)))

    def sign_in(self, role: str = "admin", name: str | None = None) -> Api:
        """Calls with a new cookie, as a page does."""
        reply = Api(self.origin, FROM_CONSOLE).request("POST", "session", {"token": self.token(role, name)})
        proof = _success(reply)["proof"]
        return Api(self.origin, {"X-Wicket-Console": proof, "Cookie": reply.headers["Set-Cookie"].split(";")[0]})


@pytest.fixture
def start_console(start: Callable[..., Gateway]) -> Callable[..., Console]:
    """Like `start`, with the console on a free port."""

    def start_console(config: Path, *arguments: str | Path, env: Mapping[str, str] | None = None) -> Console:
        return Console(start(config, "--admin-port", "0", *arguments, env=env))

    return start_console
