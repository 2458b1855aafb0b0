"""The dice sources: test vectors, uniformity and scripted faces."""

from collections import Counter
from math import sqrt

import pytest

from rollproof import Refusal, RollInput, RollPurpose, ScriptedDice, SeededDice, ServerDice, play
from tests.helpers.cases import load_cases


@pytest.mark.parametrize("vector", load_cases("dice-vectors"))
def test_dice_vector(vector):
    if "seed" in vector:
        dice = SeededDice(vector["seed"])
    else:
        dice = ServerDice(bytes.fromhex(vector["serverSeed"]), vector.get("requestId"))
    assert dice.key.hex() == vector["key"]
    assert [dice.roll(sides, RollPurpose.DICE) for sides in vector["sides"]] == vector["faces"]


def is_uniform(faces, sides):
    """Return True if `faces` pass a chi-square test at p = 0.001 (Wilson-Hilferty bound)."""
    counts, expected, degrees = Counter(faces), len(faces) / sides, sides - 1
    chi_square = sum((counts[face] - expected) ** 2 / expected for face in range(1, sides + 1))
    return chi_square < degrees * (1 - 2 / (9 * degrees) + 3.09 * sqrt(2 / (9 * degrees))) ** 3


@pytest.mark.parametrize("sides", [2, 3, 4, 6, 8, 10, 12, 20, 100, 1000])
def test_faces_are_uniform(sides):
    streams = [SeededDice(f"fair/{seed}") for seed in range(2_000)]
    faces = [dice.next_face(sides, RollPurpose.DICE) for dice in streams for _ in range(20)]
    assert is_uniform(faces, sides)
    assert not is_uniform(faces + [1] * (900 // int(sqrt(sides)) + 200), sides)


@pytest.mark.parametrize(
    ("faces", "message"),
    [
        ([3], "roll a d8 for DICE"),
        ([3, 9], "Face 2 is for a d8, rolled for DICE"),
        ([0, 1], "Face 1 is for a d6"),
        ([3, 3, 3], "remove the 1 face left over"),
    ],
)
def test_mismatch_names_expected_die(faces, message):
    with pytest.raises(Refusal, match=message) as raised:
        play(RollInput(notation="d6+d8"), ScriptedDice(faces))
    assert raised.value.code == "FACES_MISMATCH"


def test_dice_limit_is_per_action():
    dice = SeededDice("campaign")
    play(RollInput(notation="1000d6"), dice)
    later = play(RollInput(notation="100d2!"), dice)
    assert 100 < len(later.rolls) == len(dice.rolls) - 1000
