"""The action `resolveCast`, which pays a cost in Power Points with the Power Die."""

from enum import StrEnum

from rollproof.core.errors import ErrorCode, Refusal
from rollproof.core.models import (
    Action,
    Character,
    Cost,
    EnumOrName,
    Flag,
    Label,
    Model,
    as_default,
)
from rollproof.core.rolls import Dice, RollPurpose
from rollproof.games.power_die.caster import Caster, PowerDie
from rollproof.games.power_die.trait_roll import (
    SkillRoll,
    SkillRollInput,
    TraitDie,
    check_wild_die_allowed,
    get_cost_after_roll,
    roll_skill,
)


class CastPurpose(StrEnum):
    """What the Power Points are for. The payment is the same for all three."""

    POWER = "POWER"
    MAINTAIN = "MAINTAIN"
    EDGE = "EDGE"


class CastOutcome(Model):
    """The result of paying for a power."""

    caster: Caster
    """The caster afterwards."""
    cost_paid: int
    """The cost after the skill roll, minus `unpaid`."""
    unpaid: int
    """The Power Points that a last gasp could not cover."""
    overflow_steps: int
    """Steps lost without a roll, because the cost exceeded the die's sides."""
    steps_lost: int
    """Steps lost to overflow and to the roll."""
    skill: SkillRoll | None
    """The arcane skill roll, if there was one."""


class CastInput(Model, Action[CastOutcome]):
    """A power to cast or maintain, or an Edge with a cost."""

    caster: Caster
    """The caster who pays."""
    character: Character = None
    label: Label = None
    cost: Cost
    """The Power Points to pay."""
    purpose: EnumOrName[CastPurpose] = as_default(CastPurpose.POWER)
    """What the Power Points are for. It affects only the wording of summaries and errors."""
    last_gasp: Flag = False
    """Allow a cost above the die's worth, which spends the die."""
    skill: SkillRollInput | None = None
    """An arcane skill roll to make first."""

    @property
    def most_dice(self) -> int:
        return 1 + (self.skill.most_dice if self.skill else 0)


def resolve_cast(cast: CastInput, dice: Dice) -> CastOutcome:
    """Pay `cost` with the caster's Power Die, after the optional arcane `skill` roll."""
    check_wild_die_allowed(cast.skill, "skill")
    return resolve_cast_v2(cast, dice)


def resolve_cast_v2(cast: CastInput, dice: Dice) -> CastOutcome:
    """Return the outcome of `cast` with `dice`, under rules versions 1 and 2.

    Unlike `resolve_cast`, it ignores an Extra's `wildDie`, so that old receipts replay. Raises
    `Refusal` as `check_can_cast` does.
    """
    check_can_cast(cast)
    dice.begin_action()
    before, cost, skill_roll = cast.caster.die, cast.cost, None
    if cast.skill:
        skill_roll = roll_skill(cast.skill, dice, _count_reserved_dice(cast.skill, before, cost))
        cost = get_cost_after_roll(cast.skill, cost, skill_roll.success, skill_roll.raises)

    die, owed = step_die_down_for_excess_cost(before, cost)
    overflow_steps = before.step - die.step
    unpaid = owed if die is PowerDie.SPENT else 0
    if must_roll_power_die(die, owed):
        die = get_die_after_roll(die, owed, dice.roll(die.sides, RollPurpose.POWER))
    return CastOutcome(
        caster=cast.caster.construct_unvalidated(cast.caster.__dict__ | {"die": die}),
        cost_paid=cost - unpaid,
        unpaid=unpaid,
        overflow_steps=overflow_steps,
        steps_lost=before.step - die.step,
        skill=skill_roll,
    )


def _count_reserved_dice(skill: SkillRollInput, die: PowerDie, cost: int) -> int:
    """Return how many dice (0 or 1) of the action's limit to reserve for the Power Die roll."""
    if skill.bennies or skill.wild_die is TraitDie.D4:
        return 1
    # Otherwise, enough aces to reach the limit mean a success with every raise that lowers the
    # cost.
    return int(
        must_roll_power_die(
            *step_die_down_for_excess_cost(
                die, get_cost_after_roll(skill, cost, success=True, raises=cost)
            )
        )
    )


def step_die_down_for_excess_cost(die: PowerDie, cost: int) -> tuple[PowerDie, int]:
    """Step `die` down while `cost` exceeds its sides. Return the new die and remaining cost."""
    while die is not PowerDie.SPENT and cost > die.sides:
        die, cost = die.smaller, cost - die.sides
    return die, cost


def must_roll_power_die(die: PowerDie, owed: int) -> bool:
    """Return True if `die` is not spent and Power Points are still `owed`."""
    return die is not PowerDie.SPENT and owed > 0


def get_die_after_roll(die: PowerDie, owed: int, face: int) -> PowerDie:
    """Return the Power Die after `die` shows `face`: one step down if `face` is at most `owed`."""
    return die.smaller if face <= owed else die


def can_cast(cast: CastInput, die: PowerDie) -> bool:
    """Return True if a caster with `die` may attempt `cast`."""
    return die is not PowerDie.SPENT and (cast.last_gasp or cast.cost <= die.worth)


def check_can_cast(cast: CastInput) -> None:
    """Raise `Refusal` with NO_POWER_DIE or COST_TOO_HIGH if the caster cannot pay for `cast`."""
    name, die = cast.character or "The caster", cast.caster.die
    note = " Unpaid, the maintained power ends." if cast.purpose is CastPurpose.MAINTAIN else ""
    if die is PowerDie.SPENT:
        message = f"{name} has no Power Die: die is SPENT. Rest with recoverPower first.{note}"
        raise Refusal(ErrorCode.NO_POWER_DIE, message, "input", "caster", "die")
    if not can_cast(cast, die):
        message = (
            f"{name} has a d{die.sides}, worth {die.worth} PP, and the cost is {cast.cost}."
            f" Lower the cost, or set lastGasp to spend the die.{note}"
        )
        raise Refusal(ErrorCode.COST_TOO_HIGH, message, "input", "cost")
