"""The protocol, whatever the transport. It is strict about eras, so that a slip in bridging shows."""

import json
import os
import threading
import time
from pathlib import Path

from .changes import Changes
from .messages import IO, STATELESS, Caller, Json, Refusal, Request, Unanswered, Verbatim
from .settings import Settings
from .tasks import Tasks
from .tools import Tools

PAGE_SIZE = 4
CAPABILITIES: Json = {
    "tools": {"listChanged": True},
    "resources": {"subscribe": True, "listChanged": True},
    "prompts": {"listChanged": True},
    "completions": {},
    "logging": {},
}
SESSION_ONLY = ["initialize", "ping", "logging/setLevel", "resources/subscribe", "resources/unsubscribe"]
SESSION_ONLY += ["tasks/result", "tasks/list"]
STATELESS_ONLY = ["server/discover", "subscriptions/listen", "tasks/update"]


class Server:
    def __init__(self, record: Path, settings: Settings) -> None:
        self.record_fd = os.open(record, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
        self.settings = settings
        self.info = {"name": settings.name, "version": "1"}
        self.changes, self.tasks = Changes(), Tasks(settings.name)
        self.tools = Tools(settings, self.changes, self.tasks)

    def record(self, body: bytes, verb: str = "", headers: dict[str, str] | None = None) -> None:
        entry = {"pid": os.getpid(), "verb": verb, "headers": headers or {}, "body": body.decode("latin-1")}
        # One appending write, so that several servers can share a record.
        os.write(self.record_fd, json.dumps(entry).encode() + b"\n")

    def handle(self, message: Json, caller: Caller) -> bool:
        """False if the message is a request that has been left open."""
        if message.get("method") in self.settings.dies_on:
            os._exit(1)
        if "method" not in message:
            self.tools.asked.pop(message["id"]).put(message)
        elif message["method"] == "notifications/cancelled":
            self.changes.cancel(caller.session, message["params"]["requestId"])
        elif message["method"] == "notifications/initialized" or (
            message["method"] == "notifications/roots/list_changed" and self.settings.follows_roots
        ):
            if self.settings.asks_for_roots is not None and caller.session.has_roots:
                threading.Timer(self.settings.asks_for_roots, self.tools.fetch_roots, [caller.session]).start()
        elif "id" in message:
            try:
                member = f'"result":{json.dumps(self.answer(Request(message, caller)))}'
            except Verbatim as answer:
                member = str(answer)
            except Unanswered:
                return False
            caller.send(f'{{"jsonrpc":"2.0","id":{json.dumps(message["id"])},{member}}}'.encode())
        return True

    def answer(self, request: Request) -> Json:
        if request.method in self.settings.ignores:
            raise Unanswered
        if request.method == "server/discover":
            time.sleep(self.settings.discovery_delay)
        if self.settings.era == ("session" if request.is_stateless else "stateless"):
            raise Refusal(-32601, "Not of this era")
        if request.method in (SESSION_ONLY if request.is_stateless else STATELESS_ONLY):
            raise Refusal(-32601, "Method not found")
        if not request.is_stateless:
            return self.result(request)
        if request.meta[IO + "protocolVersion"] != STATELESS or IO + "clientCapabilities" not in request.meta:
            raise Refusal(-32602, "Bad _meta")
        result = {"resultType": "complete", "_meta": {IO + "serverInfo": self.info}} | self.result(request)
        is_cacheable = request.method.endswith(("/list", "/discover", "/read"))
        return result | ({"ttlMs": 60_000, "cacheScope": "public"} if is_cacheable else {})

    def result(self, request: Request) -> Json:
        params, session, name = request.params, request.caller.session, self.settings.name
        match request.method:
            case "initialize":
                self.changes.sessions.append(session)
                session.has_roots = "roots" in params["capabilities"]
                tasks: Json = {"list": {}, "cancel": {}, "requests": {"tools": {"call": {}}}}
                return {
                    "protocolVersion": self.settings.version or params["protocolVersion"],
                    "capabilities": CAPABILITIES | {"tasks": tasks},
                    "serverInfo": self.info,
                    "instructions": f"How to use {name}",
                }
            case "server/discover":
                return {
                    "supportedVersions": [STATELESS],
                    "capabilities": CAPABILITIES | {"extensions": {IO + "tasks": {}}},
                    "instructions": f"How to use {name}",
                }
            case "ping":
                pass
            case "logging/setLevel":
                session.log_level = params["level"]
            case "resources/subscribe":
                session.subscribed.add(params["uri"])
            case "resources/unsubscribe":
                session.subscribed.discard(params["uri"])
            case "subscriptions/listen":
                self.changes.listen(request)
                raise Unanswered
            case "tools/list":
                return self.tools_page(int(params.get("cursor") or 0))
            case "tools/call":
                return self.tools.call(request)
            case "resources/list":
                return {"resources": [{"uri": uri, "name": uri} for uri in self.settings.resources]}
            case "resources/templates/list":
                return {"resourceTemplates": [{"uriTemplate": uri, "name": uri} for uri in self.settings.templates]}
            case "resources/read" if params["uri"].endswith("/missing"):
                raise Refusal(-32602 if request.is_stateless else -32002, "No such resource")
            case "resources/read":
                return {"contents": [{"uri": params["uri"], "text": f"contents from {name}"}]}
            case "prompts/list":
                return {"prompts": [{"name": "greet"}]}
            case "prompts/get":
                return {"messages": [{"role": "user", "content": {"type": "text", "text": f"hello from {name}"}}]}
            case "completion/complete":
                return {"completion": {"values": [name]}}
            case "tasks/get" | "tasks/result" | "tasks/list" | "tasks/update" | "tasks/cancel":
                return self.tasks.answer(request)
            case "vendor/status" | "vendor/reset":
                return {"from": name}
            case _:
                raise Refusal(-32601, "Method not found")
        return {}

    def tools_page(self, start: int) -> Json:
        tools, end = list(self.tools.definitions.values()), start + PAGE_SIZE
        cursor = str(end) if end < len(tools) else self.settings.last_cursor
        return {"tools": tools[start:end]} | ({} if cursor is None else {"nextCursor": cursor})
