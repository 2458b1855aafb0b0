"""Translates the notation of Foundry, Roll20 and Avrae into Rollproof's notation.

Each dialect's grammar lists only the syntax whose meaning in that engine is known. Anything else is
rejected.
"""

import re
from collections.abc import Mapping
from enum import IntEnum, StrEnum
from functools import lru_cache
from typing import NamedTuple

from rollproof.core.text import quote
from rollproof.dice.formula import (
    Expression,
    Formula,
    Group,
    LabelledExpression,
    MinMax,
    Product,
    Rounding,
    Sum,
    get_bounds,
)
from rollproof.dice.parser.expressions import VARIABLE_NAME, parse_formula
from rollproof.dice.scanner import ErrorReason, NotationError


class Dialect(StrEnum):
    """A dice engine whose interpretation of dice notation Rollproof can follow."""

    FOUNDRY = "FOUNDRY"
    ROLL20 = "ROLL20"
    AVRAE = "AVRAE"


class _DialectGrammar(NamedTuple):
    shared_tokens: str
    """A pattern for the tokens between dice, which have the same meaning in both notations."""
    dice: str
    """A pattern for the dice or group that modifiers may follow."""
    modifiers: Mapping[str, str]
    """Each modifier's pattern and translation, with `{test}` for a comparison, `{n}` a number."""
    is_exclusive: bool
    """Whether < and > exclude their operand."""
    flags: int = re.IGNORECASE


_COMMON_TOKENS = rf"\s+|\[[^\[\]]*\]|#.*|@{VARIABLE_NAME.pattern}|[0-9]+|[-+*/()]"
_ROUNDING_CALL = r"(?:floor|ceil|round)(?=\()"
_NUMBER = "(?P<n>[0-9]+)"
_NOT_ZERO = "(?![hl]?0+(?![0-9]))"
_KEEP_MODIFIERS = {"kh": "kh", "kl": "kl", "k": "kh", "dh": "dh", "dl": "dl", "d": "dl"}


def _build_comparison_pattern(name: str, comparisons: str) -> str:
    return f"{name}(?P<sign>{comparisons})?{_NUMBER}"


_GRAMMARS = {
    Dialect.FOUNDRY: _DialectGrammar(
        rf"{_COMMON_TOKENS}|[{{,]|{_ROUNDING_CALL}|(?:min|max)(?=\()",
        r"[0-9]*d(?:[0-9]+|f|(?=\())|\}",
        {
            **{
                _build_comparison_pattern(source, "[<>]=?|="): target + "{test}"
                for source, target in {
                    "rr": "rr",
                    "r": "ro",
                    "xo": "xo",
                    "x": "x",
                    "cs": "cs",
                }.items()
            },
            "rr": "rr1",
            "r": "ro1",
            "xo": "xo",
            "x": "x",
            f"min{_NUMBER}": "min{n}",
            f"max{_NUMBER}": "max{n}",
            # Foundry reads a count of 0 as 1.
            **{
                f"{source}{_NOT_ZERO}{_NUMBER}?": target + "{n}"
                for source, target in _KEEP_MODIFIERS.items()
            },
        },
        is_exclusive=True,
    ),
    Dialect.ROLL20: _DialectGrammar(
        rf"{_COMMON_TOKENS}|[{{,]|{_ROUNDING_CALL}",
        r"[0-9]*d(?:[0-9]+|f|%|(?=\())|\}",
        {
            **{
                _build_comparison_pattern(source, "[<>=]"): target + "{test}"
                for source, target in {"ro": "ro", "r": "rr", "!!": "!", "!": "x"}.items()
            },
            # A minus straight after one of these may be read as part of its target.
            **{
                f"{source}(?![-!op])": target
                for source, target in {"ro": "ro1", "r": "rr1", "!!": "!", "!": "x"}.items()
            },
            # These only mark and sort, and must come last.
            r"(?:c[sf][<>=]?[0-9]++|s[ad]?+)++(?![a-z!<>=])": "",
            **{f"{source}{_NUMBER}?": target + "{n}" for source, target in _KEEP_MODIFIERS.items()},
            f"(?P<sign>[<>=]){_NUMBER}": "cs{test}",
        },
        is_exclusive=False,
    ),
    Dialect.AVRAE: _DialectGrammar(
        _COMMON_TOKENS,
        r"(?<!\))[0-9]*d[0-9]+",
        {
            **{
                _build_comparison_pattern(source, "[<>]"): target + "{test}"
                for source, target in {"rr": "rr", "ro": "ro", "e": "x"}.items()
            },
            f"mi{_NUMBER}": "min{n}",
            f"ma{_NUMBER}": "max{n}",
            f"kh{_NUMBER}": "kh{n}",
            f"kl{_NUMBER}": "kl{n}",
            f"ph{_NUMBER}": "dh{n}",
            f"pl{_NUMBER}": "dl{n}",
        },
        is_exclusive=True,
        flags=0,
    ),
}


class _FloatPrecision(IntEnum):
    """How accurately floating point represents a value, from best to worst."""

    INTEGER = 0
    EXACT = 1
    INEXACT = 2


@lru_cache(maxsize=256)
def parse_dialect(text: str, variables: tuple[tuple[str, int], ...], dialect: Dialect) -> Formula:
    """Parse `text` as the engine `dialect` does, and return its formula, which may have no dice.

    `variables` has a (name, value) pair for each `@name`. Raises `NotationError` if `text` is
    invalid, or if the engine's result cannot be reproduced exactly.
    """
    translation = _translate_notation(text, dialect)
    try:
        formula = parse_formula(
            translation, variables, requires_dice=False, allows_division=dialect is Dialect.AVRAE
        )
    except NotationError as error:
        if error.reason is ErrorReason.UNROUNDED_DIVISION:
            context = f"{dialect} keeps the fraction, but a total must be an integer. "
        else:
            context = "" if translation == text else f"This translates to {quote(translation)}. "
        # The other reasons would suggest a dialect, which the caller has already passed.
        reason = error.reason if error.reason is ErrorReason.UNDEFINED_VARIABLE else None
        raise NotationError(context + error.message, reason, code=error.code) from None
    is_integer = _check_float_precision(formula.expression, dialect) is _FloatPrecision.INTEGER
    # The dialect resolves every ambiguity, so none is copied.
    return Formula(
        formula.expression if is_integer else _truncate_toward_zero(formula.expression),
        formula.label,
        has_out_of_range_keep=formula.has_out_of_range_keep,
    )


def _translate_notation(text: str, dialect: Dialect) -> str:
    grammar, translation, index = _GRAMMARS[dialect], "", 0

    def match_next(pattern: str) -> re.Match[str] | None:
        return re.compile(pattern, grammar.flags).match(text, index)

    def match_modifier() -> tuple[re.Match[str], str] | None:
        for pattern, template in grammar.modifiers.items():
            if match := match_next(pattern):
                return match, template
        return None

    while index < len(text):
        if (match := match_next(grammar.dice)) and not re.search(r"[0-9)]\s+$", translation):
            translation, index = translation + match[0], match.end()
            while modifier := match_modifier():
                match, template = modifier
                translation += _translate_modifier(match, template, grammar.is_exclusive)
                index = match.end()
        elif match := match_next(grammar.shared_tokens):
            translation, index = translation + match[0], match.end()
        else:
            raise NotationError(
                f"At position {index + 1} of the notation: {quote(text[index:])} is not supported"
                f" in the dialect {dialect}. If it is a label, put it in [ ] or after a #."
                " Otherwise omit dialect and use Rollproof's notation."
            )
    return translation


def _translate_modifier(match: re.Match[str], template: str, is_exclusive: bool) -> str:
    groups = match.groupdict()
    number, comparison = int(groups.get("n") or 1), groups.get("sign") or "="
    if comparison in ("<", ">"):
        number = max(number + is_exclusive * (1 if comparison == ">" else -1), 0)
        comparison += "="
    return template.format(n=number, test=f"{comparison}{number}")


def _check_float_precision(expression: Expression, dialect: Dialect) -> _FloatPrecision:
    """Return the precision of `expression`. Raise `NotationError` if a float error could change it.

    These engines divide in floating point, where 1/49*49 is less than 1. So an inexact quotient may
    only be rounded, or added to exact values.
    """
    match expression:
        case Rounding():
            _check_float_precision(expression.operand, dialect)
            return _FloatPrecision.INTEGER
        case LabelledExpression():
            return _check_float_precision(expression.expression, dialect)
        case Sum():
            precisions = [
                _check_float_precision(term.expression, dialect) for term in expression.terms
            ]
            is_unsafe = precisions.count(_FloatPrecision.INEXACT) > 1
        case MinMax() | Group():
            precisions = [_check_float_precision(member, dialect) for member in expression.members]
            is_unsafe = (
                isinstance(expression, Group) and precisions.count(_FloatPrecision.INEXACT) > 1
            )
        case Product():
            precisions = [_check_float_precision(factor, dialect) for factor in expression.factors]
            precisions += [_get_operation_precision(*step) for step in expression.operations]
            is_unsafe = _FloatPrecision.INEXACT in precisions[:-1]
        case _:
            return _FloatPrecision.INTEGER
    if is_unsafe:
        raise NotationError(
            f"{dialect} divides in floating point, and its rounding error could change the total of"
            " this notation. Expected one division, as the last operation."
        )
    return max(precisions)


def _get_operation_precision(symbol: str, factor: Expression) -> _FloatPrecision:
    if symbol == "*":
        return _FloatPrecision.INTEGER
    is_power_of_two = isinstance(factor, int) and factor.bit_count() == 1
    return _FloatPrecision.EXACT if is_power_of_two else _FloatPrecision.INEXACT


def _truncate_toward_zero(expression: Expression) -> Expression:
    """Return `expression` rounded toward zero, as Avrae rounds a total."""
    low, high = get_bounds(expression)
    if low > -1 and high >= 0:
        return Rounding("floor", expression if low >= 0 else MinMax("max", (expression, 0)))
    if high <= 0:
        return Rounding("ceil", expression)
    raise NotationError(
        f"AVRAE rounds a total toward zero, but this notation ranges from {low} to {high}: expected"
        " a total that is always positive or always negative. Use // to round down."
    )
