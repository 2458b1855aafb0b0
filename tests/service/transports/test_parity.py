"""REST and GraphQL return the same results for the same requests."""

from hashlib import sha256
from uuid import uuid4

import jwt
import pytest

from rollproof import verify_receipt
from rollproof.receipts.claims import decode_unverified_claims
from tests.helpers.cases import check_payload, get_route, load_cases, parametrize_cases
from tests.helpers.graphql_documents import build_document
from tests.helpers.servers import OTHER_KEY, Server, get_rest_error

RULES = load_cases("rules")
ROLL = {"notation": "20d1000"}
FIGHTER = {"characterClass": "FIGHTER", "level": 7}


@parametrize_cases(RULES)
def test_case_over_rest(server, case):
    body = {"input": case["input"], "dice": {"faces": case["faces"]}}
    response = server.post_rest(get_route(case["operation"]), **body)
    assert response.status_code == (422 if "error" in case else 200)
    check_payload(case, response.json())


@parametrize_cases(RULES)
def test_case_over_graphql(server, case):
    name = case["operation"]
    result = server.post_graphql(
        build_document(name), input=case["input"], dice={"faces": case["faces"]}
    )
    payload = result["data"][name]
    check_payload(case, payload)
    if "error" in case:
        empty = {"rolls": [], "characters": [], "sealed": False, "errors": []}
        assert payload | {"errors": []} == dict.fromkeys(payload) | empty
    else:
        assert verify_receipt(payload["receipt"]["token"], server.keys).valid


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("newCaster", {"powerPoints": 15}),
        ("newMonster", {"hitDice": "26*", "damage": "1d6 claw (x2), 2d6 bite or breath"}),
        ("usageTrack", {"combatant": FIGHTER}),
        ("classTable", {"characterClass": "THIEF", "level": 3}),
        ("commitment", {"requestIdHash": "ab" * 32}),
        ("verifyReceipt", {"token": load_cases("receipts")["cases"][0]["token"]}),
        ("castOdds", {"input": {"caster": {"die": "D6"}, "cost": 2, "skill": {"die": "D8"}}}),
        ("recoveryOdds", {"input": {"caster": {"die": "SPENT"}, "minutes": 200}}),
        ("hitOdds", {"input": {"combatant": FIGHTER, "hits": 4}}),
        ("areaHitOdds", {"input": {"targets": [{"combatant": FIGHTER}]}}),
        ("healingOdds", {"input": {"combatant": FIGHTER | {"wounds": 2}}}),
        (
            "scenarioOdds",
            {"input": {"adventurer": {}, "kind": "MAGIC", "factors": [{"name": "f"}]}},
        ),
        ("restOdds", {"input": {"adventurer": {"energy": 9, "restPoints": 5}}}),
        ("wakeOdds", {"input": {"adventurer": {"mind": 0}}}),
        ("rollOdds", {"input": {"notation": "100d6"}}),
    ],
)
def test_query_results_match(server, name, arguments):
    result = server.post_ok(get_route(name), **arguments)
    assert server.post_graphql(build_document(name), **arguments) == {"data": {name: result}}


def test_rejected_query_is_graphql_error(server):
    result = server.post_graphql(
        "{ castOdds(input: {caster: {die: SPENT}, cost: 1}) { __typename } }"
    )
    assert result["errors"][0]["extensions"] == {
        "code": "BAD_USER_INPUT",
        "reason": "NO_POWER_DIE",
        "field": ["input", "caster", "die"],
    }


def test_oversized_odds_name_the_field(server):
    response = server.post_rest("roll-odds", input={"notation": "1000d1000"})
    assert get_rest_error(response) == (422, "LIMIT_EXCEEDED")
    assert response.json()["errors"][0]["field"] == ["input", "notation"]


def test_stateless_action_requires_state(server):
    error = server.post_rest("resolve-area-hit", input={"targets": [{"character": "x"}]}).json()[
        "errors"
    ]
    assert error[0]["field"] == ["input", "targets", "0", "combatant"]


def test_pyjwt_verifies_receipt_with_jwks(server):
    payload = server.post_ok("resolve-hit", input={"combatant": FIGHTER, "damage": "2d6"})
    token = payload["receipt"]["token"]
    keys = jwt.PyJWKSet.from_dict(server.http.get("/.well-known/jwks.json").json())
    header = jwt.get_unverified_header(token)
    claims = jwt.decode(token, keys[header["kid"]], algorithms=["EdDSA"])
    assert (header["typ"], payload["receipt"]["id"]) == (
        "rollproof+jws",
        sha256(token.encode()).hexdigest(),
    )
    assert list(claims) == ["v", "rules", "iat", "operation", "input", "dice", "rolls", "outcome"]
    claims["outcome"]["combatant"] |= {"className": None, "row": None}  # Later fields, unused.
    assert (claims["outcome"], claims["rolls"]) == (payload["outcome"], payload["rolls"])
    assert "hits" not in claims["input"]


def test_receipt_includes_defaults(server):
    token = server.post_ok("resolve-hit", input={"combatant": FIGHTER, "hits": None})["receipt"][
        "token"
    ]
    claimed_input = decode_unverified_claims(token)["input"]
    assert (
        claimed_input["hits"],
        claimed_input["wear"],
        claimed_input["combatant"]["maxConPoints"],
    ) == (1, False, 0)


def test_receipt_matches_commitment(server):
    request_id = str(uuid4())
    commitment = server.post_ok(
        "commitment", requestIdHash=sha256(request_id.encode()).hexdigest().upper()
    )
    token = server.post_ok("roll-dice", input=ROLL, requestId=request_id)["receipt"]["token"]
    assert server.post_ok(
        "verify-receipt", token=token, commitment=commitment, requestId=request_id
    )["valid"]
    assert get_rest_error(server.post_rest("commitment", requestIdHash=request_id)) == (
        422,
        "INVALID_INPUT",
    )


@pytest.mark.slow
def test_request_id_determines_dice(server, tmp_path):
    request_id, new_key = str(uuid4()), OTHER_KEY.as_pem().decode()

    def get_rolls(target_server, key=""):
        headers = {"Idempotency-Key": request_id, "X-API-Key": key}
        return target_server.http.post(
            "/v1/roll-dice", json={"input": ROLL}, headers=headers
        ).json()["rolls"]

    shared_settings = {"dice_secret": "s" * 32, "api_keys": "a:one, a:two, b:three"}
    with (
        Server(tmp_path) as replica,
        Server(tmp_path, **shared_settings) as before,
        Server(tmp_path, **shared_settings, signing_key=new_key) as after,
    ):
        assert (
            get_rolls(replica)
            == server.post_ok("roll-dice", input=ROLL, requestId=request_id)["rolls"]
        )
        assert get_rolls(before, "one") == get_rolls(after, "two") != get_rolls(after, "three")
    assert (
        server.post_ok("roll-dice", input=ROLL)["rolls"]
        != server.post_ok("roll-dice", input=ROLL)["rolls"]
    )


def test_request_id_validation(server):
    assert get_rest_error(server.post_rest("roll-dice", input=ROLL, requestId="turn-1")) == (
        422,
        "INVALID_INPUT",
    )
    body = {"input": ROLL, "requestId": "a" * 16}
    for key, status in (('"' + "a" * 16 + '"', 200), ("b" * 16, 422)):
        response = server.http.post("/v1/roll-dice", json=body, headers={"Idempotency-Key": key})
        assert response.status_code == status


def test_get_rejects_mutations(server):
    assert server.http.get("/v1/roll-dice").status_code == 405
    mutation = 'mutation { rollDice(input: {notation: "d6"}) { summary } }'
    assert server.http.get("/graphql", params={"query": mutation}).status_code == 405


def test_unknown_route_suggests_closest(server):
    response = server.post_rest("resolveHit")
    assert (response.status_code, "/v1/resolve-hit" in response.text) == (404, True)


@pytest.mark.parametrize("duplicate", ["assistants", "lead and assistant"])
def test_stateless_duplicate_participant_is_rejected(server, duplicate):
    mira = {"character": "Mira", "adventurer": {}, "factors": [{"name": "Rope"}]}
    lead, assistants = ("Ann", [mira, mira]) if duplicate == "assistants" else ("Mira", [mira])
    scenario = mira | {"character": lead, "kind": "PHYSICAL", "assistants": assistants}
    [error] = server.post_rest("resolve-scenario", input=scenario).json()["errors"]
    assert error["message"].startswith('"Mira" takes part twice')
    assert error["field"] == ["input", "assistants", str(len(assistants) - 1), "character"]
