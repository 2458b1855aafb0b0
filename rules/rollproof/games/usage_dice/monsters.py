"""The query `newMonster`: the Hit Dice parser, and tracks outside the class table.

The class table has no row for a monster with under 1 Hit Die, or over 20.
"""

import re
from fractions import Fraction
from functools import cache
from itertools import combinations_with_replacement
from math import ceil
from unicodedata import numeric

from pydantic import field_validator

from rollproof.core import limits
from rollproof.core.errors import Refusal, invalid, over_limit
from rollproof.core.models import Model, Text
from rollproof.core.text import quote
from rollproof.dice.scanner import Scanner
from rollproof.games.usage_dice.class_table import get_mean_hits_with_hit_points
from rollproof.games.usage_dice.combatant import Combatant
from rollproof.games.usage_dice.damage_parser import Attack, parse_attacks
from rollproof.games.usage_dice.tracks import (
    MIN_TARGET,
    CharacterClass,
    Track,
    UsageDie,
    compute_mean_hits,
    get_class_track,
    get_step,
)

MEAN_HIT_DIE_POINTS = Fraction(9, 2)
"""The mean of a monster's Hit Die, which is a d8 in the rulebooks."""

# Only this many leading steps have fitted targets. The others have the minimum target.
_FITTED_STEPS = 3
_FITTED_TARGETS = range(6, MIN_TARGET - 1, -1)


def build_small_monster_track(mean_points: Fraction) -> Track:
    """Return a one-step track, weaker than level 1, for `mean_points` hit points (under 4.5)."""
    if mean_points < 2:
        return (get_step(UsageDie.D6, 6),)
    return (get_step(UsageDie.D4, 4),) if mean_points < 3 else (get_step(UsageDie.D6, 5),)


@cache
def build_large_monster_track(hit_dice: int) -> Track:
    """Return the track for a monster with `hit_dice` over 20.

    It is the level 20 dice preceded by d12s, with the targets that best match rolled hit points.
    """
    last_row = get_class_track(CharacterClass.MONSTER, limits.LEVEL)
    target_hits = get_mean_hits_with_hit_points(hit_dice)
    dice = [step.die for step in last_row]
    # A step on 2 lasts as many hits as it has sides. The margin of 6 leaves room to raise targets.
    shortfall = target_hits + 6 - sum(die.sides for die in dice)
    dice = [UsageDie.D12] * ceil(shortfall / 12) + dice
    fitted, rest = (
        dice[:_FITTED_STEPS],
        [get_step(die, MIN_TARGET) for die in dice[_FITTED_STEPS:]],
    )
    fronts = [
        tuple(map(get_step, fitted, targets, strict=False))
        for targets in combinations_with_replacement(_FITTED_TARGETS, _FITTED_STEPS)
    ]
    rest_hits, min_hits = compute_mean_hits(tuple(rest)), compute_mean_hits(last_row)
    hits = {front: compute_mean_hits(front) + rest_hits for front in fronts}
    best = min(
        (front for front in fronts if hits[front] >= min_hits),
        key=lambda front: abs(hits[front] - target_hits),
    )
    return (*best, *rest)


POINTS_PER_LEVEL = 4
MAX_POINTS_PER_HIT_DIE = 8

_TERM = r"(?:(?:[1-9][0-9]*)?d[1-9][0-9]*|[0-9]+)"
_SUM = rf"{_TERM}(?: ?[-+] ?{_TERM})*"
_POINTS = r" ?(?:hps?|hit ?points?)"
_NAME = r"(?:hd|hit di(?:ce|e))"

_NOTE = re.compile(r"\(([^()\[\]]*)\)|\[([^()\[\]]*)\]")
_UNIT = re.compile(rf"^{_NAME} ?:? ?|(?<=[0-9½⅓¼⅛]) ?{_NAME}\b")
_DICE_WITH_BONUS = re.compile(rf"([0-9]+)(?: ?(\+ ?{_SUM}|- ?[0-9]+(?!{_POINTS}))(?:{_POINTS})?)?")
_FRACTION = re.compile(r"1[/⁄]([2348])|([½⅓¼⅛])")
_ONLY_POINTS = re.compile(rf"({_SUM}){_POINTS}")
_EXTRA_POINTS = re.compile(rf"(\+ ?{_SUM}){_POINTS}")
# Bracketed notes that do not affect the Hit Dice: an attack bonus, or a hit point total.
_IGNORED_NOTE = re.compile(rf"[-+] ?[0-9]+|{_SUM}{_POINTS}|hp:? ?[0-9]+")
_UNDECIDED_VALUE = re.compile(r"\b(?:to|or|vari\w+|vary|special|see)\b|[0-9] ?[,/] ?[0-9]")
_RANGE = re.compile(r"([0-9]+) ?- ?([0-9]+)")


def parse_hit_dice(hit_dice: str) -> Combatant:
    """Return an unwounded combatant for the string `hit_dice`, such as "4+1" or "1d4 hp".

    Raises `Refusal` if it is invalid, ambiguous or over the limit.
    """
    text = " ".join(Scanner(hit_dice, "hitDice").text.replace("*", " ").split())
    notes = [
        (in_parentheses or in_brackets).strip()
        for in_parentheses, in_brackets in _NOTE.findall(text)
    ]
    text = _UNIT.sub("", " ".join(_NOTE.sub(" ", text).split()))
    fraction = _FRACTION.fullmatch(text)
    if _is_range(text) or any(map(_UNDECIDED_VALUE.search, notes if fraction else [text, *notes])):
        raise invalid(f"The Hit Dice {quote(hit_dice)} leave a choice. Pick one number.")
    bonus = Fraction()
    for note in notes:
        if extra_points := _EXTRA_POINTS.fullmatch(note):
            bonus += _compute_mean_hit_points(extra_points[1])
        elif not _IGNORED_NOTE.fullmatch(note):
            raise invalid(
                f"The {quote(note)} in brackets may change the Hit Dice. Remove it, or write"
                " extra hit points after a +."
            )

    if match := _DICE_WITH_BONUS.fullmatch(text):
        return _build_combatant_from_hit_dice(
            int(match[1]), bonus + _compute_mean_hit_points(match[2] or "")
        )
    if fraction:
        denominator = int(fraction[1]) if fraction[1] else round(1 / numeric(fraction[2]))
        return _build_combatant_from_hit_points(MEAN_HIT_DIE_POINTS / denominator + bonus)
    if match := _ONLY_POINTS.fullmatch(text):
        return _build_combatant_from_hit_points(_compute_mean_hit_points(match[1]) + bonus)
    raise _build_hit_dice_format_error(hit_dice, text)


def _build_combatant_from_hit_dice(dice_count: int, bonus: Fraction) -> Combatant:
    if dice_count == 1 and bonus < 0:
        return _build_combatant_from_hit_points(MEAN_HIT_DIE_POINTS + bonus)
    level = dice_count + int(bonus / POINTS_PER_LEVEL)
    if level > limits.HIT_DICE:
        raise over_limit(
            f"The Hit Dice are over the limit: use {limits.HIT_DICE} or less, counting one for"
            f" each {POINTS_PER_LEVEL} points of bonus."
        )
    if min(dice_count, level) < 1:
        raise invalid("For less than 1 Hit Die, use a fraction (1/2) or hit points (1d4 hp).")
    if level > limits.LEVEL:
        return Combatant(custom_track=build_large_monster_track(level))
    return Combatant(character_class=CharacterClass.MONSTER, level=level)


def _build_combatant_from_hit_points(mean: Fraction) -> Combatant:
    if mean <= 0:
        raise invalid(f"A monster needs hit points: expected 1 hp or more, got {mean}.")
    if mean > MAX_POINTS_PER_HIT_DIE:
        raise invalid(
            f"Over {MAX_POINTS_PER_HIT_DIE} hit points is more than 1 Hit Die, and games differ on"
            " how many more. Send the number of Hit Dice."
        )
    if mean < MEAN_HIT_DIE_POINTS:
        return Combatant(custom_track=build_small_monster_track(mean))
    return _build_combatant_from_hit_dice(1, Fraction())


def _is_range(text: str) -> bool:
    match = _RANGE.fullmatch(text)
    return bool(match and int(match[1]) < int(match[2]))


def _compute_mean_hit_points(points: str) -> Fraction:
    """Return the mean of `points`, a sum of numbers, dice and ranges such as "2-7" or "1d6+1"."""
    mean = Fraction()
    for addend in filter(None, points.replace(" ", "").split("+")):
        terms = addend.split("-")
        if _is_range(addend):
            mean += Fraction(sum(map(int, terms)), 2)
        else:
            first, *others = map(_compute_term_mean, terms)
            mean += first - sum(others)
    return mean


def _compute_term_mean(term: str) -> Fraction:
    count, is_dice, sides = term.partition("d")
    return Fraction(int(count or 1) * (int(sides) + 1), 2) if is_dice else Fraction(int(count or 0))


def _build_hit_dice_format_error(hit_dice: str, text: str) -> Refusal:
    if "d" in text and re.fullmatch(_SUM, text):
        # The dice of a monster's hit points are its Hit Dice: 4d8+1 is 4+1.
        as_hit_dice = re.sub(r"^([0-9]*)d[0-9]+", lambda match: match[1] or "1", text)
        suggestions = (
            [f"{quote(as_hit_dice)} for Hit Dice"]
            if _DICE_WITH_BONUS.fullmatch(as_hit_dice)
            else []
        )
        if 0 < _compute_mean_hit_points(text) <= MAX_POINTS_PER_HIT_DIE:
            suggestions.append(f"{quote(text + ' hp')} for hit points")
        return invalid(
            f"The dice in {quote(hit_dice)} may be rolled for hit points or for a number of Hit"
            f" Dice. Send {' or '.join(suggestions) or 'the number of Hit Dice'}."
        )
    return invalid(
        f"The Hit Dice {quote(hit_dice)} are not in a known format. Expected a number (4), a number"
        " and a bonus (4+1), a fraction (1/2) or hit points (1d4 hp)."
    )


class Monster(Model):
    """A monster's state and attacks."""

    combatant: Combatant
    """The monster's state, unwounded."""
    attacks: tuple[Attack, ...]
    """The monster's attacks, in the order printed."""


class NewMonsterInput(Model):
    """Two lines of a monster's stat block, as they are printed."""

    hit_dice: Text
    """The Hit Dice, such as "4+1", "12* (+10)", "1/2" or "1d4 hp"."""
    damage: Text | None = None
    """Every attack's damage, such as "1d4/1d4/1d8" or "2 claw +4 (1d8) or 1 gaze"."""

    @field_validator("hit_dice")
    @classmethod
    def _validate_hit_dice(cls, hit_dice: str) -> str:
        parse_hit_dice(hit_dice)
        return hit_dice

    @field_validator("damage")
    @classmethod
    def _validate_damage(cls, damage: str | None) -> str | None:
        if damage:
            parse_attacks(damage)
        return damage


def new_monster(block: NewMonsterInput) -> Monster:
    """Build a monster's combatant and attacks from the `hitDice` and `damage` of a stat block."""
    attacks = parse_attacks(block.damage) if block.damage else ()
    return Monster(combatant=parse_hit_dice(block.hit_dice), attacks=attacks)


def estimate_new_monster_cost(block: NewMonsterInput) -> int:
    """Return the estimated microseconds for `new_monster(block)`."""
    return 100 + 20 * len(parse_attacks(block.damage) if block.damage else ())
