"""Detects ambiguous or redundant notation, and builds the rewrites that errors suggest.

Findings are recorded and not raised, because each version of the rules rejects different ones, and
the receipts of every version must replay.
"""

import re
from collections.abc import Callable

from rollproof.core.text import listing, quote
from rollproof.dice.formula import MinMax, get_bounds
from rollproof.dice.pools import Clamp, Keep, Pool, Reroll
from rollproof.dice.scanner import ErrorReason, NotationError, Scanner, Suggestion

# Each suggestion is parsed before it is shown, so this also bounds the cost of an error.
MAX_SUGGESTION_LENGTH = 80

_REST_OF_TERM = re.compile(r"[\w!<>=.%]*")


def append_suggestions(
    error: NotationError, source_text: str, is_valid: Callable[[str], bool]
) -> str:
    """Return the message of `error`, followed by those of its suggestions that pass `is_valid`.

    Each suggestion is shown as the whole of `source_text`, rewritten. If none is valid that way,
    because the text has other errors too, only the affected span is shown.
    """
    if not error.suggestions:
        return error.message
    span_start = min(suggestion.start for suggestion in error.suggestions)
    span_end = max(suggestion.end for suggestion in error.suggestions)
    spans = [(0, len(source_text))]
    # A span that is followed by its operand has another meaning when it is parsed alone.
    if not source_text[span_end:].lstrip().startswith(("(", "@", "（", "＠")):
        spans.append((span_start, span_end))
    for start, end in dict.fromkeys(spans):
        choices = []
        for suggestion in error.suggestions:
            prefix, suffix = (
                source_text[start : suggestion.start],
                source_text[suggestion.end : end],
            )
            text = _collapse_whitespace(prefix + suggestion.replacement + suffix)
            if len(text) <= MAX_SUGGESTION_LENGTH and text.isprintable() and is_valid(text):
                choices.append(f'"{text}" {suggestion.meaning}')
        if choices:
            original = _collapse_whitespace(source_text[start:end])
            is_entire_text = original == _collapse_whitespace(source_text)
            instruction = "Write" if is_entire_text else f'In place of "{original}", write'
            return f"{error.message} {instruction} {listing(choices, 'or')}."
    return error.message


class SuggestionBuilder(Scanner):
    """A scanner that tracks where the current sum and dice start, in order to rewrite them."""

    sum_start = 0
    """The index at which the innermost sum starts."""
    dice_start = 0
    """The index of the dice or group whose modifiers are being parsed."""

    def build_dialect_error(
        self, index: int, problem: str, *suggestions: Suggestion
    ) -> NotationError:
        """Return a `DIALECT_DEPENDENT` error for `problem` at `index`, with `suggestions`."""
        return self.build_error(index, problem, *suggestions, reason=ErrorReason.DIALECT_DEPENDENT)

    def suggest_edit(self, start: int, end: int, replacement: str, meaning: str) -> Suggestion:
        """Return a suggestion, described by `meaning`, to put `replacement` from `start` to `end`.

        The suggestion spans the whole enclosing term, so that it can be shown on its own.
        """
        end = max(start, len(self.text[:end].rstrip()))
        term_start, rest = min(start, self.dice_start), _REST_OF_TERM.match(self.text, end)
        term_end = rest.end() if rest else end
        if replacement[-1:].isdecimal() and self.text[end : end + 1].isdecimal():
            replacement += " "  # The two numbers must not merge into one.
        text = self.source_text[term_start:start] + replacement + self.source_text[end:term_end]
        return Suggestion(term_start, term_end, text, meaning)

    def suggest_total_bound(self, clamp: Clamp, span: slice) -> Suggestion:
        """Return a suggestion to apply `clamp`, written at `span`, to the sum and not each die."""
        operand = (
            self.source_text[self.sum_start : span.start] + self.source_text[span.stop : self.index]
        )
        function, bound = ("max", "at least") if clamp.kind == "min" else ("min", "at most")
        text = f"{function}({operand.strip()},{clamp.number})"
        meaning = f"for a total of {bound} {clamp.number}"
        return self.suggest_edit(self.sum_start, self.index, text, meaning)


def _collapse_whitespace(text: str) -> str:
    return " ".join(text.split())


class AmbiguityChecker(SuggestionBuilder):
    """Records findings for the `Formula` fields of the same names.

    The parser calls each `inspect_*` method immediately after it has consumed the modifier or
    function, which begins at the index `start`.
    """

    ambiguity: NotationError | None = None
    count_ambiguity: NotationError | None = None
    operand_count_ambiguity: NotationError | None = None
    """Applies only if the count is the formula's only one, and is part of a larger expression."""
    has_redundant_part = False
    has_out_of_range_keep = False

    def record_redundant_reroll(self, reroll: Reroll) -> None:
        """Record `reroll` as redundant if no face triggers it."""
        self.has_redundant_part |= not reroll.faces and self.has_no_variable_since(self.dice_start)

    def record_redundant_or_ambiguous_clamp(self, start: int, pool: Pool, clamp: Clamp) -> None:
        """Record whether `clamp` is redundant on `pool`, or may be meant to bound the total."""
        low, high = pool.get_face_value(1), pool.get_face_value(pool.sides)
        is_literal, starts_sum = (
            self.has_no_variable_since(self.dice_start),
            self.sum_start == self.dice_start,
        )
        self.has_redundant_part |= is_literal and ((low, high) == (1, pool.sides) or low == high)
        if starts_sum and pool.count == 1:
            return
        if self.text[start - 1].isspace() and self.text.startswith(clamp.kind, start):
            problem = (
                f"after a space, {clamp.kind} bounds the total in rulebooks, and each die in some"
                " dice engines"
            )
            build_error = self.build_dialect_error
        elif is_literal and clamp.number > pool.sides:
            problem = (
                f"{clamp.kind} bounds each die, but {clamp.number} is not a face of a"
                f" d{pool.sides}, so it may be meant to bound the total"
            )
            build_error = self.build_error
        else:
            return
        max_total = pool.count * pool.sides
        if starts_sum and (clamp.number <= 1 if clamp.kind == "min" else clamp.number >= max_total):
            self.has_redundant_part = True  # It has no effect on each die or on the total.
            return
        dice_end = len(self.text[:start].rstrip())
        self.ambiguity = self.ambiguity or build_error(
            start,
            problem,
            self.suggest_total_bound(clamp, slice(start, self.index)),
            self.suggest_edit(dice_end, self.index, clamp.canonical_text, "to bound each die"),
        )

    def record_redundant_keep(self, pool: Pool, keep: Keep) -> None:
        """Record `keep` as redundant if it covers every die that `pool` can roll."""
        max_dice = pool.count
        if pool.reroll and pool.reroll.adds_dice:
            if not pool.reroll.is_once:
                return
            max_dice *= 2
        self.has_redundant_part |= 0 < max_dice <= keep.number and self.has_no_variable_since(
            self.dice_start
        )

    def inspect_min_max(self, start: int, call: MinMax) -> None:
        """Record `call` as redundant if its dice cannot change its value, as in `max(1d6,8)`."""
        low, high = call.bounds
        # Every version accepts a minimum damage of 1, as in max(1,1d4-3).
        is_minimum_damage = call.function == "max" and high <= 1
        has_dice = any(bounds.low < bounds.high for bounds in map(get_bounds, call.members))
        if low == high and has_dice and not is_minimum_damage and self.has_no_variable_since(start):
            self.has_redundant_part = True

    def inspect_success_count(self, start: int, pool: Pool, faces: range, comparison: str) -> None:
        """Record whether counting `faces` of `pool` by `comparison` is redundant or ambiguous."""
        is_constant = len(faces) in (0, pool.sides)
        self.has_redundant_part |= is_constant and self.has_no_variable_since(self.dice_start)
        keeps_one_die = pool.get_kept_count(pool.count) == 1
        if comparison == "=":
            suggestions = self.suggest_equivalent_counts(start, pool, faces)
            error = self.build_count_error(start, *suggestions)
            if keeps_one_die:
                self.count_ambiguity = self.count_ambiguity or error
            else:
                self.operand_count_ambiguity = error
        elif pool.sides in (20, 100) and keeps_one_die:
            self.operand_count_ambiguity = self.build_count_error(start)

    def suggest_equivalent_counts(self, start: int, pool: Pool, faces: range) -> list[Suggestion]:
        """Return `cs>=` or `cs<=` for the `cs` at `start`, if `faces` is an end face of `pool`."""
        return [
            self.suggest_edit(start, self.index, f"cs{comparison}{face}", f"to count each {face}")
            for comparison, face in ((">=", pool.sides), ("<=", 1))
            if face in faces
        ]

    def build_count_error(self, start: int, *suggestions: Suggestion) -> NotationError:
        """Return the error for an ambiguous `cs` at `start`, with `suggestions` for counting."""
        return self.build_dialect_error(
            start,
            f"{quote(self.source_text[start : self.index])} counts successes in some dice"
            " engines, and in others marks a critical range without changing the total",
            *suggestions,
            self.suggest_edit(start, self.index, "", "for the total of the dice"),
        )

    def has_no_variable_since(self, start: int) -> bool:
        """Return True if the text from `start` to the cursor has no variable."""
        return "@" not in self.text[start : self.index]
