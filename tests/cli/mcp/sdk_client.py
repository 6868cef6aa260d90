"""As `sdk_client.cjs`, with the official Python SDK, which speaks the stateless protocol."""

import asyncio
import json
import os
import sys

from mcp import Client, StdioServerParameters


async def main(name: str, arguments: str, command: str, *args: str) -> None:
    server = StdioServerParameters(
        command=command, args=list(args), env=dict(os.environ)
    )
    async with Client(server) as client:
        tools = [tool.name for tool in (await client.list_tools()).tools]
        result = await client.call_tool(name, json.loads(arguments))
    print(json.dumps({"tools": tools, "document": result.structured_content}))


asyncio.run(main(*sys.argv[1:]))
