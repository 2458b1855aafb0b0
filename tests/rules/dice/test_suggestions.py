"""A notation error suggests a rewrite of the user's own roll for each possible meaning."""

import re
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rollproof import Refusal, RollInput, SeededDice, play, validate
from tests.rules.odds.queries import run_query, with_seeded_examples


def roll_notation(notation):
    return play(validate(RollInput, {"notation": notation}), SeededDice("hints"))


def get_suggestions(notation):
    with pytest.raises(Refusal) as raised:
        roll_notation(notation)
    assert (raised.value.code, raised.value.field[-1]) == ("INVALID_INPUT", "notation")
    return re.findall(r'"([^"]+)"', raised.value.message.partition(" Write ")[2])


@pytest.mark.parametrize(
    ("notation", "suggestions"),
    {
        "3d6/2": ["floor(3d6/2)", "ceil(3d6/2)", "round(3d6/2)"],
        "3d6//4+1": ["floor(3d6/4)+1"],
        "4d6r2": ["4d6ro2", "4d6rr2"],
        "2d6r<=2": ["2d6ro<=2", "2d6rr<=2"],
        "2d6ro<3": ["2d6ro<=3", "2d6ro<=2"],
        "2d6x>4": ["2d6x>=4", "2d6x>=5"],
        "1d6x10": ["1d6*10"],
        "2d6x5": ["2d6*5", "2d6x=5"],
        "{2d6+1d8}kh": ["{1d6,1d6,1d8}kh1", "(2d6+1d8)"],
        "8d4kh4!": ["8d4!kh4"],
        "4d6kh3ro1": ["4d6ro1kh3"],
        "8d6 d4": ["8d6 dl4", "8d6 +d4", "8d6 *d4"],
        "max(2d6)": ["2d6kh1"],
        "2d6!5": ["2d6!>=5", "2d6x=5"],
        "4d6p": ["4d6pl", "4d6ph"],
        "3d10e8": ["3d10x=8", "3d10x>=8"],
        "2d6 max 8": ["min(2d6,8)"],
        "2d6 min 3": ["max(2d6,3)", "2d6min3"],
        "2d6max8": ["min(2d6,8)"],
        "4d6kh(2+1)": ["4d6kh3"],
        "{1d4,1d6,1d8}dl (1+1)+1": ["{1d4,1d6,1d8}dl2+1"],
        "2d6xo(5)": ["2d6xo5"],
        "2(1d6)": ["2*(1d6)"],
        "-3d6//2": ["floor(-3d6/2)"],
        "9-3d6//2*3": ["9-floor(3d6/2)*3"],
        "3d6/2*3": ["floor(3d6/2*3)", "ceil(3d6/2*3)", "round(3d6/2*3)"],
        "2d6!=5": ["2d6x=5"],
        "2d6x1d4": ["2d6*1d4"],
        "{4d6}dl1": ["4d6dl1"],
        "2d6ro1ro2": ["2d6ro<=2"],
        "1d20cs=20+5": ["1d20+5"],
        "1d20cs>19+5": ["1d20+5"],
        "6d6cs=6+1": ["6d6cs>=6+1", "6d6+1"],
        "6d6cs1": ["6d6cs<=1", "6d6"],
        "6d6cs=4+1": ["6d6+1"],
    }.items(),
)
def test_suggestion_for_each_meaning(notation, suggestions):
    assert get_suggestions(notation) == suggestions


@pytest.mark.parametrize("notation", ["3d10e8", "2d6 max 8"])
def test_odds_reject_ambiguous_notation(notation):
    with pytest.raises(Refusal, match="Write"):
        run_query("rollOdds", notation=notation)


@pytest.mark.parametrize(
    "notation",
    [
        *["4d6kh(1d4)", "4d6kh2(2)", "4d6!(5)", "4d6r(1+1)", "4d6r@low", "4d6k(2)", "4d6p1"],
        *["13 (2d8+4)", "(2d6)x+1", "max(2d6)3", "4d6min2kh3", "1d6ro1ro1"],
    ],
)
def test_no_suggestion_changes_the_roll(notation):
    with pytest.raises(Refusal) as raised:
        roll_notation(notation)
    assert not re.search(r'[Ww]rite "', raised.value.message)


def test_redundant_keep_with_variable():
    template = RollInput(notation="(@dice)d20kh1", variables=[{"name": "dice", "value": 1}])
    assert len(play(template, SeededDice("hints")).rolls) == 1


INVALID_TEMPLATES = [
    *["%s/N", "%s//N", "%srN", "%sr<=N", "%sr>=N", "%sxN", "%s x N", "%s!N", "%seN"],
    *["%s max N", "%s min N", "%s! min N", "%skhN!", "%skhNro1", "{%s}khN", "(%s)xN"],
]


def count_dice_terms(notation):
    return Counter(re.findall(r"\d+d\d+", notation))


@with_seeded_examples(300)
@given(
    st.sampled_from(INVALID_TEMPLATES),
    st.tuples(st.integers(5, 9), st.sampled_from([10, 12, 20])),
    st.integers(2, 4),
    st.sampled_from(["%s", "17+%s", "%s-11d30+13", "(%s)*19", "1d100 + %s # Axe"]),
)
def test_suggestions_preserve_dice_and_numbers(template, dice, number, context):
    notation = context % (template.replace("N", str(number)) % "{}d{}".format(*dice))
    suggestions = get_suggestions(notation)
    assert suggestions
    for suggestion in suggestions:
        roll_notation(suggestion)
        assert count_dice_terms(suggestion) == count_dice_terms(notation)
        suggested_numbers, original_numbers = (
            set(re.findall(r"\d+", text)) for text in (suggestion, notation)
        )
        assert original_numbers - {"1", str(number)} <= suggested_numbers <= original_numbers
