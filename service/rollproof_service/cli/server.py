"""`rollproof serve` with its worker processes, and `rollproof schema`."""

import multiprocessing
import os
import signal
import sys
import tempfile
import threading
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from rollproof.registry.rulebook import installed
from rollproof_service.cli.console import exit_with_error
from rollproof_service.keys.keyring import load_keyring
from rollproof_service.service_factory import load_server_house_rules
from rollproof_service.settings import read_settings
from rollproof_service.stores.factory import check_store_config


def stop_when_parent_process_exits() -> None:
    """Send this worker SIGTERM when its supervisor exits, since a killed one cannot."""
    if parent := multiprocessing.parent_process():

        def wait_for_parent() -> None:
            parent.join()
            signal.raise_signal(signal.SIGTERM)

        threading.Thread(target=wait_for_parent, name="parent", daemon=True).start()


def serve(
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65_535, help="The port to listen on.")] = 8000,
    workers: Annotated[int, typer.Option(min=1, help="Processes, at most one per core.")] = 1,
) -> None:
    """Serve the API and the pages. It needs no configuration."""
    import uvicorn

    from rollproof_service.transports.http.uvicorn_protocols import get_server_options

    # Validate the settings here, so that an error is reported once, before any worker starts.
    settings = read_settings()
    load_server_house_rules(installed())
    load_keyring(settings)
    check_store_config(settings)
    with ExitStack() as stack:
        if metrics_directory := os.environ.get("PROMETHEUS_MULTIPROC_DIR"):
            if not (Path(metrics_directory).is_dir() and os.access(metrics_directory, os.W_OK)):
                exit_with_error(
                    "PROMETHEUS_MULTIPROC_DIR: expected a writable directory,"
                    f" got {metrics_directory}"
                )
        elif workers > 1:
            try:
                metrics_directory = stack.enter_context(
                    tempfile.TemporaryDirectory(prefix="rollproof-")
                )
            except OSError:
                exit_with_error("several workers need a writable directory for metrics: set TMPDIR")
            os.environ["PROMETHEUS_MULTIPROC_DIR"] = metrics_directory
        uvicorn.run(
            f"{__name__}:create_worker_app",
            factory=True,
            host=host,
            port=port,
            workers=workers,
            # Uvicorn trusts loopback by default, but a local proxy may relay a client's own header.
            forwarded_allow_ips=os.environ.get("FORWARDED_ALLOW_IPS", ""),
            **get_server_options(),
        )


def create_worker_app() -> object:
    """Return the ASGI application for a worker process that `serve` has started."""
    from rollproof_service.app import create_app

    stop_when_parent_process_exits()
    return create_app()


def schema(
    openapi: Annotated[
        bool, typer.Option("--openapi", help="Print the REST API's OpenAPI document.")
    ] = False,
) -> None:
    """Print the GraphQL schema."""
    if openapi:
        from rollproof_service.transports.rest.openapi import build_openapi_document

        sys.stdout.buffer.write(build_openapi_document(installed()) + b"\n")
    else:
        from rollproof_service.transports.graphql.schema.builder import build_schema

        sys.stdout.buffer.write(build_schema(installed()).as_str().encode() + b"\n")
