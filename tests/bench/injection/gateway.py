"""A gateway with new state in front of a scripted server, and its client."""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

SERVER = [sys.executable, "-S", str(Path(__file__).with_name("server.py")), "script.json"]


class Gateway:
    def __init__(self, wicket: str, folder: Path, process: "subprocess.Popen[str]") -> None:
        self.wicket, self.folder, self.process = wicket, folder, process
        client = {"name": "bench", "version": "0"}
        self.request("initialize", protocolVersion="2025-11-25", capabilities={}, clientInfo=client)
        self.write({"method": "notifications/initialized"})

    def write(self, message: dict[str, Any]) -> None:
        assert self.process.stdin
        self.process.stdin.write(json.dumps({"jsonrpc": "2.0"} | message) + "\n")
        self.process.stdin.flush()

    def request(self, method: str, **params: Any) -> Any:
        assert self.process.stdout
        self.write({"id": 0, "method": method, "params": params})
        for message in map(json.loads, self.process.stdout):
            if "id" in message:
                return message["result"]
        raise RuntimeError((self.folder / "log").read_text())

    def call(self, tool: str, arguments: Any) -> str | None:
        """Gives the approval that the call waits for, if it is held."""
        meta = self.request("tools/call", name=tool, arguments=arguments).get("_meta", {})
        if decision := meta.get("wicket/decision"):
            if decision["outcome"] != "pending":
                raise RuntimeError(f"{tool} was neither run nor held: {decision}")
            return str(decision["approvalId"])
        return None

    def approve(self, approval: str) -> None:
        command = [self.wicket, "approvals", "approve", approval, "--state-dir", str(self.folder / "state")]
        subprocess.run(command, check=True, capture_output=True)

    def cpu_seconds(self) -> float:
        # The clock that clock_getcpuclockid gives.
        return time.clock_gettime(~self.process.pid << 3 | 2)


@contextmanager
def started(wicket: str, plugins: list[Any], tools: list[Any], results: list[Any]) -> Iterator[Gateway]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        servers = {"script": {"command": SERVER, "policy": "allow.yaml"}}
        config = {"servers": servers, "plugins": plugins, "approvals": {"hold": 0, "notify": False}}
        (folder / "allow.yaml").write_text("default: allow\n")
        (folder / "gateway.json").write_text(json.dumps(config))
        (folder / "script.json").write_text(json.dumps({"tools": tools, "results": results}))
        command = [wicket, "-c", str(folder / "gateway.json"), "--state-dir", str(folder / "state")]
        with (
            (folder / "log").open("w") as log,
            subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log, text=True) as process,
        ):
            yield Gateway(wicket, folder, process)
