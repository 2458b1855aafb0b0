"""Sessions with several participants, each with their own token."""

from concurrent.futures import ThreadPoolExecutor
from itertools import islice

import pytest
from pydantic.alias_generators import to_camel

from rollproof import CastInput, HitInput, RollInput, installed
from rollproof_client import Closed, Refusal, Revoked
from tests.clients.python.clients import CAST
from tests.helpers.session_driver import EVERY_ACTION, PARTY

OGRE = {"id": "ogre", "name": "Ogre", "combatant": {"characterClass": "MONSTER", "level": 9}}
INPUTS_BY_ROUTE = {name.lower(): action.input for name, action in installed().actions.items()}


def invite_and_join(client, owner, name="Ann", **options):
    actions = ["resolveCast", "resolveHit", "rollDice"]
    entry = owner.manage(
        "invitePlayer", name=name, characters=["mira"], operations=actions, **options
    )
    return client.join(owner.id, entry.token)


def fetch_server_characters(client, session):
    return client.call("session", session.token, id=session.id)["characters"]


def dump_characters(session):
    return [character.as_output() for character in session.characters.values()]


def test_responses_match_subscription(server, connect):
    with connect(server.url) as client:
        owner = client.open(name="The Barrow", characters=PARTY)
        viewer = client.join(owner.id, owner.viewer_token)
        results = [
            owner.play(INPUTS_BY_ROUTE[name], **fields)
            if (name := route.replace("-", "")) in INPUTS_BY_ROUTE
            else owner.manage(to_camel(route.replace("-", "_")), **fields)
            for route, fields in EVERY_ACTION
        ]
        results.append(owner.manage("closeSession"))
        assert all(entry.committed for entry in results if entry.operation in installed().actions)
        assert not any("pick the dice" in line for result in results for line in result.not_proved)
        # Skip the opening and the key registration.
        server_entries = client.call("sessionEntries", owner.token, id=owner.id, after=1)
        expected = [(entry["receipt"]["token"], entry["summary"]) for entry in server_entries]
        for entries in (results, viewer.follow(after=1), owner.follow(after=1)):
            assert [(entry.receipt, entry.summary) for entry in entries] == expected
        assert (
            dump_characters(owner)
            == dump_characters(viewer)
            == fetch_server_characters(client, owner)
        )
        assert (viewer.closed, [*viewer.follow()]) == (True, [])

        late_viewer = client.join(owner.id, owner.viewer_token)
        assert [entry.sequence for entry in late_viewer.follow(after=-1)] == [
            *range(len(results) + 2)
        ]
        assert dump_characters(late_viewer) == dump_characters(owner)
        with pytest.raises(Closed):
            owner.play(RollInput(notation="d6"))


@pytest.mark.slow
def test_concurrent_rolls_are_committed(client):
    owner = client.open(characters=PARTY)
    players = [invite_and_join(client, owner, name) for name in ("Ann", "Bo", "Cy")]
    with ThreadPoolExecutor(7) as pool:
        followed = pool.submit(lambda: [entry.sequence for entry in players[0].follow()])
        rolls = [*pool.map(lambda player: player.play(RollInput, notation="d20"), players * 6)]
        owner.manage("closeSession")
    assert len({roll.sequence for roll in rolls if roll.committed}) == 18
    assert followed.result() == [*range(2, 26)]


def test_expected_sequence_and_custom_id(client):
    owner = client.open(characters=PARTY)
    ann = invite_and_join(client, owner)
    owner.play(RollInput, notation="d6")
    with pytest.raises(Refusal) as raised:
        ann.play(CastInput, character="mira", cost=1, expected_sequence=ann.sequence)
    assert raised.value.code == "STALE_SEQUENCE"

    entry = ann.play(CAST.replace(character="mira"), request_id="tap")
    assert (entry.sequence, ann.sequence, entry.committed) == (5, 5, True)
    assert entry.outcome.caster.max_die == "D12"  # The stored state, and not the input's.
    assert [entry.sequence for entry in owner.refresh()] == [4, 5]


def test_hidden_target_seals_entry(client):
    owner = client.open(characters=PARTY)
    ann = invite_and_join(client, owner, targets_anyone=True)
    assert owner.manage("setCharacter", **OGRE, hidden=True).outcome.character.combatant
    hit = ann.play(HitInput, character="ogre", by="mira")
    assert (hit.sealed, hit.outcome, hit.rolls, hit.committed) == (True, None, (), False)
    assert hit.summary.startswith("Mira hits Ogre")
    assert hit.proved == ("Nobody but the host made or edited this receipt.",)
    assert [line[:13] for line in hit.not_proved] == ["What happened", "That it is fo"]
    assert ann.characters["ogre"].combatant is None

    secret = ann.play(CastInput, character="mira", cost=5, secret=True)
    assert (secret.sealed, secret.committed) == (False, True)
    owner.play(CastInput, character="mira", cost=11, last_gasp=True, secret=True)
    owner.manage("revertEntry", sequence=owner.sequence, reason="A slip")
    assert [entry.sealed for entry in ann.refresh()] == [False, True, True]
    assert dump_characters(ann) == fetch_server_characters(client, ann)

    owner.play(HitInput, character="ogre")
    owner.manage("revealEntries", through=owner.sequence)
    revealed = [*islice(ann.follow(after=3), 7)]
    assert (revealed[0].request_id, len(revealed[0].outcome.saves)) == (hit.request_id, 1)
    assert ann.characters["ogre"].combatant is None
    owner.manage("correctCharacter", character="ogre", reason="It steps out", hidden=False)
    assert ann.play(HitInput, character="ogre", by="mira").committed
    assert dump_characters(ann) == fetch_server_characters(client, owner)
    assert ann.verify().valid


def test_hidden_flag_persists_and_seals(client):
    owner = client.open(characters=PARTY)
    ann = invite_and_join(client, owner)
    for requested, hidden in [
        (False, False),
        (True, True),
        (None, True),
        (False, False),
        (True, True),
    ]:
        owner.manage("setCharacter", **OGRE, hidden=requested)
        assert owner.characters["ogre"].hidden is hidden
    roll = owner.play(RollInput, notation="1d20+6", character="ogre")
    hit = owner.play(HitInput, character="belorgt", by="ogre", damage="2d6")
    assert [(entry.sealed, entry.committed) for entry in (roll, hit)] == [(False, True)] * 2
    assert [entry.sealed for entry in ann.refresh()[-2:]] == [True, True]
    assert dump_characters(ann) == fetch_server_characters(client, ann)
    assert ann.verify().valid


def test_seeds_faces_and_odds(client):
    owner = client.open(characters=PARTY, seed="dragon", allow_faces=True)
    for dice in (None, {"seed": "troll"}, {"faces": [4]}):
        entry = owner.play(RollInput, notation="d6", dice=dice)
        assert not entry.committed
        assert "left to chance" in entry.not_proved[0]
    stateless_odds = client.ask("castOdds", caster=owner.characters["mira"].caster, cost=3)
    assert owner.ask("castOdds", character="mira", cost=3) == stateless_odds


@pytest.mark.parametrize("cause", ["revocation", "deletion", "rotation"])
def test_invalidated_token_raises_revoked(server, connect, cause):
    with connect(server.url) as client:
        owner = client.open(characters=PARTY)
        ann = invite_and_join(client, owner)
        subscription = ann.follow()
        owner.play(RollInput, notation="d6")
        assert next(subscription).actor == "owner"
        if cause == "deletion":
            owner.delete()
        elif cause == "rotation":
            assert owner.manage("rotateToken", role="OWNER").token == owner.token
            assert owner.play(RollInput, notation="d6").committed
        else:
            owner.manage("revokePlayer", name="Ann")
        with pytest.raises(Revoked):
            list(subscription)
        with pytest.raises(Revoked):
            ann.play(RollInput, notation="d6")
