"""Ways to put one answer in an HTTP response. Each gives the headers and the pieces of the body."""

import gzip
import json
import zlib
from collections.abc import Callable

from .messages import encode

JSON = {"Content-Type": "application/json"}
EVENTS = {"Content-Type": "text/event-stream"}
NOTICE = encode(method="notifications/message", params={"level": "info", "data": "listing"})


def event(message: bytes, end: bytes = b"\n") -> bytes:
    return b"".join(b"data: " + line + end for line in message.split(b"\n")) + end


def _indented(message: bytes) -> bytes:
    return json.dumps(json.loads(message), indent=1).encode()


def _shredded(body: bytes) -> list[bytes]:
    return [body[start : start + 7] for start in range(0, len(body), 7)]


FRAMINGS: dict[str, Callable[[bytes], tuple[dict[str, str], list[bytes]]]] = {
    "comments": lambda it: (EVENTS, [b": hello\n\nid: 1\ndata:\n\n: more\nretry: 5\n", event(it)]),
    "notification first": lambda it: (EVENTS, [event(NOTICE), event(it)]),
    "multi-line data": lambda it: (EVENTS, [event(_indented(it))]),
    "CRLF in pieces": lambda it: (EVENTS, _shredded(event(_indented(it), b"\r\n"))),
    "CR": lambda it: (EVENTS, [event(_indented(it), b"\r")]),
    "byte order mark": lambda it: (EVENTS, [b"\xef\xbb\xbf" + event(it)]),
    "odd media type": lambda it: ({"Content-Type": "Text/Event-Stream; charset=utf-8"}, [event(it)]),
    "answered twice": lambda it: (EVENTS, [event(it) + event(it)]),
    "escaped name": lambda it: (JSON, [it.replace(b'"name": "secret"', rb'"n\u0061me": "s\u0065cret"')]),
    "gzip": lambda it: (JSON | {"Content-Encoding": "gzip"}, [gzip.compress(it)]),
    "gzip events": lambda it: (EVENTS | {"Content-Encoding": "gzip"}, _shredded(gzip.compress(event(it)))),
    "deflate": lambda it: (JSON | {"Content-Encoding": "deflate"}, [zlib.compress(it)]),
    # These cannot be read.
    "unknown encoding": lambda it: (JSON | {"Content-Encoding": "rot13"}, [it]),
    "false gzip": lambda it: (JSON | {"Content-Encoding": "gzip"}, [it]),
    "cut short": lambda it: (JSON, [it[:-2]]),
    "event cut short": lambda it: (EVENTS, [event(it[:-2])]),
    "UTF-16": lambda it: (JSON, [it.decode().encode("utf-16")]),
    "trailing text": lambda it: (JSON, [it + it]),
}
