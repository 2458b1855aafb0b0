"""Rolls a formula's dice from left to right, and builds its outcome and summary breakdown."""

from functools import cache, lru_cache, reduce
from typing import Annotated

from rollproof.core import limits
from rollproof.core.models import Model
from rollproof.core.rolls import Dice, RollPurpose
from rollproof.core.versioning import Since
from rollproof.dice.formula import (
    OPERATORS,
    ROUNDING_FUNCTIONS,
    Expression,
    Formula,
    Group,
    LabelledExpression,
    MinMax,
    Product,
    Rounding,
    Sum,
    Term,
    format_expression,
    sum_kept_values,
)
from rollproof.dice.pools import Pool, Reroll, Value


class RolledDie(Model):
    """One die of a term, with its explosions."""

    faces: tuple[int, ...]
    """The first face, followed by the face of each `!` explosion."""
    total: int
    """The die's value: the sum of `faces`, after any Fate conversion, `min`, `max` or `cs`."""
    kept: bool
    """False if the die was dropped or rerolled, or belongs to a dropped member of a group."""
    rerolled: Annotated[bool, Since(2)] = False
    """True if the next die replaced this one."""
    exploded: Annotated[bool, Since(2)] = False
    """True if this die exploded into the next one, by `x`, `xo` or `e`."""
    sides: Annotated[int | None, Since(2)] = None
    """The number of sides, if the term's `sides` is null. Otherwise null."""


class RolledTerm(Model):
    """One term of the notation's top-level sum."""

    notation: str
    """The term in canonical notation, without its sign."""
    sign: int
    """1 if the term is added, or -1 if it is subtracted."""
    sides: int | None
    """The number of sides of each die, or null for a number, a group or an expression."""
    dice: tuple[RolledDie, ...]
    """The dice in the order rolled. Empty for a number."""
    total: int
    """The term's value, before `sign` is applied."""
    label: Annotated[str | None, Since(2)] = None
    """The term's label from square brackets, such as "cold"."""


class RollOutcome(Model):
    """The outcome of a roll in dice notation."""

    notation: str
    """The canonical notation, such as "4d6kh3+2", with each variable replaced by its value."""
    total: int
    """The value of the whole formula."""
    terms: tuple[RolledTerm, ...]
    """Each term, from left to right."""
    label: Annotated[str | None, Since(2)] = None
    """The roll's label: the text after `#`."""
    success: Annotated[bool | None, Since(3)] = None
    """Whether `total` is at least `against`. Null if `against` was omitted."""


_PURPOSE = RollPurpose.DICE


class Evaluator:
    """The state of one roll of `formula`, which draws its faces from `dice`."""

    __slots__ = ("_dice", "_remaining_rerolls")

    def __init__(self, formula: Formula, dice: Dice) -> None:
        self._dice = dice
        # Rerolls and explosions may use only what the formula's own dice leave of the limit.
        self._remaining_rerolls = limits.DICE - formula.dice_count

    def roll_term(self, term: Term) -> RolledTerm:
        """Roll the dice of `term`, and return them with its total."""
        expression = term.unlabelled
        if isinstance(expression, int):
            return _build_simple_term(term.canonical_text, term.sign, term.label, None, expression)
        if not isinstance(expression, Pool):
            rolled_dice: list[RolledDie] = []
            sides, total = None, int(self._evaluate_expression(expression, rolled_dice))
        elif not expression.is_plain:
            sides, rolled_dice = expression.sides, self._roll_pool(expression, None)
            total = _sum_kept_dice(rolled_dice)
        else:
            # Fast path: most rolls are of dice without modifiers.
            sides, roll, faces = expression.sides, self._dice.roll, []
            for _ in range(expression.count):
                faces.append(roll(sides, _PURPOSE))
            if expression.count == 1:
                return _build_simple_term(
                    term.canonical_text, term.sign, term.label, sides, faces[0]
                )
            rolled_dice, total = list(map(_build_plain_die, faces)), sum(faces)
        return RolledTerm.construct_unvalidated(
            {
                "notation": term.canonical_text,
                "sign": term.sign,
                "sides": sides,
                "dice": (*rolled_dice,),
                "total": total,
                "label": term.label,
            }
        )

    def _evaluate_expression(self, expression: Expression, rolled_dice: list[RolledDie]) -> Value:
        """Return the value of `expression`, and append its dice to `rolled_dice`."""
        # This is a hot path, and isinstance is faster than a match statement.
        if isinstance(expression, int):
            return expression
        if isinstance(expression, Pool):
            pool_dice = self._roll_pool(expression, expression.sides)
            rolled_dice += pool_dice
            return _sum_kept_dice(pool_dice)
        if isinstance(expression, Sum):
            value: Value = 0
            for term in expression.terms:
                value += term.sign * self._evaluate_expression(term.unlabelled, rolled_dice)
            return value
        if isinstance(expression, Product):
            value = self._evaluate_expression(expression.first, rolled_dice)
            for symbol, factor in expression.operations:
                value = OPERATORS[symbol](value, self._evaluate_expression(factor, rolled_dice))
            return value
        if isinstance(expression, LabelledExpression):
            return self._evaluate_expression(expression.expression, rolled_dice)
        if isinstance(expression, Rounding):
            value = self._evaluate_expression(expression.operand, rolled_dice)
            return ROUNDING_FUNCTIONS[expression.function](value)
        if isinstance(expression, MinMax):
            values = [
                self._evaluate_expression(member, rolled_dice) for member in expression.members
            ]
            return reduce(OPERATORS[expression.function], values)
        return self._evaluate_group(expression, rolled_dice)

    def _evaluate_group(self, group: Group, rolled_dice: list[RolledDie]) -> Value:
        dice_by_member: list[list[RolledDie]] = [[] for _ in group.members]
        values = list(map(self._evaluate_expression, group.members, dice_by_member, strict=True))
        dropped_indexes = group.keep.get_dropped_indexes(values)
        for index, member_dice in enumerate(dice_by_member):
            rolled_dice += (
                map(_mark_die_dropped, member_dice) if index in dropped_indexes else member_dice
            )
        return sum_kept_values(values, group.keep)

    def _roll_pool(self, pool: Pool, reported_sides: int | None) -> list[RolledDie]:
        """Return the dice of `pool`, each with `reported_sides` as its `sides`."""
        roll, sides = self._dice.roll, pool.sides
        if reroll := pool.reroll:
            chains = [self._roll_die_with_rerolls(sides, reroll) for _ in range(pool.count)]
            dice = [
                die
                for faces in chains
                for die in _build_dice_from_faces(faces, reroll, reported_sides)
            ]
        else:
            dice, is_plain = [], pool.is_plain
            for _ in range(pool.count):
                face = roll(sides, _PURPOSE)
                value = face if is_plain else pool.get_face_value(face)
                dice.append(_build_rolled_die(face, value, reported_sides))
        if pool.keep:
            candidates = [index for index, die in enumerate(dice) if die.kept]
            for dropped in pool.keep.get_dropped_indexes(
                [dice[index].total for index in candidates]
            ):
                dice[candidates[dropped]] = _mark_die_dropped(dice[candidates[dropped]])
        if successes := pool.successes:
            return [_score_success(die, die.total in successes.faces) for die in dice]
        return dice

    def _roll_die_with_rerolls(self, sides: int, reroll: Reroll) -> list[int]:
        """Return one die's first face, followed by those of its rerolls or explosions."""
        faces = [self._dice.roll(sides, _PURPOSE)]
        while faces[-1] in reroll.faces and self._remaining_rerolls:
            self._remaining_rerolls -= 1
            self._dice.again(0 if reroll.is_once else len(faces))
            faces.append(self._dice.roll(sides, _PURPOSE))
            if reroll.is_once:
                break
        return faces


@lru_cache(maxsize=1024)
def _build_simple_term(
    notation: str, sign: int, label: str | None, sides: int | None, total: int
) -> RolledTerm:
    """Return the term for a number or a single plain die. Few distinct ones occur in practice."""
    dice = (_build_plain_die(total),) if sides else ()
    return RolledTerm(
        notation=notation, sign=sign, sides=sides, dice=dice, total=total, label=label
    )


@cache
def _build_plain_die(face: int) -> RolledDie:
    return _build_rolled_die(face, face, None)


def _build_dice_from_faces(faces: list[int], reroll: Reroll, sides: int | None) -> list[RolledDie]:
    """Return the dice for a chain of `faces`: one die for `!`, otherwise one for each face."""
    *triggering_faces, last_face = faces
    if triggering_faces and reroll.kind == "!":
        return [RolledDie(faces=tuple(faces), total=sum(faces), kept=True, sides=sides)]
    dice = [
        _build_rolled_die(face, face, sides, reroll.replaces_face, reroll.adds_dice)
        for face in triggering_faces
    ]
    return [*dice, _build_rolled_die(last_face, last_face, sides)]


@lru_cache(maxsize=2048)
def _build_rolled_die(
    face: int, total: int, sides: int | None, rerolled: bool = False, exploded: bool = False
) -> RolledDie:
    return RolledDie(
        faces=(face,),
        total=total,
        kept=not rerolled,
        rerolled=rerolled,
        exploded=exploded,
        sides=sides,
    )


@lru_cache(maxsize=2048)
def _score_success(die: RolledDie, is_success: bool) -> RolledDie:
    return die.replace(total=int(is_success))


def _mark_die_dropped(die: RolledDie) -> RolledDie:
    return die.replace(kept=False) if die.kept else die


def _sum_kept_dice(dice: list[RolledDie]) -> int:
    total = 0
    for die in dice:
        if die.kept:
            total += die.total
    return total


MAX_BREAKDOWN_ITEMS = 20


def format_roll_breakdown(formula: Formula, outcome: RollOutcome, roll_count: int) -> str:
    """Return the text that precedes the total in a summary, such as "[3, 5] + 2 = ".

    `outcome` is the result of `formula`, for which `roll_count` dice were rolled. Returns "" if
    the breakdown would be too long, or would only repeat the total.
    """
    item_count, first = roll_count + len(outcome.terms) - 1, outcome.terms[0]
    is_modified = any(first.sides is None or die.faces != (first.total,) for die in first.dice)
    if item_count > MAX_BREAKDOWN_ITEMS or not (item_count > 1 or is_modified):
        return ""
    dice = (die for term in outcome.terms for die in term.dice)

    def format_pool(pool: Pool) -> str:
        texts, remaining = [], pool.count
        while remaining:
            die = next(dice)
            texts.append(_format_die(pool, die))
            remaining -= not (die.rerolled or die.exploded)
        return f"[{', '.join(texts)}]" if texts else "0"

    return f"{format_expression(formula.expression, format_pool, spacing=' ')} = "


def _format_die(pool: Pool, die: RolledDie) -> str:
    text = "+".join(map(str, die.faces))
    if pool.fate:
        text = f"{die.total:+}" if die.total else "0"
    elif pool.successes:
        text += "*" * (die.total and die.kept)
    elif die.total != sum(die.faces):
        text += f" as {die.total}"
    status = " rerolled" if die.rerolled else "" if die.kept else " dropped"
    return f"{text}{'!' * die.exploded}{status}"
