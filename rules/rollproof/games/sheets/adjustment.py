"""`adjustSheet`: adding a roll or a number to one value of a sheet."""

import re
from collections import Counter
from collections.abc import Sequence

from rollproof.core import limits
from rollproof.core.errors import invalid, over_limit
from rollproof.core.models import (
    Action,
    By,
    EnumOrName,
    Label,
    Model,
    Name,
    Read,
    Target,
    Text,
    as_default,
)
from rollproof.core.odds import Exact
from rollproof.core.rolls import Dice, Roll
from rollproof.core.text import find_closest_matches, labelled, listing, quote
from rollproof.dice.evaluator import RollOutcome, format_roll_breakdown
from rollproof.dice.formula import Formula, Term, build_sum, get_bounds
from rollproof.dice.parser.dialects import Dialect
from rollproof.dice.probability.roll_odds import TotalChance, compute_total_weights
from rollproof.dice.roll_dice import (
    check_valid_in_version,
    read_formula,
    reject_ambiguous_success_count,
    roll_formula,
)
from rollproof.dice.sheet import Sheet, find_variable_names

_V1_DICE_VERSION = 3
_PLAIN_NUMBER_PATTERN = re.compile(r" *([-+]?) *([0-9]{1,7}) *")
_VARIABLE_PATTERN = re.compile(r"\[[^\]]*\]|#.*|([@＠])")


class AdjustmentOutcome(Model):
    """A sheet with one value changed."""

    sheet: Sheet
    """The sheet afterwards."""
    value: int
    """The value afterwards, clamped to the range from -1,000,000 to 1,000,000."""
    roll: RollOutcome
    """What was added."""


class AdjustmentInput(Model, Action[AdjustmentOutcome]):
    """Damage, healing, stress, a clock's tick, or any other change to a number."""

    sheet: Sheet
    """The sheet to change."""
    character: Target = None
    name: Name
    """Which of its values, such as "hp"."""
    notation: Text
    """What to add, such as "2d4+2", "-(1d8+@str)" or "-3"."""
    by: By = None
    by_sheet: Read[Sheet] = None
    """The acting character's values for the @names. A session uses by's stored sheet."""
    label: Label = None
    dialect: EnumOrName[Dialect | None] = as_default(None)
    """The dice engine whose interpretation to use."""

    @property
    def formula(self) -> Formula:
        """The parsed notation, with `by_sheet`'s variables. Raises `Refusal` if it is invalid."""
        # A sheet holds larger numbers than a formula does, such as experience.
        if number := _PLAIN_NUMBER_PATTERN.fullmatch(self.notation):
            return Formula(build_sum([Term(-1 if number[1] == "-" else 1, int(number[2]))]), None)
        if not self.by_sheet and any(_VARIABLE_PATTERN.findall(self.notation)):
            reason = f"{self.by} has no sheet" if self.by else "by is omitted"
            raise invalid(
                f"The @names come from the sheet of the character in by, but {reason}.",
                "input",
                "by",
            )
        values = self.by_sheet.as_dict() if self.by_sheet else None
        return read_formula(self.notation, values, self.dialect)

    @property
    def most_dice(self) -> int:
        """The number of dice to charge for."""
        return self.formula.most_dice

    @property
    def variables_read(self) -> set[tuple[str | None, str]]:
        """The (character, variable name) of each `@name` in the notation."""
        return {(self.by, name) for name in find_variable_names(self.notation)}

    @property
    def variables_written(self) -> set[tuple[str | None, str]]:
        """The (character, variable name) of the value that changes."""
        return {(self.character, self.name)}

    @property
    def rejection_notice(self) -> str:
        """The same notice as for a success, which does not reveal whether the value exists."""
        return _format_sheet_change_notice(self)


def adjust_sheet(adjustment: AdjustmentInput, dice: Dice) -> AdjustmentOutcome:
    """Add a roll or a number, which may be negative, to one value of a sheet."""
    reject_ambiguous_success_count(adjustment.formula)
    return _apply_adjustment(adjustment, dice)


def _apply_adjustment(adjustment: AdjustmentInput, dice: Dice) -> AdjustmentOutcome:
    before = _get_current_value(adjustment)
    roll = roll_formula(adjustment.formula, dice)
    after = _clamp_value(before + roll.total)
    values = [
        value.replace(value=after) if value.name == adjustment.name else value
        for value in adjustment.sheet.values
    ]
    return AdjustmentOutcome(sheet=Sheet(values=values), value=after, roll=roll)


def adjust_sheet_v1(adjustment: AdjustmentInput, dice: Dice) -> AdjustmentOutcome:
    """Version 1 of `adjust_sheet`, which rejected a change that could exceed the limit."""
    check_valid_in_version(adjustment.formula, _V1_DICE_VERSION)
    if _may_exceed_limit(adjustment):
        message = f"This could take the value past {limits.SHEET_NUMBER:,}, the limit. Add less."
        raise over_limit(message, "input", "notation")
    return _apply_adjustment(adjustment, dice)


def is_adjustment_valid_in_v1(adjustment: AdjustmentInput) -> bool:
    """Return True if `adjust_sheet_v1` accepts an `adjustment` that the current rule accepts."""
    return adjustment.formula.is_valid_in_version(_V1_DICE_VERSION) and not _may_exceed_limit(
        adjustment
    )


def _may_exceed_limit(adjustment: AdjustmentInput) -> bool:
    before, (low, high) = _get_current_value(adjustment), get_bounds(adjustment.formula.expression)
    return before + low < -limits.SHEET_NUMBER or before + high > limits.SHEET_NUMBER


def _clamp_value(value: int) -> int:
    return max(-limits.SHEET_NUMBER, min(value, limits.SHEET_NUMBER))


def _get_current_value(adjustment: AdjustmentInput) -> int:
    values, name = adjustment.sheet.as_dict(), adjustment.name
    if name not in values:
        suggestions = find_closest_matches(name, values, 3)
        hint = (
            f"Did you mean {listing(map(quote, suggestions), 'or')}?"
            if suggestions
            else "It is empty."
        )
        raise invalid(f"The sheet has no {quote(name)}. {hint}", "input", "name")
    return values[name]


class AdjustmentOdds(Model):
    """The odds of a change to a sheet."""

    values: tuple[TotalChance, ...]
    """The chance of each value afterwards, lowest first."""
    zero_or_less: Exact
    """The chance that it is then 0 or less."""
    expected_value: Exact
    """Its mean."""


def adjustment_odds(adjustment: AdjustmentInput) -> AdjustmentOdds:
    """The exact chance of each value that a change to a sheet may leave."""
    reject_ambiguous_success_count(adjustment.formula)
    before = _get_current_value(adjustment)
    weights = Counter[int]()
    for total, weight in compute_total_weights(adjustment.formula):
        weights[_clamp_value(before + total)] += weight
    rows = weights.items()
    denominator = sum([weight for _, weight in rows])
    return AdjustmentOdds(
        values=tuple(
            TotalChance(total=value, chance=Exact.of(weight, denominator)) for value, weight in rows
        ),
        zero_or_less=Exact.of(sum([weight for value, weight in rows if value <= 0]), denominator),
        expected_value=Exact.of(sum([value * weight for value, weight in rows]), denominator),
    )


def summarize_adjustment(
    adjustment: AdjustmentInput, outcome: AdjustmentOutcome, rolls: Sequence[Roll]
) -> str:
    """Return the summary of `adjustment`, which produced `outcome` from `rolls`."""
    roll = outcome.roll
    breakdown = format_roll_breakdown(adjustment.formula, roll, len(rolls))
    roll_text = f", rolling {roll.notation}: {breakdown}{roll.total}" if rolls else ""
    before = _get_current_value(adjustment)
    limit_note = " (the limit)" if outcome.value != before + roll.total else ""
    change = f"from {before:,} to {outcome.value:,}{limit_note}"
    possessive = f"{adjustment.character}'s" if adjustment.character else "the sheet's"
    if adjustment.by:
        possessive = "their own" if adjustment.by == adjustment.character else possessive
        sentence = f"{adjustment.by} takes {possessive} {adjustment.name} {change}{roll_text}."
    else:
        sentence = (
            f"{possessive[0].upper()}{possessive[1:]} {adjustment.name} goes {change}{roll_text}."
        )
    return labelled(adjustment.label, labelled(roll.label, sentence))


def format_adjustment_notice(adjustment: AdjustmentInput, outcome: AdjustmentOutcome) -> str:
    """Return the public summary of a sealed `adjustment`, which reveals nothing of `outcome`."""
    return _format_sheet_change_notice(adjustment)


def _format_sheet_change_notice(adjustment: AdjustmentInput) -> str:
    if adjustment.by and adjustment.by != adjustment.character:
        return f"{adjustment.by} changes {adjustment.character}'s sheet behind the screen."
    return f"{adjustment.character}'s sheet changes behind the screen."
