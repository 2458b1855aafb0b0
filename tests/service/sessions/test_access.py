"""Which operations each kind of session token permits."""

import json

import pytest

from rollproof.receipts.claims import decode_unverified_claims
from tests.helpers.endpoints import ENDPOINTS
from tests.helpers.servers import build_auth_header, get_rest_error
from tests.helpers.session_driver import EVERY_ACTION, MULE, SCENARIO, SessionDriver

OWNER_ONLY = {
    "set-character": {"id": "wolf"},
    "correct-character": {"character": "mira", "reason": "r", "name": "M"},
    "remove-character": {"character": "goblin"},
    "invite-player": {"name": "new", "characters": [], "operations": ["rollDice"]},
    "revoke-player": {"name": "spare"},
    "reveal-entries": {"through": 0},
    "revert-entry": {"sequence": 1, "reason": "r"},
    "rotate-token": {"role": "VIEWER"},
    "cancel-call": {"call": 0, "reason": "r"},
    "set-turns": {"order": ["mira"]},
    "set-house-rules": None,
    "close-session": None,
    "session-tokens": None,
    "delete-session": None,
}
ACTIONS = {route: action for route, action in EVERY_ACTION if route not in OWNER_ONLY}
PLAYER_OPERATIONS = {
    "register-key": {"publicKey": "11qYAYKxCrfVS_7TyWQHOg7hcvPapiMlrwIaaPcHURo"},
    "add-note": {"text": "Hm."},
    "end-turn": None,
    "throw-dice": {"call": 0},
}
ODDS = {
    "cast-odds": "resolve-cast",
    "recovery-odds": "recover-power",
    "trait-odds": "roll-trait",
    "hit-odds": "resolve-hit",
    "area-hit-odds": "resolve-area-hit",
    "healing-odds": "resolve-healing",
    "scenario-odds": "resolve-scenario",
    "rest-odds": "finish-rest",
    "wake-odds": "wake-up",
    "supply-odds": "use-supply",
    "roll-odds": "roll-dice",
    "adjustment-odds": "adjust-sheet",
    "start-rest-odds": "start-rest",
    "rest-overnight-odds": "rest-overnight",
}
QUERIES = {
    "class-table": {"level": 1},
    "usage-track": {"combatant": {"characterClass": "THIEF", "level": 1}},
}
READS = ["session", "session-entries", "session-throwers", "export", *ODDS, *QUERIES]
OPERATION_NAMES = {endpoint.slug: endpoint.name for endpoint in ENDPOINTS.values()}
ACCESS_ERRORS = ("FORBIDDEN", "SESSION_NOT_FOUND", "UNAUTHENTICATED")
PARTY = ["mira", "belorgt", "goblin", "mule"]

# The error code that each kind of token gets for reads, actions and owner-only operations. None
# means that access is allowed.
EXPECTED = {
    "owner": (None, None, None),
    "player": (None, None, "FORBIDDEN"),
    "player of other characters": (None, "FORBIDDEN", "FORBIDDEN"),
    "viewer": (None, "FORBIDDEN", "FORBIDDEN"),
    "revoked player": ("SESSION_NOT_FOUND",) * 3,
    "viewer whose token was changed": ("SESSION_NOT_FOUND",) * 3,
    "owner whose token was changed": ("SESSION_NOT_FOUND",) * 3,
    "player whose owner's token was changed": ("SESSION_NOT_FOUND",) * 3,
    "owner with a new token": (None, None, None),
    "viewer with a new token": (None, "FORBIDDEN", "FORBIDDEN"),
    "owner of another session": ("SESSION_NOT_FOUND",) * 3,
    "anonymous": ("UNAUTHENTICATED",) * 3,
}


def create_token(kind, driver):
    all_operations = [OPERATION_NAMES[route] for route in ACTIONS]
    driver.roll()  # Entry 1, for the revert.
    driver.perform("set-character", MULE)
    driver.invite("spare")
    player = driver.invite("p", [] if "other" in kind else PARTY, all_operations)
    if kind == "revoked player":
        driver.perform("revoke-player", {"name": "p"})
        assert driver.invite("p", PARTY, all_operations) != player
    tokens_by_kind = {"owner": driver.owner, "viewer": driver.viewer, "anonymous": None}
    if "token" in kind:
        old_token = (tokens_by_kind | {"player": player})[kind.split()[0]]
        new_token = driver.perform(
            "rotate-token", {"role": "VIEWER" if "viewer" in kind else "OWNER"}
        )["token"]
        if kind == "owner with a new token":
            driver.owner = new_token
            driver.invite("spare")
        return new_token if "new" in kind else old_token
    return tokens_by_kind.get(
        kind, player if "player" in kind else SessionDriver(driver.server).owner
    )


def get_access_error(driver, token, route, action=None, **options):
    if route == "export":
        response = driver.server.http.get(
            f"/v1/sessions/{driver.id}/log", headers=build_auth_header(token)
        )
    elif route in QUERIES:
        response = driver.server.post_rest(
            route, token, session={"id": driver.id}, **QUERIES[route]
        )
    elif route.startswith("session"):
        response = driver.server.post_rest(route, token, id=driver.id)
    else:
        action = action or (ACTIONS | OWNER_ONLY | PLAYER_OPERATIONS)[ODDS.get(route, route)]
        body = {"input": action, **options} if action else {}
        body |= {"signature": "A" * 86} if route == "throw-dice" else {}
        response = driver.server.post_rest(route, token, session={"id": driver.id}, **body)
    if response.status_code == 200:
        return None
    code = get_rest_error(response)[1]
    state_errors = ("NOT_INCAPACITATED", "NOT_RESTING", "CALL_NOT_FOUND")
    assert code in (*ACCESS_ERRORS, *state_errors) or "Nobody is up" in response.text, response.text
    return code if code in ACCESS_ERRORS else None


def test_matrix_covers_every_session_endpoint():
    session_routes = {
        endpoint.slug
        for endpoint in ENDPOINTS.values()
        if {"session", "id"} & {*endpoint.arguments.model_fields}
    }
    assert session_routes | {"export"} == {*READS, *ACTIONS, *OWNER_ONLY, *PLAYER_OPERATIONS}


@pytest.mark.slow
@pytest.mark.parametrize("kind", EXPECTED)
def test_token_permissions(driver, kind):
    token = create_token(kind, driver)
    for routes, expected in zip((READS, ACTIONS, OWNER_ONLY), EXPECTED[kind], strict=True):
        actual = {route: get_access_error(driver, token, route) for route in routes}
        assert actual == dict.fromkeys(routes, expected)


@pytest.mark.parametrize("kind", EXPECTED)
def test_token_permissions_for_player_operations(driver, kind):
    token, expected = (
        create_token(kind, driver),
        EXPECTED["player" if "other ch" in kind else kind][1],
    )
    actual = {route: get_access_error(driver, token, route) for route in PLAYER_OPERATIONS}
    assert actual == dict.fromkeys(PLAYER_OPERATIONS, expected)


@pytest.mark.parametrize("kind", EXPECTED)
def test_token_permissions_for_secret_actions(driver, kind):
    token = create_token(kind, driver)
    actual = {route: get_access_error(driver, token, route, secret=True) for route in ACTIONS}
    assert actual == dict.fromkeys(ACTIONS, EXPECTED[kind][1])


ACTIONS_ON_OTHERS = {
    "resolve-hit": {"character": "goblin", "by": "belorgt"},
    "resolve-area-hit": {"targets": [{"character": "goblin"}], "by": "belorgt"},
    "resolve-healing": {"character": "goblin", "by": "belorgt"},
    "resolve-scenario": SCENARIO,
}


@pytest.mark.parametrize("hidden", [False, True])
@pytest.mark.parametrize("targets_anyone", [False, True])
def test_player_actions_on_other_characters(driver, targets_anyone, hidden):
    """`targetsAnyone` covers targets and assistants, but not the actor or hidden odds."""
    driver.perform("set-character", MULE)
    for character_id in ("mira", "goblin", "mule"):
        driver.perform(
            "correct-character", {"character": character_id, "reason": "r", "hidden": hidden}
        )
    all_operations = [OPERATION_NAMES[route] for route in ACTIONS]
    player = driver.invite("p", ["belorgt"], all_operations, targetsAnyone=targets_anyone)

    def get_access_errors(actions):
        return {
            route: get_access_error(driver, player, route, action_input)
            for route, action_input in actions.items()
        }

    assert get_access_errors(ACTIONS_ON_OTHERS) == dict.fromkeys(
        ACTIONS_ON_OTHERS, None if targets_anyone else "FORBIDDEN"
    )
    odds = {
        route: ACTIONS_ON_OTHERS[action]
        for route, action in ODDS.items()
        if action in ACTIONS_ON_OTHERS
    }
    assert get_access_errors(odds) == dict.fromkeys(odds, "FORBIDDEN" if hidden else None)
    actions_as_others = {
        route: action for route, action in ACTIONS.items() if route not in ACTIONS_ON_OTHERS
    } | {
        "resolve-hit": {"character": "belorgt", "by": "goblin"},
        "resolve-area-hit": {"targets": [{"character": "goblin"}]},
        "resolve-healing": {"character": "goblin"},
        "resolve-scenario": SCENARIO | {"character": "mira", "assistants": []},
    }
    assert get_access_errors(actions_as_others) == dict.fromkeys(ACTIONS, "FORBIDDEN")


def test_player_is_limited_to_invitation(driver):
    player = driver.invite("p", ["belorgt"], ["resolveScenario"])
    response = driver.send("rest-overnight", {"character": "belorgt"}, token=player)
    assert get_rest_error(response)[0] == 403
    response = driver.send("resolve-scenario", SCENARIO, token=player)
    assert response.json()["errors"][0]["field"] == ["input", "assistants", "0", "character"]
    assert driver.invite("p", ["belorgt", "mira"], ["resolveScenario"]) == player
    assert driver.send("resolve-scenario", SCENARIO, token=player).status_code == 200


def test_supplied_dice_permissions(driver, servers):
    roll, faces = ("roll-dice", {"notation": "d6"}), {"faces": [6]}
    assert get_rest_error(driver.send(*roll, dice=faces)) == (403, "FORBIDDEN")
    assert get_rest_error(driver.send(*roll, dice={"seed": "s"})) == (403, "FORBIDDEN")
    faces_session = SessionDriver(servers[0], allowFaces=True)
    player = faces_session.invite(operations=["rollDice"])
    assert get_rest_error(faces_session.send(*roll, dice=faces, token=player)) == (403, "FORBIDDEN")
    assert faces_session.perform(*roll, dice=faces)["outcome"]["total"] == 6
    invitation = {"operations": ["rollDice"], "faces": True}
    assert faces_session.invite(**invitation) == player
    assert faces_session.perform(*roll, dice=faces, token=player)["outcome"]["total"] == 6
    other_player = driver.invite(operations=["rollDice"])
    assert get_rest_error(driver.send(*roll, dice=faces, token=other_player))[0] == 403


@pytest.mark.parametrize("wrong_id", ["0" * 32, "{a}:b", "*"])
def test_wrong_token_matches_wrong_id(driver, wrong_id):
    wrong_token = driver.server.post_rest("session", "x" * 40, id=driver.id)
    assert (
        wrong_token.json() == driver.server.post_rest("session", driver.owner, id=wrong_id).json()
    )


def test_seeds_and_tokens_do_not_leak(driver, store, servers):
    player = driver.invite()
    driver.roll(requestId="a")
    replies = [
        driver.send("resolve-cast", {"character": "mira", "cost": 99}).text,
        driver.send("roll-dice", {"notation": "d6"}, expect=0).text,
        driver.send("roll-dice", {"notation": "d6"}, requestId="a").text,
        driver.server.post_rest("session-entries", driver.owner, id=driver.id).text,
        json.dumps(
            [driver.get_state(), driver.opened, *map(decode_unverified_claims, driver.export_log())]
        ),
    ]
    stored = store.read_raw_bytes()
    seed = decode_unverified_claims(driver.roll()["receipt"]["token"])["dice"]["serverSeed"]
    logs = servers[0].log + servers[1].log
    assert seed.encode() in stored
    assert seed not in "".join(replies) + logs
    receipts = json.dumps([*map(decode_unverified_claims, driver.export_log())])
    for token in (driver.owner, driver.viewer, player):
        assert token.encode() not in stored
        assert token not in logs + receipts
