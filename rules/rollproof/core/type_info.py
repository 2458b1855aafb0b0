"""Reflection on model fields, for code that handles any model."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, reduce
from operator import or_
from types import NoneType, UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from annotated_types import Ge, Le, MaxLen, MinLen
from pydantic import Field, create_model
from pydantic.fields import FieldInfo

from rollproof.core.models import Identifier, Model, ReadOnly, Targeted, unwrap_type_alias


@dataclass(frozen=True)
class Since:
    """Marks a field added in `version` of its system. Its default must keep the old behaviour."""

    version: int
    system: str | None = None
    """The system's id, if it is not the one that the model belongs to."""


@dataclass(frozen=True)
class WiderSince:
    """Marks an existing field that accepts more values from `version` on. `is_new` detects them."""

    version: int
    is_new: Callable[[Any], bool]
    """Receives a valid, non-null value as JSON."""


@dataclass(frozen=True)
class Implied:
    """Marks a field whose value in a receipt may differ from its value in the request.

    A client without the rules then does not report a mismatch. If both `value` and `like` are None,
    it reports the field as unverified.
    """

    value: int | str | None = None
    like: str | None = None
    """The sibling field whose value it copies."""
    when: Mapping[str, Any] = field(default_factory=dict, hash=False)
    """The request values to which it applies, with None for omitted. The first match is used."""


@dataclass(frozen=True)
class TypeInfo:
    """A type annotation, unwrapped."""

    item_type: Any
    """The type of the value, or of each item of a list."""
    is_list: bool = False
    nullable: bool = False
    is_id: bool = False
    minimum: int | None = None
    """The lower bound of a number, or of the length of a string or a list."""
    maximum: int | None = None
    is_target: bool = False
    is_read_only: bool = False
    implied: tuple[Implied, ...] = ()
    since: Since | None = None
    widenings: tuple[WiderSince, ...] = ()

    @property
    def model(self) -> type[Model] | None:
        """`item_type` if it is a `Model` subclass, and otherwise None."""
        return self.item_type if self.is_subclass(Model) else None

    def is_subclass(self, base: type) -> bool:
        """Return True if `item_type` is a subclass of `base`."""
        return isinstance(self.item_type, type) and issubclass(self.item_type, base)


def get_type_info(annotation: Any) -> TypeInfo:
    """Return the `TypeInfo` of `annotation`.

    It unwraps `type` aliases, `Annotated`, `tuple[T, ...]` and `T | None`.
    """
    annotation = unwrap_type_alias(annotation)
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return _apply_annotation_metadata(get_type_info(arguments[0]), arguments[1:])
    if origin is tuple:
        return replace(get_type_info(arguments[0]), is_list=True, minimum=None, maximum=None)
    if origin in (Union, UnionType) and NoneType in arguments:
        non_null = reduce(or_, (argument for argument in arguments if argument is not NoneType))
        return replace(get_type_info(non_null), nullable=True)
    return TypeInfo(annotation)


def _apply_annotation_metadata(type_info: TypeInfo, metadata: Any) -> TypeInfo:
    for marker in metadata:
        match marker:
            case FieldInfo():
                type_info = _apply_annotation_metadata(type_info, marker.metadata)
            case Ge(ge=int(minimum)) | MinLen(min_length=minimum):
                type_info = replace(type_info, minimum=minimum)
            case Le(le=int(maximum)) | MaxLen(max_length=maximum):
                type_info = replace(type_info, maximum=maximum)
            case Since():
                type_info = replace(type_info, since=marker)
            case WiderSince():
                type_info = replace(type_info, widenings=(*type_info.widenings, marker))
            case Implied():
                type_info = replace(type_info, implied=(*type_info.implied, marker))
            case _ if marker is ReadOnly:
                type_info = replace(type_info, is_read_only=True)
            case _ if marker is Targeted:
                type_info = replace(type_info, is_target=True)
            case _ if marker is Identifier:
                type_info = replace(type_info, is_id=True)
    return type_info


@cache
def get_field_types(model: type[Model]) -> Mapping[str, TypeInfo]:
    """Return the `TypeInfo` of each field of `model`, by its camelCase name."""
    return {
        field_info.alias or name: _apply_annotation_metadata(
            get_type_info(field_info.annotation), field_info.metadata
        )
        for name, field_info in model.model_fields.items()
    }


def iter_fields(model: type[Model]) -> Iterator[tuple[str, FieldInfo, TypeInfo]]:
    """Yield the camelCase name, the declaration and the `TypeInfo` of each field of `model`."""
    for field_info, (name, type_info) in zip(
        model.model_fields.values(), get_field_types(model).items(), strict=True
    ):
        yield name, field_info, type_info


def get_state_field_name(state: type) -> str:
    """Return the field that holds `state` in a character or an input: "pack" for `Pack`."""
    return state.__name__[0].lower() + state.__name__[1:]


def iter_nested_types(*annotations: Any) -> Iterator[Any]:
    """Yield the item type of each of `annotations` and of every nested field, once each."""
    seen, pending = set(), [get_type_info(annotation) for annotation in annotations]
    for type_info in pending:
        if type_info.item_type not in seen:
            seen.add(type_info.item_type)
            yield type_info.item_type
            pending += get_field_types(type_info.model).values() if type_info.model else ()


def retype_field(field: FieldInfo, new_type: Any) -> tuple[Any, Any]:
    """Return a `derive_model` field of `new_type`, with the default and metadata of `field`."""
    annotation = Annotated[new_type, *field.metadata] if field.metadata else new_type
    return annotation, Field(field.default, description=field.description)


def derive_model(name: str, base: type[Model], doc: str | None, fields: Mapping[str, Any]) -> Any:
    """Create a subclass of `base` called `name`, with the docstring `doc`.

    `fields` maps each field name to a pair of its type and its `Field`.
    """
    # The class has no source code, and pydantic would search every module for its docstrings.
    options = {"use_attribute_docstrings": False}
    return create_model(name, __base__=base, __doc__=doc, __cls_kwargs__=options, **fields)
