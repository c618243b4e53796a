"""An error tracker on the MCP SDK's own server. It runs on stdio as a script, or on loopback HTTP inside a test."""

import asyncio
import os
import socket
from contextlib import asynccontextmanager

import uvicorn
from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from starlette.responses import Response

TOKEN = "errors-token-4711"
SIGNED_IN = {"Authorization": f"Bearer {TOKEN}"}


def build():
    server = MCPServer("errors", log_level="CRITICAL")
    reads = server.tool(annotations=ToolAnnotations(read_only_hint=True))

    @reads
    def get_error(event: str) -> str:
        """Return an error's trace."""
        if event != "E1":
            raise ToolError(f"There is no event {event}.")
        return "TypeError in cart.py, line 2"

    @reads
    def repeat(text: str, times: int = 1) -> str:
        return text * times

    @reads
    def variables() -> str:
        return f"{dict(os.environ)} {TOKEN}"

    @reads
    async def hang() -> str:
        await asyncio.Future()

    @reads
    def crash() -> str:
        os._exit(1)

    @server.tool(name="errors.resolve")
    def resolve() -> str:
        return "Resolved."

    return server


@asynccontextmanager
async def over_http():
    """Yield the address of a server that wants `TOKEN`."""
    app = build().streamable_http_app()

    async def guarded(scope, receive, send):
        is_refused = scope["type"] == "http" and (b"authorization", f"Bearer {TOKEN}".encode()) not in scope["headers"]
        await (Response(status_code=401) if is_refused else app)(scope, receive, send)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = uvicorn.Server(uvicorn.Config(guarded, log_config=None, timeout_graceful_shutdown=1))
        serving = asyncio.create_task(server.serve([listener]))
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
        finally:
            server.should_exit = True
            await serving


if __name__ == "__main__":
    build().run()
