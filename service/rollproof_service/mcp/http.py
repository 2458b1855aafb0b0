"""Streamable HTTP. Each request has its session's id in its path, and its own credentials."""

from collections.abc import Mapping
from contextlib import suppress

import httpx
from cachetools import TTLCache
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp.server.transport_security import TransportSecurityMiddleware, TransportSecuritySettings
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.types import Receive, Scope, Send

from rollproof.core.errors import ErrorCode, Refusal
from rollproof_client import RollproofError
from rollproof_service import limits
from rollproof_service.mcp.agent_session import AgentSession, connect_to_session
from rollproof_service.mcp.executor import ToolExecutor
from rollproof_service.mcp.server import create_server
from rollproof_service.session_url import SessionUrl

PATH_PREFIX = "/mcp/"
MAX_CACHED_SESSIONS = 200
SESSION_TTL_SECONDS = 60 * 60
_ALLOWED_ORIGINS = [
    f"http://{host}{port}" for host in ("localhost", "127.0.0.1", "[::1]") for port in ("", ":*")
]
_HTTP_STATUSES = {
    ErrorCode.UNAUTHENTICATED: 401,
    ErrorCode.SESSION_NOT_FOUND: 401,
    ErrorCode.RATE_LIMITED: 429,
}


class McpHttpApp:
    """An ASGI app for the sessions of the server at `url`, which is sent `upstream_headers`."""

    def __init__(self, url: str, secret: bytes, upstream_headers: Mapping[str, str]) -> None:
        self._url, self._secret, self._upstream_headers = url, secret, upstream_headers
        self._transport = httpx.AsyncHTTPTransport()
        self._executors: TTLCache[tuple[str, ...], ToolExecutor] = TTLCache(
            MAX_CACHED_SESSIONS, SESSION_TTL_SECONDS
        )
        # A token is required in any case, so the Host header may be a proxy's.
        self._origin_check = TransportSecurityMiddleware(
            TransportSecuritySettings(validate_host=False, allowed_origins=_ALLOWED_ORIGINS)
        )
        self._cors = CORSMiddleware(
            self._handle_request,
            allow_origins=["*"],  # Only those that have passed `_origin_check` reach it.
            allow_methods=["GET", "POST", "DELETE"],
            allow_headers=["*"],
            expose_headers=["WWW-Authenticate"],
        )
        self.manager = StreamableHTTPSessionManager(
            create_server(lambda context: context.request.scope["executor"]),
            json_response=True,
            json_cancel_on_disconnect=True,
            stateless=True,
            max_request_body_size=limits.BODY_BYTES,
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        rejection = await self._origin_check.validate_request(Request(scope))
        await (rejection or self._cors)(scope, receive, send)

    async def _handle_request(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            executor = await self._authenticate_request(Request(scope))
        except RollproofError as error:
            status = _HTTP_STATUSES.get(error.code, 400) if isinstance(error, Refusal) else 502
            headers = {"www-authenticate": "Bearer"} if status == 401 else None
            await JSONResponse({"error": str(error)}, status, headers)(scope, receive, send)
        else:
            await self.manager.handle_request({**scope, "executor": executor}, receive, send)

    async def _authenticate_request(self, request: Request) -> ToolExecutor:
        session_id = request.scope["path"].removeprefix(PATH_PREFIX)
        api_key = request.headers.get("x-api-key")
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        credentials = token + (api_key or "")
        is_well_formed = token and credentials.isascii() and credentials.isprintable()
        if scheme.lower() != "bearer" or not is_well_formed:
            message = f"Use {PATH_PREFIX}SESSION_ID, with the header Authorization: Bearer TOKEN."
            raise Refusal(ErrorCode.UNAUTHENTICATED, message)
        client_address = request.client.host if request.client else ""
        cache_key = session_id, token, api_key or "", client_address
        if executor := self._executors.get(cache_key):
            await executor.agent.session.refresh()  # The token may have been revoked.
        else:
            agent = await self._join_session(
                SessionUrl(self._url, session_id, token), api_key, client_address
            )
            # A concurrent request may have joined first, and its executor may hold a result.
            executor = self._executors.get(cache_key) or ToolExecutor(agent)
        self._executors[cache_key] = executor
        return executor

    async def _join_session(
        self, session_url: SessionUrl, api_key: str | None, client_address: str
    ) -> AgentSession:
        # The server applies its quotas to the forwarded address.
        headers = {**self._upstream_headers, "x-forwarded-for": client_address}
        http = httpx.AsyncClient(transport=self._transport, headers=headers)
        agent = AgentSession(await connect_to_session(session_url, http, api_key, self._secret))
        if agent.is_player:  # A call needs a key, and no subscription registers one here.
            with suppress(Refusal):
                await agent.session.manage("registerKey", public_key=agent.session.public_key)
        return agent
