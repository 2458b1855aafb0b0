import pytest

from rollproof import HitInput, Refusal, RollInput, ScriptedDice, SeededDice, play, validate

FIGHTER = {"characterClass": "FIGHTER", "level": 7}


def roll_notation(notation, dice):
    return play(validate(RollInput, {"notation": notation}), dice).outcome


@pytest.mark.parametrize(
    ("notation", "canonical_text"),
    [
        ("+D%", "1d100"),
        ("-d4 + 0", "-1d4+0"),
        ("4 d 6 ! k h", "4d6!kh1"),
        ("007d06KL02", "7d6kl2"),
        ("２Ｄ６\u3000\u2212\u00a0１", "2d6-1"),
        ("3\u2014d1", "3-1d1"),
        ("1000d1000-1000", "1000d1000-1000"),
    ],
)
def test_canonical_text(notation, canonical_text):
    assert roll_notation(notation, SeededDice("s")).notation == canonical_text


@pytest.mark.parametrize(
    ("notation", "code", "message_part"),
    [
        ("1d6²", "INVALID_INPUT", "position 4"),
        ("1 0d6", "INVALID_INPUT", "position 3"),
        ("1d1 0", "INVALID_INPUT", "position 5"),
        ("٣d6", "INVALID_INPUT", "position 1"),
        ("4d6\u212ah3", "INVALID_INPUT", "position 4"),
        ("2d", "INVALID_INPUT", "position 3"),
        ("d6+", "INVALID_INPUT", "position 4"),
        ("1d0", "INVALID_INPUT", "position 3"),
        ("1d1!", "INVALID_INPUT", "position 4"),
        ("4d6k", "INVALID_INPUT", "position 5"),
        ("4d6kh0", "INVALID_INPUT", "position 6"),
        ("4d6kh3!", "INVALID_INPUT", "position 7"),
        ("d6\x1b[2J", "INVALID_INPUT", r"\x1b"),
        ("7", "INVALID_INPUT", "no dice"),
        ("d6-1001", "INVALID_INPUT", "position 4"),
        ("d6+1001", "LIMIT_EXCEEDED", "position 4"),
        ("d1001", "LIMIT_EXCEEDED", "position 2"),
        ("600d6+401d6", "LIMIT_EXCEEDED", "1,001 dice"),
    ],
)
def test_invalid_notation(notation, code, message_part):
    with pytest.raises(Refusal) as raised:
        roll_notation(notation, SeededDice("s"))
    assert (raised.value.code, raised.value.field) == (code, ("notation",))
    assert message_part in raised.value.message


@pytest.mark.parametrize(
    ("notation", "faces", "kept", "total"),
    [
        ("3d6kh1", [2, 5, 5], [False, True, False], 5),
        ("3d6kl2", [4, 1, 4], [True, True, False], 5),
        ("2d6!kl1", [6, 1, 5], [False, True], 5),
        ("2d6!kh1", [6, 1, 6, 2], [False, True], 8),
    ],
)
def test_keep_order_and_ties(notation, faces, kept, total):
    outcome = roll_notation(notation, ScriptedDice(faces))
    assert ([die.kept for die in outcome.terms[0].dice], outcome.total) == (kept, total)


def test_explosions_reserve_remaining_dice():
    outcome = roll_notation("2d6!+3d6", ScriptedDice([6] * 1000))
    assert [len(die.faces) for term in outcome.terms for die in term.dice] == [996, 1, 1, 1, 1]


@pytest.mark.parametrize(
    ("damage", "saves"),
    {
        "6d6": 6,
        "1d8+3": 1,
        "2d6+1d4": 3,
        "4d6kh3": 3,
        "2d6-1d4": 2,
        "3+d6!": 1,
        "200d6": 200,
        "2-12": 2,
        "2-7": 1,
        "4-14": 2,
        "1-2": 1,
        "3-18": 3,
        "2-8": 2,
        "2 – 5": 1,
        "5-8": 1,
        "3-9": 2,
        "4-8": 2,
        "3-60": 3,
        "7-21": 2,
    }.items(),
)
def test_damage_counts_dice(damage, saves):
    assert validate(HitInput, {"combatant": FIGHTER, "damage": damage}).saves == saves


@pytest.mark.parametrize(
    "damage", ["7", "0-4", "5-5", "6-2", "1-100", "1-5", "-1d6", "2+3", "1-2-3"]
)
def test_damage_without_dice_rejected(damage):
    with pytest.raises(Refusal, match="damage") as raised:
        play(validate(HitInput, {"combatant": FIGHTER, "damage": damage}), SeededDice("any"))
    assert (raised.value.code, raised.value.field[-1]) == ("INVALID_INPUT", "damage")
