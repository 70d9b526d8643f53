"""Three gateways behind nginx, on one Redis, in front of a server that counts."""

import json
import re
import resource
import shutil
import signal
import socket
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from .files import rename_over
from .gateway import ROOT, Gateway, wicket
from .process import Process, wait_until
from .redis import Redis, lasting_port

GATEWAYS = 3
# As `worker_connections` in fleet.conf.
OPEN_FILES = 12000


def kill(process: Process) -> None:
    process.popen.kill()
    process.wait()


@contextmanager
def stalled(process: Process) -> Iterator[None]:
    """Its connections stay open and new ones are accepted, but nothing is answered."""
    process.popen.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        process.popen.send_signal(signal.SIGCONT)


def accepts(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Upstream:
    """Runs tests/servers/counting.py. Its record outlives its process."""

    process: Process

    def __init__(self, record: Path, era: str) -> None:
        self.record, self.era, self.port = record, era, lasting_port()
        self.start()

    def start(self) -> None:
        program = ROOT / "tests/servers/counting.py"
        self.process = Process([sys.executable, "-S", program, self.record, str(self.port), self.era])
        self.process.wait_for("listening")

    def stop(self) -> None:
        self.process.stop()

    def calls(self) -> list[tuple[str, str]]:
        """The tool and the mark of each call that arrived."""
        return [(tool, mark) for tool, mark in map(str.split, self.record.read_text().split("\n")[:-1])]

    def marks(self) -> set[str]:
        return {mark for _, mark in self.calls()}


class Fleet(ExitStack):
    """Starts at once, and stops all its processes at the end of a `with` block.

    `server` holds the upstream's keys in the gateway file, and `settings` the top-level ones.
    """

    def __init__(
        self,
        folder: Path,
        server: Mapping[str, Any],
        settings: Mapping[str, Any] | None = None,
        *,
        era: str = "stateless",
        flags: Sequence[str] = (),
        proxy_timeout: int = 120,
    ) -> None:
        super().__init__()
        _allow_open_files()
        self.folder, self.flags, self.config = folder, flags, folder / "config/gateway.json"
        self.config.parent.mkdir(exist_ok=True)
        # Those that have ended too.
        self.started: list[Gateway] = []
        with ExitStack() as cleanup:
            self.redis = Redis(folder / "redis")
            cleanup.callback(self.redis.stop)
            self.upstream = Upstream(folder / "calls.txt", era)
            cleanup.callback(self.upstream.stop)
            self.configure(server, settings)
            self.token = self.run("grant", "create", "agent")[0]["token"]
            cleanup.callback(self._stop_gateways)
            self.ports: list[int] = []
            self.gateways: list[Gateway] = []
            for number in range(GATEWAYS):
                self.ports.append(lasting_port())
                self.gateways.append(self._launch(number))
            port = lasting_port()
            self.nginx = self._start_nginx(port, proxy_timeout)
            cleanup.callback(kill, self.nginx)
            wait_until(lambda: self.nginx.popen.poll() is not None or accepts(port), "nginx to listen")
            assert self.nginx.popen.poll() is None, self.nginx.whole_log()
            self.url = f"http://127.0.0.1:{port}/mcp"
            self.push(cleanup.pop_all())

    def configure(self, server: Mapping[str, Any], settings: Mapping[str, Any] | None = None) -> None:
        entry = {"url": f"http://127.0.0.1:{self.upstream.port}/mcp", **server}
        rename_over(self.config, json.dumps({"servers": {"shop": entry}, **(settings or {})}))

    def run(self, *arguments: str) -> list[Any]:
        """The JSON values that a command prints, on the fleet's Redis."""
        done = wicket(*arguments, *self.redis.flags, "--json")
        assert done.returncode == 0, done.stderr
        return list(map(json.loads, done.stdout.splitlines() if arguments[0] == "audit" else [done.stdout]))

    def start(self, number: int) -> None:
        """Puts a new gateway in the place of one that has ended."""
        self.gateways[number] = self._launch(number)

    def _launch(self, number: int) -> Gateway:
        # A folder of its own, so that Redis is all that they share.
        state = self.folder / f"state-{len(self.started)}"
        gateway = Gateway(self.config, state, [*self.redis.flags, *self.flags], port=self.ports[number])
        self.started.append(gateway)
        gateway.wait_until_listening()
        return gateway

    def _stop_gateways(self) -> None:
        for gateway in self.started:
            kill(gateway)
        for log in (gateway.whole_log() for gateway in self.started):
            assert not re.search(r"^thread .* panicked", log, re.MULTILINE), log

    def _start_nginx(self, port: int, timeout: int) -> Process:
        # Debian puts it outside an ordinary user's PATH.
        program = shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")
        assert program, "nginx is missing: run `scripts/setup e2e`"
        # Without max_fails=0 nginx shuns each restarted gateway for 10 s, and a quick roll leaves it none.
        servers = " ".join(f"server 127.0.0.1:{each} max_fails=0;" for each in self.ports)
        text = Path(__file__).with_suffix(".conf").read_text()
        for name, value in {"SERVERS": servers, "PORT": port, "TIMEOUT": timeout}.items():
            text = text.replace(f"@{name}@", str(value))
        (self.folder / "nginx.conf").write_text(text)
        return Process([program, "-p", self.folder, "-c", self.folder / "nginx.conf"])

    def logs(self) -> str:
        """The end of each, to explain a failure."""
        processes = {f"gateway at {each.url}, pid {each.popen.pid}": each.log for each in self.started}
        logs = processes | {"nginx": self.nginx.log, "upstream": self.upstream.process.log}
        return "\n".join(f"--- {name}\n{log[-3000:]}" for name, log in logs.items())


def _allow_open_files() -> None:
    """The processes that this one starts inherit the limit."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    assert hard == resource.RLIM_INFINITY or hard >= OPEN_FILES, f"`ulimit -Hn` must be at least {OPEN_FILES}"
    if soft != resource.RLIM_INFINITY and soft < OPEN_FILES:
        resource.setrlimit(resource.RLIMIT_NOFILE, (OPEN_FILES, hard))
