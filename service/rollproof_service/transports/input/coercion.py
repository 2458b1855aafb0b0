"""Lenient input coercion for REST, MCP and the command line.

A value with one possible meaning is converted to its canonical form. Any other value is left
unchanged, so that validation rejects it with its field path.
"""

import re
from collections.abc import Mapping
from enum import Enum
from functools import cache
from typing import Any

from rollproof.core.errors import FieldPath, Refusal
from rollproof.core.models import Json, Model
from rollproof.core.rolls import DieName
from rollproof.core.text import format_path
from rollproof.core.type_info import TypeInfo, get_field_types
from rollproof.core.validation import validate
from rollproof_service.text_decoding import MalformedInputError

_INTEGER = re.compile(r"([+-]?[0-9]{1,300})(?:\.0+)?")
_DIE = re.compile(r"(?:1?D)?([0-9]+)")
_SEPARATOR = re.compile(r"[\s\-\u2010-\u2015\u2212]+")


def validate_leniently[ModelT: Model](model: type[ModelT], data: object) -> ModelT:
    """Return `data` validated as `model`, coercing it if necessary.

    Raise `Refusal` if it is invalid.
    """
    try:
        return validate(model, data)
    except Refusal:
        return validate(model, _coerce_value(TypeInfo(model), data, ()))


def _coerce_value(type_info: TypeInfo, value: Any, path: FieldPath) -> Any:
    if type_info.is_list:
        if not isinstance(value, list) or len(value) > (type_info.maximum or len(value)):
            return value
        return [_coerce_item(type_info, item, (*path, index)) for index, item in enumerate(value)]
    return _coerce_item(type_info, value, path)


def _coerce_item(type_info: TypeInfo, value: Any, path: FieldPath) -> Any:
    if type(value) is dict and type_info.model:
        return _coerce_fields(type_info.model, value, path)
    if type(value) is int and (type_info.is_id or path[-1:] == ("seed",)):
        return str(value)
    if type(value) in (int, str) and type_info.is_subclass(Enum):
        name = _SEPARATOR.sub("_", str(value).strip().upper())
        die = type_info.is_subclass(DieName) and _DIE.fullmatch(name)
        return f"D{die[1]}" if die else name
    if (
        type(value) is str
        and type_info.item_type is int
        and (integer := _INTEGER.fullmatch(value.strip()))
    ):
        return int(integer[1])
    if type(value) is str and type_info.item_type is bool:
        return {"true": True, "false": False}.get(value.strip().lower(), value)
    return value


def _coerce_fields(model: type[Model], raw_fields: Json, path: FieldPath) -> Json:
    field_types, coerced, original_keys = get_field_types(model), {}, dict[str, str]()
    for key, value in raw_fields.items():
        name = _get_field_aliases(model).get(key, key)
        if name in original_keys:
            message = (
                f"{format_path((*path, name))} is given twice, as {original_keys[name]} and {key}."
            )
            raise MalformedInputError(f"{message} Remove one.", *path, name)
        original_keys[name] = key
        if name not in field_types:
            if name != "__typename":
                coerced[name] = value
        elif value is not None:
            coerced[name] = _coerce_value(field_types[name], value, (*path, name))
    return coerced


@cache
def _get_field_aliases(model: type[Model]) -> Mapping[str, str]:
    return {name: field.alias or name for name, field in model.model_fields.items()}
