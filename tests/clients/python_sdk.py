"""Takes the official Python client through the tools of tests/servers/matrix, and prints what it saw as JSON.

Usage: python python_sdk.py old|new (URL | COMMAND...)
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

seen: dict[str, Any] = {"progress": [], "questions": []}


async def answer(context: object, params: ElicitRequestParams) -> ElicitResult:
    seen["questions"].append(params.message)
    return ElicitResult(action="accept", content={"name": "Zoë"})


async def call(client: Client, name: str, **options: Any) -> dict[str, object]:
    result = await client.call_tool(name, read_timeout_seconds=PATIENCE, **options)
    assert isinstance(result.content[0], TextContent)
    return {"error": result.is_error, "text": result.content[0].text}


async def count(client: Client) -> dict[str, object]:
    async with anyio.create_task_group() as group:

        async def note(progress: float, total: float | None, message: str | None) -> None:
            seen["progress"].append([progress, total])
            if progress == total:
                group.start_soon(call, client, "release")

        result = await call(client, "count", progress_callback=note)
    return result


async def cancel(client: Client) -> dict[str, object]:
    with anyio.CancelScope() as scope:

        async def stop(progress: float, total: float | None, message: str | None) -> None:
            scope.cancel()

        await call(client, "hang", progress_callback=stop)
    return await call(client, "await_cancellation")


async def main(era: str, target: str, args: list[str]) -> None:
    command = StdioServerParameters(command=target, args=args, env=dict(os.environ))
    server = target if target.startswith("http://") else command
    async with Client(server, mode="legacy" if era == "old" else "auto", elicitation_callback=answer) as client:
        seen["revision"] = client.protocol_version
        seen["tools"] = [tool.name for tool in (await client.list_tools()).tools]
        seen["denial"] = await call(client, "forbidden")
        seen["echo"] = await call(client, "echo", arguments={"text": "naïve\n✓"})
        seen["count"] = await count(client)
        seen["cancellation"] = await cancel(client)
        seen["greet"] = await call(client, "greet")


if __name__ == "__main__":
    try:
        anyio.run(main, sys.argv[1], sys.argv[2], sys.argv[3:])
    finally:
        print(json.dumps(seen))
