"""A person at the command line, and a receiver for the webhook that tells them."""

import json
import threading
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from .audit import audit, output
from .process import wait_until


class Operator:
    def __init__(self, state: Path) -> None:
        self.state = state

    def run(self, *arguments: str) -> str:
        return output(self.state, *arguments)

    def pending(self) -> Any:
        return json.loads(self.run("approvals", "list", "--json"))

    def next_request(self) -> Any:
        """Waits until exactly one approval is pending."""
        [approval] = wait_until(self.pending, "a pending approval")
        return approval

    def approve(self) -> str:
        approval = str(self.next_request()["id"])
        self.run("approvals", "approve", approval)
        return approval

    def audit(self, *filters: str) -> list[Any]:
        return audit(self.state, *filters)


@dataclass
class Delivery:
    headers: Message
    body: bytes
    status: int


class Webhook(ThreadingHTTPServer):
    """Keeps what is posted to it, and answers with `status`."""

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Receiver)
        self.status = 200
        self.headers: dict[str, str] = {}
        self.deliveries: list[Delivery] = []
        self.url = f"http://127.0.0.1:{self.server_port}/services/hook-password"
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def accepted(self) -> list[Delivery]:
        return [each for each in self.deliveries if each.status == 200]


class _Receiver(BaseHTTPRequestHandler):
    server: Webhook

    def do_POST(self) -> None:
        body, status = self.rfile.read(int(self.headers["Content-Length"])), self.server.status
        self.send_response(status)
        for name, value in (self.server.headers | {"Content-Length": "0"}).items():
            self.send_header(name, value)
        self.end_headers()
        self.server.deliveries.append(Delivery(self.headers, body, status))

    def log_message(self, format: str, *arguments: Any) -> None:
        pass
