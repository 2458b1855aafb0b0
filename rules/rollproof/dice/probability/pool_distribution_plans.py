"""Plans for the distribution of a pool's total, for each combination of modifiers."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from math import comb, log2

from rollproof.core.errors import invalid
from rollproof.core.text import quote
from rollproof.dice.formula import get_bounds
from rollproof.dice.pools import Keep, Pool, Reroll, Value
from rollproof.dice.probability.distribution_plans import (
    DistributionPlan,
    DrawWeights,
    TotalsDistribution,
    Weights,
    compute_dice_sum_distribution,
    compute_keep_highest_distribution,
    compute_keep_lowest_distribution,
    compute_kept_draws_distribution,
    convert_to_totals,
    convert_to_weights,
    estimate_convolution_cost,
    estimate_keep_cost,
    plan_constant_distribution,
    sum_weights_by_value,
)


def plan_pool_distribution(pool: Pool) -> DistributionPlan:
    """Return the plan for the total of `pool`.

    Raises `Refusal` if its explosions make the distribution infinite, or are not supported.
    """
    if pool.reroll and not pool.reroll.faces:
        pool = replace(pool, reroll=None)
    reroll = pool.reroll
    if not pool.count or not (pool.get_kept_count(pool.count) or (reroll and reroll.adds_dice)):
        return plan_constant_distribution(0)
    if reroll and reroll.adds_dice and pool.keep and pool.successes:
        raise invalid(
            f"Odds are not supported for {quote(pool.canonical_text)}: expected at most two of an"
            " explosion, a keep or drop, and a success count.",
            "input",
            "notation",
        )
    if reroll and reroll.adds_dice and pool.keep:
        return _plan_kept_explosions_distribution(pool, reroll, pool.keep)
    if reroll and not reroll.is_once and not reroll.replaces_face:
        raise invalid(
            f"The dice {quote(pool.canonical_text)} have no highest total, so their odds cannot be"
            " listed: expected dice that do not explode, or that explode once with xo.",
            "input",
            "notation",
        )
    if pool.successes:
        return _plan_success_count_distribution(pool, pool.successes.faces)
    return (
        _plan_weighted_dice_distribution(pool)
        if reroll or pool.clamp
        else _plan_uniform_dice_distribution(pool)
    )


def _build_distribution_plan(
    pool: Pool, compute: Callable[[], Weights], bits: float, cost: float
) -> DistributionPlan:
    bounds = get_bounds(pool)
    row_count = int(bounds.high - bounds.low) + 1
    return DistributionPlan(
        compute, bounds, True, row_count, bits, cost + 30 + row_count * (1 + bits / 1000)
    )


def _plan_uniform_dice_distribution(pool: Pool) -> DistributionPlan:
    """Return the plan for dice whose values are consecutive and equally likely."""
    kept_count, sides, bits = (
        pool.get_kept_count(pool.count),
        pool.sides,
        pool.count * log2(pool.sides),
    )

    def compute() -> Weights:
        if pool.keep and kept_count < pool.count:
            totals = (
                compute_keep_highest_distribution
                if pool.keep.keeps_highest
                else compute_keep_lowest_distribution
            )(pool.count, sides, kept_count)
        else:
            totals = compute_dice_sum_distribution(pool.count, sides)
        return convert_to_weights(
            TotalsDistribution(kept_count * pool.get_face_value(1), totals.weights)
        )

    if kept_count == pool.count:
        return _build_distribution_plan(pool, compute, bits, 0)
    power_cost = sides * (2 + (bits / 700) ** 2)
    group_cost = kept_count * sides * (1 + bits / 500)
    sign_cost = kept_count**2 * (0.4 + kept_count / 150)
    sums = kept_count**2 * sides * (0.2 + bits / 5000 + bits * kept_count / 500_000)
    return _build_distribution_plan(pool, compute, bits, power_cost + group_cost + sign_cost + sums)


def _plan_weighted_dice_distribution(pool: Pool) -> DistributionPlan:
    """Return the plan for dice that a reroll, a clamp or a single explosion makes non-uniform."""
    kept_count, rolls_twice = (
        pool.get_kept_count(pool.count),
        bool(pool.reroll and pool.reroll.is_once),
    )
    bits_per_die = log2(pool.sides) * (1 + rolls_twice)
    bits = pool.count * bits_per_die
    if pool.keep and kept_count < pool.count:
        keeps_highest = pool.keep.keeps_highest
        step_count = pool.sides * kept_count * (pool.sides * kept_count**2 / 10 + kept_count + 3)
        power_cost = pool.sides * kept_count * (kept_count + 2) * (bits / 1000) ** 2
        cost = step_count * (0.5 + bits / 1500) + power_cost
        return _build_distribution_plan(
            pool,
            lambda: _compute_best_dice_distribution(
                _compute_die_weights(pool), pool.count, kept_count, keeps_highest
            ),
            bits,
            cost,
        )

    def compute() -> Weights:
        return convert_to_weights(
            _compute_identical_dice_distribution(
                convert_to_totals(_compute_die_weights(pool)), pool.count
            )
        )

    low, high = replace(pool, count=1, keep=None).total_bounds
    half_row_count = pool.count // 2 * (high - low) + 1
    # The last doubling costs more than all the earlier ones together.
    cost = 2 * estimate_convolution_cost(
        half_row_count, half_row_count, bits
    ) + 2 * estimate_convolution_cost(2 * half_row_count, high - low + 1, bits)
    return _build_distribution_plan(pool, compute, bits, 2 * pool.sides + cost)


def _plan_success_count_distribution(pool: Pool, success_faces: range) -> DistributionPlan:
    """Return the plan for the number of kept dice that show one of `success_faces`."""
    kept_count, reroll = pool.get_kept_count(pool.count), pool.reroll
    bits = pool.count * log2(pool.sides) * (1 + bool(reroll and reroll.is_once))

    def count_all_dice() -> Weights:
        if reroll and reroll.adds_dice:
            second = {1: len(success_faces), 0: pool.sides - len(success_faces)}
            die = sum_weights_by_value(
                ((face in success_faces) + extra_successes, weight)
                for face in range(1, pool.sides + 1)
                for extra_successes, weight in (
                    second if face in reroll.faces else {0: pool.sides}
                ).items()
            )
        else:
            die = sum_weights_by_value(
                (int(face in success_faces), weight)
                for face, weight in _compute_die_weights(pool).items()
            )
        return convert_to_weights(
            _compute_identical_dice_distribution(convert_to_totals(die), pool.count)
        )

    def count_kept_dice() -> Weights:
        die = _compute_die_weights(pool)
        success_weight = sum(weight for face, weight in die.items() if face in success_faces)
        better_faces = (
            range(success_faces.stop, pool.sides + 1)
            if keeps_highest
            else range(1, success_faces.start)
        )
        better_weight = sum(weight for face, weight in die.items() if face in better_faces)
        worse_weight, count = sum(die.values()) - success_weight - better_weight, pool.count
        # Better dice are kept first, which leaves fewer kept slots for successes.
        return sum_weights_by_value(
            (
                max(min(n, kept_count - better_count), 0),
                comb(count, better_count) * better_weight**better_count
                * comb(count - better_count, n) * success_weight**n
                * worse_weight ** (count - better_count - n),
            )
            for better_count in range(count + 1 if better_weight else 1)
            for n in range(count - better_count + 1)
        )  # fmt: skip

    if pool.keep:
        keeps_highest = pool.keep.keeps_highest
        return _build_distribution_plan(
            pool, count_kept_dice, bits, 2 * pool.sides + pool.count**2 * (1 + (bits / 500) ** 2)
        )
    return _build_distribution_plan(
        pool,
        count_all_dice,
        bits,
        3 * pool.sides + 4 * estimate_convolution_cost(kept_count, kept_count, bits),
    )


def _compute_identical_dice_distribution(die: TotalsDistribution, count: int) -> TotalsDistribution:
    """Return the distribution of the sum of `count` copies of `die`, by repeated doubling."""
    totals = die
    for digit in f"{count:b}"[1:]:
        totals += totals
        if digit == "1":
            totals += die
    return totals


def _compute_die_weights(pool: Pool) -> Weights:
    """Return the distribution of one die of `pool`, after its reroll or clamp."""
    faces, reroll = range(1, pool.sides + 1), pool.reroll
    if not reroll:
        return sum_weights_by_value((pool.get_face_value(face), 1) for face in faces)
    final_faces = [face for face in faces if face not in reroll.faces]
    if not reroll.is_once:
        return dict.fromkeys(final_faces, 1)
    if reroll.replaces_face:
        second: Weights = dict.fromkeys(faces, len(reroll.faces))
    else:
        second = convert_to_weights(
            TotalsDistribution(reroll.faces[0], [1] * len(reroll.faces))
            + compute_dice_sum_distribution(1, pool.sides)
        )
    return sum_weights_by_value([*second.items(), *((face, pool.sides) for face in final_faces)])


def _compute_best_dice_distribution(
    die: Weights, count: int, kept_count: int, keeps_highest: bool
) -> Weights:
    """Return the distribution of the sum of the best `kept_count` of `count` copies of `die`."""
    weights: dict[Value, int] = defaultdict(int)
    # Faces are assigned to dice from the best to the worst. `sums[n]` has the weight of each sum
    # when n dice have been assigned a face so far.
    sums: list[dict[Value, int]] = [defaultdict(int) for _ in range(kept_count)]
    sums[0][0], worse_weight = 1, sum(die.values())
    for face in sorted(die, reverse=keeps_highest):
        face_weight, worse_weight = die[face], worse_weight - die[face]
        for assigned_count in reversed(range(kept_count)):
            unassigned_count, needed_count = count - assigned_count, kept_count - assigned_count
            assignment_weights = [
                comb(unassigned_count, n) * face_weight**n for n in range(needed_count)
            ]
            insufficient_weight = sum(
                weight * worse_weight ** (unassigned_count - n)
                for n, weight in enumerate(assignment_weights)
            )
            sufficient_weight = (
                face_weight + worse_weight
            ) ** unassigned_count - insufficient_weight
            for total, weight in sums[assigned_count].items():
                weights[total + needed_count * face] += weight * sufficient_weight
                for n in range(1, needed_count):
                    sums[assigned_count + n][total + n * face] += weight * assignment_weights[n]
    return weights


def _plan_kept_explosions_distribution(pool: Pool, reroll: Reroll, keep: Keep) -> DistributionPlan:
    """Return the plan for dice that explode into separate dice, of which `keep` selects some."""
    sides, tracked_count, trigger_count = pool.sides, keep.number, len(reroll.faces)
    if not reroll.is_once and (keep.is_drop or trigger_count > 1):
        raise invalid(
            f"The odds of {quote(pool.canonical_text)} cannot be listed: expected dice that explode"
            " once with xo, or that explode on one face and are kept with kh or kl.",
            "input",
            "notation",
        )
    faces = range(1, sides + 1)

    def compute_draw_weights() -> DrawWeights:
        final_faces = [face for face in faces if face not in reroll.faces]
        if reroll.is_once:
            pairs = [((first, second), 1) for first in reroll.faces for second in faces]
            return dict([*pairs, *(((face,), sides) for face in final_faces)])
        # Explosions beyond `tracked_count` cannot change the result, so they form one case.
        runs = [(sides - 1) * sides ** (tracked_count - 1 - n) for n in range(tracked_count)] + [1]
        return {
            (*[reroll.faces[0]] * n, face): weight
            for n, weight in enumerate(runs)
            for face in final_faces
        }

    case_count = (trigger_count + 1) * sides if reroll.is_once else (tracked_count + 1) * sides
    bits = pool.count * log2(sides) * (2 if reroll.is_once else tracked_count + 1)
    tracked_combinations = comb(sides + tracked_count, tracked_count)
    state_count, step_count = 1, case_count
    for rolled_count in range(1, pool.count + 1):
        step_count += state_count * case_count
        state_count = min(
            state_count * case_count,
            tracked_combinations * (2 * rolled_count * sides if keep.is_drop else 1),
            10**15,
        )

    def compute() -> Weights:
        return compute_kept_draws_distribution(
            [compute_draw_weights()] * pool.count,
            tracked_count,
            keep.keeps_highest != keep.is_drop,
            keep.is_drop,
        )

    return _build_distribution_plan(
        pool, compute, bits, estimate_keep_cost(step_count + state_count, tracked_count, True, bits)
    )
