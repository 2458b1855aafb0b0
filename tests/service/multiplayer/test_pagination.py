"""In the largest session, a page of entries ends early instead of exceeding the cost limit."""

import pytest

from rollproof.core import limits
from rollproof_service import limits as service_limits
from tests.helpers.graphql_documents import SCHEMA, select_all_fields
from tests.helpers.participants import HEROES, Party
from tests.helpers.replicas import run_on_two_replicas

ENTRY = select_all_fields(SCHEMA.get_type("SessionEntry"))
PAGE = "entries(first: 1000, after: $after)"
IDS = [f"hero-{n:03}" for n in range(limits.CHARACTERS)]


@pytest.fixture(scope="module")
def party(server):
    party = Party(server, [HEROES[1] | {"id": character_id} for character_id in IDS])
    for n in range(limits.PLAYERS):
        party.invite(f"Player {n}", *IDS[: limits.PLAYER_LIST])
    targets = [{"character": character_id, "hits": 3} for character_id in IDS[: limits.TARGETS]]
    for _ in range(20):
        party.game_master.perform("resolveAreaHit", {"targets": targets})
        party.game_master.perform("rollDice", {"notation": "1000d1000"})
    return party


def check_pages(party, fetch_pages):
    """Paginate to the end of the log, by the first page that each `fetch_pages` call returns."""
    entries, request_count = [], 0
    while (pages := fetch_pages(len(entries) - 1))[0]:
        for page in pages:
            sequences = [entry["sequence"] for entry in page]
            assert sequences == [*range(len(entries), len(entries) + max(len(page), 1))]
        entries += pages[0]
        request_count += 1
    assert len(entries) == party.viewer.get_session()["sequence"] + 1
    assert 1 < request_count < len(entries)


@pytest.mark.slow
def test_rest_pagination(party):
    def fetch_pages(after):
        arguments = {"id": party.id, "first": 1000, "after": after}
        return [party.server.post_ok("session-entries", party.viewer.token, **arguments)]

    check_pages(party, fetch_pages)


@pytest.mark.slow
@pytest.mark.parametrize(
    "selection",
    [
        f"session(id: $id) {{ {PAGE} {ENTRY} }}",
        f"session(id: $id) {{ {PAGE} {{ sequence summary again: summary }} }}",
        f"session(id: $id) {{ a: {PAGE} {{ sequence }} b: {PAGE} {{ sequence }} }}",
        " ".join(f"{alias}: session(id: $id) {{ {PAGE} {{ sequence }} }}" for alias in "ab"),
    ],
    ids=["everything", "a field twice", "two pages", "two sessions"],
)
def test_graphql_pagination(party, selection):
    def fetch_pages(after):
        query = f"query ($id: ID!, $after: Int) {{ {selection} }}"
        response = party.server.post_graphql(query, party.viewer.token, id=party.id, after=after)
        assert "errors" not in response, response["errors"]
        sessions = response["data"].values()
        return [page for session in sessions for page in session.values() if isinstance(page, list)]

    check_pages(party, fetch_pages)


def test_page_limit_counts_uncompressed_bytes(store, monkeypatch):
    async def scenario(replica, _):
        owner, session = await replica.open_session()
        for _ in range(20):
            await replica.call("rollDice", owner, session=session, input={"notation": "20d6"})
        monkeypatch.setattr(service_limits, "PAGE_BYTES", 20_000)
        page = await replica.call("sessionEntries", owner, **session)
        assert 15_000 < sum(len(entry["receipt"]["token"]) for entry in page) <= 20_000

    run_on_two_replicas(store, scenario)
