"""A server of the official Python SDK, which speaks the stateless protocol. `http` serves HTTP."""

import socket
import sys
from typing import Annotated

import uvicorn
from mcp.server.mcpserver import Elicit, MCPServer, Resolve
from pydantic import BaseModel

server = MCPServer("stateless")


class Guest(BaseModel):
    name: str


def ask_name() -> Elicit[Guest]:
    return Elicit("Who is there?", Guest)


@server.tool()
def greet(greeting: str, guest: Annotated[Guest, Resolve(ask_name)]) -> str:
    return f"{greeting}, {guest.name}"


@server.resource("notes://today")
def today() -> str:
    return "buy milk"


if sys.argv[1:] == ["http"]:
    listener = socket.create_server(("127.0.0.1", 0))
    print("port", listener.getsockname()[1], flush=True)
    uvicorn.Server(uvicorn.Config(server.streamable_http_app())).run([listener])
else:
    server.run()
