"""An MCP server on stdio that lists the tools of a file, and answers calls with its results in turn."""

import itertools
import json
import sys


def main(path: str) -> None:
    with open(path) as file:
        script = json.load(file)
    results = itertools.cycle([json.dumps(result) for result in script["results"]])
    hello = {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}}
    fixed = {
        "initialize": json.dumps(hello | {"serverInfo": {"name": "script", "version": "0"}}),
        "tools/list": json.dumps({"tools": script["tools"]}),
    }
    for request in map(json.loads, sys.stdin):
        if "id" in request:
            result = next(results) if request["method"] == "tools/call" else fixed.get(request["method"])
            outcome = f'"result":{result}' if result else '"error":{"code":-32601,"message":"unknown"}'
            sys.stdout.write(f'{{"jsonrpc":"2.0","id":{json.dumps(request["id"])},{outcome}}}\n')
            sys.stdout.flush()


if __name__ == "__main__":
    main(sys.argv[1])
