"""The `rollOdds` query: the exact probability of every total of a roll in dice notation."""

from contextlib import suppress
from dataclasses import replace
from functools import reduce
from math import ceil
from typing import Annotated, Protocol

from rollproof.core.errors import Refusal
from rollproof.core.models import Model
from rollproof.core.odds import Exact, check_work, estimate_distribution_cost
from rollproof.core.versioning import Since
from rollproof.dice.formula import (
    ROUNDING_FUNCTIONS,
    Expression,
    Formula,
    Group,
    LabelledExpression,
    MinMax,
    Product,
    Rounding,
    Sum,
    Term,
)
from rollproof.dice.pools import Pool
from rollproof.dice.probability.distribution_plans import (
    DistributionPlan,
    plan_binary_operation_distribution,
    plan_constant_distribution,
    plan_kept_members_distribution,
    plan_negated_distribution,
    plan_rounded_distribution,
)
from rollproof.dice.probability.pool_distribution_plans import plan_pool_distribution
from rollproof.dice.roll_dice import RollInput, get_unambiguous_formula

_MIN_COST = 100


class TotalChance(Model):
    """One possible total and its probability."""

    total: int
    """The total."""
    chance: Exact
    """The probability of exactly that total."""


class RollOdds(Model):
    """The odds of a roll in dice notation."""

    notation: str
    """The canonical notation, such as "4d6kh3+2"."""
    totals: tuple[TotalChance, ...]
    """The probability of each total, in ascending order of total."""
    expected_total: Exact
    """The mean total."""
    success: Annotated[Exact | None, Since(3)] = None
    """The probability that the total is at least `against`. Null if `against` was omitted."""


def roll_odds(roll: RollInput) -> RollOdds:
    """Return the exact probability of every total of a roll, and the mean total.

    Dice with no highest total are an `INVALID_INPUT` error, and a formula that is too costly to
    compute is `LIMIT_EXCEEDED`.
    """
    totals = compute_total_weights(get_unambiguous_formula(roll))
    denominator = sum([weight for _, weight in totals])
    success = None
    if roll.against is not None:
        success = Exact.of(
            sum([weight for total, weight in totals if total >= roll.against]), denominator
        )
    return RollOdds(
        success=success,
        notation=roll.formula.canonical_text,
        totals=tuple(
            TotalChance(total=total, chance=Exact.of(weight, denominator))
            for total, weight in totals
        ),
        expected_total=Exact.of(sum([total * weight for total, weight in totals]), denominator),
    )


def compute_total_weights(formula: Formula) -> list[tuple[int, int]]:
    """Return each (total, weight) of `formula`, in ascending order of total.

    Raises `Refusal` if the distribution is infinite, or if computing it exceeds the cost limit.
    """
    plan = _plan_expression_distribution(formula.expression)
    check_work(_estimate_plan_cost(plan), "Use fewer or smaller dice.", "notation")
    return _compute_sorted_weights(plan)


def _compute_sorted_weights(plan: DistributionPlan) -> list[tuple[int, int]]:
    return sorted((int(total), weight) for total, weight in plan.compute().items() if weight)


class HasFormula(Protocol):
    """An action's input that has a formula."""

    @property
    def formula(self) -> Formula: ...


def estimate_odds_cost(roll: HasFormula) -> int:
    """Return the cost in microseconds of the odds of `roll`, or the minimum if it is invalid."""
    with suppress(Refusal):
        return _estimate_plan_cost(_plan_expression_distribution(roll.formula.expression))
    return _MIN_COST


def _estimate_plan_cost(plan: DistributionPlan) -> int:
    return ceil(_MIN_COST + plan.cost + estimate_distribution_cost(plan.row_count, plan.bits))


def _plan_expression_distribution(expression: Expression) -> DistributionPlan:
    match expression:
        case int():
            return plan_constant_distribution(expression)
        case Pool():
            return plan_pool_distribution(expression)
        case LabelledExpression():
            return _plan_expression_distribution(expression.expression)
        case Rounding():
            return plan_rounded_distribution(
                _plan_expression_distribution(expression.operand),
                ROUNDING_FUNCTIONS[expression.function],
            )
        case Sum():
            terms = map(_plan_term_distribution, expression.terms)
            # Constants go first, so that they are summed before they shift a distribution.
            return _combine_distribution_plans(
                "+", sorted(terms, key=lambda term: term.row_count > 1)
            )
        case Product():
            plan = _plan_expression_distribution(expression.first)
            for symbol, factor in expression.operations:
                plan = plan_binary_operation_distribution(
                    plan, symbol, _plan_expression_distribution(factor)
                )
            return plan
        case MinMax():
            return _combine_distribution_plans(
                expression.function,
                [_plan_expression_distribution(member) for member in expression.members],
            )
        case Group():
            members = [_plan_expression_distribution(member) for member in expression.members]
            kept_count, keeps_highest = (
                expression.keep.get_kept_count(len(members)),
                expression.keep.keeps_highest,
            )
            if kept_count == len(members):
                return _combine_distribution_plans("+", members)
            if kept_count == 1:
                return _combine_distribution_plans("max" if keeps_highest else "min", members)
            return plan_kept_members_distribution(
                members, kept_count, keeps_highest, expression.bounds
            )


def _plan_term_distribution(term: Term) -> DistributionPlan:
    plan = _plan_expression_distribution(term.expression)
    if not isinstance(term.expression, int | Pool):
        # A pool's own estimate covers a change of sign and a shift, but nesting repeats them.
        plan = replace(plan, cost=plan.cost + plan.row_count)
    return plan if term.sign > 0 else plan_negated_distribution(plan)


def _combine_distribution_plans(symbol: str, plans: list[DistributionPlan]) -> DistributionPlan:
    return reduce(
        lambda left, right: plan_binary_operation_distribution(left, symbol, right), plans
    )
