"""An MCP server that records the exact bytes it receives, and whose tools misbehave on request.

It speaks stdio, or Streamable HTTP with --http (then it prints its URL). The record has one JSON
object a line: `pid`, `verb`, `headers`, and `body`, whose characters are the bytes as Latin-1.
"""

import argparse
import json
import os
import ssl
import sys
import threading
import time
import uuid
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from queue import Queue
from typing import Any

Json = dict[str, Any]
Send = Callable[[bytes], None]

PAGE_SIZE = 4
TOOLS = {
    "echo": "Answers `ran echo`",
    "pay": "Answers `ran pay`",
    "wipe": "Answers `ran wipe`",
    "secret": "Answers `ran secret`",
    "reply": "Answers with `member`, the text of a `result` or `error` member, as it is",
    "hold": "Answers once the file `until` exists",
    "crash": "Exits without an answer",
    "progress": "Reports progress twice, then answers",
    "grow": "Adds the tool `name` and announces the change",
    "roots": "Asks the client for its roots and answers with what it got",
}
ANNOTATIONS = {"echo": {"readOnlyHint": True}, "wipe": {"readOnlyHint": False, "destructiveHint": True}}
RESOURCES = ["file:///public/readme", "file:///private/key"]


def encode(**members: Any) -> bytes:
    return json.dumps({"jsonrpc": "2.0", **members}).encode()


def text_result(text: str) -> Json:
    return {"content": [{"type": "text", "text": text}]}


class Server:
    def __init__(self, record: Path) -> None:
        self.record_fd = os.open(record, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
        self.tools = dict(TOOLS)
        self.asked: dict[str, Queue[Json]] = {}

    def record(self, body: bytes, verb: str = "", headers: dict[str, str] | None = None) -> None:
        entry = {"pid": os.getpid(), "verb": verb, "headers": headers or {}, "body": body.decode("latin-1")}
        # One appending write, so that several servers can share a record.
        os.write(self.record_fd, json.dumps(entry).encode() + b"\n")

    def handle(self, message: Json, send: Send) -> None:
        if "method" not in message:
            self.asked.pop(message["id"]).put(message)
        elif "id" in message:
            member = self.answer(message["method"], message.get("params") or {}, send)
            send(f'{{"jsonrpc":"2.0","id":{json.dumps(message["id"])},{member}}}'.encode())

    def answer(self, method: str, params: Json, send: Send) -> str:
        result: Json
        match method:
            case "initialize":
                result = {
                    "protocolVersion": params["protocolVersion"],
                    "capabilities": {"tools": {"listChanged": True}, "resources": {}, "prompts": {}},
                    "serverInfo": {"name": "recorder", "version": "1"},
                }
            case "ping":
                result = {}
            case "tools/list":
                result = self.tools_page(int(params.get("cursor", 0)))
            case "tools/call" if params["name"] == "reply":
                if "_meta" in params:
                    progress = {"progressToken": params["_meta"]["progressToken"], "progress": 1}
                    send(encode(method="notifications/progress", params=progress))
                return str(params["arguments"]["member"])
            case "tools/call":
                result = self.call(params, send)
            case "resources/list":
                result = {"resources": [{"uri": uri, "name": uri} for uri in RESOURCES]}
            case "resources/read":
                result = {"contents": [{"uri": params["uri"], "text": "contents"}]}
            case "prompts/list":
                result = {"prompts": [{"name": "greet"}]}
            case "prompts/get":
                result = {"messages": []}
            case _:
                return '"error":{"code":-32601,"message":"Method not found"}'
        return f'"result":{json.dumps(result)}'

    def tools_page(self, start: int) -> Json:
        tools = [
            {"name": name, "description": description, "inputSchema": {"type": "object"}, "x-vendor": [name]}
            | ({"annotations": ANNOTATIONS[name]} if name in ANNOTATIONS else {})
            for name, description in self.tools.items()
        ]
        end = start + PAGE_SIZE
        return {"tools": tools[start:end]} | ({"nextCursor": str(end)} if end < len(tools) else {})

    def call(self, params: Json, send: Send) -> Json:
        arguments = params.get("arguments") or {}
        match params["name"]:
            case "hold":
                while not Path(arguments["until"]).exists():
                    time.sleep(0.01)
            case "crash":
                os._exit(1)
            case "progress":
                for step in (1, 2):
                    progress = {"progressToken": params["_meta"]["progressToken"], "progress": step}
                    send(encode(method="notifications/progress", params=progress))
            case "grow":
                self.tools[arguments["name"]] = "Added by `grow`"
                send(encode(method="notifications/tools/list_changed"))
            case "roots":
                question = uuid.uuid4().hex
                answer = self.asked[question] = Queue()
                send(encode(id=question, method="roots/list"))
                return text_result(json.dumps(answer.get()["result"]))
        return text_result(f"ran {params['name']}")


def serve_stdio(server: Server) -> None:
    writing = threading.Lock()

    def send(message: bytes) -> None:
        with writing:
            sys.stdout.buffer.write(message + b"\n")
            sys.stdout.buffer.flush()

    for line in sys.stdin.buffer:
        server.record(line.removesuffix(b"\n"))
        threading.Thread(target=server.handle, args=(json.loads(line), send), daemon=True).start()
    os._exit(0)


class Listener(ThreadingHTTPServer):
    # Room for the largest burst of connections that a test makes.
    request_queue_size = 512
    mcp: Server
    sessions: set[str]


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Listener

    def do_GET(self) -> None:
        self.receive()
        self.respond(405)

    def do_DELETE(self) -> None:
        self.receive()
        self.server.sessions.discard(self.headers["Mcp-Session-Id"])
        self.respond(200)

    def do_POST(self) -> None:
        message = json.loads(self.receive())
        self.session = self.headers["Mcp-Session-Id"]
        self.streaming = False
        self.status = ((message.get("params") or {}).get("arguments") or {}).get("http_status", 200)
        if message.get("method") == "initialize":
            self.session = uuid.uuid4().hex
            self.server.sessions.add(self.session)
        if self.session not in self.server.sessions:
            self.respond(404 if self.session else 400)
            return
        self.server.mcp.handle(message, self.send)
        if "method" not in message or "id" not in message:
            self.respond(202)

    def receive(self) -> bytes:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.mcp.record(body, self.command, {name.lower(): value for name, value in self.headers.items()})
        return body

    def send(self, message: bytes) -> None:
        """Sends a lone answer as JSON, and anything else as an event stream."""
        if not self.streaming and "method" not in json.loads(message):
            self.respond(self.status, message, {"Content-Type": "application/json", "Mcp-Session-Id": self.session})
            return
        if not self.streaming:
            self.streaming = True
            self.send_response(200)
            self.send_header("Content-Type", "text/event-stream")
            self.send_header("Connection", "close")
            self.end_headers()
        self.wfile.write(b"event: message\r\ndata: " + message + b"\r\n\r\n")

    def respond(self, status: int, body: bytes = b"", headers: dict[str, str] | None = None) -> None:
        self.send_response(status)
        for name, value in {"Content-Length": str(len(body)), **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        """The record is the log."""


def serve_http(server: Server, certificate: Path | None) -> None:
    listener = Listener(("127.0.0.1", 0), Handler)
    listener.mcp, listener.sessions = server, set()
    if certificate:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(certificate)
        listener.socket = context.wrap_socket(listener.socket, server_side=True)
    print(f"{'https' if certificate else 'http'}://127.0.0.1:{listener.server_port}/mcp", flush=True)
    listener.serve_forever()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("record", type=Path, help="the file to append to")
    parser.add_argument("--http", action="store_true")
    parser.add_argument("--certificate", type=Path, help="serve HTTPS with the key and chain in this PEM file")
    options = parser.parse_args()
    server = Server(options.record)
    if options.http:
        serve_http(server, options.certificate)
    else:
        serve_stdio(server)


if __name__ == "__main__":
    main()
