"""An MCP server that records the exact bytes it receives, and misbehaves on request.

It speaks stdio, or HTTP with --http (then it prints its URL). The record has one JSON object a
line: `pid`, `verb`, `headers`, and `body`, whose characters are the bytes as Latin-1.
"""

import argparse
import json
import time
from pathlib import Path

from recording.server import Server
from recording.settings import Settings


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("record", type=Path, help="the file to append to")
    parser.add_argument("--settings", type=json.loads, default={}, help="a JSON object; see recording/settings.py")
    parser.add_argument("--http", action="store_true")
    parser.add_argument("--port", type=int, default=0)
    parser.add_argument("--certificate", type=Path, help="serve HTTPS with the key and chain in this PEM file")
    options = parser.parse_args()
    server = Server(options.record, Settings(**options.settings))
    time.sleep(server.settings.start_delay)
    # Imported late, because every stdio session pays for the start.
    if options.http:
        from recording import web

        web.serve(server, options.port, options.certificate)
    else:
        from recording import stdio

        stdio.serve(server)


if __name__ == "__main__":
    main()
