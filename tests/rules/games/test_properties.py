"""Properties that hold for any valid input to an action."""

from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rollproof import (
    ACTIONS,
    Caster,
    CastInput,
    PowerDie,
    Refusal,
    ScriptedDice,
    SeededDice,
    resolve_cast,
    validate,
    verify_receipt,
)
from rollproof.core.character_slots import find_character_slots
from rollproof.core.type_info import get_field_types
from rollproof.registry.rulebook import BUILT_IN
from rollproof_service import receipt_builder
from tests.helpers.servers import KEY
from tests.helpers.slow_marker import get_example_count
from tests.helpers.strategies import INPUTS


@pytest.mark.parametrize("name", ACTIONS)
def test_rejection_or_valid_result(name):
    operation, successes = ACTIONS[name], []

    @settings(max_examples=get_example_count(120, quick=48))
    @given(INPUTS[name], st.binary(min_size=32, max_size=32))
    def check_input(fields, seed):
        action = validate(operation.input, fields)
        dice, source = receipt_builder.create_server_dice(seed, None)
        try:
            result, input_json = operation.play(action, dice), action.as_input()
            played = receipt_builder.build_action_record(
                BUILT_IN, operation, action, input_json, result, source
            )
        except Refusal as refusal:
            assert (dice.rolls, refusal.field[0]) == ([], "input")
            return
        successes.append(played)
        assert all(1 <= roll["face"] <= roll["sides"] for roll in played.rolls)
        assert len(played.rolls) <= 1000
        assert played.summary.isprintable()
        assert validate(operation.input, played.required_versions.input) == action
        for slot in find_character_slots(operation.input, played.required_versions.input):
            if slot.role:
                assert_valid_state(
                    slot.role, slot.get_object_at_slot_path(played.outcome)[slot.role]
                )
        token = receipt_builder.build_signed_payload(KEY, played, None)["receipt"]["token"]
        assert verify_receipt(token, KEY.public).problems == ()

    check_input()
    assert len(successes) >= get_example_count(20, quick=8)


def assert_valid_state(role, state):
    model = next(
        get_field_types(operation.input)[role].item_type
        for operation in ACTIONS.values()
        if role in get_field_types(operation.input)
    )
    assert validate(model, state).as_output() == state
    if role == "adventurer":
        assert all(0 <= state[pool] <= 100 for pool in ("play", "energy", "mind"))
    if role == "caster":
        assert PowerDie(state["die"]).sides <= PowerDie(state["maxDie"]).sides
    if role == "combatant" and (
        save := (combatant := validate(model, state)).condition.get_step_for_next_save(
            combatant.track
        )
    ):
        assert 2 <= save.target <= save.die.sides


@pytest.mark.parametrize(
    ("die", "worth"), {"D4": 4, "D6": 10, "D8": 18, "D10": 28, "D12": 40}.items()
)
def test_mean_worth_drops_by_cost(die, worth):
    for cost in range(1, worth + 1):
        cast, probe = CastInput(caster=Caster(die=die), cost=cost), SeededDice("probe")
        resolve_cast(cast, probe)
        faces = range(1, probe.rolls[0].sides + 1)
        after = [resolve_cast(cast, ScriptedDice([face])).caster.die.worth for face in faces]
        assert Fraction(sum(after), len(after)) == worth - cost
