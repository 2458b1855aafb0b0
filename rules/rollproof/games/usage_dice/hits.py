"""The actions `resolveHit` and `resolveAreaHit`, in which saves replace the damage roll."""

from contextlib import suppress
from functools import lru_cache
from typing import Annotated

from pydantic import Field, ValidationInfo, field_validator

from rollproof.core import limits
from rollproof.core.errors import ErrorCode, Refusal, invalid, over_limit
from rollproof.core.models import Action, By, Flag, Label, Model, Target, Text, TupleOrList, Whole
from rollproof.core.rolls import Dice, RollPurpose
from rollproof.core.type_info import Implied
from rollproof.core.versioning import Since, WiderSince
from rollproof.games.usage_dice.combatant import Combatant, WoundState
from rollproof.games.usage_dice.damage_parser import (
    count_saves_for_damage,
    is_damage_valid_in_v3,
    is_extended_damage,
)
from rollproof.games.usage_dice.legacy_damage_parser import count_legacy_saves
from rollproof.games.usage_dice.tracks import Step, UsageDie


class Save(Model):
    """One roll against one hit."""

    die: UsageDie
    """The die rolled."""
    target: int
    """The target for this save, including any shift."""
    face: int
    """The face rolled."""
    averted: bool
    """Whether the hit did no harm."""
    nudged: bool
    """Whether a CON point was spent to avert it."""


class HitOutcome(Model):
    """The result of an attack on a combatant."""

    combatant: Combatant
    """The combatant afterwards."""
    saves: tuple[Save, ...]
    """One save for each hit, stopping when the combatant is out."""
    wounds_taken: int
    """The steps lost to this attack."""
    steps_left: int
    """The steps that remain."""
    out: bool
    """Whether no step remains. The group decides if that means down, dying or dead."""
    next_save: Step | None
    """The current die and target, or null if the combatant is out."""


class HitInput(Model, Action[HitOutcome]):
    """An attack that has hit."""

    combatant: Combatant
    """The combatant who is hit."""
    character: Target = None
    label: Label = None
    damage: Annotated[Text | None, WiderSince(2, is_extended_damage)] = None
    """One attack's damage as printed ("6d6", "2-12", "1d8+3 + poison"). Each die is one save."""
    hits: Annotated[
        Annotated[Whole, Field(ge=1, le=limits.HITS)] | None,
        Implied(1, when={"damage": None, "hits": None}),
        Implied(when={"hits": 0}),
    ] = Field(default=None, validate_default=True)
    """The number of saves. With `damage`, omit it or send 0. With neither field it is 1."""
    wear: Flag = False
    """Each averted hit raises the current target by 1, up to the die's sides."""
    spend_con_points: Flag = True
    """Whether a CON point may be spent on a save that misses by 1."""
    by: Annotated[By, Since(2)] = None

    @field_validator("damage")
    @classmethod
    def _validate_damage(cls, damage: str | None) -> str | None:
        if damage:
            _count_saves_in_any_version(damage)
        return damage

    @field_validator("hits", mode="before")
    @classmethod
    def _ignore_zero_hits(cls, hits: object, info: ValidationInfo) -> object:
        return None if hits == 0 and info.data.get("damage") else hits

    @field_validator("hits")
    @classmethod
    def _validate_hits(cls, hits: int | None, info: ValidationInfo) -> int | None:
        if not info.data.get("damage"):
            return hits or 1
        if hits:
            raise invalid("Expected hits or damage, got both.")
        return None

    @property
    def saves(self) -> int:
        """The number of saves. Raises `Refusal` if `damage` is not one valid attack."""
        return count_saves_for_damage(self.damage) if self.damage else self.hits or 1

    @property
    def legacy_saves(self) -> int:
        """The number of saves under rules versions 1 and 2."""
        return count_legacy_saves(self.damage) if self.damage else self.hits or 1

    @property
    def most_dice(self) -> int:
        return _count_saves_in_any_version(self.damage) if self.damage else self.hits or 1

    def is_valid_in_version(self, version: int) -> bool:
        """Return True if the earlier rules `version` (2 or 3) is known to accept `damage`."""
        if not self.damage or not is_extended_damage(self.damage):
            return True
        # Version 2 rejected some extended damage that its replay accepts.
        return version > 2 and is_damage_valid_in_v3(self.damage)

    def check_fields(self, *path: str | int) -> None:
        """Raise `Refusal` if the current rules reject `damage`. `path` locates this input."""
        try:
            if self.damage:
                count_saves_for_damage(self.damage)
        except Refusal as refusal:
            raise Refusal(refusal.code, refusal.message, "input", *path, "damage") from None


def _count_saves_in_any_version(damage: str) -> int:
    """Return the saves for `damage` under the current rules or, failing that, the legacy rules.

    Validation uses this, so that old receipts stay valid. `check_fields` applies the current rules.
    """
    try:
        return count_saves_for_damage(damage)
    except Refusal:
        with suppress(Refusal):
            return count_legacy_saves(damage)
        raise


class AreaHitOutcome(Model):
    """The result of an area attack."""

    targets: tuple[HitOutcome, ...]
    """The outcome for each target, in input order."""


class AreaHitInput(Model, Action[AreaHitOutcome]):
    """One attack on several combatants, such as a fireball."""

    label: Label = None
    targets: Annotated[TupleOrList[HitInput], Field(min_length=1, max_length=limits.TARGETS)]
    """The hit on each target. A target that is already out makes no saves."""
    by: Annotated[By, Since(2)] = None

    @property
    def most_dice(self) -> int:
        return sum(hit.most_dice for hit in self.targets if not hit.combatant.out)

    def is_valid_in_version(self, version: int) -> bool:
        """Return True if the earlier rules `version` (2 or 3) is known to accept every target."""
        return all(hit.is_valid_in_version(version) for hit in self.targets)

    def check_fields(self) -> None:
        """Raise `Refusal` if the current rules reject any target's `damage`."""
        for index, hit in enumerate(self.targets):
            hit.check_fields("targets", index)


def resolve_hit(hit: HitInput, dice: Dice) -> HitOutcome:
    """Save against each hit with the current Usage Die. A failed save costs a step."""
    validate_hit_input(hit)
    return _roll_saves(hit, hit.saves, dice)


def resolve_area_hit(area: AreaHitInput, dice: Dice) -> AreaHitOutcome:
    """Resolve a hit on each target in order, from one stream of dice and under one receipt."""
    validate_area_hit_input(area)
    return _roll_area_saves(area, [hit.saves for hit in area.targets], dice)


def resolve_hit_v2(hit: HitInput, dice: Dice) -> HitOutcome:
    """Return the outcome of `hit` with `dice`, under rules versions 1 and 2.

    Raises `Refusal` with OUT_OF_ACTION if the combatant is already out.
    """
    _check_combatant_not_out(hit)
    return _roll_saves(hit, hit.legacy_saves, dice)


def resolve_area_hit_v2(area: AreaHitInput, dice: Dice) -> AreaHitOutcome:
    """Return the outcome of `area` with `dice`, under rules versions 1 and 2."""
    return _roll_area_saves(area, [hit.legacy_saves for hit in area.targets], dice)


def _roll_area_saves(area: AreaHitInput, save_counts: list[int], dice: Dice) -> AreaHitOutcome:
    outcomes = []
    for hit, save_count in zip(area.targets, save_counts, strict=True):
        dice.character = hit.character
        outcomes.append(_roll_saves(hit, save_count, dice))
    return AreaHitOutcome(targets=tuple(outcomes))


def _roll_saves(hit: HitInput, save_count: int, dice: Dice) -> HitOutcome:
    track, condition = hit.combatant.track, hit.combatant.condition
    saves, purpose = [], RollPurpose.SAVE
    for _ in range(save_count):
        if (step := condition.get_step_for_next_save(track)) is None:
            break
        face = dice.roll(step.die.sides, purpose)
        save = evaluate_save(step.die, step.target, face, can_spend_con_point(hit, condition))
        condition = apply_save_result(condition, save, hit.wear)
        saves.append(save)
    return HitOutcome(
        combatant=hit.combatant.apply_track_position(condition),
        saves=tuple(saves),
        wounds_taken=condition.wounds - hit.combatant.wounds,
        steps_left=len(track) - condition.wounds,
        out=condition.wounds == len(track),
        next_save=condition.get_step_for_next_save(track),
    )


def can_spend_con_point(hit: HitInput, condition: WoundState) -> bool:
    """Return True if `hit` allows spending a CON point, and `condition` has one left."""
    return hit.spend_con_points and condition.con_points > 0


@lru_cache(maxsize=2048)
def evaluate_save(die: UsageDie, target: int, face: int, allow_nudge: bool) -> Save:
    """Return the save in which `die` shows `face` against `target`.

    With `allow_nudge`, a miss by 1 is averted by spending a CON point.
    """
    nudged = allow_nudge and face == target - 1
    return Save(die=die, target=target, face=face, averted=face >= target or nudged, nudged=nudged)


def apply_save_result(condition: WoundState, save: Save, wear: bool) -> WoundState:
    """Return `condition` after `save`. With `wear`, an averted hit raises the target by 1."""
    wounds, shift, con_points = condition
    if not save.averted:
        return WoundState(wounds + 1, 0, con_points)
    if wear and save.target < save.die.sides:
        shift += 1
    return WoundState(wounds, shift, con_points - save.nudged)


def validate_hit_input(hit: HitInput) -> None:
    """Raise `Refusal` if `hit` has invalid damage, or its combatant is out (OUT_OF_ACTION)."""
    hit.check_fields()
    _check_combatant_not_out(hit)


def _check_combatant_not_out(hit: HitInput) -> None:
    if hit.combatant.out:
        name = hit.character or "The combatant"
        message = f"{name} is already out. Heal them with resolveHealing, or pick another target."
        raise Refusal(ErrorCode.OUT_OF_ACTION, message, "input", "combatant", "wounds")


def validate_area_hit_input(area: AreaHitInput) -> None:
    """Raise `Refusal` if `area` has invalid damage, or needs more dice than the limit."""
    area.check_fields()
    if area.most_dice > limits.DICE:
        raise over_limit(
            f"The targets make {area.most_dice:,} saves, over the limit of {limits.DICE:,}."
            " Split them between two attacks.",
            "input",
            "targets",
        )
