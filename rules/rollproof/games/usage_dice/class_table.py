"""The query `classTable`, which compares each class's tracks with rolled hit points."""

from fractions import Fraction
from functools import cache
from typing import Annotated, NamedTuple, Self

from pydantic import Field

from rollproof.core import limits
from rollproof.core.errors import invalid, prefix_error_path
from rollproof.core.house_rules import HouseRuleText
from rollproof.core.models import EnumOrName, House, Model, Name, Whole, as_default
from rollproof.core.odds import Exact
from rollproof.core.versioning import Since
from rollproof.dice.probability.distribution_plans import (
    TotalsDistribution,
    compute_dice_sum_distribution,
)
from rollproof.games.usage_dice.class_table_csv import (
    CLASS_TABLE,
    ClassTracks,
    TracksByClass,
    format_class_table,
    get_class_tracks,
    normalize_class_name,
    parse_class_table,
)
from rollproof.games.usage_dice.tracks import (
    CharacterClass,
    Track,
    compute_mean_hits,
    get_class_track,
)

DAMAGE_DIE_SIDES = 6


class HitPointProgression(NamedTuple):
    """A class's hit points: one die per level up to `last_level`, then a flat gain per level."""

    sides: int
    last_level: int
    flat_gain: int

    def get_distribution(self, level: int) -> TotalsDistribution:
        """Return the distribution of hit points at `level`."""
        rolled = compute_dice_sum_distribution(min(level, self.last_level), self.sides)
        return TotalsDistribution(
            rolled.min_total + self.flat_gain * max(level - self.last_level, 0), rolled.weights
        )


HIT_POINT_PROGRESSIONS = {
    CharacterClass.FIGHTER: HitPointProgression(sides=10, last_level=9, flat_gain=3),
    CharacterClass.CLERIC: HitPointProgression(sides=8, last_level=9, flat_gain=2),
    CharacterClass.THIEF: HitPointProgression(sides=6, last_level=10, flat_gain=2),
    CharacterClass.MAGIC_USER: HitPointProgression(sides=4, last_level=11, flat_gain=1),
}
ORIGINAL_ROWS = {(CharacterClass.FIGHTER, 1), (CharacterClass.FIGHTER, 7)}
"""The rows that the game's designer published. The others are fitted."""


class ClassRow(Model):
    """How many hits one class and level survives, with Usage Dice and with hit points."""

    character_class: CharacterClass
    """The class whose hit points are compared. FIGHTER for a custom class."""
    class_name: Annotated[str | None, Since(3)] = None
    """The name of a custom class."""
    level: int
    """The level."""
    track: Track
    """The steps, first step first."""
    fitted: bool
    """True for a row fitted to hit points; false for the designer's rows and custom rows."""
    expected_hits_to_fall: Exact
    """The mean number of hits until a character with this track is out, without options."""
    expected_hits_with_hit_points: Exact
    """The mean number of 1d6 hits until a character with rolled hit points is out."""
    error: Exact
    """The ratio of the two means, minus 1. At 0.05 the track lasts 5% longer."""


ClassTable = tuple[ClassRow, ...]


class ClassTableInput(Model):
    """Filters for the rows of the class table."""

    character_class: EnumOrName[CharacterClass | None] = as_default(None)
    """Only this class. MONSTER selects the fighter's rows."""
    level: Annotated[Whole, Field(ge=1, le=limits.LEVEL)] | None = None
    """Only this level."""
    class_name: Name | None = None
    """Only this custom class."""
    csv: HouseRuleText | None = None
    """A class table in CSV, to use instead of the loaded one."""

    def under(self, house: House) -> Self:
        """Return this input with `csv` defaulted to the class table in the house rules `house`."""
        return self if self.csv else self.replace(csv=house.get(CLASS_TABLE))


def class_table(question: ClassTableInput) -> ClassTable:
    """Each class and level's track and mean hits to fall, compared with rolled hit points."""
    return tuple(
        _build_class_row(column.name, level, track)
        for column in _select_classes(question)
        for level, track in enumerate(column.tracks, 1)
        if question.level in (None, level)
    )


def estimate_class_table_cost(question: ClassTableInput) -> int:
    """Return the estimated microseconds for `class_table(question)`."""
    class_count = (
        1 if question.character_class or question.class_name else len(HIT_POINT_PROGRESSIONS)
    )
    return (
        1_000
        + 600 * class_count * (1 if question.level else limits.LEVEL)
        + len(question.csv or "")
    )


def format_rows_as_csv(rows: ClassTable) -> str:
    """Return `rows` as CSV that `parse_class_table` accepts."""
    return format_class_table(
        (row.class_name or row.character_class.replace("_", "-").capitalize(), row.level, row.track)
        for row in rows
    )


def _select_classes(question: ClassTableInput) -> list[ClassTracks]:
    if question.character_class and question.class_name:
        raise invalid("Expected characterClass or className, got both.", "className")
    with prefix_error_path("csv"):
        table = parse_class_table(question.csv) if question.csv else _get_built_in_table()
    if name := question.class_name or question.character_class:
        return [
            get_class_tracks(table, name, "className" if question.class_name else "characterClass")
        ]
    return [*table.values()]


@cache
def _get_built_in_table() -> TracksByClass:
    levels = range(1, limits.LEVEL + 1)
    return {
        normalize_class_name(character_class): ClassTracks(
            character_class, tuple(get_class_track(character_class, level) for level in levels)
        )
        for character_class in HIT_POINT_PROGRESSIONS
    }


def _build_class_row(name: str, level: int, track: Track) -> ClassRow:
    built_in_class = next(
        (
            candidate
            for candidate in HIT_POINT_PROGRESSIONS
            if normalize_class_name(candidate) == normalize_class_name(name)
        ),
        None,
    )
    compared_class = built_in_class or CharacterClass.FIGHTER
    track_hits, hit_point_hits = (
        compute_mean_hits(track),
        get_mean_hits_with_hit_points(level, compared_class),
    )
    is_built_in_track = built_in_class is not None and track == get_class_track(
        built_in_class, level
    )
    return ClassRow(
        character_class=compared_class,
        class_name=None if built_in_class else name,
        level=level,
        track=track,
        fitted=is_built_in_track and (compared_class, level) not in ORIGINAL_ROWS,
        expected_hits_to_fall=Exact.of(track_hits),
        expected_hits_with_hit_points=Exact.of(hit_point_hits),
        error=Exact.of(track_hits / hit_point_hits - 1),
    )


@cache
def get_mean_hits_with_hit_points(
    level: int, character_class: CharacterClass = CharacterClass.FIGHTER
) -> Fraction:
    """Return the mean hits to fall with the rolled hit points of `character_class` at `level`."""
    return compute_mean_hits_to_zero(
        HIT_POINT_PROGRESSIONS[character_class].get_distribution(level)
    )


def compute_mean_hits_to_zero(hit_points: TotalsDistribution) -> Fraction:
    """Return the mean number of 1d6 hits that reduce the distribution `hit_points` to 0 or less."""
    max_points = hit_points.min_total + len(hit_points.weights) - 1
    # A fight lasts at most `max_points` hits, so scaling by `one_hit` keeps every mean an integer.
    one_hit: int = DAMAGE_DIE_SIDES**max_points
    hits = [0]
    for _ in range(max_points):
        # One hit, plus the mean for the points that remain after it (0 if none remain).
        hits.append(one_hit + sum(hits[-DAMAGE_DIE_SIDES:]) // DAMAGE_DIE_SIDES)
    scaled = sum([weight * hits[points] for points, weight in hit_points])
    return Fraction(scaled, one_hit * hit_points.total_weight)
