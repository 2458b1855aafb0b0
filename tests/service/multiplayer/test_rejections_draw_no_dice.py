"""A request that adds no entry draws no die, so its timing reveals nothing about the next roll."""

import pytest

from rollproof.dice.sources import KeyedDice
from rollproof_service import limits
from tests.helpers.participants import AXE, GOBLIN
from tests.helpers.replicas import run_on_two_replicas

ROLL = {"notation": "3d6"}
MIRA = {"character": "mira"}


@pytest.fixture
def drawn_sides(monkeypatch):
    """The sides of each die that is drawn from a seed."""
    drawn_sides, next_face = [], KeyedDice.next_face

    def record_draw(dice, sides, purpose):
        drawn_sides.append(sides)
        return next_face(dice, sides, purpose)

    monkeypatch.setattr(KeyedDice, "next_face", record_draw)
    return drawn_sides


@pytest.mark.parametrize("cache_state", ["writer", "stale", "cold"])
def test_rejections_and_retries_draw_nothing(store, drawn_sides, cache_state):
    async def scenario(writer, other):
        owner, session = await writer.open_session()

        async def write_entry(name, input, **options):
            return await writer.call(name, owner, session=session, input=input, **options)

        invitation = {"name": "A", "characters": ["mira"], "operations": ["rollDice"]}
        prober = writer if cache_state == "writer" else other

        async def send_probe(change, token=owner, name="rollDice", **body):
            """Send a request after `change`, while any cached record predates it."""
            prober.service.feed.cache.cached_records.clear()
            if cache_state != "cold":
                await prober.call("rollDice", owner, session=session, input=ROLL)
            await change
            drawn_sides.clear()
            code = await prober.get_error_code(
                name, token, **{"session": session, "input": ROLL} | body
            )
            assert drawn_sides == []
            return code

        first_use = write_entry("rollDice", {"notation": "d4"}, requestId="a")
        assert await send_probe(first_use, requestId="a") == "REQUEST_ID_REUSED"
        assert await send_probe(write_entry("rollDice", ROLL, requestId="b"), requestId="b") is None

        last = (await writer.call("session", owner, **session))["sequence"]
        stale = session | {"expectedSequence": last + (cache_state != "cold")}
        assert await send_probe(write_entry("rollDice", ROLL), session=stale) == "STALE_SEQUENCE"

        player = (await write_entry("invitePlayer", invitation))["token"]
        narrowed = write_entry("invitePlayer", invitation | {"operations": ["resolveCast"]})
        assert await send_probe(narrowed, player) == "FORBIDDEN"
        await write_entry("invitePlayer", invitation)
        assert (
            await send_probe(write_entry("revokePlayer", {"name": "A"}), player)
            == "SESSION_NOT_FOUND"
        )

        spent = write_entry("correctCharacter", MIRA | {"reason": "-", "caster": {"die": "SPENT"}})
        assert (
            await send_probe(spent, name="resolveCast", input=MIRA | {"cost": 1}) == "NO_POWER_DIE"
        )
        removal = write_entry("removeCharacter", MIRA)
        assert await send_probe(removal, name="resolveHit", input=MIRA) == "CHARACTER_NOT_FOUND"
        assert await send_probe(write_entry("closeSession", {})) == "SESSION_CLOSED"

        owner, session = await writer.open_session()
        deleted = writer.call("deleteSession", owner, session=session)
        assert await send_probe(deleted, owner) == "SESSION_NOT_FOUND"

    run_on_two_replicas(store, scenario)


def test_exhausted_budget_draws_nothing(store, drawn_sides):
    async def scenario(replica, _):
        owner, session = await replica.open_session()
        await replica.call("setCharacter", owner, session=session, input=GOBLIN)
        area = {"targets": [MIRA | {"hits": 2}, {"character": "goblin"}]}
        budget = 0
        while code := await replica.get_error_code(
            "resolveAreaHit", owner, budget, session=session, input=area, secret=True
        ):
            assert (code, drawn_sides) == ("LIMIT_EXCEEDED", [])
            budget += 5
        assert budget > 500
        assert len(drawn_sides) == 3

    run_on_two_replicas(store, scenario)


@pytest.mark.parametrize("limit", ["LOG_ENTRIES", "LOG_BYTES"])
def test_full_log_draws_nothing(store, drawn_sides, monkeypatch, limit):
    async def scenario(replica, other):
        owner, session = await replica.open_session()
        await other.call("rollDice", owner, session=session, input=ROLL, secret=True)
        assert drawn_sides == [6, 6, 6]
        monkeypatch.setattr(limits, limit, 2)
        for instance in replica, other:
            code = await instance.get_error_code("rollDice", owner, session=session, input=ROLL)
            assert (code, len(drawn_sides)) == ("LIMIT_EXCEEDED", 3)
        await replica.call("closeSession", owner, session=session, input={"reveal": True})

    run_on_two_replicas(store, scenario)


def test_rejected_assistant_draws_nothing(store, drawn_sides):
    async def scenario(replica, _):
        owner, session = await replica.open_session()
        resting = GOBLIN | {"adventurer": {"restPoints": 5}}
        await replica.call("setCharacter", owner, session=session, input=resting)
        assistants = [{"character": name, "factors": AXE} for name in ("belorgt", "goblin")]
        action = MIRA | {"kind": "COMBAT", "factors": AXE, "assistants": assistants}
        code = await replica.get_error_code("resolveScenario", owner, session=session, input=action)
        assert (code, drawn_sides) == ("RESTING", [])

    run_on_two_replicas(store, scenario)


@pytest.mark.parametrize(
    "notation",
    ["6/(1d2-1)", "1000d2!", "(1d2-1)d6", "1d(1d2-1)", "999d2r1", "d1000*d1000*d1000*d1000"],
)
def test_formula_rejection_precedes_dice(store, drawn_sides, notation):
    async def scenario(replica, _):
        owner, session = await replica.open_session()
        for _ in range(10):
            drawn_sides.clear()
            code = await replica.get_error_code(
                "rollDice", owner, session=session, input={"notation": notation}
            )
            assert bool(code) != bool(drawn_sides)

    run_on_two_replicas(store, scenario)
