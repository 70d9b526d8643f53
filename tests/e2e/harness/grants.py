"""`wicket grant`, and clients that carry a token."""

import json
from pathlib import Path
from typing import Any

from .client import Session, Stateless
from .gateway import wicket
from .wire import LATEST, Headers, initialize, post


def bearer(token: str) -> dict[str, str]:
    return {"Authorization": f"Bearer {token}"}


class Grants:
    """The grants of one state folder."""

    def __init__(self, state: Path) -> None:
        self.state = state

    def run(self, *arguments: str | Path) -> Any:
        done = wicket("grant", *arguments, "--state-dir", self.state, "--json")
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    def refusal(self, *arguments: str | Path) -> str:
        done = wicket("grant", *arguments, "--state-dir", self.state)
        assert done.returncode != 0 and not done.stdout, done
        return done.stderr

    def create(self, name: str, *flags: str | Path, policy: str | None = None) -> str:
        if policy is not None:
            path = self.state.with_name(f"{name}-policy.yaml")
            path.write_text(policy)
            flags = (*flags, "--policy", path)
        return str(self.run("create", name, *flags)["token"])

    def rotate(self, name: str, *flags: str) -> str:
        return str(self.run("rotate", name, *flags)["token"])

    def revoke(self, name: str) -> None:
        self.run("revoke", name)

    def by_name(self) -> dict[str, Any]:
        return {grant["name"]: grant for grant in self.run("list")}


class GrantSession(Session):
    """A session whose `token` may be changed as it goes."""

    def __init__(self, url: str, token: str) -> None:
        self.url, self.token = url, token
        opened = post(url, initialize(), bearer(token))
        self.server = opened.result
        self.headers = {"Mcp-Session-Id": opened.headers["Mcp-Session-Id"], "MCP-Protocol-Version": LATEST}
        assert self.post({"jsonrpc": "2.0", "method": "notifications/initialized"}).status == 202

    def dress(self, body: Any) -> tuple[Any, Headers]:
        return body, self.headers | bearer(self.token)


class GrantStateless(Stateless):
    def __init__(self, url: str, token: str, capabilities: Any = None) -> None:
        super().__init__(url, capabilities)
        self.token = token

    def dress(self, body: Any) -> tuple[Any, Headers]:
        body, headers = super().dress(body)
        return body, {**headers, **bearer(self.token)}
