"""The stdio transport."""

import json
import os
import sys
import threading

from .messages import Caller, Session
from .server import Server


def serve(server: Server) -> None:
    writing = threading.Lock()

    def send(message: bytes) -> None:
        with writing:
            sys.stdout.buffer.write(message + b"\n")
            sys.stdout.buffer.flush()

    caller = Caller(send, Session(send))
    for line in sys.stdin.buffer:
        server.record(line.removesuffix(b"\n"))
        threading.Thread(target=server.handle, args=(json.loads(line), caller), daemon=True).start()
    os._exit(0)
