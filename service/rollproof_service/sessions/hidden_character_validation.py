"""Validating a player's action on a hidden character, from public data alone.

The rule runs without dice, on an input from which every hidden state is deleted. An error that it
raises before it tries to read one holds for any hidden state, so the player may see it.
"""

from copy import deepcopy
from dataclasses import replace
from typing import Any

from pydantic.alias_generators import to_snake

from rollproof.core.character_slots import (
    find_character_references,
    find_character_slots,
    find_read_only_slots,
    make_states_optional,
)
from rollproof.core.errors import ErrorCode, Refusal
from rollproof.core.models import Json, Model
from rollproof.core.rule_system import Operation
from rollproof.core.validation import validate
from rollproof.dice.sources import ScriptedDice
from rollproof.sessions.state import SessionState


def validate_without_hidden_states(
    operation: Operation[Any, Any], action_input: Json, state: SessionState, actor: str
) -> None:
    """Raise `Refusal` if public data in `state` is enough to reject `actor`'s `action_input`.

    The result depends on no hidden state, not even on whether a hidden character has one.
    """
    model, action_input = operation.input, deepcopy(action_input)
    public_state = _blank_hidden_states(state, model, action_input)
    public_state.inject_states(model, action_input)
    public_state.check_characters_can_act(actor, model, action_input, skip_hidden=True)
    try:
        operation.resolve(_build_public_action(public_state, model, action_input), ScriptedDice(()))
    except Refusal as refusal:
        if refusal.code is not ErrorCode.FACES_MISMATCH:
            raise
    except Exception:
        return  # The rule tried to read a hidden state, or has a bug that the real run will log.


def _blank_hidden_states(
    state: SessionState, model: type[Model], action_input: Json
) -> SessionState:
    """Return `state` with an empty object for each state of the action's hidden characters."""
    blank_states: Json = {role: {} for role in state.rulebook.states}
    blanked = {
        fields[key]: state.characters[fields[key]] | blank_states
        for fields, key in find_character_references(model, action_input)
        if state.is_hidden(fields[key])
    }
    return replace(state, characters={**state.characters, **blanked})


def _build_public_action(state: SessionState, model: type[Model], action_input: Json) -> Model:
    """Return the action with display names, on which reading a hidden state is an error."""
    hidden_fields = [
        (slot.path, slot.fields, slot.role)
        for slot in find_character_slots(model, action_input)
        if slot.role and state.is_hidden(slot.character)
    ] + [
        (slot.path, slot.fields, slot.name)
        for slot in find_read_only_slots(model, action_input)
        if state.is_hidden(slot.character)
    ]
    for _, fields, name in hidden_fields:
        fields.pop(name, None)
    for fields, key in find_character_references(model, action_input):
        fields[key] = state.characters[fields[key]]["name"] or fields[key]
    action = validate(make_states_optional(model), action_input, "input")
    for path, _, name in hidden_fields:
        part: Any = action
        for step in path:
            part = part[step] if isinstance(step, int) else getattr(part, to_snake(step))
        # None would tell the rule that the state is absent. This makes a read raise AttributeError.
        del part.__dict__[to_snake(name)]
    return action
