"""Terminal charts, for the built-in odds and for any structure that a plug-in may return."""

from fractions import Fraction
from io import BytesIO, TextIOWrapper

import pytest
from rich.console import Console

from rollproof import Exact
from rollproof_service.cli.charts import render_chart
from tests.rules.odds.queries import ODDS, build_factors, build_fighter, run_query

NEVER, HALF, THREE = (Exact.of(n, 2).as_output() for n in (0, 1, 6))
BAR = "█" * 40
EXAMPLES = {
    "castOdds": ({"caster": {"die": "D6"}, "cost": 2}, "Mean casts 5.00 5"),
    "recoveryOdds": (
        {"caster": {"die": "SPENT"}, "minutes": 60},
        "Mean minutes to full 360.00 360",
    ),
    "hitOdds": ({"combatant": build_fighter(7), "hits": 4}, "Out 3.91% 5/128"),
    "areaHitOdds": ({"targets": [{"combatant": build_fighter(1)}] * 2}, "Targets: 2 of 2"),
    "healingOdds": ({"combatant": build_fighter(1, wounds=1)}, "Unwounded 50.00% 1/2"),
    "scenarioOdds": (
        {"adventurer": {}, "kind": "STUDY", "factors": build_factors(3)},
        "Collapse 0% 0",
    ),
    "restOdds": ({"adventurer": {"restPoints": 5}}, "Gamble won 51.00% 51/100"),
    "wakeOdds": ({"adventurer": {"mind": 0}}, "Awake in attempts left 27.10% 271/1000"),
    "rollOdds": ({"notation": "2d6"}, "Notation 2d6"),
    "adjustmentOdds": (
        {"sheet": {"hp": 3}, "name": "hp", "notation": "-1d4"},
        "Zero or less 50.00% 1/2",
    ),
    "startRestOdds": ({"adventurer": {}}, "Adventurer: Rest points"),
    "restOvernightOdds": ({"adventurer": {}}, "Cut off 0% 0"),
    "traitOdds": ({"die": "D6"}, "Success 75.00% 3/4"),
    "supplyOdds": (
        {"pack": {"supplies": [{"name": "oil", "die": "D8"}]}, "supply": "oil"},
        "Mean uses 9.00 9",
    ),
}


def render_lines(result, width=80, encoding="utf-8"):
    """Return the lines of the chart of `result`, with whitespace collapsed."""
    output = TextIOWrapper(BytesIO(), encoding)
    Console(file=output, width=width, color_system=None).print(render_chart(result))
    output.seek(0)
    return [" ".join(line.split()) for line in output]


@pytest.mark.parametrize("name", ODDS)
def test_every_odds_query_renders(name):
    fields, line = EXAMPLES[name]
    assert line in render_lines(run_query(name, **fields).as_output())


def test_bars_are_proportional():
    assert render_lines(run_query("castOdds", caster={"die": "D6"}, cost=2).as_output()) == [
        "Die after Chance Exactly",
        "D4 33.33% 1/3 " + "█" * 20,
        "D6 66.67% 2/3 " + "█" * 40,
        "",
        "Mean casts 5.00 5",
    ]


def test_ascii_terminal_gets_ascii_bars():
    result = run_query("rollOdds", notation="1d1").as_output()
    assert "1 100% 1 " + "#" * 40 in render_lines(result, encoding="ascii")


def test_narrow_terminal_shortens_only_bars():
    lines = render_lines(run_query("rollOdds", notation="4d6kh3").as_output(), width=40)
    assert "13 13.27% 43/324 " + "█" * 14 in lines


def test_improbable_tails_are_collapsed():
    lines = render_lines(run_query("rollOdds", notation="100d6").as_output())
    assert lines[1] == "100 to 286 <0.01%"
    assert "414 to 600 <0.01%" in lines
    assert "350 2.33% " + "█" * 40 in lines


def test_uniform_distribution_keeps_every_row():
    lines = render_lines(run_query("rollOdds", notation="1d500").as_output())
    assert [line.split()[:3] for line in lines[1:501]] == [
        [str(total), "0.20%", "1/500"] for total in range(1, 501)
    ]


def test_extreme_probabilities_are_not_rounded():
    tiny = Fraction(1, 7**9000)
    result = {"rare": Exact.of(tiny).as_output(), "likely": Exact.of(1 - tiny).as_output()}
    assert render_lines(result) == ["Rare <0.01%", "Likely >99.99%"]


def test_text_is_never_markup():
    text = "[/b][red]:fire:\x1b[2J"
    escaped = r"[/b][red]:fire:\x1b[2J"
    assert render_lines({"label": text}) == [f"Label {escaped}"]
    assert render_lines([{"name": text}]) == ["Name", escaped]


def test_class_table_fits_80_columns():
    lines = render_lines([row.as_output() for row in run_query("classTable")])
    assert len([line for line in lines if "%" in line]) == 80
    assert lines[-80].startswith("FIGHTER 1 D4:3 no 2.00 2.08 -3.82% ")
    assert lines[-61].startswith("FIGHTER 20 D10:3 D8:2 D6:2 D4:2 D2:2 yes 25.00 ")
    assert lines[-61].endswith("████")


def test_trait_odds_chart():
    assert render_lines(run_query("traitOdds", die="D6", bennies=1).as_output()) == [
        "Success 93.75% 15/16",
        "With raise 32.31% 1675/5184",
        "Critical failure 0.08% 1/1296",
        "Mean bennies spent 0.25 1/4",
    ]


def test_supply_odds_chart():
    pack = {"supplies": [{"name": "oil", "die": "D4"}]}
    assert render_lines(run_query("supplyOdds", pack=pack, supply="oil").as_output()) == [
        "Die after Chance Exactly",
        f"SPENT 50.00% 1/2 {BAR}",
        f"D4 50.00% 1/2 {BAR}",
        "",
        "Mean uses 2.00 2",
    ]


@pytest.mark.parametrize(
    ("result", "lines"),
    [
        (HALF, ["50.00%"]),
        ({"damage": THREE, "meanLoss": HALF}, ["Damage 3.00 3", "Mean loss 0.50 1/2"]),
        ({"unexpected": HALF, "meander": HALF}, ["Unexpected 50.00% 1/2", "Meander 50.00% 1/2"]),
        ({"faces": [1, 2], "none": [], "each": [HALF, NEVER]}, ["Faces 1 2", "Each 50.00% 0%"]),
        ({"names": ["last chance"]}, ["Names last chance"]),
        ({"foe": {"falls": HALF}}, ["Foe", "Falls 50.00% 1/2"]),
        ({"tries": [{"chance": 40}]}, ["Tries: 1 of 1", "Chance 40"]),
        ({"rows": [{"chance": NEVER}]}, ["Rows Chance Exactly", "0% 0"]),
        ([{"roll": 6, "chance": HALF}], ["Roll Chance Exactly", f"6 50.00% 1/2 {BAR}"]),
        (
            {"ends": [{"hits": 2, "crit": True, "chance": HALF}]},
            ["Hits, Crit Chance Exactly", f"2, yes 50.00% 1/2 {BAR}"],
        ),
        ([{"foe": {"falls": HALF}}], ["Foe", "Falls 50.00% 1/2"]),
        ([{"expected": None}, {"expected": HALF}], ["Mean", "-", "0.50"]),
    ],
)
def test_any_structure_renders_fully(result, lines):
    assert render_lines(result) == lines
