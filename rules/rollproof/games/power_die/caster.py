"""The `Caster` state and its Power Die, the query `newCaster`, and the action `recoverPower`."""

from enum import StrEnum
from functools import cached_property
from typing import Annotated, Any

from pydantic import Field

from rollproof.core import limits
from rollproof.core.errors import invalid
from rollproof.core.models import (
    Action,
    Character,
    EnumOrName,
    Label,
    Model,
    State,
    Whole,
    as_default,
)
from rollproof.core.rolls import Dice, DieName, RollPurpose
from rollproof.core.type_info import Implied
from rollproof.core.versioning import Since


class PowerDie(DieName):
    """A step of the Power Die. SPENT stands for no die, because many clients drop nulls."""

    SPENT = "SPENT"
    D4 = "D4"
    D6 = "D6"
    D8 = "D8"
    D10 = "D10"
    D12 = "D12"

    @cached_property
    def step(self) -> int:
        """How many steps the die is above SPENT."""
        return STEPS.index(self)

    @cached_property
    def worth(self) -> int:
        """The die's value in Power Points: the sum of its sides and those of each smaller die."""
        return sum(die.sides for die in STEPS[: self.step + 1])

    @cached_property
    def smaller(self) -> PowerDie:
        """The die one step down, or SPENT if this is SPENT."""
        return STEPS[max(self.step - 1, 0)]

    @cached_property
    def larger(self) -> PowerDie:
        """The die one step up, or D12 if this is D12."""
        return STEPS[min(self.step + 1, len(STEPS) - 1)]


STEPS = tuple(PowerDie)


class Recharge(StrEnum):
    """How often a caster rolls to recover: every 60, 30 or 15 minutes."""

    NORMAL = "NORMAL"
    RAPID = "RAPID"
    IMPROVED_RAPID = "IMPROVED_RAPID"

    @property
    def minutes(self) -> int:
        """The minutes of rest for each recovery roll."""
        return {Recharge.NORMAL: 60, Recharge.RAPID: 30, Recharge.IMPROVED_RAPID: 15}[self]


def _get_default_max_die(fields: dict[str, Any]) -> PowerDie:
    die: PowerDie = fields.get("die", PowerDie.SPENT)
    return PowerDie.D6 if die is PowerDie.SPENT else die


class Caster(State):
    """A character who pays for powers with a Power Die."""

    die: EnumOrName[PowerDie]
    """The current Power Die."""
    max_die: Annotated[
        EnumOrName[PowerDie],
        Implied("D6", when={"maxDie": None, "die": "SPENT"}),
        Implied(like="die", when={"maxDie": None}),
    ] = as_default(Field(default_factory=_get_default_max_die))
    """The die when fully rested. If omitted it is `die`, or D6 if that is SPENT."""
    recharge: EnumOrName[Recharge] = as_default(Recharge.NORMAL)
    """How often the caster rolls to recover."""
    minutes_banked: Annotated[Whole, Field(ge=0, le=limits.MINUTES_BANKED)] = 0
    """Minutes of rest carried over to the next recovery roll."""

    def model_post_init(self, context: object) -> None:
        """Raise `Refusal` if `max_die` is SPENT or smaller than `die`."""
        if self.max_die is PowerDie.SPENT:
            raise invalid("maxDie must be from D4 to D12, got SPENT.", "maxDie")
        if self.die.sides > self.max_die.sides:
            raise invalid(
                f"die is {self.die}, above the maxDie of {self.max_die}:"
                " lower die or raise maxDie.",
                "die",
            )


class NewCasterInput(Model):
    """A character's Power Points, as the rulebook gives them."""

    power_points: Annotated[Whole, Field(ge=0, le=limits.NUMBER)] = 10
    """The starting Power Points of the Arcane Background."""
    power_points_edges: Annotated[Whole, Field(ge=0, le=limits.POWER_POINTS_EDGES)] = 0
    """The number of times that the character has taken the Power Points Edge."""
    recharge: EnumOrName[Recharge] = as_default(Recharge.NORMAL)
    """How often the caster rolls to recover."""


def new_caster(sheet: NewCasterInput) -> Caster:
    """Build a fully rested caster, with the die whose worth is nearest `powerPoints`."""
    # `min` returns the first of equal items, so reversing breaks a tie towards the larger die.
    die = min(reversed(STEPS[1:]), key=lambda die: abs(die.worth - sheet.power_points))
    for _ in range(sheet.power_points_edges):
        die = die.larger
    return Caster(die=die, recharge=sheet.recharge)


class RecoveryOutcome(Model):
    """The result of a caster's rest."""

    caster: Caster
    """The caster afterwards."""
    steps_gained: int
    """The number of steps that the die rose."""


class RecoveryInput(Model, Action[RecoveryOutcome]):
    """A period of rest for a caster."""

    caster: Caster
    """The caster who recovers."""
    character: Character = None
    label: Annotated[Label, Since(2)] = None
    minutes: Annotated[Whole, Field(ge=0, le=limits.MINUTES)]
    """The duration of the rest."""

    @property
    def most_dice(self) -> int:
        return (self.minutes + self.caster.minutes_banked) // self.caster.recharge.minutes


def recover_power(recovery: RecoveryInput, dice: Dice) -> RecoveryOutcome:
    """Roll once for each recharge interval in `minutes` of rest. A 1 steps the Power Die up."""
    caster = recovery.caster
    die, interval = caster.die, caster.recharge.minutes
    minutes = caster.minutes_banked + recovery.minutes
    while die is not caster.max_die and minutes >= interval:
        minutes -= interval
        die = get_die_after_rest(die, dice.roll(get_recovery_sides(die), RollPurpose.RECOVERY))
    return RecoveryOutcome(
        caster=caster.replace(die=die, minutes_banked=0 if die is caster.max_die else minutes),
        steps_gained=die.step - caster.die.step,
    )


def get_recovery_sides(die: PowerDie) -> int:
    """Return the sides of the recovery roll for `die`: its own, or 2 if it is spent."""
    return 2 if die is PowerDie.SPENT else die.sides


def get_die_after_rest(die: PowerDie, face: int) -> PowerDie:
    """Return the Power Die after a recovery roll of `die` shows `face`: one step up on a 1."""
    return die.larger if face == 1 else die
