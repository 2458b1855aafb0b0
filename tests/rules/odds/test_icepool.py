"""On larger inputs, the odds match icepool, given an independent implementation of the rules."""

from fractions import Fraction
from itertools import product

import icepool
import pytest
from icepool import d

from rollproof import Combatant, PowerDie, validate
from tests.rules.odds.queries import (
    as_distribution,
    as_fraction,
    build_factors,
    build_fighter,
    run_query,
)


def get_distribution(die):
    return {
        outcome: Fraction(weight, die.denominator()) for outcome, weight in die.items() if weight
    }


def get_track_steps(combatant):
    return [(step.die.sides, step.target) for step in validate(Combatant, combatant).track]


@pytest.mark.parametrize(
    ("notation", "die"),
    [
        ("100d6", lambda: 100 @ d(6)),
        ("d%-3d20+7", lambda: d(100) - 3 @ d(20) + 7),
        ("20d10kh7", lambda: d(10).highest(20, 7)),
        ("15d12kl14", lambda: d(12).lowest(15, 14)),
        ("60d6kh2", lambda: d(6).highest(60, 2)),
        ("-6d8kl2+10d4kh5-12d3", lambda: d(4).highest(10, 5) - d(8).lowest(6, 2) - 12 @ d(3)),
    ],
)
def test_notation(notation, die):
    odds, expected = run_query("rollOdds", notation=notation), die()
    assert as_distribution(odds.totals) == get_distribution(expected)
    assert as_fraction(odds.expected_total) == expected.mean()


@pytest.mark.parametrize(
    ("edition", "edge", "wild_card"),
    list(product(["DELUXE", "ADVENTURE"], ["WIZARD", "CHANNELING", None], [True, False])),
)
@pytest.mark.parametrize(("sides", "modifier", "target"), [(12, -4, 21), (4, 9, 4)])
def test_casts(edition, edge, wild_card, sides, modifier, target):
    cost = 14

    def resolve_skill_roll(skill, other):
        """`other` is the Wild Die, or the d6 that confirms an Extra's critical failure."""
        margin = (max(skill, other) if wild_card else skill) + modifier - target
        if margin < 0 or (skill == other == 1 and (wild_card or edition == "ADVENTURE")):
            return False, cost if edition == "DELUXE" else 1
        return True, cost - min(margin // 4, {"WIZARD": cost, "CHANNELING": 1, None: 0}[edge])

    def pay_cost(success, owed):
        die = 10
        while owed > die:
            die, owed = die - 2, owed - die
        return (d(die) <= owed).if_else(die - 2, die)

    # At this depth, a truncated roll already has every raise that affects the cost.
    rolls = icepool.map(resolve_skill_roll, d(sides).explode(depth=15), d(6).explode(depth=15))
    skill = {"die": f"D{sides}", "modifier": modifier, "targetNumber": target}
    skill |= {"edition": edition, "edge": edge, "wildCard": wild_card}
    odds = run_query("castOdds", caster={"die": "D10"}, cost=cost, skill=skill)
    assert as_fraction(odds.success) == rolls.marginals[0].probability(True)
    after = {die.sides: chance for die, chance in as_distribution(odds.die_after).items()}
    assert after == get_distribution(rolls.map(pay_cost, star=True))


def test_day_of_recovery():
    def rest(sides):
        return sides if sides == 12 else (d(sides) == 1).if_else(sides + 2, sides)

    caster = {"die": "SPENT", "maxDie": "D12", "recharge": "RAPID", "minutesBanked": 20}
    odds = run_query("recoveryOdds", caster=caster, minutes=24 * 60 + 10)
    after = {
        2 if die is PowerDie.SPENT else die.sides: chance
        for die, chance in as_distribution(odds.die_after).items()
    }
    assert after == get_distribution(icepool.Die([2]).map(rest, repeat=49))


@pytest.mark.parametrize("wear", [False, True])
@pytest.mark.parametrize(
    "combatant",
    [
        build_fighter(20, conPoints=2),
        {"characterClass": "THIEF", "level": 13, "fortitudeDie": True, "conPoints": 1},
        {"customTrack": [{"die": "D20", "target": 9}, {"die": "D12", "target": 2}], "conPoints": 0},
    ],
)
def test_thirty_hits(combatant, wear):
    steps = get_track_steps(combatant)

    def save(wounds, worn, points):
        if wounds == len(steps):
            return wounds, worn, points
        sides, target = steps[wounds]
        needed = min(target + worn, sides)
        worn = min(worn + wear, sides - target)

        def resolve_face(face):
            if face >= needed:
                return wounds, worn, points
            if face == needed - 1 and points:
                return wounds, worn, points - 1
            return wounds + 1, 0, points

        return d(sides).map(resolve_face)

    start = icepool.Die([(0, 0, combatant["conPoints"])])
    wounds = start.map(save, star=True, repeat=30).marginals[0]
    odds = run_query("hitOdds", combatant=combatant, hits=30, wear=wear)
    assert as_distribution(odds.wounds_taken) == get_distribution(wounds)
    assert as_fraction(odds.out) == wounds.probability(len(steps))
    assert as_fraction(odds.expected_hits_to_fall) == start.mean_time_to_absorb(save, star=True)


@pytest.mark.parametrize("consolation", [False, True])
def test_twenty_hit_dice_of_healing(consolation):
    combatant = {"characterClass": "CLERIC", "level": 11, "wounds": 5}
    steps = get_track_steps(combatant)

    def heal(wounds, eased):
        if not wounds:
            return 0, 0
        sides, target = steps[min(wounds, 4)]
        consoled = min(eased + (consolation and wounds < 5), target - 2)
        return d(sides).map(lambda n: (wounds - 1, 0) if n < target - eased else (wounds, consoled))

    healed = 5 - icepool.Die([(5, 0)]).map(heal, star=True, repeat=20).marginals[0]
    odds = run_query("healingOdds", combatant=combatant, hitDice=20, consolation=consolation)
    assert as_distribution(odds.wounds_healed) == get_distribution(healed)
    assert as_fraction(odds.expected_wounds_healed) == healed.mean()
    assert as_fraction(odds.unwounded) == healed.probability(5)


@pytest.mark.parametrize("botch_cost", ["HIGHEST_COMPLETED", "ALL_COMPLETED"])
def test_large_megaspell(botch_cost):
    percents = [60, 75, 200, 41, 70]

    def get_spell_distribution(completed_count):
        """Whether the spell succeeds and what it costs, after `completed_count` casts."""
        if completed_count == len(percents):
            return (completed_count @ d(10)).map(lambda cost: (True, cost))
        owed = max(completed_count, 1)
        botch = owed @ d(10) if botch_cost == "ALL_COMPLETED" else d(10).highest(owed, 1)
        passes = d(100) <= percents[completed_count] + 6 * 2 + 3
        return passes.if_else(
            get_spell_distribution(completed_count + 1), botch.map(lambda cost: (False, cost))
        )

    def is_incapacitated(success, cost):
        return (6 @ d(10) + (0 if success else 12) >= 45) | (4 @ d(10) + cost >= 50)

    odds = run_query(
        "scenarioOdds",
        adventurer={"play": 3, "energy": 45, "mind": 50},
        kind="MAGIC",
        factors=build_factors(6, pool="ENERGY", rating=2) + build_factors(4),
        assistants=[
            {"adventurer": {}, "factors": build_factors(1, skill={"name": "Lore", "rating": 3})}
        ],
        megaspell=[{"name": "Cast", "check": {"chance": percent}} for percent in percents],
        botchCost=botch_cost,
        riskPlay=True,
        energyLossOnFailure=12,
    )
    cast, collapses = get_spell_distribution(0), d(4) > 3
    success, cost = cast.marginals[0], cast.marginals[1]
    assert as_fraction(odds.success) == collapses.if_else(False, success).mean()
    assert (
        as_fraction(odds.incapacitated)
        == collapses.if_else(True, cast.map(is_incapacitated, star=True)).mean()
    )
    assert as_fraction(odds.expected_mind_cost) == collapses.if_else(0, 4 @ d(10) + cost).mean()
    energy_cost = 6 @ d(10) + success.if_else(0, 12)
    assert as_fraction(odds.expected_energy_cost) == collapses.if_else(0, energy_cost).mean()


@pytest.mark.parametrize(
    ("character_class", "level", "hit_points"),
    [
        ("FIGHTER", 1, lambda: d(10)),
        ("FIGHTER", 20, lambda: 9 @ d(10) + 33),
        ("CLERIC", 10, lambda: 9 @ d(8) + 2),
        ("THIEF", 12, lambda: 10 @ d(6) + 4),
        ("MAGIC_USER", 14, lambda: 11 @ d(4) + 3),
    ],
)
def test_mean_hits_with_hit_points(character_class, level, hit_points):
    (row,) = run_query("classTable", characterClass=character_class, level=level)
    hits = sum(
        chance * d(6).mean_time_to_sum(points)
        for points, chance in get_distribution(hit_points()).items()
    )
    assert as_fraction(row.expected_hits_with_hit_points) == hits
    assert as_fraction(row.error) == as_fraction(row.expected_hits_to_fall) / hits - 1
