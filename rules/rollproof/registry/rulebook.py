"""`Rulebook`, the registry of rule systems, with plug-in discovery and `play`.

Reading entry points in `installed` is the library's only access to its environment.
"""

from collections.abc import Iterable, Mapping
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import Any

from rollproof.core.errors import ErrorCode
from rollproof.core.models import Action, Json, Model, State
from rollproof.core.rolls import Dice, RollPurpose
from rollproof.core.rule_system import (
    Operation,
    Question,
    Result,
    RulebookError,
    RuleSystem,
)
from rollproof.core.type_info import iter_nested_types
from rollproof.dice.probability.roll_enumeration import DEFAULT_BUDGET
from rollproof.registry import character_models
from rollproof.registry.built_in_systems import SYSTEMS
from rollproof.registry.derived_odds import DerivedOdds, build_derived_odds_query, derive_odds
from rollproof.registry.plugin_validation import (
    check_name_conflicts,
    check_type_name_conflicts,
    validate_plugin,
)

SESSIONS = RuleSystem(id="sessions", version=4)
"""The pseudo-system of session management operations, which are versioned like any game."""


class Rulebook:
    """The built-in rule systems and `plug_ins`, indexed by name.

    Raises `RulebookError` if a plug-in is invalid or conflicts with another system.
    """

    def __init__(self, *plug_ins: RuleSystem) -> None:
        systems = (*SYSTEMS, *plug_ins)
        if plug_ins:
            check_name_conflicts((SESSIONS, *SYSTEMS), plug_ins)
        self.systems = {system.id: system for system in (SESSIONS, *systems)}
        self.states: Mapping[str, type[State]] = {
            name: type_info.item_type
            for system in systems
            for name, type_info in system.states.items()
        }
        self.house_rules = {rule.name: rule for system in systems for rule in system.house_rules}
        for system in plug_ins:
            validate_plugin(system, self.states)
        if plug_ins:
            check_type_name_conflicts(systems)

        self.actions = _index_by_name(system.actions for system in systems)
        self.look_ups = _index_by_name(system.look_ups for system in systems)
        explicit_odds = _index_by_name(system.odds for system in systems)
        actions_without_odds = (
            action
            for action in self.actions.values()
            if all(action.input is not query.input for query in explicit_odds.values())
        )
        used_names = {*self.actions, *self.look_ups, *explicit_odds}
        self.derived = {
            query.name: query
            for query in map(build_derived_odds_query, actions_without_odds)
            if query.name not in used_names
        }
        self.odds = {**explicit_odds, **self.derived}
        self.by_input = {action.input: action for action in self.actions.values()}
        self.error_codes = _merge_enum_values(ErrorCode, (system.error_codes for system in systems))
        self.purposes = _merge_enum_values(RollPurpose, (system.purposes for system in systems))
        self.character: Any = character_models.build_character_model(
            plug_ins, character_models.SessionCharacter
        )
        self.correction: Any = character_models.build_correction_model(
            plug_ins, character_models.CorrectionInput
        )
        # In reverse, so that a model which a later system reuses belongs to the first.
        self._owners = {
            part: system
            for system in reversed(systems)
            for part in _list_system_models_and_operations(system)
        }
        self._owners |= {part: system for system in systems for part in _list_state_models(system)}

    def get_system(self, part: object) -> RuleSystem:
        """Return the system that owns `part`, a model or an operation name, or else `SESSIONS`."""
        return self._owners.get(part, SESSIONS)

    @property
    def examples(self) -> Mapping[str, Json]:
        """An example input for each operation, by name. An odds query defaults to its action's."""
        declared = {
            name: example
            for system in self.systems.values()
            for name, example in system.examples.items()
        }
        shared = {
            name: declared[action.name]
            for name, odds in self.odds.items()
            if (action := self.by_input.get(odds.input)) and action.name in declared
        }
        return shared | declared


def _index_by_name[OperationT: (Operation[Any, Any], Question[Any])](
    groups: Iterable[Iterable[OperationT]],
) -> Mapping[str, OperationT]:
    return {operation.name: operation for operations in groups for operation in operations}


def _merge_enum_values(members: Iterable[str], groups: Iterable[Iterable[str]]) -> tuple[str, ...]:
    return tuple(dict.fromkeys([*members, *(value for values in groups for value in values)]))


def _list_state_models(system: RuleSystem) -> list[Any]:
    states = [type_info.item_type for type_info in system.states.values()]
    return [*states, *map(character_models.build_changes_model, states)]


def _list_system_models_and_operations(system: RuleSystem) -> list[object]:
    queries = [*system.odds, *system.look_ups]
    roots = [root for action in system.actions for root in (action.input, action.outcome)]
    roots += [root for query in queries for root in (query.input, query.answer)]
    roots += _list_state_models(system)
    return [
        *(operation.name for operation in system.actions),
        *(operation.name for operation in queries),
        *iter_nested_types(*roots),
    ]


BUILT_IN = Rulebook()


_FIGHTER = {"characterClass": "FIGHTER", "level": 7}

EXAMPLES: Mapping[str, Json] = {
    **BUILT_IN.examples,
    "openSession": {"characters": [{"id": "mira", "name": "Mira", "caster": {"die": "D8"}}]},
    "setCharacter": {"id": "belorgt", "name": "Belorgt", "combatant": _FIGHTER},
    "correctCharacter": {"character": "mira", "reason": "A potion", "caster": {"die": "D8"}},
    "correctedCharacter": {
        "character": {"id": "belorgt", "combatant": _FIGHTER | {"wounds": 1}},
        "combatant": {"level": 8},
    },
    "removeCharacter": {"character": "belorgt"},
    "invitePlayer": {
        "name": "Wizard player",
        "characters": ["mira"],
        "operations": ["resolveCast"],
    },
    "revokePlayer": {"name": "Wizard player"},
    "revealEntries": {"through": 0},
    "revertEntry": {"sequence": 1, "reason": "The wrong target"},
    "rotateToken": {"role": "VIEWER"},
    "closeSession": {"reason": "Dawn"},
    "registerKey": {"publicKey": "11qYAYKxCrfVS_7TyWQHOg7hcvPapiMlrwIaaPcHURo"},
    "throwDice": {"call": 1},
    "cancelCall": {"call": 1, "reason": "She has left the room"},
    "setTurns": {"order": ["mira"]},
    "addNote": {"text": "The bridge is down."},
}
"""An example input for each built-in operation, for the reference pages."""

ENTRY_POINT_GROUP = "rollproof.systems"


@cache
def installed() -> Rulebook:
    """Return the `Rulebook` of the built-in systems and every installed plug-in.

    Raises `RulebookError` if a plug-in fails to load or is invalid.
    """
    # Not done at import time: a plug-in imports rollproof, and may itself be imported first.
    plug_ins = sorted(
        entry_points(group=ENTRY_POINT_GROUP),
        key=lambda entry_point: (entry_point.name, entry_point.value),
    )
    return Rulebook(*map(_load_entry_point, plug_ins)) if plug_ins else BUILT_IN


def _load_entry_point(entry_point: EntryPoint) -> RuleSystem:
    package = f" of the package {entry_point.dist.name}" if entry_point.dist else ""
    plug_in = f'The plug-in "{entry_point.name}" ({entry_point.value}){package}'
    try:
        system = entry_point.load()
    except Exception as error:
        cause = f"{type(error).__name__}: {error}"
        raise RulebookError(f"{plug_in} failed to load. Fix or remove it. {cause}") from error
    if not isinstance(system, RuleSystem):
        raise RulebookError(f"{plug_in} must be a RuleSystem, but is a {type(system).__name__}.")
    return system


ACTIONS: Mapping[str, Operation[Any, Any]] = BUILT_IN.actions


def format_invalid_action(action: object, *, allow_class: bool = False) -> str:
    """Return the error message for an `action` that is not the input of an installed action.

    `allow_class` is whether the input's class would be valid too.
    """
    example = "CastInput or CastInput(...)" if allow_class else "CastInput(...)"
    actual = (
        f"the class {action.__name__}"
        if isinstance(action, type)
        else f"a value of type {type(action).__name__}"
    )
    return f"action must be the input of an installed action, such as {example}, got {actual}."


def _get_operation_for_action_input(
    action: object, rulebook: Rulebook | None
) -> Operation[Any, Any]:
    operations = (rulebook or installed()).by_input
    try:
        return operations[type(action)]
    except KeyError:
        raise KeyError(format_invalid_action(action)) from None


def play[OutcomeT: Model](
    action: Action[OutcomeT], dice: Dice, rulebook: Rulebook | None = None
) -> Result[OutcomeT]:
    """Resolve `action` with `dice`, and return its outcome, rolls and summary.

    `rulebook` defaults to all installed systems. Raises `Refusal` if the rules reject `action`, or
    if scripted faces do not match the dice exactly.
    """
    operation = BUILT_IN.by_input.get(type(action)) or _get_operation_for_action_input(
        action, rulebook
    )
    return operation.play(action, dice)


def derived_odds(
    action: Model, rulebook: Rulebook | None = None, *, budget: int = DEFAULT_BUDGET
) -> DerivedOdds:
    """Return the distribution of each outcome field of `action`, computed from its rule.

    `rulebook` defaults to all installed systems. Raises `Refusal` if the rules reject `action`, or
    if more than `budget` runs are needed.
    """
    return derive_odds(_get_operation_for_action_input(action, rulebook), action, budget)
