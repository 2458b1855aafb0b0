"""Session operations over the API: actions, retries, dice sources and paging."""

from hashlib import sha256
from secrets import token_hex

import pytest

from rollproof import ACTIONS, RollPurpose, SeededDice, verify_receipt
from rollproof.receipts.claims import decode_unverified_claims
from rollproof.sessions.management import SESSION_OPERATIONS
from tests.helpers.graphql_documents import build_document
from tests.helpers.servers import get_rest_error
from tests.helpers.session_driver import EVERY_ACTION, PARTY, SCENARIO, SessionDriver
from tests.helpers.signing_device import play_with_throws

CAST = {"character": "mira", "cost": 13}


def get_character(driver, character_id):
    return next(
        character_state
        for character_state in driver.get_state()["characters"]
        if character_state["id"] == character_id
    )


def test_log_with_every_entry_kind_verifies(driver):
    driver.play_every_operation()
    play_with_throws(driver)
    # The ogre is hidden and has no sheet, so the rejection is logged as a refuseAction entry.
    player = driver.invite("Attacker", ["mira"], ["adjustSheet"], targetsAnyone=True)
    damage = {"character": "ogre", "by": "mira", "name": "hp", "notation": "-1d8"}
    rejection = driver.perform("adjust-sheet", damage, token=player)
    driver.perform("reveal-entries", {"sequences": [rejection["receipt"]["sequence"]]})
    closing = driver.perform("close-session", {"reason": "Dawn"})
    driver.verify_log(holds=[closing["receipt"]["token"]])
    assert {decode_unverified_claims(token)["operation"] for token in driver.export_log()} == {
        *ACTIONS,
        *SESSION_OPERATIONS.keys() - {"renewSeed"},  # Only the server writes that entry.
    }
    assert [character_state["id"] for character_state in driver.get_state()["characters"]] == [
        "mira",
        "belorgt",
        "wolf",
        "mule",
        "ogre",
    ]
    assert get_rest_error(driver.send("resolve-cast", CAST)) == (409, "SESSION_CLOSED")


def test_every_action_works_over_graphql(servers):
    by_rest, by_graphql = (
        SessionDriver(servers[0], seed="twins"),
        SessionDriver(servers[0], seed="twins"),
    )
    for route, action in EVERY_ACTION:
        first_word, *other_words = route.split("-")
        name = first_word + "".join(map(str.title, other_words))
        session = {"id": by_graphql.id}
        response = servers[1].post_graphql(
            build_document(name), by_graphql.owner, input=action, session=session
        )
        assert response["data"][name] | {"receipt": 0} == by_rest.perform(route, action) | {
            "receipt": 0
        }


def test_action_updates_all_participants(driver, servers):
    payload = driver.perform("resolve-scenario", SCENARIO, via=servers[1])
    outcome = payload["outcome"]
    assert get_character(driver, "belorgt")["adventurer"] == outcome["adventurer"]
    assert get_character(driver, "mira")["adventurer"] == outcome["assistants"][0]["adventurer"]
    assert payload["summary"].startswith("Belorgt fights")
    assistant = decode_unverified_claims(payload["receipt"]["token"])["input"]["assistants"][0]
    assert (assistant["character"], assistant["adventurer"]["mind"]) == ("mira", 100)


def test_replica_never_uses_stale_state(driver, servers):
    driver.perform("resolve-cast", {"character": "mira", "cost": 99, "lastGasp": True})
    driver.perform("set-character", PARTY[0], via=servers[1])
    assert driver.perform("resolve-cast", CAST)["outcome"]["overflowSteps"] == 1
    driver.perform(
        "resolve-cast", {"character": "mira", "cost": 99, "lastGasp": True}, via=servers[1]
    )
    assert get_rest_error(driver.send("resolve-cast", CAST)) == (422, "NO_POWER_DIE")


def test_roll_matches_earlier_commitment(driver):
    before = driver.get_state()
    token = driver.roll(requestId="unguessable", expect=before["sequence"])["receipt"]["token"]
    expected = {"commitment": before["nextCommitment"], "request_id": "unguessable"}
    assert verify_receipt(token, driver.server.keys, session_id=driver.id, **expected).valid
    assert get_rest_error(driver.send("resolve-cast", CAST, expect=0)) == (409, "STALE_SEQUENCE")


def test_retry_precedes_other_checks(driver, servers):
    first = driver.perform("resolve-cast", CAST, requestId="a", expect=0)
    assert driver.perform("resolve-cast", CAST, requestId="a", expect=0) == first
    driver.perform("remove-character", {"character": "mira"})
    driver.perform("close-session")
    equivalent_input = {"character": "mira", "cost": "13", "last_gasp": False}
    assert (
        driver.perform("resolve-cast", equivalent_input, requestId="a", expect=0, via=servers[1])
        == first
    )
    other = driver.send("resolve-cast", CAST | {"cost": 1}, requestId="a", expect=0)
    assert get_rest_error(other) == (409, "REQUEST_ID_REUSED")
    assert driver.get_state()["sequence"] == 3


def test_request_ids_are_per_actor(driver):
    assert get_rest_error(driver.send("resolve-cast", CAST | {"cost": 99}, requestId="a"))[0] == 422
    owner_result = driver.perform("resolve-cast", CAST, requestId="a")
    player_result = driver.perform("resolve-cast", CAST, requestId="a", token=driver.invite())
    assert (owner_result["receipt"]["sequence"], player_result["receipt"]["sequence"]) == (1, 3)


def test_reused_id_with_huge_number(driver):
    driver.roll(requestId="a")
    response = driver.send("roll-dice", {"notation": "d6"}, requestId="a", dice={"faces": [2**70]})
    assert get_rest_error(response) == (409, "REQUEST_ID_REUSED")


def test_opening_is_idempotent(servers):
    token = token_hex(32)
    first, retried = (SessionDriver(server, ownerToken=token) for server in servers)
    assert first.opened == retried.opened
    assert first.invite() == retried.invite()
    other = servers[1].post_rest("open-session", input={"ownerToken": token})
    assert get_rest_error(other) == (409, "REQUEST_ID_REUSED")
    assert (
        get_rest_error(servers[0].post_rest("open-session", input={"ownerToken": "short"}))[0]
        == 422
    )


def test_deleted_session_cannot_reopen(driver, servers):
    driver.roll()
    assert get_rest_error(driver.send("delete-session", expect=0)) == (409, "STALE_SEQUENCE")
    assert driver.perform("delete-session", via=servers[1]) == {"deleted": driver.id, "errors": []}
    assert get_rest_error(driver.send("resolve-cast", CAST)) == (404, "SESSION_NOT_FOUND")
    retried = servers[0].post_rest(
        "open-session", input={"characters": PARTY, "ownerToken": driver.owner}
    )
    assert get_rest_error(retried) == (409, "SESSION_CLOSED")


def test_seeded_session_uses_seed_and_sequence(servers):
    driver = SessionDriver(servers[0], seed="x" * 256)
    for sequence in (1, 2):
        expected = SeededDice(f"{'x' * 256}/{sequence}").roll(20, RollPurpose.DICE)
        assert driver.roll()["outcome"]["total"] == expected
    total = driver.roll(dice={"seed": "own"})["outcome"]["total"]
    assert total == SeededDice("own").roll(20, RollPurpose.DICE)
    assert driver.get_state()["nextCommitment"] is None
    driver.verify_log()


def test_faces_consume_server_seed(servers):
    driver = SessionDriver(servers[0], allowFaces=True)
    commitment = driver.get_state()["nextCommitment"]
    dice = decode_unverified_claims(driver.roll(dice={"faces": [20]})["receipt"]["token"])["dice"]
    assert (dice["source"], sha256(bytes.fromhex(dice["serverSeed"])).hexdigest()) == (
        "FACES",
        commitment,
    )


def test_correction_changes_only_specified_fields(driver):
    before = get_character(driver, "belorgt")
    change = {"character": "belorgt", "reason": "Level drain", "combatant": {"level": 5}}
    assert "Level drain" in driver.perform("correct-character", change)["summary"]
    assert get_character(driver, "belorgt") == before | {
        "combatant": before["combatant"] | {"level": 5}
    }
    invalid_response = driver.send("correct-character", change | {"combatant": {"wounds": 4}})
    assert invalid_response.json()["errors"][0]["field"] == ["input", "combatant", "wounds"]


@pytest.mark.parametrize(
    ("route", "action", "code", "message_part"),
    [
        ("resolve-cast", CAST | {"character": "Mira"}, "CHARACTER_NOT_FOUND", 'ids: "mira"'),
        ("resolve-cast", CAST | {"caster": {"die": "D12"}}, "INVALID_INPUT", "omit caster"),
        ("resolve-cast", {"cost": 1}, "INVALID_INPUT", "input.character"),
        ("resolve-cast", CAST | {"character": "goblin"}, "INVALID_INPUT", "has no caster"),
        ("resolve-scenario", SCENARIO | {"character": "mira"}, "INVALID_INPUT", "twice"),
        ("resolve-area-hit", {"targets": [{"character": "goblin"}] * 2}, "INVALID_INPUT", "twice"),
        ("roll-dice", {"notation": "d6", "character": "x"}, "CHARACTER_NOT_FOUND", '"x"'),
        ("correct-character", {"character": "mira", "reason": "r"}, "INVALID_INPUT", "a field"),
        ("revoke-player", {"name": "x"}, "INVALID_INPUT", "no player"),
        (
            "invite-player",
            {"name": "Owner", "characters": [], "operations": ["wakeUp"]},
            "INVALID_INPUT",
            "another name",
        ),
        (
            "invite-player",
            {"name": "x", "characters": [], "operations": ["closeSession"]},
            "INVALID_INPUT",
            "not an action",
        ),
    ],
)
def test_invalid_operation_changes_nothing(driver, route, action, code, message_part):
    error = driver.send(route, action).json()["errors"][0]
    assert error["code"] == code
    assert message_part in error["message"]
    assert driver.server.post_ok("session", driver.owner, id=driver.id) == driver.opened["session"]


def test_odds_for_stored_character(driver):
    stored = driver.perform("hit-odds", {"character": "belorgt", "hits": 6}, token=driver.viewer)
    assert stored == driver.server.post_ok(
        "hit-odds", input={"combatant": PARTY[1]["combatant"], "hits": 6}
    )
    assert driver.get_state()["sequence"] == 0


def test_odds_and_action_errors_match(driver):
    unaffordable_cast = CAST | {"cost": 99}
    assert (
        driver.send("cast-odds", unaffordable_cast).json()
        == driver.send("resolve-cast", unaffordable_cast).json()
    )


def test_entry_pagination(driver):
    results = [
        driver.perform("resolve-cast", {"character": "mira", "cost": 0}, requestId=f"{index}")
        for index in range(40)
    ]

    def get_page(**arguments):
        return driver.server.post_ok("session-entries", driver.viewer, id=driver.id, **arguments)

    assert [entry["sequence"] for entry in get_page()] == list(range(41))
    assert (get_page(after=40), get_page(after=99)) == ([], [])
    (entry,) = get_page(after=6, first=1)
    assert all(entry[key] == results[6][key] for key in ("outcome", "rolls", "summary", "receipt"))
    assert (entry["actor"], entry["requestId"]) == ("owner", "6")
    assert entry["characters"] == [get_character(driver, "mira")]


def test_page_size_limit_excludes_export(driver):
    for _ in range(20):
        driver.perform("roll-dice", {"notation": "1000d1000"})
    page = driver.server.post_ok("session-entries", driver.viewer, id=driver.id)
    assert 1024**2 < sum(len(entry["receipt"]["token"]) for entry in page) <= 2 * 1024**2
    assert len(page) < len(driver.export_log()) == 21


@pytest.mark.slow
def test_largest_session_allows_reads_and_retries(servers):
    ids = [f"{number:🎲>100}" for number in range(200)]
    driver = SessionDriver(servers[0], characters=[{"id": character_id} for character_id in ids])
    for number in range(100):
        driver.invite(f"{number}", ids[:50])
    extra = {"name": "one more", "characters": [], "operations": ["rollDice"]}
    assert get_rest_error(driver.send("invite-player", extra)) == (422, "LIMIT_EXCEEDED")
    roll = "roll-dice", {"notation": "1000d1000"}
    assert driver.perform(*roll, requestId="a") == driver.perform(
        *roll, requestId="a", via=servers[1]
    )
    assert len(driver.get_state()["players"]) == 100


def test_character_count_limit(servers):
    driver = SessionDriver(
        servers[0], characters=[{"id": f"{{{index}}}:x"} for index in range(200)]
    )
    assert get_rest_error(driver.send("set-character", {"id": "one more"})) == (
        422,
        "LIMIT_EXCEEDED",
    )
    driver.perform("set-character", {"id": "{7}:x", "name": "<script>"}, via=servers[1])
    assert driver.get_state()["characters"][7]["name"] == "<script>"
