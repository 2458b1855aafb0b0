"""The action `resolveHealing`, which restores lost steps of a combatant's track."""

from enum import StrEnum
from typing import Annotated

from pydantic import Field, ValidationInfo, field_validator

from rollproof.core import limits
from rollproof.core.errors import invalid
from rollproof.core.models import (
    Action,
    By,
    EnumOrName,
    Flag,
    Label,
    Model,
    Target,
    Whole,
    as_default,
)
from rollproof.core.rolls import Dice, RollPurpose
from rollproof.core.type_info import Implied
from rollproof.core.versioning import Since
from rollproof.games.usage_dice.combatant import Combatant, WoundState
from rollproof.games.usage_dice.tracks import MIN_TARGET, Step, Track


class HealingMethod(StrEnum):
    """ROLL steps up on a face under the target, STEP always does, and FULL heals everything."""

    ROLL = "ROLL"
    STEP = "STEP"
    FULL = "FULL"


class HealingOutcome(Model):
    """The result of healing a combatant."""

    combatant: Combatant
    """The combatant afterwards."""
    wounds_healed: int
    """The steps regained."""
    steps_left: int
    """The steps that the combatant now has."""
    next_save: Step | None
    """The current die and target, or null if the combatant is still out."""


class HealingInput(Model, Action[HealingOutcome]):
    """A spell, a potion or a night's rest."""

    combatant: Combatant
    """The combatant to heal."""
    character: Target = None
    method: EnumOrName[HealingMethod] = as_default(HealingMethod.ROLL)
    """How each Hit Die heals."""
    hit_dice: Annotated[
        Whole, Field(ge=1, le=limits.HITS), Implied(1, when={"method": "FULL", "hitDice": 0})
    ] = 1
    """The number of dice of healing in the original game. With FULL, omit it or send 0."""
    consolation: Flag = False
    """For ROLL: a roll that does not step up lowers the current target by 1, down to 2."""
    by: Annotated[By, Since(2)] = None
    label: Annotated[Label, Since(2)] = None

    @field_validator("hit_dice", mode="before")
    @classmethod
    def _ignore_zero_hit_dice(cls, hit_dice: object, info: ValidationInfo) -> object:
        return 1 if hit_dice == 0 and info.data.get("method") is HealingMethod.FULL else hit_dice

    @property
    def most_dice(self) -> int:
        return self.hit_dice if self.method is HealingMethod.ROLL else 0

    def check_fields(self) -> None:
        """Raise `Refusal` with INVALID_INPUT if a field contradicts `method`.

        This is not a validator, because receipts of rules versions 1 and 2 may hold such input.
        """
        if self.consolation and self.method is not HealingMethod.ROLL:
            message = f"consolation requires the method ROLL, got {self.method}. Omit consolation."
            raise invalid(message, "input", "consolation")
        if self.hit_dice > 1 and self.method is HealingMethod.FULL:
            message = (
                f"hitDice is {self.hit_dice}, but the method FULL heals everything."
                " Omit hitDice, or use the method ROLL or STEP."
            )
            raise invalid(message, "input", "hitDice")


def resolve_healing(healing: HealingInput, dice: Dice) -> HealingOutcome:
    """Heal a combatant by rolling, by one step for each Hit Die, or in full."""
    healing.check_fields()
    return resolve_healing_v2(healing, dice)


def resolve_healing_v2(healing: HealingInput, dice: Dice) -> HealingOutcome:
    """Return the outcome of `healing` with `dice`, under rules versions 1 and 2.

    Unlike `resolve_healing`, it ignores inapplicable fields, so that old receipts replay.
    """
    combatant = healing.combatant
    track, condition = combatant.track, combatant.condition
    for _ in range(healing.hit_dice):
        if step := get_healing_step(healing, track, condition):
            face = dice.roll(step.die.sides, RollPurpose.HEAL)
            condition = apply_healing_roll(healing, track, condition, step, face)
        else:
            condition = apply_unrolled_healing(healing, condition)
    return HealingOutcome(
        combatant=combatant.apply_track_position(condition),
        wounds_healed=combatant.wounds - condition.wounds,
        steps_left=len(track) - condition.wounds,
        next_save=condition.get_step_for_next_save(track),
    )


def get_healing_step(healing: HealingInput, track: Track, condition: WoundState) -> Step | None:
    """Return the step of `track` that `healing` rolls in `condition`, or None for no roll."""
    if healing.method is HealingMethod.ROLL and condition.wounds:
        return condition.get_step_for_next_save(track) or track[-1]
    return None


def apply_healing_roll(
    healing: HealingInput, track: Track, condition: WoundState, step: Step, face: int
) -> WoundState:
    """Return `condition` after a roll of `healing` shows `face` for `step` of `track`."""
    wounds, shift, con_points = condition
    if face < step.target:
        return WoundState(wounds - 1, 0, con_points)
    if healing.consolation and wounds < len(track) and step.target > MIN_TARGET:
        return WoundState(wounds, shift - 1, con_points)
    return condition


def apply_unrolled_healing(healing: HealingInput, condition: WoundState) -> WoundState:
    """Return `condition` after one Hit Die of `healing` that needs no roll."""
    wounds, shift, con_points = condition
    if healing.method is HealingMethod.FULL:
        return WoundState(0, 0, healing.combatant.max_con_points)
    if wounds:
        return WoundState(wounds - 1, 0, con_points)
    return WoundState(0, shift - 1 if shift > 0 else shift, con_points)
