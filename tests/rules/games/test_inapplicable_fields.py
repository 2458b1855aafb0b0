"""A field that does not apply is accepted if it has one meaning, and is otherwise rejected."""

import pytest

from rollproof import Refusal, SeededDice, validate, verify_receipt
from rollproof.registry.rulebook import BUILT_IN
from tests.clients.python.clients import create_sync_client
from tests.helpers.external_tools import ROOT
from tests.helpers.node_process import NodeProcess

EXTRA = {"die": "D8", "wildCard": False, "wildDie": "D10"}
WOUNDED = {"combatant": {"characterClass": "FIGHTER", "level": 7, "wounds": 1}}
CUSTOM_TRACK = {"customTrack": [{"die": "D8", "target": 4}]}
CLIMB = {"adventurer": {}, "kind": "PHYSICAL", "factors": [{"name": "Rope", "rating": 5}]}
DEFENCE = CLIMB | {"kind": "DEFEND", "adventurer": {"play": 0}}
HIT = WOUNDED | {"damage": "2d6"}

REJECTED = [
    ("rollTrait", EXTRA, "wildDie"),
    ("resolveCast", {"caster": {"die": "D8"}, "cost": 1, "skill": EXTRA}, "wildDie"),
    ("resolveHealing", WOUNDED | {"method": "STEP", "consolation": True}, "consolation"),
    ("resolveHealing", WOUNDED | {"method": "FULL", "hitDice": 2}, "hitDice"),
    ("resolveScenario", CLIMB | {"botchCost": "ALL_COMPLETED"}, "botchCost"),
    ("resolveScenario", CLIMB | {"energyLossOnFailure": 2}, "energyLossOnFailure"),
]
# Each case is an operation, a clean input, and the fields that must not change its result.
ACCEPTED = {
    "riskPlay": ("resolveScenario", DEFENCE, {"riskPlay": True}),
    "energyLossOnFailure": ("resolveScenario", CLIMB, {"energyLossOnFailure": 0}),
    "consolation": ("resolveHealing", WOUNDED | {"method": "STEP"}, {"consolation": False}),
    "hitDice": ("resolveHealing", WOUNDED | {"method": "FULL"}, {"hitDice": 0}),
    "hits": ("resolveHit", HIT, {"hits": 0}),
    "area hits": ("resolveAreaHit", {"targets": [HIT]}, {"targets": [HIT | {"hits": 0}]}),
    "level": (
        "resolveHit",
        {"combatant": CUSTOM_TRACK},
        {"combatant": CUSTOM_TRACK | {"level": 0, "levelBump": 0}},
    ),
}
accepted_cases = pytest.mark.parametrize(
    ("name", "clean_input", "extra_fields"), ACCEPTED.values(), ids=ACCEPTED
)


def get_odds_query(operation):
    [query] = (query for query in BUILT_IN.odds.values() if query.input is operation.input)
    return query


@pytest.fixture(scope="module")
def node(tmp_path_factory):
    package = ROOT / "clients/js"
    source = f"""
        export {{ Client }} from "{(package / "src/index.js").as_uri()}";
        export {{ verifyReceipt }} from "{(package / "verify/index.js").as_uri()}";
    """
    with NodeProcess(tmp_path_factory.mktemp("node"), source.encode()) as process:
        yield process


@pytest.mark.parametrize(("name", "fields", "rejected_field"), REJECTED)
def test_rejected_but_old_receipts_replay(name, fields, rejected_field):
    operation, dice = BUILT_IN.actions[name], SeededDice("idle")
    action = validate(operation.input, fields)
    query = get_odds_query(operation)
    for attempt in (lambda: operation.play(action, dice), lambda: query.ask(action)):
        with pytest.raises(Refusal) as raised:
            attempt()
        assert (raised.value.code, raised.value.field[-1]) == ("INVALID_INPUT", rejected_field)
    assert not dice.rolls
    assert isinstance(operation.earlier[2](action, dice), operation.outcome)


@accepted_cases
def test_result_and_odds_are_unchanged(name, clean_input, extra_fields):
    operation = BUILT_IN.actions[name]
    action = validate(operation.input, clean_input | extra_fields)
    clean_action = validate(operation.input, clean_input)
    assert operation.play(action, SeededDice("s")) == operation.play(clean_action, SeededDice("s"))
    assert get_odds_query(operation).ask(action) == get_odds_query(operation).ask(clean_action)


@pytest.mark.slow
@accepted_cases
def test_clients_and_verifiers_accept_receipt(server, node, name, clean_input, extra_fields):
    operation, fields = BUILT_IN.actions[name], clean_input | extra_fields
    expected = operation.play(validate(operation.input, clean_input), SeededDice("s")).outcome
    request = "new m.Client(a[0])[a[1]](a[2], { dice: { seed: 's' } })"
    js_result = node.run(request, [server.url, name, fields])
    assert js_result["outcome"] == expected.as_output()
    with create_sync_client(server.url) as client:
        python_result = client.play(validate(operation.input, fields), dice={"seed": "s"})
    assert python_result.outcome == expected
    for token in (js_result["receipt"]["token"], python_result.receipt):
        assert verify_receipt(token, server.keys).valid
        assert node.run("m.verifyReceipt(...a)", [token, server.keys.as_jwks()])["valid"]


@pytest.mark.parametrize(
    ("name", "fields", "rejected_field"),
    [
        ("resolveHit", WOUNDED | {"hits": 0}, "hits"),
        ("resolveHit", {"combatant": {"characterClass": "THIEF", "level": 0}}, "level"),
        ("resolveHealing", WOUNDED | {"hitDice": 0}, "hitDice"),
        ("resolveHealing", WOUNDED | {"method": "STEP", "hitDice": 0}, "hitDice"),
    ],
)
def test_zero_is_rejected_where_applicable(name, fields, rejected_field):
    with pytest.raises(Refusal) as raised:
        validate(BUILT_IN.actions[name].input, fields)
    assert (raised.value.code, raised.value.field[-1]) == ("INVALID_INPUT", rejected_field)
