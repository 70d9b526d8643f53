"""What a release's fixtures and the test of them share."""

import gzip
import json
import shutil
import sys
from pathlib import Path
from typing import Any

from .gateway import ROOT, wicket

# As in the fixture's gateway file.
NOTES = ("127.83.19.7", 18473)

LISTINGS = {
    "grants": ["grant", "list"],
    "admins": ["admin", "list"],
    "approvals": ["approvals", "list"],
    "pins": ["pin", "list"],
    "status": ["status"],
}


def unpack(packed: Path, folder: Path) -> None:
    folder.mkdir(mode=0o700, exist_ok=True)
    (folder / packed.stem).write_bytes(gzip.decompress(packed.read_bytes()))


def install(release: Path, folder: Path) -> dict[str, str]:
    """Puts the release's configuration in `folder`, and gives the variables that it needs."""
    for plugin in release.glob("*.wasm.gz"):
        unpack(plugin, folder)
    for file in release.glob("*.yaml"):
        shutil.copy(file, folder)
    recorder, record = ROOT / "tests/servers/recorder.py", folder.parent / "shop.jsonl"
    return {"PYTHON": sys.executable, "RECORDER": str(recorder), "RECORD": str(record)}


class State:
    """The commands, on one state."""

    def __init__(self, *flags: str | Path) -> None:
        self.flags = flags

    def run(self, *arguments: str | Path) -> str:
        done = wicket(*arguments, *self.flags)
        assert done.returncode == 0, done
        return done.stdout.strip()

    def audit(self, *filters: str) -> list[Any]:
        return [json.loads(line) for line in self.run("audit", "--json", *filters).splitlines()]

    def listings(self) -> dict[str, Any]:
        listed = {name: json.loads(self.run(*command, "--json")) for name, command in LISTINGS.items()}
        return listed | {"audit": self.audit()}
