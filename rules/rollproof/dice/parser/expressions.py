"""The recursive-descent parser that turns dice notation into a `Formula`.

    roll    = sum ["#" label]
    sum     = product {sign product}
    product = factor {("*" | "/") factor}
    factor  = {sign} (primary | [primary] ("d" | "w") sides {modifier}) ["[" label "]"]
    sides   = "%" | "f" | primary
    primary = number | "@" name | "(" sum ")" | function "(" sums ")" | "{" sums "}" [keep]

Everything that could fail during a roll, such as a division by 0, is rejected here, because an
error that depended on the dice would reveal them. Ambiguous notation that an earlier version of the
rules accepted still parses, so that its receipts replay, and is recorded on the `Formula`.
docs/games/dice.md describes the notation.
"""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from functools import lru_cache, partial

from rollproof.core import limits
from rollproof.core.errors import ErrorCode
from rollproof.core.models import PLAIN_TEXT
from rollproof.core.text import find_closest_matches, quote
from rollproof.dice.formula import (
    ROUNDING_FUNCTIONS,
    Expression,
    Formula,
    Group,
    LabelledExpression,
    MinMax,
    Product,
    Rounding,
    Term,
    build_sum,
    build_term,
    get_bounds,
    iterate_pools,
)
from rollproof.dice.parser.ambiguity import MAX_SUGGESTION_LENGTH, append_suggestions
from rollproof.dice.parser.modifiers import AMBIGUOUS_COMPARISON, ModifierParser
from rollproof.dice.pools import Clamp, Keep, Pool
from rollproof.dice.scanner import ErrorReason, NotationError, Suggestion

MAX_TOTAL = 2**31 - 1
"""The largest value of GraphQL's `Int`."""

# A hyphen is a minus unless a letter follows it: @mod-1, but @scale.rage-damage.
VARIABLE_NAME = re.compile(r"\w+(?:\.\w+|-[^\W\d]\w*)*")

_WORD = re.compile(r"[a-z]*")
_DICE = re.compile(r"df|[dw](?![a-z])")
_DECIMAL = re.compile(r"(?<![\w.])[0-9]*\.[0-9]+")
_CLAMP = re.compile(r"(min|max)\s*([0-9]+)")
_NOT_A_PRODUCT = re.compile(r"\s\(|.x\s*[-+]", re.DOTALL)
_ROUNDING_MEANINGS = {"floor": "to round down", "ceil": "to round up", "round": "for the nearest"}
_SINGLE_LINE = re.compile(PLAIN_TEXT)


@lru_cache(maxsize=256)
def parse_formula(
    text: str,
    variables: tuple[tuple[str, int], ...] = (),
    *,
    field_name: str = "notation",
    offset: int = 0,
    requires_dice: bool = True,
    allows_division: bool = False,
) -> Formula:
    """Parse dice notation.

    Args:
        text: The notation.
        variables: A (name, value) pair for each `@name`.
        field_name: What error messages call the input.
        offset: The index of `text` within that input, which errors add to their positions.
        requires_dice: Whether to reject a formula without dice.
        allows_division: Whether to accept `/` (exact) and `//` (floor) outside a rounding function.

    Returns:
        The formula. The caller must check its `ambiguity` and `count_ambiguity`.

    Raises:
        NotationError: If `text` is invalid or exceeds a limit.
    """
    values = dict(variables)

    def finalize_error(error: NotationError) -> NotationError:
        return NotationError(
            format_notation_error(error, text, values), error.reason, code=error.code
        )

    try:
        formula = _FormulaParser(text, values, field_name, offset, allows_division).parse_roll()
    except NotationError as error:
        raise finalize_error(error) from None
    if requires_dice:
        check_has_dice(formula, field_name)
    if formula.ambiguity:
        formula = replace(formula, ambiguity=finalize_error(formula.ambiguity))
    if formula.count_ambiguity:
        formula = replace(formula, count_ambiguity=finalize_error(formula.count_ambiguity))
    return formula


def check_has_dice(formula: Formula, field_name: str = "notation") -> None:
    """Raise `NotationError` if `formula` has no dice. The message calls the input `field_name`."""
    if not formula.pools:
        raise NotationError(f"The {field_name} has no dice: expected a term such as 1d6.")


def format_notation_error(error: NotationError, text: str, variables: Mapping[str, int]) -> str:
    """Return the message of `error` in `text`, with the suggestions that parse with `variables`."""
    return append_suggestions(error, text, partial(_is_unambiguous, variables))


def _is_unambiguous(variables: Mapping[str, int], text: str) -> bool:
    try:
        formula = _FormulaParser(text, variables).parse_roll()
    except NotationError:
        return False
    return not (formula.ambiguity or formula.count_ambiguity)


class _FormulaParser(ModifierParser):
    """One `_parse_*` method for each grammar rule. A `start` parameter is an index in the text."""

    def __init__(
        self,
        text: str,
        variables: Mapping[str, int],
        field_name: str = "notation",
        offset: int = 0,
        allows_division: bool = False,
    ) -> None:
        super().__init__(text, field_name, offset)
        self.variables = variables
        self.depth = 0
        self.allows_floor_division = self.allows_exact_division = allows_division

    def parse_roll(self) -> Formula:
        """Parse the whole text and return its formula, or raise `NotationError`."""
        expression = self._parse_sum()
        label = self._parse_label(len(self.text)) if self.consume("#") else None
        if self.peek():
            raise self._build_trailing_text_error("+ or -")
        count_ambiguity = self.count_ambiguity
        if (
            self.operand_count_ambiguity
            and not isinstance(Term(1, expression).unlabelled, Pool)
            and sum(bool(pool.successes) for pool in iterate_pools(expression)) == 1
        ):
            count_ambiguity = count_ambiguity or self.operand_count_ambiguity
        formula = Formula(
            expression,
            label,
            self.ambiguity,
            count_ambiguity,
            self.has_redundant_part,
            self.has_out_of_range_keep,
        )
        self.check_dice_count(formula.dice_count)
        if (reserved_dice := sum(pool.reserved_dice for pool in formula.pools)) > limits.DICE:
            raise NotationError(
                f"The {self.field_name} may need {reserved_dice:,} dice including rerolls: expected"
                f" at most {limits.DICE:,}. Use fewer dice, or reroll fewer faces.",
                code=ErrorCode.LIMIT_EXCEEDED,
            )
        return formula

    def _parse_sum(self) -> Expression:
        start = self.sum_start = self.skip_whitespace()
        terms = [self._parse_term()]
        while self.peek() in ("+", "-"):
            terms.append(self._parse_term())
        return self._check_total_range(start, build_sum(terms))

    def _parse_term(self) -> Term:
        is_first, leading_sign = self.skip_whitespace() == self.sum_start, self.parse_sign() or 1
        signed_start = self.sum_start if is_first else self.skip_whitespace()
        sign, start = leading_sign * self._parse_signs(), self.skip_whitespace()
        first, operations = self._parse_factor(sign), []
        while operator := self._parse_operator(signed_start):
            # A unary minus has higher precedence than //, and a binary minus has lower.
            if operator == "//" and sign != (binary_sign := 1 if is_first else leading_sign):
                first, sign = build_sum([build_term(-1, first)]), binary_sign
            factor_sign, factor_start = self._parse_signs(), self.skip_whitespace()
            factor = build_sum([build_term(factor_sign, self._parse_factor(factor_sign))])
            if operator != "*" and (bounds := get_bounds(factor)).low <= 0 <= bounds.high:
                raise self.build_error(
                    factor_start,
                    "expected a divisor that is always positive or always negative, but it ranges"
                    f" from {bounds.low} to {bounds.high}",
                )
            operations.append((operator[0], factor))
            if operator == "//":
                quotient = self._check_total_range(start, Product(first, tuple(operations)))
                first, operations = Rounding("floor", quotient), []
        if operations:
            return Term(sign, self._check_total_range(start, Product(first, tuple(operations))))
        return build_term(sign, first)

    def _parse_signs(self) -> int:
        product = 1
        while sign := self.parse_sign():
            product *= sign
        return product

    def _parse_operator(self, product_start: int) -> str:
        start, operator = self.skip_whitespace(), self.consume("*", "×", "//", "/")
        if (operator == "//" and not self.allows_floor_division) or (
            operator == "/" and not self.allows_exact_division
        ):
            raise self._build_division_error(product_start, start, operator)
        return "*" if operator == "×" else operator

    def _build_division_error(self, product_start: int, start: int, operator: str) -> NotationError:
        """Return the error for an unrounded division. Parses the divisor to build suggestions."""
        divisor_start, end, self.allows_exact_division = self.index, 0, True
        with suppress(NotationError):
            self._parse_factor(self._parse_signs())
            end = self.index
            # An engine that keeps the fraction carries it through the rest of the product.
            while operator == "/" and self.consume("*", "×", "/"):
                self._parse_factor(self._parse_signs())
                end = self.index
        self.dice_start = product_start
        text = self.source_text
        quotient = f"{text[product_start:start]}/{text[divisor_start:end]}".rstrip()
        suggestions = [
            self.suggest_edit(product_start, end, f"{function}({quotient})", meaning)
            for function, meaning in _ROUNDING_MEANINGS.items()
            if end
        ]
        if operator == "/":
            problem = (
                "dice engines differ on the remainder of /, so put floor, ceil or round around it"
            )
            return self.build_error(
                start, problem, *suggestions, reason=ErrorReason.UNROUNDED_DIVISION
            )
        if not suggestions and self.text[divisor_start:].strip()[:1].isalpha():
            labelled_text = f"{self.source_text[:start]}#{self.source_text[divisor_start:]}"
            suggestions = [Suggestion(0, len(self.source_text), labelled_text, "for a label")]
        return self.build_dialect_error(
            start,
            "// divides in some dice engines, as floor around a / does, and starts a comment in"
            " others, as # does",
            *suggestions[:1],
        )

    def _parse_factor(self, sign: int) -> Expression:
        start = self.skip_whitespace()
        factor = (
            1
            if self._is_at_dice()
            else self._parse_primary_expression("a number or dice such as 2d6")
        )
        if self._is_at_dice():
            factor = self._parse_pool(start, factor)
        elif isinstance(factor, int):
            if sign < 0:
                self.check_negated_number_limit(start, factor)
            self.check_number_limit(start, factor)
        if not self.consume("["):
            return factor
        end = self.text.find("]", self.index)
        if end < 0 or "[" in self.text[self.index : end]:
            raise self.build_error(self.index - 1, "expected a ] to close this [")
        label, term = self._parse_label(end), build_term(1, factor)
        self.consume("]")
        return (
            build_sum([Term(term.sign, LabelledExpression(term.expression, label))])
            if label
            else factor
        )

    def _is_at_dice(self) -> bool:
        return bool(_DICE.match(self.text, self.skip_whitespace()))

    def _parse_pool(self, start: int, count_expression: Expression) -> Pool:
        count = self._evaluate_constant(start, count_expression, "the number of dice")
        if self.check_number_limit(start, count) < 0:
            raise self.build_error(start, f"the number of dice is {count}: expected 0 or more")
        if self.consume("df", "d", "w") == "df":
            unmodified = Pool(count, 3, fate=True)
        else:
            sides_start = self.skip_whitespace()
            expression = (
                100
                if self.consume("%")
                else self._parse_primary_expression("the number of sides, or %")
            )
            sides = self._evaluate_constant(sides_start, expression, "the number of sides")
            unmodified = Pool(count, self.check_sides_in_range(sides_start, sides))
        pool = self.parse_modifiers(start, unmodified)
        if pool is not unmodified:
            self._reject_modifier_expression()
        return pool

    def _evaluate_constant(self, start: int, expression: Expression, description: str) -> int:
        """Return the value of `expression`, which must be an integer and have no dice."""
        if any(iterate_pools(expression)):
            raise self.build_error(
                start, f"{description} cannot be rolled. Roll it first, and pass the result"
            )
        value = get_bounds(expression).low
        if value.denominator != 1:
            raise self.build_error(
                start, f"{description} is {value}: expected an integer. Use floor, ceil or round"
            )
        return int(value)

    def _parse_primary_expression(self, expected: str) -> Expression:
        start = self.skip_whitespace()
        if (number := self.parse_number()) is not None:
            return number
        if self.consume("@"):
            value = self._parse_variable(start)
            return build_sum([Term(-1 if value < 0 else 1, abs(value))])
        if self.peek() == "{":
            return self._parse_group()
        name = self._peek_word()
        if name in ROUNDING_FUNCTIONS or name in ("min", "max"):
            self.consume(name)
            return self._parse_function(start, name)
        if self.peek() == "(":
            return self._parse_brackets("(", ")", allows_commas=False)[0]
        if name:
            match = VARIABLE_NAME.match(self.source_text, start)
            variable = quote(f"@{match[0] if match else name}")
            advice = f"If it is a variable, write {variable} and pass its value"
            raise self.build_token_error(expected, advice)
        raise self.build_token_error(expected)

    def _parse_variable(self, start: int) -> int:
        if not (match := VARIABLE_NAME.match(self.source_text, self.index)):
            raise self.build_error(start, "expected a variable name directly after the @")
        self.index, name = match.end(), match[0]
        if name not in self.variables:
            similar_names = find_closest_matches(name, self.variables, 1, cutoff=0.6)
            hint = f" (did you mean {quote(similar_names[0])}?)" if similar_names else ""
            problem = f"the variable {quote(name)} is undefined{hint}"
            raise self.build_error(start, problem, reason=ErrorReason.UNDEFINED_VARIABLE)
        return self.variables[name]

    def _parse_function(self, start: int, name: str) -> Expression:
        if name in ROUNDING_FUNCTIONS:
            previous, self.allows_exact_division = self.allows_exact_division, True
            (operand,) = self._parse_brackets("(", ")", allows_commas=False)
            self.allows_exact_division = previous
            return Rounding(name, operand)
        members = self._parse_brackets("(", ")", allows_commas=True)
        self.dice_start = start
        if len(members) == 1:
            argument = self.source_text[self.text.index("(", start) + 1 : self.index - 1].strip()
            keep, extreme = ("kh1", "highest") if name == "max" else ("kl1", "lowest")
            suggestion = self.suggest_edit(
                start, self.index, argument + keep, f"for the {extreme} die"
            )
            problem = f"{name} expects 2 or more comma-separated arguments, but has 1"
            raise self.build_error(start, problem, *[suggestion] * isinstance(members[0], Pool))
        call = MinMax(name, members)
        self.inspect_min_max(start, call)
        return call

    def _parse_group(self) -> Expression:
        start, members = self.skip_whitespace(), self._parse_brackets("{", "}", allows_commas=True)
        end = self.index
        if not self.is_at_keep_or_drop():
            terms = [build_term(1, member) for member in members]
            return self._check_total_range(start, build_sum(terms))
        self.dice_start, keep_start = start, self.index
        if len(members) == 1:
            raise self.build_dialect_error(
                keep_start,
                "a group with one member keeps its best dice in some dice engines, and its total in"
                " others. To keep dice, make each die a member",
                *self._suggest_group_rewrites(
                    members[0], end, self.parse_keep_or_drop(None, "dice")
                ),
            )
        keep = self.parse_keep_or_drop(len(members), "members")
        self.has_redundant_part |= keep.number == len(members)
        self._reject_modifier_expression()
        return self._check_total_range(start, Group(members, keep))

    def _suggest_group_rewrites(self, member: Expression, end: int, keep: Keep) -> list[Suggestion]:
        """Return each meaning of `keep` on a group that has one `member` and closes at `end`."""
        start, terms = self.dice_start, Formula(member, None).terms
        member_text = self.source_text[start + 1 : end - 1].strip()
        keep_total = self.suggest_edit(start, self.index, f"({member_text})", "for the total")
        suggestions = [] if keep.is_drop else [keep_total]
        pools = [
            pool
            for term in terms
            if term.sign > 0 and isinstance(pool := term.expression, Pool)
            if not (pool.keep or pool.successes or (pool.reroll and pool.reroll.adds_dice))
        ]
        if isinstance(member, Pool):
            dice_text = member_text
        elif len(pools) == len(terms) and sum(pool.count for pool in pools) < MAX_SUGGESTION_LENGTH:
            dice = [
                replace(pool, count=1).canonical_text for pool in pools for _ in range(pool.count)
            ]
            dice_text = f"{{{','.join(dice)}}}"
        else:
            return suggestions
        text = dice_text + keep.canonical_text
        return [
            self.suggest_edit(start, self.index, text, "to choose among the dice"),
            *suggestions,
        ]

    def _parse_brackets(
        self, opening: str, closing: str, *, allows_commas: bool
    ) -> tuple[Expression, ...]:
        start = self.skip_whitespace()
        if not self.consume(opening):
            raise self.build_token_error(opening)
        self.depth += 1
        if self.depth > limits.NESTING:
            problem = f"the nesting depth is {self.depth}: expected at most {limits.NESTING}"
            raise self.build_limit_error(start, problem)
        outer_sum_start, members = self.sum_start, [self._parse_sum()]
        while allows_commas and self.consume(","):
            members.append(self._parse_sum())
        if not self.consume(closing):
            expected = f"a comma or {closing}" if allows_commas else closing
            raise self._build_trailing_text_error(expected)
        self.depth -= 1
        self.sum_start = outer_sum_start
        return tuple(members)

    def _parse_label(self, end: int) -> str | None:
        start = self.skip_whitespace()
        label, self.index = self.source_text[start:end].rstrip(), end
        if not _SINGLE_LINE.match(label):
            raise self.build_error(
                start, f"the label {quote(label)} must be one line, without control characters"
            )
        return label or None

    def _peek_word(self) -> str:
        match = _WORD.match(self.text, self.skip_whitespace())
        return match[0] if match else ""

    def _check_total_range(self, start: int, expression: Expression) -> Expression:
        low, high = get_bounds(expression)
        if low < -MAX_TOTAL or high > MAX_TOTAL:
            problem = f"this expression could exceed {MAX_TOTAL:,}, the limit for a total"
            raise self.build_limit_error(start, problem)
        return expression

    def _reject_modifier_expression(self) -> None:
        """Raise `NotationError` if the last modifier is followed by `(` or `@`, as in `kh(2+2)`."""
        if self.peek() not in ("(", "@"):
            return
        start, dice_start, suggestions = self.index, self.dice_start, []
        modifier_end = len(self.text[:start].rstrip())
        if not self.text[modifier_end - 1].isdecimal():
            with suppress(NotationError):
                number = self._evaluate_constant(
                    start, self._parse_primary_expression("a number"), "it"
                )
                self.dice_start = dice_start
                if number > 0 and self.has_no_variable_since(start):
                    meaning = "for the same number"
                    suggestions = [
                        self.suggest_edit(modifier_end, self.index, str(number), meaning)
                    ]
        self.index = start
        advice = "A modifier takes a literal number, not an expression or a variable"
        raise self.build_token_error("an operator", advice, suggestions)

    def _build_trailing_text_error(self, expected: str) -> NotationError:
        """Return the error for text that follows a complete term in place of `expected`."""
        character, word = self.peek(), self._peek_word()
        if character in ("<", ">", "=") or word in ("cs", "cf"):
            return self.build_dialect_error(self.index, AMBIGUOUS_COMPARISON)
        self.dice_start = self.sum_start
        start, advice, suggestions = self.index, "", []
        if word in ("x", "xd") or character == "(":
            advice = "To multiply, use *"
            # A stat block's "13 (2d8+4)" is an average and its dice, and "x+1" is an explosion.
            if not _NOT_A_PRODUCT.match(self.text, start - 1):
                suggestions = [
                    self.suggest_edit(start, start + (character == "x"), "*", "to multiply")
                ]
        elif character == "." and self.text[start + 1 : start + 2].isdecimal():
            advice = "Numbers must be integers, so divide inside floor, ceil or round"
            suggestions = self._suggest_fraction_for_decimal()
        elif self.is_at_modifier():
            advice = "A modifier must directly follow its dice"
            if match := _CLAMP.match(self.text, start):
                self.index = match.end()
                clamp = Clamp(match[1], int(match[2]))
                suggestions = [self.suggest_total_bound(clamp, slice(*match.span()))]
                self.index = start
        elif character.isalpha():
            advice = "If it is a label, put it in [ ] or after a #"
        return self.build_token_error(expected, advice, suggestions)

    def _suggest_fraction_for_decimal(self) -> list[Suggestion]:
        """Return the roll with a fraction in place of the decimal whose point is at the cursor."""
        body = self.source_text.partition("#")[0].rstrip()
        for decimal in _DECIMAL.finditer(self.text, 0, len(body)):
            if decimal.start() <= self.index < decimal.end():
                text = f"{body[: decimal.start()]}({Fraction(decimal[0])}){body[decimal.end() :]}"
                if self.allows_exact_division:
                    return [Suggestion(0, len(body), text, "for the same value")]
                return [
                    Suggestion(0, len(body), f"{function}({text})", meaning)
                    for function, meaning in _ROUNDING_MEANINGS.items()
                ]
        return []
