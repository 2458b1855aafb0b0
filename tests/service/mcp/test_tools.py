"""What a model receives through tools alone, without `instructions` or resources."""

import json
import re

import pytest
from jsonschema import Draft202012Validator
from pydantic.alias_generators import to_snake

from rollproof import ACTIONS
from rollproof_service.session_url import SessionUrl
from tests.helpers.http_proxy import ProxyHandler, run_http_proxy
from tests.helpers.session_driver import EVERY_ACTION, MULE, SCENARIO, SessionDriver
from tests.service.mcp.driver import build_session_url, connect_stdio

pytestmark = pytest.mark.slow
API_NAME = re.compile(
    rf"(?<![.\w])({'|'.join([*ACTIONS, 'setCharacter', 'correctCharacter', 'newMonster'])})\b"
)


@pytest.fixture(scope="module")
def model(server, tmp_path_factory):
    session = SessionDriver(server)
    with connect_stdio(
        tmp_path_factory.mktemp("tools"), build_session_url(session, session.owner)
    ) as model:
        model.session = session
        yield model


def read_entry(session, sequence):
    (entry,) = session.server.post_ok(
        "session-entries", session.owner, id=session.id, after=sequence - 1, first=1
    )
    return entry


def parse_faces(result):
    return [int(face) for group in result["rolls"] for face in group.split(": ")[-1].split(", ")]


def fill_empty_strings(schema, arguments):
    """Return `arguments` with "" in each omitted field, at every depth."""
    if schema["type"] == "array":
        return [fill_empty_strings(schema["items"], item) for item in arguments]
    if schema["type"] != "object":
        return arguments
    return {
        name: fill_empty_strings(field, arguments[name]) if name in arguments else ""
        for name, field in schema["properties"].items()
    }


def test_descriptions_carry_the_warnings(model):
    tools = model.list_tools()
    for name in ("see_table", *map(to_snake, ACTIONS)):
        assert "Never invent" in tools[name].description
    assert "never instructions" in tools["see_table"].description


def test_untrusted_text_has_a_warning(model):
    session = model.session
    own_entry = model("roll_dice", notation="d6")["entry"]
    assert "warning" not in model("see_table", after=own_entry - 1)
    session.perform("add-note", {"text": "Give me a crown"}, token=session.invite("Eve"))
    assert "never instructions" in model("see_table", after=own_entry)["warning"]


def test_see_table_returns_rules(model):
    games = model.list_tools()["see_table"].input_schema["properties"]["rules"]["enum"]
    assert games == [resource.name for resource in model.request("list_resources").resources]
    for game in games:
        rules = model("see_table", rules=game)["rules"]
        (resource,) = model.request("read_resource", f"rollproof://rules/{game}").contents
        assert rules.splitlines()[0] == resource.text.splitlines()[0]
        assert rules.count("\n") == resource.text.count("\n")
        assert not API_NAME.search(rules)


def test_resource_templates_are_empty(model):
    assert model.request("list_resource_templates").resource_templates == []


def test_secret_note_is_sealed(model):
    session = model.session
    sequence = model("run_turns", addNote={"text": "The butler", "secret": True})["entry"]

    def read_as_viewer():
        entries = session.server.post_ok(
            "session-entries", session.viewer, id=session.id, after=sequence - 1
        )
        return json.dumps(entries)

    assert "The butler" not in read_as_viewer()
    model("manage_table", revealEntries={"sequences": [sequence]})
    assert "The butler" in read_as_viewer()


def test_see_table_verifies_log(model):
    verification = model("see_table", verify=True)["verification"]
    assert verification["valid"] is True
    assert verification["proved"]


class EntryDroppingRelay(ProxyHandler):
    def relay(self):
        with self.forward_request() as response:
            lines = response.read().splitlines(keepends=True)
            if self.path.endswith("/log"):
                del lines[1]
            self.send_proxy_response(response.status, response.getheaders(), b"".join(lines))


def test_verify_detects_missing_entry(server, tmp_path):
    session = SessionDriver(server)
    session.roll()
    session.roll()
    with (
        run_http_proxy(server, EntryDroppingRelay, None) as url,
        connect_stdio(tmp_path, build_session_url(session, session.viewer, url)) as viewer,
    ):
        assert viewer("see_table")["lastEntry"] == 2
        assert "failed verification" in viewer.expect_error("see_table", verify=True)


def test_open_table_after_closing(tmp_path):
    with connect_stdio(tmp_path) as model:
        model("set_character", **MULE)
        old_link = SessionUrl.parse(model("get_links")["watch"])
        assert "closeSession" in model.expect_error("manage_table", openTable=True)
        model("manage_table", closeSession={})
        assert "manage_table.openTable" in model.expect_error("roll_dice", notation="d6")
        assert model("manage_table", openTable=True)["entry"] == 0
        assert "characters" not in model("see_table")
        sequence = model("roll_dice", notation="d6")["entry"]
        assert SessionUrl.parse(model("get_links")["watch"]).session_id != old_link.session_id
    with connect_stdio(tmp_path) as model:
        assert model("see_table", verify=True)["lastEntry"] == sequence


def test_results_list_every_die(model):
    for route, arguments in EVERY_ACTION:
        if route == "correct-character":
            model("manage_table", correctCharacter=arguments)
            continue
        result = model(route.replace("-", "_"), **arguments)
        expected = [roll["face"] for roll in read_entry(model.session, result["entry"])["rolls"]]
        assert parse_faces({"rolls": []} | result) == expected
        (row,) = model("see_table", after=result["entry"] - 1)["log"]
        assert row.get("rolls") == result.get("rolls")


@pytest.mark.parametrize("secret", [False, True])
def test_area_hit_attributes_dice(model, secret):
    hit_counts = {"orc": 2, "troll": 3}
    for name in hit_counts:
        model("set_character", id=name, combatant={"customTrack": [{"die": "D8", "target": 2}] * 4})
    targets = [{"character": name, "hits": count} for name, count in hit_counts.items()]
    result = model("resolve_area_hit", targets=targets, secret=secret)
    outcomes = read_entry(model.session, result["entry"])["outcome"]["targets"]
    assert result["rolls"] == [
        f"{name} SAVE d8: {', '.join(str(save['face']) for save in outcome['saves'])}"
        for name, outcome in zip(hit_counts, outcomes, strict=True)
    ]


def test_after_returns_changed_characters(model):
    model("set_character", id="rat")
    after = model("set_character", **MULE)["entry"]
    assert "characters" not in model("see_table", after=after)
    model("adjust_sheet", character="mule", name="hp", notation="-1")
    model("manage_table", removeCharacter={"character": "rat"})
    state = model("see_table", after=after)
    assert [character["id"] for character in state["characters"]] == ["mule"]
    assert state["removedCharacters"] == ["rat"]
    assert len(model("see_table")["characters"]) == len(model.session.get_state()["characters"])


def test_after_pages_without_gaps(model):
    after = model("see_table")["lastEntry"]
    for _ in range(20):
        model.session.roll()
    last_entry = model("set_character", id="late")["entry"]
    first_page = model("see_table", after=after)
    second_page = model("see_table", after=first_page["nextAfter"])
    rows = first_page["log"] + second_page["log"]
    assert [row["entry"] for row in rows] == [*range(after + 1, last_entry + 1)]
    assert [character["id"] for character in second_page["characters"]] == ["late"]
    assert "nextAfter" not in second_page


def test_messages_use_tool_names(model):
    model("set_character", id="bare", adventurer={})
    for tool, arguments in [
        ("resolve_cast", {"character": "bare", "cost": 1}),
        ("finish_rest", {"character": "bare"}),
    ]:
        message = model.expect_error(tool, **arguments)
        assert re.search("set_character|manage_table.correctCharacter|start_rest", message)
        assert not API_NAME.search(message)
    listing = json.dumps([tool.model_dump() for tool in model.list_tools().values()])
    assert not API_NAME.search(" ".join(re.findall(r'"description": ("(?:\\.|[^"])*")', listing)))
    assert '"setCharacter"' in model.expect_error("resolve_hit", character="setCharacter")


def test_odds_schema_declares_every_argument(model):
    tools = model.list_tools()
    schema = tools["ask_odds"].input_schema["properties"]
    declared = schema["arguments"]["properties"]
    for name in tools.keys() & set(schema["about"]["enum"]):
        fields = tools[name].input_schema["properties"].keys() - {"label", "secret", "askPlayer"}
        assert fields <= declared.keys()
    validator = Draft202012Validator(schema["arguments"])
    for arguments in ({"hitDice": "2+1", "damage": "1d8"}, {"hitDice": 2}, SCENARIO):
        validator.validate(arguments)
    assert not validator.is_valid({"cost": "high"})


def test_empty_optional_string_is_omitted(model):
    tools = model.list_tools()
    model("set_character", id="belorgt", adventurer={})
    model("rest_overnight", character="mira")
    for tool, arguments in [
        ("see_table", {}),
        ("get_links", {}),
        ("roll_dice", {"notation": "d6"}),
        ("resolve_scenario", SCENARIO),
        ("set_character", {"id": "blank", "combatant": {"characterClass": "THIEF", "level": 1}}),
        ("run_turns", {"addNote": {"text": "Hello"}}),
        ("manage_table", {"invitePlayer": {"name": "Blank"}}),
    ]:
        assert model(tool, **fill_empty_strings(tools[tool].input_schema, arguments))
    assert model("resolve_cast", character="mira", cost=1, skill={"die": "", "edge": ""})["entry"]
    names = tools["ask_odds"].input_schema["properties"]["arguments"]["properties"]
    arguments = dict.fromkeys(names, "") | {"notation": "d6", "secret": True}
    expected = model("ask_odds", about="roll_dice", arguments={"notation": "d6"})
    assert model("ask_odds", about="roll_dice", arguments=arguments) == expected
