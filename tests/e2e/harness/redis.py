"""A real Redis. WICKET_TEST_REDIS names another program to run, such as valkey-server.

For the fixture, a test file says `pytest_plugins = ["harness.redis"]`.
"""

import os
import random
import signal
import socket
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

import pytest

from .process import PATIENCE, Process

# Read on import, before the tests clear the environment of Wicket's variables.
PROGRAM = os.environ.get("WICKET_TEST_REDIS", "redis-server")


def lasting_port() -> int:
    """A free port below those that the system hands out, so that it stays free while its server is down."""
    while True:
        with socket.socket() as probe, suppress(OSError):
            probe.bind(("127.0.0.1", port := random.SystemRandom().randrange(15000, 32000)))
            return port


class Redis:
    """Starts at once. It writes each change to its append-only file before it answers, so `kill` loses nothing."""

    process: Process

    def __init__(self, folder: Path, *options: str | Path, password: str | None = None) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.folder, self.options, self.password = folder, options, password
        self.port = lasting_port()
        self.start()

    @property
    def dsn(self) -> str:
        credentials = f":{self.password}@" if self.password else ""
        return f"redis://{credentials}127.0.0.1:{self.port}"

    @property
    def flags(self) -> list[str]:
        return ["--state-dsn", self.dsn]

    def start(self) -> None:
        """On the same port, with the same data."""
        place: list[str | Path] = ["--bind", "127.0.0.1", "--port", str(self.port), "--dir", self.folder]
        persistence = ["--appendonly", "yes", "--appendfsync", "always", "--save", ""]
        guard = ["--requirepass", self.password] if self.password else []
        self.process = Process([PROGRAM, *place, *persistence, *guard, *self.options])
        self.process.wait_for("Ready to accept connections")

    def stop(self) -> None:
        self.resume()
        self.process.stop()

    def kill(self) -> None:
        self.process.popen.kill()
        self.process.wait()

    def stall(self) -> None:
        """Connections stay open and new ones are accepted, but nothing is answered."""
        self.process.popen.send_signal(signal.SIGSTOP)

    def resume(self) -> None:
        self.process.popen.send_signal(signal.SIGCONT)

    def command(self, *words: str) -> Any:
        return command(self.port, *words, password=self.password)


def command(port: int, *words: str, password: str | None = None) -> Any:
    """Runs one command on a connection of its own."""
    with socket.create_connection(("127.0.0.1", port), PATIENCE) as connection, connection.makefile("rb") as replies:
        for each in [("AUTH", password), words] if password else [words]:
            encoded = [word.encode() for word in each]
            connection.sendall(b"*%d\r\n" % len(each) + b"".join(b"$%d\r\n%s\r\n" % (len(w), w) for w in encoded))
            reply = _read(replies)
        return reply


def _read(replies: BinaryIO) -> Any:
    line = replies.readline().decode()
    kind, rest = line[:1], line[1:-2]
    assert kind and kind != "-", f"Redis answered {line!r}"
    if kind == "+":
        return rest
    number = int(rest)
    if kind == ":":
        return number
    if number < 0:
        return None
    if kind == "$":
        return replies.read(number + 2)[:-2].decode(errors="replace")
    return [_read(replies) for _ in range(number)]


@pytest.fixture
def redis(tmp_path: Path) -> Iterator[Redis]:
    server = Redis(tmp_path / "redis")
    yield server
    server.stop()
