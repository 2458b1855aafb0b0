"""Plans that compute an expression's distribution without enumerating rolls, at a known cost.

Each `plan_*` function returns a `Plan`, and keeps its cost estimate beside the code that it covers.
A cost is an estimate of CPU time in microseconds.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from itertools import accumulate
from math import comb

from rollproof.dice.formula import OPERATORS, Bounds
from rollproof.dice.pools import Value


@dataclass(frozen=True)
class TotalsDistribution:
    """A dense distribution, in which `weights[i]` equally likely rolls total `min_total + i`."""

    min_total: int
    weights: Sequence[int]

    def __iter__(self) -> Iterator[tuple[int, int]]:
        """Yield each (total, weight), in ascending order."""
        return enumerate(self.weights, self.min_total)

    @property
    def total_weight(self) -> int:
        """The sum of the weights."""
        return self._cumulative_weights[-1]

    @property
    def mean(self) -> Fraction:
        """The mean total."""
        return Fraction(sum([total * weight for total, weight in self]), self.total_weight)

    def get_weight_below(self, bound: int) -> int:
        """Return the combined weight of the totals that are less than `bound`."""
        return self._cumulative_weights[min(max(bound - self.min_total, 0), len(self.weights))]

    @cached_property
    def _cumulative_weights(self) -> list[int]:
        return [0, *accumulate(self.weights)]

    def __neg__(self) -> TotalsDistribution:
        return TotalsDistribution(1 - self.min_total - len(self.weights), self.weights[::-1])

    def __add__(self, other: TotalsDistribution) -> TotalsDistribution:
        """Return the distribution of the sum of this total and the independent total `other`."""
        # Convolution by Kronecker substitution: pack each list of weights into one integer and
        # multiply the two. Each digit is `width` bytes, which is wide enough never to carry.
        width = (self.total_weight * other.total_weight).bit_length() // 8 + 1
        size = width * (len(self.weights) + len(other.weights) - 1)
        digits = (self._pack_weights(width) * other._pack_weights(width)).to_bytes(size)
        weights = [
            int.from_bytes(digits[offset : offset + width]) for offset in range(0, size, width)
        ]
        return TotalsDistribution(self.min_total + other.min_total, weights)

    def _pack_weights(self, width: int) -> int:
        return int.from_bytes(b"".join([weight.to_bytes(width) for weight in self.weights]))


def build_constant_totals(amount: int) -> TotalsDistribution:
    """Return the distribution whose only total is `amount`."""
    return TotalsDistribution(amount, [1])


def compute_dice_sum_distribution(count: int, sides: int) -> TotalsDistribution:
    """Return the distribution of the sum of `count` dice with `sides` sides, in linear time."""
    # The weights are the coefficients of P = ((1 - x^sides) / (1 - x))^count. Matching powers of x
    # in its derivative gives each from three earlier ones. The zeros pad totals below the minimum.
    total_range = count * (sides - 1)
    weights = [0] * sides + [1]
    for n in range(total_range):
        weighted = (
            (n + count) * weights[-1]
            + (n + 1 - sides - count * sides) * weights[-sides]
            + (total_range + sides - n) * weights[-sides - 1]
        )
        weights.append(weighted // (n + 1))
    return TotalsDistribution(count, weights[sides:])


def compute_keep_highest_distribution(
    count: int, sides: int, kept_count: int
) -> TotalsDistribution:
    """Return the distribution of the `kept_count` highest of `count` dice of size `sides`.

    Rolls are grouped by the threshold, which is the lowest kept face, and by the number of dice
    above it. Those dice may show any higher face, and the other kept dice show the threshold.
    """
    dropped_count, thresholds = count - kept_count, range(1, sides + 1)
    # For each threshold, the weight of the other dice: none above, at most `dropped_count` below.
    remainder_weights = [threshold**dropped_count for threshold in thresholds]
    excess_weights = [(threshold - 1) ** (dropped_count + 1) for threshold in thresholds]
    weights = [0] * (kept_count * sides + 1)
    for above_count in reversed(range(kept_count)):
        orderings = comb(count - above_count - 1, dropped_count)
        remainder_weights = [
            threshold * n - orderings * m
            for threshold, n, m in zip(thresholds, remainder_weights, excess_weights, strict=True)
        ]
        # Each prefix sum adds a die with no upper bound to the groups so far. By inclusion and
        # exclusion, the alternating signs remove the rolls in which such dice exceed `sides`.
        weights = list(accumulate(weights))
        choices = comb(count, above_count)
        signs = [
            (-1) ** overflow_count * comb(above_count, overflow_count)
            for overflow_count in range(above_count + 1)
        ]
        for threshold, remainder_weight in zip(thresholds, remainder_weights, strict=True):
            total, group_weight = kept_count * threshold + above_count, choices * remainder_weight
            for sign in signs:
                if total < len(weights):
                    weights[total] += sign * group_weight
                total += sides - threshold
    return TotalsDistribution(kept_count, weights[kept_count:])


def compute_keep_lowest_distribution(count: int, sides: int, kept_count: int) -> TotalsDistribution:
    """Return the distribution of the `kept_count` lowest of `count` dice of size `sides`."""
    # Reflecting every face turns the lowest dice into the highest.
    return TotalsDistribution(
        kept_count, compute_keep_highest_distribution(count, sides, kept_count).weights[::-1]
    )


type Weights = Mapping[Value, int]
"""A distribution, as the number of equally likely rolls that give each value."""
type DrawWeights = Mapping[tuple[Value, ...], int]
"""The weight of each tuple of values that one die, with its explosions, or one member can give."""

# How many times slower an arithmetic step is with fractions than with integers.
_FRACTION_COST_FACTOR = 24


@dataclass(frozen=True)
class DistributionPlan:
    """A distribution that `compute` returns when called, with its size and estimated `cost`."""

    compute: Callable[[], Weights]
    bounds: Bounds
    is_integer: bool
    """Whether every value is certain to be an integer."""
    max_rows: int
    bits: float
    """The bit length of the sum of the weights."""
    cost: float

    @property
    def span(self) -> int:
        """The number of integers that fit within `bounds`."""
        return int(self.bounds.high - self.bounds.low) + 1

    @property
    def row_count(self) -> int:
        """An upper bound on the number of distinct values."""
        return min(self.max_rows, self.span) if self.is_integer else self.max_rows


def sum_weights_by_value(rows: Iterable[tuple[Value, int]]) -> Weights:
    """Return the distribution of the (value, weight) `rows`, adding up duplicate values."""
    weights: dict[Value, int] = defaultdict(int)
    for value, weight in rows:
        weights[value] += weight
    return weights


def convert_to_totals(weights: Weights) -> TotalsDistribution:
    """Return the sparse integer distribution `weights` in dense form."""
    min_total, max_total = int(min(weights)), int(max(weights))
    return TotalsDistribution(
        min_total, [weights.get(total, 0) for total in range(min_total, max_total + 1)]
    )


def convert_to_weights(totals: TotalsDistribution) -> Weights:
    """Return the dense distribution `totals` in sparse form."""
    return {total: weight for total, weight in totals if weight}


def plan_constant_distribution(value: Value) -> DistributionPlan:
    """Return the plan for the constant `value`."""
    return DistributionPlan(
        lambda: {value: 1}, Bounds(value, value), value.denominator == 1, 1, 0, 0
    )


def plan_negated_distribution(plan: DistributionPlan) -> DistributionPlan:
    """Return the plan for the negated value of `plan`."""

    def compute() -> Weights:
        return {-value: weight for value, weight in plan.compute().items()}

    cost = plan.cost + (0 if plan.is_integer else plan.row_count * _estimate_step_cost(False, 0))
    return replace(plan, compute=compute, bounds=plan.bounds.apply_sign(-1), cost=cost)


def plan_rounded_distribution(
    plan: DistributionPlan, rounding: Callable[[Value], int]
) -> DistributionPlan:
    """Return the plan for the function `rounding` applied to the value of `plan`."""

    def compute() -> Weights:
        return sum_weights_by_value(
            (rounding(value), weight) for value, weight in plan.compute().items()
        )

    bounds = Bounds(*map(rounding, plan.bounds))
    cost = plan.cost + plan.row_count * (1 if plan.is_integer else 8)
    return DistributionPlan(compute, bounds, True, plan.row_count, plan.bits, cost)


def plan_binary_operation_distribution(
    left: DistributionPlan, symbol: str, right: DistributionPlan
) -> DistributionPlan:
    """Return the cheapest plan for `OPERATORS[symbol]` applied to `left` and `right`."""
    is_integer, bits = (
        left.is_integer and right.is_integer and symbol != "/",
        left.bits + right.bits,
    )
    row_count, step_cost = left.row_count * right.row_count, _estimate_step_cost(is_integer, bits)

    def combine_pairs() -> Weights:
        operate, right_rows = OPERATORS[symbol], right.compute().items()
        return sum_weights_by_value(
            (operate(a, b), m * n) for a, m in left.compute().items() for b, n in right_rows
        )

    def convolve() -> Weights:
        return convert_to_weights(
            convert_to_totals(left.compute()) + convert_to_totals(right.compute())
        )

    compute, cost = combine_pairs, row_count * step_cost
    if symbol in ("min", "max"):
        row_count = left.row_count + right.row_count
        compute, cost = (
            lambda: _compute_min_max_distribution(left.compute(), right.compute(), symbol == "max"),
            3 * row_count * step_cost,
        )
    elif symbol == "+" and is_integer:
        if min(left.span, right.span) == 1:
            cost = 0
        elif (convolution_cost := estimate_convolution_cost(left.span, right.span, bits)) < cost:
            compute, cost = convolve, convolution_cost
    bounds = left.bounds.apply_operator(symbol, right.bounds)
    return DistributionPlan(
        compute, bounds, is_integer, row_count, bits, left.cost + right.cost + cost
    )


def _compute_min_max_distribution(left: Weights, right: Weights, is_max: bool) -> Weights:
    """Return the distribution of the minimum or maximum, from the cumulative weights."""
    weights, left_sum, right_sum = {}, 0, 0
    for value in sorted({*left, *right}, reverse=not is_max):
        previous = left_sum * right_sum
        left_sum, right_sum = left_sum + left.get(value, 0), right_sum + right.get(value, 0)
        if weight := left_sum * right_sum - previous:
            weights[value] = weight
    return weights


def plan_kept_members_distribution(
    members: Sequence[DistributionPlan], kept_count: int, keeps_highest: bool, bounds: Bounds
) -> DistributionPlan:
    """Return the plan for the sum of `kept_count` of `members`, which lies within `bounds`.

    The highest members are kept if `keeps_highest` is true, and otherwise the lowest.
    """
    # Tracking whichever are fewer, the kept or the dropped members, minimizes the states.
    drops_tracked = len(members) - kept_count < kept_count
    tracked_count = len(members) - kept_count if drops_tracked else kept_count
    is_integer, bits = (
        all(member.is_integer for member in members),
        sum(member.bits for member in members),
    )
    values = sum(member.row_count for member in members)
    if is_integer:
        endpoints = [endpoint for member in members for endpoint in member.bounds]
        values = min(values, int(max(endpoints) - min(endpoints)) + 1)
    states, sum_count, step_count = 1, 1, 0
    for member in members:
        step_count += states * member.row_count
        sum_count = sum_count + member.span - 1 if is_integer else sum_count * member.row_count
        states = min(
            states * member.row_count,
            comb(values + tracked_count, tracked_count) * (sum_count if drops_tracked else 1),
        )

    def compute() -> Weights:
        draws: list[DrawWeights] = [
            {(value,): weight for value, weight in member.compute().items()} for member in members
        ]
        return compute_kept_draws_distribution(
            draws, tracked_count, keeps_highest != drops_tracked, drops_tracked
        )

    cost = sum(member.cost for member in members) + estimate_keep_cost(
        step_count + states, tracked_count, is_integer, bits
    )
    return DistributionPlan(compute, bounds, is_integer, states, bits, cost)


def compute_kept_draws_distribution(
    draws: Iterable[DrawWeights], tracked_count: int, tracks_highest: bool, drops_tracked: bool
) -> Weights:
    """Return the distribution of a sum over some of the values of the independent `draws`.

    The `tracked_count` highest values are tracked, or the lowest if `tracks_highest` is false. The
    sum is of those, or of all the other values if `drops_tracked` is true.
    """
    states: dict[tuple[tuple[Value, ...], Value], int] = {((), 0): 1}
    for draw in draws:
        previous, states = states, defaultdict(int)
        for (tracked, untracked_sum), weight in previous.items():
            for values, draw_weight in draw.items():
                ranked = sorted(tracked + values, reverse=tracks_highest)
                new_sum = untracked_sum + sum(ranked[tracked_count:]) if drops_tracked else 0
                states[tuple(ranked[:tracked_count]), new_sum] += weight * draw_weight
    return sum_weights_by_value(
        (untracked_sum if drops_tracked else sum(tracked), weight)
        for (tracked, untracked_sum), weight in states.items()
    )


def estimate_keep_cost(step_count: int, tracked_count: int, is_integer: bool, bits: float) -> float:
    """Return the cost of keeping draws, for `step_count` steps and `tracked_count` values.

    `is_integer` and `bits` are as in `Plan`.
    """
    # An infeasible query's step count could overflow a float.
    return (
        min(step_count, 10**15) * (2.5 + tracked_count / 2) * _estimate_step_cost(is_integer, bits)
    )


def _estimate_step_cost(is_integer: bool, bits: float) -> float:
    return 0.5 * (1 if is_integer else _FRACTION_COST_FACTOR) + bits / 2000 + (bits / 1500) ** 2


def estimate_convolution_cost(row_count: int, other_row_count: int, bits: float) -> float:
    """Return the cost of convolving `row_count` with `other_row_count` weights of `bits` bits."""
    # Karatsuba multiplication, of the longer integer in pieces the size of the shorter.
    shorter, longer = sorted(size * (bits + 8) for size in (row_count, other_row_count))
    product: float = longer * shorter**0.585 / 18_000
    return (row_count + other_row_count) * (1 + bits / 500) + product
