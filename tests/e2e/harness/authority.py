"""An OAuth authorization server that also stands before an MCP server and checks its tokens."""

import base64
import hashlib
import json
import secrets
import socket
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qsl, unquote_plus, urlencode, urlsplit

from .process import PATIENCE

CLIENT_ID = "gate:way"
CLIENT_SECRET = "hush+client/secret %"


class Authority(ThreadingHTTPServer):
    """Every secret that it makes begins with `hush`. Its errors repeat all that they were sent."""

    request_queue_size = 128

    def __init__(self, guarded: str, address: tuple[str, int] = ("127.0.0.1", 0)) -> None:
        super().__init__(address, Handler)
        self.guarded = urlsplit(guarded)
        self.origin = f"http://{address[0]}:{self.server_port}"
        self.url = f"{self.origin}/mcp"
        self.lock = threading.Lock()
        self.client_secret = CLIENT_SECRET
        self.auth_method = "client_secret_basic"
        self.lifetime = 3600
        self.access_tokens: set[str] = set()
        self.refresh_tokens: set[str] = set()
        # The authorization request of each code.
        self.codes: dict[str, dict[str, str]] = {}
        self.token_requests: list[dict[str, str]] = []
        # The `Authorization` of each request that was refused.
        self.refused: list[str | None] = []
        # While it is clear, the token endpoint keeps its callers waiting.
        self.answering = threading.Event()
        self.answering.set()
        self.fails_with: int | None = None
        self.accepts_tokens = True
        # Replaces members of the redirect that ends an authorization.
        self.redirect: dict[str, str] = {}
        # Replace members of the server's metadata, and of the authorization server's.
        self.resource_metadata: dict[str, Any] = {}
        self.metadata: dict[str, Any] = {}
        self.revocations: list[dict[str, str]] = []
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def grants(self) -> list[str]:
        return [request["grant_type"] for request in self.token_requests]

    def stop(self) -> None:
        self.answering.set()
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    server: Authority

    def route(self) -> None:
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        url, origin = urlsplit(self.path), self.server.origin
        match url.path:
            case "/metadata":
                usual = {"resource": origin, "authorization_servers": [origin], "scopes_supported": ["mcp"]}
                self.reply(200, usual | self.server.resource_metadata)
            case "/.well-known/oauth-authorization-server":
                endpoints = {
                    f"{name}_endpoint": f"{origin}/{name}"
                    for name in ["authorization", "token", "registration", "revocation"]
                }
                abilities = {
                    "code_challenge_methods_supported": ["S256"],
                    "token_endpoint_auth_methods_supported": [self.server.auth_method],
                }
                self.reply(200, {"issuer": origin} | endpoints | abilities | self.server.metadata)
            case "/registration":
                self.reply(201, json.loads(self.body) | {"client_id": "registered"})
            case "/authorization":
                self.authorize(dict(parse_qsl(url.query)))
            case "/token":
                self.token(dict(parse_qsl(self.body.decode())))
            case "/revocation":
                self.revoke(dict(parse_qsl(self.body.decode())))
            case _:
                self.guard()

    do_GET = do_POST = do_DELETE = route

    def reply(self, status: int, body: Any, headers: dict[str, str] | None = None) -> None:
        content = json.dumps(body).encode()
        self.send_response(status)
        for name, value in {
            "Content-Type": "application/json",
            "Content-Length": len(content),
            **(headers or {}),
        }.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)

    def authorize(self, request: dict[str, str]) -> None:
        code = f"hush-code-{secrets.token_hex(8)}"
        self.server.codes[code] = request
        answer = {"code": code, "state": request["state"], "iss": self.server.origin} | self.server.redirect
        query = urlencode({name: value for name, value in answer.items() if value})
        self.reply(302, {}, {"Location": f"{request['redirect_uri']}?{query}"})

    def token(self, form: dict[str, str]) -> None:
        authority = self.server
        authority.token_requests.append(form)
        authority.answering.wait(PATIENCE)
        with authority.lock:
            error = "server_error" if authority.fails_with else self.fault(form)
            if error:
                echo = f"{form} {self.client()} {self.headers['Authorization']}"
                return self.reply(authority.fails_with or 400, {"error": error, "error_description": echo})
            tokens = {"access_token": f"hush/access+{secrets.token_hex(8)}"}
            authority.access_tokens.add(tokens["access_token"])
            if form["grant_type"] != "client_credentials":
                tokens["refresh_token"] = f"hush-refresh-{secrets.token_hex(8)}"
                authority.refresh_tokens.add(tokens["refresh_token"])
        self.reply(200, tokens | {"token_type": "Bearer", "expires_in": authority.lifetime})

    def revoke(self, form: dict[str, str]) -> None:
        authority = self.server
        authority.revocations.append(form)
        if authority.fails_with or self.client() not in (["registered", None], [CLIENT_ID, authority.client_secret]):
            return self.reply(authority.fails_with or 401, {"error": "invalid_client", "error_description": str(form)})
        authority.access_tokens.discard(form["token"])
        authority.refresh_tokens.discard(form["token"])
        self.reply(200, {})

    def client(self) -> list[str | None]:
        if self.server.auth_method == "client_secret_basic" and (basic := self.headers["Authorization"]):
            return [unquote_plus(part) for part in base64.b64decode(basic.split()[1]).decode().split(":")]
        form = dict(parse_qsl(self.body.decode()))
        takes_secret = self.server.auth_method == "client_secret_post"
        return [form.get("client_id"), form.get("client_secret") if takes_secret else None]

    def fault(self, form: dict[str, str]) -> str | None:
        authority, grant = self.server, form["grant_type"]
        is_public = grant != "client_credentials" and self.client() == ["registered", None]
        if not is_public and self.client() != [CLIENT_ID, authority.client_secret]:
            return "invalid_client"
        if grant == "authorization_code":
            asked = authority.codes[form["code"]]
            proof = base64.urlsafe_b64encode(hashlib.sha256(form["code_verifier"].encode()).digest())
            if (proof.decode().rstrip("="), form["redirect_uri"]) != (asked["code_challenge"], asked["redirect_uri"]):
                return "invalid_grant"
        if grant == "refresh_token":
            # Each works once, and a second use ends the login.
            is_live = form["refresh_token"] in authority.refresh_tokens
            authority.refresh_tokens.clear()
            return None if is_live else "invalid_grant"
        return None

    def guard(self) -> None:
        authority, shown = self.server, self.headers["Authorization"]
        if not authority.accepts_tokens or str(shown).removeprefix("Bearer ") not in authority.access_tokens:
            authority.refused.append(shown)
            challenge = f'Bearer resource_metadata="{authority.origin}/metadata"'
            return self.reply(401, {"error": f"bad token {shown}"}, {"WWW-Authenticate": challenge})
        head = "".join(f"{name}: {value}\r\n" for name, value in self.headers.items())
        with socket.create_connection(("127.0.0.1", authority.guarded.port)) as onward, suppress(OSError):
            onward.sendall(f"{self.requestline}\r\nConnection: close\r\n{head}\r\n".encode() + self.body)
            with onward.makefile("rb") as answer:
                self.wfile.write(answer.readline() + b"Connection: close\r\n")
                while piece := answer.read1():
                    self.wfile.write(piece)

    def log_message(self, format: str, *args: Any) -> None:
        """Tests read the lists instead."""
