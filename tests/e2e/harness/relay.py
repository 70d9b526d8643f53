"""An HTTP proxy and a balancer, each of which keeps the requests that it gets."""

import select
import socket
import threading
from collections.abc import Callable
from contextlib import closing
from email.message import Message
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import urlsplit

# The status, the headers and the body.
Answer = tuple[int, dict[str, str], bytes]


class Relay(ThreadingHTTPServer):
    """Sends all to `port` on loopback, whatever host is asked for. `edit` gets the path, the body and a way to send."""

    daemon_threads = True

    def __init__(self, port: int) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.port = port
        self.origin = f"http://127.0.0.1:{self.server_port}"
        self.seen: list[tuple[str, str, Message]] = []
        self.edit: Callable[[str, bytes, Callable[[], Answer]], Answer] = lambda _path, _body, send: send()
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()


class _Handler(BaseHTTPRequestHandler):
    server: Relay

    def do_CONNECT(self) -> None:
        self.server.seen.append((self.command, self.path, self.headers))
        with socket.create_connection(("127.0.0.1", self.server.port)) as far:
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            while data := (source := select.select([self.connection, far], [], [])[0][0]).recv(1 << 16):
                (self.connection if source is far else far).sendall(data)

    def do_POST(self) -> None:
        self.server.seen.append((self.command, self.path, self.headers))
        body = self.rfile.read(int(self.headers["Content-Length"]))

        def send() -> Answer:
            with closing(HTTPConnection("127.0.0.1", self.server.port)) as connection:
                connection.request("POST", urlsplit(self.path).path.rstrip("/"), body, dict(self.headers))
                reply = connection.getresponse()
                names = [name for name in ("Content-Type", "Mcp-Session-Id") if name in reply.headers]
                return reply.status, {name: reply.headers[name] for name in names}, reply.read()

        status, headers, content = self.server.edit(self.path, body, send)
        self.send_response(status)
        for name, value in (headers | {"Content-Length": str(len(content))}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def do_GET(self) -> None:
        self.send_error(405)

    def log_message(self, format: str, *arguments: Any) -> None:
        pass
