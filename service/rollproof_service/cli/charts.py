"""Rendering odds for a terminal, by the structure of their JSON and for any game.

An exact number is a mean if its name starts with "expected" or "mean", and otherwise a probability
if it is at most 1. A list whose rows have an exact `chance` is a distribution. Strings are always
wrapped in `Text`, so Rich never parses them as markup.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, NamedTuple

from rich.console import Console, ConsoleOptions, Group, RenderableType, RenderResult
from rich.measure import Measurement
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from rollproof.core.models import Json
from rollproof.core.text import escape_unprintable

MAX_FRACTION_LENGTH = 21
MAX_BAR_WIDTH = 40
MAX_UNCOLLAPSED_ROWS = 40
MIN_DISPLAYED_PROBABILITY = 0.0001


def render_chart(result: Any) -> RenderableType:
    """Return a Rich renderable for `result`, the JSON of any odds or other query."""
    if _is_json_object(result):
        return _join_with_blank_lines(_render_sections(result))
    if not _is_object_list(result):
        return _render_cell("", result)
    if _is_distribution(result):
        return _render_distribution(None, result)
    if any(
        _contains_exact_number(value) and not _is_exact_number(value)
        for row in result
        for value in row.values()
    ):
        return _join_with_blank_lines(map(render_chart, result))
    return _render_row_table(result)


def _render_sections(odds: Json) -> Iterator[RenderableType]:
    fields = {}
    for name, value in odds.items():
        if _is_distribution(value):
            yield _render_distribution(name, value)
        elif _is_object_list(value) and all("field" in part for part in value):
            for part in value:
                title = ": ".join(map(_format_heading, part["field"]))
                yield _render_titled_section(
                    title, {key: item for key, item in part.items() if key != "field"}
                )
        elif _is_object_list(value):
            for number, part in enumerate(value, 1):
                yield _render_titled_section(
                    f"{_format_heading(name)}: {number} of {len(value)}", part
                )
        elif _is_json_object(value):
            yield _render_titled_section(_format_heading(name), value)
        elif value not in (None, []):
            fields[name] = value
    if fields:
        yield _render_field_table(fields)


def _render_titled_section(title: str, section: Json) -> Group:
    return Group(Text(title, "bold"), Padding(render_chart(section), (0, 0, 0, 2), expand=False))


def _join_with_blank_lines(renderables: Iterable[RenderableType]) -> Group:
    return Group(*[piece for part in renderables for piece in (Text(), part)][1:])


def _render_field_table(fields: Json) -> Table:
    table = _create_table(show_header=False)
    table.add_column(style="bold", overflow="fold")
    table.add_column(justify="right", overflow="fold")
    table.add_column(justify="right", style="dim", overflow="fold")
    for name, value in fields.items():
        table.add_row(
            Text(_format_heading(name)), _render_cell(name, value), Text(_format_fraction(value))
        )
    return table


class _ProbabilityRow(NamedTuple):
    label: str
    value: float
    fraction: str = ""


def _render_distribution(name: str | None, rows: list[Json]) -> Table:
    keys = [key for key in rows[0] if key != "chance"]
    title = (
        _format_heading(name) if name and len(keys) < 2 else ", ".join(map(_format_heading, keys))
    )
    probability_rows = [
        _ProbabilityRow(
            ", ".join(_render_cell(key, row[key]).plain for key in keys),
            row["chance"]["value"],
            _format_fraction(row["chance"]),
        )
        for row in rows
    ]
    if len(probability_rows) > MAX_UNCOLLAPSED_ROWS:
        probability_rows = _merge_improbable_tail_rows(probability_rows)
    # Show fractions only if every row has a short one, or the column would have gaps.
    has_fractions = all(row.fraction for row in probability_rows)
    max_probability = max(row.value for row in probability_rows) or 1

    table = _create_table()
    for heading in (title, "Chance", *["Exactly"] * has_fractions):
        table.add_column(Text(heading), justify="right", no_wrap=True)
    table.add_column()
    for label, value, fraction in probability_rows:
        cells = [
            Text(label),
            Text(_format_percent(value, fraction)),
            *[Text(fraction, "dim")] * has_fractions,
        ]
        table.add_row(*cells, _Bar(value / max_probability))
    return table


def _merge_improbable_tail_rows(rows: list[_ProbabilityRow]) -> list[_ProbabilityRow]:
    """Merge the rows at each end whose total probability is too small to display."""
    start, stop = _count_tail_rows(rows), len(rows) - _count_tail_rows(reversed(rows))
    return [
        *_merge_probability_rows(rows[:start]),
        *rows[start:stop],
        *_merge_probability_rows(rows[stop:]),
    ]


def _count_tail_rows(rows: Iterable[_ProbabilityRow]) -> int:
    return sum(
        cumulative < MIN_DISPLAYED_PROBABILITY
        for cumulative in accumulate(row.value for row in rows)
    )


def _merge_probability_rows(tail: list[_ProbabilityRow]) -> list[_ProbabilityRow]:
    if len(tail) < 2:
        return tail
    # The merged row has no bar, which would make it look likelier than its neighbours.
    return [_ProbabilityRow(f"{tail[0].label} to {tail[-1].label}", value=0)]


def _render_row_table(rows: list[Json]) -> Table:
    """Render one line per row, with a bar for the first column that holds a mean."""
    table = _create_table(gap=1)
    column_names = [name for name in rows[0] if any(row[name] is not None for row in rows)]
    rows = [{name: row[name] for name in column_names} for row in rows]
    for name, value in rows[0].items():
        cells = [_render_cell(name, row[name]) for row in rows]
        # A heading wraps to the width of its column, to leave room for the bars.
        width = max(*map(len, cells), *map(len, _format_heading(name).split()))
        is_numeric = _is_exact_number(value) or type(value) is int
        table.add_column(
            Text(_format_heading(name)),
            justify="right" if is_numeric else "left",
            width=width,
            overflow="fold",
        )
    mean_names = (
        name
        for name in filter(_is_mean_field, rows[0])
        if all(_is_exact_number(r[name]) for r in rows)
    )
    mean_name = next(mean_names, None)
    max_mean = max(row[mean_name]["value"] for row in rows) if mean_name else 0
    for row in rows:
        bars = (
            [_Bar(max(row[mean_name]["value"], 0) / max_mean)] if mean_name and max_mean > 0 else []
        )
        table.add_row(*[_render_cell(name, value) for name, value in row.items()], *bars)
    return table


def _create_table(show_header: bool = True, gap: int = 2) -> Table:
    return Table(box=None, show_header=show_header, padding=(0, 0, 0, gap), pad_edge=False)


@dataclass(frozen=True)
class _Bar:
    """A bar scaled to the remaining width, in eighths of a cell if the terminal has Unicode."""

    proportion: float

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        cells, eighths = divmod(round(self.proportion * options.max_width * 8), 8)
        blocks = "█" * cells + " ▏▎▍▌▋▊▉"[eighths]
        yield Text("#" * cells if options.ascii_only else blocks.rstrip(), "cyan")

    def __rich_measure__(self, console: Console, options: ConsoleOptions) -> Measurement:
        return Measurement(1, MAX_BAR_WIDTH)


def _render_cell(name: str, value: Any) -> Text:
    if isinstance(value, list):
        return Text(" ").join(_render_cell(name, item) for item in value)
    if not _is_exact_number(value):
        return Text(_format_value(value))
    if _is_mean_field(name) or abs(value["value"]) > 1:
        return Text(f"{value['value']:,.2f}")
    return Text(_format_percent(value["value"], value["fraction"]))


def _format_percent(proportion: float, fraction: str) -> str:
    """Format `proportion`. Only an exact `fraction` of 0 or 1 is shown as 0% or 100%."""
    if fraction in ("0", "1"):
        return f"{proportion:.0%}"
    if 0 <= proportion < MIN_DISPLAYED_PROBABILITY:
        return f"<{MIN_DISPLAYED_PROBABILITY:.2%}"
    if 1 - MIN_DISPLAYED_PROBABILITY < proportion <= 1:
        return f">{1 - MIN_DISPLAYED_PROBABILITY:.2%}"
    return f"{proportion:.2%}"


def _format_fraction(value: Any) -> str:
    is_short = _is_exact_number(value) and len(value["fraction"]) <= MAX_FRACTION_LENGTH
    return escape_unprintable(value["fraction"]) if is_short else ""


def _is_exact_number(value: object) -> bool:
    return isinstance(value, dict) and value.keys() == {"fraction", "value"}


def _contains_exact_number(value: object) -> bool:
    children = (
        value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    )
    return _is_exact_number(value) or any(map(_contains_exact_number, children))


def _is_json_object(value: object) -> bool:
    return isinstance(value, dict) and not _is_exact_number(value)


def _is_object_list(value: object) -> bool:
    return isinstance(value, list) and bool(value) and all(map(_is_json_object, value))


def _is_distribution(value: Any) -> bool:
    return _is_object_list(value) and all(_is_exact_number(row.get("chance")) for row in value)


def _is_mean_field(name: str) -> bool:
    return bool(re.match("(expected|mean)(?![a-z])", name))


def _format_heading(name: str) -> str:
    words = re.sub("(?=[A-Z])", " ", escape_unprintable(name)).lower()
    return re.sub("^expected", "mean", words).capitalize()


def _format_value(value: object) -> str:
    match value:
        case None:
            return "-"
        case bool():
            return "yes" if value else "no"
        case list():
            return " ".join(map(_format_value, value))
        case dict():
            return ":".join(map(_format_value, value.values()))
        case _:
            return escape_unprintable(str(value))
