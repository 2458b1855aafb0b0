"""The documented steps to rotate the signing key, run in the middle of a session."""

import json
from hashlib import sha256
from subprocess import CalledProcessError
from uuid import uuid4

import jwt
import pytest

from rollproof import Check, KeySet, verify_log, verify_receipt
from tests.e2e.deploy.documented_steps import run_documented_steps
from tests.helpers.redis_servers import RedisServer
from tests.helpers.servers import KEY, OTHER_KEY, Server
from tests.helpers.session_driver import SessionDriver

pytestmark = pytest.mark.slow

TWENTY_DICE = {"notation": "20d20"}


def restart_server(server, **settings):
    server.stop()
    server.settings |= settings
    server.start()


def get_key_id(token):
    return jwt.get_unverified_header(token)["kid"]


def get_commitment(server, request_id):
    return server.post_ok("commitment", requestIdHash=sha256(request_id.encode()).hexdigest())


def test_rolling_rotation_keeps_receipts_valid(tmp_path):
    keys = tmp_path / "keys"
    keys.mkdir()
    (keys / "signing-key.pem").write_bytes(KEY.as_pem())
    # The server has rotated its key once before.
    (keys / "retired-keys.json").write_text(json.dumps(OTHER_KEY.public.as_jwks()))
    redis = RedisServer(tmp_path / "redis")
    settings = {"redis_url": redis.url, "signing_key": "", "dice_secret": "", "keys_dir": keys}
    with redis, Server(tmp_path, **settings) as first, Server(tmp_path, **settings) as second:
        session, retried_id, committed_id = SessionDriver(first), str(uuid4()), str(uuid4())
        receipts = [session.roll(requestId="before the change")["receipt"]["token"]]
        stateless = first.post_ok("roll-dice", input=TWENTY_DICE, requestId=retried_id)
        expected_commitment = get_commitment(first, committed_id)

        for step in ("With several replicas", "Changing the signing key"):
            run_documented_steps(step, keys, settings)
            for replica in (first, second):
                restart_server(replica)
                receipts += [
                    session.roll(via=server)["receipt"]["token"] for server in (first, second)
                ]
                # Even halfway through, each replica trusts what the other signs.
                for server in (first, second):
                    assert verify_log(session.export_log(), server.keys, holds=receipts).valid

        new_id = get_key_id(receipts[-1])
        assert [get_key_id(token) for token in receipts] == [
            *[KEY.id] * 5,
            new_id,
            KEY.id,
            new_id,
            new_id,
        ]
        assert first.keys.keys_by_id.keys() == {OTHER_KEY.id, KEY.id, new_id}
        assert first.post_ok("verify-receipt", token=stateless["receipt"]["token"])["valid"]
        only_new = KeySet([first.keys.keys_by_id[new_id]])
        assert Check.SIGNATURE in verify_log(session.export_log(), only_new).failed

        assert session.roll(requestId="before the change")["receipt"]["token"] == receipts[0]
        retry = second.post_ok("roll-dice", input=TWENTY_DICE, requestId=retried_id)
        assert retry["rolls"] == stateless["rolls"]
        committed_token = second.post_ok("roll-dice", input=TWENTY_DICE, requestId=committed_id)[
            "receipt"
        ]["token"]
        assert verify_receipt(
            committed_token, only_new, commitment=expected_commitment, request_id=committed_id
        ).valid


def test_default_rotation_changes_only_key(tmp_path):
    request_id = str(uuid4())
    with Server(tmp_path, signing_key="") as server:
        session, expected_commitment, receipts = (
            SessionDriver(server),
            get_commitment(server, request_id),
            [],
        )
        for _ in range(3):
            receipts.append(session.roll()["receipt"]["token"])
            run_documented_steps("Changing the signing key", tmp_path, server.settings)
            restart_server(server)
        assert len({*map(get_key_id, receipts)}) == 3
        session.verify_log(holds=receipts)
        assert get_commitment(server, request_id) == expected_commitment
    for secret in "signing-key.pem", "dice-secret":
        assert (tmp_path / secret).stat().st_mode & 0o077 == 0


def test_configured_key_change_keeps_dice(tmp_path):
    with Server(tmp_path) as server:
        expected_commitment = get_commitment(server, "a request")
        restart_server(server, signing_key=OTHER_KEY.as_pem().decode())
        assert get_commitment(server, "a request") == expected_commitment
        with pytest.raises(CalledProcessError):
            run_documented_steps("Changing the signing key", tmp_path, server.settings)


def test_leak_replaces_every_secret(tmp_path):
    with Server(tmp_path, signing_key="") as server:
        run_documented_steps("With several replicas", tmp_path, server.settings)
        restart_server(server)
        leaked, expected_commitment = server.keys, get_commitment(server, "a request")
        assert len(leaked.keys_by_id) == 2
        run_documented_steps("After a leak", tmp_path, server.settings)
        restart_server(server)
        run_documented_steps("Changing the signing key", tmp_path, server.settings)
        restart_server(server)
        assert not server.keys.keys_by_id.keys() & leaked.keys_by_id.keys()
        assert get_commitment(server, "a request") != expected_commitment
