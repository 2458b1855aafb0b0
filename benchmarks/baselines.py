"""The baseline servers for comparisons. They accept the command line that `Server` passes."""

import json
import os
import sys
from pathlib import Path
from typing import Any

import uvicorn
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route


async def respond_constant(request: Request) -> Response:
    await request.body()
    return JSONResponse({"errors": []})


def create_starlette_app() -> Starlette:
    return Starlette(routes=[Route("/{path:path}", respond_constant, methods=["GET", "POST"])])


def create_strawberry_app(cached: bool) -> Starlette:
    """Serve Rollproof's schema with Strawberry's view, with its two caches if `cached`."""
    from strawberry.asgi import GraphQL
    from strawberry.extensions import ParserCache, ValidationCache

    from rollproof_service.request_context import RequestContext
    from rollproof_service.service_factory import create_api_service
    from rollproof_service.settings import read_settings
    from rollproof_service.transports.graphql.schema.builder import ResolverContext
    from tests.helpers.endpoints import SCHEMA

    if cached:
        SCHEMA.extensions = [*SCHEMA.extensions, ParserCache, ValidationCache]
    service = create_api_service(read_settings())

    class View(GraphQL[ResolverContext, None]):
        async def get_context(self, request: Any, response: Any) -> ResolverContext:
            return ResolverContext(service, RequestContext())

    return Starlette(routes=[Route("/graphql", View(SCHEMA)), Route("/healthz", respond_constant)])


def exec_mercurius(port: str) -> None:
    """Replace this process with the Mercurius server, listening on `port`."""
    from rollproof import CharacterClass
    from rollproof.games.usage_dice.tracks import get_class_track
    from tests.helpers.servers import KEY

    tracks = {
        name: [
            [step.as_output() for step in get_class_track(name, level)] for level in range(1, 21)
        ]
        for name in CharacterClass
    }
    script = str(Path(__file__).with_name("mercurius") / "server.js")
    os.environ["NODE_ENV"] = "production"
    os.execvp("node", ["node", script, port, KEY.id, json.dumps(tracks)])


if __name__ == "__main__":
    name, port = sys.argv[1], sys.argv[sys.argv.index("--port") + 1]
    if name == "mercurius":
        exec_mercurius(port)
    app = (
        create_starlette_app()
        if name == "starlette"
        else create_strawberry_app(cached=name == "cached")
    )
    uvicorn.run(app, port=int(port), access_log=False, server_header=False)
