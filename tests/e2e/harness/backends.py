"""What the reviewed servers work on, all on loopback: PostgreSQL, a Kubernetes API and a web site.

For the fixtures, a test file says `pytest_plugins = ["harness.backends"]`.
"""

import json
import os
import secrets
import shutil
import signal
import ssl
import subprocess
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from http.client import HTTPSConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import pytest
import trustme

from .gateway import ROOT
from .process import PATIENCE, Process, wait_until
from .redis import lasting_port

SERVERS = ROOT / ".servers"


def installed(path: str) -> str:
    assert (SERVERS / path).is_file(), f"{SERVERS / path} is missing: run `make test-ready-policies`"
    return str(SERVERS / path)


@dataclass
class Postgres:
    url: str

    def sql(self, statement: str) -> str:
        psql = [installed("backends/bin/psql"), "--no-psqlrc", "--tuples-only", "--no-align"]
        return subprocess.check_output([*psql, "--command", statement, self.url], text=True).strip()


@pytest.fixture
def postgres() -> Iterator[Postgres]:
    """An empty database, reached as its superuser, so that only a policy stops anything."""
    # PostgreSQL refuses to run as root, and no other user may enter pytest's folders.
    user = "nobody" if os.geteuid() == 0 else None
    port, password = lasting_port(), secrets.token_hex()
    with tempfile.TemporaryDirectory(prefix="wicket-") as home:
        Path(home, "password").write_text(password)
        if user:
            shutil.chown(home, user)
        initdb = [installed("backends/bin/initdb"), "-U", "owner", "--pwfile=password", "--auth=scram-sha-256"]
        subprocess.run([*initdb, "--no-sync", "--no-locale", "-E", "UTF8", "data"], cwd=home, user=user, check=True)
        command = [installed("backends/bin/postgres"), "-D", "data", "-h", "127.0.0.1", "-p", str(port), "-k", ""]
        with subprocess.Popen(command, cwd=home, user=user) as process:
            try:
                ready = [installed("backends/bin/pg_isready"), "-q", "-h", "127.0.0.1", "-p", str(port)]
                wait_until(lambda: subprocess.run(ready).returncode == 0, "PostgreSQL")
                yield Postgres(f"postgresql://owner:{password}@127.0.0.1:{port}/postgres")
            finally:
                # SIGTERM would wait for the clients to leave.
                process.send_signal(signal.SIGINT)


class Cluster:
    """kube-apiserver on etcd. It has no node, so its pods never start."""

    def __init__(self, folder: Path, cleanup: ExitStack) -> None:
        self.port, self.token, self.kubeconfig = lasting_port(), secrets.token_hex(), folder / "kubeconfig"
        authority = trustme.CA()
        authority.cert_pem.write_to_path(str(folder / "ca.pem"))
        certificate = authority.issue_cert("127.0.0.1")
        certificate.cert_chain_pems[0].write_to_path(str(folder / "cert.pem"))
        certificate.private_key_pem.write_to_path(str(folder / "key.pem"))
        self.tls = ssl.create_default_context(cafile=folder / "ca.pem")
        (folder / "tokens.csv").write_text(f"{self.token},admin,1,system:masters\n")

        store, peers = (f"http://127.0.0.1:{lasting_port()}" for _ in range(2))
        etcd = {
            "data-dir": folder / "etcd",
            "listen-client-urls": store,
            "advertise-client-urls": store,
            "listen-peer-urls": peers,
            "initial-advertise-peer-urls": peers,
            "initial-cluster": f"default={peers}",
        }
        api = {
            "etcd-servers": store,
            "bind-address": "127.0.0.1",
            "advertise-address": "127.0.0.1",
            "endpoint-reconciler-type": "none",
            "secure-port": self.port,
            "tls-cert-file": folder / "cert.pem",
            "tls-private-key-file": folder / "key.pem",
            "token-auth-file": folder / "tokens.csv",
            "service-account-issuer": "wicket",
            "service-account-key-file": folder / "key.pem",
            "service-account-signing-key-file": folder / "key.pem",
        }
        for program, flags in [("etcd", etcd), ("kube-apiserver", api)]:
            process = Process([installed(f"backends/bin/{program}"), *(f"--{k}={v}" for k, v in flags.items())])
            cleanup.callback(self._end, process)
        wait_until(self._is_ready, "kube-apiserver")

        address = {"server": f"https://127.0.0.1:{self.port}", "certificate-authority": str(folder / "ca.pem")}
        config = {
            "current-context": "one",
            "clusters": [{"name": "test", "cluster": address}],
            "users": [{"name": "admin", "user": {"token": self.token}}],
            # With only one, the server has no tool to list them.
            "contexts": [{"name": name, "context": {"cluster": "test", "user": "admin"}} for name in ("one", "two")],
        }
        self.kubeconfig.write_text(json.dumps(config))

    @staticmethod
    def _end(process: Process) -> None:
        process.popen.kill()
        print(process.whole_log()[-2000:])
        process.wait()

    def _is_ready(self) -> bool:
        with suppress(OSError):
            return self.request("/api/v1/namespaces/default").get("kind") == "Namespace"
        return False

    def request(self, path: str, created: Any = None) -> dict[str, Any]:
        connection = HTTPSConnection("127.0.0.1", self.port, context=self.tls, timeout=PATIENCE)
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": "application/json"}
        try:
            connection.request("POST" if created else "GET", path, created and json.dumps(created), headers)
            return dict(json.load(connection.getresponse()))
        finally:
            connection.close()


@pytest.fixture
def cluster(tmp_path: Path) -> Iterator[Cluster]:
    with ExitStack() as cleanup:
        yield Cluster(tmp_path, cleanup)


class Site(ThreadingHTTPServer):
    """As a proxy it answers for every host itself, so a URL with a public name never leaves loopback."""

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Page)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests: list[str] = []


class _Page(BaseHTTPRequestHandler):
    server: Site

    def do_GET(self) -> None:
        self.server.requests.append(self.path)
        body = b"<title>Opening hours</title>"
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *arguments: Any) -> None:
        pass


@pytest.fixture
def site() -> Iterator[Site]:
    with Site() as site:
        threading.Thread(target=site.serve_forever, args=[0.01], daemon=True).start()
        yield site
        site.shutdown()
