"""A stdio MCP server whose list of tools is the text of a file, read afresh and sent as it is."""

import json
import sys
from pathlib import Path


def main() -> None:
    for request in map(json.loads, sys.stdin):
        if "id" not in request:
            continue
        match request["method"]:
            case "initialize":
                version, info = request["params"]["protocolVersion"], {"name": "listing", "version": "1"}
                result = {"protocolVersion": version, "capabilities": {"tools": {}}, "serverInfo": info}
                member = f'"result":{json.dumps(result)}'
            case "tools/list":
                member = f'"result":{{"tools":{Path(sys.argv[1]).read_text()}}}'
            case "tools/call":
                member = '"result":{"content":[]}'
            case _:
                member = '"error":{"code":-32601,"message":"Method not found"}'
        print(f'{{"jsonrpc":"2.0","id":{json.dumps(request["id"])},{member}}}', flush=True)


if __name__ == "__main__":
    main()
