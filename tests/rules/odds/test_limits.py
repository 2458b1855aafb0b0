"""Rejected odds queries, the cost limit, and very long fractions."""

import sys
from fractions import Fraction
from itertools import product

import pytest

from benchmarks.odds import LARGE_QUERIES, build_d20_track, build_megaspell
from rollproof import CharacterClass, ErrorCode, Exact, Refusal, SeededDice, play
from rollproof.core.odds import MAX_ODDS_COST
from tests.rules.odds.queries import (
    ODDS,
    as_distribution,
    as_fraction,
    build_factors,
    build_fighter,
    estimate_cost,
    parse_query,
    run_query,
)

EVERY_OPTION = {"fortitudeDie": True, "conPoints": 2}
SCENARIO = {"adventurer": {}, "kind": "COMBAT", "factors": build_factors(1)}
RESTING = {"adventurer": {"restPoints": 3}, "factors": build_factors(1)}


def catch_refusal(function, *arguments, **fields):
    with pytest.raises(Refusal) as caught:
        function(*arguments, **fields)
    return caught.value


@pytest.mark.parametrize(
    ("name", "fields", "code"),
    [
        ("castOdds", {"caster": {"die": "SPENT"}, "cost": 0}, "NO_POWER_DIE"),
        ("castOdds", {"caster": {"die": "D4"}, "cost": 5, "character": "Mira"}, "COST_TOO_HIGH"),
        ("hitOdds", {"combatant": build_fighter(1, wounds=1)}, "OUT_OF_ACTION"),
        (
            "areaHitOdds",
            {"targets": [{"combatant": build_fighter(1), "hits": 91}] * 11},
            "LIMIT_EXCEEDED",
        ),
        ("scenarioOdds", SCENARIO | {"adventurer": {"play": 3}}, "NOT_ENOUGH_PLAY"),
        ("scenarioOdds", SCENARIO | {"adventurer": {"mind": 0}}, "INCAPACITATED"),
        ("scenarioOdds", SCENARIO | {"assistants": [RESTING]}, "RESTING"),
        ("restOdds", {"adventurer": {}}, "NOT_RESTING"),
        ("wakeOdds", {"adventurer": {}}, "NOT_INCAPACITATED"),
        ("wakeOdds", {"adventurer": {"mind": 0, "wakeAttempts": 3}}, "NO_WAKE_ATTEMPTS"),
    ],
)
def test_odds_and_action_reject_alike(name, fields, code):
    refusal = catch_refusal(run_query, name, **fields)
    assert refusal.code == code
    assert (
        refusal.errors == catch_refusal(play, parse_query(name, fields), SeededDice("any")).errors
    )
    assert 0 < estimate_cost(name, **fields) <= MAX_ODDS_COST


@pytest.mark.parametrize("notation", ["1d6!", "900d1000+2d4!kh1"])
def test_exploding_dice_are_rejected(notation):
    refusal = catch_refusal(run_query, "rollOdds", notation=notation)
    assert (refusal.code, refusal.field) == (ErrorCode.INVALID_INPUT, ("input", "notation"))
    assert "no highest total" in refusal.message
    assert estimate_cost("rollOdds", notation=notation) <= MAX_ODDS_COST


@pytest.mark.parametrize(
    ("name", "fields", "field", "advice"),
    [
        ("rollOdds", {"notation": "1000d1000"}, "notation", "fewer or smaller dice"),
        ("rollOdds", {"notation": "1000d1000kh1"}, "notation", "fewer or smaller dice"),
        ("rollOdds", {"notation": "1000d2kl999"}, "notation", "fewer or smaller dice"),
        ("rollOdds", {"notation": "+".join(["d1000"] * 42)}, "notation", "fewer or smaller dice"),
        (
            "hitOdds",
            {"combatant": build_d20_track(20, 2) | EVERY_OPTION, "damage": "1000d6", "wear": True},
            "damage",
            "fewer hits",
        ),
        (
            "areaHitOdds",
            {"targets": [{"combatant": build_d20_track(20, 2), "hits": 20, "wear": True}] * 50},
            "targets",
            "fewer targets",
        ),
    ],
)
def test_costly_query_is_rejected_early(monkeypatch, name, fields, field, advice):
    monkeypatch.delattr("rollproof.dice.probability.roll_odds._compute_sorted_weights")
    monkeypatch.delattr("rollproof.games.usage_dice.odds.Walk")
    refusal = catch_refusal(run_query, name, **fields)
    assert (refusal.code, refusal.field) == (ErrorCode.LIMIT_EXCEEDED, ("input", field))
    assert advice in refusal.message
    assert estimate_cost(name, **fields) > MAX_ODDS_COST


def test_cost_limit_allows_30_hits():
    for character_class, level in product(CharacterClass, range(1, 21)):
        combatant = {"characterClass": character_class, "level": level, **EVERY_OPTION}
        odds = run_query("hitOdds", combatant=combatant, hits=30, wear=True)
        assert max(as_distribution(odds.wounds_taken).items())[1] == as_fraction(odds.out)


def test_cost_limit_allows_combined_queries():
    spell = estimate_cost("scenarioOdds", **build_megaspell(casts=5, lead=10))
    assert (
        estimate_cost("rollOdds", notation="100d6") + spell + estimate_cost("classTable")
        <= MAX_ODDS_COST
    )


def test_unchecked_queries_fit_cost_limit():
    """Queries that never check the cost limit stay under it on their largest valid inputs."""
    mixed = [{"die": f"D{sides}", "target": sides} for sides in [20] * 18 + [12, 8]]
    largest = [
        *[
            row
            for row in LARGE_QUERIES.values()
            if row[0] not in ("hitOdds", "areaHitOdds", "rollOdds")
        ],
        (
            "healingOdds",
            {
                "combatant": {"customTrack": mixed, "wounds": 20},
                "hitDice": 100,
                "consolation": True,
            },
        ),
    ]
    assert max(estimate_cost(name, **fields) for name, fields in largest) <= MAX_ODDS_COST


def test_names_do_not_affect_odds():
    named = run_query("hitOdds", combatant=build_fighter(3), character="Belorgt", label="Arrow")
    assert named == run_query("hitOdds", combatant=build_fighter(3))


def test_every_query_has_descriptions():
    for query in ODDS.values():
        assert query.ask.__doc__
        schema = query.answer.model_json_schema()
        for model in [schema, *schema["$defs"].values()]:
            assert model["description"]
            assert all(field["description"] for field in model.get("properties", {}).values())


def test_aces_expand_to_reach_target():
    skill = {"die": "D4", "modifier": -1000, "targetNumber": 1000, "edge": "WIZARD"}
    odds = run_query("castOdds", caster={"die": "D12"}, cost=40, skill=skill)
    # 2,000 is 499 aces and a 4 on the d4, or 333 aces and a 2 or more on the d6.
    assert as_fraction(odds.success) == 1 - (1 - Fraction(1, 4**500)) * (1 - Fraction(5, 6**334))
    assert len(as_distribution(odds.die_after)) == 6


@pytest.mark.parametrize("sign", [1, -1])
def test_long_fraction_round_trips(sign):
    limit = sys.get_int_max_str_digits()
    number = sign * Fraction(10**9000 + 1, 3 * 10**9000)
    exact = Exact.of(number)
    assert str(exact) == f"{sign}{'0' * 8999}1/3{'0' * 9000}"
    assert exact.fraction in repr(exact)
    assert float(exact) == sign / 3
    assert Exact.model_validate_json(exact.model_dump_json()).as_fraction() == number
    assert sys.get_int_max_str_digits() == limit


@pytest.mark.parametrize(
    ("numerator", "denominator", "text"),
    [(0, 7, "0"), (10, 2, "5"), (-6, 4, "-3/2"), (2, 22, "1/11")],
)
def test_fraction_is_in_lowest_terms(numerator, denominator, text):
    exact = Exact.of(numerator, denominator)
    assert (exact.fraction, exact.as_fraction()) == (text, Fraction(numerator, denominator))


def test_float_underflow_keeps_fraction():
    chance = run_query("rollOdds", notation="1000d6kh1").totals[0].chance
    assert (chance.value, chance.as_fraction()) == (0, Fraction(1, 6**1000))
