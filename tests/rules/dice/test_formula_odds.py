from collections import Counter
from fractions import Fraction
from math import prod

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from rollproof import Refusal, RollInput, roll_dice, roll_odds
from rollproof.core.odds import MAX_ODDS_COST
from tests.rules.odds.enumeration import Outcomes
from tests.rules.odds.queries import (
    as_distribution,
    as_fraction,
    estimate_cost,
    parse_query,
    run_query,
    with_seeded_examples,
)

one_of = st.sampled_from
TEMPLATES = [
    *["%s+%s", "%s-%s*3", "(%s)*(%s)", "-(%s)[cold]", "(%s)*0+%s", "min(%s,%s)", "max(%s,2,%s)"],
    *["floor((%s)/2)", "ceil((%s)/1d3)", "round((%s)/-2+(%s)/3)", "floor(max((%s)/2,%s)*3)"],
    *["{%s,%s}kh", "{%s,%s,3}kl2", "{%s,1d2,%s}dl1", "{%s,2,1d2,1d3}kh2"],
    "round({(%s)/2,1d2,(%s)/3}dh1)",
]


@st.composite
def generate_pools(draw):
    if draw(st.integers(0, 5)) == 0:
        return draw(one_of(["2dF", "3dFkl2", "2d4min2", "3d3max2", "0d6!", "1d2xo=1"]))
    count, sides = draw(st.integers(1, 3)), draw(st.integers(2, 4))
    reroll = draw(one_of(["", "ro1", "ro<=2", "ro=2", "xo", "xo>=2", "xo=1"]))
    keeps = ["kh1", "kl1", "kh2", "kl2", "dl1", "dh1"] if count > 1 or "x" in reroll else []
    return f"{count}d{sides}{reroll}{draw(one_of(['', *keeps]))}"


@st.composite
def generate_formulas(draw):
    template = draw(one_of(TEMPLATES))
    return template % tuple(draw(generate_pools()) for _ in range(template.count("%s")))


def enumerate_totals(notation):
    outcomes = Outcomes(roll_dice, parse_query("rollOdds", {"notation": notation}))
    return outcomes.get_distribution(lambda outcome: outcome.total)


def assert_odds(notation, chances):
    odds = run_query("rollOdds", notation=notation)
    assert as_distribution(odds.totals) == chances
    assert as_fraction(odds.expected_total) == sum(total * p for total, p in chances.items())


@with_seeded_examples(100)
@given(generate_pools())
def test_pool_odds_match_enumeration(notation):
    assert_odds(notation, enumerate_totals(notation))


@pytest.mark.slow
@with_seeded_examples(120)
@given(generate_formulas())
def test_formula_odds_match_enumeration(notation):
    formula = parse_query("rollOdds", {"notation": notation}).formula
    assume(prod(pool.sides**pool.reserved_dice for pool in formula.pools) <= 1500)
    assert_odds(notation, enumerate_totals(notation))


@pytest.mark.parametrize("notation", ["5d3ro1kh3", "5d2xo", "6d3min2", "{d2,d3,d4,d3,d2}kl2"])
def test_large_pools_match_enumeration(notation):
    assert_odds(notation, enumerate_totals(notation))


@pytest.mark.parametrize(
    ("notation", "equivalent"),
    [
        ("3d6rr1", "3d5+3"),
        ("4d6rr<=2kh3", "4d4kh3+6"),
        ("3d6rr>=5dh1", "3d4dh1"),
        ("3d3rr2kl2", "3d2kl2*2-2"),
        ("5d3rr2", "5d2*2-5"),
    ],
)
def test_repeated_reroll_odds(notation, equivalent):
    assert_odds(notation, enumerate_totals(equivalent))


@pytest.mark.parametrize("notation", ["1d4xkh1", "2d3xkh2", "2d3xkl2", "1d4x=2kh3", "2d3x=1kl3"])
def test_kept_explosion_odds(notation):
    class TooManyRollsError(Exception):
        pass

    def roll_up_to_ten(roll, dice):
        def next_face(*die, roll_one=dice.next_face):
            if len(dice.rolls) == 10:
                raise TooManyRollsError
            return roll_one(*die)

        dice.next_face = next_face
        try:
            return roll_dice(roll, dice).total
        except TooManyRollsError:
            return None

    lower_bounds = Counter(
        Outcomes(roll_up_to_ten, parse_query("rollOdds", {"notation": notation})).get_distribution(
            lambda t: t
        )
    )
    remainder, chances = (
        lower_bounds.pop(None),
        as_distribution(run_query("rollOdds", notation=notation).totals),
    )
    assert remainder < Fraction(1, 2000)
    assert chances.keys() == lower_bounds.keys()
    assert all(0 <= chances[total] - lower_bounds[total] <= remainder for total in chances)


def test_odds_with_variables():
    odds = run_query("rollOdds", notation="(@n)d4-@n", variables=[{"name": "n", "value": 2}])
    assert (odds.notation, as_distribution(odds.totals)) == ("2d4-2", enumerate_totals("2d4-2"))


@pytest.mark.parametrize("notation", ["1d6x", "2d6!!kh1", "{1d8x,1d6x}kh", "3d6xdl1", "2d6x>=5kh1"])
def test_unbounded_explosions_rejected(notation):
    with pytest.raises(Refusal, match="xo") as raised:
        run_query("rollOdds", notation=notation)
    assert (raised.value.code, raised.value.field) == ("INVALID_INPUT", ("input", "notation"))


@pytest.mark.parametrize(
    "notation",
    [
        "d1000*d1000*d1000",
        "floor(100d100/100d100)",
        "400d100ro1",
        "300d20ro1kh150",
        "500d1000xodl499",
        "1d1000xkh1000",
        "{" + ",".join(["d1000"] * 40) + "}kh20",
        "floor(" + "+".join(["29d999/7"] * 27) + ")",
    ],
)
def test_cost_checked_before_computing(notation, monkeypatch):
    monkeypatch.delattr("rollproof.dice.probability.roll_odds._compute_sorted_weights")
    with pytest.raises(Refusal, match="units of work") as raised:
        run_query("rollOdds", notation=notation)
    assert raised.value.code == "LIMIT_EXCEEDED"


@pytest.mark.parametrize(
    "notation",
    ["20d6ro<=2", "10d10ro1kh5", "floor(40d6/2)", "6d6*1000", "max(100d6,60d10)", "6d10xokh3"],
)
def test_common_rolls_within_budget(notation):
    assert estimate_cost("rollOdds", notation=notation) <= MAX_ODDS_COST


def test_all_dice_dropped():
    odds = roll_odds(RollInput(notation="3d6!>9d5+2", dialect="ROLL20"))
    assert [(row.total, row.chance.fraction) for row in odds.totals] == [(2, "1")]
