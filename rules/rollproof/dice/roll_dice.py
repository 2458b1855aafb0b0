"""The `rollDice` action, and the functions with which any rule parses and rolls a formula."""

from collections.abc import Mapping, Sequence
from typing import Annotated

from pydantic import Field

from rollproof.core import limits
from rollproof.core.errors import Refusal, invalid
from rollproof.core.models import (
    Action,
    Character,
    EnumOrName,
    Label,
    Model,
    Number,
    Read,
    Text,
    TupleOrList,
    as_default,
)
from rollproof.core.rolls import Dice, Roll
from rollproof.core.rule_system import LenientRule
from rollproof.core.text import labelled, listing, quote
from rollproof.core.versioning import Since, WiderSince
from rollproof.dice.evaluator import Evaluator, RollOutcome, format_roll_breakdown
from rollproof.dice.evaluator import RolledDie as RolledDie
from rollproof.dice.evaluator import RolledTerm as RolledTerm
from rollproof.dice.formula import Formula
from rollproof.dice.legacy_notation import exceeds_legacy_notation
from rollproof.dice.parser.dialects import Dialect, parse_dialect
from rollproof.dice.parser.expressions import check_has_dice, parse_formula
from rollproof.dice.scanner import ErrorReason, NotationError
from rollproof.dice.sheet import Sheet, VariableName, check_unique_names, find_variable_names


def read_formula(
    text: str,
    values: Mapping[str, int] | None = None,
    dialect: Dialect | None = None,
    field: str = "notation",
) -> Formula:
    """Parse dice notation, which may be a plain number.

    Args:
        text: The notation.
        values: The value of each `@name`.
        dialect: The dice engine whose interpretation to use, if not Rollproof's own.
        field: The input field that an error refers to.

    Returns:
        The formula, for `roll_formula`. A `cs=` modifier counts successes.

    Raises:
        Refusal: If `text` is invalid or ambiguous, or exceeds a limit.
    """
    variables = tuple(values.items()) if values and has_variables(text) else ()
    try:
        if dialect:
            formula = parse_dialect(text, variables, dialect)
        else:
            formula = parse_formula(text, variables, requires_dice=False)
    except NotationError as error:
        raise build_notation_input_error(error, field) from None
    if formula.ambiguity:
        raise build_notation_input_error(formula.ambiguity, field)
    return formula


def reject_ambiguous_success_count(formula: Formula) -> None:
    """Raise a `Refusal` at `input.notation` if a `cs` in `formula` may mark a critical range."""
    if formula.count_ambiguity:
        raise build_notation_input_error(formula.count_ambiguity)


def check_valid_in_version(formula: Formula, version: int) -> None:
    """Raise a `Refusal` at `input.notation` if that `version` of the rules rejects `formula`."""
    if not formula.is_valid_in_version(version):
        notation = quote(formula.canonical_text)
        message = f"Version {version} of the dice rules does not accept the notation {notation}."
        raise invalid(message, "input", "notation")


def has_variables(text: str) -> bool:
    """Return True if the notation `text` contains an `@`, and so may refer to a variable."""
    return "@" in text or "＠" in text


def build_notation_input_error(error: NotationError, field: str = "notation") -> Refusal:
    """Return `error` as a `Refusal` at `input.<field>`, suggesting a dialect if one may help."""
    message = error.message
    if error.reason in (ErrorReason.DIALECT_DEPENDENT, ErrorReason.UNROUNDED_DIVISION):
        message += " Or pass dialect: FOUNDRY, ROLL20 or AVRAE."
    return Refusal(error.code, message, "input", field)


def roll_formula(formula: Formula, dice: Dice, against: int | None = None) -> RollOutcome:
    """Roll `formula` with `dice`, and return the outcome.

    If the target number `against` is given, the outcome's `success` says whether the total reached
    it. Raises `Refusal` if scripted faces do not match the dice.
    """
    dice.begin_action()
    evaluator, terms, total = Evaluator(formula, dice), [], 0
    for term in formula.terms:
        terms.append(rolled_term := evaluator.roll_term(term))
        total += term.sign * rolled_term.total
    success = None if against is None else total >= against
    return RollOutcome.construct_unvalidated(
        {
            "notation": formula.canonical_text,
            "total": total,
            "terms": (*terms,),
            "label": formula.label,
            "success": success,
        }
    )


class VariableInput(Model):
    """The value of one `@name` variable in the notation."""

    name: VariableName
    """The case-sensitive name without the @, such as "mod" or "abilities.dex.mod"."""
    value: Number
    """The integer that replaces the variable."""


class RollInput(Model, Action[RollOutcome]):
    """A roll in dice notation."""

    notation: Annotated[Text, WiderSince(2, exceeds_legacy_notation)]
    """A formula, such as 4d6kh3+2, 1d20+@mod, 6d10cs>=8, floor(3d6/2) or {1d8x,1d6x}kh."""
    character: Character = None
    label: Label = None
    variables: Annotated[
        TupleOrList[VariableInput], Field(max_length=limits.VARIABLES), Since(2)
    ] = as_default(())
    """A value for each @name that is not on the sheet. Unused variables are ignored."""
    against: Annotated[Number | None, Since(3)] = None
    """A target number. The roll succeeds if its total is at least this."""
    dialect: Annotated[EnumOrName[Dialect | None], Since(3)] = as_default(None)
    """The dice engine whose interpretation of the notation to use."""
    sheet: Annotated[Read[Sheet], Since(3)] = None
    """The character's values for the @names. In a session, the stored sheet is used."""

    def model_post_init(self, context: object) -> None:
        if self.variables:
            self._check_variables()
        # With a character but no sheet, variables are resolved after the session adds the sheet.
        if not self.character or self.sheet or not has_variables(self.notation):
            try:
                _ = self.formula
            except Refusal as error:
                raise Refusal(error.code, error.message, "notation") from None

    def _check_variables(self) -> None:
        check_unique_names((variable.name for variable in self.variables), "variables")
        sheet_values = self.sheet.as_dict() if self.sheet else {}
        for index, variable in enumerate(self.variables):
            if variable.name in sheet_values:
                name = quote(variable.name)
                message = f"The variable {name} comes from the sheet. Remove it from variables."
                raise invalid(message, "variables", index, "name")

    @property
    def values(self) -> dict[str, int]:
        """The value of each variable, from `sheet` and `variables`. Empty if none is used."""
        if not has_variables(self.notation):
            return {}
        values = {variable.name: variable.value for variable in self.variables}
        return self.sheet.as_dict() | values if self.sheet else values

    @property
    def formula(self) -> Formula:
        """The parsed notation, which may be ambiguous. Raises `Refusal` if it is invalid."""
        variables = (*self.values.items(),) if self.sheet or self.variables else ()
        try:
            if not self.dialect:
                return parse_formula(self.notation, variables)
            formula = parse_dialect(self.notation, variables, self.dialect)
            check_has_dice(formula)
        except NotationError as error:
            if error.reason is not ErrorReason.UNDEFINED_VARIABLE:
                raise build_notation_input_error(error) from None
            source = "on the sheet or in variables" if self.sheet else "in variables"
            raise invalid(f"{error.message} Define it {source}.", "input", "notation") from None
        return formula

    @property
    def variables_read(self) -> set[tuple[str | None, str]]:
        """The (character, variable name) of each `@name` in the notation."""
        return {(self.character, name) for name in find_variable_names(self.notation)}

    @property
    def most_dice(self) -> int:
        """The number of dice to charge for."""
        return self.formula.most_dice


def roll_dice(roll: RollInput, dice: Dice) -> RollOutcome:
    """Roll a formula in dice notation. Invalid or ambiguous notation is `INVALID_INPUT`."""
    return roll_formula(get_unambiguous_formula(roll), dice, roll.against)


def get_unambiguous_formula(roll: RollInput) -> Formula:
    """Return the formula of `roll`, or raise `Refusal` if it is invalid or ambiguous."""
    formula = roll.formula
    if error := formula.ambiguity or formula.count_ambiguity:
        raise build_notation_input_error(error)
    return formula


def build_earlier_version_rule(version: int) -> LenientRule[RollInput, RollOutcome]:
    """Return the `rollDice` rule of an earlier `version`, by which its receipts replay."""

    def resolve_roll(roll: RollInput, dice: Dice) -> RollOutcome:
        check_valid_in_version(roll.formula, version)
        return roll_formula(roll.formula, dice, roll.against)

    def is_unchanged(roll: RollInput) -> bool:
        return roll.formula.is_valid_in_version(version) and not _list_extra_variables(roll)

    return LenientRule(resolve_roll, accepts=is_unchanged, summarize=_summarize_roll_v3)


def summarize_roll(roll: RollInput, outcome: RollOutcome, rolls: Sequence[Roll]) -> str:
    """Return the summary of `roll`, which produced `outcome` from `rolls`."""
    summary = _summarize_roll_v3(roll, outcome, rolls)
    if assignments := _list_extra_variables(roll):
        return f"{summary} Not from the sheet: {listing(assignments)}."
    return summary


def _summarize_roll_v3(roll: RollInput, outcome: RollOutcome, rolls: Sequence[Roll]) -> str:
    """Return the summary of versions 1 to 3, which lists no variables."""
    subject = f"{roll.character} rolls" if roll.character else "Rolled"
    breakdown = format_roll_breakdown(roll.formula, outcome, len(rolls))
    comparison = f" against {roll.against}, a {'success' if outcome.success else 'failure'}"
    comparison = "" if roll.against is None else comparison
    sentence = f"{subject} {outcome.notation}: {breakdown}{outcome.total}{comparison}."
    return labelled(roll.label, labelled(outcome.label, sentence))


def _list_extra_variables(roll: RollInput) -> list[str]:
    """Return "@name = value" for each of `variables` that a roll with a sheet uses."""
    if not (roll.sheet and roll.variables):
        return []
    used_names = find_variable_names(roll.notation)
    return [
        f"@{variable.name} = {variable.value}"
        for variable in roll.variables
        if variable.name in used_names
    ]
