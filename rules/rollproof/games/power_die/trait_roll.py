"""The Savage Worlds trait roll: the action `rollTrait`, and a cast's arcane skill roll."""

import re
from enum import StrEnum
from typing import Annotated

from pydantic import BeforeValidator, Field

from rollproof.core import limits
from rollproof.core.errors import invalid
from rollproof.core.models import (
    Action,
    Character,
    EnumOrName,
    Flag,
    Label,
    Model,
    Number,
    Whole,
    as_default,
)
from rollproof.core.rolls import Dice, DieName, RollPurpose
from rollproof.core.versioning import Since

CONFIRM_DIE_SIDES = 6
"""The sides of the die that confirms an Extra's critical failure."""
POINTS_PER_RAISE = 4

_DIE_AND_MODIFIER = re.compile(r" *1?[dD](4|6|8|10|12)!? *([-+\u2212\u2013]) *([0-9]{1,4}) *")


class TraitDie(DieName):
    """The die of a trait. For a d12+1 or a d4-2, send the +1 or -2 as `modifier`."""

    D4 = "D4"
    D6 = "D6"
    D8 = "D8"
    D10 = "D10"
    D12 = "D12"


def _reject_die_with_modifier(die: object) -> object:
    if isinstance(die, str) and (match := _DIE_AND_MODIFIER.fullmatch(die)):
        sides, sign, number = match.groups()
        change = f"add {number} to" if sign == "+" else f"take {number} off"
        raise ValueError(
            f"Expected a die without a modifier, got d{sides}{sign}{number}."
            f" Send it as D{sides}, and {change} modifier."
        )
    return die


UnmodifiedDie = Annotated[TraitDie, BeforeValidator(_reject_die_with_modifier)]


class Edition(StrEnum):
    """The edition of Savage Worlds. A failure costs in full in DELUXE, and 1 in ADVENTURE."""

    DELUXE = "DELUXE"
    ADVENTURE = "ADVENTURE"


class ArcaneEdge(StrEnum):
    """WIZARD takes 1 off the cost for each raise, CHANNELING 1 for any number of raises."""

    WIZARD = "WIZARD"
    CHANNELING = "CHANNELING"


class TraitTest(Model):
    """The input fields that a trait roll and an arcane skill roll share."""

    die: EnumOrName[UnmodifiedDie]
    """The trait's die, which aces."""
    modifier: Number = 0
    """Added to the higher of the trait's die and the Wild Die."""
    target_number: Number = 4
    """The minimum total that succeeds."""
    wild_card: Flag = True
    """True for a Wild Card, who also rolls the Wild Die; false for an Extra."""
    wild_die: Annotated[EnumOrName[UnmodifiedDie], Since(2)] = as_default(TraitDie.D6)
    """The Wild Die, which aces. An Extra rolls none, so only the default is accepted."""
    edition: EnumOrName[Edition] = as_default(Edition.DELUXE)
    """The edition whose rules for failure and backlash apply."""
    bennies: Annotated[Whole, Field(ge=0, le=limits.BENNIES), Since(2)] = 0
    """The maximum number of Bennies to spend. Each rerolls a failed roll."""

    @property
    def most_dice(self) -> int:
        return 2 * (1 + self.bennies)


class SkillRollInput(TraitTest):
    """An arcane skill roll, made before the cost is paid."""

    edge: EnumOrName[ArcaneEdge | None] = as_default(None)
    """An Edge by which raises lower the cost."""


class SkillRoll(Model):
    """The result of an arcane skill roll."""

    total: int
    """The higher die's sum, plus the modifier."""
    success: bool
    """Whether the total reached the target number, without a critical failure."""
    raises: int
    """The number of full 4s above the target number."""
    critical_failure: bool
    """Whether the roll showed two 1s, which always fails."""
    backlash: bool
    """True in DELUXE on a first 1 on the skill die, and in ADVENTURE on a critical failure."""
    bennies_spent: Annotated[int, Since(2)] = 0
    """The number of rerolls. The other fields describe the roll that was kept."""


def check_wild_die_allowed(skill: TraitTest | None, *path: str) -> None:
    """Raise `Refusal` with INVALID_INPUT if `skill` sets a Wild Die for an Extra.

    `path` locates `skill` in the input. The default D6 is accepted, because generated clients send
    it.
    """
    if skill and not skill.wild_card and skill.wild_die is not TraitDie.D6:
        message = (
            f"wildDie is {skill.wild_die}, but wildCard is false and an Extra rolls no Wild Die."
            " Omit wildDie, or set wildCard to true."
        )
        raise invalid(message, "input", *path, "wildDie")


def roll_skill(skill: TraitTest, dice: Dice, reserved_dice: int) -> SkillRoll:
    """Roll `skill` with `dice`, spending Bennies while it fails, and return the roll that stands.

    Aces stop early enough to leave `reserved_dice` dice under the action's limit.
    """
    best = _roll_trait_attempt(skill, dice, reserved_dice + 2 * skill.bennies)
    spent = 0
    while spent < skill.bennies and not best.success and not _prevents_further_rerolls(skill, best):
        spent += 1
        reroll = _roll_trait_attempt(skill, dice, reserved_dice + 2 * (skill.bennies - spent))
        if reroll.total > best.total or _prevents_further_rerolls(skill, reroll):
            best = reroll
    return best.replace(bennies_spent=spent) if spent else best


def _prevents_further_rerolls(skill: TraitTest, roll: SkillRoll) -> bool:
    """Return True if `roll` ends the rerolls, as a critical failure does in ADVENTURE."""
    return roll.critical_failure and skill.edition is Edition.ADVENTURE


def _roll_trait_attempt(skill: TraitTest, dice: Dice, reserved_dice: int) -> SkillRoll:
    faces = dice.explode(skill.die.sides, RollPurpose.SKILL, reserved_dice + skill.wild_card)
    best, shows_one, critical = sum(faces), faces[0] == 1, False
    if skill.wild_card:
        wild = dice.explode(skill.wild_die.sides, RollPurpose.WILD, reserved_dice)
        best, critical = max(best, sum(wild)), shows_one and wild[0] == 1
    elif shows_one and can_fail_critically(skill):
        critical = dice.roll(CONFIRM_DIE_SIDES, RollPurpose.CONFIRM) == 1

    total = best + skill.modifier
    success = total >= skill.target_number and not critical
    return SkillRoll(
        total=total,
        success=success,
        raises=(total - skill.target_number) // POINTS_PER_RAISE if success else 0,
        critical_failure=critical,
        backlash=shows_one if skill.edition is Edition.DELUXE else critical,
    )


def can_fail_critically(skill: TraitTest) -> bool:
    """Return True if two first 1s are a critical failure for `skill`: not for a DELUXE Extra."""
    return skill.wild_card or skill.edition is Edition.ADVENTURE


def get_cost_after_roll(skill: SkillRollInput, cost: int, success: bool, raises: int) -> int:
    """Return the Power Points owed for `cost`, given the `success` and `raises` of `skill`."""
    if not success:
        return cost if skill.edition is Edition.DELUXE else min(cost, 1)
    if skill.edge is ArcaneEdge.WIZARD:
        return max(cost - raises, 0)
    if skill.edge is ArcaneEdge.CHANNELING and raises:
        return max(cost - 1, 0)
    return cost


class TraitOutcome(SkillRoll):
    """The result of a trait roll. `backlash` applies only if the trait is an arcane skill."""


class TraitInput(TraitTest, Action[TraitOutcome]):
    """An attribute or skill to roll."""

    character: Character = None
    label: Label = None


def roll_trait(trait: TraitInput, dice: Dice) -> TraitOutcome:
    """Make a trait roll of Savage Worlds, with aces, the Wild Die, raises and Bennies."""
    check_wild_die_allowed(trait)
    return roll_trait_v2(trait, dice)


def roll_trait_v2(trait: TraitInput, dice: Dice) -> TraitOutcome:
    """Return the outcome of `trait` with `dice`, under rules version 2.

    Unlike `roll_trait`, it ignores an Extra's `wildDie`, so that old receipts replay.
    """
    dice.begin_action()
    return TraitOutcome(**dict(roll_skill(trait, dice, reserved_dice=0)))
