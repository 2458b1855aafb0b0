"""The ASGI application: routing, CORS, health checks, startup and shutdown."""

import asyncio
import gc
import signal
import threading
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from types import FrameType

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import Request
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.routing import Route, WebSocketRoute
from starlette.types import ASGIApp, Receive, Scope, Send

from rollproof.registry.rulebook import Rulebook
from rollproof_service import metrics
from rollproof_service.api.service import ApiService
from rollproof_service.service_factory import create_api_service
from rollproof_service.settings import Settings, read_settings
from rollproof_service.stores.protocol import Store, StoreUnavailableError, store_timeout
from rollproof_service.transports.graphql.handler import GraphqlHandler, prefers_html
from rollproof_service.transports.graphql.websocket import WebSocketEndpoint
from rollproof_service.transports.http.auth import Authenticator
from rollproof_service.transports.rest.handler import PREFIX, RestHandler
from rollproof_service.transports.rest.openapi import build_openapi_document
from rollproof_service.transports.static import assets

GRAPHQL_PATH = "/graphql"


def create_app(
    settings: Settings | None = None, rulebook: Rulebook | None = None, store: Store | None = None
) -> App:
    """Return the service as an ASGI application.

    `settings` defaults to the environment's, `rulebook` to the built-in systems with every
    installed plug-in, and `store` to the one that `settings` selects.
    """
    settings = settings or read_settings()
    return App(settings, create_api_service(settings, rulebook, store))


class App:
    """Routes API requests directly to their handlers, and all other requests to Starlette."""

    def __init__(self, settings: Settings, service: ApiService) -> None:
        self.service, self._settings = service, settings
        metrics.initialize_error_counters(service.rulebook.error_codes)
        auth = Authenticator(settings, self.service.keyring.dice_secret)
        self._graphql = GraphqlHandler(self.service, auth, settings.access_log)
        self._rest = RestHandler(self.service, auth, settings.access_log)
        self._starlette = Starlette(
            routes=[
                WebSocketRoute(GRAPHQL_PATH, WebSocketEndpoint(self._graphql)),
                Route("/.well-known/jwks.json", self._serve_jwks),
                Route("/openapi.json", self._serve_openapi),
                Route("/healthz", _serve_liveness),
                Route("/readyz", self._serve_readiness),
                Route("/metrics", self._serve_metrics),
                *assets.ROUTES,
            ],
            lifespan=self._lifespan,
        )
        # Starlette's redirects include a scheme and a host, which are wrong behind a proxy.
        self._starlette.router.redirect_slashes = False
        self._paths = {route.path for route in self._starlette.routes if isinstance(route, Route)}
        self._cors_middleware = CORSMiddleware(
            self._dispatch_request,
            allow_origins=settings.cors_origins,
            allow_methods=["GET", "HEAD", "POST"],
            allow_headers=["*"],
            expose_headers=["Retry-After"],
            max_age=7200,
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        # A response to a POST is never cached, so without an Origin it needs no CORS headers.
        if scope.get("method") == "POST" and b"origin" not in dict(scope["headers"]):
            await self._select_handler(scope)(scope, receive, send)
        else:
            await self._cors_middleware(scope, receive, send)

    def close_subscriptions(self) -> None:
        """End every server-sent event stream, so that shutdown does not wait for them."""
        self._graphql.closing.set()

    async def _dispatch_request(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self._select_handler(scope)(scope, receive, send)

    def _select_handler(self, scope: Scope) -> ASGIApp:
        if scope["type"] == "http":
            if scope["path"] == GRAPHQL_PATH and not _prefers_html(scope):
                return self._graphql
            if scope["path"].startswith(PREFIX):
                return self._rest
            if (path := scope["path"].rstrip("/")) != scope["path"] and path in self._paths:
                query = scope["query_string"].decode("latin-1")
                return RedirectResponse(f"{path}?{query}" if query else path)
        return self._starlette

    @asynccontextmanager
    async def _lifespan(self, app: Starlette) -> AsyncIterator[None]:
        _register_shutdown_callback(self.close_subscriptions)
        async with AsyncExitStack() as stack:
            url, secret = self._settings.webhook_url, self._settings.webhook_secret
            if (dispatcher := self.service.webhook_dispatcher) and url and secret:
                # Imported here, so that a server without webhooks does not load aiohttp.
                from rollproof_service.webhooks.sender import WebhookSender

                sender = WebhookSender(url.get_secret_value(), secret.get_secret_value())
                dispatcher.start((await stack.enter_async_context(sender)).send_event)
                stack.push_async_callback(dispatcher.close)
            _tune_garbage_collector()
            yield
        metrics.flush_request_metrics()
        await self.service.presence.close()
        await self.service.store.close()

    async def _serve_jwks(self, request: Request) -> Response:
        jwks = self.service.keyring.trusted_keys.as_jwks()
        return JSONResponse(jwks, headers={"cache-control": "max-age=300"})

    def _serve_openapi(self, request: Request) -> Response:
        return Response(
            build_openapi_document(self.service.rulebook), media_type="application/json"
        )

    async def _serve_readiness(self, request: Request) -> Response:
        """Report readiness even if the store is down, since stateless operations still work."""
        try:
            async with store_timeout(timeout_seconds=0.5):
                await self.service.store.ping()
        except StoreUnavailableError:
            return JSONResponse({"status": "ready", "store": "unavailable"})
        return JSONResponse({"status": "ready", "store": "ok"})

    async def _serve_metrics(self, request: Request) -> Response:
        store_metrics, store = None, self.service.store
        with suppress(StoreUnavailableError):
            async with store_timeout(timeout_seconds=0.5):
                store_metrics = metrics.StoreMetrics(
                    await store.count_sessions(), *await store.outbox.get_backlog()
                )
        text = await run_in_threadpool(metrics.render_metrics, store_metrics)
        return Response(text, media_type=metrics.CONTENT_TYPE)


async def _serve_liveness(request: Request) -> Response:
    return JSONResponse({"status": "alive"})


def _prefers_html(scope: Scope) -> bool:
    is_read = scope["method"] in ("GET", "HEAD")
    return is_read and prefers_html(dict(scope["headers"]).get(b"accept", b""))


def _tune_garbage_collector() -> None:
    """Collect less often: startup's objects are permanent, and requests create few cycles."""
    gc.collect()
    gc.freeze()
    gc.set_threshold(10_000, 3, 3)


def _register_shutdown_callback(callback: Callable[[], None]) -> None:
    """Schedule `callback` on SIGINT or SIGTERM, then call the server's own signal handler.

    The ASGI shutdown event cannot be used, since it arrives only after all streams have ended.
    """
    if threading.current_thread() is not threading.main_thread():
        return
    loop = asyncio.get_running_loop()
    server_handlers = {
        signal_number: signal.getsignal(signal_number)
        for signal_number in (signal.SIGINT, signal.SIGTERM)
    }

    def handle_signal(signal_number: int, frame: FrameType | None) -> None:
        loop.call_soon_threadsafe(callback)
        if callable(handler := server_handlers[signal.Signals(signal_number)]):
            handler(signal_number, frame)

    for signal_number, handler in server_handlers.items():
        if callable(handler):
            signal.signal(signal_number, handle_signal)
