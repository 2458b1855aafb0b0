"""Corrections merge by name, and corrections, replacements and removals can be reverted."""

import random

import pytest

from rollproof import verify_log
from rollproof.receipts.claims import decode_unverified_claims
from rollproof.receipts.sealing import is_sealed, strip_disclosure
from rollproof_client import Client
from tests.e2e.plugins.node_verifier import get_node_failures
from tests.helpers.format_2_vectors import rewrite_log
from tests.helpers.participants import CLIENTS, GOBLIN, HEROES, Party, get_sequence
from tests.helpers.servers import KEY


def build_sheet(**values):
    return {"values": [{"name": name, "value": value} for name, value in values.items()]}


BRYN = {
    "id": "bryn",
    "name": "Bryn",
    "sheet": build_sheet(hp=12, dex=3, xp=900),
    "pack": {"supplies": [{"name": "Torches", "die": "D8"}, {"name": "oil", "die": "D6"}]},
}
CORRECTION = {"character": "bryn", "reason": "A typo"}
EDITS = {
    "merge": ("correctCharacter", CORRECTION | {"sheet": build_sheet(hp=5, luck=1)}),
    "remove value": ("correctCharacter", CORRECTION | {"sheet": {"removeValues": ["xp"]}}),
    "add state": ("correctCharacter", CORRECTION | {"caster": {"die": "D8"}, "adventurer": {}}),
    "rename": ("correctCharacter", CORRECTION | {"name": "Brynja"}),
    "replace": ("setCharacter", {"id": "bryn", "combatant": GOBLIN["combatant"]}),
    "remove": ("removeCharacter", {"character": "bryn"}),
    "hide": ("correctCharacter", CORRECTION | {"hidden": True, "sheet": build_sheet(hp=1)}),
    "show": ("correctCharacter", CORRECTION | {"hidden": False}),
}


@pytest.fixture
def party(server):
    return Party(server, [BRYN])


def correct_character(party, **changes):
    return party.game_master.perform("correctCharacter", CORRECTION | changes)


def revert_entry(party, response):
    return party.game_master.perform(
        "revertEntry", {"sequence": get_sequence(response), "reason": "Undo"}
    )


def get_failed_checks(*logs):
    """Return the checks that each log fails, on which both verifiers must agree."""
    failed = [[*verify_log(log, KEY.public).failed] for log in logs]
    assert get_node_failures(*logs) == failed
    return failed


def assert_logs_verify(party):
    assert get_failed_checks(party.game_master.export_log(), party.viewer.export_log()) == [[], []]


@pytest.mark.parametrize("client", CLIENTS)
def test_sheet_values_merge(server, client):
    party = Party(server, [BRYN], client)
    response = correct_character(party, sheet=build_sheet(luck=1, dex=4) | {"removeValues": ["xp"]})
    assert (
        response["summary"]
        == 'Bryn is corrected in values "luck", "dex" and "xp" (removed) (A typo).'
    )
    assert party.game_master.get_character("bryn")["sheet"] == build_sheet(hp=12, dex=4, luck=1)
    assert_logs_verify(party)


@pytest.mark.parametrize("sheet", [{"hp": 5}, {"values": {"hp": 5}}, build_sheet(hp=5)])
def test_correction_accepts_shorthand(party, sheet):
    assert correct_character(party, sheet=sheet)["characters"][0]["sheet"] == build_sheet(
        hp=5, dex=3, xp=900
    )


def test_supplies_merge_ignoring_case(party):
    torches, rope = {"name": "torches", "die": "D4"}, {"name": "rope", "die": "D6"}
    oil = BRYN["pack"]["supplies"][1]
    response = correct_character(party, pack={"supplies": [rope, torches]})
    assert response["characters"][0]["pack"]["supplies"] == [torches, oil, rope]
    response = correct_character(party, pack={"removeSupplies": ["OIL"]})
    assert response["characters"][0]["pack"]["supplies"] == [torches, rope]


def test_complete_list_sets_order(party):
    supplies = [{"name": "lamps", "die": "D8"}, {"name": "Oil", "die": "D6"}]
    response = correct_character(
        party, pack={"supplies": supplies, "removeSupplies": ["Torches", "oil"]}
    )
    assert response["characters"][0]["pack"]["supplies"] == supplies


def test_stateless_correction_merges(server):
    changes = {"character": BRYN, "sheet": build_sheet(hp=5), "caster": {"die": "D8"}}
    character = server.post_ok("corrected-character", input=changes)
    assert character["sheet"] == build_sheet(hp=5, dex=3, xp=900)
    assert character["caster"]["maxDie"] == "D8"


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"sheet": {"removeValues": ["hpp"]}}, 'no "hpp" to remove. Did you mean "hp"'),
        ({"sheet": build_sheet(hp=1) | {"removeValues": ["hp"]}}, "both values and removeValues"),
        ({"sheet": {"values": build_sheet(hp=1)["values"] * 2}}, "more than once"),
        ({"sheet": {f"v{index}": 0 for index in range(198)}}, "limit of 200"),
        ({"caster": {"recharge": "RAPID"}}, "die is required"),
    ],
)
def test_invalid_correction_changes_nothing(party, changes, message):
    assert (
        message
        in party.game_master.expect_error("correctCharacter", CORRECTION | changes)["message"]
    )


def test_missing_state_advice_is_safe(party):
    before = party.game_master.get_character("bryn")
    error = party.game_master.expect_error("resolveHit", {"character": "bryn"})
    assert error["message"] == '"bryn" has no combatant. Add one with correctCharacter.'
    correct_character(party, combatant={"characterClass": "THIEF", "level": 2})
    party.game_master.perform("resolveHit", {"character": "bryn"})
    assert party.game_master.get_character("bryn") | {"combatant": None} == before
    assert_logs_verify(party)


def test_version_is_the_lowest_needed(party):
    def get_version(**changes):
        return decode_unverified_claims(correct_character(party, **changes)["receipt"]["token"])[
            "rules"
        ]

    assert get_version(sheet=build_sheet(hp=1, dex=2, xp=3)) == 1
    assert get_version(sheet=build_sheet(hp=2)) == 4


def test_later_version_is_unknown(party):
    correct_character(party, sheet=build_sheet(hp=5))
    log = rewrite_log(party.game_master.export_log(), {1: {"rules": 5, "systems.sessions": 5}})
    assert get_failed_checks(log) == [["VERSION"]]
    assert verify_log(log, KEY.public).codes[0].cause == "UNKNOWN_VERSION"


def test_earlier_corrections_replace_lists(party):
    """Up to version 3, a correction with one value deleted the others."""
    correct_character(party, sheet=build_sheet(hp=5))
    outcome = {"outcome.character.sheet": build_sheet(hp=5)}
    earlier = rewrite_log(
        party.game_master.export_log(), {1: outcome | {"rules": 1, "systems.sessions": ...}}
    )
    assert get_failed_checks(earlier) == [[]]
    assert verify_log(
        rewrite_log(party.game_master.export_log(), {1: outcome}), KEY.public
    ).failed == ("REPLAY",)


@pytest.mark.parametrize("hidden", [False, True])
@pytest.mark.parametrize("edit", EDITS)
def test_revert_restores_character(store_server, edit, hidden):
    party = Party(store_server, [])
    party.game_master.perform("setCharacter", BRYN | {"hidden": hidden})
    before = party.game_master.get_character("bryn")
    response = revert_entry(party, party.game_master.perform(*EDITS[edit]))
    assert (
        response["outcome"]["characters"]
        == party.game_master.get_session()["characters"]
        == [before]
    )
    assert party.viewer.get_entries()[-1]["sealed"] is hidden
    party.game_master.perform("adjustSheet", {"character": "bryn", "name": "xp", "notation": "1"})
    assert_logs_verify(party)


def test_revert_keeps_unrelated_changes(party):
    correction = correct_character(party, sheet=build_sheet(hp=5))
    correct_character(party, name="Brynja", pack={"removeSupplies": ["oil"]})
    expected = party.game_master.get_character("bryn") | {"sheet": BRYN["sheet"]}
    assert revert_entry(party, correction)["characters"] == [expected]
    assert_logs_verify(party)


@pytest.mark.parametrize(
    ("first", "second"),
    [("merge", "remove value"), ("replace", "rename"), ("rename", "remove"), ("remove", "replace")],
)
def test_reverts_unwind_in_order(party, first, second):
    before = party.game_master.get_session()["characters"]
    responses = [party.game_master.perform(*EDITS[edit]) for edit in (first, second)]
    error = party.game_master.expect_error("revertEntry", {"sequence": 1, "reason": "Undo"})
    assert "no longer as entry 1 left them" in error["message"]
    if first == "remove":  # The second entry added a character, which only a removal undoes.
        error = party.game_master.expect_error("revertEntry", {"sequence": 2, "reason": "Undo"})
        assert "Use removeCharacter" in error["message"]
        party.game_master.perform(*EDITS["remove"])
    else:
        revert_entry(party, responses[1])
    revert_entry(party, responses[0])
    assert party.game_master.get_session()["characters"] == before
    assert_logs_verify(party)


def test_revert_cannot_hide_player_character(party):
    correct_character(party, hidden=True)
    sequence = get_sequence(correct_character(party, hidden=False))
    party.invite("Ada", "bryn")
    error = party.game_master.expect_error("revertEntry", {"sequence": sequence, "reason": "Undo"})
    assert "cannot be hidden" in error["message"]


@pytest.mark.parametrize("edit", ["merge", "replace", "remove"])
def test_verifiers_reject_forged_reverts(party, edit):
    revert_entry(party, party.game_master.perform(*EDITS[edit]))
    forgeries = [
        {"outcome.characters.0.sheet.values.0.value": 99},
        {"outcome.characters.0.name": "Another"},
        {"rules": 2, "systems.sessions": 2},
    ]
    logs = [rewrite_log(party.game_master.export_log(), {2: forgery}) for forgery in forgeries]
    assert get_failed_checks(*logs) == [["REPLAY"], ["REPLAY"], ["STATE"]]


@pytest.mark.slow
def test_partly_revealed_logs_verify(server):
    generator, logs = random.Random(0), []
    adjustment = "adjustSheet", {"character": "bryn", "name": "hp", "notation": "1"}
    requests = [*EDITS.values(), adjustment, ("setCharacter", BRYN | {"hidden": True})]
    for _ in range(4):
        party, last = Party(server, [BRYN]), 0
        for _ in range(60):
            undo = "revertEntry", {"sequence": last - generator.randrange(3), "reason": "Undo"}
            request = generator.choice([undo, generator.choice(requests)])
            last += not party.game_master.send(*request)["errors"]
        log = party.game_master.export_log()
        for sealed_fraction in (0, 0.3, 0.5, 0.5, 0.7, 1):
            logs.append(
                [
                    strip_disclosure(token)
                    if is_sealed(token) and generator.random() < sealed_fraction
                    else token
                    for token in log
                ]
            )
    assert get_failed_checks(*logs) == [[]] * len(logs)


def test_python_client_follows_reverts(server):
    with Client(server.url) as client:
        session = client.open(characters=[BRYN, *HEROES])
        before = session.characters["bryn"]
        for operation, changes in EDITS.values():
            entry = session.manage(operation, **changes)
            late_joiner = client.join(session.id, session.viewer_token)
            session.manage("revertEntry", sequence=entry.sequence, reason="Undo")
            late_joiner.refresh()
            assert session.characters["bryn"] == late_joiner.characters["bryn"] == before
        assert session.verify().valid
