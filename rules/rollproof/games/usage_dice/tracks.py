"""Tracks (sequences of steps, each a die and a target), and the built-in class table."""

import tomllib
from enum import StrEnum
from fractions import Fraction
from functools import cache
from importlib.resources import files

from rollproof.core import limits
from rollproof.core.errors import invalid
from rollproof.core.models import EnumOrName, Model, Whole
from rollproof.core.rolls import DieName

MIN_TARGET = 2

_CLASS_TABLE = tomllib.loads(files(__package__).joinpath("class_table.toml").read_text("utf-8"))


class UsageDie(DieName):
    """The die of a step."""

    D2 = "D2"
    D4 = "D4"
    D6 = "D6"
    D8 = "D8"
    D10 = "D10"
    D12 = "D12"
    D20 = "D20"


class CharacterClass(StrEnum):
    """A class of the built-in table. MONSTER uses the fighter's rows, with Hit Dice as level."""

    FIGHTER = "FIGHTER"
    CLERIC = "CLERIC"
    THIEF = "THIEF"
    MAGIC_USER = "MAGIC_USER"
    MONSTER = "MONSTER"

    @property
    def table_class(self) -> CharacterClass:
        """The class whose rows this class uses."""
        return CharacterClass.FIGHTER if self is CharacterClass.MONSTER else self


class Step(Model):
    """One step of a track."""

    die: EnumOrName[UsageDie]
    """The die to save with."""
    target: Whole
    """The lowest face that averts a hit, from 2 to the die's sides."""

    def model_post_init(self, context: object) -> None:
        """Raise `Refusal` if `target` is out of range for `die`."""
        if not MIN_TARGET <= self.target <= self.die.sides:
            raise invalid(
                f"With a die of {self.die}, target must be from 2 to {self.die.sides},"
                f" got {self.target}.",
                "target",
            )


Track = tuple[Step, ...]


@cache
def get_step(die: UsageDie, target: int) -> Step:
    """Return the cached `Step` for `die` and `target`. Raise `Refusal` if `target` is invalid."""
    return Step(die=die, target=target)


@cache
def get_class_track(character_class: CharacterClass, level: int) -> Track:
    """Return the built-in track for `character_class` at `level`, capped at the last row."""
    row = _CLASS_TABLE[character_class.table_class][str(min(level, limits.LEVEL))]
    steps = (step.split(":") for step in row.split())
    return tuple(get_step(UsageDie(f"D{sides}"), int(target)) for sides, target in steps)


def add_fortitude_die(track: Track) -> Track:
    """Return `track` with a last step of a d2 on 2, unless it already ends in a d2."""
    return track if track[-1].die is UsageDie.D2 else (*track, get_step(UsageDie.D2, 2))


def compute_mean_hits(track: Track) -> Fraction:
    """Return the mean number of hits that exhaust `track`, without wear or CON points."""
    return sum((Fraction(step.die.sides, step.target - 1) for step in track), Fraction())
