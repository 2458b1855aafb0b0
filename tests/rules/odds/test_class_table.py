"""The class table, and the page that is generated from it."""

from fractions import Fraction
from itertools import pairwise

import pytest

from scripts.class_table import build_documents
from tests.rules.odds.queries import as_fraction, run_query

CLASSES = ["FIGHTER", "CLERIC", "THIEF", "MAGIC_USER"]
LEVELS = range(1, 21)


@pytest.fixture
def rows():
    return {(row.character_class, row.level): row for row in run_query("classTable")}


def test_rows_cover_classes_and_levels(rows):
    assert list(rows) == [(name, level) for name in CLASSES for level in LEVELS]


def test_designer_rows_are_not_fitted(rows):
    assert [key for key, row in rows.items() if not row.fitted] == [("FIGHTER", 1), ("FIGHTER", 7)]


def test_mean_hits_sum_over_steps(rows):
    for row in rows.values():
        expected = sum(Fraction(step.die.sides, step.target - 1) for step in row.track)
        assert as_fraction(row.expected_hits_to_fall) == expected


def test_fit_error(rows):
    errors = [abs(as_fraction(row.error)) for row in rows.values()]
    assert round(sum(errors) / len(errors), 3) == Fraction("0.032")
    assert sum(error <= Fraction(1, 10) for error in errors) == 76


def test_mean_hits_are_monotonic(rows):
    hits = {key: as_fraction(row.expected_hits_to_fall) for key, row in rows.items()}
    assert all(hits[name, a] <= hits[name, b] for name in CLASSES for a, b in pairwise(LEVELS))
    assert all(hits[a, level] >= hits[b, level] for level in LEVELS for a, b in pairwise(CLASSES))


def test_filters(rows):
    assert run_query("classTable", level=7) == tuple(rows[name, 7] for name in CLASSES)
    assert run_query("classTable", characterClass="THIEF") == tuple(
        rows["THIEF", n] for n in LEVELS
    )
    assert run_query("classTable", characterClass="MONSTER", level=3) == (rows["FIGHTER", 3],)


def test_generated_page_is_current():
    stale = [
        path.name for path, text in build_documents().items() if path.read_text("utf-8") != text
    ]
    assert stale == [], "Run python scripts/class_table.py"
