"""The ready policies, and the real servers that they are for."""

import json
from typing import Any

from .gateway import ROOT

MCP_TMUX = ROOT / ".venv-tmux/bin/mcp-tmux"
POLICIES = ROOT / "policies"
NAMES = sorted(path.parent.name for path in POLICIES.glob("*/policy.yaml"))
REVIEWED = [name for name in NAMES if name != "baseline"]


def record(name: str) -> Any:
    return json.loads((POLICIES / name / "record.json").read_text())
