"""The private library APIs that the transports use. A failure means that a library has changed."""

import inspect
from importlib import import_module

import pytest
from graphql import build_schema, parse, specified_rules
from uvicorn.protocols.http.flow_control import FlowControl

from rollproof_service.transports.graphql.schema import strawberry_internals
from rollproof_service.transports.http import uvicorn_protocols
from tests.helpers.endpoints import SCHEMA


def test_core_schema_matches_printed_schema():
    assert set(build_schema(SCHEMA.as_str()).type_map) == set(
        strawberry_internals.get_core_schema(SCHEMA).type_map
    )


def test_validation_rules_match_strawberry(monkeypatch):
    module = import_module("strawberry.schema.schema")
    monkeypatch.setattr(module, "validate", lambda schema, document, rules: rules)
    rules = module.validate_document(SCHEMA.core, parse("{ a }"), tuple(specified_rules))
    assert rules == strawberry_internals.VALIDATION_RULES


def test_one_of_detection():
    input_types = [SCHEMA.core.type_map[name] for name in ("DiceInput", "CastInput")]
    assert [*map(strawberry_internals.has_one_of_directive, input_types)] == [True, False]


@pytest.mark.parametrize(
    ("subclass", "added_methods"),
    [
        (
            uvicorn_protocols.HttpProtocol,
            {"_parse_chunk", "_parse_buffered", "_handle_upgrade", "_decline_upgrade"},
        ),
        (uvicorn_protocols.SocketProtocol, {"__init__", "_parse_buffered", "_may_read"}),
        (FlowControl.__subclasses__()[0], {"__init__"}),
    ],
)
def test_overrides_match_uvicorn(subclass, added_methods):
    for name, method in vars(subclass).items():
        if name in added_methods:
            assert name == "__init__" or not hasattr(subclass.__base__, name)
        elif inspect.isfunction(method) and name != "__annotate_func__":
            base_signature = inspect.signature(getattr(subclass.__base__, name))
            assert list(inspect.signature(method).parameters) == list(base_signature.parameters)
