"""A store that loses its newest entries, as in a failover, and a session that is reopened."""

from contextlib import ExitStack

import pytest
from typer.testing import CliRunner

from rollproof.receipts.claims import compute_receipt_id
from rollproof_service.cli.commands import app
from tests.helpers.external_tools import wait_until
from tests.helpers.participants import Party
from tests.helpers.servers import get_rest_error
from tests.helpers.store_rollback import create_restore_point
from tests.helpers.stores import run_store
from tests.helpers.subscriptions import (
    get_error_reason,
    read_entries,
    subscribe_sse,
    subscribe_websocket,
)

ROLL = "rollDice", {"notation": "d20"}


def get_receipt_ids(entries):
    return [entry["receipt"]["id"] for entry in entries]


def roll_and_get_ids(party, roll_count):
    """Make `roll_count` rolls, and return the log's receipt ids.

    A store that has detected the loss also adds a seed renewal.
    """
    for _ in range(roll_count):
        party.game_master.perform(*ROLL)
    return [*map(compute_receipt_id, party.viewer.export_log())]


@pytest.mark.parametrize("subscribe", [subscribe_websocket, subscribe_sse])
@pytest.mark.parametrize(
    "written_count", [0, 3, 5], ids=lambda count: f"3 lost and {count} written"
)
def test_subscriptions_detect_fork(store, store_server, subscribe, written_count):
    party = Party(store_server)
    game_master, player = party.game_master, party.invite("Wizard", "mira")
    # The surviving entries are written first, so that subscribers see them all at once.
    rewind = create_restore_point(store, party.id)
    written = roll_and_get_ids(party, written_count)
    restore = create_restore_point(store, party.id)
    rewind()
    lost = roll_and_get_ids(party, 3)
    with ExitStack() as stack:

        def open_subscription(participant):
            return stack.enter_context(subscribe(store_server, participant.token, id=party.id))

        old_viewer, old_player = open_subscription(party.viewer), open_subscription(player)
        assert (
            get_receipt_ids(read_entries(old_viewer, len(lost)))
            == get_receipt_ids(read_entries(old_player, len(lost)))
            == lost
        )
        restore()

        new_viewer, new_player = open_subscription(party.viewer), open_subscription(player)
        assert get_receipt_ids(read_entries(new_viewer, len(written))) == written
        assert (
            [*map(get_error_reason, old_viewer)]
            == [*map(get_error_reason, old_player)]
            == ["LOG_FORKED"]
        )
        read_entries(new_player, len(written))
        game_master.perform("revokePlayer", {"name": "Wizard"})
        added = roll_and_get_ids(party, 0)[len(written) :]
        assert added and get_receipt_ids(read_entries(new_viewer, len(added))) == added
        assert get_error_reason([*new_player][-1]) == "SESSION_NOT_FOUND"
    party.viewer.verify()


def test_revocation_after_loss_ends_subscription(store, store_server):
    party = Party(store_server)
    player, restore = party.invite("Wizard", "mira"), create_restore_point(store, party.id)
    for _ in range(3):
        party.game_master.perform(*ROLL)
    with subscribe_websocket(store_server, player.token, id=party.id) as subscription:
        read_entries(subscription, 5)
        restore()
        party.game_master.perform("revokePlayer", {"name": "Wizard"})
        assert [*map(get_error_reason, subscription)] in (["SESSION_NOT_FOUND"], ["LOG_FORKED"])


def test_lost_reveal_stays_sealed(store, store_server):
    party = Party(store_server)
    party.game_master.perform(*ROLL, secret=True)
    restore = create_restore_point(store, party.id)
    party.game_master.perform("revealEntries", {"sequences": [1]})
    with subscribe_websocket(store_server, party.viewer.token, id=party.id) as old_viewer:
        assert "d20" in read_entries(old_viewer, 3)[1]["summary"]
        restore()
        with subscribe_websocket(store_server, party.viewer.token, id=party.id) as new_viewer:
            assert read_entries(new_viewer, 2)[1]["summary"] == "The game master rolls in secret."


@pytest.mark.slow
@pytest.mark.parametrize("backend", ["sqlite", "redis"])
def test_known_receipt_detects_reopened_log(backend, tmp_path):
    def run_verify(*arguments):
        keys = f"{server.url}/.well-known/jwks.json"
        arguments = [
            "verify",
            str(log_file),
            "--keys",
            keys,
            "--session-id",
            reopened.id,
            *arguments,
        ]
        result = CliRunner().invoke(app, arguments)
        return result.exit_code, result.stdout

    log_file, receipt_file, token = tmp_path / "log", tmp_path / "held", "owner_" + "x" * 32
    with (
        run_store(backend, tmp_path) as store,
        store.create_server(session_idle_seconds=2) as server,
    ):
        first = Party(server, ownerToken=token)
        receipt_file.write_text(first.game_master.perform(*ROLL)["receipt"]["token"])
        wait_until(lambda: first.viewer.get_session().get("errors"))
        reopened = Party(server, ownerToken=token)
        reopened.game_master.perform(*ROLL)
        assert reopened.id == first.id
        log_file.write_text("\n".join(reopened.viewer.export_log()))

        status, output = run_verify()
        proved, caveats = output.split("Not proved:")
        assert status == 0
        assert "rolled again" not in proved
        assert "nobody rolled again in another log" in caveats
        status, output = run_verify("--holds", str(receipt_file))
        assert status == 1
        assert "entry 1 is not the one that you hold: it has forked" in output


@pytest.mark.slow
@pytest.mark.parametrize("backend", ["sqlite", "redis"])
def test_rotated_token_cannot_reopen_session(backend, tmp_path):
    token = "owner_" + "y" * 32
    with (
        run_store(backend, tmp_path) as store,
        store.create_server(session_idle_seconds=2) as server,
    ):
        party = Party(server, ownerToken=token)
        rotated = party.game_master.perform("rotateToken", {"role": "OWNER"})["token"]
        wait_until(lambda: server.post_rest("session", rotated, id=party.id).status_code == 404)
        reopened = server.post_rest("open-session", input={"ownerToken": token})
        assert get_rest_error(reopened)[1] == "SESSION_CLOSED"
        assert server.post_rest("session", party.viewer.token, id=party.id).status_code == 404
