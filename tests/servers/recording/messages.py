"""JSON-RPC, and who is on the other end of it."""

import json
from collections.abc import Callable
from typing import Any, NamedTuple

Json = dict[str, Any]
Send = Callable[[bytes], None]

STATELESS = "2026-07-28"
IO = "io.modelcontextprotocol/"


def encode(**members: Any) -> bytes:
    return json.dumps({"jsonrpc": "2.0", **members}).encode()


def text_result(text: str) -> Json:
    return {"content": [{"type": "text", "text": text}]}


def is_stateless(message: Json) -> bool:
    return IO + "protocolVersion" in (message.get("params") or {}).get("_meta", {})


class Verbatim(Exception):
    """Answers with the text of a `result` or `error` member."""


class Refusal(Verbatim):
    def __init__(self, code: int, message: str) -> None:
        super().__init__('"error":' + json.dumps({"code": code, "message": message}))


class Unanswered(Exception):
    """Ends a request with no answer."""


class Session:
    def __init__(self, push: Send | None = None) -> None:
        # Sends outside any request.
        self.push = push
        self.subscribed: set[str] = set()
        self.log_level = "debug"
        self.has_roots = False
        self.roots: list[str] | None = None


class Caller(NamedTuple):
    send: Send
    session: Session
    has_hung_up: Callable[[], bool] = lambda: False


class Request:
    def __init__(self, message: Json, caller: Caller) -> None:
        self.id = message["id"]
        self.method: str = message["method"]
        self.params: Json = message.get("params") or {}
        self.arguments: Json = self.params.get("arguments") or {}
        self.meta: Json = self.params.get("_meta", {})
        self.is_stateless = is_stateless(message)
        self.caller = caller

    def notify(self, method: str, params: Json) -> None:
        self.caller.send(encode(method=method, params=params))

    def progress(self, step: int, **more: Any) -> None:
        self.notify("notifications/progress", {"progressToken": self.meta["progressToken"], "progress": step, **more})
