"""Exact probabilities, and the cost limit of an odds query.

The cost ("work") of a query is estimated before it runs. One unit is a microsecond of CPU time to
compute and serialize the result, on the machine that docs/explanation/speed.md names. `python -m
benchmarks.odds` compares each estimate with the measured time.
"""

from collections.abc import Iterable
from decimal import Decimal
from fractions import Fraction
from math import gcd
from typing import Self

from rollproof.core.errors import over_limit
from rollproof.core.models import Model


class Exact(Model):
    """An exact number."""

    fraction: str
    """In lowest terms: "5/128", or "5" for an integer. It may have thousands of digits."""
    value: float
    """The nearest floating-point number."""

    @classmethod
    def of(cls, number: Fraction | int, out_of: int = 1) -> Self:
        """Return `number / out_of` in lowest terms."""
        numerator, denominator = number.numerator, number.denominator * out_of
        divisor = gcd(numerator, denominator)
        numerator, denominator = numerator // divisor, denominator // divisor
        # Convert through Decimal, since str(int) raises ValueError above 4,300 digits.
        fraction = f"{Decimal(numerator)!s}/{Decimal(denominator)!s}".removesuffix("/1")
        return cls(fraction=fraction, value=numerator / denominator)

    def as_fraction(self) -> Fraction:
        """Return the value as a `Fraction`, whatever its number of digits."""
        return Fraction(*[int(Decimal(digits)) for digits in self.fraction.split("/")])

    def __float__(self) -> float:
        return self.value

    def __str__(self) -> str:
        return self.fraction


class CountChance(Model):
    """One row of a probability distribution."""

    count: int
    """How many."""
    chance: Exact
    """The chance of exactly that many."""


def count_chances(ways_by_count: Iterable[tuple[int, int]]) -> tuple[CountChance, ...]:
    """Return a distribution in ascending order, from the (count, weight) pairs `ways_by_count`.

    The weights of a repeated count are summed.
    """
    weights: dict[int, int] = {}
    for count, weight in ways_by_count:
        weights[count] = weights.get(count, 0) + weight
    total_weight = sum(weights.values())
    return tuple(
        CountChance(count=count, chance=Exact.of(weights[count], total_weight))
        for count in sorted(weights)
    )


MAX_ODDS_COST = 80_000


def check_work(work: int, advice: str, *field: str) -> None:
    """Raise a LIMIT_EXCEEDED `Refusal` if the estimated cost `work` exceeds `MAX_ODDS_COST`.

    `advice` ends the message, and `field` is the path under "input".
    """
    if work > MAX_ODDS_COST:
        raise over_limit(
            f"These odds would take {work:,} units of work, over the limit of {MAX_ODDS_COST:,}."
            f" {advice}",
            "input",
            *field,
        )


def estimate_distribution_cost(row_count: int, bit_length: float) -> float:
    """Return the cost of `row_count` fractions whose terms each have `bit_length` bits."""
    # Reducing a fraction and formatting it in decimal are both quadratic in its length.
    return row_count * (15 + bit_length / 70 + (bit_length / 400) ** 2)
