"""The queries `traitOdds`, `castOdds` and `recoveryOdds`, and their cost estimates.

Aces are expanded only as far as the target number requires, so nothing is truncated.
"""

from collections import Counter
from collections.abc import Mapping
from fractions import Fraction
from functools import partial
from math import ceil, lcm, log2
from typing import Annotated

from rollproof.core.models import Model
from rollproof.core.odds import Exact, check_work, estimate_distribution_cost
from rollproof.core.versioning import Since
from rollproof.dice.probability.markov_chains import Walk, estimate_walk_cost
from rollproof.games.power_die.caster import (
    STEPS,
    Caster,
    PowerDie,
    RecoveryInput,
    get_die_after_rest,
    get_recovery_sides,
)
from rollproof.games.power_die.casting import (
    CastInput,
    can_cast,
    check_can_cast,
    get_die_after_roll,
    must_roll_power_die,
    step_die_down_for_excess_cost,
)
from rollproof.games.power_die.trait_roll import (
    CONFIRM_DIE_SIDES,
    POINTS_PER_RAISE,
    Edition,
    SkillRollInput,
    TraitInput,
    TraitTest,
    can_fail_critically,
    check_wild_die_allowed,
    get_cost_after_roll,
)


class TraitOdds(Model):
    """The odds of a trait roll, including rerolls with Bennies."""

    success: Exact
    """The chance of a success, with or without a raise."""
    with_raise: Exact
    """The chance of a success with at least one raise."""
    critical_failure: Exact
    """The chance that the roll that is kept is a critical failure."""
    expected_bennies_spent: Exact
    """The mean number of Bennies spent."""


def trait_odds(trait: TraitInput) -> TraitOdds:
    """The exact odds of a success, a raise and a critical failure, and the mean Bennies spent."""
    check_wild_die_allowed(trait)
    mean_roll_count, critical_chance = (
        get_mean_roll_count(trait),
        _get_single_critical_chance(trait),
    )
    # In DELUXE any other roll has a higher total, so a critical failure stands only if every roll
    # is one.
    is_final = trait.edition is Edition.ADVENTURE
    return TraitOdds(
        success=Exact.of(get_single_success_chance(trait) * mean_roll_count),
        with_raise=Exact.of(get_single_success_chance(trait, raises=1) * mean_roll_count),
        critical_failure=Exact.of(
            critical_chance * mean_roll_count
            if is_final
            else critical_chance ** (1 + trait.bennies)
        ),
        expected_bennies_spent=Exact.of(mean_roll_count - 1),
    )


def get_success_chance(skill: TraitTest, raises: int = 0) -> Fraction:
    """Return the chance that `skill` succeeds with at least `raises` raises, including rerolls."""
    return get_single_success_chance(skill, raises) * get_mean_roll_count(skill)


def get_mean_roll_count(skill: TraitTest) -> Fraction | int:
    """Return the mean number of rolls of `skill`, including rerolls with Bennies.

    For an event that ends the rerolls, the overall chance is this times its single-roll chance.
    """
    if not skill.bennies:
        return 1
    reroll_chance = 1 - get_single_success_chance(skill)
    if skill.edition is Edition.ADVENTURE:
        reroll_chance -= _get_single_critical_chance(skill)
    mean = Fraction(1)
    for _ in range(skill.bennies):
        mean = 1 + reroll_chance * mean
    return mean


def get_single_success_chance(skill: TraitTest, raises: int = 0) -> Fraction:
    """Return the chance that one roll of `skill` succeeds with at least `raises` raises."""
    min_roll = _get_min_roll(skill, raises)
    if min_roll <= 1:
        # Only a critical failure can miss. For `min_roll` above 1, its two 1s already count as a
        # miss below.
        return 1 - _get_single_critical_chance(skill)
    misses, denominator = _get_miss_ratio(skill.die.sides, min_roll)
    if skill.wild_card:
        wild_misses, wild_denominator = _get_miss_ratio(skill.wild_die.sides, min_roll)
        misses, denominator = misses * wild_misses, denominator * wild_denominator
    return Fraction(denominator - misses, denominator)


def _get_min_roll(skill: TraitTest, raises: int) -> int:
    """Return the lowest unmodified roll that succeeds with `raises` raises."""
    return skill.target_number + POINTS_PER_RAISE * raises - skill.modifier


def _get_single_critical_chance(skill: TraitTest) -> Fraction:
    second_die_sides = skill.wild_die.sides if skill.wild_card else CONFIRM_DIE_SIDES
    return Fraction(can_fail_critically(skill), skill.die.sides * second_die_sides)


def _get_miss_ratio(sides: int, min_roll: int) -> tuple[int, int]:
    """Return the chance that an acing die totals under `min_roll`, as (weight, denominator)."""
    aces, failing_faces = divmod(min_roll - 1, sides)
    denominator: int = sides ** (aces + 1)
    return denominator - (sides - failing_faces), denominator


def count_useful_raises(skill: SkillRollInput, cost: int) -> int:
    """Return the number of raises of `skill` beyond which `cost` falls no further."""
    return cost - get_cost_after_roll(skill, cost, success=True, raises=cost)


def get_cost_weights(skill: SkillRollInput, cost: int) -> Counter[int]:
    """Return each cost that can remain of `cost` after rolling `skill`, with its integer weight."""
    chances = [
        get_single_success_chance(skill, raises)
        for raises in range(count_useful_raises(skill, cost) + 1)
    ]
    single_denominator, mean_roll_count = (
        lcm(*[chance.denominator for chance in chances]),
        get_mean_roll_count(skill),
    )
    cumulative_weights = [
        chance.numerator * (single_denominator // chance.denominator) * mean_roll_count.numerator
        for chance in chances
    ]
    denominator = single_denominator * mean_roll_count.denominator
    costs = Counter(
        {
            get_cost_after_roll(skill, cost, success=False, raises=0): denominator
            - cumulative_weights[0]
        }
    )
    for raises, (weight, next_weight) in enumerate(
        zip(cumulative_weights, [*cumulative_weights[1:], 0], strict=True)
    ):
        costs[get_cost_after_roll(skill, cost, success=True, raises=raises)] += weight - next_weight
    return +costs


def estimate_chance_bits(skill: TraitTest, raises: int) -> float:
    """Return an upper bound on the bit length of `get_success_chance(skill, raises)`."""
    die_sides = [skill.die.sides, *[skill.wild_die.sides] * skill.wild_card]
    bits_per_point = sum(log2(sides) / sides for sides in die_sides)
    points = max(_get_min_roll(skill, raises), 0) + skill.bennies * max(_get_min_roll(skill, 0), 0)
    # The final faces of each roll add at most 8 bits.
    return bits_per_point * points + 8 * (1 + skill.bennies)


def estimate_trait_odds_cost(trait: TraitInput) -> int:
    """Return the estimated microseconds for `trait_odds(trait)`.

    The limits on a trait roll keep it below `MAX_ODDS_COST`.
    """
    return ceil(
        60
        + 6 * trait.bennies
        + estimate_distribution_cost(4, estimate_chance_bits(trait, raises=1))
    )


# A common denominator for the face probabilities of every step of the Power Die.
_COMMON_SIDES = lcm(*[die.sides for die in STEPS[1:]])


class PowerDieChance(Model):
    """One value of the Power Die, and its probability."""

    die: PowerDie
    """A step of the Power Die."""
    chance: Exact
    """The chance of ending on that step."""


class CastOdds(Model):
    """The odds of a cast."""

    die_after: tuple[PowerDieChance, ...]
    """The chance of each die afterwards, smallest first."""
    success: Exact | None
    """The chance that the skill roll succeeds. Null without one."""
    expected_casts: Exact | None
    """The mean number of such casts, including this one, until one is rejected. Null if unlimited.
    """
    expected_bennies_spent: Annotated[Exact | None, Since(2)] = None
    """The mean number of Bennies spent on this cast. Null if `bennies` is 0."""


class RecoveryOdds(Model):
    """The odds of a caster's rest."""

    die_after: tuple[PowerDieChance, ...]
    """The chance of each die afterwards, smallest first."""
    expected_minutes_to_full: Exact
    """The mean minutes of rest until the die reaches `maxDie`. The input's `minutes` is ignored."""


def cast_odds(cast: CastInput) -> CastOdds:
    """The exact odds of a cast: the die afterwards, success, and how many such casts are left."""
    check_wild_die_allowed(cast.skill, "skill")
    check_can_cast(cast)
    die, skill = cast.caster.die, cast.skill
    if skill and skill.bennies:
        check_work(
            estimate_cast_odds_cost(cast),
            "Use fewer Bennies, or a lower targetNumber.",
            "skill",
            "bennies",
        )
    costs = get_cost_weights(skill, cast.cost) if skill else {cast.cost: 1}
    chain = Walk(die, partial(_get_cast_transitions, cast, costs))
    die_after = chain.after(1)
    always_free = die_after.keys() == {die}
    return CastOdds(
        die_after=_build_die_chances(die_after),
        success=Exact.of(get_success_chance(skill)) if skill else None,
        expected_casts=None if always_free else Exact.of(chain.mean_turns()[die]),
        expected_bennies_spent=Exact.of(get_mean_roll_count(skill) - 1)
        if skill and skill.bennies
        else None,
    )


def _get_cast_transitions(
    cast: CastInput, costs: Mapping[int, int], before: PowerDie
) -> Counter[PowerDie]:
    """Return the weight of each die after one cast with the die `before`; empty if it cannot pay.

    `costs` maps each possible cost after the skill roll to its weight.
    """
    after: Counter[PowerDie] = Counter()
    if can_cast(cast, before):
        for cost, weight in costs.items():
            die, owed = step_die_down_for_excess_cost(before, cost)
            if must_roll_power_die(die, owed):
                face_weight = weight * _COMMON_SIDES // die.sides
                for face in range(1, die.sides + 1):
                    after[get_die_after_roll(die, owed, face)] += face_weight
            else:
                after[die] += weight * _COMMON_SIDES
    return after


def recovery_odds(recovery: RecoveryInput) -> RecoveryOdds:
    """The exact odds of each die after a rest, and the mean time until the die is full."""
    caster = recovery.caster
    chain = Walk(caster.die, partial(_get_recovery_transitions, caster))
    return RecoveryOdds(
        die_after=_build_die_chances(chain.after(recovery.most_dice)),
        expected_minutes_to_full=Exact.of(_get_mean_minutes_to_full(caster, chain)),
    )


def _get_recovery_transitions(caster: Caster, die: PowerDie) -> Counter[PowerDie]:
    """Return the number of faces of `die` that lead to each next die; empty if it is full."""
    if die is caster.max_die:
        return Counter()
    return Counter(
        [get_die_after_rest(die, face) for face in range(1, get_recovery_sides(die) + 1)]
    )


def _get_mean_minutes_to_full(caster: Caster, chain: Walk[PowerDie]) -> Fraction:
    # `minutes_banked` may include whole intervals. Those are rolled immediately, and take no time.
    interval = caster.recharge.minutes
    banked_rolls, banked_minutes = divmod(caster.minutes_banked, interval)
    die_weights, rolls_to_full = chain.after(banked_rolls), chain.mean_turns()
    minutes = sum(
        weight * (rolls_to_full[die] * interval - banked_minutes)
        for die, weight in die_weights.items()
        if die is not caster.max_die
    )
    return Fraction(minutes, sum(die_weights.values()))


def _build_die_chances(weights: Mapping[PowerDie, int]) -> tuple[PowerDieChance, ...]:
    denominator = sum(weights.values())
    return tuple(
        PowerDieChance(die=die, chance=Exact.of(weights[die], denominator))
        for die in STEPS
        if die in weights
    )


def estimate_cast_odds_cost(cast: CastInput) -> int:
    """Return the estimated microseconds for `cast_odds(cast)`.

    It can exceed `MAX_ODDS_COST` only with Bennies.
    """
    step_count, cost_count, bit_length = cast.caster.die.step, 1, 0.0
    if skill := cast.skill:
        raises = count_useful_raises(skill, cast.cost)
        cost_count, bit_length = raises + 2, estimate_chance_bits(skill, raises)
    payment_cost = step_count * (50 + cost_count * 15) + cost_count * (10 + bit_length / 40)
    return ceil(150 + payment_cost + estimate_distribution_cost(6, step_count * bit_length))


def estimate_recovery_odds_cost(recovery: RecoveryInput) -> int:
    """Return the estimated microseconds for `recovery_odds(recovery)`.

    The limit on minutes keeps it far below `MAX_ODDS_COST`.
    """
    state_count = recovery.caster.max_die.step - recovery.caster.die.step + 1
    bit_length = recovery.most_dice * log2(_COMMON_SIDES)
    chain_cost = estimate_walk_cost(state_count, recovery.most_dice, bit_length)
    return ceil(
        100 + 40 * state_count + chain_cost + estimate_distribution_cost(state_count, bit_length)
    )
