"""Parses a stat block's damage string into `Attack` models, and into a number of saves.

line    = formula | choice {("," | ";") choice}
choice  = routine {"or" routine}
routine = attack {("/" | "and") attack} | "[" attack {"," attack} "]"
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Annotated
from unicodedata import category

from pydantic import Field, model_validator

from rollproof.core import limits
from rollproof.core.errors import ErrorCode, Refusal, invalid, over_limit
from rollproof.core.models import (
    PLAIN_TEXT,
    Flag,
    Model,
    Name,
    State,
    TupleOrList,
    Whole,
    as_default,
)
from rollproof.core.text import listing, quote
from rollproof.games.usage_dice.attack_parser import AttackParser, ParsedDamage
from rollproof.games.usage_dice.damage_keywords import ATTACK, KNOWN, TYPE
from rollproof.games.usage_dice.save_counts import (
    check_save_count_limit,
    count_plain_saves,
    is_formula_valid_in_v3,
)

# Bounds the cost of parsing, which happens during input validation.
MAX_TOKENS = 120

_LABELS = re.compile(r"\[([^\[\]]*)\]|#(.*)")
_COMMAND = re.compile(r"^ */r(?:oll)? |^ *\[\[|\]\] *$")
_FORMULA_ONLY_SYNTAX = re.compile(r"[{#]|(?:floor|ceil|round|min|max)\(|\) *[d*]|[\d)]\[|@\S+ +d\d")
_LONE_NUMBER = r"\d++(?! *(?:[dw][\d%]|- *\d|to \d))"
_RANGE = re.compile(r"(?:^ *(\d+) *- *|\+ *(\d+)-)(\d++)(?! *[dw])")


class Attack(Model):
    """One attack of a stat block."""

    label: Name | None = None
    """The attack's description, such as "bite + poison". It is valid as a hit's `label`."""
    damage: Annotated[str, Field(min_length=1, max_length=2 * limits.TEXT_LENGTH)] | None = None
    """The attack's dice, for `resolveHit`. Null if it has none."""
    saves: Annotated[Whole, Field(ge=0, le=limits.DICE)]
    """The number of saves for one hit, or 0 if the attack has no dice."""
    routine: Annotated[Whole, Field(ge=1, le=limits.HITS)] = 1
    """Attacks with the same number are made together. The first routine is 1."""
    alternative: Flag = False
    """Whether this attack's routine is an alternative to the previous routine."""
    later: Flag = False
    """Whether this is delayed damage that follows a hit, such as 1d4 per round."""


class Attacks(State):
    """A monster's attacks, stored for the game master's reference. No rule reads them."""

    items: Annotated[TupleOrList[Attack], Field(max_length=limits.HITS)] = as_default(())
    """The attacks from `newMonster`. REST and the clients also accept the bare list."""

    @model_validator(mode="before")
    @classmethod
    def _wrap_bare_list(cls, value: object) -> object:
        return {"items": value} if isinstance(value, list | tuple) else value


@lru_cache(maxsize=256)
def parse_attacks(damage: str) -> tuple[Attack, ...]:
    """Return the attacks in the string `damage`, in order.

    Raises `Refusal` if it is invalid, ambiguous or over a limit.
    """
    if not re.match(PLAIN_TEXT, " ".join(damage.split())):
        raise invalid(f"The damage must not contain control characters, got {quote(damage)}.")
    parser = _DamageLineParser(damage)
    if formula := parser.parse_as_formula():
        return (_build_attack(formula, 1, alternative=False),)
    attacks: list[Attack] = []
    routine_number, after_choice = 1, False
    for choice in parser.parse_attack_choices():
        for index, routine in enumerate(choice):
            routine_number += bool(attacks) and (after_choice or len(choice) > 1)
            attacks += [
                _build_attack(parsed_damage, routine_number, alternative=index > 0)
                for parsed_damage in routine
            ]
        after_choice = len(choice) > 1
    return tuple(attacks)


@lru_cache(maxsize=256)
def is_damage_valid_in_v3(damage: str) -> bool:
    """Return True if rules version 3 accepts every formula in `damage`, which must be valid."""
    parser = _DamageLineParser(damage)
    if not parser.parse_as_formula():
        parser.parse_attack_choices()
    return all(map(is_formula_valid_in_v3, parser.formulas))


def _build_attack(damage: ParsedDamage, routine: int, *, alternative: bool) -> Attack:
    label = " ".join(" + ".join(filter(None, [damage.name, *damage.notes])).split())
    if len(label) > limits.NAME_LENGTH:
        label = label[: limits.NAME_LENGTH - 3] + "..."
    return Attack(
        label=label or None,
        damage="+".join(damage.terms) if damage.saves else None,
        saves=check_save_count_limit(damage.saves),
        routine=routine,
        alternative=alternative,
        later=damage.later,
    )


class _DamageLineParser(AttackParser):
    """Parses a whole damage string into choices, routines and attacks."""

    attack_count = 0

    def parse_as_formula(self) -> ParsedDamage | None:
        """Parse the line as dice notation. Return None if it is not, or may contain a range."""
        for index, character in enumerate(self.text):
            if not character.isascii() and category(character).startswith("N"):
                raise self.build_error(index, f"expected the digits 0 to 9, got {quote(character)}")
        if match := re.search(r"\d(,\d{3}\b|\.\d)", self.text):
            raise self.build_error(
                match.start(1), "expected integers, with no separator between digits"
            )
        text = _COMMAND.sub(lambda match: " " * len(match[0]), self.text)
        ranges = _RANGE.findall(_LABELS.sub("", text))
        has_range = any(0 < int(first or added) < int(high) for first, added, high in ranges)
        if not has_range and (saves := count_plain_saves(self.source_text)):
            return ParsedDamage("", [self.source_text], saves)
        if len(re.findall(r"\w+|[^\w ]", text)) > MAX_TOKENS:
            raise over_limit(
                f"The damage is over the limit of {MAX_TOKENS} words, numbers and signs:"
                " remove its notes."
            )
        try:
            saves = 0 if has_range else self.count_and_record_formula(text, 0)
        except Refusal as refusal:
            if refusal.code is ErrorCode.LIMIT_EXCEEDED or _FORMULA_ONLY_SYNTAX.search(text):
                raise
            return None
        labels = [match.span(match.lastindex or 0) for match in _LABELS.finditer(text)]
        # With several rolls, any other label may be a condition, as in 1d8 + 2d6[giants].
        words = f"(?:{TYPE}|{ATTACK})" if re.findall(r"[dw][\d%]", text)[1:] else KNOWN
        for self.index, end in labels if saves else ():
            while self.skip_whitespace() < end:
                if not self.consume_pattern(f"{words},?"):
                    raise self.build_unexpected_token_error()
        notes = [self.source_text[start:end] for start, end in labels]
        return ParsedDamage("", [self.source_text], saves, notes) if saves else None

    def parse_attack_choices(self) -> list[list[list[ParsedDamage]]]:
        """Parse the whole line. Return a list of choices, each a list of alternative routines."""
        choices = [[self.parse_attack_routine("")]]
        while separator := self.consume_pattern(r"(?:[,;] *)?or\b|[,;]").lower():
            if separator.endswith("or"):
                is_last_of_list = len(choices) > 1 and len(choices[-1]) == 1
                start = self.index - len(separator)
                choices[-1].append(self.parse_attack_routine("or"))
                routines = [routine for choice in choices for routine in choice]
                # In "1d4, 1d6 or 1d8", the "or" applies to the whole list, as in English.
                single_roll_count = _count_distinct_single_rolls(routines)
                if not self.peek() and len(routines) == len(choices) + 1 == single_roll_count:
                    choices = [routines]
                elif is_last_of_list and separator != "or":
                    problem = 'this "or" may replace one attack or all. Remove the comma for one'
                    raise self.build_error(
                        start, f"{problem}, or put [ ] around those before it for all"
                    )
            else:
                choices.append([self.parse_attack_routine(",")])
        self.consume(".")
        if self.peek():
            raise self.build_unexpected_token_error()
        return choices

    def parse_attack_routine(self, separator: str) -> list[ParsedDamage]:
        """Return the attacks of the next routine. `separator` is the token before it, if any."""
        opening_bracket = self.consume("[")
        routine = [*self.parse_repeated_attack(separator)]
        while separator := self.consume_pattern(
            r"(?:, *)?and\b|/(?= *(?:[dw]?\d|special|by ))" + "|," * len(opening_bracket)
        ).lower():
            if (
                separator == "/"
                and not routine[1:]
                and routine[0].saves
                and self.match_next(_LONE_NUMBER)
            ):
                problem = "a / before a number may divide the damage, or start a second attack"
                raise self.build_error(self.index - 1, f"{problem}. Use hits, or write a comma")
            routine += self.parse_repeated_attack(separator)
        if opening_bracket and not self.consume("]"):
            raise self.build_unexpected_token_error()
        return routine

    def parse_repeated_attack(self, separator: str) -> Iterator[ParsedDamage]:
        """Parse one attack, and yield its hit once per repeat, then its delayed damage.

        `separator` is the token before the attack, or "".
        """
        start = self.skip_whitespace()
        is_counted = self.has_attack_counts and self.match_next(r"\d")
        repeat_count, parts = self.parse_attack()
        hit = parts[0]
        # Dice with only a type, as in "1d6 bite, 2d6 poison", may belong to the attack before.
        has_name = is_counted or re.search(rf"\b{ATTACK}", hit.name.lower())
        is_bare = not hit.name and not separator.endswith("and")
        if separator not in ("", "or") and hit.saves and not (hit.later or has_name or is_bare):
            problem = f"{quote(self.source_text[start : self.index].strip())} may be another attack"
            raise self.build_error(
                start, f"{problem}, or part of one. Name the attack, or put a + first"
            )
        self.attack_count += repeat_count + len(parts) - 1
        if self.attack_count > limits.HITS:
            raise over_limit(f"The damage has more than the limit of {limits.HITS} attacks.")
        yield from [hit] * repeat_count + parts[1:]


def _count_distinct_single_rolls(routines: list[list[ParsedDamage]]) -> int:
    """Return how many distinct `routines` consist of one roll with no words."""
    single_rolls = [
        hit for hit, *others in routines if hit.saves and not (others or hit.name or hit.notes)
    ]
    return len({"+".join(hit.terms) for hit in single_rolls})


MAX_LISTED_ATTACKS = 8


@lru_cache(maxsize=256)
def count_saves_for_damage(damage: str) -> int:
    """Return the number of saves for `damage`: one for each die that is added and kept.

    Flat bonuses and effects are ignored. Raises `Refusal` unless `damage` is exactly one attack
    with dice and no delayed damage.
    """
    attacks = parse_attacks(damage)
    if delayed_attack := next((attack for attack in attacks if attack.later), None):
        raise invalid(
            f"The damage has dice that come later: {_describe_attack(delayed_attack)}."
            " Send only the dice of this hit, and each later roll as a separate hit."
        )
    if damage.strip().isdecimal():
        raise invalid(
            f"The damage {quote(damage)} may mean hits or points. Use hits, or send dice."
        )
    if not any(attack.saves for attack in attacks):
        raise invalid(
            f"The damage {quote(damage)} adds no dice. Use hits, or send dice or a range."
        )
    damaging_attacks = [attack for attack in attacks if attack.saves or _is_flat_damage(attack)]
    if len(damaging_attacks) > 1:
        names = [_describe_attack(attack) for attack in damaging_attacks[:MAX_LISTED_ATTACKS]]
        if omitted_count := len(damaging_attacks) - len(names):
            names.append(f"{omitted_count} more")
        is_choice = len({attack.routine for attack in damaging_attacks}) == len(damaging_attacks)
        raise invalid(
            f"The damage is a choice of {listing(names, 'or')}. Send the one that was used."
            if is_choice and all(attack.alternative for attack in damaging_attacks[1:])
            else f"The damage has {len(damaging_attacks)} attacks: {listing(names)}."
            " Each is a separate hit, so send one of them. newMonster lists them all."
        )
    return damaging_attacks[0].saves


def is_extended_damage(damage: str) -> bool:
    """Return True if `damage` is not a plain sum or range, so that rules version 1 rejects it."""
    return not count_plain_saves(damage)


def _is_flat_damage(attack: Attack) -> bool:
    """Return True if `attack` deals a fixed number of points, like the first two of 1/1/1d2."""
    return not attack.alternative and bool(re.search(r"^\d|\(\d+ *[+)]", attack.label or ""))


def _describe_attack(attack: Attack) -> str:
    """Return `attack` for an error message. The quoted part is valid as a hit's `damage`."""
    if attack.damage and attack.label:
        return f"{quote(attack.damage)} ({attack.label})"
    return quote(attack.damage or attack.label or "")
