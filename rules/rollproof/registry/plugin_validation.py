"""Load-time validation of plug-ins: their models, examples, hints and name conflicts.

An invalid plug-in raises `RulebookError` at startup, before it can affect a session.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from enum import Enum
from importlib.resources import files
from typing import Any

from rollproof.core.character_slots import make_states_optional
from rollproof.core.errors import ErrorCode, Refusal
from rollproof.core.models import Action, Model, State
from rollproof.core.odds import CountChance, Exact
from rollproof.core.rolls import Roll, RollPurpose
from rollproof.core.rule_system import Operation, RulebookError, RuleSystem
from rollproof.core.text import find_closest_matches
from rollproof.core.type_info import (
    get_field_types,
    get_state_field_name,
    iter_fields,
    iter_nested_types,
)
from rollproof.core.validation import validate
from rollproof.dice.sources import SeededDice
from rollproof.registry.built_in_systems import SYSTEMS
from rollproof.registry.character_models import BaseCharacter, BaseCorrection, build_changes_model


def list_operations(system: RuleSystem) -> list[Any]:
    """Return the actions, odds queries and look-ups of `system`."""
    return [*system.actions, *system.odds, *system.look_ups]


def _list_signed_types(system: RuleSystem) -> list[Any]:
    types = [model for action in system.actions for model in (action.input, action.outcome)]
    return [*types, *(type_info.item_type for type_info in system.states.values())]


def _is_subclass(candidate: object, base: type) -> bool:
    return isinstance(candidate, type) and issubclass(candidate, base)


@contextmanager
def wrap_plugin_errors(system: RuleSystem) -> Iterator[None]:
    """Convert any exception in the block to a `RulebookError` that names `system`."""
    try:
        yield
    except Exception as error:
        raise build_plugin_error(
            system, f"cannot be used. {type(error).__name__}: {error}"
        ) from error


def build_plugin_error(system: RuleSystem, problem: str) -> RulebookError:
    """Return a `RulebookError` whose message names `system` and continues with `problem`."""
    return RulebookError(f'The rule system "{system.id}" {problem}')


def validate_plugin(system: RuleSystem, states: Mapping[str, type[State]]) -> None:
    """Raise `RulebookError` at the first problem in the declaration of `system`.

    `states` has the states of every loaded system, since an action may use another system's.
    """
    with wrap_plugin_errors(system):
        problem = next(_find_declaration_problems(system, states), None)
    if problem:
        raise build_plugin_error(system, f"cannot be used. {problem}")


def _find_declaration_problems(
    system: RuleSystem, states: Mapping[str, type[State]]
) -> Iterator[str]:
    own_states = {type_info.item_type for type_info in system.states.values()}
    for name, type_info in system.states.items():
        if not type_info.is_subclass(State):
            yield f"Its state, {type_info.item_type.__name__}, must be a State."
        if type_info.since and type_info.since.version > system.version:
            yield f"Its state {name} is marked with a version above the system's."
    # A model reused from another system has that system's version numbers.
    built_in_types = [model for built_in in SYSTEMS for model in _list_signed_types(built_in)]
    reused_types = set(iter_nested_types(*built_in_types, *(set(states.values()) - own_states)))
    own_types = (
        model
        for model in iter_nested_types(*_list_signed_types(system))
        if model not in reused_types
    )
    yield from _find_type_problems(own_types, system.version)
    yield from _find_nullable_field_problems(
        iter_nested_types(*own_states, *(operation.input for operation in list_operations(system)))
    )
    for action in system.actions:
        yield from _find_action_problems(action, system.version)
        yield from _find_character_slot_problems(action.input, action.outcome, states)
    yield from _find_ui_hint_problems(system)
    operations = {operation.name: operation for operation in list_operations(system)}
    for name, example in system.examples.items():
        if name not in operations:
            yield f"It has an example for {name}, but no such operation."
        try:
            validated_input = validate(operations[name].input, example, "input")
            if isinstance(operations[name], Operation):
                yield from _find_example_play_problems(operations[name], validated_input, system)
        except Refusal as refusal:
            yield f"In the example for {name}, {refusal.message}"


def _find_ui_hint_problems(system: RuleSystem) -> Iterator[str]:
    result_types = [odds.answer for odds in system.odds]
    models = [
        nested_type
        for nested_type in iter_nested_types(*_list_signed_types(system), *result_types)
        if _is_subclass(nested_type, Model)
    ]
    valid_keys = {action.name for action in system.actions}
    for model in models:
        for base in (parent for parent in model.__mro__ if _is_subclass(parent, Model)):
            valid_keys |= {
                base.__name__,
                *(f"{base.__name__}.{name}" for name in get_field_types(base)),
            }
    for key in system.hints.keys() - valid_keys:
        closest = find_closest_matches(key, valid_keys, 1)[0]
        yield f'It has a hint for "{key}", which it lacks. Did you mean "{closest}"?'


def _find_example_play_problems(
    action: Operation[Any, Any], action_input: Model, system: RuleSystem
) -> Iterator[str]:
    declared_purposes = {
        *RollPurpose,
        *(name for owner in (*SYSTEMS, system) for name in owner.purposes),
    }
    for roll in action.play(action_input, SeededDice(action.name)).rolls:
        if roll.purpose not in declared_purposes:
            yield f"{action.name} rolls for {roll.purpose}. Add it to the system's purposes."


def _find_type_problems(types: Iterable[Any], version: int) -> Iterator[str]:
    for model in (candidate for candidate in types if _is_subclass(candidate, Model)):
        for name, field, type_info in iter_fields(model):
            field_name = f"{model.__name__}.{name}"
            if not (
                type_info.item_type in (int, str, bool)
                or type_info.model
                or type_info.is_subclass(Enum)
            ):
                yield (
                    f"{field_name} cannot go into a receipt. Use an int, a str, a bool, an enum,"
                    " a model, or a tuple of one of them."
                )
            if type_info.since and (field.is_required() or field.default_factory):
                yield f"{field_name} is marked Since, so it needs a constant default."
            versions = [
                marker.version for marker in (*type_info.widenings, type_info.since) if marker
            ]
            if max(versions, default=1) > version:
                yield f"{field_name} is marked with a version above the system's version {version}."


def _find_nullable_field_problems(types: Iterable[Any]) -> Iterator[str]:
    """Yield nullable fields whose default is not None, since null always means "omitted"."""
    for model in (candidate for candidate in types if _is_subclass(candidate, Model)):
        for name, field, type_info in iter_fields(model):
            if type_info.nullable and field.default is not None:
                yield f"{model.__name__}.{name} can be null, so its default must be None."


def _find_action_problems(action: Operation[Any, Any], version: int) -> Iterator[str]:
    if getattr(action.input, "most_dice", Action.most_dice) is Action.most_dice:
        yield f"{action.input.__name__} must be an Action, with the property most_dice."
    if action.since > version or any(last_version >= version for last_version in action.earlier):
        yield f"{action.name} has a `since` or an `earlier` that does not fit version {version}."


def _find_character_slot_problems(
    input_model: type[Model], outcome: type[Model] | None, states: Mapping[str, type[State]]
) -> Iterator[str]:
    """Yield the problems with the character slots of `input_model`.

    A verifier without the rules recognizes a state as an object that is at the same path in the
    input and the outcome.
    """
    input_types, outcome_types = (
        get_field_types(input_model),
        get_field_types(outcome) if outcome else {},
    )
    if (
        sum(
            type_info.is_subclass(State) and not type_info.is_read_only
            for type_info in input_types.values()
        )
        > 1
    ):
        yield f"{input_model.__name__} has two states. Give each character a model of their own."
    for name, type_info in input_types.items():
        field_name, outcome_type = f"{input_model.__name__}.{name}", outcome_types.get(name)
        if type_info.is_subclass(State):
            role = get_state_field_name(type_info.item_type)
            belongs_to_by = type_info.is_read_only and name == f"by{type_info.item_type.__name__}"
            is_well_named = (
                "by" in input_types
                if belongs_to_by
                else name == role and "character" in input_types
            )
            if (
                states.get(role) is not type_info.item_type
                or type_info.is_list
                or not is_well_named
            ):
                yield f"{field_name} must be a system's state, named after it, beside `character`."
            if type_info.is_read_only and outcome_type:
                yield f"{field_name} is read-only, so it cannot be in the outcome."
            if not type_info.is_read_only and (
                not outcome_type or outcome_type.item_type is not type_info.item_type
            ):
                yield f"{field_name} must be in the outcome, at the same path."
        elif name in states:
            yield f"{field_name} has the name of a state. Rename it."
        elif not type_info.model:
            continue
        elif "character" in get_field_types(type_info.model):
            has_same_shape = outcome_type and outcome_type.is_list == type_info.is_list
            yield from _find_character_slot_problems(
                type_info.model,
                outcome_type.model if outcome_type and has_same_shape else None,
                states,
            )
        elif any(
            nested_type in states.values() for nested_type in iter_nested_types(type_info.model)
        ):
            yield f"{field_name} holds a state. Give that model a `character`."
        elif (
            outcome_type
            and outcome_type.model
            and get_field_types(type_info.model).keys() & get_field_types(outcome_type.model)
        ):
            yield f"{field_name} is also in the outcome, which only a state may be. Rename one."


RESERVED_NAMES = files(__package__).joinpath("reserved.txt").read_text("utf-8").split()
"""The service's own operations, commands and types. scripts/reference.py writes the list."""

_NAME_PATTERNS = {
    "id": ("[a-z][a-z0-9]*(-[a-z0-9]+)*", "lower case with hyphens"),
    "operation": ("[a-z][A-Za-z0-9]*", "camelCase"),
    "house rule": ("[a-z][A-Za-z0-9]*", "camelCase"),
    "state": ("[a-z][A-Za-z0-9]*", "CamelCase, as a class"),
}


def check_name_conflicts(built_in: Sequence[RuleSystem], plug_ins: Sequence[RuleSystem]) -> None:
    """Raise `RulebookError` if a name in `plug_ins` is malformed or already in use.

    A name may conflict with `built_in`, with another plug-in, or with the service.
    """
    reserved = [
        ("state", name)
        for name in (*get_field_types(BaseCharacter), *get_field_types(BaseCorrection))
    ]
    reserved += [("operation", name) for name in RESERVED_NAMES]
    owners: dict[tuple[str, object], str] = dict.fromkeys(reserved, "Rollproof itself")
    owners |= {
        name: _format_system_name(system)
        for system in built_in
        for name in _iter_declared_names(system)
    }
    for system in plug_ins:
        with wrap_plugin_errors(system):
            names = list(_iter_declared_names(system))
        for category, name in names:
            pattern, convention = _NAME_PATTERNS.get(category, (".*", ""))
            if not re.fullmatch(pattern, str(name)):
                raise build_plugin_error(
                    system, f'has the {category} "{name}". Spell it in {convention}.'
                )
            if owner := owners.get((category, name)):
                display_name = getattr(name, "__name__", name)
                raise build_plugin_error(
                    system, f'has the {category} "{display_name}", as {owner} does. Rename one.'
                )
            owners[category, name] = _format_system_name(system)


def _format_system_name(system: RuleSystem) -> str:
    return f'the rule system "{system.id}"'


def _iter_declared_names(system: RuleSystem) -> Iterator[tuple[str, object]]:
    yield "id", system.id
    yield from (("state", name) for name in system.states)
    yield from (("operation", operation.name) for operation in list_operations(system))
    yield from (("operation", query.command.name) for query in system.look_ups if query.command)
    yield from (("action input", action.input) for action in system.actions)
    yield from (("house rule", rule.name) for rule in system.house_rules)


def check_type_name_conflicts(systems: Sequence[RuleSystem]) -> None:
    """Raise `RulebookError` if a GraphQL type name in `systems` is duplicated or reserved."""
    declarations: dict[str, tuple[object, str]] = {}
    for system in systems:
        for name, schema_type in iter_schema_types(system):
            is_reserved = name in RESERVED_NAMES and not is_shared_type(schema_type)
            first_type, owner = (
                (None, "Rollproof") if is_reserved else declarations.get(name, (schema_type, ""))
            )
            if first_type != schema_type:
                raise build_plugin_error(
                    system, f'has the type "{name}", as {owner} does. Rename one.'
                )
            declarations.setdefault(name, (schema_type, _format_system_name(system)))


def is_shared_type(schema_type: Any) -> bool:
    """Return True if `schema_type` is a core type that any system may use, such as `Roll`."""
    return schema_type in (Roll, RollPurpose, ErrorCode, Exact, CountChance)


def iter_schema_types(system: RuleSystem) -> Iterator[tuple[str, object]]:
    """Yield the GraphQL name and the class of each model and enum in `system`."""
    states: list[Any] = [type_info.item_type for type_info in system.states.values()]
    inputs: list[Any] = [action.input for action in system.actions]
    inputs += [query.input for query in system.odds]
    input_types: list[Any] = [make_states_optional(model) for model in inputs]
    arguments: list[Any] = [look_up.input for look_up in system.look_ups]
    input_types += [
        type_info.item_type for model in arguments for type_info in get_field_types(model).values()
    ]
    input_types += [build_changes_model(model) for model in states]
    for schema_type in iter_nested_types(*input_types, *states):
        if issubclass(schema_type, Model):
            yield schema_type.__name__.removesuffix("Input") + "Input", schema_type
        elif issubclass(schema_type, Enum):
            yield schema_type.__name__, schema_type
    outcomes = [action.outcome for action in system.actions]
    result_types = [query.answer for query in (*system.odds, *system.look_ups)]
    for schema_type in iter_nested_types(*outcomes, *result_types, *states):
        if issubclass(schema_type, Model | Enum):
            yield schema_type.__name__, schema_type
    for schema_type in outcomes:
        yield schema_type.__name__.removesuffix("Outcome") + "Payload", ("payload", schema_type)
