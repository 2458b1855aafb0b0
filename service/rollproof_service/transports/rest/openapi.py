"""Builds /openapi.json from the same models as the GraphQL schema."""

import re
from collections.abc import Mapping
from functools import cache
from hashlib import sha256
from importlib.metadata import version
from typing import Any

import orjson
from pydantic import TypeAdapter
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaMode

from rollproof.core.models import Json
from rollproof.core.rule_system import RuleSystem
from rollproof.registry.introspection import humanize_name
from rollproof.registry.rulebook import EXAMPLES, SESSIONS, Rulebook
from rollproof.sessions.management import get_outcome_types
from rollproof_service.api.endpoints import Endpoint
from rollproof_service.schemas.sessions import SealedOutcome, SessionEntry, UnknownOutcome
from rollproof_service.sessions.views import SEALED_OPERATION
from rollproof_service.transports.rest.handler import (
    PREFIX,
    PROBLEM,
    Problem,
    build_routes,
    takes_request_id,
)

_INTRODUCTION = """\
A rules service for tabletop games. Each route takes the arguments of the GraphQL field of the same
name, as one JSON object.

To play in a session:

1. Execute `/v1/open-session`. Its response has `session.id` and `ownerToken`.
2. Press **Authorize**, and paste the `ownerToken` under **session**.
3. In each example, replace `SESSION_ID` with the session's id.

An action in a session names a stored `character` instead of a state. Send this to
`/v1/resolve-cast`:

```json
{"input": {"character": "mira", "cost": 3}, "session": {"id": "SESSION_ID"}}
```
"""
_SESSION_REQUIRED_HELP = "Replace `SESSION_ID` with the session's id, and authorise with {token}."
_SESSION_OPTIONAL_HELP = (
    'In a session, add `"session": {"id": "SESSION_ID"}` with its id, pass `character` instead of'
    " each state, and authorise with the owner's token or a player's."
)
_SESSIONS_TAG = "Sessions"
_GENERAL_TAG = "General"
_GENERAL_ENDPOINTS = {"commitment", "ruleSystems", "verifyReceipt"}
_SCHEMA_REF_PREFIX = "#/components/schemas/"
_ERROR_RESPONSES = {
    "400": "The JSON is malformed, or has a duplicate key.",
    "401": "An API key or a session's token is needed.",
    "403": "The token does not allow this.",
    "404": "No such session, character or call.",
    "408": "The body did not arrive in time.",
    "409": "A stale sequence, a reused id, or a closed session.",
    "413": "The body is too large.",
    "422": "The input is invalid, or the rules reject it.",
    "429": "Over the rate limit. See Retry-After.",
    "503": "The store is unavailable. Retry with the same requestId.",
}
_PLACEHOLDERS = {
    "signature": "SIGNATURE",
    "session": {"id": "SESSION_ID"},
    "id": "SESSION_ID",
    "token": "RECEIPT",
    "requestIdHash": sha256(b"a request id").hexdigest(),
}
_IDEMPOTENCY_KEY = {
    "name": "Idempotency-Key",
    "in": "header",
    "description": "Serves as requestId.",
    "schema": {"type": "string"},
}


class _UntitledSchemaGenerator(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def _generate_schemas(types: Mapping[str, Any], mode: JsonSchemaMode) -> tuple[Json, Json]:
    """Return the JSON Schema of each of `types` in `mode`, and their shared definitions."""
    schemas, definitions = TypeAdapter.json_schemas(
        [(name, mode, TypeAdapter(annotation)) for name, annotation in types.items()],
        ref_template=_SCHEMA_REF_PREFIX + "{model}",
        schema_generator=_UntitledSchemaGenerator,
    )
    return {name: schema for (name, _), schema in schemas.items()}, definitions["$defs"]


def _rename_input_schemas(schemas: Json, definitions: Json, outputs: Json) -> tuple[Json, Json]:
    """Add the suffix "Input", as in GraphQL, to input models that are also in `outputs`."""
    shared_names = [name for name in definitions if "properties" in outputs.get(name, ())]
    text = orjson.dumps([schemas, definitions]).decode()
    text = re.sub(f'(?<=["/])({"|".join(shared_names)})(?=")', r"\1Input", text)
    renamed: tuple[Json, Json] = tuple(orjson.loads(text))
    return renamed


def _move_defaults_to_descriptions(inputs: Json) -> None:
    """Move defaults into descriptions: openapi-typescript requires a field that has a `default`."""
    for schema in inputs.values():
        for field in schema.get("properties", {}).values():
            if (default := field.pop("default", None)) is not None:
                default_text = f"Default: `{orjson.dumps(default).decode()}`."
                field["description"] = f"{field.get('description', '')} {default_text}".lstrip()


def _build_entry_union(entry: Json, rulebook: Rulebook) -> Json:
    """Return one variant of the `entry` schema for each operation of `rulebook`.

    Some outcomes have identical fields, so only the entry's `operation` identifies their type.
    """
    fields = {
        name: {key: value for key, value in field.items() if key != "description"}
        for name, field in entry["properties"].items()
    }

    def build_variant(outcome: type, description: str, **operation: str) -> Json:
        variant_fields = {
            "operation": {"type": "string", **operation},
            "outcome": {"$ref": _SCHEMA_REF_PREFIX + outcome.__name__},
        }
        return {
            "type": "object",
            "description": f"A {SessionEntry.__name__} {description}.",
            "properties": fields | variant_fields,
            "required": entry["required"],
        }

    entries = {
        f"EntryOf{name[0].upper()}{name[1:]}": build_variant(outcome, f"made by {name}", const=name)
        for name, outcome in get_outcome_types(rulebook).items()
    }
    return entries | {
        "EntrySealed": build_variant(
            SealedOutcome, "that is sealed from you", const=SEALED_OPERATION
        ),
        "EntryUnknown": build_variant(UnknownOutcome, "of a rule system that is not installed"),
    }


def _build_responses(description: str, media_type: str, schema: Json) -> Json:
    error_responses = {
        status: {"$ref": f"#/components/responses/{status}"} for status in _ERROR_RESPONSES
    }
    return {
        "200": {"description": description, "content": {media_type: {"schema": schema}}},
        **error_responses,
    }


def _build_example(endpoint: Endpoint, example: Json) -> Json:
    fields = endpoint.arguments.model_fields
    required = {field.alias for field in fields.values() if field.is_required()}
    placeholders = {name: value for name, value in _PLACEHOLDERS.items() if name in required}
    return ({"input": example} if "input" in fields else example) | placeholders


def _build_description(endpoint: Endpoint, example: Json) -> str | None:
    if "SESSION_ID" in str(example):
        needs_owner_token = endpoint.mutates or endpoint.name == "sessionTokens"
        token = "its `ownerToken`" if needs_owner_token else "any of its tokens"
        token = "the thrower's token" if endpoint.name == "throwDice" else token
        return f"{endpoint.description}\n\n{_SESSION_REQUIRED_HELP.format(token=token)}"
    if "session" in endpoint.arguments.model_fields:
        return f"{endpoint.description}\n\n{_SESSION_OPTIONAL_HELP}"
    return endpoint.description


def _get_system_tag(system: RuleSystem) -> str:
    return system.title or humanize_name(system.id)


def _get_endpoint_tag(endpoint: Endpoint, rulebook: Rulebook) -> str:
    """Return the heading under which the reference lists `endpoint`."""
    if not endpoint.is_game_operation:
        return _GENERAL_TAG if endpoint.name in _GENERAL_ENDPOINTS else _SESSIONS_TAG
    # Derived odds belong to the system of their action.
    derived = rulebook.derived.get(endpoint.name)
    name = rulebook.by_input[derived.input].name if derived else endpoint.name
    return _get_system_tag(rulebook.get_system(name))


def _build_tags(rulebook: Rulebook, paths: Json) -> list[Json]:
    """Return the tags that `paths` use, in display order: rule systems, sessions, the rest."""
    descriptions = {
        _get_system_tag(system): f"The rule system `{system.id}`."
        for system in rulebook.systems.values()
        if system is not SESSIONS
    }
    descriptions[_SESSIONS_TAG] = "Stored characters, players, turns and the log."
    descriptions[_GENERAL_TAG] = "Commitments, receipt verification and the installed systems."
    used = {operation["tags"][0] for path in paths.values() for operation in path.values()}
    return [{"name": tag, "description": text} for tag, text in descriptions.items() if tag in used]


def _build_operation(
    endpoint: Endpoint, body: Json, response_schema: Json, examples: Json, tag: str
) -> Json:
    example = _build_example(endpoint, examples.get(endpoint.name, {}))
    content = {"schema": body, "example": example}
    return {
        "operationId": endpoint.name,
        "summary": (endpoint.description or "").partition("\n")[0],
        "description": _build_description(endpoint, example),
        "tags": [tag],
        "parameters": [_IDEMPOTENCY_KEY] if takes_request_id(endpoint) else [],
        "requestBody": {"required": True, "content": {"application/json": content}},
        "responses": _build_responses("The result.", "application/json", response_schema),
    }


@cache
def build_openapi_document(rulebook: Rulebook) -> bytes:
    """Return the OpenAPI 3.1 document for the endpoints of `rulebook`, as JSON."""
    routes, examples = build_routes(rulebook), {**EXAMPLES, **rulebook.examples}
    response_schemas, outputs = _generate_schemas(
        {route: endpoint.response_type for route, endpoint in routes.items()} | {"": Problem},
        "serialization",
    )
    for schema in outputs.values():
        schema.pop("additionalProperties", None)  # A later release may add fields.
    arguments = {route: endpoint.arguments for route, endpoint in routes.items()}
    bodies, inputs = _rename_input_schemas(*_generate_schemas(arguments, "validation"), outputs)
    _move_defaults_to_descriptions(inputs)
    entries = _build_entry_union(outputs[SessionEntry.__name__], rulebook)
    for response_schema in response_schemas.values():
        if response_schema.get("items") == {"$ref": _SCHEMA_REF_PREFIX + SessionEntry.__name__}:
            response_schema["items"] = {
                "anyOf": [{"$ref": _SCHEMA_REF_PREFIX + name} for name in entries]
            }

    paths = {
        route: {
            "post": _build_operation(
                endpoint,
                bodies[route],
                response_schemas[route],
                examples,
                _get_endpoint_tag(endpoint, rulebook),
            )
        }
        for route, endpoint in routes.items()
    }
    paths[PREFIX + "sessions/{id}/log"] = {
        "get": {
            "operationId": "exportLog",
            "summary": "Export a session's log, which `rollproof verify` checks offline.",
            "description": "Pass the session's id, and authorise with any of its tokens.",
            "tags": [_SESSIONS_TAG],
            "parameters": [
                {"name": "id", "in": "path", "required": True, "schema": {"type": "string"}}
            ],
            "responses": _build_responses(
                "One receipt per line.", "text/plain", {"type": "string"}
            ),
        }
    }
    problem = {PROBLEM: {"schema": response_schemas[""]}}
    return orjson.dumps(
        {
            "openapi": "3.1.0",
            "info": {
                "title": "Rollproof",
                "version": version("rollproof"),
                "description": _INTRODUCTION,
            },
            "tags": _build_tags(rulebook, paths),
            "paths": paths,
            "security": [{}, {"apiKey": []}, {"session": []}, {"apiKey": [], "session": []}],
            "components": {
                "schemas": dict(sorted((inputs | outputs | entries).items())),
                "responses": {
                    status: {"description": description, "content": problem}
                    for status, description in _ERROR_RESPONSES.items()
                },
                "securitySchemes": {
                    "apiKey": {
                        "type": "apiKey",
                        "in": "header",
                        "name": "X-API-Key",
                        "description": "Needed only if the server has API keys.",
                    },
                    "session": {
                        "type": "http",
                        "scheme": "bearer",
                        "description": "A session's token: the `ownerToken` or `viewerToken` from"
                        " openSession, or a player's `token` from invitePlayer.",
                    },
                },
            },
        }
    )
