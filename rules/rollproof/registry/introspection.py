"""The query `ruleSystems`: metadata from which a UI builds each system's forms and cards."""

import re
from collections.abc import Mapping
from enum import Enum, StrEnum
from functools import cache
from inspect import getdoc
from typing import Any

import orjson
from pydantic.fields import FieldInfo
from pydantic_core import to_jsonable_python

from rollproof.core.models import Model, State
from rollproof.core.odds import Exact
from rollproof.core.rule_system import Hint, Operation, RuleSystem
from rollproof.core.type_info import TypeInfo, get_type_info, iter_fields, iter_nested_types
from rollproof.registry.rulebook import SESSIONS, Rulebook


class DescribedKind(StrEnum):
    """A field's kind. CHARACTER, TARGET and BY name a character. A session supplies a STATE."""

    NUMBER = "NUMBER"
    TEXT = "TEXT"
    FLAG = "FLAG"
    CHOICE = "CHOICE"
    PART = "PART"
    EXACT = "EXACT"
    CHARACTER = "CHARACTER"
    TARGET = "TARGET"
    BY = "BY"
    STATE = "STATE"
    READ_STATE = "READ_STATE"


class DescribedField(Model):
    """A field of a state, an input or a result."""

    name: str
    """Its name in the API."""
    title: str
    """Its label."""
    kind: DescribedKind
    """The kind of its value, or of each list item."""
    type: str | None
    """For a PART or a state, its name among `types`."""
    is_list: bool
    """Whether it holds a list."""
    required: bool
    """Whether it has no default."""
    nullable: bool
    """Whether it may be null."""
    least: int | None
    """The lower bound of a number, or of the length of a string or a list."""
    most: int | None
    """The upper bound."""
    choices: tuple[str, ...]
    """The values of a choice."""
    implied: bool
    """Whether its value in a receipt may differ from the request."""
    hint: str
    """Its `default` and its UI hints, as JSON."""


class DescribedType(Model):
    """A state, an input, a result, or an object nested in one."""

    name: str
    """Its class's name."""
    title: str
    """Its heading."""
    about: str | None
    """A line of help."""
    fields: tuple[DescribedField, ...]
    """In display order."""


class DescribedAction(Model):
    """An action."""

    name: str
    """The mutation."""
    title: str
    """The label of its tab."""
    button: str
    """The label of its button."""
    about: str | None
    """A line of help."""
    input: str
    """The type of its input."""
    outcome: str
    """The type of its outcome."""
    odds: str | None
    """The query for its odds."""
    answer: str | None
    """The type of those odds."""


class DescribedState(Model):
    """A state that a character may have."""

    name: str
    """The character's field."""
    type: str
    """Its type."""


class DescribedSystem(Model):
    """A rule system."""

    id: str
    """Its name in receipts."""
    title: str
    """Its display name."""
    states: tuple[DescribedState, ...]
    """Its character states."""
    actions: tuple[DescribedAction, ...]
    """Its actions."""
    house_rules: tuple[str, ...]
    """Its fields of `setHouseRules`."""


class RuleSystems(Model):
    """A server's rule systems."""

    systems: tuple[DescribedSystem, ...]
    """The rule systems."""
    types: tuple[DescribedType, ...]
    """The types that they reference."""


_NO_HINT = Hint()
_SCALAR_KINDS = {bool: DescribedKind.FLAG, str: DescribedKind.TEXT, Exact: DescribedKind.EXACT}


@cache
def describe_rule_systems(rulebook: Rulebook) -> RuleSystems:
    """Return the metadata of every game in `rulebook`, and of the types that they use."""
    systems = [system for system in rulebook.systems.values() if system is not SESSIONS]
    roots = [
        nested_type
        for action in rulebook.actions.values()
        for nested_type in (action.input, action.outcome)
    ]
    roots += [*rulebook.states.values(), *(odds.answer for odds in rulebook.odds.values())]
    models = [
        nested_type
        for nested_type in iter_nested_types(*roots)
        if issubclass(nested_type, Model) and nested_type is not Exact
    ]
    hints: dict[str, Hint] = {}
    for system in systems:
        # A system that reuses another's model cannot override its hints.
        hints |= {key: hint for key, hint in system.hints.items() if key not in hints}
    return RuleSystems(
        systems=tuple(_describe_system(system, rulebook) for system in systems),
        types=tuple(_describe_type(model, hints) for model in models),
    )


def humanize_name(name: str) -> str:
    """Return `name` as a label: "pushYourLuck" becomes "Push your luck"."""
    return re.sub("(?<=[a-z0-9])(?=[A-Z])|-", " ", name).capitalize()


def _describe_system(system: RuleSystem, rulebook: Rulebook) -> DescribedSystem:
    return DescribedSystem(
        id=system.id,
        title=system.title or humanize_name(system.id),
        states=tuple(
            DescribedState(name=name, type=type_info.item_type.__name__)
            for name, type_info in system.states.items()
        ),
        actions=tuple(_describe_action(action, system, rulebook) for action in system.actions),
        house_rules=tuple(rule.name for rule in system.house_rules),
    )


def _describe_action(
    action: Operation[Any, Any], system: RuleSystem, rulebook: Rulebook
) -> DescribedAction:
    hint = system.hints.get(action.name, _NO_HINT)
    odds = next((query for query in rulebook.odds.values() if query.input is action.input), None)
    title = hint.title or humanize_name(action.name)
    return DescribedAction(
        name=action.name,
        title=title,
        button=hint.button or title,
        about=hint.about if action.name in system.hints else _get_docstring_summary(action.resolve),
        input=action.input.__name__,
        outcome=action.outcome.__name__,
        odds=odds.name if odds else None,
        answer=get_type_info(odds.answer).item_type.__name__ if odds else None,
    )


def _get_docstring_summary(documented: object) -> str | None:
    return (getdoc(documented) or "").partition("\n")[0] or None if documented.__doc__ else None


def _describe_type(model: type[Model], hints: Mapping[str, Hint]) -> DescribedType:
    def find_hint_key(name: str) -> str:
        keys = (f"{base.__name__}.{name}" for base in model.__mro__)
        return next((key for key in keys if key in hints), "")

    order = {key: index for index, key in enumerate(hints)}
    fields = sorted(
        iter_fields(model), key=lambda field: order.get(find_hint_key(field[0]), len(order))
    )
    hint = hints.get(model.__name__, _NO_HINT)
    return DescribedType(
        name=model.__name__,
        title=hint.title or humanize_name(model.__name__.removesuffix("Input")),
        about=hint.about or (_get_docstring_summary(model) if issubclass(model, State) else None),
        fields=tuple(
            _describe_field(*field, hints.get(find_hint_key(field[0]), _NO_HINT))
            for field in fields
        ),
    )


def _describe_field(name: str, field: FieldInfo, type_info: TypeInfo, hint: Hint) -> DescribedField:
    hints = {key: value for key, value in vars(hint).items() if value != getattr(_NO_HINT, key)}
    if not (field.is_required() or field.default_factory or field.default is None):
        hints["default"] = field.default
    hints["outOf"] = hints.pop("out_of", None)
    hints = {key: value for key, value in hints.items() if value is not None and key != "title"}
    return DescribedField(
        name=name,
        title=hint.title or humanize_name(name),
        kind=_get_field_kind(name, type_info),
        type=type_info.model.__name__ if type_info.model else None,
        is_list=type_info.is_list,
        required=field.is_required(),
        nullable=type_info.nullable,
        least=type_info.minimum,
        most=type_info.maximum,
        choices=tuple(str(member.value) for member in type_info.item_type)
        if type_info.is_subclass(Enum)
        else (),
        implied=bool(type_info.implied),
        hint=orjson.dumps(to_jsonable_python(hints)).decode(),
    )


def _get_field_kind(name: str, type_info: TypeInfo) -> DescribedKind:
    if name == "character":
        return DescribedKind.TARGET if type_info.is_target else DescribedKind.CHARACTER
    if name == "by":
        return DescribedKind.BY
    if type_info.is_subclass(State):
        return DescribedKind.READ_STATE if type_info.is_read_only else DescribedKind.STATE
    if type_info.is_subclass(Enum):
        return DescribedKind.CHOICE
    return _SCALAR_KINDS.get(
        type_info.item_type, DescribedKind.PART if type_info.model else DescribedKind.NUMBER
    )
