"""Runs the MCP server, with an embedded Rollproof server unless it is passed a URL."""

import asyncio
import hmac
import os
import secrets
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from itertools import count
from typing import Any

import httpx
import uvicorn
from mcp.server.stdio import stdio_server
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send
from uvicorn.middleware.proxy_headers import ProxyHeadersMiddleware

from rollproof_client import AsyncClient, Closed, RollproofError
from rollproof_service.app import App, create_app
from rollproof_service.keys.key_files import create_file_once
from rollproof_service.logs import log
from rollproof_service.mcp.agent_session import AgentSession, SessionConnection, connect_to_session
from rollproof_service.mcp.executor import ToolExecutor
from rollproof_service.mcp.http import PATH_PREFIX, McpHttpApp
from rollproof_service.mcp.server import create_server
from rollproof_service.session_url import SessionUrl
from rollproof_service.sessions.tokens import generate_owner_token
from rollproof_service.settings import Settings
from rollproof_service.transports.http.uvicorn_protocols import get_server_options

DATA_SUBDIRECTORY = "mcp"
_PROXY_SECRET_HEADER = "x-rollproof-mcp-proxy"


def _load_secret(settings: Settings) -> bytes:
    path = settings.data_dir / DATA_SUBDIRECTORY / "secret"
    return create_file_once(path, os.urandom(32)).read_bytes()


def get_listener_url(listener: socket.socket) -> str:
    """Return the URL at which this machine reaches `listener`."""
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


async def serve_session_from_url(
    settings: Settings, session_url: SessionUrl, api_key: str | None
) -> None:
    """Serve the session of `session_url` over stdio until stdin closes.

    It sends `api_key`, uses the data directory of `settings`, and raises the client's errors.
    """
    async with httpx.AsyncClient() as http:
        await _serve_stdio(
            AgentSession(
                await connect_to_session(session_url, http, api_key, _load_secret(settings))
            )
        )


async def serve_embedded_session(settings: Settings, listener: socket.socket) -> None:
    """Run a Rollproof server on `listener`, and serve its newest session over stdio."""
    url, app = get_listener_url(listener), create_app(settings)
    api_key = next((key.get_secret_value() for _, key in settings.api_keys), None)
    async with _run_embedded_server(app, listener), httpx.AsyncClient(trust_env=False) as http:

        async def connect_next() -> SessionConnection:
            session_url = await _open_session(
                settings, AsyncClient(url, http=http, api_key=api_key), url
            )
            return await connect_to_session(session_url, http, api_key, _load_secret(settings))

        await _serve_stdio(AgentSession(await connect_next(), connect_next))


async def _open_session(settings: Settings, client: AsyncClient, url: str) -> SessionUrl:
    """Return the first session that is not closed. Earlier tokens are kept, to read their logs."""
    for number in count(1):
        path = settings.data_dir / DATA_SUBDIRECTORY / f"table-{number}.token"
        token = create_file_once(path, generate_owner_token().encode()).read_text("utf-8").strip()
        with suppress(Closed):
            if not (session := await client.open(owner_token=token)).closed:
                break
    return SessionUrl(url, session.id, token)


async def _serve_stdio(agent: AgentSession) -> None:
    executor = ToolExecutor(agent)
    server = create_server(lambda _: executor)
    throw_task = (
        asyncio.create_task(_throw_calls_while_connected(agent)) if agent.is_player else None
    )
    try:
        async with stdio_server() as (read_stream, write_stream):
            await server.run(read_stream, write_stream, server.create_initialization_options())
    finally:
        executor.close()
        if throw_task:
            throw_task.cancel()


async def _throw_calls_while_connected(agent: AgentSession) -> None:
    try:
        async for _ in agent.session.follow():
            pass
    except RollproofError as error:  # The next tool call gets the same error.
        log.warning(
            "The session's subscription has ended", extra={"details": {"cause": str(error)}}
        )


async def serve_http(settings: Settings, url: str | None, listener: socket.socket) -> None:
    """Serve MCP on `listener` for the server at `url`, or for an embedded one if that is None."""
    # An embedded server trusts the X-Forwarded-For of requests that have this secret.
    proxy_secret = secrets.token_urlsafe()
    upstream_headers = {} if url else {_PROXY_SECRET_HEADER: proxy_secret}
    mcp_app = McpHttpApp(
        url or get_listener_url(listener), _load_secret(settings), upstream_headers
    )
    default_app: Any = (
        PlainTextResponse(f"Use {PATH_PREFIX}SESSION_ID.", 404) if url else create_app(settings)
    )
    proxied_app: Any = ProxyHeadersMiddleware(default_app, trusted_hosts="*")

    async def route_request(scope: Scope, receive: Receive, send: Send) -> None:
        presented_secret = dict(scope.get("headers", ())).get(_PROXY_SECRET_HEADER.encode(), b"")
        if scope["type"] == "http" and scope["path"].startswith(PATH_PREFIX):
            await mcp_app(scope, receive, send)
        elif hmac.compare_digest(presented_secret, proxy_secret.encode()):
            await proxied_app(scope, receive, send)
        else:
            await default_app(scope, receive, send)

    async with mcp_app.manager.run():
        await _create_uvicorn_server(route_request, lifespan="off" if url else "on").serve(
            [listener]
        )


def _create_uvicorn_server(app: ASGIApp, **options: Any) -> uvicorn.Server:
    trusted_proxies = os.environ.get("FORWARDED_ALLOW_IPS", "")
    return uvicorn.Server(
        uvicorn.Config(app, forwarded_allow_ips=trusted_proxies, **options, **get_server_options())
    )


@asynccontextmanager
async def _run_embedded_server(app: App, listener: socket.socket) -> AsyncIterator[None]:
    server = _create_uvicorn_server(app)
    server_task = asyncio.create_task(server.serve([listener]))
    try:
        yield
    finally:
        app.close_subscriptions()
        server.should_exit = True
        await server_task
