"""The audit log and the status, as the command line gives them."""

import json
from pathlib import Path
from typing import Any

from .gateway import wicket


def output(state: Path, *arguments: str) -> str:
    done = wicket(*arguments, "--state-dir", state)
    assert done.returncode == 0, done.stderr
    return done.stdout


def audit(state: Path, *flags: str) -> list[Any]:
    return [json.loads(line) for line in output(state, "audit", "--json", *flags).splitlines()]


def status(state: Path) -> Any:
    return json.loads(output(state, "status", "--json"))


def lines(path: Path) -> list[Any]:
    """The whole lines of an audit file, which may not be there yet."""
    return [json.loads(line) for line in path.read_bytes().split(b"\n")[:-1]] if path.exists() else []
