"""The syntax tree of dice notation, with each node's value bounds and its formatting as text."""

import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property, reduce
from math import ceil, floor
from typing import NamedTuple

from rollproof.core import limits
from rollproof.dice.pools import Keep, Pool, Value
from rollproof.dice.scanner import NotationError

type Expression = int | Pool | Sum | Product | Rounding | MinMax | Group | LabelledExpression
type PoolFormatter = Callable[[Pool], str]

OPERATORS: dict[str, Callable[[Value, Value], Value]] = {
    "+": operator.add,
    "*": operator.mul,
    "/": Fraction,
    "min": min,
    "max": max,
}
ROUNDING_FUNCTIONS: dict[str, Callable[[Value], int]] = {
    "floor": floor,
    "ceil": ceil,
    "round": lambda value: (2 * value + 1) // 2,
}


class Bounds(NamedTuple):
    """An interval that contains every value of an expression. Without dice, `low == high`."""

    low: Value
    high: Value

    def apply_operator(self, symbol: str, other: Bounds) -> Bounds:
        """Return the bounds of `OPERATORS[symbol]` applied to this interval and `other`."""
        endpoints = other[:1] if other.low == other.high else other
        results = [OPERATORS[symbol](left, right) for left in self for right in endpoints]
        return Bounds(min(results), max(results))

    def apply_sign(self, sign: int) -> Bounds:
        """Return this interval multiplied by `sign`, which is 1 or -1."""
        return self if sign > 0 else Bounds(-self.high, -self.low)


@dataclass(frozen=True)
class Term:
    """One operand of a sum, with a `sign` of 1 or -1."""

    sign: int
    expression: Expression

    @cached_property
    def canonical_text(self) -> str:
        """The term in canonical notation, without its sign."""
        return _format_operand(self.expression, (Sum,), _format_canonical_pool, "")

    @cached_property
    def label(self) -> str | None:
        """The term's label. For a product, the label of its only labelled factor."""
        factors = (
            self.expression.factors if isinstance(self.expression, Product) else [self.expression]
        )
        labels = [factor.label for factor in factors if isinstance(factor, LabelledExpression)]
        return labels[0] if len(labels) == 1 else None

    @cached_property
    def unlabelled(self) -> Expression:
        """The term's expression without its label."""
        return (
            self.expression.expression
            if isinstance(self.expression, LabelledExpression)
            else self.expression
        )


@dataclass(frozen=True)
class Sum:
    """The sum of signed terms."""

    terms: tuple[Term, ...]

    @cached_property
    def bounds(self) -> Bounds:
        """The bounds of its value."""
        intervals = [get_bounds(term.expression).apply_sign(term.sign) for term in self.terms]
        return Bounds(sum([low for low, _ in intervals]), sum([high for _, high in intervals]))


@dataclass(frozen=True)
class Product:
    """Multiplications and exact divisions, evaluated from left to right."""

    first: Expression
    operations: tuple[tuple[str, Expression], ...]
    """Each later factor, as (`*` or `/`, factor)."""

    @property
    def factors(self) -> list[Expression]:
        """Every factor, without the operators."""
        return [self.first, *(factor for _, factor in self.operations)]

    @cached_property
    def bounds(self) -> Bounds:
        """The bounds of its value."""
        bounds = get_bounds(self.first)
        for symbol, factor in self.operations:
            bounds = bounds.apply_operator(symbol, get_bounds(factor))
        return bounds


@dataclass(frozen=True)
class Rounding:
    """A call to `floor`, `ceil` or `round`."""

    function: str
    operand: Expression

    @cached_property
    def bounds(self) -> Bounds:
        """The bounds of its value."""
        return Bounds(*map(ROUNDING_FUNCTIONS[self.function], get_bounds(self.operand)))


@dataclass(frozen=True)
class MinMax:
    """A call to `min` or `max`."""

    function: str
    members: tuple[Expression, ...]

    @cached_property
    def bounds(self) -> Bounds:
        """The bounds of its value."""
        intervals = map(get_bounds, self.members)
        return reduce(lambda left, right: left.apply_operator(self.function, right), intervals)


@dataclass(frozen=True)
class Group:
    """The sum of the members that `keep` selects, as in `{1d8,1d6}kh1`."""

    members: tuple[Expression, ...]
    keep: Keep

    @cached_property
    def bounds(self) -> Bounds:
        """The bounds of its value."""
        endpoints = zip(*map(get_bounds, self.members), strict=True)
        return Bounds(*[sum_kept_values(values, self.keep) for values in endpoints])


@dataclass(frozen=True)
class LabelledExpression:
    """An expression with a label, as in `2d8[cold]`."""

    expression: Expression
    label: str

    @cached_property
    def bounds(self) -> Bounds:
        """The bounds of its value."""
        return get_bounds(self.expression)


@dataclass(frozen=True)
class Formula:
    """Parsed dice notation, with its variables replaced by their values."""

    expression: Expression
    label: str | None
    """The text after `#`."""
    ambiguity: NotationError | None = field(default=None, compare=False)
    """The error for the first ambiguous modifier. Rule version 2 accepted these."""
    count_ambiguity: NotationError | None = field(default=None, compare=False)
    """The error for a `cs` that may mark a critical range. Rule version 3 accepted these."""
    has_redundant_part: bool = field(default=False, compare=False)
    """Whether a part has no effect on any roll, as in `1d20kh1`."""
    has_out_of_range_keep: bool = field(default=False, compare=False)
    """Whether it keeps more dice than it rolls, or drops 0."""

    def is_valid_in_version(self, version: int) -> bool:
        """Return True if the earlier `version` of the dice rules (2 or 3) accepts the formula."""
        if self.has_out_of_range_keep:
            return False
        if version < 3:
            return not self.has_success_count
        return not (self.ambiguity or self.has_redundant_part)

    @cached_property
    def terms(self) -> tuple[Term, ...]:
        """The terms of the top-level sum."""
        return (
            self.expression.terms
            if isinstance(self.expression, Sum)
            else (Term(1, self.expression),)
        )

    @cached_property
    def pools(self) -> tuple[Pool, ...]:
        """Every pool, in the order rolled."""
        return tuple(iterate_pools(self.expression))

    @cached_property
    def dice_count(self) -> int:
        """The number of dice, without rerolls and explosions."""
        return sum(pool.count for pool in self.pools)

    @cached_property
    def most_dice(self) -> int:
        """The number of dice to charge for, which an action returns as its `most_dice`."""
        return min(limits.DICE, sum(pool.estimated_dice for pool in self.pools))

    @cached_property
    def has_success_count(self) -> bool:
        """Whether any pool has a `cs` modifier."""
        return any(pool.successes for pool in self.pools)

    @cached_property
    def canonical_text(self) -> str:
        """The formula in canonical notation, without its `label`."""
        return format_expression(self.expression, _format_canonical_pool)


def build_term(sign: int, expression: Expression) -> Term:
    """Return `expression` as a term, with any unary minus of its own multiplied into `sign`."""
    match expression:
        case Sum(terms=(only_term,)):
            return Term(sign * only_term.sign, only_term.expression)
    return Term(sign, expression)


def build_sum(terms: Sequence[Term]) -> Expression:
    """Return the `Sum` of `terms`, or the term's expression if there is one positive term."""
    return terms[0].expression if len(terms) == 1 and terms[0].sign > 0 else Sum(tuple(terms))


def iterate_pools(expression: Expression) -> Iterator[Pool]:
    """Yield the pools in `expression` from left to right, which is the order they are rolled in."""
    match expression:
        case Pool():
            yield expression
        case Rounding():
            yield from iterate_pools(expression.operand)
        case LabelledExpression():
            yield from iterate_pools(expression.expression)
        case Sum():
            yield from (
                pool for term in expression.terms for pool in iterate_pools(term.expression)
            )
        case Product(factors=children) | MinMax(members=children) | Group(members=children):
            yield from (pool for child in children for pool in iterate_pools(child))


def get_bounds(expression: Expression) -> Bounds:
    """Return an interval that contains every possible value of `expression`."""
    if isinstance(expression, int):
        return Bounds(expression, expression)
    return Bounds(*expression.total_bounds) if isinstance(expression, Pool) else expression.bounds


def sum_kept_values(values: Sequence[Value], keep: Keep) -> Value:
    """Return the sum of the `values` that `keep` selects."""
    return sum(values) - sum(values[index] for index in keep.get_dropped_indexes(values))


def format_expression(expression: Expression, format_pool: PoolFormatter, spacing: str = "") -> str:
    """Return `expression` as notation, calling `format_pool` on each pool from left to right.

    A non-empty `spacing` selects the style of a summary: it surrounds each operator, and labels
    are omitted.
    """
    match expression:
        case int():
            return str(expression)
        case Pool():
            return format_pool(expression)
        case Sum():
            terms = [
                f"{'+' if term.sign > 0 else '-'}{spacing}"
                + _format_operand(term.expression, (Sum,), format_pool, spacing)
                for term in expression.terms
            ]
            return spacing.join(terms).removeprefix(f"+{spacing}")
        case Product():
            text = _format_operand(expression.first, (Sum, Product), format_pool, spacing)
            for symbol, factor in expression.operations:
                factor_text = _format_operand(factor, (Sum, Product), format_pool, spacing)
                text += f"{spacing}{symbol}{spacing}{factor_text}"
            return text
        case LabelledExpression() if spacing:
            return _format_operand(expression.expression, (Sum, Product), format_pool, spacing)
        case LabelledExpression():
            text = _format_operand(
                expression.expression, (Sum, Product, LabelledExpression), format_pool, spacing
            )
            return f"{text}[{expression.label}]"
        case Rounding():
            text = format_expression(expression.operand, format_pool, spacing)
            return f"{expression.function}({text})"
        case MinMax() | Group():
            text = f",{spacing}".join(
                [format_expression(member, format_pool, spacing) for member in expression.members]
            )
            if isinstance(expression, MinMax):
                return f"{expression.function}({text})"
            return f"{{{text}}}{expression.keep.canonical_text}"


def _format_operand(
    operand: Expression,
    parenthesized_types: tuple[type, ...],
    format_pool: PoolFormatter,
    spacing: str,
) -> str:
    text = format_expression(operand, format_pool, spacing)
    if not isinstance(operand, parenthesized_types):
        return text
    return f"(-{text[1:].lstrip()})" if text.startswith("-") else f"({text})"


def _format_canonical_pool(pool: Pool) -> str:
    return pool.canonical_text
