"""`revertEntry` on actions: what it restores, when it is rejected, and when it is sealed."""

import pytest

from rollproof.core import limits
from tests.helpers.participants import CLIENTS, GOBLIN, Party, get_sequence


@pytest.fixture
def party(server):
    return Party(server, allowFaces=True)


def wound_character(party, character="belorgt", **options):
    hit = party.game_master.perform(
        "resolveHit", {"character": character}, dice={"faces": [1]}, **options
    )
    return get_sequence(hit)


def build_revert(sequence):
    return "revertEntry", {"sequence": sequence, "reason": "A slip"}


def get_characters(party):
    return party.game_master.get_session()["characters"]


@pytest.mark.parametrize("client", CLIENTS)
def test_revert_restores_every_character(server, client):
    party = Party(server, client=client, allowFaces=True)
    before, targets = get_characters(party), [{"character": "belorgt"}, {"character": "mira"}]
    party.game_master.perform("resolveAreaHit", {"targets": targets}, dice={"faces": [1, 1]})
    log = party.viewer.export_log()
    response = party.game_master.perform(*build_revert(1), requestId="undo")
    assert response["summary"] == "Entry 1 is reverted (A slip)."
    assert response["outcome"] == {"reverted": 1, "characters": before}
    assert response["characters"] == get_characters(party) == before
    assert party.game_master.perform(*build_revert(1), requestId="undo") == response
    assert party.viewer.export_log() == [*log, response["receipt"]["token"]]
    assert any("1 revert," in caveat for caveat in party.viewer.verify().not_proved)


def test_reverts_unwind_newest_first(party):
    before, first, second = get_characters(party), wound_character(party), wound_character(party)
    error = party.game_master.expect_error(*build_revert(first))
    assert error["message"].startswith('"belorgt" is no longer as entry 1 left them')
    party.game_master.perform(*build_revert(second))
    party.game_master.perform(*build_revert(first))
    assert get_characters(party) == before
    assert any("2 reverts" in caveat for caveat in party.viewer.verify().not_proved)


def test_entry_reverts_only_once(party):
    party.game_master.perform(*build_revert(wound_character(party)))
    wound_character(party)
    assert (
        party.game_master.expect_error(*build_revert(1))["message"]
        == "Entry 1 is already reverted."
    )


def test_revert_keeps_other_states(party):
    sequence = wound_character(party, "mira")
    party.game_master.perform("resolveCast", {"character": "mira", "cost": 12}, dice={"faces": [1]})
    party.game_master.perform(
        "correctCharacter", {"character": "mira", "name": "Myra", "reason": "A typo"}
    )
    expected = party.game_master.get_character("mira")
    expected["combatant"]["wounds"] = 0
    assert party.game_master.perform(*build_revert(sequence))["characters"] == [expected]
    party.verify()


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("removeCharacter", {"character": "belorgt"}),
        ("setCharacter", {"id": "belorgt", "adventurer": {}}),
        ("correctCharacter", {"character": "belorgt", "combatant": {"level": 8}, "reason": "Up"}),
    ],
)
def test_conflict_names_changed_character(party, name, change):
    sequence = wound_character(party)
    party.game_master.perform(name, change)
    assert '"belorgt"' in party.game_master.expect_error(*build_revert(sequence))["message"]


def test_revert_checks_role_and_entry_type(party):
    player = party.invite("Fighter", "belorgt")
    sequence = get_sequence(player.perform("rollDice", {"notation": "d6"}))
    for participant in player, party.viewer:
        assert participant.expect_error(*build_revert(sequence))["code"] == "FORBIDDEN"
    revert_response = party.game_master.perform(*build_revert(sequence))
    assert revert_response["characters"] == []
    for management_sequence in 0, 1, get_sequence(revert_response):
        error = party.game_master.expect_error(*build_revert(management_sequence))
        assert error["field"] == ["input", "sequence"]
        assert error["message"].startswith(f"Entry {management_sequence} is not an action")
    party.verify()


def test_revert_window_is_hundred_entries(party):
    too_old, oldest = wound_character(party), wound_character(party, "mira")
    for _ in range(limits.REVERTIBLE - 1):
        party.game_master.perform("rollDice", {"notation": "d6"})
    assert "which are 2 to 101" in party.game_master.expect_error(*build_revert(too_old))["message"]
    party.game_master.perform(*build_revert(oldest))
    party.viewer.verify()


@pytest.mark.parametrize("revealed", [[], [2], [3], [1, 3], [1, 2, 3]])
@pytest.mark.parametrize("target", ["goblin", "belorgt"])
def test_sealed_entry_has_sealed_revert(party, target, revealed):
    party.game_master.perform("setCharacter", GOBLIN)
    before = get_characters(party)
    party.game_master.perform(
        *build_revert(wound_character(party, target, secret=target == "belorgt"))
    )
    assert get_characters(party) == before
    entry = party.viewer.get_entries()[-1]
    assert (entry["sealed"], entry["summary"]) == (True, "Entry 2 is reverted.")
    wound_character(party, target)
    if revealed:
        party.game_master.perform("revealEntries", {"sequences": revealed})
    assert any("1 revert," in caveat for caveat in party.viewer.verify().not_proved)


def test_hidden_character_seals_revert(party):
    sequence = wound_character(party)
    party.game_master.perform(
        "correctCharacter", {"character": "belorgt", "hidden": True, "reason": "Gone"}
    )
    party.game_master.perform(*build_revert(sequence))
    entry = party.viewer.get_entries()[-1]
    assert (entry["sealed"], entry["characters"][0]["combatant"]) == (True, None)
    party.verify()
