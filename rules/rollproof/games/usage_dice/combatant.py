"""The `Combatant` state (a track and a position on it), and the query `usageTrack`."""

from collections.abc import Sequence
from itertools import permutations
from typing import Annotated, NamedTuple, Self

from pydantic import Field, field_validator

from rollproof.core import limits
from rollproof.core.errors import Refusal, invalid
from rollproof.core.models import (
    Coerced,
    EnumOrName,
    Flag,
    House,
    Json,
    Model,
    Name,
    State,
    Whole,
    as_default,
)
from rollproof.core.type_info import Implied, Since
from rollproof.core.validation import validate
from rollproof.games.usage_dice.class_table_csv import (
    CLASS_TABLE,
    get_class_tracks,
    parse_class_table,
)
from rollproof.games.usage_dice.tracks import (
    MIN_TARGET,
    CharacterClass,
    Step,
    Track,
    add_fortitude_die,
    get_class_track,
    get_step,
)

_NO_TABLE_MESSAGE = "className requires a custom class table. Load one, or use characterClass."

ConPoints = Annotated[Whole, Field(ge=0, le=limits.CON_POINTS)]

Steps = Annotated[Track, Field(min_length=1, max_length=limits.STEPS)]

_ROW_FIELDS = ("characterClass", "className", "level", "levelBump")
_TRACK_FIELDS = (*_ROW_FIELDS, "row", "customTrack", "fortitudeDie")


class TableRow(Model):
    """A copy of a row of a custom class table, stored in the combatant."""

    name: Name
    """The combatant's `className` or `characterClass` when it was looked up."""
    level: Annotated[Whole, Field(ge=1, le=limits.LEVEL + limits.LEVEL_BUMP)]
    """The combatant's `level` plus `levelBump` when it was looked up."""
    track: Coerced[Steps, Sequence[Step]]
    """The steps, first step first."""


class WoundState(NamedTuple):
    """The fields of a combatant that hits and healing change, as a hashable value."""

    wounds: int
    target_shift: int
    con_points: int

    def get_step_for_next_save(self, track: Track) -> Step | None:
        """Return the current step of `track` with its target shifted, or None if out."""
        if self.wounds == len(track):
            return None
        step = track[self.wounds]
        return get_step(step.die, step.target + self.target_shift) if self.target_shift else step


class Combatant(State):
    """A character or monster with a track of Usage Dice instead of hit points."""

    character_class: EnumOrName[CharacterClass | None] = as_default(None)
    """With `level`, selects the track from the class table."""
    level: Annotated[
        Annotated[Whole, Field(ge=1, le=limits.LEVEL)] | None, Implied(when={"level": 0})
    ] = None
    """The class level, or a monster's Hit Dice. With `customTrack`, omit it or send 0."""
    level_bump: Annotated[Whole, Field(ge=0, le=limits.LEVEL_BUMP)] = 0
    """Use the row this many levels higher, up to row 20."""
    custom_track: Coerced[Steps | None, Sequence[Step]] = as_default(None)
    """A custom track, instead of a class and level."""
    fortitude_die: Flag = False
    """Add a last step of a d2 on 2, unless the track already ends in a d2."""
    wounds: Annotated[Whole, Field(ge=0)] = 0
    """The number of steps lost. The combatant is out when all are lost."""
    target_shift: Whole = 0
    """Added to the current step's target. Wear raises it, and consolation lowers it."""
    con_points: ConPoints = 0
    """The CON points left. Each averts a hit whose save missed by 1."""
    max_con_points: Annotated[ConPoints, Implied(like="conPoints", when={"maxConPoints": None})] = (
        Field(default_factory=lambda fields: fields.get("con_points", 0))
    )
    """The CON points after full healing. By default, `conPoints`."""
    class_name: Annotated[Name | None, Since(3)] = None
    """A class from a custom class table, instead of `characterClass`."""
    row: Annotated[TableRow | None, Since(3), Implied(when={"row": None})] = None
    """Filled in from the custom class table, if one is loaded. Later tables do not change it."""

    @field_validator("level", mode="before")
    @classmethod
    def _ignore_zero_level(cls, level: object) -> object:
        return None if level == 0 else level

    @property
    def track(self) -> Track:
        """All steps, including any Fortitude die. Raises `Refusal` if a needed `row` is missing."""
        if self.row:
            track = self.row.track
        elif self.character_class and self.level:
            track = get_class_track(self.character_class, self.level + self.level_bump)
        elif not (track := self.custom_track or ()):
            raise invalid(_NO_TABLE_MESSAGE)
        return add_fortitude_die(track) if self.fortitude_die else track

    def under(self, house: House) -> Self:
        """Return this combatant with `row` filled in from the class table in `house`, if any.

        Raises `Refusal` if the table is required but not loaded, or lacks the class or level.
        """
        if self.row or not self.level:
            return self
        name = self.class_name or self.character_class or ""
        if CLASS_TABLE not in house:
            if self.class_name:
                raise invalid(_NO_TABLE_MESSAGE, "className")
            return self
        field = "className" if self.class_name else "characterClass"
        column = get_class_tracks(parse_class_table(house[CLASS_TABLE]), name, field)
        if self.level > (max_level := len(column.tracks)):
            message = (
                f"In the class table, {column.name} ends at level {max_level}, but level is"
                f" {self.level}. Add rows to the table."
            )
            raise invalid(message, "level")
        level = self.level + self.level_bump
        row = TableRow(name=str(name), level=level, track=column.tracks[min(level, max_level) - 1])
        return validate(type(self), self.as_input() | {"row": row.as_input()})

    def changes_under(self, house: House, changes: Json) -> Json:
        """Return the new `row` from the house rules `house` if `changes` sets a class or level."""
        if "row" in changes or changes.keys().isdisjoint(_ROW_FIELDS):
            return {}
        row = self._build_with_changed_track(changes | {"row": None}).under(house).row
        return {"row": row.as_input()} if row else {}

    def _build_with_changed_track(self, changes: Json) -> Combatant:
        """Return an unwounded combatant with the track that results from `changes`."""
        merged = self.as_output() | self._get_cleared_track_fields(changes) | changes
        return validate(Combatant, {name: merged[name] for name in _TRACK_FIELDS})

    @property
    def condition(self) -> WoundState:
        """The wounds, target shift and CON points."""
        return WoundState(self.wounds, self.target_shift, self.con_points)

    @property
    def out(self) -> bool:
        """True if every step is lost."""
        return self.wounds == len(self.track)

    @property
    def can_act(self) -> bool:
        """False if the combatant is out."""
        return not self.out

    def apply_track_position(self, condition: WoundState) -> Self:
        """Return a copy with the wounds, target shift and CON points of `condition`."""
        wounds, target_shift, con_points = condition
        # The rules keep a condition within the track, so validating again would repeat work.
        changes = {"wounds": wounds, "target_shift": target_shift, "con_points": con_points}
        return self.construct_unvalidated(self.__dict__ | changes)

    def implied_by(self, changes: Json) -> Json:
        """Return the additional changes that the correction `changes` implies.

        A new track clears the old one's fields, and does not change whether the combatant is out. A
        change to the current step resets `targetShift`.
        """
        state, implied = self.as_output(), self._get_cleared_track_fields(changes)
        try:
            track = self._build_with_changed_track(changes).track
        except Refusal:
            # The new track is invalid. Validating the corrected state reports that error.
            track = self.track
        implied["wounds"] = len(track) if self.out else min(self.wounds, len(track) - 1)
        current_step = slice(self.wounds, self.wounds + 1)
        if (implied | changes)["wounds"] != self.wounds or track[current_step] != self.track[
            current_step
        ]:
            implied["targetShift"] = 0
        return {
            name: value
            for name, value in implied.items()
            if name not in changes and value != state[name]
        }

    def _get_cleared_track_fields(self, changes: Json) -> Json:
        """Return the fields to clear when `changes` switches between class and custom tracks.

        A correction cannot send null, so it cannot clear them itself.
        """
        cleared: Json = {} if changes.keys().isdisjoint(_ROW_FIELDS) else {"row": None}
        if changes.get("customTrack"):
            return dict.fromkeys([*_ROW_FIELDS, "row"]) | {"levelBump": 0}
        for name, other in permutations(("characterClass", "className")):
            if changes.get(name):
                cleared |= {other: None} | ({"customTrack": None} if changes.get("level") else {})
        return cleared

    def model_post_init(self, context: object) -> None:
        """Raise `Refusal` if the fields contradict each other or do not fit the track."""
        self._check_track_source()
        # With `class_name`, the track is unknown until the house rules fill in `row`.
        if self.row or not self.class_name:
            self._check_track_position()
        if self.con_points > self.max_con_points:
            raise invalid(
                f"conPoints must be at most maxConPoints ({self.max_con_points}),"
                f" got {self.con_points}.",
                "conPoints",
            )

    def _check_track_source(self) -> None:
        if self.custom_track:
            class_fields = {
                "characterClass": self.character_class,
                "level": self.level,
                "levelBump": self.level_bump,
                "className": self.class_name,
                "row": self.row,
            }
            for field, value in class_fields.items():
                if value:
                    raise invalid(f"Expected customTrack or {field}, got both.", field)
            return
        if self.class_name and self.character_class:
            raise invalid("Expected characterClass or className, got both.", "className")
        if not ((name := self.class_name or self.character_class) and self.level):
            raise invalid(
                "Expected either characterClass with a level of 1 or more, or customTrack.",
                "level" if name else "characterClass",
            )
        if self.row and (self.row.name, self.row.level) != (name, self.level + self.level_bump):
            message = (
                f"row is for {self.row.name} {self.row.level}, but the combatant is"
                f" {name} {self.level + self.level_bump}. Omit row."
            )
            raise invalid(message, "row")

    def _check_track_position(self) -> None:
        track = self.track
        if self.wounds > len(track):
            raise invalid(
                f"wounds must be {len(track)} or less (the track's length), got {self.wounds}.",
                "wounds",
            )
        if not self.target_shift:
            return
        if self.wounds == len(track):
            raise invalid(
                f"With {self.wounds} wounds the combatant is out, so targetShift must be 0,"
                f" got {self.target_shift}.",
                "targetShift",
            )
        step = track[self.wounds]
        min_shift, max_shift = MIN_TARGET - step.target, step.die.sides - step.target
        if not min_shift <= self.target_shift <= max_shift:
            raise invalid(
                f"With these wounds the step is a d{step.die.sides} on {step.target},"
                f" so targetShift must be from {min_shift} to {max_shift},"
                f" got {self.target_shift}.",
                "targetShift",
            )


class TrackInput(Model):
    """The combatant whose track to look up."""

    combatant: Combatant
    """The combatant."""
    stored: Flag = False
    """True for a session's stored character, whose track ignores the loaded class table."""

    def under(self, house: House) -> Self:
        """Return this input with the house rules `house` applied, unless `stored` is set."""
        return self if self.stored else super().under(house)


def usage_track(question: TrackInput) -> Track:
    """The whole track of `combatant`, first step first, ignoring wounds and target shift."""
    return question.combatant.track
