"""Fuzzes a real server with schemathesis, over REST and GraphQL.

It fails on a 5xx, a response outside the schema or a receipt that does not verify, and unless each
operation has both succeeded and been rejected. At least a fifth of the requests come from
schemathesis, and the rest are guided by `valid_arguments`.

For a long run: uv run python -m tests.e2e.fuzz.api 100000
"""

import gc
import re
import sys
import tempfile
from collections import Counter, defaultdict
from itertools import count
from pathlib import Path
from random import Random

import requests
import schemathesis
from graphql import get_introspection_query, parse, print_ast
from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test
from schemathesis import GenerationMode, checks

from rollproof import ACTIONS, verify_log, verify_receipt
from rollproof.receipts.claims import decode_unverified_claims
from rollproof.receipts.sealing import is_sealed
from tests.e2e.fuzz.conformance import matches_schema
from tests.e2e.fuzz.valid_arguments import (
    FIRST_CALL_SEQUENCE,
    INVALID_OVERRIDES,
    SESSION_ARGUMENTS,
    STATELESS_ARGUMENTS,
    UNKNOWN_SESSION,
)
from tests.helpers.endpoints import ENDPOINTS
from tests.helpers.graphql_documents import ROOT_FIELDS, SCHEMA
from tests.helpers.request_generator import RequestGenerator
from tests.helpers.servers import Server, build_auth_header
from tests.helpers.session_driver import MULE, OGRE, SessionDriver
from tests.helpers.signing_device import SigningDevice

RECEIPT = re.compile(r"eyJhbGciOiJFZERTQSIs[\w-]+\.[\w-]+\.[\w-]+(?:~[\w-]*~?)?")
TOKEN = re.compile(r'"((owner|viewer)_[\w-]{43})"')
GENERATED_MODES = ("valid", "invalid")  # Modes that send schemathesis's requests unchanged.
# The hidden ogre has no sheet, so a player's adjustment of it is logged as `refuseAction`.
HIDDEN_ADJUSTMENT = {"character": "ogre", "by": "mira", "name": "hp", "notation": "-1d8"}
ADMIN_KEY = "fuzzer"
SERVER_SETTINGS = {"admin_keys": f"vtt:{ADMIN_KEY}", "max_sessions": 10**6}
SETTINGS = settings(
    deadline=None, database=None, phases=[Phase.generate], suppress_health_check=list(HealthCheck)
)


class Fuzzer:
    """Fuzzes `server`. Each operation is identified by a key of (transport, name)."""

    def __init__(self, server):
        self.server, self.keys, self.counts = server, server.keys, Counter()
        self.generated = defaultdict(set)
        self.http = requests.Session()
        self.http.trust_env = False
        rest = schemathesis.openapi.from_url(f"{server.url}/openapi.json")
        # Schemathesis's own introspection would miss @oneOf.
        introspection = server.post_graphql(get_introspection_query(one_of=True))["data"]
        graphql = schemathesis.graphql.from_dict(introspection)
        self.operations = {
            ("rest", "exportLog"): rest["/v1/sessions/{id}/log"]["GET"],
            **{
                ("rest", name): rest[f"/v1/{endpoint.slug}"]["POST"]
                for name, endpoint in ENDPOINTS.items()
            },
            **{
                ("graphql", name): graphql["Mutation" if ENDPOINTS[name].mutates else "Query"][name]
                for name in ROOT_FIELDS
            },
        }
        self.valid = {key: operation.as_strategy() for key, operation in self.operations.items()}
        self.invalid = {
            key: operation.as_strategy(GenerationMode.NEGATIVE)
            for key, operation in self.operations.items()
        }

    def send_example(self, data, key, session, mode, variants=0):
        """Send one request drawn from `data` in `mode`, and `variants` corrupted copies if guided.

        Return the receipts in the first response.
        """
        transport, name = key
        if transport == "rest" and mode not in GENERATED_MODES and name != "exportLog":
            case = self.operations[key].Case(media_type="application/json")
        else:
            case = data.draw((self.invalid if mode == "invalid" else self.valid)[key])
        arguments = None
        if mode == "stateless":
            arguments = data.draw(STATELESS_ARGUMENTS[name])
        elif mode == "session" and name == "exportLog":
            case.path_parameters = {"id": session.id}
        elif mode in ("session", "secret"):
            session_argument = (
                {"id": session.id}
                if name.startswith("session")
                else {"session": {"id": session.id}}
            )
            strategy = (
                st.sampled_from(session.throws) if name == "throwDice" else SESSION_ARGUMENTS[name]
            )
            arguments = data.draw(strategy) | session_argument
            arguments |= {"secret": True} if mode == "secret" else {}
        elif mode == "hidden":
            arguments = {"input": HIDDEN_ADJUSTMENT, "session": {"id": session.id}}
        elif mode == "rejected":
            arguments = data.draw(
                STATELESS_ARGUMENTS[name]
                if name in STATELESS_ARGUMENTS
                else SESSION_ARGUMENTS[name]
            )
            arguments = arguments | INVALID_OVERRIDES.get(name, UNKNOWN_SESSION)
        self.counts[mode if mode in GENERATED_MODES else "guided"] += 1
        if mode in GENERATED_MODES:
            self.generated[key].add(repr([case.path_parameters, case.query, case.body]))

        token = session.thrower if name == "throwDice" else session.owner
        if mode == "hidden":
            token = session.invite("q", ["mira"], [name], targetsAnyone=True)
        headers = build_auth_header(token) | (
            {"X-API-Key": ADMIN_KEY} if name == "sessions" else {}
        )
        if transport == "rest":
            result = self.send_rest(case, arguments, headers)
        else:
            query = case.body if arguments is None else build_query(name, case.body, arguments)
            result = self.send_graphql(name, query, arguments, headers)
        receipts = self.check_response(key, session, *result)

        # Nearly valid input reaches more code than random input, and is cheaper to generate.
        for _ in range(variants if arguments and ENDPOINTS[name].arguments.model_fields else 0):
            self.counts["variants"] += 1
            generator = RequestGenerator(
                Random(self.counts["variants"]), error_rate=0.06, directive_rate=0
            )
            if transport == "rest":
                result = self.send_rest(case, generator.corrupt_value(arguments) or {}, headers)
            else:
                operation_type = "mutation" if ENDPOINTS[name].mutates else "query"
                result = self.send_graphql(
                    name, *generator.request(operation_type, [(name, arguments)]), headers
                )
            self.check_response(key, session, *result)
        return receipts

    def check_response(self, key, session, succeeded, text):
        """Verify and count the receipts in the response `text`, and return them."""
        assert "INTERNAL_" not in text
        if key[1] == "rotateToken":
            update_rotated_tokens(session, text)
        receipts = RECEIPT.findall(text)
        for token in receipts:
            assert verify_receipt(token, self.keys).problems == ()
            claims = decode_unverified_claims(token)
            if "operation" not in claims:  # A player's copy has no disclosure, so read the owner's.
                owner_copy = session.export_log(token=session.owner)[claims["session"]["sequence"]]
                assert verify_receipt(owner_copy, self.keys).problems == ()
                claims = decode_unverified_claims(owner_copy)
            self.counts["receipt of", claims["operation"], is_sealed(token)] += 1
        self.counts.update({"requests": 1, "receipts": len(receipts), (*key, succeeded): 1})
        return receipts

    def send_rest(self, case, arguments, headers):
        """Send `case` and validate its response. Return whether it succeeded, and its body."""
        if arguments is not None:
            case.body, case.headers = arguments, {}
        response = case.call(self.server.url, self.http, headers)
        case.validate_response(
            response,
            [
                checks.not_a_server_error,
                checks.status_code_conformance,
                checks.content_type_conformance,
                checks.response_headers_conformance,
                checks.response_schema_conformance,
            ],
        )
        return response.status_code == 200, response.text

    def send_graphql(self, name, query, variables, headers):
        """Send `query` and validate its response. Return whether it succeeded, and its body.

        The first value is None if the response does not show whether the rules were reached.
        """
        body = {"query": query, "variables": variables}
        response = self.http.post(f"{self.server.url}/graphql", json=body, headers=headers)
        assert response.status_code < 500
        result = response.json()
        if result.get("data") is None:
            assert all(error["message"] for error in result["errors"])
            # For a mutation, only an error in its payload shows that the rules were reached.
            return None if ENDPOINTS[name].mutates else False, response.text
        assert matches_schema(query, result["data"]), (query, result)
        if not ENDPOINTS[name].mutates:
            return "errors" not in result, response.text
        errors = (result["data"].get(name) or {}).get("errors")
        return None if errors is None else not errors, response.text

    def create_session(self):
        """Return a session with items to revert, reveal, revoke and throw, and its receipts."""
        session = SessionDriver(self.server)
        session.perform("resolve-hit", {"character": "goblin"})
        session.roll(secret=True)
        session.perform("set-character", MULE)
        session.perform("set-character", OGRE)
        session.invite("p")
        session.perform("set-turns", {"order": ["mira", "belorgt"]})
        session.perform("set-character", {"id": "imp"})
        ada = SigningDevice.create_player(session)
        calls = [ada.receive_call(input={"notation": "d6", "character": c}) for c in (None, "imp")]
        assert calls[0]["sequence"] == FIRST_CALL_SEQUENCE
        # The rules then reject the throw of the second call.
        session.perform("remove-character", {"character": "imp"})
        session.throws = [ada.build_throw_arguments(call) for call in calls]
        session.thrower, *_ = [throw.pop("token") for throw in session.throws]
        return session, set(session.export_log(token=session.owner))

    def fuzz_all_modes(self, key, generated, guided, variants, round_seed):
        """Fuzz the operation `key` in each mode, with `generated` or `guided` examples per mode."""
        name = key[1]
        modes = [*GENERATED_MODES, "rejected"] + ["stateless"] * 2 * (name in STATELESS_ARGUMENTS)
        modes += ["session"] * (name in SESSION_ARGUMENTS)
        if name == "exportLog":  # Its only parameter is a string, so no input is invalid.
            modes = ["valid", "session"]
        session, _ = self.create_session()
        for mode in modes:
            examples = generated if mode in GENERATED_MODES else 1 if mode == "rejected" else guided
            self.fuzz_operation(key, session, mode, examples, variants, round_seed)
        if name in ACTIONS:  # Use a new session, so that earlier examples cannot interfere.
            self.fuzz_operation(key, self.create_session()[0], "secret", 1, 0, round_seed)
        if name == "adjustSheet":
            self.fuzz_operation(key, self.create_session()[0], "hidden", 1, 0, round_seed)

    def fuzz_operation(self, key, session, mode, examples, variants, round_seed):
        @seed(f"{round_seed}/{key}/{mode}/{self.counts['requests']}")
        @settings(SETTINGS, max_examples=examples)
        @given(st.data())
        def run_example(data):
            self.send_example(data, key, session, mode, variants)

        run_example()

    def fuzz_sessions(self, examples, round_seed):
        """Run `examples` random operation sequences, checking each log against the responses."""
        fuzzer = self
        keys = [
            key
            for key in self.operations
            if key[1] in SESSION_ARGUMENTS and key[1] != "deleteSession"
        ]

        @seed(round_seed)
        class SessionMachine(RuleBasedStateMachine):
            def __init__(self):
                super().__init__()
                self.session, self.known_receipts = fuzzer.create_session()

            @rule(data=st.data(), key=st.sampled_from(keys))
            def send_operation(self, data, key):
                self.known_receipts.update(fuzzer.send_example(data, key, self.session, "session"))

            @invariant()
            def check_log_matches_responses(self):
                assert set(self.session.export_log(token=self.session.owner)) == self.known_receipts

            def teardown(self):
                self.session.verify_log(holds=self.known_receipts)
                full_log = self.session.export_log(token=self.session.owner)
                assert verify_log(full_log, fuzzer.keys, holds=self.known_receipts).problems == ()
                fuzzer.counts["sessions"] += 1

        run_state_machine_as_test(
            SessionMachine,
            settings=settings(SETTINGS, max_examples=examples, stateful_step_count=25),
        )

    def fuzz_until(self, request_count):
        """Fuzz the operations in rounds until `request_count` requests, for at least one round."""
        size = min(max(request_count // 10_000, 2), 10)
        for round_number in count(1):
            for key in self.operations:
                if round_number > 1 and self.counts["requests"] >= request_count:
                    return
                self.fuzz_all_modes(key, 3 * size, size, 7, round_number)
            self.fuzz_sessions(2 * size, round_number)
            print(
                f"Round {round_number} ended at {self.counts['requests']:,} requests.", flush=True
            )

    def get_generated_fraction(self):
        return sum(self.counts[mode] for mode in GENERATED_MODES) / self.counts["requests"]

    def format_counts(self):
        counts, distinct_count = self.counts, sum(map(len, self.generated.values()))
        return (
            f"{counts['requests']:,} requests to {len(self.operations)} operations\n"
            f"  by schemathesis: {counts['valid']:,} valid and {counts['invalid']:,} invalid"
            f" ({self.get_generated_fraction():.1%}), of which {distinct_count:,} are distinct\n"
            f"  by our strategies: {counts['guided']:,} guided, "
            f"and {counts['variants']:,} variants of those\n"
            f"  verified: {counts['receipts']:,} receipts and {counts['sessions']:,} sessions"
        )

    def find_operations_without_result(self, succeeded):
        """Return the keys of the operations that never had the result `succeeded`."""
        return [key for key in self.operations if not self.counts[*key, succeeded]]

    def find_unsigned_operations(self, operations, sealed):
        """Return those `operations` that produced no receipt with this value of `sealed`."""
        return [name for name in operations if not self.counts["receipt of", name, sealed]]


def update_rotated_tokens(session, text):
    """Store on `session` those tokens in the response `text` that are still valid."""
    for token, role in TOKEN.findall(text):
        if session.server.post_rest("session", token, id=session.id).status_code == 200:
            setattr(session, role, token)


def build_query(name, generated, arguments):
    """Return the `generated` selection for `name` with variables, plus its errors and receipt."""
    field, payload = ROOT_FIELDS[name], getattr(ROOT_FIELDS[name].type, "of_type", None)
    selection = parse(generated).definitions[0].selection_set.selections[0].selection_set
    text = print_ast(selection) if selection else ""
    if name in SCHEMA.mutation_type.fields:
        text = (
            text[:-1]
            + "errors { code }"
            + " receipt { token }" * ("receipt" in payload.fields)
            + " token viewerToken" * (name == "rotateToken")
            + "}"
        )
    if not field.args:
        return f"{{ {name}{'(unknown: 1)' if arguments else ''} {text} }}"
    operation_type = "mutation" if name in SCHEMA.mutation_type.fields else "query"
    variables = ", ".join(f"${key}: {argument.type}" for key, argument in field.args.items())
    argument_text = ", ".join(f"{key}: ${key}" for key in field.args)
    return f"{operation_type} ({variables}) {{ {name}({argument_text}) {text} }}"


if __name__ == "__main__":
    with (
        tempfile.TemporaryDirectory() as directory,
        Server(Path(directory), **SERVER_SETTINGS) as server,
    ):
        fuzzer = Fuzzer(server)
        gc.freeze()  # The many strategy objects live until exit.
        fuzzer.fuzz_until(int(sys.argv[1]))
        print(fuzzer.format_counts())
        assert (
            fuzzer.find_operations_without_result(True)
            == fuzzer.find_operations_without_result(False)
            == []
        )
        assert fuzzer.generated.keys() == fuzzer.operations.keys()
        assert fuzzer.get_generated_fraction() >= 1 / 5
        assert "Traceback" not in server.log
