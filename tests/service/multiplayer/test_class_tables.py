"""Custom class tables, loaded by a server or by a session."""

import subprocess

import pytest

from rollproof import ClassTableInput, Combatant, HitInput, Refusal, class_table, verify_receipt
from rollproof.games.usage_dice.class_table import format_rows_as_csv
from rollproof.games.usage_dice.class_table_csv import parse_class_table
from rollproof_client import Client
from tests.e2e.plugins.node_verifier import get_node_failures
from tests.helpers.class_tables import CLASS_TABLE_CSV
from tests.helpers.external_tools import reserve_port
from tests.helpers.servers import COMMAND, KEY, Server, build_environment, get_rest_error
from tests.helpers.session_driver import SessionDriver

FIGHTER = {"characterClass": "FIGHTER", "level": 1}
ELF = {"className": "wood elf", "level": 1}


def get_track_sides(combatant):
    return [step.die.sides for step in Combatant.model_validate(combatant).track]


@pytest.mark.parametrize(
    "csv_text",
    [
        *(CLASS_TABLE_CSV.replace(",", separator) for separator in (";", "\t", "|", " , ")),
        *(CLASS_TABLE_CSV.replace("\n", end) for end in ("\r\n", "\r", "\n,,,\n", "\n\n", ",,\n")),
        "\ufeff" + CLASS_TABLE_CSV,
        CLASS_TABLE_CSV.upper(),
        "".join(",".join(row.split(",")[::-1]) + "\n" for row in CLASS_TABLE_CSV.splitlines()),
        "".join(f"{n or 'XP'},{row}\n" for n, row in enumerate(CLASS_TABLE_CSV.splitlines())),
        "Our table, by class and level\n\n" + CLASS_TABLE_CSV,
        "sep=;\n" + CLASS_TABLE_CSV.replace(",", ";"),
        CLASS_TABLE_CSV.replace(",1,", ",1.0,").replace(" 7+", ":7").replace(" 2+", " (2+)"),
        CLASS_TABLE_CSV.replace("Step 1,Step 2", "Track,Notes")
        .replace("+,d", "+ d")
        .replace(",\n", ",Hm\n"),
        "".join(
            ",".join(f'"{cell}"' for cell in row.split(",")) + "\n"
            for row in CLASS_TABLE_CSV.splitlines()
        ),
    ],
)
def test_spreadsheet_variants_parse_alike(csv_text):
    def parse_tracks(text):
        return {key: column.tracks for key, column in parse_class_table(text).items()}

    assert parse_tracks(csv_text) == parse_tracks(CLASS_TABLE_CSV)
    assert [len(track) for track in parse_tracks(CLASS_TABLE_CSV)["woodelf"]] == [1, 2]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("d10 3+", "d10 11+", "row 3, column D of the class table: expected a target"),
        ("d10 3+", "10:03", "row 3, column D of the class table: expected a die and its target"),
        ("d10 3+", "d103", "row 3, column D"),
        ("d20 9+", "d7 3+", "row 5, column C of the class table: expected d2"),
        ("Fighter,2", "Fighter,2-3", "row 3, column B"),
        ("Fighter,2", "Fighter,1", "Fighter 1 has a row above"),
        ("Fighter,2", ",2", "row 3, column A"),
        ("Fighter,2", "Fighter,3", "no row for Fighter 2"),
        ("d6 2+,\n", ",\n", "row 4, column C"),
        ("Step 2", "Hit Dice", "row 3, column D of the class table: expected the heading"),
        ("Level", "Lvl", "needs a header"),
    ],
)
def test_invalid_cell_reports_position(old, new, message):
    with pytest.raises(Refusal, match=message):
        parse_class_table(CLASS_TABLE_CSV.replace(old, new, 1))


def test_built_in_table_round_trips():
    rows = class_table(ClassTableInput())
    assert class_table(ClassTableInput(csv=format_rows_as_csv(rows))) == rows


def test_session_class_table(server):
    driver = SessionDriver(server, characters=[{"id": "old", "combatant": FIGHTER}])
    assert "custom class table" in driver.send("set-character", {"id": "e", "combatant": ELF}).text
    error = driver.send("set-house-rules", {"classTable": "Class,Level\nElf,x"}).json()["errors"][0]
    assert error["field"] == ["input", "classTable"]
    driver.perform("set-house-rules", {"classTable": CLASS_TABLE_CSV})

    def get_stored_sides(name):
        stored = {character["id"]: character for character in driver.get_state()["characters"]}
        return get_track_sides(stored[name]["combatant"])

    def correct_combatant(name, **changes):
        return driver.send(
            "correct-character", {"character": name, "reason": "r", "combatant": changes}
        )

    driver.perform("set-character", {"id": "elf", "combatant": ELF})
    driver.perform(
        "set-character", {"id": "orc", "combatant": {"characterClass": "MONSTER", "level": 2}}
    )
    driver.perform("set-character", driver.get_state()["characters"][0] | {"name": "Old"})
    correct_combatant("old", conPoints=0)
    assert [get_stored_sides(name) for name in ("old", "elf", "orc")] == [[4], [6], [12, 10]]
    correct_combatant("elf", level=2), correct_combatant("old", level=2)
    assert [get_stored_sides("elf"), get_stored_sides("old")] == [[20, 6], [12, 10]]
    assert "ends at level 2" in correct_combatant("elf", level=3).text
    assert driver.perform("resolve-hit", {"character": "elf"})["rolls"][0]["sides"] == 20
    rows = server.post_ok("class-table", driver.viewer, session={"id": driver.id}, level=1)
    assert [row["className"] for row in rows] == [None, "Wood Elf"]

    driver.perform("set-house-rules")
    assert get_stored_sides("old") == [12, 10]
    assert get_rest_error(correct_combatant("elf", level=1))[1] == "INVALID_INPUT"
    correct_combatant("old", level=1), correct_combatant("elf", characterClass="THIEF", wounds=0)
    assert (get_stored_sides("old"), get_stored_sides("elf")) == (
        [4],
        get_track_sides({"characterClass": "THIEF", "level": 2}),
    )
    driver.verify_log()
    assert get_node_failures(driver.export_log()) == [[]]


@pytest.mark.slow
def test_server_class_table(tmp_path):
    (file := tmp_path / "ours.csv").write_text(CLASS_TABLE_CSV, "utf-16")
    with Server(tmp_path, class_table=file) as server, Client(server.url) as client:
        hit = client.play(HitInput(combatant=Combatant(**ELF)), dice={"faces": [2]})
        assert "input.combatant.row" in hit.not_proved[-1]
        assert verify_receipt(hit.receipt, KEY.public).valid
        assert server.post_ok("hit-odds", input={"combatant": FIGHTER})["out"]["fraction"] == "1/2"
        stale = hit.outcome.combatant.as_input() | {"level": 2}
        assert "row is for" in server.post_rest("resolve-hit", input={"combatant": stale}).text
        level_up = {"character": {"id": "e", "combatant": ELF}, "combatant": {"level": 2}}
        assert get_track_sides(
            server.post_ok("corrected-character", input=level_up)["combatant"]
        ) == [
            20,
            6,
        ]
        session = client.open(characters=[{"id": "f", "combatant": FIGHTER}])
        session.manage("correctCharacter", character="f", reason="r", combatant={"level": 2})

    def run_command(*arguments):
        settings = build_environment(data_dir=tmp_path, class_table=file)
        return subprocess.run([*COMMAND, *arguments], env=settings, capture_output=True, text=True)

    assert run_command("table", "--csv").stdout == CLASS_TABLE_CSV
    file.write_text(CLASS_TABLE_CSV.replace("d12", "d4").replace("7+", "2+"))
    with Server(tmp_path, class_table=file) as server:
        stored = server.post_ok("session", session.token, id=session.id)["characters"][0]
        assert get_track_sides(stored["combatant"]) == [12, 10]
    file.write_text(CLASS_TABLE_CSV.replace("d12", "d13"))
    assert (
        "ROLLPROOF_CLASS_TABLE: In row 2"
        in run_command("serve", "--port", str(reserve_port())).stderr
    )


def test_formula_like_name_is_escaped():
    rows = class_table(ClassTableInput(csv="Class,Level,Step 1\n+1 Elf,1,d6 4+"))
    assert "\n'+1 Elf," in format_rows_as_csv(rows)
    assert class_table(ClassTableInput(csv=format_rows_as_csv(rows))) == rows
