"""Converts pydantic models to Strawberry types. Validation stays with the models."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import is_dataclass
from enum import Enum, StrEnum
from inspect import cleandoc
from typing import Annotated, Any, get_args

import strawberry
from pydantic.fields import FieldInfo

from rollproof.core.errors import ErrorCode
from rollproof.core.models import Model, OneOf
from rollproof.core.rolls import RollPurpose
from rollproof.core.type_info import TypeInfo, get_field_types
from rollproof.registry.rulebook import Rulebook
from rollproof_service.api.response_types import specialize_type
from rollproof_service.schemas.actions import MAX_GRAPHQL_INT, Payload


def describe_field(field: FieldInfo, type_info: TypeInfo) -> str:
    """Return the description of `field`, followed by the range in `type_info`."""
    description = field.description or ""
    if not type_info.minimum and type_info.maximum in (None, MAX_GRAPHQL_INT):
        return description
    unit = " items" if type_info.is_list else " characters" if type_info.item_type is str else ""
    if type_info.maximum in (None, MAX_GRAPHQL_INT):
        return f"{description} ({type_info.minimum} or more{unit})"
    return f"{description} ({type_info.minimum or 0} to {type_info.maximum}{unit})"


def get_field_default(field: FieldInfo) -> Any:
    """Return the default that the schema shows for `field`, or `strawberry.UNSET`."""
    if field.is_required() or field.default_factory or field.default is None:
        return strawberry.UNSET
    return field.default


def convert_input_to_json(value: Any) -> Any:
    """Return Strawberry's input `value` as JSON, without its null or unset fields."""
    if is_dataclass(value):
        value = vars(value)
    if isinstance(value, dict):
        present = {key: item for key, item in value.items() if item is not strawberry.UNSET}
        return {
            key: convert_input_to_json(item) for key, item in present.items() if item is not None
        }
    return (
        [convert_input_to_json(item) for item in value]
        if isinstance(value, list | tuple)
        else value
    )


class TypeConverter:
    """Converts each model of `rulebook` once. Output types read JSON, by `operator.getitem`.

    `extra_fields` returns the fields with resolvers to add to a model's output type.
    """

    def __init__(
        self, rulebook: Rulebook, extra_fields: Callable[[type[Model]], Mapping[str, Any]]
    ) -> None:
        self._enum_values = {ErrorCode: rulebook.error_codes, RollPurpose: rulebook.purposes}
        self._payload = specialize_type(Payload, rulebook)
        self._extra_fields = extra_fields
        self._inputs: dict[type[Model], Any] = {}
        self._outputs: dict[type[Model], Any] = {}
        self._enums: dict[type[Enum], Any] = {}

    def convert_input_type(self, field: FieldInfo, type_info: TypeInfo) -> Any:
        """Return the Strawberry annotation for the input `field`, whose type is `type_info`."""
        annotation = (
            self._convert_input_object(type_info.model)
            if type_info.model
            else self._convert_leaf_type(type_info)
        )
        annotation = list[annotation] if type_info.is_list else annotation  # type: ignore[valid-type]
        return annotation if field.is_required() else annotation | None

    def convert_output_type(self, type_info: TypeInfo) -> Any:
        """Return the Strawberry annotation for an output whose type is `type_info`."""
        annotation: Any
        if members := get_args(type_info.item_type):
            union: Any = self._convert_output_object(members[0])
            for member in members[1:]:
                union |= self._convert_output_object(member)
            description = "The outcome of any entry. Later releases may add types."
            annotation = Annotated[union, strawberry.union("Outcome", description=description)]
        else:
            annotation = (
                self._convert_output_object(type_info.model)
                if type_info.model
                else self._convert_leaf_type(type_info)
            )
        annotation = list[annotation] if type_info.is_list else annotation
        return annotation | None if type_info.nullable else annotation

    def _convert_leaf_type(self, type_info: TypeInfo) -> Any:
        if not type_info.is_subclass(Enum):
            return strawberry.ID if type_info.is_id else type_info.item_type
        if type_info.item_type not in self._enums:
            self._enums[type_info.item_type] = strawberry.enum(
                _extend_enum(type_info.item_type, self._enum_values.get(type_info.item_type, ())),
                description=_get_description(type_info.item_type),
            )
        return self._enums[type_info.item_type]

    def _convert_input_object(self, model: type[Model]) -> Any:
        if model not in self._inputs:
            types, fields = {}, {}
            for field, (name, type_info) in _iter_model_fields(model):
                types[name] = self.convert_input_type(field, type_info)
                default = {} if field.is_required() else {"default": get_field_default(field)}
                fields[name] = strawberry.field(
                    description=describe_field(field, type_info), **default
                )
            self._inputs[model] = strawberry.input(
                type(
                    model.__name__.removesuffix("Input") + "Input",
                    (),
                    _build_class_namespace(types, fields),
                ),
                description=_get_description(model),
                one_of=issubclass(model, OneOf),
            )
        return self._inputs[model]

    def _convert_output_object(self, model: type[Model]) -> Any:
        if model not in self._outputs:
            types, fields = {}, {}
            for field, (name, type_info) in _iter_model_fields(model):
                types[name] = self.convert_output_type(type_info)
                fields[name] = strawberry.field(description=field.description)
            type_name = model.__name__
            namespace = _build_class_namespace(types, fields | dict(self._extra_fields(model)))
            if model is self._payload:
                strawberry_type = strawberry.interface(
                    type(type_name, (), namespace), description=_get_description(model)
                )
            else:
                namespace["is_type_of"] = staticmethod(
                    lambda value, _: getattr(value, "type_name", type_name) == type_name
                )
                bases = (
                    (self._convert_output_object(self._payload),)
                    if issubclass(model, Payload)
                    else ()
                )
                strawberry_type = strawberry.type(
                    type(type_name, bases, namespace), description=_get_description(model)
                )
            self._outputs[model] = strawberry_type
        return self._outputs[model]


def _extend_enum(enum_type: Any, values: Iterable[str]) -> Any:
    """Return `enum_type` with the members `values`, which include those that rule systems add."""
    names = [*map(str, values)]
    return StrEnum(enum_type.__name__, dict(zip(names, names, strict=True))) if names else enum_type


def _iter_model_fields(model: type[Model]) -> zip[tuple[FieldInfo, tuple[str, TypeInfo]]]:
    return zip(model.model_fields.values(), get_field_types(model).items(), strict=True)


def _build_class_namespace(types: Mapping[str, Any], fields: Mapping[str, Any]) -> dict[str, Any]:
    return {"__annotations__": types, **fields}


def _get_description(cls: type) -> str:
    return cleandoc(cls.__doc__ or "")
