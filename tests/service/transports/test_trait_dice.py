"""Every transport explains how to send a die with a modifier, such as d12+1."""

import json

from typer.testing import CliRunner

from rollproof_service.cli.commands import app
from tests.helpers.servers import get_rest_error

BODY = {"input": {"die": "d12+1"}}
EXPECTED_MESSAGE = (
    "input.die: Expected a die without a modifier, got d12+1."
    " Send it as D12, and add 1 to modifier."
)


def test_rest_suggests_modifier(server):
    for route in ("roll-trait", "trait-odds"):
        response = server.post_rest(route, **BODY)
        assert get_rest_error(response) == (422, "INVALID_INPUT")
        assert response.json()["errors"][0]["message"] == EXPECTED_MESSAGE


def test_cli_suggests_modifier(tmp_path):
    settings = {"ROLLPROOF_DATA_DIR": str(tmp_path)}
    (tmp_path / "roll.json").write_text(json.dumps(BODY))
    result = CliRunner().invoke(app, ["roll-trait", str(tmp_path / "roll.json")], env=settings)
    assert (result.exit_code, result.stderr) == (1, f"INVALID_INPUT: {EXPECTED_MESSAGE}\n")


def test_graphql_enum_describes_modifier(server):
    response = server.post_graphql(
        "mutation ($input: TraitInput!) { rollTrait(input: $input) { summary } }", **BODY
    )
    assert "does not exist in 'TraitDie' enum" in response["errors"][0]["message"]
    enum = server.post_graphql('{ __type(name: "TraitDie") { description } }')["data"]["__type"]
    assert "`modifier`" in enum["description"]
