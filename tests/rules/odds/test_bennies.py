"""The odds of trait rolls with Bennies match an enumeration of the rules."""

from functools import cache
from itertools import takewhile

import pytest

from rollproof import Refusal, resolve_cast, roll_trait
from rollproof.core.odds import MAX_ODDS_COST
from tests.rules.odds.enumeration import ACING, CappedAces, Outcomes, compute_mean_turns
from tests.rules.odds.queries import (
    as_distribution,
    as_fraction,
    estimate_cost,
    parse_query,
    run_query,
)

COSTLIEST_TRAIT = {
    "die": "D4",
    "wildDie": "D4",
    "modifier": -1000,
    "targetNumber": 1000,
    "bennies": 10,
}


class RerollCappedAces(CappedAces):
    """Caps each reroll's aces separately."""

    def next_face(self, sides, purpose):
        aces = takewhile(
            lambda roll: (roll.purpose, roll.face) == (purpose, sides), reversed(self.rolls)
        )
        ace_total = purpose in ACING and sum(roll.face for roll in aces)
        return 1 if ace_total and ace_total >= self.ace_cap else self.dice.next_face(sides, purpose)


@pytest.fixture(autouse=True)
def use_reroll_capped_aces(monkeypatch):
    monkeypatch.setattr("tests.rules.odds.enumeration.CappedAces", RerollCappedAces)


@pytest.mark.parametrize("edition", ["DELUXE", "ADVENTURE"])
@pytest.mark.parametrize("wild_card", [True, False])
@pytest.mark.parametrize(
    "fields",
    [
        {"die": "D6", "wildDie": "D10", "targetNumber": 7},
        {"die": "D4", "wildDie": "D4", "bennies": 2, "modifier": 1},
        {"die": "D4", "wildDie": "D8", "bennies": 3, "modifier": 3},
        {"die": "D4", "bennies": 1, "modifier": 9},
        {"die": "D4", "wildDie": "D4", "bennies": 1, "targetNumber": 6},
    ],
)
def test_trait_rolls(edition, wild_card, fields):
    fields = fields | {"edition": edition, "wildCard": wild_card}
    if not wild_card:
        fields.pop("wildDie", None)
    trait, odds = parse_query("traitOdds", fields), run_query("traitOdds", **fields)
    rolls = Outcomes(roll_trait, trait, ace_cap=trait.target_number + 4 - trait.modifier)
    assert as_fraction(odds.success) == rolls.compute_mean(lambda roll: roll.success)
    assert as_fraction(odds.with_raise) == rolls.compute_mean(lambda roll: roll.raises > 0)
    assert as_fraction(odds.critical_failure) == rolls.compute_mean(
        lambda roll: roll.critical_failure
    )
    assert as_fraction(odds.expected_bennies_spent) == rolls.compute_mean(
        lambda roll: roll.bennies_spent
    )


@pytest.mark.parametrize(
    "skill",
    [
        {"bennies": 1, "wildDie": "D4", "modifier": 1, "edge": "WIZARD"},
        {"bennies": 1, "wildDie": "D4", "modifier": 1, "edition": "ADVENTURE"},
        {"bennies": 2, "wildCard": False, "edition": "ADVENTURE", "edge": "CHANNELING"},
    ],
)
def test_casts(skill):
    fields = {"caster": {"die": "D6"}, "cost": 2, "skill": {"die": "D4", **skill}}
    cast, odds = parse_query("castOdds", fields), run_query("castOdds", **fields)

    @cache
    def get_outcomes(die):
        return Outcomes(resolve_cast, cast.replace(caster={"die": die}), ace_cap=11)

    def get_transitions(die):
        return (
            None
            if die == "SPENT"
            else get_outcomes(die).get_distribution(lambda outcome: outcome.caster.die)
        )

    compute_mean = get_outcomes("D6").compute_mean
    assert as_distribution(odds.die_after) == get_transitions("D6")
    assert as_fraction(odds.expected_casts) == compute_mean_turns("D6", get_transitions)
    assert as_fraction(odds.success) == compute_mean(lambda outcome: outcome.skill.success)
    assert as_fraction(odds.expected_bennies_spent) == compute_mean(
        lambda outcome: outcome.skill.bennies_spent
    )


def test_cost_limit_allows_largest_trait():
    assert estimate_cost("traitOdds", **COSTLIEST_TRAIT) <= MAX_ODDS_COST
    skill = COSTLIEST_TRAIT | {"bennies": 0, "edge": "WIZARD"}
    assert estimate_cost("castOdds", caster={"die": "D12"}, cost=100, skill=skill) <= MAX_ODDS_COST


def test_costly_cast_is_rejected_early(monkeypatch):
    fields = {"caster": {"die": "D12"}, "cost": 40, "skill": COSTLIEST_TRAIT | {"edge": "WIZARD"}}
    assert run_query(
        "castOdds", **fields | {"skill": fields["skill"] | {"targetNumber": -960}}
    ).success
    monkeypatch.delattr("rollproof.games.power_die.odds.get_cost_weights")
    with pytest.raises(Refusal, match="fewer Bennies") as raised:
        run_query("castOdds", **fields)
    assert raised.value.code == "LIMIT_EXCEEDED"
    assert raised.value.field == ("input", "skill", "bennies")
