"""Which entries are sealed, who may read them, and what other readers receive."""

import re

import pytest

from rollproof.receipts.claims import decode_unverified_claims
from tests.helpers.participants import (
    AXE,
    CLIENTS,
    GOBLIN,
    Party,
    get_sequence,
    lacks_disclosure,
    send_graphql,
    send_rest,
)
from tests.helpers.servers import Server
from tests.helpers.subscriptions import read_entries, subscribe_websocket

D20 = {"notation": "1d20", "label": "Listening"}
HIT = {"character": "goblin", "by": "belorgt"}


@pytest.fixture
def player(party):
    party.game_master.perform("setCharacter", GOBLIN)
    return party.invite("Fighter", "belorgt", targetsAnyone=True)


def get_sealed_sequences(participant):
    """Return the sequences that are sealed for `participant`, asserting that the export agrees."""
    sealed = [entry["sealed"] for entry in participant.get_entries()]
    assert sealed == [*map(lacks_disclosure, participant.export_log())]
    return [sequence for sequence, is_sealed in enumerate(sealed) if is_sealed]


def test_notice_describes_visible_result(server):
    party = Party(server, seed="barrow", client=send_graphql)
    fragile_goblin = GOBLIN | {"combatant": {"customTrack": [{"die": "D20", "target": 20}] * 2}}
    party.game_master.perform("setCharacter", fragile_goblin)
    player = party.invite("Fighter", "belorgt", targetsAnyone=True)
    hit = player.perform("resolveHit", HIT | {"label": "Axe"})
    assert hit["summary"] == hit["notice"] == "Belorgt hits Goblin 3: wounded."
    assert (hit["sealed"], hit["outcome"], hit["rolls"]) == (True, None, [])
    assert party.viewer.get_entries()[3]["outcome"] == {"notice": hit["notice"]}
    opened = party.game_master.get_entries()[3]
    assert (opened["sealed"], opened["notice"]) == (False, hit["notice"])
    assert (opened["operation"], opened["summary"][:4]) == ("resolveHit", "Axe:")
    party.verify()


def test_player_reads_only_own_secrets(party, player):
    other = party.invite("Wizard", "mira")
    own = get_sequence(player.perform("rollDice", D20, secret=True))
    hidden = get_sequence(player.perform("resolveHit", HIT, secret=True))
    owner_secret = get_sequence(
        party.game_master.perform("resolveHit", {"character": "belorgt"}, secret=True)
    )
    assert other.get_entries()[hidden]["summary"] == "Fighter rolls in secret."
    assert get_sealed_sequences(party.game_master) == []
    assert get_sealed_sequences(player) == [1, hidden, owner_secret]
    assert (
        get_sealed_sequences(other)
        == get_sealed_sequences(party.viewer)
        == [1, own, hidden, owner_secret]
    )

    party.invite("Fighter", "mira")
    assert own not in get_sealed_sequences(player)
    party.game_master.perform("revokePlayer", {"name": "Fighter"})
    assert own in get_sealed_sequences(party.invite("Fighter", "belorgt"))


def test_hidden_character_actions_are_sealed(party, player):
    party.game_master.perform(
        "resolveHit", {"character": "belorgt", "by": "goblin", "damage": "2d6+37"}
    )
    party.game_master.perform("rollDice", {"notation": "1d20+37", "character": "goblin"})
    party.game_master.perform("rollTrait", {"die": "D8", "modifier": 7, "character": "goblin"})
    party.game_master.perform(
        "resolveAreaHit", {"targets": [{"character": "mira"}], "by": "goblin"}
    )
    party.game_master.perform("resolveHealing", {"character": "mira", "by": "goblin"})
    party.game_master.perform("removeCharacter", {"character": "goblin"})
    assert get_sealed_sequences(player) == [1, 3, 4, 5, 6, 7]
    hit, roll = player.get_entries()[3:5]
    assert re.fullmatch(r"Goblin 3 hits Belorgt: \D+\.", hit["summary"])
    assert [character["id"] for character in hit["characters"]] == ["belorgt"]
    assert roll["summary"] == "The game master rolls for Goblin 3 behind the screen."
    party.verify()


@pytest.mark.parametrize("client", CLIENTS)
def test_unhiding_requires_explicit_false(server, client):
    party = Party(server, client=client)
    party.game_master.perform("setCharacter", GOBLIN)
    stronger = {"id": "goblin", "combatant": {"characterClass": "MONSTER", "level": 9}}
    for character in stronger, stronger | {"hidden": None}:
        party.game_master.perform("setCharacter", character)
        assert party.viewer.get_character("goblin")["combatant"] is None
    party.game_master.perform("setCharacter", stronger | {"hidden": False})
    assert party.viewer.get_character("goblin")["combatant"]["level"] == 9
    assert get_sealed_sequences(party.viewer) == [1, 2, 3]
    party.verify()


def test_seeded_session_rejects_secret(server):
    error = Party(server, seed="s").game_master.expect_error("rollDice", D20, secret=True)
    assert (error["code"], error["field"]) == ("INVALID_INPUT", ["secret"])


def test_reused_name_cannot_probe_secret(party, player):
    player.perform("rollDice", D20, secret=True, requestId="mine")
    party.game_master.perform("revokePlayer", {"name": "Fighter"})
    new_player = party.invite("Fighter", "belorgt")
    right, wrong = (
        new_player.expect_error("rollDice", guess, secret=True, requestId="mine")
        for guess in (D20, {"notation": "1d4"})
    )
    assert right == wrong
    assert right["code"] == "REQUEST_ID_REUSED"


def test_metrics_omit_session_operations(tmp_path):
    with Server(tmp_path) as server:
        for client in send_rest, send_graphql:
            game_master = Party(server, client=client).game_master
            game_master.perform("setCharacter", GOBLIN)
            game_master.perform("hitOdds", {"character": "goblin"})
            game_master.perform("rollTrait", {"die": "D8"}, secret=True)
            game_master.send("rollDice", {"notation": "no dice"}, secret=True)
        server.post_ok("new-caster", powerPoints=10)
        operation_labels = set(re.findall(r'operation="(\w+)"', server.http.get("/metrics").text))
    assert operation_labels == {"openSession", "inSession", "newCaster"}


def test_secret_action_shows_visible_changes(party, player):
    party.game_master.perform(
        "resolveHit", {"character": "belorgt", "hits": 3, "wear": True}, secret=True
    )
    assert player.get_entries()[-1]["characters"] == [party.game_master.get_character("belorgt")]


def test_reveal_applies_to_readers_and_retries(party, player):
    first, second, third = (
        player.perform("resolveHealing", HIT, requestId=f"{n}") for n in ("a", "b", "c")
    )
    reveal = party.game_master.perform("revealEntries", {"sequences": [5, 0, 5]})
    assert reveal["outcome"] == {"sequences": [0, 5], "through": None}
    assert get_sealed_sequences(party.viewer) == [1, 3, 4]
    retried = player.perform("resolveHealing", HIT, requestId="c")
    assert (retried["sealed"], retried["receipt"]["id"]) == (False, third["receipt"]["id"])
    assert retried["receipt"]["token"].startswith(third["receipt"]["token"])
    assert retried["characters"] == third["characters"]
    party.verify()

    party.game_master.perform("revealEntries", {"through": get_sequence(first)})
    party.game_master.perform("revealEntries", {"through": 0})
    assert get_sealed_sequences(party.viewer) == [get_sequence(second)]
    assert player.get_character("goblin")["combatant"] is None
    assert player.perform("resolveHealing", HIT)["sealed"]
    party.verify()


def test_render_cache_separates_owner_and_viewer(party, player):
    party.game_master.perform("revealEntries", {"through": 1})
    query = """subscription ($id: ID!) {
        sessionEntries(id: $id, after: 0) { sealed characters { combatant { wounds } } }
    }"""
    with subscribe_websocket(
        party.server, party.game_master.token, query, id=party.id
    ) as owner_subscription:
        assert read_entries(owner_subscription, 1) == [
            {"sealed": False, "characters": [{"combatant": {"wounds": 0}}]}
        ]
        with subscribe_websocket(
            party.server, party.viewer.token, query, id=party.id
        ) as viewer_subscription:
            assert read_entries(viewer_subscription, 1) == [
                {"sealed": False, "characters": [{"combatant": None}]}
            ]


def test_reveal_is_idempotent(party, player):
    first = party.game_master.perform("revealEntries", {"through": 1}, requestId="a")
    assert party.game_master.perform("revealEntries", {"through": 1}, requestId="a") == first
    error = party.game_master.expect_error("revealEntries", {"sequences": [1]}, requestId="a")
    assert error["code"] == "REQUEST_ID_REUSED"


def test_closed_session_rejects_reveal(party, player):
    party.game_master.perform("closeSession")
    for name, operation_input in (
        ("revealEntries", {"through": 1}),
        ("closeSession", {"reveal": True}),
    ):
        assert party.game_master.expect_error(name, operation_input)["code"] == "SESSION_CLOSED"
    assert get_sealed_sequences(player) == [1]
    party.verify()


def test_visibility_change_is_not_retroactive(party, player):
    player.perform("resolveHit", HIT)
    party.game_master.perform(
        "correctCharacter", {"character": "goblin", "hidden": False, "reason": "Seen"}
    )
    assert player.get_character("goblin") == party.game_master.get_character("goblin")
    player.perform("hitOdds", {"character": "goblin"})
    assert not player.perform("resolveHit", HIT)["sealed"]
    party.game_master.perform(
        "correctCharacter", {"character": "goblin", "hidden": True, "reason": "Fog"}
    )
    assert get_sealed_sequences(player) == [1, 3, 6]
    assert player.get_character("goblin")["combatant"] is None
    party.verify()


def test_hidden_odds_are_owner_only(party, player):
    assisted_scenario = {
        "character": "belorgt",
        "kind": "COMBAT",
        "factors": AXE,
        "assistants": [{"character": "goblin", "factors": AXE}],
    }
    for name, query_input in (
        ("hitOdds", HIT),
        ("healingOdds", HIT),
        ("areaHitOdds", {"targets": [{"character": "mira"}, {"character": "goblin"}]}),
        ("scenarioOdds", assisted_scenario),
    ):
        party.game_master.perform(name, query_input)
        for participant in player, party.viewer:
            assert participant.expect_error(name, query_input)["code"] == "FORBIDDEN"
    player.perform("hitOdds", {"character": "belorgt", "by": "goblin"})


HIDDEN_STATES = [
    {"combatant": GOBLIN["combatant"] | {"wounds": 3}, "adventurer": {"mind": 0}},
    {"combatant": None, "adventurer": {"restPoints": 5}},
    {"combatant": None, "adventurer": None, "caster": {"die": "D4"}},
]


def test_hidden_rejection_cause_is_concealed(party, player):
    assistants = [{"character": "goblin", "factors": AXE}]
    assisted_scenario = {
        "character": "belorgt",
        "kind": "COMBAT",
        "factors": AXE,
        "assistants": assistants,
    }
    responses, causes = [], set()
    for states in HIDDEN_STATES:
        party.game_master.perform("setCharacter", GOBLIN | states)
        for request in ("resolveHit", HIT), ("resolveScenario", assisted_scenario):
            response = player.perform(*request)
            responses.append({key: response[key] for key in response.keys() - {"receipt"}})
            causes.add(party.game_master.expect_error(*request)["code"])
    assert causes == {"OUT_OF_ACTION", "INCAPACITATED", "RESTING", "INVALID_INPUT"}
    assert responses == [responses[0]] * 6
    assert responses[0]["sealed"] and "has no effect" in responses[0]["summary"]


@pytest.mark.parametrize("second", ["nobody", "mira"])
def test_failing_request_reveals_no_state(party, player, second):
    # Without a combatant state, Mira cannot be hit.
    party.game_master.perform("setCharacter", {"id": "mira", "caster": {"die": "D8"}})
    area = {"targets": [{"character": "goblin"}, {"character": second}], "by": "belorgt"}
    responses = []
    for states in {}, *HIDDEN_STATES:
        party.game_master.perform("setCharacter", GOBLIN | states)
        response = player.send("resolveAreaHit", area)
        responses.append({key: response[key] for key in response.keys() - {"receipt"}})
    assert responses == [responses[0]] * 4
    assert responses[0]["errors"][0]["field"] == ["input", "targets", "1", "character"]


def test_invalid_ids_are_explained(party, player):
    """An error about the ids in a request reveals no state."""
    duplicate_targets = [{"character": "goblin"}] * 2
    error = player.expect_error("resolveAreaHit", {"targets": duplicate_targets, "by": "belorgt"})
    assert error["message"] == '"goblin" takes part twice: remove one.'
    misspelled_targets = [{"character": "goblin"}, {"character": "mirra"}]
    error = player.expect_error("resolveAreaHit", {"targets": misspelled_targets, "by": "belorgt"})
    assert error["field"] == ["input", "targets", "1", "character"]
    assert '"mira"' in error["message"]


def test_each_seal_has_new_salt(server):
    digests = set()
    for _ in range(2):
        token = Party(server, seed="s").game_master.perform("setCharacter", GOBLIN)["receipt"][
            "token"
        ]
        digests.update(decode_unverified_claims(token.partition("~")[0] + "~")["_sd"])
    assert len(digests) == 2
