"""Answers the gateway's questions in the official Python client, and prints what it saw as JSON.

Usage: python python_asking.py old|new STEPS (URL | COMMAND...)

STEPS is a JSON list. Each has a `tool`, its `arguments`, and `answers` to its questions in turn. One that is `late`
is answered only after its call has ended, and is then repeated until it is no longer pending.
"""

import json
import os
import sys
from typing import Any

import anyio
from mcp import Client, StdioServerParameters
from mcp.types import ElicitRequestParams, ElicitResult, TextContent

# Seconds. Only a failing test waits this long.
PATIENCE = 30

seen: dict[str, Any] = {"questions": [], "results": []}


async def main(era: str, steps: list[Any], target: str, args: list[str]) -> None:
    async def answer(context: object, params: ElicitRequestParams) -> ElicitResult:
        seen["questions"].append(params.message)
        if step.get("late"):
            await ended.wait()
        return ElicitResult(**step["answers"].pop(0))

    async def call() -> str:
        result = await client.call_tool(step["tool"], step["arguments"], read_timeout_seconds=PATIENCE)
        assert isinstance(result.content[0], TextContent)
        return result.content[0].text

    command = StdioServerParameters(command=target, args=args, env=dict(os.environ))
    server = target if target.startswith("http://") else command
    async with Client(server, mode="legacy" if era == "old" else "auto", elicitation_callback=answer) as client:
        seen["revision"] = client.protocol_version
        for step in steps:
            ended = anyio.Event()
            text = await call()
            ended.set()
            with anyio.fail_after(PATIENCE):
                while step.get("late") and text.startswith("[APPROVAL PENDING]"):
                    text = await call()
            seen["results"].append(text)


if __name__ == "__main__":
    try:
        anyio.run(main, sys.argv[1], json.loads(sys.argv[2]), sys.argv[3], sys.argv[4:])
    finally:
        print(json.dumps(seen))
