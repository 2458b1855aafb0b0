"""Character slots: the objects in an action's input that reference a character.

An input with a `character` field is a slot, and so is each nested object or list item that has one.
The character's state, if any, is a sibling field, and the outcome holds the new state at the same
path. A read-only state is not in the outcome. Sessions know nothing else about any game.
"""

from collections.abc import Iterable, Iterator
from copy import deepcopy
from functools import cache
from typing import Any, NamedTuple

from pydantic import Field

from rollproof.core.errors import FieldPath, invalid
from rollproof.core.models import Json, Model, State
from rollproof.core.text import quote
from rollproof.core.type_info import (
    TypeInfo,
    derive_model,
    get_field_types,
    get_state_field_name,
    retype_field,
)


class CharacterSlot(NamedTuple):
    """An object in an action's input that has a `character` field."""

    path: FieldPath
    fields: Json
    """The object that has the `character` field."""
    role: str | None
    """The field of the state that the action changes, such as "caster". None for a plain roll."""
    is_target: bool
    """True if the character is the action's target rather than its actor."""

    @property
    def character(self) -> str | None:
        """The character's id or name, or None if the input omits it."""
        return self.fields.get("character")

    def get_object_at_slot_path(self, document: Json) -> Json:
        """Return the object at this slot's path in `document`, an outcome or another input."""
        part: Any = document
        for step in self.path:
            part = part[step]
        return part  # type: ignore[no-any-return]


class ReadOnlySlot(NamedTuple):
    """A field for a read-only state: `sheet` belongs to `character`, and `bySheet` to `by`."""

    path: FieldPath
    fields: Json
    name: str
    role: str

    @property
    def character(self) -> str | None:
        """The id or name of the state's owner, or None if the input omits it."""
        return self.fields.get("character" if self.name == self.role else "by")


class _SlotLayout(NamedTuple):
    has_character: bool
    has_by: bool
    role: str | None
    is_target: bool
    read_only_states: dict[str, str]
    groups: dict[str, TypeInfo]


@cache
def _get_slot_layout(model: type[Model]) -> _SlotLayout:
    field_types = get_field_types(model)
    states = {
        name: type_info for name, type_info in field_types.items() if type_info.is_subclass(State)
    }
    character_type = field_types.get("character")
    return _SlotLayout(
        has_character=character_type is not None,
        has_by="by" in field_types,
        role=next((name for name, type_info in states.items() if not type_info.is_read_only), None),
        is_target=bool(character_type and character_type.is_target),
        read_only_states={
            name: get_state_field_name(type_info.item_type)
            for name, type_info in states.items()
            if type_info.is_read_only
        },
        groups={
            name: type_info
            for name, type_info in field_types.items()
            if type_info.model
            and name not in states
            and "character" in get_field_types(type_info.model)
        },
    )


def _iter_nested_slots(
    model: type[Model], fields: Json, path: FieldPath = ()
) -> list[tuple[_SlotLayout, FieldPath, Json]]:
    """Return the layout, path and value of `fields` and of each nested slot, outermost first."""
    layout = _get_slot_layout(model)
    parts = [(layout, path, fields)]
    for name, type_info in layout.groups.items():
        if type_info.is_list:
            for index, part in enumerate(fields.get(name, ())):
                parts += _iter_nested_slots(type_info.item_type, part, (*path, name, index))
        elif (part := fields.get(name)) is not None:
            parts += _iter_nested_slots(type_info.item_type, part, (*path, name))
    return parts


def find_character_slots(model: type[Model], fields: Json) -> list[CharacterSlot]:
    """Return the slots of `fields`, a valid input for `model`, outermost first."""
    return [
        CharacterSlot(path, part, layout.role, layout.is_target)
        for layout, path, part in _iter_nested_slots(model, fields)
        if layout.has_character
    ]


def find_read_only_slots(model: type[Model], fields: Json) -> Iterator[ReadOnlySlot]:
    """Yield the read-only slots of `fields`, a valid input for `model`."""
    for layout, path, part in _iter_nested_slots(model, fields):
        for name, role in layout.read_only_states.items():
            yield ReadOnlySlot(path, part, name, role)


def strip_states(model: type[Model], action: Json) -> Json:
    """Return a copy of `action`, an input for `model`, without states, as sent to a session."""
    action = deepcopy(action)
    for layout, _, part in _iter_nested_slots(model, action):
        for name in (layout.role or "", *layout.read_only_states):
            part.pop(name, None)
    return action


def check_unique_characters(slots: Iterable[CharacterSlot]) -> None:
    """Raise `Refusal` if two of `slots` reference the same character.

    The outcome would hold two states for that character, and the caller could keep only one.
    """
    seen = set[str]()
    for slot in slots:
        if slot.character in seen:
            message = (
                f"{quote(slot.character)} takes part twice: remove one,"
                " or give each character a name of their own."
            )
            raise invalid(message, "input", *slot.path, "character")
        if slot.character:
            seen.add(slot.character)


def find_by_fields(model: type[Model], fields: Json) -> list[tuple[FieldPath, Json]]:
    """Return the path and value of each object in `fields` that accepts `by`, outermost first."""
    return [
        (path, part) for layout, path, part in _iter_nested_slots(model, fields) if layout.has_by
    ]


def find_character_references(model: type[Model], fields: Json) -> list[tuple[Json, str]]:
    """Return an (object, key) pair for each `character` and `by` in `fields`, a `model` input."""
    parts = [part for _, _, part in _iter_nested_slots(model, fields)]
    return [(part, key) for key in ("character", "by") for part in parts if key in part]


@cache
def make_states_optional(model: type[Model]) -> type[Model]:
    """Return the request variant of `model`, in which `character` may replace a state."""
    layout = _get_slot_layout(model)
    fields: dict[str, Any] = {}
    for name, field in model.model_fields.items():
        if layout.has_character and layout.role and field.alias == layout.role:
            description = (
                f"{field.description or ''} Required without a session, and invalid in one."
            )
            state = get_field_types(model)[layout.role].item_type
            fields[name] = (state | None, Field(None, description=description.strip()))
        elif type_info := layout.groups.get(field.alias or name):
            annotation: Any = make_states_optional(type_info.item_type)
            annotation = tuple[annotation, ...] if type_info.is_list else annotation
            fields[name] = retype_field(
                field, annotation | None if type_info.nullable else annotation
            )
    return derive_model(model.__name__, model, model.__doc__, fields) if fields else model
