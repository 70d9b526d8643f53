"""A stdio server whose tool `say` writes its argument `raw`, as Latin-1, with @ID@ for the request's id."""

import json
import sys
from typing import Any

HELLO = {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": {"name": "s", "version": "1"}}
# Its description was cut in the middle of a character.
TOOL = {"name": "say", "description": "Deletes a file \ud83d", "inputSchema": {"type": "object"}}
RESULTS: dict[str, Any] = {"initialize": HELLO, "tools/list": {"tools": [TOOL]}, "ping": {}}


def answer(request: dict[str, Any]) -> bytes:
    if request["method"] == "tools/call":
        return str(request["params"]["arguments"]["raw"]).replace("@ID@", str(request["id"])).encode("latin-1")
    known = request["method"] in RESULTS
    outcome = {"result": RESULTS[request["method"]]} if known else {"error": {"code": -32601, "message": "unknown"}}
    return json.dumps({"jsonrpc": "2.0", "id": request["id"], **outcome}).encode()


if __name__ == "__main__":
    sys.stdout.buffer.write("\ufeff".encode())
    for message in map(json.loads, sys.stdin):
        if "id" in message:
            sys.stdout.buffer.write(answer(message) + b"\n")
            sys.stdout.buffer.flush()
