"""The models of a session's character and of a correction, with one field for each state."""

from collections.abc import Callable, Iterable, Mapping
from functools import cache
from typing import Annotated, Any

from pydantic import Field, model_validator
from pydantic.alias_generators import to_snake

from rollproof.core.models import Flag, Id, Line, Model, Name, State
from rollproof.core.rule_system import RuleSystem
from rollproof.core.type_info import derive_model, get_field_types
from rollproof.core.versioning import FORMAT_1_SYSTEMS, Since
from rollproof.registry.built_in_systems import SYSTEMS


class BaseCharacter(Model):
    """A character in a session."""

    id: Id
    """The client's own key, such as a VTT's actor id. It is matched exactly."""
    name: Name | None = None
    """The name that summaries use."""
    # A plain default would appear in the schemas, and generated clients would always send it.
    hidden: Annotated[Flag, Since(2)] = Field(default_factory=lambda: False)
    """Only the owner sees a hidden character's states. If omitted, it is unchanged."""


class BaseCorrection(Model):
    """A game master's correction. It changes the given fields and those derived from them."""

    character: Id
    """The id of the character."""
    reason: Line
    """Why, for the log."""
    name: Name | None = None
    """A new name."""
    hidden: Annotated[Flag | None, Since(2)] = None
    """Hide the character's states from now on, or show them."""


@cache
def get_removal_fields(state: type[State]) -> Mapping[str, str]:
    """Map each list of named items in `state` to the correction field that removes items."""
    field_types, fields = get_field_types(state), {}
    for name, type_info in field_types.items():
        name_type = (
            get_field_types(type_info.model).get("name")
            if type_info.is_list and type_info.model
            else None
        )
        removal_field = f"remove{name[0].upper()}{name[1:]}"
        is_named = (
            name_type
            and name_type.is_subclass(str)
            and not (name_type.nullable or name_type.is_list)
        )
        if is_named and removal_field not in field_types:
            fields[name] = removal_field
    return fields


@cache
def build_changes_model(state: type[State]) -> Any:
    """Return the model of a correction to `state`, in which every field is optional."""

    class StateChanges(Model):
        @model_validator(mode="before")
        @classmethod
        def _expand_shorthand(cls, changes: Any) -> Any:
            return state.expand_changes(changes) if isinstance(changes, dict) else changes

    fields: dict[str, Any] = {}
    for name, field in state.model_fields.items():
        annotation = field.rebuild_annotation()
        removal_field = get_removal_fields(state).get(field.alias or name)
        description = f"The new `{field.alias}`."
        if removal_field:
            description = "The items to add or replace, matched by name. Others are kept."
        fields[name] = (annotation | None, Field(None, description=description))
        if removal_field:
            max_length = get_field_types(state)[field.alias or name].maximum
            names = Annotated[tuple[Name, ...], Field(max_length=max_length)]
            fields[to_snake(removal_field)] = (
                Annotated[names | None, Since(4, "sessions")],
                Field(None, alias=removal_field, description="The names of the items to remove."),
            )
    description = f"The fields of a stored {state.__name__} to change. Others are kept."
    return derive_model(f"{state.__name__}Changes", StateChanges, description, fields)


def build_character_model(systems: Iterable[RuleSystem], base: type[Model] = BaseCharacter) -> Any:
    """Return `base` extended with an optional field for each state of `systems`."""
    description = "The state for the rule system `{id}`."
    return _add_state_fields("SessionCharacter", base, systems, lambda state: state, description)


def build_correction_model(
    systems: Iterable[RuleSystem], base: type[Model] = BaseCorrection
) -> Any:
    """Return `base` extended with an optional field of changes for each state of `systems`."""
    description = "Changes to the {state}, which is added if the character has none."
    return _add_state_fields("CorrectionInput", base, systems, build_changes_model, description)


def _add_state_fields(
    name: str,
    base: type[Model],
    systems: Iterable[RuleSystem],
    get_field_type: Callable[[type[State]], Any],
    template: str,
) -> Any:
    fields = {}
    for system in systems:
        for state, type_info in system.states.items():
            annotation = get_field_type(type_info.item_type) | None
            if type_info.since or system.id not in FORMAT_1_SYSTEMS:
                annotation = Annotated[
                    annotation, Since(type_info.since.version if type_info.since else 1, system.id)
                ]
            description = template.format(id=system.id, state=state)
            fields[to_snake(state)] = (
                annotation,
                Field(None, alias=state, description=description),
            )
    return derive_model(name, base, base.__doc__, fields) if fields else base


SessionCharacter: Any = build_character_model(SYSTEMS)
CorrectionInput: Any = build_correction_model(SYSTEMS)
