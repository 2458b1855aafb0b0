"""The actions `startRest`, `finishRest`, `restOvernight` and `wakeUp`, which restore pools."""

from typing import Annotated

from rollproof.core import limits
from rollproof.core.errors import ErrorCode, Refusal
from rollproof.core.models import Action, Character, Cost, Flag, Label, Model
from rollproof.core.rolls import Dice, RollPurpose
from rollproof.core.versioning import Since
from rollproof.games.play_energy_mind.adventurer import MAX_POOL, Adventurer, check_can_act

REST_DIE_SIDES = 20
MIN_WINNING_PERCENTILE = 50


class StartRestOutcome(Model):
    """The result of starting a rest."""

    adventurer: Adventurer
    """The adventurer, with the roll in `restPoints`."""


class StartRestInput(Model, Action[StartRestOutcome]):
    """The start of a short rest."""

    adventurer: Adventurer
    """The adventurer who rests."""
    character: Character = None
    label: Annotated[Label, Since(2)] = None

    @property
    def most_dice(self) -> int:
        return 1


class FinishRestOutcome(Model):
    """The result of finishing a rest."""

    adventurer: Adventurer
    """The adventurer afterwards."""
    gamble_won: bool | None
    """Whether the gamble doubled the points. Null without a gamble."""
    energy_gained: int
    """Points added to Energy."""
    mind_gained: int
    """Points added to Mind."""
    points_wasted: int
    """Points discarded because a pool was full."""


class FinishRestInput(Model, Action[FinishRestOutcome]):
    """How to use the points of a rest in progress."""

    adventurer: Adventurer
    """The adventurer who is resting."""
    character: Character = None
    label: Annotated[Label, Since(2)] = None
    gamble: Flag = False
    """Roll a percentile: 50 or more doubles the points, and less loses them all."""
    to_energy: Cost | None = None
    """The maximum points for Energy; Mind gets the remainder. By default the lower pool gets each.
    """

    @property
    def most_dice(self) -> int:
        return 2


class OvernightOutcome(Model):
    """The result of a night's sleep."""

    adventurer: Adventurer
    """The adventurer, awake and with full pools."""


class OvernightInput(Model, Action[OvernightOutcome]):
    """A night's sleep."""

    adventurer: Adventurer
    """The adventurer who sleeps, in any state."""
    character: Character = None
    label: Annotated[Label, Since(2)] = None

    @property
    def most_dice(self) -> int:
        return 0


def start_rest(rest: StartRestInput, dice: Dice) -> StartRestOutcome:
    """Roll a d20 into the adventurer's `restPoints`, to take or gamble with finishRest."""
    check_can_act(rest.adventurer, rest.character or "The adventurer")
    points = dice.roll(REST_DIE_SIDES, RollPurpose.REST)
    return StartRestOutcome(adventurer=rest.adventurer.replace(rest_points=points))


def finish_rest(rest: FinishRestInput, dice: Dice) -> FinishRestOutcome:
    """Add the adventurer's `restPoints` to Energy and Mind, or `gamble` for double or nothing."""
    check_rest_in_progress(rest)
    return apply_rest_points(rest, is_gamble_won(dice.percentile()) if rest.gamble else None)


def is_gamble_won(percentile: int) -> bool:
    """Return True if the roll `percentile` (1 to 100) doubles the rest points."""
    return percentile >= MIN_WINNING_PERCENTILE


def apply_rest_points(rest: FinishRestInput, gamble_won: bool | None) -> FinishRestOutcome:
    """Return the outcome of distributing the points of `rest`.

    `gamble_won` is the gamble's result, or None if the player did not gamble.
    """
    before = rest.adventurer
    points = before.rest_points * {None: 1, True: 2, False: 0}[gamble_won]
    energy, mind = before.energy, before.mind
    for index in range(points):
        if energy <= mind if rest.to_energy is None else index < rest.to_energy:
            energy = min(energy + 1, MAX_POOL)
        else:
            mind = min(mind + 1, MAX_POOL)
    energy_gained, mind_gained = energy - before.energy, mind - before.mind
    return FinishRestOutcome(
        adventurer=before.replace(energy=energy, mind=mind, rest_points=0),
        gamble_won=gamble_won,
        energy_gained=energy_gained,
        mind_gained=mind_gained,
        points_wasted=points - energy_gained - mind_gained,
    )


def rest_overnight(night: OvernightInput, dice: Dice) -> OvernightOutcome:
    """Sleep the night: fill the adventurer's pools and reset the other fields. Rolls no dice."""
    return OvernightOutcome(adventurer=Adventurer())


def check_rest_in_progress(rest: FinishRestInput) -> None:
    """Raise `Refusal` with NOT_RESTING if the adventurer of `rest` has no rest points."""
    if not rest.adventurer.rest_points:
        message = (
            f"{rest.character or 'The adventurer'} is not resting: restPoints is 0."
            " Begin with startRest."
        )
        raise Refusal(ErrorCode.NOT_RESTING, message, "input", "adventurer", "restPoints")


WAKE_DIE_SIDES = 10


class WakeUpOutcome(Model):
    """The result of an attempt to wake."""

    adventurer: Adventurer
    """The adventurer afterwards."""
    awake: bool
    """Whether the dice showed a double."""
    attempts_left: int
    """3 minus the number of failed attempts. Waking resets it to 3."""


class WakeUpInput(Model, Action[WakeUpOutcome]):
    """An attempt to wake."""

    adventurer: Adventurer
    """The incapacitated adventurer."""
    character: Character = None
    label: Annotated[Label, Since(2)] = None

    @property
    def most_dice(self) -> int:
        return 2


def wake_up(attempt: WakeUpInput, dice: Dice) -> WakeUpOutcome:
    """Roll 2d10 for an incapacitated adventurer. A double wakes them."""
    check_can_attempt_wake_up(attempt)
    before = attempt.adventurer
    awake = is_double(
        dice.roll(WAKE_DIE_SIDES, RollPurpose.WAKE), dice.roll(WAKE_DIE_SIDES, RollPurpose.WAKE)
    )
    if awake:
        after = before.replace(
            energy=before.energy or 1, mind=before.mind or 1, incapacitated=False, wake_attempts=0
        )
    else:
        after = before.replace(wake_attempts=before.wake_attempts + 1)
    return WakeUpOutcome(
        adventurer=after, awake=awake, attempts_left=count_wake_attempts_left(after)
    )


def is_double(first_face: int, second_face: int) -> bool:
    """Return True if `first_face` equals `second_face`, which wakes the adventurer."""
    return first_face == second_face


def count_wake_attempts_left(adventurer: Adventurer) -> int:
    """Return how many more times `adventurer` may attempt to wake."""
    return limits.WAKE_ATTEMPTS - adventurer.wake_attempts


def check_can_attempt_wake_up(attempt: WakeUpInput) -> None:
    """Raise `Refusal` with NOT_INCAPACITATED or NO_WAKE_ATTEMPTS if `attempt` is not allowed."""
    name = attempt.character or "The adventurer"
    if not attempt.adventurer.incapacitated:
        message = f"{name} is already awake: wakeUp requires incapacitated to be true."
        raise Refusal(ErrorCode.NOT_INCAPACITATED, message, "input", "adventurer", "incapacitated")
    if not count_wake_attempts_left(attempt.adventurer):
        message = (
            f"{name} has no attempts left: wakeAttempts is at its maximum of"
            f" {limits.WAKE_ATTEMPTS}. Only restOvernight will help."
        )
        raise Refusal(ErrorCode.NO_WAKE_ATTEMPTS, message, "input", "adventurer", "wakeAttempts")
