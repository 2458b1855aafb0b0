"""Parsing and writing of custom class tables, as CSV from a spreadsheet.

The delimiter may be a comma, a semicolon, a tab or `|`. Letter case, a title above the header,
empty rows and extra columns are ignored.
"""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from string import ascii_uppercase
from typing import NamedTuple
from unicodedata import normalize

from rollproof.core import limits
from rollproof.core.errors import Refusal, invalid, over_limit
from rollproof.core.models import PLAIN_TEXT
from rollproof.core.text import listing, quote
from rollproof.games.usage_dice.tracks import MIN_TARGET, Step, Track, UsageDie, get_step

CLASS_TABLE = "classTable"

_DELIMITERS = ",;\t|"
_STEP = re.compile(r"1?d([0-9]{1,2}) *(?:(?:on|:|/| ) *([0-9]{1,2})\+?|\(([0-9]{1,2})\+?\))")
_STEP_COLUMN = re.compile(r"(?:(?:step|die|track)s?|(?=[0-9]))([0-9]{0,2})")
_LEVEL = re.compile(r"([0-9]{1,2})(?:[.,]0+)?")
_FORMULA_START = "(?=[-+=@])"
_NOTE_COLUMNS = ("note", "notes", "comment", "comments")
_BLANKS = ("", "-", "\u2013", "\u2014")
_MAX_COLUMNS = 2 * len(ascii_uppercase)


class ClassTracks(NamedTuple):
    """The name and tracks of one class."""

    name: str
    tracks: tuple[Track, ...]
    """The track for each level, starting at level 1."""


type TracksByClass = Mapping[str, ClassTracks]
"""A class table, keyed by `normalize_class_name` of each name."""


def normalize_class_name(name: str) -> str:
    """Return the lookup key for `name`. "Magic-User", "magic user" and "MAGIC_USER" share one."""
    return re.sub(r"[\W_]", "", normalize("NFKC", name).casefold())


@lru_cache(maxsize=16)
def parse_class_table(text: str) -> TracksByClass:
    """A custom Usage Dice class table, as CSV in the format of `rollproof table --csv`."""
    names: dict[str, str] = {}
    tracks: dict[str, dict[int, Track]] = {}
    for row in _iter_csv_rows(text.lstrip("\ufeff")):
        name, level, track = row.parse_name(), row.parse_level(), row.parse_track()
        name = names.setdefault(normalize_class_name(name), name)
        if level in tracks.setdefault(normalize_class_name(name), {}):
            raise row.build_error(
                row.header.index("level"), f"{name} {level} has a row above. Remove one"
            )
        tracks[normalize_class_name(name)][level] = track
    if not names:
        raise invalid("The class table has no row under its header. Add one for each level.")
    if len(names) > limits.CLASSES:
        raise over_limit(
            f"The limit is {limits.CLASSES} classes in a class table, got {len(names)}."
        )
    for key, levels in tracks.items():
        if missing := set(range(1, max(levels))) - levels.keys():
            raise invalid(f"The class table has no row for {names[key]} {min(missing)}. Add one.")
    return {
        key: ClassTracks(names[key], tuple(levels[level] for level in sorted(levels)))
        for key, levels in tracks.items()
    }


class _CsvRow(NamedTuple):
    """A data row, with its one-based `number` and the normalized `header`."""

    number: int
    cells: list[str]
    header: list[str]

    def build_error(self, column: int, problem: str) -> Refusal:
        """Return a `Refusal` for `problem` that names this row and the zero-based `column`."""
        letters = "A" * (column >= len(ascii_uppercase)) + (2 * ascii_uppercase)[column]
        return invalid(f"In row {self.number}, column {letters} of the class table: {problem}.")

    def parse_name(self) -> str:
        """Return the class name. Raise `Refusal` if it is missing or invalid."""
        name = re.sub(f"^'{_FORMULA_START}", "", self.cells[column := self.header.index("class")])
        if not (
            normalize_class_name(name)
            and len(name) <= limits.NAME_LENGTH
            and re.match(PLAIN_TEXT, name)
        ):
            raise self.build_error(column, f"expected the class's name, got {quote(name)}")
        return name

    def parse_level(self) -> int:
        """Return the level. Raise `Refusal` if it is missing or out of range."""
        cell = self.cells[column := self.header.index("level")]
        if not (match := _LEVEL.fullmatch(cell)) or not 1 <= int(match[1]) <= limits.LEVEL:
            raise self.build_error(
                column, f"expected a level from 1 to {limits.LEVEL}, got {quote(cell)}"
            )
        return int(match[1])

    def parse_track(self) -> Track:
        """Return the steps in order of their headings. Raise `Refusal` if any is invalid."""
        step_columns: list[tuple[int, int]] = []
        for column, (cell, heading) in enumerate(zip(self.cells, self.header, strict=True)):
            if cell in _BLANKS or heading in ("class", "level", *_NOTE_COLUMNS):
                continue
            if match := _STEP_COLUMN.fullmatch(heading):
                step_columns.append((int(match[1] or 0), column))
            elif not heading or _STEP.search(cell.lower()):
                raise self.build_error(
                    column, "expected the heading Step or Notes above this column"
                )
        steps = [
            step
            for _, step_column in sorted(step_columns)
            for step in self._parse_steps(step_column, self.cells[step_column])
        ]
        if not 1 <= len(steps) <= limits.STEPS:
            next_column = min(self.header.index("level") + 1, _MAX_COLUMNS - 1)
            raise self.build_error(
                next_column, f"expected 1 to {limits.STEPS} steps, such as d8 6+, got {len(steps)}"
            )
        return tuple(steps)

    def _parse_steps(self, column: int, cell: str) -> Iterator[Step]:
        for part in re.split(r"[,;]? +(?=1?d[0-9])|[,;]", cell.lower()):
            if not (match := _STEP.fullmatch(part.strip())):
                problem = f"expected a die and its target, such as d8 6+, got {quote(cell)}"
                raise self.build_error(column, problem)
            sides, target = int(match[1]), int(match[2] or match[3])
            if f"D{sides}" not in UsageDie.__members__:
                raise self.build_error(
                    column, f"expected {listing(map(str.lower, UsageDie), 'or')}, got d{sides}"
                )
            if not MIN_TARGET <= target <= sides:
                raise self.build_error(column, f"expected a target from 2 to {sides}, got {target}")
            yield get_step(UsageDie(f"D{sides}"), target)


def _iter_csv_rows(text: str) -> Iterator[_CsvRow]:
    """Yield the data rows of `text`, using the first delimiter that produces a valid header."""
    for delimiter in _DELIMITERS:
        lines = csv.reader(
            io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True
        )
        header: list[str] = []
        for number, line in enumerate(lines, 1):
            cells = [" ".join(cell.split()) for cell in line]
            keys = [*map(normalize_class_name, cells)]
            if not header:
                header = keys if keys.count("class") == keys.count("level") == 1 else []
            elif any(cells) and keys != header:
                if any(cells[_MAX_COLUMNS:]) or any(header[_MAX_COLUMNS:]):
                    raise over_limit(f"The limit is {_MAX_COLUMNS} columns in a class table.")
                yield _CsvRow(number, _pad_csv_row(cells), _pad_csv_row(header))
        if header:
            return
    raise invalid(
        "The class table needs a header with the columns Class, Level, Step 1, Step 2 and so on."
        " rollproof table --csv writes an example."
    )


def _pad_csv_row(cells: list[str]) -> list[str]:
    return (cells + [""] * _MAX_COLUMNS)[:_MAX_COLUMNS]


def format_class_table(rows: Iterable[tuple[str, int, Track]]) -> str:
    """Return CSV with a header and one line for each (class name, level, track) in `rows`."""
    # A spreadsheet would parse "8:6" as a time, and a name that starts with =, +, - or @ as a
    # formula.
    lines = [
        [
            re.sub(f"^{_FORMULA_START}", "'", name),
            level,
            *(f"{step.die.lower()} {step.target}+" for step in track),
        ]
        for name, level, track in rows
    ]
    width, text = max(map(len, lines)), io.StringIO()
    header = ["Class", "Level", *(f"Step {number}" for number in range(1, width - 1))]
    padded = [line + [""] * (width - len(line)) for line in lines]
    csv.writer(text, lineterminator="\n").writerows([header, *padded])
    return text.getvalue()


def get_class_tracks(table: TracksByClass, name: str, field: str) -> ClassTracks:
    """Return the tracks of the class `name` in `table`. A monster falls back to the fighter's.

    Raises `Refusal` for the input field `field` if the class is missing.
    """
    key = normalize_class_name(name)
    if column := table.get(key) or (table.get("fighter") if key == "monster" else None):
        return column
    choices = listing((quote(candidate.name) for candidate in table.values()), "or")
    raise invalid(f"The class table has no {quote(name)}. Add its rows, or use {choices}.", field)
