"""Conversion of one damage roll (a dice formula or a range) to a number of saves."""

import re
from functools import lru_cache

from rollproof.core import limits
from rollproof.core.errors import Refusal, invalid, over_limit
from rollproof.dice.formula import Expression, Group, LabelledExpression, MinMax, Sum, iterate_pools
from rollproof.dice.legacy_notation import ConstantTerm, parse_legacy_notation
from rollproof.dice.parser.expressions import VARIABLE_NAME, parse_formula
from rollproof.dice.pools import Pool, Successes

_STANDARD_SIDES = (4, 6, 8, 10, 12, 20)
_SIDES_DESCENDING = (20, 12, 10, 8, 6, 4, 3, 2)
_VARIABLE = re.compile(f"[@＠]({VARIABLE_NAME.pattern})")

MULTIPLIED_DICE_MESSAGE = (
    "dice that are multiplied or divided have no defined number of saves. Use hits, or send the"
    " equivalent dice"
)


@lru_cache(maxsize=256)
def count_plain_saves(damage: str) -> int:
    """Return the saves for `damage` if it is a plain sum or range (rules version 1), or else 0."""
    try:
        notation = parse_legacy_notation(damage, "damage", allows_negative=False)
        match notation.terms:
            case (ConstantTerm(sign=1, amount=low), ConstantTerm(sign=-1, amount=high)):
                return count_range_saves(low, high)
    except Refusal:
        return 0
    return sum(term.kept_count for term in notation.dice_terms if term.sign > 0)


def count_range_saves(low: int, high: int) -> int:
    """Return the number of same-sized dice that span the damage range `low` to `high`.

    Raises `Refusal` if the range is invalid or over the limit, or if no dice span it.
    """
    if not 1 <= low < high:
        raise invalid(
            f"A damage range must run from 1 or more to a higher number, got {low}-{high}."
        )
    if high > limits.NUMBER:
        raise over_limit(
            f"A damage range must end at {limits.NUMBER:,} or less, got {high:,}. Use hits."
        )
    if any(low * sides == high for sides in _STANDARD_SIDES):
        return low
    for sides in _SIDES_DESCENDING:
        dice_count, remainder = divmod(high - low, sides - 1)
        if remainder == 0 and dice_count <= low:
            return dice_count
    raise invalid(f"No dice of one size give the damage {low}-{high}. Send dice, or use hits.")


def count_formula_saves(formula: str, start: int) -> int:
    """Return the saves for the dice notation `formula`: one for each die that is added and kept.

    `start` is the formula's index in the damage string, for error positions. Raises `Refusal` if
    the formula is invalid or ambiguous, or has no fixed number of dice.
    """
    # Variables have no values here. Two trial values show whether the count depends on one.
    saves, *other_counts = {
        _count_part_saves(_parse_unambiguous_formula(formula, start, value), 1) for value in (2, 20)
    }
    if other_counts:
        raise invalid("A variable in damage is a flat bonus, and cannot set the number of dice.")
    return saves


def is_formula_valid_in_v3(formula: str) -> bool:
    """Return True if rules version 3 accepts `formula`. It rejects redundant notation."""
    return parse_formula(formula, _bind_variables_to_trial_value(formula, 2)).is_valid_in_version(3)


def count_legacy_formula_saves(formula: str) -> int:
    """Return the saves for `formula` under rules versions 1 and 2, which allowed ambiguity."""
    return count_plain_saves(formula) or _count_part_saves(
        parse_formula(formula, _bind_variables_to_trial_value(formula, 2)).expression, 1
    )


def check_save_count_limit(saves: int) -> int:
    """Return `saves`. Raise `Refusal` with LIMIT_EXCEEDED if it is over the limit on dice."""
    if saves > limits.DICE:
        raise over_limit(
            f"The damage has {saves:,} dice, over the limit of {limits.DICE:,}: use fewer."
        )
    return saves


def _bind_variables_to_trial_value(formula: str, value: int) -> tuple[tuple[str, int], ...]:
    """Return each variable name in `formula`, paired with the trial `value`."""
    return tuple((name, value) for name in _VARIABLE.findall(formula))


def _parse_unambiguous_formula(text: str, offset: int, value: int) -> Expression:
    formula = parse_formula(
        text, _bind_variables_to_trial_value(text, value), field_name="damage", offset=offset
    )
    if formula.ambiguity:
        raise invalid(formula.ambiguity.message)
    return formula.expression


def _count_part_saves(part: Expression, sign: int) -> int:
    """Return the dice that `part` adds and keeps. `sign` is -1 if the part is subtracted."""
    match part:
        case _ if not any(iterate_pools(part)):
            return 0
        case Pool(fate=True):
            raise invalid("The damage cannot contain Fate dice, whose mean is 0. Use hits.")
        case Pool(successes=Successes()):
            raise invalid("The damage cannot be a count of successes. Roll it first, and use hits.")
        case Pool():
            return part.get_kept_count(part.count) if sign > 0 else 0
        case LabelledExpression():
            return _count_part_saves(part.expression, sign)
        case Sum():
            return sum(_count_part_saves(term.expression, sign * term.sign) for term in part.terms)
        case MinMax() | Group():
            kept = part.keep.get_kept_count(len(part.members)) if isinstance(part, Group) else 1
            rolled = [
                saves for member in part.members if (saves := _count_part_saves(member, sign))
            ]
            if len(set(rolled)) > 1:
                raise invalid(
                    "The damage chooses between different numbers of dice. Send one of them."
                )
            return sum(rolled[:kept])
    raise invalid(f"In the damage, {MULTIPLIED_DICE_MESSAGE}.")
