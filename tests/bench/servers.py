"""Starts and stops the processes that the benchmark measures."""

import math
import os
import re
import shutil
import socket
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

HERE = Path(__file__).resolve().parent
# A first start compiles the plugins.
START_SECONDS = 120
STOP_SECONDS = 30


class BenchError(Exception):
    """The benchmark cannot give figures that mean anything."""


@dataclass(frozen=True)
class Server:
    name: str
    port: int
    # 0 for a process that the benchmark did not start.
    pid: int
    host: str = "127.0.0.1"
    path: str = "/mcp"
    # The certificate of one that speaks TLS.
    certificate: Path | None = None

    @property
    def url(self) -> str:
        return f"{'https' if self.certificate else 'http'}://{self.host}:{self.port}{self.path}"

    def cpu_seconds(self) -> float:
        """User and system time of all its threads so far."""
        if not self.pid:
            return math.nan
        fields = Path(f"/proc/{self.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def mib(self, field: str = "VmRSS") -> float:
        """One of the sizes in /proc/PID/status."""
        return int(re.findall(rf"{field}:\s*(\d+)", Path(f"/proc/{self.pid}/status").read_text())[0]) / 1024


def find_tool(name: str) -> str:
    # Debian puts nginx outside an ordinary user's PATH.
    path = shutil.which(name) or shutil.which(name, path="/usr/sbin")
    if path is None:
        raise BenchError(f"{name} is not installed; try `apt-get install {name}`")
    return path


def start_upstream(binary: Path, folder: Path, port: int = 0) -> AbstractContextManager[Server]:
    return _running("nothing", [str(binary), str(port)], folder, _announced_port)


@contextmanager
def start_secure_upstream(binary: Path, folder: Path) -> Iterator[Server]:
    certificate, key = folder / "upstream.pem", folder / "upstream.key"
    make = [find_tool("openssl"), "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
    make += ["-subj", "/CN=localhost", "-addext", "subjectAltName=DNS:localhost,IP:127.0.0.1"]
    make += ["-addext", "basicConstraints=critical,CA:FALSE", "-out", str(certificate), "-keyout", str(key)]
    subprocess.run(make, check=True, capture_output=True)
    with _running("secure", [str(binary), "0", str(certificate), str(key)], folder, _announced_port) as server:
        yield replace(server, certificate=certificate)


def start_redis(folder: Path) -> AbstractContextManager[Server]:
    """With the persistence that the manual asks for."""
    port = _free_port()
    command = [find_tool("redis-server"), "--bind", "127.0.0.1", "--port", str(port), "--dir", str(folder)]
    command += ["--save", "", "--appendonly", "yes", "--appendfsync", "everysec"]
    return _running("redis", command, folder, lambda log: port if "Ready to accept" in log else None)


def start_nginx(upstream: Server, folder: Path) -> AbstractContextManager[Server]:
    port, name = _free_port(), "nginx to HTTPS" if upstream.certificate else "nginx"
    config = folder / f"nginx-{port}.conf"
    values = {"@PORT@": str(port), "@UPSTREAM_PORT@": str(upstream.port), "@SCHEME@": upstream.url.partition(":")[0]}
    config.write_text(re.sub("@[A-Z_]+@", lambda mark: values[mark[0]], (HERE / "nginx.conf").read_text()))
    command = [find_tool("nginx"), "-p", str(folder), "-c", str(config)]
    return _running(name, command, folder, lambda _: port if _accepts(port) else None)


def start_wicket(binary: Path, upstream: Server, folder: Path, state: Path) -> AbstractContextManager[Server]:
    command = [str(binary), "serve", "-c", str(HERE / "policy.yaml"), "--port", str(_free_port())]
    command += ["--state-dir", str(state), "--upstream", upstream.url]
    return _running("wicket", command, folder, _announced_port)


def start_gateway(name: str, binary: Path, file: Path, state: list[str]) -> AbstractContextManager[Server]:
    """`file` is a gateway file, and `state` the flags that name the store."""
    return _running(name, [str(binary), "serve", "-c", str(file), "--port", "0", *state], file.parent, _announced_port)


def start_console(binary: Path, folder: Path, state: Path) -> AbstractContextManager[Server]:
    """The port is the console's."""
    command = [str(binary), "serve", "-c", str(HERE / "policy.yaml"), "--port", "0", "--admin-port", "0"]
    command += ["--state-dir", str(state), "--name", "shop", "--", str(binary), "demo-server"]
    return _running("console", command, folder, _console_port)


@contextmanager
def _running(name: str, command: list[str], folder: Path, ready: Callable[[str], int | None]) -> Iterator[Server]:
    """Runs `command` for the length of the block. `ready` reads its log, and gives its port once it listens."""
    log = folder / f"{name}.log"
    with log.open("wb") as output:
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=output, stderr=output)
    try:
        deadline = time.monotonic() + START_SECONDS
        while (port := ready(log.read_text(errors="replace"))) is None:
            if process.poll() is not None or time.monotonic() > deadline:
                raise BenchError(f"{command[0]} did not start:\n{log.read_text(errors='replace')}")
            time.sleep(0.002)
        yield Server(name, port, process.pid)
    finally:
        process.terminate()
        try:
            process.wait(STOP_SECONDS)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()


def _announced_port(log: str) -> int | None:
    found = re.search(r"listening on https?://127\.0\.0\.1:(\d+)/mcp", log)
    return int(found[1]) if found else None


def _console_port(log: str) -> int | None:
    found = re.search(r"console at http://127\.0\.0\.1:(\d+)/", log)
    return int(found[1]) if found else None


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def _accepts(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
