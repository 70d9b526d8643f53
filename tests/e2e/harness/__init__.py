"""What the end-to-end tests share: the gateway as a process, raw MCP clients and a recording server."""

from .client import Session, Stateless
from .files import SAVES, rename_over, save_in_place
from .gateway import ROOT, TARGET, WICKET, Gateway, wicket
from .process import START_PATIENCE, Process, descendants, is_running, wait_until
from .recorder import KINDS, TOOLS, Recorder
from .stdio import Piped
from .wire import IO, STATELESS, Reply, accept, elicitation, initialize, message, post, stateless, tool_call

__all__ = [
    "IO",
    "KINDS",
    "ROOT",
    "SAVES",
    "START_PATIENCE",
    "STATELESS",
    "TARGET",
    "TOOLS",
    "WICKET",
    "Gateway",
    "Piped",
    "Process",
    "Recorder",
    "Reply",
    "Session",
    "Stateless",
    "accept",
    "descendants",
    "elicitation",
    "initialize",
    "is_running",
    "message",
    "post",
    "rename_over",
    "save_in_place",
    "stateless",
    "tool_call",
    "wait_until",
    "wicket",
]
