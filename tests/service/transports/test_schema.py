"""The GraphQL schema and the OpenAPI document."""

import json

import pytest
from graphql import is_enum_type, is_specified_scalar_type, is_union_type

from rollproof import Action, Dice, Model, Operation, Rulebook, RuleSystem
from rollproof.registry.rulebook import BUILT_IN, SESSIONS
from rollproof_service.transports.rest.openapi import build_openapi_document
from tests.helpers.endpoints import ENDPOINTS
from tests.helpers.endpoints import SCHEMA as SERVED_SCHEMA
from tests.helpers.external_tools import ROOT
from tests.helpers.graphql_documents import ROOT_FIELDS, SCHEMA
from tests.helpers.servers import Server
from tests.helpers.session_driver import SessionDriver
from tests.helpers.signing_device import SigningDevice


def test_committed_schema_is_current():
    committed = (ROOT / "schema.graphql").read_text("utf-8")
    assert committed == SERVED_SCHEMA.as_str() + "\n", "run: rollproof schema > schema.graphql"


def test_every_schema_element_is_described():
    elements = {}
    for name, graphql_type in SCHEMA.type_map.items():
        if not name.startswith("__") and not is_specified_scalar_type(graphql_type):
            elements[name] = graphql_type
            fields = (
                {}
                if is_enum_type(graphql_type) or is_union_type(graphql_type)
                else graphql_type.fields
            )
            for field_name, field in fields.items():
                elements[name, field_name] = field
                elements |= {
                    (name, field_name, argument_name): argument
                    for argument_name, argument in getattr(field, "args", {}).items()
                }
    assert [
        name for name, element in elements.items() if not (element.description or "").strip(" (")
    ] == []


def test_operations_with_optional_input():
    inputs = {
        name: field.args["input"] for name, field in ROOT_FIELDS.items() if "input" in field.args
    }
    optional = [name for name, argument in inputs.items() if "!" not in str(argument.type)]
    assert optional == ["closeSession", "endTurn", "setHouseRules"]


def test_openapi_lists_every_endpoint(server):
    document = server.http.get("/openapi.json").json()
    assert document["openapi"] == "3.1.0"
    assert {f"/v1/{endpoint.slug}" for endpoint in ENDPOINTS.values()} < set(document["paths"])
    schemas = document["components"]["schemas"]
    assert "enum" not in schemas["ErrorCode"] | schemas["RollPurpose"]
    assert (schemas["CasterInput"]["required"], len(schemas["Caster"]["required"])) == (["die"], 4)


def get_operations_by_tag(document):
    groups = {tag["name"]: set() for tag in document["tags"]}
    for path in document["paths"].values():
        for operation in path.values():
            [tag] = operation["tags"]
            groups[tag].add(operation["operationId"])
    return groups


def test_openapi_groups_by_game(server):
    groups = get_operations_by_tag(server.http.get("/openapi.json").json())
    games = [system for system in BUILT_IN.systems.values() if system is not SESSIONS]
    titles = [game.title or game.id.title() for game in games]
    assert list(groups) == [*titles, "Sessions", "General"]
    for title, game in zip(titles, games, strict=True):
        names = {operation.name for operation in (*game.actions, *game.odds, *game.look_ups)}
        assert groups[title] - BUILT_IN.derived.keys() == names
    assert groups["Power Die"] >= {"resolveCast", "castOdds", "newCaster"}
    assert groups["Sessions"] >= {"openSession", "throwDice", "sessionEntries", "exportLog"}
    assert groups["General"] == {"commitment", "ruleSystems", "verifyReceipt"}
    assert not (groups["Sessions"] & BUILT_IN.odds.keys())


class FlipOutcome(Model):
    """The result of a coin flip."""

    heads: bool
    """Whether it landed on heads."""


class FlipInput(Model, Action[FlipOutcome]):
    """A coin flip."""

    @property
    def most_dice(self) -> int:
        return 0


def flip_coin(action: FlipInput, dice: Dice) -> FlipOutcome:
    """Flip a coin."""
    return FlipOutcome(heads=True)


def test_openapi_groups_untitled_plugin():
    flip = Operation("flipCoin", FlipInput, FlipOutcome, flip_coin, lambda *_: "Heads.")
    rulebook = Rulebook(
        RuleSystem(id="coin", actions=[flip], examples={"flipCoin": {}}), RuleSystem(id="empty")
    )
    groups = get_operations_by_tag(json.loads(build_openapi_document(rulebook)))
    assert list(groups)[-3:] == ["Coin", "Sessions", "General"]
    assert groups["Coin"] == {"flipCoin", "flipCoinOdds"}


@pytest.fixture
def admin_server(tmp_path):
    with Server(tmp_path, admin_keys="vtt:secret") as running:
        yield running


@pytest.mark.slow
def test_openapi_examples_succeed(admin_server):
    server = admin_server
    paths = server.http.get("/openapi.json").json()["paths"]
    examples = {}
    for route, path in paths.items():
        if "post" in path:
            content = path["post"]["requestBody"]["content"]["application/json"]
            examples[route.removeprefix("/v1/")] = json.dumps(content["example"])
    driver = SessionDriver(server, **json.loads(examples["open-session"])["input"])
    driver.roll()  # To revert.
    device = SigningDevice.create_player(driver)
    for route in ("close-session", "delete-session", "sessions"):  # These must run last.
        examples[route] = examples.pop(route)
    for route, example in examples.items():
        body = json.loads(example.replace("SESSION_ID", driver.id))
        token = device.token if route == "throw-dice" else driver.owner
        if route in ("cancel-call", "throw-dice"):  # These need a pending call.
            throw_arguments = device.build_throw_arguments(device.receive_call())
            body["input"] |= throw_arguments["input"]
            body |= {name: throw_arguments[name] for name in body.keys() & {"signature"}}
        if route == "sessions":
            server.http.headers["X-API-Key"] = "secret"
        assert server.post_rest(route, token, **body).status_code == 200, route
