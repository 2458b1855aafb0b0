"""The `Adventurer` state, which holds a character's Play, Energy and Mind pools."""

from typing import Annotated

from pydantic import AfterValidator, Field, ValidationInfo, field_validator

from rollproof.core import limits
from rollproof.core.errors import ErrorCode, Refusal, invalid
from rollproof.core.models import Flag, Json, State, Whole
from rollproof.core.type_info import Implied

MAX_POOL = 100


def _check_pool_maximum(points: int) -> int:
    # The maximum is a game rule, so the code is INVALID_INPUT. `le=` would give LIMIT_EXCEEDED.
    if points > MAX_POOL:
        raise ValueError(f"A pool must be {MAX_POOL} or less, got {points}.")
    return points


Points = Annotated[
    Whole, Field(ge=0, json_schema_extra={"maximum": MAX_POOL}), AfterValidator(_check_pool_maximum)
]


class Adventurer(State):
    """A character's state in Play, Energy and Mind. Each pool starts the day at 100."""

    play: Points = MAX_POOL
    """The day's budget for actions, from 0 to 100."""
    energy: Points = MAX_POOL
    """Physical stamina, from 0 to 100."""
    mind: Points = MAX_POOL
    """Mental stamina, from 0 to 100."""
    incapacitated: Annotated[
        Flag, Implied(True, when={"energy": 0}), Implied(True, when={"mind": 0})
    ] = Field(default=False, validate_default=True)
    """Whether the adventurer is unable to act. Always true if `energy` or `mind` is 0."""
    wake_attempts: Annotated[Whole, Field(ge=0, le=limits.WAKE_ATTEMPTS)] = 0
    """The number of failed attempts to wake."""
    rest_points: Annotated[Whole, Field(ge=0, le=limits.REST_POINTS)] = 0
    """The points rolled for a rest in progress, or 0 if not resting."""

    @field_validator("incapacitated")
    @classmethod
    def _incapacitate_if_pool_empty(cls, incapacitated: bool, info: ValidationInfo) -> bool:
        return incapacitated or 0 in (info.data.get("energy"), info.data.get("mind"))

    def model_post_init(self, context: object) -> None:
        """Raise `Refusal` if the adventurer is both incapacitated and resting."""
        if self.incapacitated and self.rest_points:
            raise invalid(
                f"restPoints must be 0 while incapacitated (as with 0 energy or mind), got"
                f" {self.rest_points}.",
                "restPoints",
            )

    @property
    def can_act(self) -> bool:
        """False while the adventurer is incapacitated."""
        return not self.incapacitated

    def implied_by(self, changes: Json) -> Json:
        """Return the additional changes that the correction `changes` implies.

        A correction that leaves neither `energy` nor `mind` at 0, where one was 0, wakes the
        adventurer.
        """
        was_drained = 0 in (self.energy, self.mind)
        is_drained = 0 in (changes.get("energy", self.energy), changes.get("mind", self.mind))
        if was_drained and not is_drained and not changes.get("incapacitated"):
            return {"incapacitated": False, "wakeAttempts": 0}
        return {}


def check_can_act(adventurer: Adventurer, name: str, *path: str | int) -> None:
    """Raise `Refusal` with INCAPACITATED or RESTING if `adventurer` cannot act.

    `name` is used in the message. `path` locates the adventurer's parent object in the input.
    """
    if adventurer.incapacitated:
        message = f"{name} is incapacitated and cannot act. Try wakeUp, or restOvernight."
        raise Refusal(
            ErrorCode.INCAPACITATED, message, "input", *path, "adventurer", "incapacitated"
        )
    if adventurer.rest_points:
        message = (
            f"{name} is resting: restPoints must be 0, got {adventurer.rest_points}."
            " Use finishRest first."
        )
        raise Refusal(ErrorCode.RESTING, message, "input", *path, "adventurer", "restPoints")
