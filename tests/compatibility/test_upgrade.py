"""An upgrade: release 0.2.0 writes sessions, and the current release continues them."""

from types import SimpleNamespace

import pytest

from rollproof import ACTIONS
from rollproof.receipts.replay import find_first_differing_path
from tests.compatibility import lenient
from tests.compatibility.session_reader import (
    RELEASED_SCHEMA,
    RecordingSession,
    continue_playing,
    get_data,
    get_outcome_types,
    read_all_fields,
    verify_in_node,
)
from tests.helpers.cases import get_route
from tests.helpers.graphql_documents import ROOT_FIELDS, build_document
from tests.helpers.servers import get_rest_error
from tests.helpers.session_driver import FORMAT_2_ACTIONS, SessionDriver
from tests.helpers.stores import run_store

pytestmark = pytest.mark.slow
NAMES = {get_route(name): name for name in ROOT_FIELDS}


@pytest.fixture(scope="module", params=["sqlite", "redis"])
def upgraded(request, released, tmp_path_factory):
    """Sessions that the released server created, with its responses, on the current server."""
    with run_store(request.param, tmp_path_factory.mktemp("upgrade")) as store:
        with store.create_server(command=released.command) as old:
            sessions = {
                "closed": RecordingSession(old, name="An evening", allowFaces=True),
                "seeded": RecordingSession(old, seed="dragon"),
                "in play": RecordingSession(old),
            }
            for session in sessions.values():
                session.play_format_1_operations()
                session.play_format_2_operations()
                session.player = session.invite("Still playing")
                session.perform(
                    "resolve-cast", {"character": "mira", "cost": 0}, token=session.player
                )
            sessions["closed"].roll(dice={"faces": [20]})
            sessions["closed"].perform("close-session", {"reason": "Dawn"})
            for session in sessions.values():
                session.read = read_all_fields(old, session.id, session.viewer, RELEASED_SCHEMA)
                session.exported = session.export_log()
                session.owner_view = old.post_ok("session", session.owner, id=session.id)
                # An owner may take every action, and so those of the new release too.
                assert set(session.owner_view["me"]["operations"]) <= ACTIONS.keys()
                session.owner_view["me"]["operations"] = [*ACTIONS]
            lenient_sessions = [play(old) for play in lenient.SESSIONS]
            deleted = SessionDriver(old)
            deleted.perform("delete-session")
        with store.create_server() as new:
            for session in (*sessions.values(), deleted):
                session.server = new
            yield SimpleNamespace(
                server=new, sessions=sessions, deleted=deleted, lenient=lenient_sessions
            )
        assert "Traceback" not in new.log


@pytest.fixture(params=["closed", "seeded"])
def unchanged_session(request, upgraded):
    return upgraded.sessions[request.param]


def test_released_queries_are_unchanged(unchanged_session):
    session = unchanged_session
    assert (
        read_all_fields(session.server, session.id, session.viewer, RELEASED_SCHEMA) == session.read
    )
    assert session.export_log() == session.exported


def test_all_entry_fields_are_readable(upgraded):
    session = upgraded.sessions["closed"]
    assert (
        find_first_differing_path(
            session.read, read_all_fields(session.server, session.id, session.viewer), ()
        )
        is None
    )
    read = read_all_fields(session.server, session.id, session.owner)
    assert find_first_differing_path(session.owner_view, read, ()) is None
    type_names = {entry["outcome"].pop("__typename") for entry in read["entries"]}
    placeholders = {"SealedOutcome", "UnknownOutcome"}
    assert (
        type_names
        == {outcome_type.name for outcome_type in get_outcome_types(RELEASED_SCHEMA)} - placeholders
    )
    assert session.server.post_ok("session-entries", session.owner, id=session.id) == read.pop(
        "entries"
    )
    assert session.server.post_ok("session", session.owner, id=session.id) == read


def test_retries_return_stored_responses(unchanged_session):
    session, selector = unchanged_session, {"id": unchanged_session.id}
    for route, token, body, response in session.sent:
        http_response = session.send(route, token=token, **body)
        if body["requestId"] == "Zoë 🎲":
            assert get_rest_error(http_response) == (404, "SESSION_NOT_FOUND"), (
                "that player was revoked"
            )
            continue
        if response["sealed"]:  # It has been revealed since.
            response = {"receipt": {"id": response["receipt"]["id"]}}
        assert find_first_differing_path(response, http_response.json(), (route,)) is None
        retry = session.server.post_graphql(
            build_document(NAMES[route]), token, session=selector, **body
        )
        assert get_data(retry) == {NAMES[route]: http_response.json()}
    assert session.export_log() == session.exported


def test_opening_stays_idempotent(unchanged_session):
    session = unchanged_session
    retry = get_data(
        session.server.post_graphql(build_document("openSession"), input=session.opening)
    )
    assert retry["openSession"] == session.server.post_ok("open-session", input=session.opening)
    current = session.opened | {
        "session": session.owner_view,
        "viewerToken": None,
    }  # It was rotated.
    assert find_first_differing_path(current, retry["openSession"], ("open",)) is None


def test_ended_sessions_stay_ended(upgraded):
    roll = "roll-dice", {"notation": "d6"}
    assert get_rest_error(upgraded.sessions["closed"].send(*roll)) == (409, "SESSION_CLOSED")
    assert get_rest_error(upgraded.deleted.send(*roll)) == (404, "SESSION_NOT_FOUND")
    retry = upgraded.server.post_rest("open-session", input={"ownerToken": upgraded.deleted.owner})
    assert get_rest_error(retry) == (409, "SESSION_CLOSED")


def test_log_mixes_both_releases(upgraded, tmp_path):
    session = upgraded.sessions["in play"]
    assert session.invite("Still playing") == session.player
    continue_playing(session, session.player)
    for token in (session.owner, session.player):
        entries = read_all_fields(session.server, session.id, token)["entries"]
        assert [entry["receipt"]["token"] for entry in entries] == session.export_log(token=token)
        # The earlier store cannot prove that it lost no entry, so the seed is renewed once.
        operations = [entry["operation"] for entry in entries]
        assert operations.count("renewSeed") == 1
        assert operations.index("renewSeed") == len(session.exported)
    logs = [session.export_log(), session.export_log(token=session.owner)]
    assert verify_in_node(tmp_path, upgraded.server.keys.as_jwks(), logs=logs) == [True] * 2


def test_lenient_sessions_continue(upgraded):
    for session in upgraded.lenient:
        session.server = upgraded.server
        for route, token, body, response in session.sent:
            assert (
                session.perform(route, token=token, **body)["receipt"]["id"]
                == response["receipt"]["id"]
            )
            session.sent.pop()
        session.roll()
        session.verify_log()


def test_seeded_session_keeps_results(upgraded):
    old_session, current = (
        upgraded.sessions["seeded"],
        RecordingSession(upgraded.server, seed="dragon"),
    )
    current.play_format_1_operations()
    for route, action in FORMAT_2_ACTIONS:
        current.perform(route, action)
    for (route, *_, before), (*_, after) in zip(old_session.sent, current.sent, strict=False):
        expected = {key: before[key] for key in ("rolls", "outcome", "summary")}
        assert find_first_differing_path(expected, after, (route,)) is None
