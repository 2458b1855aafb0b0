"""The parser for one attack in a stat block's damage string. It rejects text outside this grammar:

    attack = ([count] name [reach] [bonus] ["(" sum ")"] | sum) ["(x" number ")"]
    sum    = (roll | number | effect) words {"+" (roll types | number | effect) | "," effect}
    roll   = (dice | range | average "(" dice ")") ["per round"]

Dice therefore count only if they start an attack, or are added with at most a damage type.
"""

import re
from dataclasses import dataclass, field

from rollproof.core.errors import Refusal
from rollproof.core.text import quote
from rollproof.dice.scanner import Scanner
from rollproof.games.usage_dice import damage_keywords as word
from rollproof.games.usage_dice.damage_keywords import (
    ANY_WORD,
    ATTACK,
    DETAIL,
    EFFECT,
    KNOWN,
    TIME,
    TYPE,
)
from rollproof.games.usage_dice.save_counts import (
    MULTIPLIED_DICE_MESSAGE,
    count_formula_saves,
    count_range_saves,
)


def _repeat_pattern(pattern: str) -> str:
    """Return a pattern for one or more space-separated matches of `pattern`."""
    return rf"{pattern}(?: +{pattern})*"


_NUMBER = r"\d++(?! ?[dw][\d%]|[.,]\d)"
_BONUS = rf"(?:(?:\+-?| *- *){_NUMBER}(?! *- *\d))?"
# Letters attached to the dice are modifiers, which the dice notation parser validates.
_DICE = rf"(?:\d+ ?)?[dw](?:\d+|%|f\b)(?:(?!hp\b|x)[a-z\d!<>=])*+{_BONUS}"
_RANGE = rf"(\d+) *(?:-|to) *({_NUMBER})(?! *- *\d)({_BONUS})"
_AVERAGE = r"(\d+) *\( *((\d+)d(\d+) *([-+] *\d+)?) *\)"
_FLAT = rf"(?:{_NUMBER}|@[\w.]+)"
_RATE = rf"(?:/|per |an? |each |every ) *(?:melee |\d+ )?{TIME}"
_CRITICAL = r"/ *1[5-9]-20\b(?: */ *[x×]\d\b)?|/ *[x×]\d\b|\(1[5-9]-20/[x×]\d\)"
_NOTE = (
    rf"\*|\((?:{_repeat_pattern(KNOWN)}|each|\d+/day|recharge \d(?:-\d)?)\)"
    rf"|(?:each|per {ATTACK}|per hit\b)(?! *\w)"
)
_AMOUNT = r"(?:\d*d\d+(?:\+\d+)?|\d+(?:-\d+)?) +"
_LOSS = rf"{_AMOUNT}(?:points? (?:of )?)?{word.ABILITY}(?: +(?:damage|drain|loss)\b)?"
_MEASURE = rf"(?:{_LOSS}|(?:for )?{_AMOUNT}(?:{TIME}|{word.DISTANCE}))"
_SAVE = r"(?:save (?:vs\.? \w+ )?or +)?"
_DESCRIPTIVE_WORDS = _repeat_pattern(f"(?:{TYPE}|{ATTACK}|{DETAIL})")
_TERM_END = r"(?= *(?:[,;/+)\]]|or\b|and\b|plus\b|$))"

_REPEAT = r"\( *(?:[x×] *\d+|\d+ *(?:[x×]|attacks)) *\)"
_COUNT = r"(\d+) *([x×](?![a-z]))? *(?:\+\d +)?"
_NAME_WORDS = _repeat_pattern(f"(?:{KNOWN}|{ANY_WORD})")
_NAME = rf"({_NAME_WORDS}(?: *\({word.REACH}(?:[/ ]{word.REACH})*\))?)"
_TO_HIT = rf"( +[-+] ?{_NUMBER}(?: +(?:melee|ranged|touch|to hit)\b)*)"
_DAMAGE_OPENING = rf"( *\((?!{word.REACH}|[x×] *\d|each|recharge|\d+(?:/day| attacks| levels?\))))"
_ATTACK_PREFIX = rf"(?:{_COUNT})?{_NAME}{_TO_HIT}?{_DAMAGE_OPENING}?"
_COUNTED_ATTACK = rf"(?:^|[,;[]|\band|\bor) *{_COUNT}{_NAME}(?:{_TO_HIT}|{_DAMAGE_OPENING})"
# A leading number that may be an attack count or damage, as in "2 claws" or "1d4 claws +3 (1d6)".
_AMBIGUOUS_COUNT = rf"(?!1 )\d+ +{ATTACK}|{_DICE} +{_NAME}{_TO_HIT} *\([^)]*\){_TERM_END}"

_COUNT_OR_DAMAGE_MESSAGE = (
    "this may be a number of attacks, or damage. Put damage in brackets after the attack's name"
)
_DICE_AFTER_WORDS_MESSAGE = (
    "these dice follow words that may be a condition or add dice. Put the dice first"
)
_RANGE_WITH_DICE_MESSAGE = "next to dice, a range may be a subtraction. Write the range as dice"
_EFFECT_OR_CONDITION_MESSAGE = (
    "these words may be a condition of the added dice. Put a + before an effect"
)
# The first pattern that matches the unparsed text selects the message. {} is the offending token.
_MESSAGES_BY_PATTERN = {
    r"$": "a term is missing at the end",
    r"\([^)]*$": "close this bracket",
    r"\( *(?:\+|or\b)": "these brackets may hold dice that apply conditionally. Remove them",
    rf"[*×]|x *\d|[(, ]*{word.MULTIPLE}": MULTIPLIED_DICE_MESSAGE,
    rf"[(, ]*(?:{word.DELAY}|{_RATE})": "{} may make some damage come later. Remove that damage,"
    ' or put "per round" directly after its dice',
    rf"[/ ]*(?:caster )?{word.SCALE}": "{} makes the number of dice variable. Use a fixed number",
    rf"[(, ]*{word.CONDITION}": "{} starts a condition. Send only the dice that apply to this hit",
    r"[( ]*[dw]?\d": "{} may add to the damage, replace it, or be another attack. Put a +, an"
    ' "or" or a comma directly before it, or remove it',
    rf"[( ]*{KNOWN}": "{} may change what the dice before it mean. Put a + before an effect, and"
    " only a damage type after added dice",
    r"[( ]*[^\W\d]": "{} is not a known word, and may change what the dice mean. Remove it",
    r"": "{} has no meaning here. Remove it",
}


@dataclass
class ParsedDamage:
    """The parsed dice and words of a hit, or of delayed damage that follows one."""

    name: str = ""
    """The words next to the first roll, such as "bite"."""
    terms: list[str] = field(default_factory=list)
    """The dice, ranges and flat bonuses that are added together."""
    saves: int = 0
    notes: list[str] = field(default_factory=list)
    """Effects and other words, for the label."""
    later: bool = False
    """Whether the damage is delayed, as in "1d4 per round"."""


class AttackParser(Scanner):
    """A recursive-descent parser for the attacks in a damage string."""

    def __init__(self, damage: str) -> None:
        super().__init__(re.sub(r"\s", " ", damage), "damage")
        # In a bestiary-style line, a leading number is an attack count. Otherwise it is damage.
        self.has_attack_counts = bool(re.search(_COUNTED_ATTACK, self.text))
        self.formulas: list[str] = []

    def count_and_record_formula(self, formula: str, start: int) -> int:
        """Return `count_formula_saves(formula, start)`, and add `formula` to `self.formulas`."""
        saves = count_formula_saves(formula, start)
        self.formulas.append(formula)
        return saves

    def match_next(self, pattern: str) -> re.Match[str] | None:
        """Return the match of `pattern` at the next non-space character, without consuming it."""
        return re.compile(pattern).match(self.text, self.skip_whitespace())

    def consume_pattern(self, pattern: str) -> str:
        """Consume `pattern` if it comes next. Return the original text that matched, or ""."""
        if match := self.match_next(pattern):
            self.index = match.end()
        return self.source_text[match.start() : match.end()] if match else ""

    def build_unexpected_token_error(self) -> Refusal:
        """Return a `Refusal` that explains why the next token cannot be parsed."""
        message = next(
            message for pattern, message in _MESSAGES_BY_PATTERN.items() if self.match_next(pattern)
        )
        match = self.match_next(r"[(,/ ]*([^ ()\[\],;]+)")
        token = self.source_text[slice(*match.span(1))] if match else self.source_text[self.index :]
        return self.build_error(self.index, message.format(quote(token)))

    def parse_attack(self) -> tuple[int, list[ParsedDamage]]:
        """Parse one attack. Return its repeat count, and its hit followed by any delayed damage.

        Raises `Refusal` if the text is invalid or ambiguous.
        """
        start, head = self.skip_whitespace(), self.match_next(_ATTACK_PREFIX)
        if head and self.is_attack_name(head):
            attack_count, parts = int(head[1] or 1), self.parse_named_attack(head)
        elif self.match_next(r"[dw]?\d" if self.has_attack_counts else _AMBIGUOUS_COUNT):
            raise self.build_error(start, _COUNT_OR_DAMAGE_MESSAGE)
        else:
            name = self.consume_pattern(
                rf"{_DESCRIPTIVE_WORDS}(?=:? *(?:{_DICE}|{_RANGE})):?"
            ).rstrip(":")
            attack_count, parts = 1, self.parse_sum(name, allow_any_word=False)
        if attack_count == 1 and (repeat := self.consume_pattern(_REPEAT)):
            attack_count = int(re.sub(r"\D", "", repeat))
        if not attack_count:
            raise self.build_error(start, "the number of attacks must be 1 or more, got 0")
        return attack_count, parts

    def is_attack_name(self, head: re.Match[str]) -> bool:
        """Return True if a count, bonus or bracket in `head` marks its words as a name."""
        count, times_sign, name, to_hit, opening_bracket = head.groups()
        if times_sign or (to_hit and (count or opening_bracket)):
            return True
        is_attack = bool(re.search(rf"\b{ATTACK}", name))
        if opening_bracket:
            return is_attack and bool(count or re.fullmatch(_repeat_pattern(KNOWN), name))
        return bool(count) and self.has_attack_counts and (is_attack or count == "1")

    def parse_named_attack(self, head: re.Match[str]) -> list[ParsedDamage]:
        """Parse the attack that starts with the match `head`. Return its hit and delayed damage."""
        name, self.index = self.source_text[slice(*head.span(3))], head.end()
        if not head[5]:
            return [ParsedDamage(name)]
        start, parts = self.index, self.parse_sum(name, allow_any_word=bool(head[1] or head[4]))
        if weapon := self.consume_pattern(r"or (?:by )?weapon(?: *[-+] *\d+)?"):
            parts[0].name += f" ({weapon})"
        if not self.consume(")"):
            raise self.build_unexpected_token_error()
        if len(parts) == 1 and not parts[0].saves:
            return [ParsedDamage(f"{name} ({self.source_text[start : self.index]}")]
        return parts

    def parse_sum(self, name: str, *, allow_any_word: bool) -> list[ParsedDamage]:
        """Parse a sum of rolls, numbers and effects. Return the hit `name` and delayed damage.

        With `allow_any_word`, the effects of a single roll need not be keywords. Raises `Refusal`
        if the text is invalid or ambiguous.
        """
        hit = ParsedDamage(name)
        parts, roll_count, first, has_effect = [hit], 0, True, False
        while True:
            start = self.skip_whitespace()
            if effect := self.parse_effect(
                first=first, allow_any_word=allow_any_word and roll_count < 2
            ):
                parts[-1].notes.append(effect)
                has_effect = True
            elif roll := self.parse_roll(first=first):
                roll_count += 1
                if roll.later:
                    parts.append(roll)
                elif has_effect or parts[1:]:
                    raise self.build_error(start, _DICE_AFTER_WORDS_MESSAGE)
                else:
                    self.add_to_hit(hit, roll, start)
            elif number := self.consume_pattern(_FLAT):
                if hit.saves or self.match_next(rf"\+ *(?:{_DICE}|{_RANGE})"):
                    self.add_to_hit(
                        hit, ParsedDamage(self.consume_pattern(_DESCRIPTIVE_WORDS), [number]), start
                    )
                else:
                    hit.notes.append(f"{number} {self.consume_pattern(_DESCRIPTIVE_WORDS)}".strip())
            else:
                raise self.build_unexpected_token_error()
            if (
                self.consume_pattern(
                    rf"\( *\+(?= *(?:{_DICE}|{_RANGE}) +{_repeat_pattern(TYPE)}\))"
                )
                and hit.saves
            ):
                self.add_to_hit(hit, self.parse_roll(first=False) or ParsedDamage(), start)
                roll_count += len(self.consume(")"))
            if not (
                self.consume_pattern(r"(?:, *)?(?:\+|plus\b)")
                or self.consume_effect_separator(roll_count, allow_any_word)
            ):
                return parts if hit.terms or hit.notes or not parts[1:] else parts[1:]
            first = False

    def add_to_hit(self, hit: ParsedDamage, addend: ParsedDamage, start: int) -> None:
        """Add `addend` to `hit`. Raise `Refusal` at `start` if that mixes dice and a range."""
        hit.terms += addend.terms
        if re.search("[dw]", "".join(hit.terms)) and any(
            re.match(r"\d+-", term) for term in hit.terms
        ):
            raise self.build_error(start, _RANGE_WITH_DICE_MESSAGE)
        if not hit.saves or not (addend.saves or hit.notes):
            hit.name = f"{hit.name} {addend.name}".strip()
        elif addend.name:
            hit.notes.append(addend.name)
        hit.saves += addend.saves

    def consume_effect_separator(self, roll_count: int, allow_any_word: bool) -> bool:
        """Consume a comma, semicolon or "and" that precedes an effect, and return True if found.

        `allow_any_word` is as in `parse_sum`. Raises `Refusal` if `roll_count` exceeds 1, because
        the effect may then be a condition of the added dice.
        """
        words = rf"{_SAVE}(?!{ATTACK}){EFFECT}" + (f"|{ANY_WORD}" if allow_any_word else "")
        if not self.match_next(rf"(?:[,;]|and\b) *{_repeat_pattern(f'(?:{words})')}{_TERM_END}"):
            return False
        if roll_count > 1:
            raise self.build_error(self.index, _EFFECT_OR_CONDITION_MESSAGE)
        return bool(self.consume(",", ";", "and"))

    def parse_effect(self, *, first: bool, allow_any_word: bool) -> str:
        """Consume and return an effect that deals no damage, or "" if none comes next.

        Dice in an effect measure time, distance or ability loss. `first` is True for the first term
        of a sum, and `allow_any_word` is as in `parse_sum`. Raises `Refusal` for a weapon's unknown
        dice.
        """
        if loss := self.consume_pattern(rf"(?!\S*\+){_LOSS}" if first else _LOSS):
            return loss
        if (
            not first
            and self.match_next(r"[a-z ]*?\bweapon")
            and not self.match_next(r"[a-z ]*?\bor\b")
        ):
            raise self.build_error(
                self.index, "this adds a weapon's unknown dice. Write the dice instead"
            )
        any_word = f"|{ANY_WORD}" if allow_any_word else ""
        first_word = KNOWN if first else f"{EFFECT}|{TYPE}"
        return self.consume_pattern(
            rf"{_SAVE}(?:{first_word}{any_word})(?: +(?:{KNOWN}{any_word}))*"
            rf"(?: *\({_MEASURE}\)| +{_MEASURE}| *(?:{_NOTE})|(?<=weapon) *- *{_NUMBER})?"
        )

    def parse_roll(self, *, first: bool) -> ParsedDamage | None:
        """Consume and return a roll with its descriptive words, or None if none comes next.

        `first` is True for the first term of a sum. Raises `Refusal` if the roll is invalid.
        """
        start = self.skip_whitespace()
        if match := self.match_next(_AVERAGE):
            average, dice, count, sides, bonus = match.groups("0")
            if int(average) != int(count) * (int(sides) + 1) // 2 + int(bonus.replace(" ", "")):
                raise self.build_error(start, f"{average} is not the average of {dice}. Remove it")
            saves = self.count_and_record_formula(dice, match.start(2))
        elif match := self.match_next(_DICE):
            dice, saves = match[0], self.count_and_record_formula(match[0], start)
        elif match := self.match_next(_RANGE):
            dice, saves = (
                match[0].replace("to", "-"),
                count_range_saves(int(match[1]), int(match[2])),
            )
        else:
            return None
        if not saves:
            raise self.build_error(start, f"{quote(dice)} adds no dice. Remove it")
        self.index = match.end()
        self.consume_pattern(_CRITICAL)
        roll = ParsedDamage("", [dice.replace(" ", "")], saves)
        if later := self.consume_pattern(
            rf"(?:{_DESCRIPTIVE_WORDS} *)?{_RATE}(?: +{_repeat_pattern(KNOWN)})?(?: each\b)?"
        ):
            roll.name, roll.later = later.replace("/", " per "), True
        elif first:
            self.consume("*")
            words = (
                self.consume_pattern(_DESCRIPTIVE_WORDS)
                or self.consume_pattern(rf"\({_DESCRIPTIVE_WORDS}\)")[1:-1]
            )
            roll.name = f"{words} {self.consume_pattern(_NOTE)}".strip()
        else:
            roll.name = (
                self.consume_pattern(_repeat_pattern(TYPE))
                or self.consume_pattern(rf"\({_repeat_pattern(TYPE)}\)")[1:-1]
            )
        return roll
