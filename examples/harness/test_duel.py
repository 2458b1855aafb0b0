"""Scripted faces test one path, and seeds test many."""

from math import sqrt

import pytest

from rollproof import Combatant, ErrorCode, HitInput, Refusal, SeededDice, hit_odds, play, validate

from .duel import Duel, fight_duel

KNIGHT = validate(Combatant, {"characterClass": "FIGHTER", "level": 7})
GOBLIN = validate(Combatant, {"customTrack": [{"die": "D6", "target": 5}]})


def test_wounded_knight_wins(faces):
    # The goblin saves on a 5, the knight fails on a 1, and the goblin fails on a 4.
    assert fight_duel({"knight": KNIGHT, "goblin": GOBLIN}, faces(5, 1, 4)) == Duel(
        "knight", blows=3
    )


def test_action_returns_outcome_rolls_and_summary(faces):
    hit = play(HitInput(combatant=KNIGHT, character="Belorgt"), faces(3))
    assert hit.outcome.wounds_taken == 1
    assert [(roll.sides, roll.face) for roll in hit.rolls] == [(8, 3)]
    assert hit.summary == "Belorgt rolls 3 on a d8, needing 6: wounded, now a d6 needing 4."


def test_missing_face_names_the_die(faces):
    with pytest.raises(Refusal, match="roll a d8 for SAVE") as rejection:
        fight_duel({"knight": KNIGHT, "goblin": GOBLIN}, faces(5))
    assert rejection.value.code is ErrorCode.FACES_MISMATCH


def test_seed_reproduces_duel():
    assert fight_duel({"red": KNIGHT, "blue": KNIGHT}, SeededDice("the bridge")) == Duel(
        "red", blows=13
    )


@pytest.mark.parametrize("attempt", range(20))
def test_each_blow_rolls_one_save(dice, attempt):
    duel = fight_duel({"red": KNIGHT, "blue": KNIGHT}, dice)
    assert len(dice.rolls) == duel.blows
    assert duel.winner == ("red" if duel.blows % 2 else "blue")


def test_win_rate_matches_exact_odds(dice):
    out_probability = hit_odds(HitInput(combatant=GOBLIN)).out.value
    # The first goblin wins at once, or both miss and the duel starts over.
    expected = out_probability / (1 - (1 - out_probability) ** 2)
    duels = [fight_duel({"first": GOBLIN, "second": GOBLIN}, dice) for _ in range(4_000)]
    win_rate = sum(duel.winner == "first" for duel in duels) / len(duels)
    standard_error = sqrt(expected * (1 - expected) / len(duels))
    assert win_rate == pytest.approx(expected, abs=5 * standard_error)
