"""What kind of server to be."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from .messages import Json


class Settings(NamedTuple):
    name: str = "recorder"
    era: Literal["session", "stateless", "both"] = "session"
    # The only revision that `initialize` offers. By default it echoes the client's.
    version: str | None = None
    # Definitions to list after the usual tools. Each answers `ran NAME`.
    tools: Sequence[Json] = ()
    resources: Sequence[str] = ("file:///public/readme", "file:///private/key")
    templates: Sequence[str] = ()

    start_delay: float = 0
    discovery_delay: float = 0
    # Methods that get no answer, and methods that make it exit.
    ignores: Sequence[str] = ()
    dies_on: Sequence[str] = ()
    # The cursor that the last page of tools gives, which should be none.
    last_cursor: str | None = None

    # Seconds after `initialized` at which it asks a client that has roots for them, and that it takes to apply them.
    asks_for_roots: float | None = None
    applies_roots_after: float = 0
    # Whether it asks again when they change.
    follows_roots: bool = True

    # The HTTP+SSE transport of 2024-11-05 in place of Streamable HTTP.
    sse: bool = False
    # The address for messages that it names in place of its own.
    sse_endpoint: str | None = None
    # The HTTP status with which it refuses every POST.
    refuses_with: int | None = None
    # Whether it ends a call's stream early, and gives the answer to a GET that resumes it.
    polled: bool = False
    # Whether a session's GET opens a stream.
    get_stream: bool = False
    # How to send `tools/list` over HTTP: a key of `FRAMINGS`.
    framing: str | None = None
