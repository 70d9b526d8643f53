"""The HTTP transports: Streamable HTTP of both eras, and HTTP+SSE."""

import base64
import json
import select
import ssl
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from .framing import EVENTS, FRAMINGS, JSON
from .messages import IO, Caller, Json, Session, encode, is_stateless
from .server import Server


def _decoded(value: str | None) -> str | None:
    if value and value.startswith("=?base64?") and value.endswith("?="):
        return base64.b64decode(value[9:-2], validate=True).decode()
    return value


class Listener(ThreadingHTTPServer):
    # Room for the largest burst of connections that a test makes.
    request_queue_size = 512
    mcp: Server
    sessions: dict[str, Session]
    # Answers that wait for a GET, by the id of the event before.
    withheld: dict[str, bytes]


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Listener

    def receive(self) -> bytes:
        self.streaming, self.writing = False, threading.Lock()
        self.session_id = self.headers["Mcp-Session-Id"]
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.mcp.record(body, self.command, {name.lower(): value for name, value in self.headers.items()})
        return body

    def respond(self, status: int, body: bytes = b"", headers: dict[str, str] | None = None) -> None:
        self.begin(status, {"Content-Length": str(len(body)), **(headers or {})})
        self.wfile.write(body)

    def begin(self, status: int, headers: dict[str, str]) -> None:
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def send_event(self, data: bytes, name: bytes = b"message") -> None:
        with self.writing:
            if not self.streaming:
                self.streaming = True
                self.begin(200, EVENTS | {"Connection": "close"})
            self.wfile.write(b"event: " + name + b"\r\ndata: " + data + b"\r\n\r\n")

    def has_hung_up(self, wait: float | None = 0) -> bool:
        """A client that waits for its answer sends nothing, so anything to read is the end."""
        return bool(select.select([self.connection], [], [], wait)[0])

    def stay_open(self) -> None:
        self.has_hung_up(wait=None)
        self.close_connection = True

    def log_message(self, format: str, *args: Any) -> None:
        """The record is the log."""


class Streamable(Handler):
    def do_GET(self) -> None:
        self.receive()
        if answer := self.server.withheld.pop(self.headers["Last-Event-ID"], None):
            self.send_event(answer)
        elif not self.server.mcp.settings.get_stream or not self.session_id:
            self.respond(405)
        elif session := self.server.sessions.get(self.session_id):
            session.push = self.send_event
            self.send_event(b"")
            self.stay_open()
        else:
            self.respond(404)

    def do_DELETE(self) -> None:
        self.receive()
        self.server.sessions.pop(self.session_id, None)
        self.respond(200)

    def do_POST(self) -> None:
        body, mcp = self.receive(), self.server.mcp
        self.message = message = json.loads(body)
        session = self.admit(message)
        if not session:
            return
        if not mcp.handle(message, Caller(self.send, session, self.has_hung_up)):
            self.stay_open()
            mcp.changes.cancel(session, message["id"])
            mcp.record(json.dumps({"id": message["id"]}).encode(), "HANGUP")
        elif "method" not in message or "id" not in message:
            self.respond(202)

    def admit(self, message: Json) -> Session | None:
        if status := self.server.mcp.settings.refuses_with:
            self.respond(status)
            return None
        era = self.server.mcp.settings.era
        if era == "stateless" or (era == "both" and is_stateless(message)):
            if is_stateless(message) and self.headers_agree(message):
                return Session()
            self.respond(400, encode(id=message.get("id"), error={"code": -32020, "message": "Bad headers"}), JSON)
            return None
        if message.get("method") == "initialize":
            self.session_id = uuid.uuid4().hex
            self.server.sessions[self.session_id] = Session()
        if self.session_id not in self.server.sessions:
            self.respond(404 if self.session_id else 400)
        return self.server.sessions.get(self.session_id)

    def headers_agree(self, message: Json) -> bool:
        params = message["params"]
        wanted = {
            "MCP-Protocol-Version": params["_meta"][IO + "protocolVersion"],
            "Mcp-Method": message["method"],
            "Mcp-Name": params.get("name") or params.get("uri") or params.get("taskId"),
        }
        tool = self.server.mcp.tools.definitions.get(params.get("name"), {})
        for key, schema in tool.get("inputSchema", {}).get("properties", {}).items():
            if "x-mcp-header" in schema:
                value = params.get("arguments", {}).get(key)
                wanted[f"Mcp-Param-{schema['x-mcp-header']}"] = json.dumps(value) if isinstance(value, int) else value
        return all(_decoded(self.headers[name]) == value for name, value in wanted.items())

    def send(self, message: bytes) -> None:
        """Sends a lone answer as JSON, and anything else as an event stream."""
        framing = self.server.mcp.settings.framing
        if framing and self.message["method"] == "tools/list":
            headers, pieces = FRAMINGS[framing](message)
            self.begin(200, headers | {"Transfer-Encoding": "chunked"})
            for piece in [*pieces, b""]:
                self.wfile.write(b"%x\r\n%s\r\n" % (len(piece), piece))
        elif self.server.mcp.settings.polled and self.message["method"] == "tools/call":
            event_id = uuid.uuid4().hex
            self.server.withheld[event_id] = message
            self.respond(200, f"id: {event_id}\nretry: 10\ndata:\n\n".encode(), EVENTS)
        elif self.streaming or "method" in json.loads(message):
            self.send_event(message)
        else:
            arguments = (self.message.get("params") or {}).get("arguments") or {}
            status = arguments.get("http_status", 200)
            if arguments.get("ends_session"):
                self.server.sessions.pop(self.session_id)
            self.respond(status, message, JSON | ({"Mcp-Session-Id": self.session_id} if self.session_id else {}))


class Sse(Handler):
    def do_GET(self) -> None:
        self.receive()
        path = f"/messages?session={uuid.uuid4().hex}"
        self.server.sessions[path] = Session(self.send_event)
        self.send_event((self.server.mcp.settings.sse_endpoint or path).encode(), b"endpoint")
        self.stay_open()

    def do_POST(self) -> None:
        message = json.loads(self.receive())
        session = self.server.sessions.get(self.path)
        status = ((message.get("params") or {}).get("arguments") or {}).get("http_status")
        if session and status in (401, 404):
            self.respond(status)
        elif session and session.push:
            self.respond(202)
            caller = Caller(session.push, session)
            threading.Thread(target=self.server.mcp.handle, args=(message, caller), daemon=True).start()
        else:
            self.respond(405 if self.path == "/mcp" else 404)


def serve(server: Server, port: int, certificate: Path | None) -> None:
    listener = Listener(("127.0.0.1", port), Sse if server.settings.sse else Streamable)
    listener.mcp, listener.sessions, listener.withheld = server, {}, {}
    if certificate:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(certificate)
        listener.socket = context.wrap_socket(listener.socket, server_side=True)
    print(f"{'https' if certificate else 'http'}://127.0.0.1:{listener.server_port}/mcp", flush=True)
    listener.serve_forever()
