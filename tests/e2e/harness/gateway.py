"""The real binary."""

import os
import re
import sqlite3
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, closing
from pathlib import Path
from typing import Any

from .client import Session, Stateless
from .process import START_PATIENCE, Process
from .wire import LATEST

ROOT = Path(__file__).resolve().parents[3]
TARGET = ROOT / os.environ.get("CARGO_TARGET_DIR", "target")
WICKET = Path(os.environ.get("WICKET", TARGET / "debug/wicket")).resolve()


def wicket(*arguments: str | Path) -> subprocess.CompletedProcess[str]:
    """Runs a command that ends by itself."""
    return subprocess.run(
        [WICKET, *arguments], stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=START_PATIENCE
    )


class Gateway(Process):
    """`wicket serve` on a free port, unless given one."""

    url: str

    def __init__(
        self,
        config: Path,
        state: Path,
        arguments: Sequence[str | Path],
        env: Mapping[str, str] | None = None,
        port: int = 0,
    ) -> None:
        super().__init__([WICKET, "serve", "-c", config, "--port", str(port), "--state-dir", state, *arguments], env)
        self.config = config
        self.state = state

    def wait_until_listening(self) -> None:
        url = re.search(r"https?://\S+/mcp", self.wait_for("listening on", patience=START_PATIENCE))
        assert url, self.log
        self.url = url[0]

    def session(self, version: str = LATEST, capabilities: Any = None) -> Session:
        return Session(self.url, version, capabilities)

    def stateless(self, capabilities: Any = None) -> Stateless:
        return Stateless(self.url, capabilities)

    def url_of(self, server: str) -> str:
        return f"{self.url.removesuffix('/mcp')}/servers/{server}/mcp"

    def reloads(self) -> AbstractContextManager[None]:
        """Waits, after the block, until its changes to the files are in force."""
        return self.logs("configuration reloaded", START_PATIENCE)

    def audit(self) -> list[sqlite3.Row]:
        """Without reloads, which a test's further gateways cause by saving the same policy again.

        Also without refusals and outages, whose rows come a moment later.
        """
        with closing(sqlite3.connect(f"{(self.state / 'state.db').as_uri()}?mode=ro", uri=True)) as database:
            database.row_factory = sqlite3.Row
            rows = "SELECT * FROM audit WHERE kind NOT IN ('reload', 'outage') AND outcome != 'refused' ORDER BY id"
            return database.execute(rows).fetchall()
