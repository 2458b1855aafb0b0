"""Neither a response's size nor its cost depends on data that is sealed from the reader."""

import pytest

from rollproof_service import limits
from tests.helpers.participants import GOBLIN
from tests.helpers.replicas import run_on_two_replicas

SECRETS = {"notation": "1d2"}, {"notation": "300d1000", "label": "A long story " * 7}


async def create_secret_session(replica, secret):
    opened = await replica.call("openSession", None, input={})
    owner, session = opened["ownerToken"], {"id": opened["session"]["id"]}
    for _ in range(6):
        await replica.call("rollDice", owner, session=session, input=secret, secret=True)
    return opened["viewerToken"], session


def test_page_size_ignores_sealed_data(store, monkeypatch):
    async def scenario(replica, _):
        sessions = [await create_secret_session(replica, secret) for secret in SECRETS]
        lengths = set()
        for budget in range(600, 6_000, 90):
            pages = []
            for viewer, session in sessions:
                page = await replica.call("sessionEntries", viewer, budget, **session, after=0)
                pages.append((len(page), replica.consumed_budget))
            assert pages[0] == pages[1], budget
            lengths.add(pages[0][0])
        assert len(lengths) > 2

        monkeypatch.setattr(limits, "PAGE_BYTES", 20_000)
        small, large = [
            await replica.call("sessionEntries", token, **session_input)
            for token, session_input in sessions
        ]
        assert 1 < len(small) == len(large) < 7

    run_on_two_replicas(store, scenario)


@pytest.mark.parametrize("is_rejected", [False, True])
def test_cost_ignores_hidden_state(store, is_rejected):
    async def scenario(replica, _):
        costs = set()
        for steps in 1, 10:
            owner, session = await replica.open_session()
            track = {
                "customTrack": [{"die": "D20", "target": 17}] * steps,
                "wounds": steps * is_rejected,
            }
            monster = GOBLIN | {"combatant": None if is_rejected and steps == 1 else track}
            await replica.call("setCharacter", owner, session=session, input=monster)
            invitation = {"name": "A", "characters": ["mira"], "operations": ["resolveHit"]}
            invitation["targetsAnyone"] = True
            player = await replica.call("invitePlayer", owner, session=session, input=invitation)
            hit = {"session": session, "input": {"character": "goblin", "by": "mira"}}
            for _ in range(2):
                code = await replica.get_error_code(
                    "resolveHit", player["token"], requestId="a", secret=True, **hit
                )
                assert code is None
            costs.add(replica.consumed_budget)
        assert len(costs) == 1

    run_on_two_replicas(store, scenario)
