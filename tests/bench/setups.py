"""The configurations in which Wicket is measured. Each starts from one regex rule, one quota and the audit."""

import json
import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from history import fill
from load import TOOL
from servers import HERE, Server, start_gateway, start_redis

# Enough that the cost of one stands out from the noise.
FURTHER_PLUGINS = 8
# It reads the tool's name, looks it up and allows the call. It asks for neither arguments nor result.
FURTHER_PLUGIN = {"use": "rules", "config": {"tools": {"other": {"rules": [{"action": "deny"}]}}}}
OTHER_TOOL = """  tool_{0}:
    rules:
      - conditions: [{{path: args.query, op: regex, value: "^{0}[a-z ]+$"}}]
      - rate_limit: {{max: 100, window: 60}}
"""


@dataclass(frozen=True)
class Setup:
    name: str = "Wicket"
    tools: int = 10
    plugins: int = 0
    stored_rows: int = 0
    on_redis: bool = False
    guards: tuple[str, ...] = ()
    # How the server is reached, if not by the benchmark's usual URL.
    reach: Mapping[str, object] | None = None


@dataclass(frozen=True)
class Gateway:
    setup: Setup
    server: Server
    binary: Path
    state: list[str]

    def count_allowed(self) -> tuple[int, int]:
        """The audit's rows for allowed calls that every plugin judged and that took quota, and how many ended well."""
        command = [str(self.binary), "audit", "--json", "--tool", TOOL, "--outcome", "allowed", *self.state]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as audit:
            rows = map(json.loads, audit.stdout or [])
            plugins = 1 + self.setup.plugins + len(self.setup.guards)
            whole = (row for row in rows if row["charges"] and len(row["verdicts"]) == plugins)
            ended_well = [row["result"] == "ok" for row in whole]
        if audit.returncode:
            raise subprocess.CalledProcessError(audit.returncode, command)
        return len(ended_well), sum(ended_well)


def write_files(setup: Setup, upstream: Server, parent: Path) -> Path:
    """Gives the gateway file, in a new folder."""
    folder = Path(tempfile.mkdtemp(dir=parent))
    others = "".join(OTHER_TOOL.format(number) for number in range(1, setup.tools))
    (folder / "policy.yaml").write_text((HERE / "policy.yaml").read_text() + others)
    plugins = [{"name": f"further-{number}", **FURTHER_PLUGIN} for number in range(setup.plugins)]
    server = {**(setup.reach or {"url": upstream.url}), "policy": "policy.yaml", "plugins": plugins}
    gateway = {"servers": {"bench": server}, "plugins": [{"use": name} for name in setup.guards]}
    # So that no row is removed before it is counted.
    (folder / "gateway.json").write_text(json.dumps({**gateway, "audit": {"max_size": "16GiB"}}))
    return folder / "gateway.json"


@contextmanager
def running(setup: Setup, binary: Path, upstream: Server, parent: Path) -> Iterator[Gateway]:
    file = write_files(setup, upstream, parent)
    with ExitStack() as started:
        redis = started.enter_context(start_redis(file.parent)) if setup.on_redis else None
        state_dir = file.parent / "state"
        state = ["--state-dsn", f"redis://127.0.0.1:{redis.port}"] if redis else ["--state-dir", str(state_dir)]
        if setup.stored_rows:
            fill(binary, state_dir, setup.stored_rows)
        yield Gateway(setup, started.enter_context(start_gateway(setup.name, binary, file, state)), binary, state)
