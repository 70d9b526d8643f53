"""HTTP requests over `wasi:http`, to the hosts in the `http` permission. Supplied by `wicket plugin build`."""

from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from componentize_py_types import Err
from wit_world.imports import http_types, outgoing_handler, streams

# Ample for an API's answer, and small beside a plugin's memory.
MAX_BODY_BYTES = 1 << 20
# The most that WASI takes in one blocking write.
WRITE_BYTES = 4096


class HttpError(Exception):
    """There is no whole response: the host is not permitted, cannot be reached, or sent too much."""


@dataclass(frozen=True)
class Response:
    status: int
    headers: dict[str, str]
    """By name in lower case."""
    body: bytes


def request(
    method: str, url: str, *, headers: Mapping[str, str] | None = None, body: bytes = b"", timeout: float = 2.0
) -> Response:
    """Follows no redirects. `timeout` is in seconds, for connecting and for each wait for the server."""
    try:
        # Handles close in reverse order, as WASI requires of a handle and those made from it.
        with ExitStack() as handles:
            pending = handles.enter_context(_send(method, url, headers or {}, body, timeout))
            with pending.subscribe() as ready:
                ready.block()
            outcome = pending.get().value
            if isinstance(outcome, Err):
                raise HttpError(_describe(outcome.value))
            response = handles.enter_context(outcome.value)
            with response.headers() as fields:
                received = {name.lower(): value.decode("latin-1") for name, value in fields.entries()}
            stream = handles.enter_context(handles.enter_context(response.consume()).stream())
            return Response(response.status(), received, _read(stream))
    except Err as error:
        raise HttpError(_describe(error.value)) from None


def _send(method: str, url: str, headers: Mapping[str, str], body: bytes, timeout: float) -> Any:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https"):
        raise HttpError("the URL must start with http:// or https://")
    fields = [(name, value.encode()) for name, value in headers.items() if name.lower() != "content-length"]
    if body:
        fields.append(("content-length", str(len(body)).encode()))
    outgoing = http_types.OutgoingRequest(http_types.Fields.from_list(fields))
    outgoing.set_method(http_types.Method_Other(method.upper()))
    outgoing.set_scheme(http_types.Scheme_Https() if parts.scheme == "https" else http_types.Scheme_Http())
    outgoing.set_authority(parts.netloc)
    outgoing.set_path_with_query((parts.path or "/") + (f"?{parts.query}" if parts.query else ""))
    options, nanoseconds = http_types.RequestOptions(), int(timeout * 1e9)
    options.set_connect_timeout(nanoseconds)
    options.set_first_byte_timeout(nanoseconds)
    options.set_between_bytes_timeout(nanoseconds)
    content = outgoing.body() if body else None
    pending = outgoing_handler.handle(outgoing, options)
    if content:
        with content.write() as stream:
            for start in range(0, len(body), WRITE_BYTES):
                stream.blocking_write_and_flush(body[start : start + WRITE_BYTES])
        http_types.OutgoingBody.finish(content, None)
    return pending


def _read(stream: Any) -> bytes:
    body = bytearray()
    while len(body) <= MAX_BODY_BYTES:
        try:
            body += stream.blocking_read(MAX_BODY_BYTES)
        except Err as error:
            if isinstance(error.value, streams.StreamError_Closed):
                return bytes(body)
            raise
    raise HttpError(f"the response is larger than {MAX_BODY_BYTES} bytes")


def _describe(cause: object) -> str:
    return "the method, URL or timeout is not valid" if cause is None else repr(cause).partition("_")[2]
