"""The official MCP SDK as a client, for tests that run in another Python. mcp_clients.py starts it.

Each line of input is an order, in JSON, and gets one line in answer.
"""

import contextlib
import json
import sys
from pathlib import Path

import anyio
from mcp.client.oauth import BearerAuth

from mcp import Client, MCPError, StdioServerParameters


def plain(model):
    return model.model_dump(mode="json", by_alias=True, exclude_unset=True)


async def call(client, order):
    """Gives up on the call as soon as the file named by `cancel_at` exists."""
    progress, answer = [], {}

    async def note(value, _total, message):
        progress.append([value, message])

    async def ask():
        try:
            answer.update(plain(await client.call_tool(order["name"], order["arguments"], progress_callback=note)))
        except MCPError as error:
            answer["error"] = plain(error.error)
        group.cancel_scope.cancel()

    async with anyio.create_task_group() as group:
        group.start_soon(ask)
        if order["cancel_at"]:
            while not Path(order["cancel_at"]).exists():
                await anyio.sleep(0.05)
            group.cancel_scope.cancel()
    return answer | {"progress": progress}


async def main():
    async with contextlib.AsyncExitStack() as stack:
        while line := await anyio.to_thread.run_sync(sys.stdin.readline):
            match order := json.loads(line):
                case {"do": "open", "mode": mode}:
                    server = order.get("url") or StdioServerParameters(**order["process"])
                    auth = BearerAuth(order["token"]) if "token" in order else None
                    client = Client(server, mode=mode, auth=auth, read_timeout_seconds=120)
                    await stack.enter_async_context(client)
                    answer = {"revision": client.protocol_version} | plain(await client.list_tools())
                case {"do": "call"}:
                    answer = await call(client, order)
                case {"do": "list-resources"}:
                    answer = plain(await client.list_resources())
                case {"do": "read", "uri": uri}:
                    try:
                        answer = plain(await client.read_resource(uri))
                    except MCPError as error:
                        answer = {"error": plain(error.error)}
                case _:
                    answer = await stack.aclose()
            print(json.dumps(answer), flush=True)


anyio.run(main)
