"""An action's cost does not grow with the number of sealed, revealed or reverted entries."""

from collections import Counter

import pytest

from rollproof.core import limits
from tests.helpers.participants import GOBLIN, get_sequence
from tests.helpers.replicas import run_on_two_replicas

HEALING = {"character": "goblin", "by": "belorgt", "method": "FULL"}


def estimate_size(value):
    if isinstance(value, bytes | str):
        return len(value)
    if isinstance(value, dict):
        value = value.items()
    return sum(map(estimate_size, value)) if hasattr(value, "__iter__") else 1


def instrument_store(store):
    """Wrap the methods of `store`, and return a counter of their calls and transferred bytes."""
    counter = Counter()

    def wrap_method(method):
        async def call(*arguments):
            response = await method(*arguments)
            counter.update({method.__name__: 1, "bytes": estimate_size([arguments, response])})
            return response

        return call

    for name in "load_session", "get_marked_sequences", "append_entry", "read_entries":
        setattr(store, name, wrap_method(getattr(store, name)))
    return counter


@pytest.mark.slow
def test_action_cost_ignores_log_length(store):
    async def scenario(writer, other):
        owner, session = await writer.open_session()
        counter = instrument_store(other.service.store)

        async def write_entry(name, input, **options):
            return await writer.call(name, owner, session=session, input=input, **options)

        await write_entry("setCharacter", GOBLIN)
        invitation = {"name": "A", "characters": ["belorgt"], "operations": ["resolveHealing"]}
        player = (await write_entry("invitePlayer", invitation | {"targetsAnyone": True}))["token"]

        async def measure_action_cost(sealed_count):
            sequences = [
                get_sequence(await write_entry("resolveHealing", HEALING))
                for _ in range(sealed_count)
            ]
            await write_entry("revealEntries", {"sequences": sequences[::2]})
            await write_entry("revertEntry", {"sequence": sequences[-1], "reason": "A slip"})
            counter.clear()
            for _ in range(2):  # The other replica is behind, so it reloads the session.
                body = {"session": session, "input": HEALING, "requestId": f"{sealed_count:03}"}
                assert (await other.call("resolveHealing", player, **body))["sealed"]
                counter["work"] += other.consumed_budget
            return counter.copy()

        await other.call("resolveHealing", player, session=session, input=HEALING)
        short_log_cost, long_log_cost = await measure_action_cost(2), await measure_action_cost(200)
        assert short_log_cost["append_entry"] == 1
        assert (
            long_log_cost.pop("bytes") - short_log_cost.pop("bytes") < 100
        )  # Sequences have more digits.
        assert long_log_cost.pop("work") - short_log_cost.pop("work") <= 1
        assert long_log_cost == short_log_cost

    run_on_two_replicas(store, scenario)


@pytest.mark.slow
def test_revert_history_is_bounded(store):
    async def scenario(replica, _):
        owner, session = await replica.open_session()
        for _ in range(limits.REVERTIBLE + 5):
            roll = await replica.call("rollDice", owner, session=session, input={"notation": "d6"})
            undo = {"sequence": get_sequence(roll), "reason": "Again"}
            await replica.call("revertEntry", owner, session=session, input=undo)
        stored = await replica.service.store.load_session(session["id"])
        assert stored.fields["reverted"].count(b",") < limits.REVERTIBLE

    run_on_two_replicas(store, scenario)
