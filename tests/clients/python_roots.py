"""Asks the filesystem server, through the official Python client, which folders it allows under each root in turn.

Usage: python python_roots.py old|new ROOT[,ROOT...] (URL | COMMAND...)
"""

import json
import os
import sys
import warnings
from pathlib import Path

import anyio
from mcp import Client, StdioServerParameters
from mcp.types import ListRootsResult, TextContent


async def main(era: str, roots: list[str], target: str, args: list[str]) -> None:
    current = roots[0]

    async def list_roots(context: object) -> ListRootsResult:
        return ListRootsResult.model_validate({"roots": [{"uri": Path(current).as_uri()}]})

    command = StdioServerParameters(command=target, args=args, env=dict(os.environ))
    server = target if target.startswith("http://") else command
    allowed = []
    async with Client(server, mode="legacy" if era == "old" else "auto", list_roots_callback=list_roots) as client:
        for root in roots:
            is_changed, current = root != current, root
            if is_changed and era == "old":
                await client.send_roots_list_changed()
            [content] = (await client.call_tool("list_allowed_directories", read_timeout_seconds=30)).content
            assert isinstance(content, TextContent)
            allowed.append(content.text.splitlines()[1:])
        print(json.dumps({"revision": client.protocol_version, "allowed": allowed}))


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "The roots capability is deprecated")
    anyio.run(main, sys.argv[1], sys.argv[2].split(","), sys.argv[3], sys.argv[4:])
