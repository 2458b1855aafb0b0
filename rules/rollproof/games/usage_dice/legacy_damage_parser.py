"""The damage parser of rules versions 1 and 2, which replays their receipts.

Its results must never change. It treats any word as a label, and counts every roll that does not
measure an effect. Rejected input has no receipts, so most of the original checks are omitted.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import groupby, islice

from rollproof.core import limits
from rollproof.core.errors import invalid
from rollproof.core.text import quote
from rollproof.dice.parser.expressions import VARIABLE_NAME
from rollproof.dice.scanner import Scanner
from rollproof.games.usage_dice.save_counts import (
    check_save_count_limit,
    count_legacy_formula_saves,
    count_plain_saves,
    count_range_saves,
)

_MAX_TOKENS = 60
_MAX_ROLLS = 16

_TIME = r"(?:round|rnd|rd|r|turn|segment|second|minute|min|hour|day|week|month|year)"

# The patterns match one level of brackets at a time. A bracket's contents are masked: with D if
# they include dice, with R if they include a range, and otherwise with _.
_VARIABLE = f"@(?>{VARIABLE_NAME.pattern})"
_FUNCTION = r"(?:floor|ceil|round|min|max)\([DR_]*\)"
_GROUP = r"\([DR_]*\)"
# Any letters attached to the dice, which the dice notation parser then validates.
_MODIFIERS = r"(?:(?!hp\b|x\s*[\d(@])[a-z\d!<>=]|\s+(?:!|[kdp][hl]\b|[kdp][hl]?\d))*+"
_POOL = (
    rf"(?:(?:\d+|{_VARIABLE})\s*|{_FUNCTION}|{_GROUP})?"
    rf"(?:[dw](?:\s*\d|%|{_VARIABLE}|{_GROUP})|df\b|dfk){_MODIFIERS}"
)
_ATOM = rf"(?>{_POOL}|\d+|{_VARIABLE}|{_FUNCTION}|{_GROUP}|\{{[DR_]*\}}{_MODIFIERS})(?:\[_*\])?+"
_RANGE = r"(\d++)\s*(?:-|to)\s*(\d++)(?!\s*(?:-\s*\d|[dw]\s*[\d%]))"
# A quantity such as "1 level", which is not a bonus to the dice before it.
_SINGLE_QUANTITY = rf"1\s+(?:point|level|{_TIME})\b"
_MISPRINTED = r"\d+[dw]\w?\b|\d+(?!x)[^\W\d]\d|[^\W\d]+d\d|\d+,\d{3}\b"
_BONUS = (
    rf"\s*\+\s*(?!{_POOL}|{_MISPRINTED}|\d+\s*(?:-|to)\s*\d|{_SINGLE_QUANTITY})"
    rf"(?:\d++|{_VARIABLE}|(?:floor|ceil|round|min|max)\([R_]*\))(?:\[_*\])?+"
)
# A + before more dice ends a formula, because those dice may have their own label.
_FORMULA = re.compile(rf"{_ATOM}(?:\s*(?:(?:\+\s*)?-[-+\s]*|[*×]\s*){_ATOM}|{_BONUS})*+")
_RANGE_ROLL = re.compile(rf"{_RANGE}(?:{_BONUS})*+")
_BRACKETS = re.compile(r"[(\[][DR_]*[)\]]")
_REPEAT = re.compile(r"\(\s*(?:[x×]\s*\d+|\d+\s*(?:[x×]|attacks))\s*\)")
_HAS_DICE = re.compile(r"(?<![a-z@._])(?:[dw](?:\s*\d|[%(@])|df\b|dfk)")
_HAS_RANGE = re.compile(r"\d\s*(?:-|to)\s*\d")
_PHRASES = re.compile(
    # A comment, a rate, a critical hit's range or multiple, a breath's recharge, and "save or",
    # whose "or" does not separate alternatives.
    rf"#.*|/\s*(?:(?:\d+|[^\W\d]+) )?(?:{_TIME}|level|lvl|hd|hit di[ec]e?)s?\b"
    rf"|/1[2-9]-20\b|/[x×]\d\b|{_SINGLE_QUANTITY}"
    r"|recharge \d-\d\b|save\b(?:\.?\s+(?!or\b)[^\W\d]++){0,4}\s+or\b",
    re.DOTALL,
)
_OTHERS = re.compile(r"(\+|plus\b|or\b|[,;/])|[^\W\d]+(?:[-'’][^\W\d]+)*|\S")
_MEASURE = re.compile(
    rf"(?:(?:points?|pts?\.?) (?:of )?)?(?:{_TIME}s|(?:energy |negative )?levels?|str(?:ength)?"
    r"|dex(?:terity)?|con(?:stitution)?|int(?:elligence)?|wis(?:dom)?|cha(?:risma)?)\b"
    r"|rounds?$|to[- ]hit\b|(?:feet|ft|yards|met(?:re|er)s|squares)\b|['’]"
)


@lru_cache(maxsize=256)
def count_legacy_saves(damage: str) -> int:
    """Return the number of saves for `damage` under rules versions 1 and 2.

    Raises `Refusal` if it has no dice or is over a limit.
    """
    if saves := count_plain_saves(damage):
        return saves
    text = Scanner(damage, "damage").text
    command = re.match(r"\s*/r(?:oll)?\s", text)
    tokens = [
        *islice(
            _tokenize_damage_text(text, command.end() if command else 0, len(text)), _MAX_TOKENS + 1
        )
    ]
    if len(tokens) > _MAX_TOKENS or sum(kind in "DR" for kind, _, _ in tokens) > _MAX_ROLLS:
        raise invalid(f"The damage must have at most {_MAX_TOKENS} tokens and {_MAX_ROLLS} rolls.")
    starts_attack = True
    for is_separator, group in groupby(tokens, lambda token: token[0] in "+,"):
        token_run = [*group]
        if is_separator:
            starts_attack = token_run[-1][0] == ","
        for index, (kind, start, stop) in enumerate(token_run):
            ends = [stop, *(end for _, _, end in token_run[index + 1 :])]
            following = "".join(
                " " * (token_start != end) + damage[token_start:token_end]
                for (_, token_start, token_end), end in zip(
                    token_run[index + 1 :], ends, strict=False
                )
            )
            following = " ".join(following.lower().split())
            if _MEASURE.match(following) and not (
                starts_attack and not index and following == "feet"
            ):
                continue
            if kind == "D":
                saves += count_legacy_formula_saves(damage[start:stop])
            elif kind == "R":
                saves += count_range_saves(*map(int, re.findall(r"\d+", text[start:stop])[:2]))
    if not saves:
        raise invalid(f"The damage {quote(damage)} adds no dice.")
    return check_save_count_limit(saves)


def _tokenize_damage_text(source_text: str, index: int, end: int) -> Iterator[tuple[str, int, int]]:
    """Yield (kind, start, stop) for each token of `source_text` from `index` to `end`.

    The kind is "D" for dice, "R" for a range, "+" or "," for a separator, or "w" for words.
    """
    text = _mask_bracket_contents(source_text, index, end)
    while index < end:
        formula, brackets = _FORMULA.match(text, index), _BRACKETS.match(text, index)
        if match := _REPEAT.match(source_text, index) or re.compile(r"\s+").match(text, index):
            pass
        elif match := _PHRASES.match(text, index):
            yield "w", *match.span()
        elif (match := _RANGE_ROLL.match(text, index)) and int(match[1]) < int(match[2]):
            yield "R", *match.span()
        elif (match := brackets) and not (formula and re.search(r"[-*×dw]", formula[0])):
            is_word = match[0][1] in "_)]"
            yield from (
                [("w", *match.span())]
                if is_word
                else _tokenize_damage_text(source_text, index + 1, match.end() - 1)
            )
        elif match := formula:
            yield "D" if "D" in match[0] or _HAS_DICE.search(match[0]) else "w", *match.span()
        elif match := _OTHERS.match(text, index):
            yield "+" if match[1] in ("+", "plus") else "," if match[1] else "w", *match.span()
        index = match.end() if match else end


def _mask_bracket_contents(source_text: str, start: int, end: int) -> str:
    """Return `source_text` up to `end`, with the contents of each bracket after `start` masked."""
    text, open_indexes = source_text[:end], []
    for index in range(start, end):
        if source_text[index] in "([{":
            open_indexes.append(index + 1)
        elif source_text[index] in ")]}" and open_indexes:
            inside = source_text[open_indexes.pop() : index]
            mask = "D" if _HAS_DICE.search(inside) else "R" if _HAS_RANGE.search(inside) else "_"
            text = text[: index - len(inside)] + mask * len(inside) + text[index:]
        if len(open_indexes) > limits.NESTING:
            raise invalid(f"The damage must have at most {limits.NESTING} levels of brackets.")
    return text
