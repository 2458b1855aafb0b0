"""Builds each server's startup state once, in the process that servers are forked from."""

import gc

from rollproof.registry.rulebook import installed
from rollproof_service import app  # noqa: F401
from rollproof_service.cli import commands  # noqa: F401
from rollproof_service.transports.graphql.schema.builder import build_schema
from rollproof_service.transports.static.assets import load_assets

build_schema(installed())
load_assets()
gc.freeze()  # Otherwise each fork's first garbage collection would copy all of this.
