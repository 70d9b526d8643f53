"""The ready policies, and the real servers that they are for."""

import json
import sys
from pathlib import Path
from typing import Any

from .gateway import ROOT

_NODE = str(ROOT / ".node/bin/node")
_NPM = ROOT / "tests/node_modules/@modelcontextprotocol"

# The folders that it may use come after this.
FILESYSTEM = [_NODE, str(_NPM / "server-filesystem/dist/index.js")]
GIT = [str(Path(sys.executable).with_name("mcp-server-git"))]
# Give it MEMORY_FILE_PATH, or it writes beside its own code.
MEMORY = [_NODE, str(_NPM / "server-memory/dist/index.js")]
TIME = [str(Path(sys.executable).with_name("mcp-server-time"))]
MCP_TMUX = ROOT / ".venv-tmux/bin/mcp-tmux"
POLICIES = ROOT / "policies"
NAMES = sorted(path.parent.name for path in POLICIES.glob("*/policy.yaml"))
REVIEWED = [name for name in NAMES if name != "baseline"]


def record(name: str) -> Any:
    return json.loads((POLICIES / name / "record.json").read_text())
