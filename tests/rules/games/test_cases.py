"""Runs each case of tests/fixtures/rules.json through the library."""

from rollproof import ACTIONS, Refusal, ScriptedDice, play, validate
from tests.helpers.cases import check_payload, load_cases, parametrize_cases


@parametrize_cases(load_cases("rules"))
def test_rule_case(case):
    try:
        action = validate(ACTIONS[case["operation"]].input, case["input"])
        result = play(action, ScriptedDice(case["faces"]))
    except Refusal as refusal:
        payload = {"errors": [error.as_output() for error in refusal.errors]}
    else:
        rolls = [roll.as_output() for roll in result.rolls]
        payload = {"outcome": result.outcome.as_output(), "rolls": rolls, "summary": result.summary}
    check_payload(case, payload)
