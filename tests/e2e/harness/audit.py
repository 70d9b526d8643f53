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
