"""The formatting of tool results and errors."""

from rollproof import installed, invalid
from rollproof.core.odds import Exact, count_chances
from rollproof_service.mcp.results import MAX_ROWS, diff_states, format_odds, format_refusal


def test_diff_has_only_changes():
    def build_sheet(**values):
        return {"values": [{"name": name, "value": value} for name, value in values.items()]}

    before = {"a": {"sheet": build_sheet(hp=9, ac=3), "track": [1, 2]}, "b": {"wounds": 0}, "c": {}}
    after = {"a": {"sheet": build_sheet(hp=4, ac=3), "track": [1]}, "b": {"wounds": 0}}
    assert diff_states(before, after) == {
        "a": {"sheet": {"values": {"hp": {"value": 4}}}, "track": [1]},
        "c": None,
    }


def test_rounding_avoids_zero_and_one():
    chances = [Exact.of(weight, 10**9).as_output() for weight in (1, 333_333_333, 10**9 - 1)]
    assert format_odds(chances) == [1e-9, 0.3333, 0.999999999]


def test_long_distribution_reports_omitted_rows():
    session = [row.as_output() for row in count_chances((count, 1) for count in range(100))]
    assert format_odds(session) == {f"{count}": 0.01 for count in range(MAX_ROWS)} | {
        "rowsLeftOut": 60
    }


def test_error_uses_tool_field_names():
    message = format_refusal(invalid('Name your own in input.by, and not "input.x".'), installed())
    assert message == 'INVALID_INPUT: Name your own in by, and not "input.x".'
