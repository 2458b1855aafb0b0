"""Parses the modifiers that follow dice or a group, such as `ro1` and `kh3`.

A modifier that dice engines interpret differently is rejected, with a suggestion for each meaning.
"""

import re
from dataclasses import replace

from rollproof.dice.parser.ambiguity import AmbiguityChecker
from rollproof.dice.pools import Clamp, Keep, Pool, Reroll, Successes

type Modifier = Reroll | Clamp | Keep

_REROLL_TOKENS = ("!!", "!", "rr", "ro", "xo", "x", "e")
_CLAMP_KINDS = {"min": "min", "mi": "min", "max": "max", "ma": "max"}
_KEEP_KINDS = {"dl": "dl", "dh": "dh", "pl": "dl", "ph": "dh", "k": "kh", "d": "dl"}
_REJECTED_TOKENS = ("cs", "cf", "f", "r", "p")
_COMPARISONS = ("<=", ">=", "=", "<", ">")
_ANY_TOKEN = "|".join(
    [*_REROLL_TOKENS[2:], *_CLAMP_KINDS, "kh", "kl", *_KEEP_KINDS, *_REJECTED_TOKENS]
)
# A token followed by other letters is the start of a word, as in "2d6 fire".
_MODIFIER = re.compile(rf"!|(?:{_ANY_TOKEN}){{1,2}}(?![a-z])")
_NUMBER_WITHOUT_DICE = re.compile(r"[0-9]++(?!\s*[dw][0-9%(f@])")

AMBIGUOUS_COMPARISON = (
    "a comparison counts successes in some dice engines, marks dice in some, and tests the sum in"
    " others. To count successes, put cs>= or cs<= directly after the dice. To test the sum,"
    " pass against"
)


class ModifierParser(AmbiguityChecker):
    """The modifier rules of the grammar. Each raises `NotationError` for invalid notation."""

    def parse_modifiers(self, pool_start: int, pool: Pool) -> Pool:
        """Return `pool`, which begins at `pool_start`, with the modifiers that follow it."""
        self.dice_start, previous_span = pool_start, slice(0)
        while self.is_at_modifier():
            start = self.index
            if not pool.successes and self.consume("cs"):
                pool = replace(pool, successes=self._parse_success_count(start, pool))
                continue
            self._reject_unsupported_modifier()
            if pool.successes:
                raise self.build_error(
                    start, "cs must be the last modifier, but another follows it"
                )
            modifier = self._parse_modifier(pool)
            self._check_modifier_combination(
                pool, modifier, previous_span, slice(start, self.index)
            )
            previous_span = slice(start, self.index)
            match modifier:
                case Reroll():
                    pool = replace(pool, reroll=modifier)
                    self.record_redundant_reroll(modifier)
                case Clamp():
                    pool = replace(pool, clamp=modifier)
                    self.record_redundant_or_ambiguous_clamp(start, pool, modifier)
                case Keep():
                    pool = replace(pool, keep=modifier)
                    self.record_redundant_keep(pool, modifier)
        return pool

    def is_at_modifier(self) -> bool:
        """Return True if a modifier comes next."""
        return bool(_MODIFIER.match(self.text, self.skip_whitespace()))

    def is_at_keep_or_drop(self) -> bool:
        """Return True if a keep or drop modifier comes next."""
        return self.is_at_modifier() and self.text.startswith(tuple(_KEEP_KINDS), self.index)

    def parse_keep_or_drop(self, item_count: int | None, item_noun: str) -> Keep:
        """Parse and return a keep or drop among `item_count` items, or any number if it is None.

        Error messages call the items `item_noun`.
        """
        start, token = self.skip_whitespace(), self.consume(*_KEEP_KINDS)
        kind = _KEEP_KINDS[token]
        if token == "k" and (direction := self.consume("h", "l")):
            token = kind = "k" + direction
        previous = self.text[start - 1]
        if token == "d" and (previous.isspace() or previous == "x"):
            raise self.build_error(
                start,
                "this d may drop dice, as dl does, or be more dice, which need a + or * first",
                self.suggest_edit(start, self.index, "dl", "to drop the lowest"),
                self.suggest_edit(start, start, "+", "to add"),
                self.suggest_edit(start - (previous == "x"), start, "*", "to multiply"),
            )
        number_start, number = self.skip_whitespace(), self.parse_number()
        if number is None and len(token) == 1:
            verb = "keep" if token == "k" else "drop"
            raise self.build_token_error(
                "h, l or a number",
                suggestions=[
                    self.suggest_edit(start, start + 1, f"{token}h", f"to {verb} the highest"),
                    self.suggest_edit(start, start + 1, f"{token}l", f"to {verb} the lowest"),
                ],
            )
        keep = Keep(kind, 1 if number is None else self.check_number_limit(number_start, number))
        if not keep.is_drop and not keep.number:
            raise self.build_error(
                number_start, f"expected 1 or more {item_noun} to keep, but found 0"
            )
        if keep.is_drop and item_count and keep.number >= item_count:
            raise self.build_error(
                number_start,
                f"the number of {item_noun} to drop must be less than {item_count}, but is"
                f" {keep.number}",
            )
        exceeds_count = bool(item_count and keep.number > item_count)
        self.has_out_of_range_keep |= exceeds_count or not keep.number
        return keep

    def _parse_modifier(self, pool: Pool) -> Modifier:
        start = self.index
        if token := self.consume(*_REROLL_TOKENS):
            return self._parse_reroll(start, token, pool)
        if token := self.consume(*_CLAMP_KINDS):
            return Clamp(_CLAMP_KINDS[token], self._parse_required_number())
        # Explosions may add any number of dice, and a variable may make the count 0.
        is_unbounded = not pool.count or (pool.reroll and pool.reroll.adds_dice)
        return self.parse_keep_or_drop(None if is_unbounded else pool.count, "dice")

    def _parse_success_count(self, start: int, pool: Pool) -> Successes:
        comparison_start, comparison = self.skip_whitespace(), self.consume(*_COMPARISONS)
        number = self._parse_required_number()
        faces = _get_matching_faces(comparison, number, pool.sides)
        if not comparison:
            raise self.build_count_error(start, *self.suggest_equivalent_counts(start, pool, faces))
        if comparison in ("<", ">"):
            raise self.build_count_error(
                start,
                *(
                    self.suggest_edit(comparison_start, self.index, text, f"to count {description}")
                    for text, description in _list_comparison_interpretations(comparison, number)
                ),
            )
        if pool.fate or pool.clamp:
            raise self.build_error(start, "cs cannot be combined with Fate dice, min or max")
        if pool.reroll and pool.reroll.kind == "!":
            token_start = self.text.index("!", self.dice_start)
            token_end = token_start + 1 + self.text.startswith("!!", token_start)
            raise self.build_dialect_error(
                start,
                "after !, dice engines differ on whether an explosion is another die to count",
                self.suggest_edit(token_start, token_end, "x", "to count explosions separately"),
            )
        self.inspect_success_count(start, pool, faces, comparison)
        return Successes(faces, f"cs{comparison}{number}")

    def _parse_reroll(self, start: int, token: str, pool: Pool) -> Reroll:
        kind = {"!!": "!", "e": "x"}.get(token, token)
        if token == "x":
            self._reject_multiplication(start, pool)
        comparison_start, comparison = self.skip_whitespace(), self.consume(*_COMPARISONS)
        if comparison or token in ("rr", "ro", "e") or self.peek().isdecimal():
            face = self._parse_required_number()
            if comparison in ("<", ">"):
                raise self.build_dialect_error(
                    comparison_start,
                    f"{comparison}{face} includes {face} in some dice engines and not in others,"
                    f" so use {comparison}=",
                    *(
                        self.suggest_edit(comparison_start, self.index, text, f"for {description}")
                        for text, description in _list_comparison_interpretations(comparison, face)
                    ),
                )
            if kind == "!" and comparison in ("", "="):
                suggestions = []
                if not comparison:
                    text, meaning = f">={face}", f"for {face} or more"
                    suggestions.append(
                        self.suggest_edit(comparison_start, self.index, text, meaning)
                    )
                if token == "!":
                    text, meaning = f"x={face}", f"for a separate die on {face} alone"
                    suggestions.append(self.suggest_edit(start, self.index, text, meaning))
                problem = f"expected >= or <= between ! and {face}. x= explodes on a single face"
                raise self.build_error(comparison_start, problem, *suggestions)
            equals = "" if kind in ("rr", "ro") else "="
            canonical_text = f"{kind}{comparison if len(comparison) == 2 else equals}{face}"
        else:
            face, canonical_text = pool.sides, kind

        reroll = Reroll(kind, _get_matching_faces(comparison, face, pool.sides), canonical_text)
        if len(reroll.faces) == pool.sides and not reroll.is_once:
            verb = "be rerolled" if reroll.replaces_face else "explode"
            raise self.build_error(
                start,
                f"{canonical_text} matches every face, so a d{pool.sides} would {verb} forever",
            )
        if token == "e" and not comparison and 1 <= face < pool.sides:
            self.ambiguity = self.ambiguity or self.build_dialect_error(
                start,
                f"e{face} explodes on {face} alone in some dice engines, as x= does, and on {face}"
                " or more in others, as x>= does",
                self.suggest_edit(start, self.index, f"x={face}", f"for {face} alone"),
                self.suggest_edit(start, self.index, f"x>={face}", f"for {face} or more"),
            )
        return reroll

    def _reject_multiplication(self, start: int, pool: Pool) -> None:
        """Raise `NotationError` if the `x` at `start` is followed by an operand, as in `1d6x10`."""
        if self.peek() not in ("(", "@") and not self.peek().isdecimal():
            return
        suggestions = [self.suggest_edit(start, start + 1, "*", "to multiply")]
        operand = _NUMBER_WITHOUT_DICE.match(self.text, self.index)
        if operand and 1 <= int(operand[0]) <= pool.sides:
            suggestions.append(
                self.suggest_edit(start, self.index, "x=", "to explode on that face")
            )
        raise self.build_dialect_error(
            start,
            "x multiplies in rulebooks, as * does, and explodes in some dice engines, as x= does",
            *suggestions,
        )

    def _reject_unsupported_modifier(self) -> None:
        start = self.index
        if self.text.startswith(("rr", "ro", "pl", "ph"), start):
            return
        match self.consume(*_REJECTED_TOKENS):
            case "":
                return
            case "r":
                comparison, number = self.consume(*_COMPARISONS), self.parse_number()
                interpretations = _list_comparison_interpretations(
                    comparison, 1 if number is None else number
                )
                raise self.build_dialect_error(
                    start,
                    "r rerolls once in some dice engines, as ro does, and repeatedly in others,"
                    " as rr does",
                    *(
                        self.suggest_edit(
                            start, self.index, kind + text, f"to reroll {description} {frequency}"
                        )
                        for kind, frequency in (("ro", "once"), ("rr", "repeatedly"))
                        for text, description in interpretations
                        if number is not None or not comparison
                    ),
                )
            case "p" if self.text[start - 1] == "!":
                raise self.build_error(start, "penetrating dice (!p) are not supported")
            case "p":
                suggestions = [
                    self.suggest_edit(start, self.index, "pl", "to drop the lowest"),
                    self.suggest_edit(start, self.index, "ph", "to drop the highest"),
                ]
                # Avrae's p1 drops the dice that show 1, which neither suggestion expresses.
                has_face = self.peek().isdecimal()
                raise self.build_error(
                    start, "expected l or h after p", *([] if has_face else suggestions)
                )
        raise self.build_dialect_error(start, AMBIGUOUS_COMPARISON)

    def _check_modifier_combination(
        self, pool: Pool, modifier: Modifier, previous_span: slice, span: slice
    ) -> None:
        """Raise `NotationError` if `modifier` cannot follow the modifiers that `pool` has.

        Dice engines apply modifiers in different orders, so only combinations on which they agree
        are allowed. `span` locates `modifier` in the text, and `previous_span` the one before it.
        """
        suggestions = []
        clamp = modifier if isinstance(modifier, Clamp) else pool.clamp
        if pool.fate and not isinstance(modifier, Keep):
            raise self.build_error(span.start, "Fate dice accept only a keep or drop modifier")
        if clamp and (pool.clamp or pool.reroll or pool.keep):
            problem = (
                "min or max must be the only modifier of its dice, since dice engines differ on"
                " their order"
            )
            clamp_span = span if clamp is modifier else previous_span
            if self.text[clamp_span.start - 1].isspace() or clamp.number > pool.sides:
                suggestions.append(self.suggest_total_bound(clamp, clamp_span))
        elif pool.keep and isinstance(modifier, Keep):
            raise self.build_error(
                span.start, "expected at most one keep or drop, but found a second"
            )
        elif pool.keep:
            problem = (
                "after a keep or drop, this applies to every die in some dice engines, and only to"
                " the kept dice in others. For every die, put it first. For the kept dice, make a"
                " separate roll"
            )
            swapped = self.source_text[span].strip() + self.source_text[previous_span].strip()
            suggestions.append(
                self.suggest_edit(previous_span.start, span.stop, swapped, "for every die")
            )
        elif pool.reroll and isinstance(modifier, Reroll):
            problem = (
                "expected at most one reroll or explosion, since dice engines differ on their"
                " order. For several faces, use <= or >="
            )
            suggestions += [
                self.suggest_edit(previous_span.start, span.stop, text, "for all of these faces")
                for text in _merge_rerolls(pool.reroll, modifier, pool.sides)
            ]
        else:
            return
        raise self.build_dialect_error(span.start, problem, *suggestions)

    def _parse_required_number(self) -> int:
        start, number = self.skip_whitespace(), self.parse_number()
        if number is None:
            raise self.build_token_error("a number")
        return self.check_number_limit(start, number)


def _get_matching_faces(comparison: str, face: int, sides: int) -> range:
    lowest = 1 if comparison == "<=" else max(face, 1)
    highest = sides if comparison == ">=" else min(face, sides)
    return range(lowest, highest + 1)


def _list_comparison_interpretations(comparison: str, number: int) -> list[tuple[str, str]]:
    """Return each way that dice engines interpret a comparison, as (notation, description)."""
    if comparison in ("", "="):
        return [(f"{comparison}{number}", str(number))]
    direction, exclusive = ("less", number - 1) if "<" in comparison else ("more", number + 1)
    bounds = [number] if "=" in comparison else [number, exclusive]
    return [(f"{comparison[0]}={bound}", f"{bound} or {direction}") for bound in bounds]


def _merge_rerolls(first: Reroll, second: Reroll, sides: int) -> list[str]:
    """Return the single modifiers that match exactly the faces of `first` and `second`."""
    faces = {*first.faces, *second.faces}
    is_disjoint = 0 < len(faces) == len(first.faces) + len(second.faces)
    if not is_disjoint or first.kind != second.kind or len(faces) <= max(faces) - min(faces):
        return []
    candidates = (("<=", max(faces), 1), (">=", min(faces), sides))
    return [
        f"{first.kind}{comparison}{bound}"
        for comparison, bound, end_face in candidates
        if end_face in faces
    ]
