"""The parser for version 1 of the notation: a sum of dice and numbers, such as `4d6kh3+2`.

It decides whether a receipt needs a later version of the rules, and parses plain damage.
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache

from rollproof.dice.scanner import Scanner


@dataclass(frozen=True)
class ConstantTerm:
    """A constant term, with a `sign` of 1 or -1."""

    sign: int
    amount: int


@dataclass(frozen=True)
class DiceTerm:
    """A term of `count` dice, of which `kept_count` are kept, with a `sign` of 1 or -1."""

    sign: int
    count: int
    kept_count: int


@dataclass(frozen=True)
class LegacyNotation:
    """A parsed sum of dice and constants."""

    terms: tuple[ConstantTerm | DiceTerm, ...]

    @cached_property
    def dice_terms(self) -> tuple[DiceTerm, ...]:
        """The terms that are dice."""
        return tuple(term for term in self.terms if isinstance(term, DiceTerm))

    @cached_property
    def dice_count(self) -> int:
        """The number of dice, without explosions."""
        return sum(term.count for term in self.dice_terms)


def parse_legacy_notation(text: str, field_name: str, *, allows_negative: bool) -> LegacyNotation:
    """Parse `text` as a sum of dice and constants, and return it.

    Raises `NotationError`, which calls the input `field_name`, if `text` is invalid. Without
    `allows_negative`, -2000 is a range's dash followed by a number over the limit.
    """
    parser = _LegacyParser(text, field_name, allows_negative)
    notation = LegacyNotation(parser.parse_sum())
    parser.check_dice_count(notation.dice_count)
    return notation


@lru_cache(maxsize=256)
def exceeds_legacy_notation(text: str) -> bool:
    """Return True if version 1 of `rollDice` rejects the notation `text`."""
    try:
        return not parse_legacy_notation(text, "notation", allows_negative=True).dice_count
    except ValueError:
        return True


class _LegacyParser(Scanner):
    def __init__(self, text: str, field_name: str, allows_negative: bool) -> None:
        super().__init__(text, field_name)
        self.allows_negative = allows_negative

    def parse_sum(self) -> tuple[ConstantTerm | DiceTerm, ...]:
        """Parse the whole text and return its terms, or raise `NotationError`."""
        terms = [self._parse_term(self.parse_sign() or 1)]
        while self.peek():
            if not (sign := self.parse_sign()):
                raise self.build_token_error("+ or -")
            terms.append(self._parse_term(sign))
        return tuple(terms)

    def _parse_term(self, sign: int) -> ConstantTerm | DiceTerm:
        start, count = self.skip_whitespace(), self.parse_number()
        if self.consume("d"):
            if count == 0:
                raise self.build_error(start, "expected 1 die or more, but found 0")
            return self._parse_dice(sign, self.check_number_limit(start, count or 1))
        if count is None:
            raise self.build_token_error("a number or dice such as 2d6")
        if self.allows_negative and sign < 0:
            self.check_negated_number_limit(start, count)
        return ConstantTerm(sign, self.check_number_limit(start, count))

    def _parse_dice(self, sign: int, count: int) -> DiceTerm:
        start = self.skip_whitespace()
        sides = 100 if self.consume("%") else self.parse_number()
        if sides is None:
            raise self.build_token_error("the number of sides, or %")
        self.check_sides_in_range(start, sides)

        start, explodes = self.skip_whitespace(), bool(self.consume("!"))
        if explodes and sides == 1:
            raise self.build_error(start, "! matches every face, so a d1 would explode forever")
        if not self.consume("k"):
            return DiceTerm(sign, count, count)

        if not self.consume("h", "l"):
            raise self.build_token_error("h or l, to keep the highest or the lowest")
        start, kept_count = self.skip_whitespace(), self.parse_number()
        if kept_count is not None and not 1 <= self.check_number_limit(start, kept_count) <= count:
            raise self.build_error(
                start, f"expected 1 to {count} dice to keep, but found {kept_count}"
            )
        return DiceTerm(sign, count, kept_count or 1)
