"""A sheet: a character's named integers, which a formula refers to with @."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Annotated, Any

from pydantic import AfterValidator, Field, model_validator

from rollproof.core import limits
from rollproof.core.errors import invalid, over_limit
from rollproof.core.models import Json, Model, Name, State, TupleOrList, Whole, as_default
from rollproof.core.text import quote
from rollproof.dice.parser.expressions import VARIABLE_NAME

_VARIABLE_REFERENCE = re.compile(rf"[@＠]({VARIABLE_NAME.pattern})")


def find_variable_names(notation: str) -> list[str]:
    """Return each distinct name that follows an @ in `notation`, in order."""
    return [*dict.fromkeys(_VARIABLE_REFERENCE.findall(notation))]


def _validate_variable_name(name: str) -> str:
    if not VARIABLE_NAME.fullmatch(name):
        raise invalid(
            f"{quote(name)} cannot name a variable. Leave out the @, and use letters, digits"
            " and _, joined by dots or by a hyphen before a letter."
        )
    return name


VariableName = Annotated[Name, AfterValidator(_validate_variable_name)]


def check_unique_names(names: Iterable[str], *field: str) -> None:
    """Raise `Refusal` at `field` if a name occurs more than once in `names`."""
    for name, occurrences in Counter(names).items():
        if occurrences > 1:
            raise invalid(f"The variable {quote(name)} is given more than once: keep one.", *field)


class SheetValue(Model):
    """One number of a sheet."""

    name: VariableName
    """Without the @, such as "hp" or "abilities.str.mod". Letter case matters."""
    value: Annotated[Whole, Field(ge=-limits.SHEET_NUMBER, le=limits.SHEET_NUMBER)]
    """The integer."""


class Sheet(State):
    """A character's named integers, for any game."""

    values: Annotated[TupleOrList[SheetValue], Field(max_length=limits.SHEET_VALUES)] = as_default(
        ()
    )
    """Each number. REST and the clients also accept a flat or nested object of numbers."""

    @model_validator(mode="before")
    @classmethod
    def _parse_shorthand(cls, raw_input: Any) -> Any:
        return _expand_sheet_shorthand(raw_input) if isinstance(raw_input, dict) else raw_input

    @classmethod
    def expand_changes(cls, changes: Json) -> Json:
        """Return `changes` in long form.

        Like a sheet, it may be a flat or nested object of numbers.
        """
        is_long_form = "removeValues" in changes or (
            changes.keys() <= {"values", "__typename"} and changes.get("values") is None
        )
        return changes if is_long_form else _expand_sheet_shorthand(changes)

    def model_post_init(self, context: object) -> None:
        check_unique_names((value.name for value in self.values), "values")

    def as_dict(self) -> dict[str, int]:
        """Return the values by name."""
        return {value.name: value.value for value in self.values}


def _expand_sheet_shorthand(fields: Json) -> Json:
    fields = {name: value for name, value in fields.items() if name != "__typename"}
    numbers = fields["values"] if fields.keys() == {"values"} else fields
    numbers = fields if type(numbers) is int else numbers
    return {
        "values": [*_flatten_nested_values(numbers)] if isinstance(numbers, dict) else numbers or ()
    }


def _flatten_nested_values(
    numbers: dict[str, Any], path: tuple[str, ...] = ()
) -> Iterator[dict[str, Any]]:
    if len(path) > limits.NESTING:
        raise over_limit(f"The limit for nesting in a sheet is {limits.NESTING} deep.", *path)
    for key, value in numbers.items():
        name = ".".join((*path, str(key)))
        if isinstance(value, dict):
            yield from _flatten_nested_values(value, (*path, str(key)))
        elif type(value) is int:
            yield {"name": name, "value": value}
        elif value is not None:
            raise invalid(f"On a sheet, {quote(name)} must be an integer.", *path, key)
