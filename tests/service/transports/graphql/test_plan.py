"""A plan returns the same data, key order and errors as Strawberry."""

import asyncio
import json
import re
from collections import Counter
from random import Random
from types import SimpleNamespace

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from rollproof_service import receipt_builder
from rollproof_service.request_context import RequestContext
from rollproof_service.service_factory import create_api_service
from rollproof_service.sessions.tokens import derive_session_id
from rollproof_service.settings import Settings
from rollproof_service.transports.graphql import documents, execution
from rollproof_service.transports.graphql.errors import MAX_SUGGESTIONS, GraphqlRequestError
from rollproof_service.transports.graphql.schema.builder import ResolverContext
from tests.helpers.endpoints import SCHEMA
from tests.helpers.request_generator import RequestGenerator
from tests.helpers.servers import KEY
from tests.helpers.slow_marker import get_example_count
from tests.helpers.strategies import INPUTS, build_dictionaries, combatants, sample_values

OWNER = "o" * 32
SESSION = st.just({"id": derive_session_id(OWNER)})
OPENING = {"ownerToken": OWNER, "seed": "s", "characters": [{"id": "7", "caster": {"die": "D6"}}]}
ROLL = st.just({"notation": "2d6"})

mutations = st.one_of(
    *(
        st.tuples(
            st.just(name),
            build_dictionaries(
                {
                    "input": strategy,
                    "dice": sample_values({"seed": "s"}, {"seed": "t"}, {"faces": [1]}),
                }
            ),
        )
        for name, strategy in INPUTS.items()
    ),
    st.tuples(st.just("rollDice"), build_dictionaries({"input": ROLL, "session": SESSION})),
    st.tuples(
        st.just("setCharacter"),
        build_dictionaries({"input": sample_values({"id": 7}, {"id": "x"}), "session": SESSION}),
    ),
    st.tuples(
        st.just("openSession"),
        build_dictionaries({"input": sample_values(OPENING, {"ownerToken": OWNER})}),
    ),
)
queries = st.one_of(
    st.tuples(
        st.just("newCaster"),
        build_dictionaries({}, powerPoints=st.integers(-1, 50), recharge=st.just("RAPID")),
    ),
    st.tuples(st.just("usageTrack"), build_dictionaries({"combatant": combatants()})),
    st.tuples(st.just("castOdds"), build_dictionaries({"input": INPUTS["resolveCast"]})),
    st.tuples(
        st.just("commitment"), build_dictionaries({"requestIdHash": sample_values("ab" * 32, "x")})
    ),
    st.tuples(st.just("session"), SESSION | st.just({"id": "x"})),
)
operations = st.tuples(
    st.just("mutation"), st.lists(mutations, min_size=1, max_size=3)
) | st.tuples(st.just("query"), st.lists(queries, min_size=1, max_size=1))


def create_context():
    return RequestContext(token=OWNER, remaining_budget=10**12)


async def execute_with_plan(text, variables, service):
    try:
        document = await documents.DocumentCache(SCHEMA).get(text, None)
        return await execution.execute_document(document, variables, service, create_context())
    except GraphqlRequestError as error:
        return {"errors": error.errors}


async def execute_with_strawberry(text, variables, service):
    return execution.format_result(
        await SCHEMA.execute(text, variables, ResolverContext(service, create_context()))
    )


def strip_suggestions(message):
    return re.sub(r" Did you mean [^?]*\?", "", message)


@pytest.fixture
def service_pair(tmp_path, monkeypatch):
    """Two services in the same state, whose receipts are byte-identical."""
    monkeypatch.setattr(receipt_builder, "time", SimpleNamespace(time=lambda: 0))
    # A variable may set `dice`, `seed` or `ownerToken` to null, which leaves it to the server.
    for module in ("api.service", "sessions.record", "sessions.writer"):
        monkeypatch.setattr(f"rollproof_service.{module}.os", SimpleNamespace(urandom=bytes))
    monkeypatch.setattr("rollproof_service.sessions.tokens.generate_owner_token", lambda: "n" * 32)
    key = KEY.as_pem().decode()
    options = [Settings(data_dir=tmp_path / name, signing_key=key) for name in "ab"]
    services = [create_api_service(service_settings) for service_settings in options]
    opening = "mutation ($o: OpenSessionInput!) { openSession(input: $o) { ownerToken } }"
    with asyncio.Runner() as runner:
        for service in services:
            runner.run(execute_with_strawberry(opening, {"o": OPENING}, service))
        yield runner, *services
        for service in services:
            runner.run(service.store.close())


def test_plan_matches_strawberry(service_pair, monkeypatch):
    runner, plan_service, strawberry_service = service_pair
    example_count = get_example_count(500, quick=250)
    counts, fall_back = Counter(), execution._execute_with_strawberry

    def count_fallback(*arguments):
        counts["not covered"] += 1
        return fall_back(*arguments)

    monkeypatch.setattr(execution, "_execute_with_strawberry", count_fallback)

    @settings(max_examples=example_count, phases=[Phase.generate])
    @given(operations, st.integers(), sample_values(0, 0, 0.02, 0.1))
    def compare_responses(operation, seed, error_rate):
        text, variables = RequestGenerator(Random(f"{operation}{seed}"), error_rate).request(
            *operation
        )
        before = counts["not covered"]
        actual, expected = (
            runner.run(execute_with_plan(text, variables, plan_service)),
            runner.run(execute_with_strawberry(text, variables, strawberry_service)),
        )
        if "data" not in actual:
            # Strawberry writes "data": null where the specification leaves it out.
            assert expected.pop("data", None) is None
        if len(expected.get("errors", ())) > MAX_SUGGESTIONS:
            for error in expected["errors"]:
                error["message"] = strip_suggestions(error["message"])
        assert json.dumps(actual) == json.dumps(expected), (text, variables)
        planned = "data" in actual and before == counts["not covered"]
        counts["planned" if planned else "unplanned", "errors" in actual] += 1

    compare_responses()
    assert counts["planned", False] > 0.3 * example_count, counts
    min_count = min(counts["planned", True], counts["unplanned", True], counts["not covered"])
    assert min_count > 0.02 * example_count, counts


def test_fallback_runs_mutation_once(service_pair):
    runner, service, _ = service_pair
    text = """mutation ($s: SessionInput, $n: String = "d6") {
        first: rollDice(input: {notation: "d6"}, session: $s) { summary }
        second: rollDice(input: {notation: $n}, session: $s) { summary }
    }"""
    response = runner.run(
        execute_with_plan(text, {"s": {"id": derive_session_id(OWNER)}, "n": None}, service)
    )
    assert response["errors"][0]["path"] == ["second"]
    assert (
        runner.run(service.reader.get_session(derive_session_id(OWNER), create_context()))[
            "sequence"
        ]
        == 1
    )


@pytest.mark.slow
def test_document_cache_is_bounded():
    async def fill_cache(cache):
        first = await cache.get("{ newCaster { die } }", None)
        assert await cache.get("{ newCaster { die } }", None) is first
        for number in range(documents.CACHE_WEIGHT // first.weight):
            await cache.get(f"{{ a{number}: newCaster {{ die }} }}", None)
        assert await cache.get("{ newCaster { die } }", None) is not first

    asyncio.run(fill_cache(documents.DocumentCache(SCHEMA)))
