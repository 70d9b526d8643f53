"""A primary, its replica, and a Sentinel that promotes one when the other dies."""

from pathlib import Path

from .process import Process, wait_until
from .redis import PROGRAM, Redis, command, lasting_port

MASTER = "main"
PASSWORD = "hush-hush"


class Sentinel:
    def __init__(self, folder: Path) -> None:
        shared = ["--masterauth", PASSWORD, "--repl-diskless-sync-delay", "0"]
        self.primary = Redis(folder / "primary", *shared, password=PASSWORD)
        follow = ["--replicaof", "127.0.0.1", str(self.primary.port)]
        self.replica = Redis(folder / "replica", *shared, *follow, password=PASSWORD)
        self.wait_until_replicated()
        self.port = lasting_port()
        settings = [
            "bind 127.0.0.1",
            f"port {self.port}",
            f'dir "{folder}"',
            f"sentinel monitor {MASTER} 127.0.0.1 {self.primary.port} 1",
            f"sentinel auth-pass {MASTER} {PASSWORD}",
            f"sentinel down-after-milliseconds {MASTER} 2000",
            f"sentinel failover-timeout {MASTER} 5000",
        ]
        (folder / "sentinel.conf").write_text("\n".join(settings) + "\n")
        self.process = Process([PROGRAM, folder / "sentinel.conf", "--sentinel"])
        self.process.wait_for("+slave")

    def wait_until_replicated(self) -> None:
        self.primary.command("INCR", "marker")
        marker = self.primary.command("GET", "marker")
        wait_until(lambda: self.replica.command("ROLE")[3] == "connected", "the replica to connect")
        wait_until(lambda: self.replica.command("GET", "marker") == marker, "the replica to catch up")

    def fail_over(self) -> None:
        """Promotes the replica while the primary still runs."""
        with self.process.logs("+switch-master"):
            command(self.port, "SENTINEL", "FAILOVER", MASTER)

    def stop(self) -> None:
        for server in (self.process, self.primary, self.replica):
            server.stop()
