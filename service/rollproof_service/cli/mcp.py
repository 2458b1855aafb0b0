"""`rollproof mcp`, which runs the Model Context Protocol server."""

import asyncio
import logging
import signal
import socket
from contextlib import suppress
from typing import Annotated

import typer

from rollproof.core.text import escape_unprintable
from rollproof_service.cli.console import exit_with_error
from rollproof_service.session_url import SessionUrl
from rollproof_service.settings import read_settings
from rollproof_service.stores.factory import check_store_config

DEFAULT_PORT = 8001


def mcp(
    link: Annotated[
        str | None,
        typer.Argument(help="A session link, in quotes. With --http, a server's URL."),
    ] = None,
    api_key: Annotated[str | None, typer.Option(help="For a server that requires one.")] = None,
    http: Annotated[
        bool, typer.Option("--http", help="Serve /mcp/SESSION_ID to any token, in place of stdio.")
    ] = False,
    host: Annotated[str | None, typer.Option(help="The address to bind, if not 127.0.0.1.")] = None,
    port: Annotated[
        int | None,
        typer.Option(min=0, max=65_535, help=f"The port to listen on, if not {DEFAULT_PORT}."),
    ] = None,
) -> None:
    """Let a language model run or join a session, over the Model Context Protocol.

    Without a link it runs an embedded server, and stores its session in the data directory.
    """
    parsed_link, settings = SessionUrl.parse(link or ""), read_settings()
    if api_key and (http or not link):
        exit_with_error(
            "--api-key goes with a table's link. Over HTTP each caller sends their own."
        )
    if link and http and ("#" in link or not link.startswith(("http://", "https://"))):
        exit_with_error(
            "With --http give only a server's address. Each caller sends their own token."
        )
    if link and not http and not parsed_link:
        exit_with_error("Give a table's whole link, in quotes. It has table= and token= after a #.")
    if parsed_link and (host or port is not None):
        exit_with_error("With a table's link it listens nowhere. Omit --host and --port.")
    if not link:
        check_store_config(settings)

    # Imported here, since the SDK would double the memory of every other command.
    from rollproof_client import RollproofError
    from rollproof_service.mcp import runner

    for logger_name in ("httpx", "mcp"):
        logging.getLogger(logger_name).setLevel(logging.WARNING)
    # A thread that is blocked on stdin would outlive a KeyboardInterrupt.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    try:
        if parsed_link:
            asyncio.run(runner.serve_session_from_url(settings, parsed_link, api_key))
        elif http:
            listener = _create_listening_socket(host, DEFAULT_PORT if port is None else port)
            typer.echo(f"Serving {runner.get_listener_url(listener)}/mcp/SESSION_ID", err=True)
            asyncio.run(runner.serve_http(settings, link, listener))
        else:
            asyncio.run(
                runner.serve_embedded_session(settings, _create_listening_socket(host, port))
            )
    except (RollproofError, ValueError, OSError) as error:
        exit_with_error(escape_unprintable(str(error)), exit_code=1)


def _create_listening_socket(host: str | None, port: int | None) -> socket.socket:
    """Listen on `port`. If it is None, use `DEFAULT_PORT`, or any port if that one is in use.

    Several MCP clients may each start this command.
    """
    family = socket.AF_INET6 if ":" in (host := host or "127.0.0.1") else socket.AF_INET
    listener = None
    if port is None:
        with suppress(OSError):
            listener = socket.create_server((host, DEFAULT_PORT), family=family)
    listener = listener or socket.create_server((host, port or 0), family=family)
    # asyncio does not set TCP_NODELAY on this socket, so each response would wait 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
