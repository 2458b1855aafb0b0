"""`Dice`, the interface through which rules roll, and the record of each roll."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable
from enum import StrEnum
from functools import cached_property, lru_cache

from rollproof.core import limits
from rollproof.core.models import Model, OpenEnum


class RollPurpose(OpenEnum):
    """What a die was rolled for. Later releases may add values."""

    SKILL = "SKILL"
    WILD = "WILD"
    CONFIRM = "CONFIRM"
    POWER = "POWER"
    RECOVERY = "RECOVERY"
    SAVE = "SAVE"
    HEAL = "HEAL"
    PLAY = "PLAY"
    UNITS = "UNITS"
    TENS = "TENS"
    CAST = "CAST"
    FACTOR = "FACTOR"
    REST = "REST"
    WAKE = "WAKE"
    DICE = "DICE"
    UNKNOWN = "UNKNOWN"
    """In a stored entry, replaces a purpose whose rule system is not installed."""


class Roll(Model):
    """The result of one die."""

    sides: int
    """How many sides the die has."""
    face: int
    """The face that it showed, from 1 to its sides."""
    purpose: RollPurpose
    """What it was rolled for."""


class DieName(StrEnum):
    """The base of an enum of dice, whose members are named D4, D6 and so on."""

    @cached_property
    def sides(self) -> int:
        """The number of sides, or 0 for a member that is not a die, such as SPENT."""
        return int(self[1:]) if self[1:].isdigit() else 0


@lru_cache(maxsize=1024)
def _get_cached_roll(sides: int, face: int, purpose: RollPurpose) -> Roll:
    return Roll(sides=sides, face=face, purpose=purpose)


class Dice(ABC):
    """A stream of dice. `rolls` holds every die rolled so far, in order."""

    def __init__(self) -> None:
        self.rolls: list[Roll] = []
        self.character: str | None = None
        """The character who is rolling. A rule with several characters sets it for each."""
        self._action_start_index = 0

    @abstractmethod
    def next_face(self, sides: int, purpose: RollPurpose) -> int:
        """Return the next face, without recording it. A dice source implements this."""

    def begin_action(self) -> None:
        """Reset the per-action dice count, since one stream may serve several actions."""
        self._action_start_index = len(self.rolls)

    def check_used_up(self) -> None:  # noqa: B027
        """Raise `Refusal` if any scripted faces were not used."""

    def roll(self, sides: int, purpose: RollPurpose) -> int:
        """Roll one die with `sides` sides, record it with `purpose`, and return its face."""
        face = self.next_face(sides, purpose)
        self.rolls.append(_get_cached_roll(sides, face, purpose))
        return face

    def explode(self, sides: int, purpose: RollPurpose, still_to_roll: int) -> list[int]:
        """Roll a die, and again on each highest face. Return all the faces.

        It stops early enough to leave `still_to_roll` dice within the limit for one action.
        """
        max_roll_count = self._action_start_index + limits.DICE - still_to_roll
        faces = [self.roll(sides, purpose)]
        while faces[-1] == sides and len(self.rolls) < max_roll_count:
            self.again(len(faces))
            faces.append(self.roll(sides, purpose))
        return faces

    def again(self, times: int) -> None:  # noqa: B027
        """Call before extra roll number `times` of an unbounded loop, so that odds can stop."""

    # When odds are computed, each method below branches once per result, not once per face.

    def successes(self, count: int, sides: int, target: int, purpose: RollPurpose) -> int:
        """Roll `count` dice, and return how many show `target` or more."""
        return sum([self.roll(sides, purpose) >= target for _ in range(count)])

    def reaches(self, sides: int, target: int, purpose: RollPurpose) -> bool:
        """Roll one die, and return True if it shows `target` or more."""
        return self.successes(1, sides, target, purpose) == 1

    def total(self, count: int, sides: int, purpose: RollPurpose) -> int:
        """Roll `count` dice, and return the sum of the faces."""
        return sum([self.roll(sides, purpose) for _ in range(count)])

    def pool(self, count: int, sides: int, purpose: RollPurpose) -> tuple[int, ...]:
        """Roll `count` dice, and return the faces, highest first."""
        return tuple(sorted([self.roll(sides, purpose) for _ in range(count)], reverse=True))

    def merged[ResultT](self, step: Callable[..., ResultT], *args: Hashable) -> ResultT:
        """Return `step(*args, dice)`. Odds compute its distribution once for each `args`."""
        return step(*args, self)

    def percentile(self) -> int:
        """Roll two d10, and return a number from 1 to 100."""
        units = self.roll(10, RollPurpose.UNITS)
        return read_percentile(units, tens=self.roll(10, RollPurpose.TENS))


def read_percentile(units: int, tens: int) -> int:
    """Return 1 to 100 from the d10 faces `units` and `tens`. A 10 counts as 0, and 00 is 100."""
    return tens % 10 * 10 + units % 10 or 100
