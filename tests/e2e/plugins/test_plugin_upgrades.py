"""A session survives the removal, reinstallation and upgrade of a plug-in.

Three servers share one store, each with different packages. A request to another server simulates a
restart with its packages.
"""

import subprocess
from contextlib import ExitStack
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace

import pytest

from rollproof import Rulebook, verify_log, verify_receipt
from rollproof.receipts.claims import decode_unverified_claims
from tests.e2e.plugins.installation import TESTS, build_plugin_command
from tests.e2e.plugins.node_verifier import get_node_failures
from tests.e2e.plugins.rollproof_nerve import NERVE
from tests.helpers.external_tools import reserve_port, wait_until
from tests.helpers.format_1_vectors import rechain_log
from tests.helpers.servers import KEY, Server, build_environment, get_rest_error
from tests.helpers.session_driver import SessionDriver

pytestmark = pytest.mark.slow

MIRA = {"id": "mira", "name": "Mira", "caster": {"die": "D8"}, "nerve": {"points": 7}}
HORROR = {"character": "mira"}
V1_RULEBOOK = Rulebook(NERVE)
ENTRIES = """
    query ($id: ID!) { session(id: $id) {
        characters { id %s }
        entries { operation summary rolls { face purpose } outcome { __typename %s } }
    } }
"""


@pytest.fixture(scope="module")
def servers(tmp_path_factory):
    directory = tmp_path_factory.mktemp("servers")
    servers = {
        "no_plugin": Server(directory),
        "v1": Server(
            directory, command=build_plugin_command(directory / "1", nerve="rollproof_nerve:NERVE")
        ),
        "v2": Server(
            directory, command=build_plugin_command(directory / "2", nerve="nerve_v2:NERVE")
        ),
    }
    with ExitStack() as stack:
        for server in servers.values():
            server.launch()
            stack.push(server)
        for server in servers.values():
            wait_until(server.is_alive)
        yield SimpleNamespace(**servers)
    for server in servers.values():
        assert "Traceback" not in server.log


@pytest.fixture
def v2_rulebook(monkeypatch):
    """A verifier's rulebook with version 2 of the plug-in."""
    monkeypatch.syspath_prepend(TESTS)
    monkeypatch.syspath_prepend(Path(__file__).parent)
    return Rulebook(import_module("nerve_v2").NERVE)


@pytest.fixture
def driver(servers):
    """A session on version 1, in which Mira has rolled a 12 and has 6 points left."""
    driver = SessionDriver(servers.v1, characters=[MIRA], allowFaces=True)
    driver.first_horror = driver.perform(
        "face-horror", HORROR, dice={"faces": [12]}, requestId="once"
    )
    return driver


def get_nerve(driver, via=None):
    return driver.get_state(via)["characters"][0]["nerve"]


def get_failed_checks(driver, rulebook, via=None):
    return list(verify_log(driver.export_log(via), KEY.public, rulebook=rulebook).failed)


def query_session(server, driver, character_fields="", outcome_fields=""):
    response = server.post_graphql(
        ENTRIES % (character_fields, outcome_fields), driver.owner, id=driver.id
    )
    assert "errors" not in response, response["errors"]
    return response["data"]["session"]


def test_state_survives_plugin_removal(servers, driver):
    without_plugin = {"via": servers.no_plugin}
    driver.perform("resolve-cast", {"character": "mira", "cost": 1}, **without_plugin)
    correction = {"character": "mira", "reason": "A potion", "caster": {"die": "D6"}}
    driver.perform("correct-character", correction | {"name": "Mira the Bold"}, **without_plugin)
    assert driver.send("face-horror", HORROR, **without_plugin).status_code == 404
    rejected = driver.send(
        "correct-character", correction | {"nerve": {"points": 1}}, **without_plugin
    )
    assert get_rest_error(rejected) == (422, "INVALID_INPUT")

    assert get_nerve(driver) == {"points": 6, "maxPoints": 10}
    summary = driver.perform("face-horror", HORROR, dice={"faces": [7]})["summary"]
    assert summary == "Mira the Bold faces a horror and rolls 7: shaken, 5 points left."
    assert [
        get_failed_checks(driver, V1_RULEBOOK, servers.no_plugin),
        *get_node_failures(driver.export_log()),
    ] == [[], []]


def test_removed_plugin_entries_are_readable(servers, driver):
    horror = query_session(servers.no_plugin, driver)["entries"][1]
    assert horror["summary"] == driver.first_horror["summary"]
    assert horror["rolls"] == [{"face": 12, "purpose": "UNKNOWN"}]
    assert len(servers.no_plugin.post_ok("session-entries", driver.viewer, id=driver.id)) == 2


def test_verifier_names_missing_system(servers, driver):
    token = driver.first_horror["receipt"]["token"]
    for report in (
        verify_log(driver.export_log(), KEY.public, rulebook=Rulebook()).as_output(),
        verify_receipt(token, KEY.public, rulebook=Rulebook()).as_output(),
        servers.no_plugin.post_ok("verify-receipt", token=token),
    ):
        assert report["failed"] == ["VERSION"]
        assert 'lacks the rule system "nerve"' in report["problems"][0]


def test_upgrade_preserves_session_and_retries(servers, driver):
    upgraded = {"points": 6, "maxPoints": 10, "scars": 0}
    fields = "nerve { points maxPoints scars }"
    session = query_session(servers.v2, driver, fields, f"... on HorrorOutcome {{ {fields} }}")
    assert (
        session["characters"][0]["nerve"] == session["entries"][1]["outcome"]["nerve"] == upgraded
    )
    assert get_nerve(driver, servers.v2) == upgraded

    retried = driver.perform(
        "face-horror", HORROR, dice={"faces": [12]}, requestId="once", via=servers.v2
    )
    assert (retried["receipt"], retried["outcome"]["nerve"]) == (
        driver.first_horror["receipt"],
        upgraded,
    )
    assert servers.v2.post_ok("verify-receipt", token=retried["receipt"]["token"])["valid"]


def test_receipt_requires_lowest_version(servers, driver, v2_rulebook):
    def perform_action(route, fields, **options):
        payload = driver.perform(route, fields, via=servers.v2, **options)
        return decode_unverified_claims(payload["receipt"]["token"])

    same = perform_action("face-horror", HORROR, dice={"faces": [11]})
    assert (same["rules"], same["outcome"]["nerve"]) == (1, {"points": 5, "maxPoints": 10})
    assert get_failed_checks(driver, V1_RULEBOOK) == get_failed_checks(driver, v2_rulebook) == []

    changed = perform_action("face-horror", HORROR, dice={"faces": [12]})
    assert (changed["rules"], changed["outcome"]["pointsLost"]) == (2, 2)
    assert perform_action("steady", HORROR)["rules"] == 2
    scarred = perform_action("face-horror", HORROR, dice={"faces": [1]})
    assert (scarred["rules"], scarred["outcome"]["nerve"]["scars"]) == (2, 1)
    perform_action(
        "correct-character", HORROR | {"reason": "Therapy", "nerve": {"scars": 0, "maxPoints": 8}}
    )
    assert perform_action("face-horror", HORROR, dice={"faces": [1]})["rules"] == 1

    assert get_nerve(driver, servers.v2) == {"points": 8, "maxPoints": 8, "scars": 0}
    assert [get_failed_checks(driver, v2_rulebook), *get_node_failures(driver.export_log())] == [
        [],
        [],
    ]
    assert get_failed_checks(driver, V1_RULEBOOK) == ["VERSION"]


def test_verifiers_reject_state_discontinuity(servers, driver, v2_rulebook):
    driver.perform("face-horror", HORROR, dice={"faces": [1]})
    driver.perform("steady", HORROR, via=servers.v2)
    driver.perform("face-horror", HORROR, dice={"faces": [1]}, via=servers.v2)
    log = driver.export_log()

    def forge_state_change(entry, field, value):
        changes = [([side, "nerve", field], value) for side in ("input", "outcome")]
        return rechain_log(log[: entry + 1], entry, *changes)

    forgeries = [forge_state_change(2, "points", 10), forge_state_change(4, "scars", 5)]
    for forged in forgeries:
        assert verify_receipt(forged[-1], KEY.public, rulebook=v2_rulebook).valid
        assert verify_log(forged, KEY.public, rulebook=v2_rulebook).failed == ("STATE",)
    assert get_node_failures(log, *forgeries) == [[], ["STATE"], ["STATE"]]


@pytest.mark.parametrize(
    ("target", "message"),
    [
        ("not_there:GAME", 'The plug-in "game" (not_there:GAME) of the package a-game failed'),
        ("rollproof:SUPPLIES", 'The rule system "supplies" has the id "supplies", as'),
        pytest.param(
            "conflicting_plugins:OPERATION",
            'has the operation "setCharacter"',
            marks=pytest.mark.slow,
        ),
        pytest.param(
            "conflicting_plugins:COMMAND",
            '"nerve" has the operation "verify"',
            marks=pytest.mark.slow,
        ),
        pytest.param(
            "conflicting_plugins:TYPE", '"nerve" has the type "Receipt"', marks=pytest.mark.slow
        ),
    ],
)
def test_invalid_plugin_stops_startup(target, message, tmp_path):
    command = [*build_plugin_command(tmp_path, game=target), "serve", "--port", str(reserve_port())]
    process = subprocess.run(
        command,
        env=build_environment(data_dir=tmp_path),
        capture_output=True,
        text=True,
        timeout=60,
    )
    assert process.returncode != 0
    assert message in process.stderr
    assert "Traceback" not in process.stderr


@pytest.mark.slow
def test_help_reports_invalid_plugin(tmp_path):
    def run_command(*args):
        command = [*build_plugin_command(tmp_path / args[0], game="not_there:GAME"), *args]
        environment = build_environment(data_dir=tmp_path)
        return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=60)

    help_result, unknown = run_command("--help"), run_command("its-action", "-")
    assert (help_result.returncode, unknown.returncode) == (0, 2)
    assert "roll-dice" in help_result.stdout
    assert "not_there:GAME" in help_result.stdout and "not_there:GAME" in unknown.stderr
