"""A character scanner for dice notation, and the error type that the parsers raise."""

from collections.abc import Sequence
from enum import Enum, auto
from string import ascii_lowercase, ascii_uppercase, digits
from typing import NamedTuple

from rollproof.core import limits
from rollproof.core.errors import ErrorCode, Refusal
from rollproof.core.text import quote

_FULL_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}
_DASHES = dict.fromkeys([*range(0x2010, 0x2016), 0x2212], "-")
# Unicode's NFKC normalization is not used, because it would turn 1d6² into 1d62.
_LOWER_CASE = str.maketrans(ascii_uppercase, ascii_lowercase)


class ErrorReason(Enum):
    """The kinds of `NotationError` that callers handle specially."""

    DIALECT_DEPENDENT = auto()
    """Dice engines disagree on the notation's meaning, so a `dialect` may resolve it."""
    UNROUNDED_DIVISION = auto()
    """A `/` is outside `floor`, `ceil` and `round`."""
    UNDEFINED_VARIABLE = auto()
    """An `@name` has no value."""


class Suggestion(NamedTuple):
    """A `replacement` for `source_text[start:end]`, with a phrase that states its `meaning`."""

    start: int
    end: int
    replacement: str
    meaning: str


class NotationError(Refusal):
    """Invalid notation, with an optional `reason` and unvalidated `suggestions`."""

    def __init__(
        self,
        message: str,
        reason: ErrorReason | None = None,
        suggestions: Sequence[Suggestion] = (),
        code: ErrorCode = ErrorCode.INVALID_INPUT,
    ) -> None:
        super().__init__(code, message)
        self.reason = reason
        self.suggestions = suggestions


class Scanner:
    """A cursor over the input `text`.

    The `text` attribute is the input in lower case, with ASCII in place of full-width characters
    and dashes. It has the same indexes as `source_text`. Error messages call the input
    `field_name`, and add `offset` to each position.
    """

    def __init__(self, text: str, field_name: str, offset: int = 0) -> None:
        self.source_text = text
        self.text = text.translate(_FULL_WIDTH).translate(_DASHES).translate(_LOWER_CASE)
        self.field_name = field_name
        self.offset = offset
        self.index = 0

    def skip_whitespace(self) -> int:
        """Advance past whitespace, and return the index of the next character."""
        while self.text[self.index : self.index + 1].isspace():
            self.index += 1
        return self.index

    def peek(self) -> str:
        """Return the next non-whitespace character, or "" at the end, without consuming it."""
        return self.text[self.skip_whitespace() : self.index + 1]

    def consume(self, *tokens: str) -> str:
        """Consume and return the first of `tokens` that comes next. Return "" if none does."""
        start = self.skip_whitespace()
        for token in tokens:
            if self.text.startswith(token, start):
                self.index += len(token)
                return token
        return ""

    def parse_sign(self) -> int:
        """Consume a sign, and return 1 for `+`, -1 for `-`, or 0 if there is none."""
        return 1 if self.consume("+") else -1 if self.consume("-") else 0

    def parse_number(self) -> int | None:
        """Consume and return an unsigned integer, or return None if no digit comes next."""
        start = self.skip_whitespace()
        while self.index < len(self.text) and self.text[self.index] in digits:
            self.index += 1
        return int(self.text[start : self.index]) if self.index > start else None

    def check_number_limit(self, start: int, number: int) -> int:
        """Return `number`, or raise `NotationError` at `start` if it exceeds `limits.NUMBER`."""
        if number > limits.NUMBER:
            problem = f"expected a number of at most {limits.NUMBER:,}, but found {number:,}"
            raise self.build_limit_error(start, problem)
        return number

    def check_negated_number_limit(self, start: int, number: int) -> None:
        """Raise `NotationError` at `start` if the negated `number` is below the allowed range."""
        if number > limits.NUMBER:
            problem = f"expected a number of at least -{limits.NUMBER:,}, but found -{number:,}"
            raise self.build_error(start, problem)

    def check_sides_in_range(self, start: int, sides: int) -> int:
        """Return `sides`, or raise `NotationError` at `start` if it is out of range."""
        if sides < 1:
            raise self.build_error(start, f"expected a die with 1 side or more, but found {sides}")
        return self.check_number_limit(start, sides)

    def check_dice_count(self, dice_count: int) -> None:
        """Raise `NotationError` if `dice_count` exceeds `limits.DICE`."""
        if dice_count > limits.DICE:
            raise NotationError(
                f"The {self.field_name} has {dice_count:,} dice: expected at most {limits.DICE:,}.",
                code=ErrorCode.LIMIT_EXCEEDED,
            )

    def build_error(
        self,
        index: int,
        problem: str,
        *suggestions: Suggestion,
        reason: ErrorReason | None = None,
    ) -> NotationError:
        """Return an error that reports `problem` at `index`, with `suggestions` and `reason`."""
        return NotationError(self._format_message(index, problem), reason, suggestions)

    def build_limit_error(self, index: int, problem: str) -> NotationError:
        """Return a `LIMIT_EXCEEDED` error that reports `problem` at `index`."""
        return NotationError(self._format_message(index, problem), code=ErrorCode.LIMIT_EXCEEDED)

    def build_token_error(
        self, expected: str, advice: str = "", suggestions: Sequence[Suggestion] = ()
    ) -> NotationError:
        """Return an error saying that the next character is not the `expected` token.

        The message ends with `advice`, and the error carries `suggestions`.
        """
        actual = quote(self.source_text[self.index]) if self.peek() else "the end"
        problem = f"expected {expected}, but found {actual}"
        return self.build_error(
            self.index, f"{problem}. {advice}" if advice else problem, *suggestions
        )

    def _format_message(self, index: int, problem: str) -> str:
        return f"At position {self.offset + index + 1} of the {self.field_name}: {problem}."
