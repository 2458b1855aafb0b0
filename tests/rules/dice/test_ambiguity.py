"""Ambiguous notation is rejected, and notation with one meaning is accepted even if redundant."""

import json
from pathlib import Path

import pytest

from rollproof import (
    KeySet,
    Refusal,
    RollInput,
    ScriptedDice,
    SeededDice,
    play,
    roll_odds,
    validate,
    verify_receipt,
)
from rollproof.dice.system import DICE_NOTATION
from rollproof.receipts.claims import decode_unverified_claims
from tests.helpers.servers import KEY

[ROLL_DICE] = DICE_NOTATION.actions


def parse_input(notation, **fields):
    return validate(RollInput, {"notation": notation, **fields})


@pytest.mark.parametrize(
    "notation",
    [
        *["1d20cs=20+5", "1d20cs=20", "1D20 CS = 1", "2d20kh1cs=20+5", "2d10cs=10+4"],
        *["1d20cs>=19+5", "2d20kl1cs<=1+1d4", "1d100cs<=5-10", "1d20cs=20cf=1+5", "1d20cs20"],
    ],
)
def test_critical_range_needs_dialect(notation):
    with pytest.raises(Refusal, match="dialect"):
        play(parse_input(notation), SeededDice("a"))
    with pytest.raises(Refusal, match="dialect"):
        roll_odds(parse_input(notation))


def test_pool_counts_equal_faces():
    assert play(parse_input("3d6cs=4"), ScriptedDice([4, 6, 4])).outcome.total == 2


@pytest.mark.parametrize(
    ("notation", "dialect", "total"),
    [
        ("1d20cs=20+5", "ROLL20", 17),
        ("1d20cs=20+5", "FOUNDRY", 5),
        ("1d20cs<=12", None, 1),
        ("1d12cs>=8+1", None, 2),
        ("1d20cs>=10+0d20cs>=10", None, 1),
    ],
)
def test_unambiguous_success_count(notation, dialect, total):
    assert play(parse_input(notation, dialect=dialect), ScriptedDice([12])).outcome.total == total


@pytest.mark.parametrize(
    ("notation", "equivalent"),
    {
        **dict.fromkeys(["1d20kh1", "1d20kl", "1d20k1", "1d20max25", "1d20 min 1"], "1d20"),
        **dict.fromkeys(["3d6kl3", "3d6kh5", "3d6dl0", "3d6dh0", "3d6ro7", "3d6rr0"], "3d6"),
        **dict.fromkeys(["3d6x>=7", "3d6min1", "3d6max6", "3d6 min 1", "3d6max18"], "3d6"),
        **dict.fromkeys(["{1d6,1d8}kh2", "{1d6,1d8}kh3", "{1d6,1d8}dl0"], "1d6+1d8"),
        **dict.fromkeys(["2d6xokh4", "2d6xodl0"], "2d6xo"),
        **dict.fromkeys(["max(1d6,8)", "1d6min8", "1d6cs>=7+8", "1d6cs<=6+7"], "1d6*0+8"),
    }.items(),
)
def test_redundant_notation_is_accepted(notation, equivalent):
    rolls = [parse_input(notation), parse_input(equivalent)]
    actual, expected = [play(roll, SeededDice("a")) for roll in rolls]
    assert (actual.rolls, actual.outcome.total) == (expected.rolls, expected.outcome.total)
    assert roll_odds(rolls[0]).totals == roll_odds(rolls[1]).totals


def test_foundry_zero_drop_is_rejected():
    with pytest.raises(Refusal, match="FOUNDRY"):
        parse_input("4d6dl0", dialect="FOUNDRY")


def test_false_and_zero_are_accepted(server):
    roll = {"notation": "1d20", "against": 0, "variables": [{"name": "unused", "value": 0}]}
    assert server.post_ok("roll-dice", input=roll, secret=False)["outcome"]["success"] is True


@pytest.mark.parametrize(
    ("roll", "version"),
    [
        ({"notation": "1d20kh1"}, 1),
        ({"notation": "6d10cs>=8"}, 3),
        ({"notation": "1d20kh1", "dialect": "FOUNDRY"}, 3),
        ({"notation": "1d20kh1", "against": 10}, 4),
        ({"notation": "3d6cs>=7"}, 4),
        ({"notation": "3d6kh5"}, 4),
    ],
)
def test_receipt_states_minimum_version(server, roll, version):
    token = server.post_ok("roll-dice", input=roll)["receipt"]["token"]
    assert decode_unverified_claims(token)["rules"] == version
    assert verify_receipt(token, KEY.public).valid


@pytest.mark.parametrize("notation", ["3d6kh5", "1d20kh1", "2d6 min 1", "2d6 max 8"])
def test_version_3_keeps_its_rejections(notation):
    """A `refuseCall` entry verifies only if the rule of its version rejects the call."""
    with pytest.raises(Refusal):
        ROLL_DICE.earlier[3](parse_input(notation), SeededDice("a"))


def test_version_3_receipts_replay():
    """Release 0.3.0 signed these receipts, with notation that needs a dialect in version 4."""
    fixture = json.loads(Path(__file__).with_name("receipts-0.3.0.json").read_text())
    keys = KeySet.from_jwks(fixture["keys"])
    problems = [verify_receipt(token, keys).problems for token in fixture["receipts"]]
    assert (len(problems), any(problems)) == (3, False)
