"""A tool's arguments: the model that validates them, and their compact JSON Schema."""

from collections.abc import Callable, Iterable
from enum import Enum
from functools import cache
from typing import Any

from pydantic import Field
from pydantic.fields import FieldInfo

from rollproof.core.models import Json, Model, State
from rollproof.core.type_info import TypeInfo, derive_model, get_field_types, iter_fields
from rollproof_service.transports.input.coercion import validate_leniently

_JSON_TYPES = {str: "string", int: "integer", bool: "boolean", float: "number"}
_SESSION_FIELD_DESCRIPTIONS = {
    "character": "Their id.",
    "by": "Who acts, by id.",
    "label": "For the log.",
}

type DescribeField = Callable[[str, FieldInfo], str | None]
"""Accepts a field's name and declaration, and returns its description, if it is to have one."""


@cache
def build_session_input(model: type[Model]) -> Any:
    """Return the action input `model` without its states, which the session stores."""
    fields: dict[str, Any] = {}
    has_state = any(
        field_type.is_subclass(State) and not field_type.is_read_only
        for field_type in get_field_types(model).values()
    )
    for key, (name, field, type_info) in zip(model.model_fields, iter_fields(model), strict=True):
        if type_info.is_subclass(State):
            continue
        annotation = field.rebuild_annotation()
        if type_info.model and "character" in get_field_types(type_info.model):
            nested = build_session_input(type_info.model)
            annotation = tuple[nested, ...] if type_info.is_list else nested  # type: ignore[valid-type]
        required = field.is_required() or (name == "character" and has_state)
        default = ... if required else None if field.default_factory else field.default
        description = _SESSION_FIELD_DESCRIPTIONS.get(name, field.description)
        fields[key] = annotation, Field(default, alias=name, description=description)
    return derive_model(model.__name__, Model, model.__doc__, fields)


def build_schema(model: type[Model], describe: DescribeField, detail_depth: int) -> Json:
    """Return the JSON Schema of `model`, without `$ref`, which some clients cannot follow.

    Only the first `detail_depth` levels have enums, defaults and `describe`'s descriptions.
    Objects that the server fills in from its house rules are left out.
    """
    properties = {
        name: _build_property_schema(name, field, type_info, describe, detail_depth)
        for name, field, type_info in iter_fields(model)
        if not any(mark.value is mark.like is None for mark in type_info.implied)
        or not type_info.model
    }
    required = [name for name, field, _ in iter_fields(model) if field.is_required()]
    return {"type": "object", "properties": properties} | (
        {"required": required} if required else {}
    )


def _build_property_schema(
    name: str, field: FieldInfo, type_info: TypeInfo, describe: DescribeField, detail_depth: int
) -> Json:
    schema: Json
    if type_info.model:
        schema = build_schema(type_info.model, describe, detail_depth - 1)
    elif type_info.is_subclass(Enum):
        values = [member.value for member in type_info.item_type]
        schema = {"type": "string"} | ({"enum": values} if detail_depth > 0 else {})
    else:
        schema = {"type": _JSON_TYPES.get(type_info.item_type, "object")}
    if isinstance(field.json_schema_extra, dict):
        schema |= field.json_schema_extra
    if type_info.is_list:
        schema = {"type": "array", "items": schema}
    if detail_depth > 0:
        if isinstance(field.default, int | str) and field.default:
            schema["default"] = field.default
        if description := describe(name, field):
            schema["description"] = description
    return schema


def build_union_properties(models: Iterable[type[Model]]) -> Json:
    """Return the names and types of every field of `models`, for an object that may be any one."""
    schemas = [build_schema(model, lambda *_: None, 0) for model in models]
    properties: Json = _merge_schemas(schemas)["properties"]
    return properties


def _merge_schemas(schemas: list[Json]) -> Json:
    json_types = [*dict.fromkeys(schema["type"] for schema in schemas)]
    if len(json_types) > 1:
        groups = ([schema for schema in schemas if schema["type"] == name] for name in json_types)
        return {"anyOf": [*map(_merge_schemas, groups)]}
    merged: Json = {"type": json_types[0]}
    if merged["type"] == "array":
        merged["items"] = _merge_schemas([schema["items"] for schema in schemas])
    elif merged["type"] == "object":
        variants: dict[str, list[Json]] = {}
        for schema in schemas:
            for name, field in schema.get("properties", {}).items():
                if name != "label":  # It changes no odds.
                    variants.setdefault(name, []).append(field)
        merged["properties"] = {name: _merge_schemas(group) for name, group in variants.items()}
    return merged


def parse_arguments[ModelT: Model](model: type[ModelT], arguments: Json) -> ModelT:
    """Return `arguments` as a `model`, or raise `Refusal`.

    Some providers send "" for each optional field that the language model omitted.
    """
    return validate_leniently(model, _drop_empty_fields(model, arguments))


def _drop_empty_fields(model: type[Model], value: Any) -> Any:
    if isinstance(value, list):
        return [_drop_empty_fields(model, item) for item in value]
    if not isinstance(value, dict):
        return value
    fields = {name: (field, type_info) for name, field, type_info in iter_fields(model)}
    fields |= dict(zip(model.model_fields, fields.values(), strict=True))  # In snake_case too.
    remaining: Json = {}
    for name, item in value.items():
        field, type_info = fields.get(name, (None, TypeInfo(str)))
        if not _is_placeholder_for_omitted_field(field, type_info, item):
            remaining[name] = _drop_empty_fields(type_info.model, item) if type_info.model else item
    return remaining


def _is_placeholder_for_omitted_field(
    field: FieldInfo | None, type_info: TypeInfo, value: Any
) -> bool:
    if field and field.is_required():
        return False
    if type_info.model and isinstance(value, dict):
        has_required = any(
            nested_field.is_required() for nested_field in type_info.model.model_fields.values()
        )
        return has_required and bool(value) and all(item in ("", None) for item in value.values())
    # For free text with a default, "" is a value of its own.
    is_valid = (
        bool(field and field.default) and type_info.item_type is str and not type_info.minimum
    )
    return value == "" and not is_valid


def dump_arguments(arguments: Model) -> Json:
    """Return `arguments` as JSON without defaults, since an omitted field can mean "unchanged"."""
    return arguments.model_dump(mode="json", exclude_unset=True, exclude_none=True)
