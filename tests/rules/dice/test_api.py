import pytest

from rollproof import verify_receipt
from tests.helpers.graphql_documents import build_document
from tests.helpers.servers import KEY

ROLL = {
    "notation": "{1d8x, 1d6xo}kh[trait] + @mod # <b>Stealth</b>",
    "variables": [{"name": "mod", "value": -2}],
}


def send_rest(server, **arguments):
    return server.post_rest("roll-dice", **arguments).json()


def send_graphql(server, **arguments):
    return server.post_graphql(build_document("rollDice"), **arguments)["data"]["rollDice"]


@pytest.mark.parametrize("send", [send_rest, send_graphql])
def test_physical_dice_receipt_replays(server, send):
    faces, physical_faces = [], iter([7, 6, 2])
    while errors := (payload := send(server, input=ROLL, dice={"faces": faces}))["errors"]:
        assert errors[0]["needs"]["sides"] == (6 if faces else 8)
        faces.append(next(physical_faces))
    assert (payload["outcome"]["total"], payload["outcome"]["label"]) == (6, "<b>Stealth</b>")
    report = verify_receipt(payload["receipt"]["token"], KEY.public)
    assert report.valid, report.problems


@pytest.mark.parametrize("send", [send_rest, send_graphql])
def test_undefined_variable_error(server, send):
    (error,) = send(server, input={"notation": "1d20+@mod"})["errors"]
    assert (error["code"], error["field"]) == ("INVALID_INPUT", ["input", "notation"])
    assert error["message"].startswith('At position 6 of the notation: the variable "mod"')
