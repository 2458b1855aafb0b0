"""examples/vtt and examples/stock_graphql, run against real servers."""

import fcntl
import html
import json
import os
import sqlite3
import subprocess
from contextlib import closing

import pytest

from rollproof.receipts.claims import decode_unverified_claims
from tests.e2e.examples.vtt_process import start_vtt_process
from tests.helpers.external_tools import ROOT, find_node, find_program
from tests.helpers.format_1_vectors import resign_receipt
from tests.helpers.servers import KEY, OTHER_KEY, Server
from tests.helpers.session_driver import SessionDriver
from tests.helpers.tcp_proxy import run_lossy_proxy

pytestmark = pytest.mark.slow

EXAMPLE = ROOT / "examples" / "vtt"


def run_npm(*arguments):
    command = [find_program("npm"), "--silent", *arguments]
    return subprocess.run(command, cwd=EXAMPLE, capture_output=True, text=True, timeout=300)


@pytest.fixture(scope="module", autouse=True)
def build_example(tmp_path_factory, worker_id):
    """Build once for all pytest workers, so that none rewrites files that another is running."""
    find_node()
    base_directory = tmp_path_factory.getbasetemp()
    with ((base_directory if worker_id == "master" else base_directory.parent) / "vtt-built").open(
        "a"
    ) as marker_file:
        fcntl.flock(marker_file, fcntl.LOCK_EX)
        if not os.fstat(marker_file.fileno()).st_size:
            build = run_npm("run", "build")
            assert build.returncode == 0, build.stdout + build.stderr
            marker_file.write("built")


def parse_rolls(message):
    return [json.loads(roll) for roll in message["rolls"]]


def test_demo_prints_entries_in_order(server):
    demo = run_npm("start", "--", server.url)
    assert demo.returncode == 0, demo.stderr
    prefixes = [line.split()[0] for line in demo.stdout.splitlines()]
    assert [prefix for prefix in prefixes if prefix[0] == "#"] == [f"#{n}" for n in range(8)]
    assert "Refused, FORBIDDEN" in demo.stdout


def test_own_entries_are_not_duplicated(server):
    session = SessionDriver(server)
    with start_vtt_process(session) as vtt:
        vtt.send_command("follow")
        for _ in range(10):
            vtt.send_command("rollDice", notation="1d20")
            session.roll()
        vtt.wait_for("payload", 10)
        session.perform("close-session")
        vtt.wait_for("ended")
    assert len(vtt.receipts) == 23
    assert vtt.receipts == session.export_log()


def test_response_is_shown_without_subscription(server):
    session = SessionDriver(server)
    with start_vtt_process(session, after=0) as vtt:
        vtt.send_command("resolveCast", character="mira", cost=2)
        (payload,) = vtt.wait_for("payload")
    assert vtt.receipts == session.export_log()[1:]
    assert (
        payload["outcome"]["caster"]["die"] == session.get_state()["characters"][0]["caster"]["die"]
    )


def test_lost_response_retries_idempotently(server):
    session, sent = SessionDriver(server), []

    def should_drop(data):
        if data.startswith(b"POST /v1/resolve-hit"):
            sent.append(data)
        return 0 < len(sent) <= 2

    with (
        run_lossy_proxy(server.port, should_drop) as port,
        start_vtt_process(session, url=f"http://127.0.0.1:{port}", after=0) as vtt,
    ):
        vtt.send_command("resolveHit", character="belorgt", damage="2d6")
        vtt.wait_for("payload")
    assert len(sent) == 3
    assert vtt.receipts == session.export_log()[1:]


def test_subscription_survives_crash_and_rotation(tmp_path):
    retired = tmp_path / "retired.json"
    retired.write_text(json.dumps(KEY.public.as_jwks()))
    with Server(tmp_path, api_keys="vtt:open-sesame", retired_keys_file=retired) as server:
        server.http.headers["X-API-Key"] = "open-sesame"
        session = SessionDriver(server)
        with (
            start_vtt_process(session, apiKey="open-sesame") as vtt,
            start_vtt_process(session) as keyless,
        ):
            keyless.send_command("follow")
            keyless.send_command("rollDice", notation="1d6")
            assert keyless.wait_for("failed", 2) == ["UNAUTHENTICATED"] * 2

            vtt.send_command("follow")
            session.roll()
            vtt.wait_for("chat", 2)
            server.kill()
            server.settings["signing_key"] = OTHER_KEY.as_pem().decode()
            server.start()
            session.roll()
            session.perform("close-session")
            vtt.wait_for("ended")
        assert vtt.receipts == session.export_log()


def test_revoked_player_gets_error(server):
    session = SessionDriver(server)
    with start_vtt_process(session, token=session.invite()) as vtt:
        vtt.send_command("follow")
        vtt.wait_for("chat", 3)
        session.perform("revoke-player", {"name": "Player one"})
        assert vtt.wait_for("failed") == ["SESSION_NOT_FOUND"]


def test_forged_entry_never_reaches_chat(tmp_path):
    def edit_payload(token):
        header, _, signature = token.split(".")
        return (
            f"{header}.{resign_receipt(token, ['rolls', 0, 'face'], 21).split('.')[1]}.{signature}"
        )

    forgeries = [
        ("SIGNATURE", edit_payload),
        ("SIGNATURE", lambda token: resign_receipt(token, ["v"], 1, OTHER_KEY)),
        ("SESSION", lambda token: resign_receipt(token, ["session", "id"], "0" * 32)),
        ("CHAIN", lambda token: resign_receipt(token, ["session", "previous"], "0" * 64)),
    ]
    with Server(tmp_path) as server:
        for check, forge in forgeries:
            session = SessionDriver(server)
            token = session.roll()["receipt"]["token"]
            with closing(sqlite3.connect(tmp_path / "sessions.sqlite3")) as store, store:
                rewrite = "UPDATE entries SET entry = CAST(replace(entry, ?, ?) AS BLOB)"
                store.execute(rewrite, (token, forge(token)))
            with start_vtt_process(session) as vtt:
                vtt.send_command("follow")
                assert vtt.wait_for("failed") == [check]
            assert vtt.receipts == session.export_log()[:1]


def collect_chat_messages(session):
    session.perform("close-session")
    with start_vtt_process(session) as vtt:
        vtt.send_command("follow")
        vtt.wait_for("ended")
    return vtt.get_events("chat")


def test_chat_shows_every_die(server):
    session = SessionDriver(server)
    session.play_every_operation()
    for message, token in zip(collect_chat_messages(session), session.export_log(), strict=True):
        terms = [term for roll in parse_rolls(message) for term in roll["terms"]]
        actual_dice = [
            (term["faces"], die["result"]) for term in terms for die in term.get("results", [])
        ]
        assert actual_dice == [
            (roll["sides"], roll["face"]) for roll in decode_unverified_claims(token)["rolls"]
        ]
        assert message["flavor" if actual_dice else "content"]


def test_rolls_use_foundry_format(server):
    session = SessionDriver(server, allowFaces=True)
    session.perform("roll-dice", {"notation": "2d6!kh1+3"}, dice={"faces": [6, 2, 5]})
    session.perform("roll-dice", {"notation": "-1d4+10"}, dice={"faces": [3]})
    session.perform("resolve-hit", {"character": "goblin", "hits": 2}, dice={"faces": [7, 9]})
    (kept,), (negative,), (saves,) = map(parse_rolls, collect_chat_messages(session)[1:4])

    evaluated = {"options": {}, "evaluated": True}
    results = [
        {"result": 6, "active": True, "exploded": True},
        {"result": 2, "active": True},
        {"result": 5, "active": False, "discarded": True},
    ]
    die = {"class": "Die", "number": 2, "faces": 6, "modifiers": ["x", "kh1"], "results": results}
    assert kept == evaluated | {
        "class": "Roll",
        "dice": [],
        "formula": "2d6xkh1 + 3",
        "terms": [
            evaluated | die,
            evaluated | {"class": "OperatorTerm", "operator": "+"},
            evaluated | {"class": "NumericTerm", "number": 3},
        ],
        "total": 11,
    }
    assert (negative["formula"], negative["total"]) == ("0 - 1d4 + 10", 7)
    assert (saves["formula"], saves["options"]) == ("2d20", {"flavor": "save"})


def test_label_is_html_escaped(server):
    session = SessionDriver(server)
    summary = session.perform("roll-dice", {"notation": "1d6", "label": "<b>Mira & co</b>"})[
        "summary"
    ]
    flavor = collect_chat_messages(session)[1]["flavor"]
    assert "<" not in flavor
    assert html.unescape(flavor) == summary


def test_sealed_entry_shows_only_notice(server):
    session = SessionDriver(server)
    session.roll(secret=True)
    with start_vtt_process(session, token=session.viewer, after=0) as vtt:
        (message,) = vtt.wait_for("chat")
    assert (message["content"], message["rolls"]) == ("The game master rolls in secret.", [])


def test_stock_client_casts_and_reports_rejection(server):
    script = ROOT / "examples/stock_graphql/cast.js"
    command = [find_node(), script, server.url]
    cast, rejection = subprocess.check_output(command, text=True).splitlines()
    assert "pays 3 PP" in cast
    assert rejection.startswith("Refused, COST_TOO_HIGH")


@pytest.mark.parametrize("transport", ["ws", "sse"])
def test_stock_subscriber_survives_restart(tmp_path, transport):
    with Server(tmp_path) as server:
        session = SessionDriver(server)
        session.roll()
        script = find_node(), ROOT / "examples/stock_graphql/follow.js"
        command = [*script, server.url, session.id, session.viewer, transport]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as follower:
            try:
                lines = [follower.stdout.readline() for _ in range(2)]
                server.stop()
                server.start()
                session.roll()
                session.perform("close-session", {})
                follower.wait(60)
                lines += follower.stdout.readlines()
            finally:
                follower.kill()
    assert [line.split()[0] for line in lines] == ["0", "1", "2", "3"]
