"""Installs the servers of servers.toml and saves the tools that each one lists. No tool is ever called.

The servers are other people's code: each starts with an empty home, made-up credentials and no network.
Needs `uv`, `npm` and Node.js 22 on the PATH.
"""

import argparse
import asyncio
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import tomllib
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
FOLDER = HERE.parents[1] / "target" / "classifier"
SPLITS = ("tune", "check", "held-out")
# The process namespace ends whatever a server starts along with it.
ISOLATE = ["unshare", "--map-root-user", "--net", "--pid", "--fork", "--kill-child"]
# Several times what the slowest server takes on two busy cores.
INSTALL_SECONDS = 300
LIST_SECONDS = 120
# The longest list seen is a few megabytes.
MAX_LINE_BYTES = 64 << 20
PARALLEL_SERVERS = 3
# Enough of a failed program's output to show the cause.
ERROR_CHARACTERS = 400


class GatherError(Exception):
    """A server could not be installed, or did not list its tools."""


@dataclass(frozen=True)
class Server:
    """An entry of servers.toml."""

    name: str
    split: str
    registry: str
    package: str
    version: str
    command: list[str]
    env: dict[str, str] = field(default_factory=dict)
    also: list[str] = field(default_factory=list)


def load_servers() -> list[Server]:
    entries = tomllib.loads((HERE / "servers.toml").read_text())
    return [Server(name=name, **entry) for name, entry in entries.items()]


def run(command: list[str]) -> None:
    done = subprocess.run(command, capture_output=True, text=True, timeout=INSTALL_SECONDS)
    if done.returncode != 0:
        raise GatherError(f"{command[0]} failed: {done.stderr[-ERROR_CHARACTERS:]!r}")


def install(server: Server, folder: Path) -> Path:
    """Returns the folder of the package's programs. None of the package's code runs here."""
    if server.registry == "npm":
        options = ["--ignore-scripts", "--no-audit", "--no-fund", "--prefer-offline", "--prefix", str(folder)]
        run(["npm", "install", *options, f"{server.package}@{server.version}", *server.also])
        return folder / "node_modules" / ".bin"
    if server.registry == "pypi":
        run(["uv", "venv", "--allow-existing", "--no-project", "--python", "3.13", str(folder)])
        options = ["--no-build", "--python", str(folder)]
        run(["uv", "pip", "install", *options, f"{server.package}=={server.version}", *server.also])
        return folder / "bin"
    raise GatherError(f"unknown registry {server.registry!r}")


def send(process: asyncio.subprocess.Process, message: dict[str, Any]) -> None:
    assert process.stdin
    process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")


async def request(process: asyncio.subprocess.Process, number: int, method: str, params: dict[str, Any]) -> Any:
    assert process.stdout
    send(process, {"id": number, "method": method, "params": params})
    async for line in process.stdout:
        try:
            message = json.loads(line)
        except ValueError:
            continue  # Some servers print a banner among their messages.
        if isinstance(message, dict) and message.get("id") == number and "method" not in message:
            if "result" not in message:
                raise GatherError(f"{method} was refused: {message.get('error')!r}")
            return message["result"]
    raise GatherError(f"the server ended before it answered {method}")


async def read_pages(process: asyncio.subprocess.Process) -> list[Any]:
    client = {"name": "wicket-gather", "version": "1"}
    await request(process, 1, "initialize", {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client})
    send(process, {"method": "notifications/initialized"})
    tools: list[Any] = []
    params: dict[str, Any] = {}
    number = 2
    while True:
        page = await request(process, number, "tools/list", params)
        tools += page.get("tools", [])
        if not page.get("nextCursor"):
            return tools
        params = {"cursor": page["nextCursor"]}
        number += 1


async def list_tools(server: Server, programs: Path, isolate: list[str]) -> list[Any]:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home, tempfile.TemporaryFile() as log:
        env = {"PATH": f"{programs}:{os.environ['PATH']}", "HOME": home, "TMPDIR": home, "TMUX_TMPDIR": home}
        env["PYTHONHASHSEED"] = "0"  # Some servers write a set into a schema, in whatever order it has.
        process = await asyncio.create_subprocess_exec(
            *isolate,
            str(programs / server.command[0]),
            *server.command[1:],
            cwd=home,
            env=env | server.env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            limit=MAX_LINE_BYTES,
            start_new_session=True,
        )
        try:
            return await asyncio.wait_for(read_pages(process), LIST_SECONDS)
        except (GatherError, TimeoutError, ValueError) as error:
            log.seek(max(0, log.seek(0, os.SEEK_END) - ERROR_CHARACTERS))
            raise GatherError(f"{str(error) or 'no answer in time'}; its log ends {log.read()!r}") from error
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            await process.communicate()


def gather(server: Server, installs: Path, lists: Path, isolate: list[str]) -> bool:
    try:
        tools = asyncio.run(list_tools(server, install(server, installs / server.name), isolate))
    except (GatherError, OSError, subprocess.TimeoutExpired) as error:
        print(f"{server.name}: {error}", file=sys.stderr)
        return False
    path = lists / server.split / f"{server.name}.json"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps({"tools": tools}, indent=1))
    print(f"{server.name}: {len(tools)} tools", flush=True)
    return True


def can_isolate() -> bool:
    return bool(shutil.which(ISOLATE[0])) and subprocess.run([*ISOLATE, "true"], capture_output=True).returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="only these servers")
    parser.add_argument("--split", choices=SPLITS, help="only the servers of this split")
    parser.add_argument("--lists", type=Path, default=FOLDER / "lists", help="where to save SPLIT/NAME.json")
    parser.add_argument("--installs", type=Path, default=FOLDER / "servers", help="where to install the servers")
    parser.add_argument("--allow-network", action="store_true", help="go on where there are no network namespaces")
    args = parser.parse_args()

    servers = load_servers()
    if unknown := set(args.names) - {server.name for server in servers}:
        parser.error(f"not in servers.toml: {', '.join(sorted(unknown))}")
    chosen = [s for s in servers if args.split in (None, s.split) and (not args.names or s.name in args.names)]
    if not chosen:
        parser.error(f"none of these servers is in the split {args.split}")
    isolate = ISOLATE if can_isolate() else []
    if not isolate and not args.allow_network:
        parser.error("this system gives no network namespace; --allow-network starts the servers without one")
    with ThreadPoolExecutor(PARALLEL_SERVERS) as pool:
        listed = list(pool.map(lambda server: gather(server, args.installs.resolve(), args.lists, isolate), chosen))
    print(f"{sum(listed)} of {len(listed)} servers listed their tools")
    return 0 if all(listed) else 1


if __name__ == "__main__":
    sys.exit(main())
