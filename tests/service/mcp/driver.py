"""Drives the MCP server through the SDK's client, as a language model would."""

import json
from contextlib import asynccontextmanager, contextmanager

import httpx2
from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client

from tests.helpers.servers import COMMAND, Server, build_auth_header, build_environment


class McpDriver:
    def __init__(self, portal, client):
        self._portal, self.client, self.responses = portal, client, []

    def request(self, method, *arguments):
        result = self._portal.call(getattr(self.client, method), *arguments)
        self.responses.append(result.model_dump_json())
        return result

    def list_tools(self):
        return {tool.name: tool for tool in self.request("list_tools").tools}

    def _call_tool(self, tool, arguments, expects_error):
        result = self.request("call_tool", tool, arguments)
        (part,) = result.content
        assert result.is_error is expects_error, part.text
        return part.text

    def start_call(self, tool, /, **arguments):
        """Return a future for the call. Cancelling the future cancels the MCP request."""
        return self._portal.start_task_soon(self.client.call_tool, tool, arguments)

    def __call__(self, tool, /, **arguments):
        return json.loads(self._call_tool(tool, arguments, expects_error=False))

    def expect_error(self, tool, /, **arguments):
        return self._call_tool(tool, arguments, expects_error=True)


@contextmanager
def _connect(transport, **options):
    with (
        start_blocking_portal() as portal,
        portal.wrap_async_context_manager(Client(transport, **options)) as client,
    ):
        yield McpDriver(portal, client)


@contextmanager
def connect_stdio(directory, *arguments, command=COMMAND, mode="auto", **settings):
    program, *rest = [*command, "mcp", *(arguments or ["--port", "0"])]
    settings = build_environment(data_dir=directory, **settings)
    parameters = StdioServerParameters(command=program, args=rest, env=settings)
    with (
        (directory / "mcp.log").open("a") as log,
        _connect(stdio_client(parameters, log), mode=mode) as driver,
    ):
        yield driver
    assert "Traceback" not in (directory / "mcp.log").read_text()


def connect_http(url, token, mode="auto", **headers):
    @asynccontextmanager
    async def open_transport():
        options = {"headers": build_auth_header(token) | headers, "trust_env": False, "timeout": 60}
        async with (
            httpx2.AsyncClient(**options) as http,
            streamable_http_client(url, http_client=http) as streams,
        ):
            yield streams

    return _connect(open_transport(), mode=mode)


def build_session_url(session, token, url=None):
    return f"{url or session.server.url}/#table={session.id}&token={token}"


class McpHttpServer(Server):
    def __init__(self, directory, *arguments, **settings):
        super().__init__(directory, **settings)
        self.command = [*COMMAND, "mcp", "--http", *arguments, "--port", str(self.port)]

    def is_alive(self):
        return super().is_alive() is not None
