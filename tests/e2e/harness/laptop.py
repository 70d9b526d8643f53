"""A home folder and a project of a test's own, for the commands that look for clients' files.

For the fixture, a test file says `pytest_plugins = ["harness.laptop"]`.
"""

import json
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest

from .gateway import WICKET
from .process import START_PATIENCE


@dataclass
class Laptop:
    home: Path
    project: Path

    @property
    def gateway_file(self) -> Path:
        return self.home / ".config/wicket/gateway.yaml"

    def write(self, name: str, content: Any) -> Path:
        """Takes bytes, text or JSON. A name that starts with `~/` is in the home folder."""
        path = self.home / name[2:] if name.startswith("~/") else self.project / name
        path.parent.mkdir(parents=True, exist_ok=True)
        text = content if isinstance(content, str | bytes) else json.dumps(content, indent=2) + "\n"
        path.write_bytes(text.encode() if isinstance(text, str) else text)
        return path

    def run(self, *arguments: str | Path, status: int = 0, typed: str = "") -> str:
        """Gives all that the command printed."""
        command = [WICKET, *arguments]
        done = subprocess.run(command, input=typed, capture_output=True, text=True, timeout=4 * START_PATIENCE)
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout + done.stderr

    def files_with(self, text: str) -> set[Path]:
        paths = [*self.home.rglob("*"), *self.project.rglob("*")]
        return {path for path in paths if path.is_file() and text.encode() in path.read_bytes()}


@pytest.fixture
def laptop(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Laptop:
    laptop = Laptop(tmp_path / "home", tmp_path / "project")
    laptop.home.mkdir()
    laptop.project.mkdir()
    for name in {"XDG_CONFIG_HOME", "XDG_STATE_HOME", "CODEX_HOME", "CLAUDE_CONFIG_DIR"} & os.environ.keys():
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(laptop.home))
    monkeypatch.chdir(laptop.project)
    return laptop
