"""A short run of the API fuzzer, and tests of its conformance check."""

import pytest

from rollproof import ACTIONS
from rollproof.sessions.management import SESSION_OPERATIONS
from tests.e2e.fuzz.conformance import matches_schema
from tests.helpers.servers import Server


@pytest.fixture(scope="module")
def fuzzer(tmp_path_factory):
    from tests.e2e.fuzz.api import SERVER_SETTINGS, Fuzzer  # Schemathesis takes seconds to import.

    with Server(tmp_path_factory.mktemp("fuzzed"), **SERVER_SETTINGS) as server:
        fuzzer = Fuzzer(server)
        with fuzzer.http:
            yield fuzzer
    assert "Traceback" not in server.log


@pytest.mark.slow
def test_every_operation_conforms_to_schema(fuzzer):
    for key in fuzzer.operations:
        fuzzer.fuzz_all_modes(key, generated=4, guided=4, variants=1, round_seed=0)
    assert fuzzer.find_operations_without_result(succeeded=True) == []
    assert fuzzer.find_operations_without_result(succeeded=False) == []
    assert fuzzer.generated.keys() == fuzzer.operations.keys()
    modes = ("valid", "invalid", "guided", "variants")
    assert sum(fuzzer.counts[mode] for mode in modes) == fuzzer.counts["requests"]
    assert fuzzer.counts["receipts"] > 100
    always_sealed = {"refuseAction"}
    unsealed = {*ACTIONS, *SESSION_OPERATIONS} - always_sealed - {"renewSeed"}
    assert fuzzer.find_unsigned_operations(unsealed, sealed=False) == []
    initial_actions = ACTIONS.keys() - {"finishRest", "wakeUp"}  # These need a prior state.
    sealed = {*initial_actions, *always_sealed, "setCharacter"}
    assert fuzzer.find_unsigned_operations(sealed, sealed=True) == []


@pytest.mark.slow
def test_random_sessions_verify(fuzzer):
    fuzzer.fuzz_sessions(examples=8, round_seed=0)
    assert fuzzer.counts["sessions"] >= 8


@pytest.mark.parametrize("caster", [None, {}, {"die": "D7"}, {"die": None}, {"die": "D6", "x": 1}])
def test_schema_mismatch_is_detected(caster):
    assert matches_schema("{ newCaster { die } }", {"newCaster": {"die": "D6"}})
    assert not matches_schema("{ newCaster { die } }", {"newCaster": caster})


@pytest.mark.parametrize(
    "caster",
    [
        {"die": "D6"},
        {"top": "D6", "die": "D6"},
        {"die": "D6", "maxDie": "D6"},
        {"die": "D6", "top": "D6", "skipped": "D6"},
    ],
)
def test_selection_mismatch_is_detected(caster):
    query = """
        fragment Top on Caster { top: maxDie die }
        { newCaster { die } ... on Query { newCaster { ...Top skipped: die @skip(if: true) } } }
    """
    assert matches_schema(query, {"newCaster": {"die": "D6", "top": "D6"}})
    assert not matches_schema(query, {"newCaster": caster})
