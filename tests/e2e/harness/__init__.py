"""What the end-to-end tests share: the gateway as a process, a raw MCP client and a recording server."""

from .client import Reply, Session, initialize, message, post, tool_call
from .files import SAVES, rename_over, save_in_place
from .gateway import ROOT, TARGET, WICKET, Gateway, wicket
from .process import START_PATIENCE, Process, descendants, is_running, wait_until
from .recorder import Recorder

__all__ = [
    "ROOT",
    "SAVES",
    "START_PATIENCE",
    "TARGET",
    "WICKET",
    "Gateway",
    "Process",
    "Recorder",
    "Reply",
    "Session",
    "descendants",
    "initialize",
    "is_running",
    "message",
    "post",
    "rename_over",
    "save_in_place",
    "tool_call",
    "wait_until",
    "wicket",
]
