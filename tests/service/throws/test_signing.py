"""Keys and signed rolls, sent by a generic HTTP client."""

import hmac

import pytest

from rollproof import verify_log
from rollproof.core import limits
from rollproof.dice.sources import KeyedDice, compute_commitment
from rollproof.receipts.claims import decode_unverified_claims
from rollproof.sessions.calls import compute_fingerprint
from tests.helpers.graphql_documents import build_document
from tests.helpers.servers import get_rest_error
from tests.helpers.session_driver import OGRE, SessionDriver
from tests.helpers.signing_device import D20, SigningDevice, encode_base64url


def test_dice_derive_from_signature(session, ada):
    commitment, signed = ada.get_session()["me"]["commitment"], ada.build_signed_arguments()
    session.roll()  # Another actor's entry does not affect the seed.
    response = session.perform("roll-dice", {"notation": "10d20"}, **signed)
    dice = decode_unverified_claims(response["receipt"]["token"])["dice"]
    seed = bytes.fromhex(dice.pop("serverSeed"))
    assert dice == {"source": "THROW", "key": ada.key, "signature": signed["signature"]}
    assert compute_commitment(seed) == commitment != ada.get_session()["me"]["commitment"]
    key = KeyedDice(hmac.digest(seed, f"rollproof/3/dice:{dice['signature']}".encode(), "sha256"))
    assert [item["face"] for item in response["rolls"]] == [
        key.next_face(20, "") for _ in range(10)
    ]
    session.verify_log()


def test_signed_roll_over_graphql(server, session, ada):
    signed = ada.build_signed_arguments()
    variables = {"input": D20, "session": {"id": session.id}, **signed}
    response = server.post_graphql(build_document("rollDice"), ada.token, **variables)["data"][
        "rollDice"
    ]
    assert response == session.perform("roll-dice", D20, **signed)


def test_retry_works_from_any_device(session, ada):
    first = session.perform("roll-dice", D20, **ada.build_signed_arguments("once"))
    assert (
        session.perform(
            "roll-dice", D20, **ada.create_second_device().build_signed_arguments("once")
        )
        == first
    )


def test_bad_signature_keeps_seed(session, ada):
    ben, valid_arguments, before = (
        SigningDevice.create_player(session, "Ben"),
        ada.build_signed_arguments(),
        ada.get_session(),
    )
    invalid_signatures = {
        "signed by another": ben.sign(before["me"]["commitment"], valid_arguments["requestId"]),
        "of another id": ada.sign(before["me"]["commitment"], "another"),
        "of another commitment": ada.sign(before["nextCommitment"], valid_arguments["requestId"]),
        "of nothing": encode_base64url(bytes(64)),
    }
    for name, signature in invalid_signatures.items():
        response = session.send("roll-dice", D20, **valid_arguments | {"signature": signature})
        assert get_rest_error(response) == (422, "BAD_SIGNATURE"), name
        assert before["me"]["commitment"] in response.json()["detail"]
    assert ada.get_session() == before
    session.perform("roll-dice", D20, **valid_arguments)
    stale = session.send("roll-dice", D20, **valid_arguments | {"requestId": "next"})
    assert get_rest_error(stale)[1] == "BAD_SIGNATURE"


@pytest.mark.parametrize(
    ("change", "field", "expected_text"),
    [
        ({"signature": "abc"}, "signature", "64 bytes in base64url"),
        ({"signature": "A" * 86 + "=="}, "signature", "without padding"),
        ({"requestId": None}, "requestId", "requestId is required"),
        ({"dice": {"faces": [1]}}, "signature", "only one of"),
        ({"call": {"thrower": "Ada"}}, "call", "only one of"),
    ],
)
def test_unusable_signature_is_rejected(session, ada, change, field, expected_text):
    (error,) = session.send("roll-dice", D20, **ada.build_signed_arguments() | change).json()[
        "errors"
    ]
    assert (error["code"], error["field"]) == ("INVALID_INPUT", [field])
    assert expected_text in error["message"]


def test_signature_needs_key_and_session(server, session):
    signed = {"requestId": "r" * 16, "signature": encode_base64url(bytes(64))}
    assert "registerKey" in session.send("roll-dice", D20, **signed).json()["detail"]
    assert "Pass session" in server.post_rest("roll-dice", input=D20, **signed).json()["detail"]


@pytest.mark.parametrize(
    "key",
    [
        "short",
        "A" * 43 + "=",
        encode_base64url(bytes(32)),
        encode_base64url(b"\x01" + bytes(31)),
        encode_base64url(b"\x02" + bytes(31)),
    ],
    ids=["short", "padded", "of order 4", "neutral", "off the curve"],
)
def test_invalid_key_is_rejected(session, key):
    (error,) = session.send("register-key", {"publicKey": key}).json()["errors"]
    assert (error["code"], error["field"]) == ("INVALID_INPUT", ["input", "publicKey"])
    assert session.get_state()["sequence"] == 0


def test_key_limit_requires_replacement(session, ada):
    others = [ada.create_second_device() for _ in range(limits.KEYS - 1)]
    ada.play_signed()  # The first key is no longer the least recently used.
    new = {"publicKey": ada.create_second_device(registers=False).key}
    assert get_rest_error(session.send("register-key", new, token=ada.token))[1] == "LIMIT_EXCEEDED"
    session.perform("register-key", new | {"replaces": others[0].key}, token=ada.token)
    (signer,) = session.get_state()["signers"]
    assert signer["keys"] == [*(item.key for item in others[1:]), ada.key, new["publicKey"]]
    assert (
        get_rest_error(session.send("roll-dice", D20, **others[0].build_signed_arguments()))[1]
        == "BAD_SIGNATURE"
    )
    assert "already" in session.send("register-key", new, token=ada.token).json()["detail"]
    session.verify_log()


@pytest.mark.parametrize("route", ["revoke-player", "rotate-token"])
def test_revocation_removes_keys(session, ada, route):
    SigningDevice(session, session.owner)
    response = session.perform(
        route, {"name": "Ada"} if route == "revoke-player" else {"role": "OWNER"}
    )
    session.viewer = response.get("viewerToken", session.viewer)
    names = [item["name"] for item in session.get_state()["signers"]]
    assert names == (["owner"] if route == "revoke-player" else [])
    session.verify_log()


def test_seeded_session_rejects_keys(server):
    session = SessionDriver(server, seed="dragon")
    key = {"publicKey": SigningDevice(session, session.owner, registers=False).key}
    assert "with a seed" in session.send("register-key", key).json()["detail"]


def test_sealed_roll_hides_seed(session):
    session.perform("set-character", OGRE)
    ada = SigningDevice.create_player(session, targetsAnyone=True)
    token = ada.play_signed("resolve-hit", {"character": "ogre", "by": "mira"})["receipt"]["token"]
    claims = decode_unverified_claims(token)
    assert (claims["throw"].keys(), "dice" in claims) == ({"key", "signature"}, False)
    session.verify_log()


def test_report_attributes_each_roll(server, session, ada):
    ben, phone = SigningDevice.create_player(session, "Ben"), ada.create_second_device()
    for device in (ada, ada, phone):
        device.play_signed()
    ben.throw(ben.receive_call())
    session.roll()
    session.roll(token=ada.token)
    report = verify_log(
        session.export_log(), server.keys, my_keys=[compute_fingerprint(ada.key).upper()]
    )
    assert report.proved[3:] == (
        '4 rolls could not be picked, unless "Ada" or "Ben" helped.',
        f'"Ada" threw 2 rolls with your key {compute_fingerprint(ada.key)}.',
        f'"Ada" threw 1 roll with the key {compute_fingerprint(phone.key)}.',
        f'"Ben" threw 1 roll with the key {compute_fingerprint(ben.key)}.',
    )
    assert report.not_proved[:4] == (
        "That each key is its player's own: ask them to read out its fingerprint.",
        "That you made 2 rolls in your name: another key signed, or none.",
        'That the host did not pick 1 unsigned roll in the name of "Ada".',
        "That a game master who hosts did not pick their own dice:"
        " 1 roll of theirs had no thrower.",
    )
    unknown_key_report = verify_log(
        session.export_log(), server.keys, my_keys=["0000 0000 0000 0000"]
    )
    assert [code.cause for code in unknown_key_report.codes] == ["NO_SUCH_KEY"]
