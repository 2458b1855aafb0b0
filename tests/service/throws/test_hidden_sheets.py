"""A player's `adjustSheet` does not reveal which values a hidden character has."""

import pytest

from rollproof import verify_receipt
from rollproof.receipts.claims import decode_unverified_claims
from tests.helpers.replicas import run_on_two_replicas
from tests.helpers.servers import KEY
from tests.helpers.stores import run_store

BRYN = {"id": "bryn", "name": "Bryn", "sheet": {"dex": 3}}
GOBLIN = {"id": "goblin", "name": "Gob", "hidden": True}
SHEETS = [{"legendary": 1}, {"hp": 7}, None]
INVITATION = {"name": "Ada", "characters": ["bryn"], "operations": ["adjustSheet"]}


async def observe_adjustment(replica, sheet, notation):
    """Return what the player sees, without the random values, and the owner's operation name."""
    opened = await replica.call("openSession", None, input={"characters": [BRYN]})
    owner, session = opened["ownerToken"], {"id": opened["session"]["id"]}
    await replica.call("setCharacter", owner, session=session, input=GOBLIN | {"sheet": sheet})
    invitation = INVITATION | {"targetsAnyone": True}
    player = (await replica.call("invitePlayer", owner, session=session, input=invitation))["token"]
    adjustment = {"character": "goblin", "by": "bryn", "name": "legendary", "notation": notation}
    response = await replica.call("adjustSheet", player, session=session, input=adjustment)
    cost = replica.consumed_budget
    token = response.pop("receipt")["token"]
    claims = decode_unverified_claims(token)
    for random_claim in ("iat", "session", "_sd"):
        del claims[random_claim]
    *_, entry = await replica.call("sessionEntries", player, id=session["id"])
    assert entry.pop("receipt")["token"] == token
    del entry["at"]
    *_, owner_entry = await replica.call("sessionEntries", owner, id=session["id"])
    assert verify_receipt(owner_entry["receipt"]["token"], KEY.public).summary
    return [response, entry, claims, len(token), cost], owner_entry["operation"]


@pytest.mark.parametrize("notation", ["0", "-(100d6+@dex)"])
def test_hidden_value_names_stay_secret(tmp_path, notation):
    async def run_scenario(replica, _):
        return [await observe_adjustment(replica, sheet, notation) for sheet in SHEETS]

    with run_store("sqlite", tmp_path) as store:
        observations, operations = zip(*run_on_two_replicas(store, run_scenario), strict=True)
    assert operations == ("adjustSheet", "refuseAction", "refuseAction")
    assert observations[0][0]["summary"] == "Bryn changes Gob's sheet behind the screen."
    assert observations[1] == observations[2] == observations[0]
