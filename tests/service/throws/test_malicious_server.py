"""A malicious server either gains nothing, or is reported by an honest client or a verifier."""

from collections import Counter
from contextlib import contextmanager, suppress

import pytest

from rollproof import Check, HitInput, Refusal, RollInput
from rollproof.receipts.claims import compute_receipt_id
from rollproof.sessions.calls import compute_fingerprint
from rollproof_client import Forked, ProofError
from tests.clients.python.clients import create_sync_client
from tests.helpers.format_2_vectors import edit_receipt
from tests.helpers.format_3_vectors import build_rethrow_changes
from tests.helpers.signing_device import D20, DEFAULT_OPERATIONS, SigningDevice
from tests.service.throws.malicious_server import MaliciousServer, build_error_reply

TO_ADA = {"thrower": "Ada"}
CHI_SQUARE_CRITICAL_VALUE = 63.7
"""The critical value for p = 1e-6 with 19 degrees of freedom."""


@pytest.fixture
def attacker(session):
    return MaliciousServer(session)


@pytest.fixture
def join_as_ada(session, attacker):
    """Return a context manager for Ada's client, with a registered key, behind the interceptors."""

    @contextmanager
    def join_as_ada(**interceptors):
        token = session.invite("Ada", ["mira", "belorgt"], DEFAULT_OPERATIONS)
        with attacker.intercept_routes(**interceptors) as url, create_sync_client(url) as client:
            ada = client.join(session.id, token)
            ada.play(HitInput, character="belorgt")
            ada.client = client
            yield ada

    return join_as_ada


def make_call(session, route="roll-dice", input=D20, **more):
    return session.perform(route, input, call=TO_ADA | more.pop("call", {}), **more)["call"]


def get_alert_codes(client_session):
    return [alert.code for alert in client_session.alerts]


def get_not_proved_text(client_session):
    return " ".join(client_session.verify().not_proved)


def edit_response(response, changes):
    token = edit_receipt(response["receipt"]["token"], changes)
    return response | {
        "receipt": response["receipt"] | {"id": compute_receipt_id(token), "token": token}
    }


def test_unthrown_rolls_are_reported(session, attacker, join_as_ada):
    with join_as_ada() as ada:
        rolls = [session.roll(requestId=attacker.find_winning_request_id()) for _ in range(20)]
        assert [item["outcome"]["total"] for item in rolls] == [20] * 20
        assert "20 rolls of theirs had no thrower" in get_not_proved_text(ada)


def test_impersonated_roll_raises_alert(session, attacker, join_as_ada):
    with join_as_ada() as ada:
        session.roll(token=ada.token, requestId=attacker.find_winning_request_id())
        ada.refresh()
        assert get_alert_codes(ada) == ["NOT_YOURS"]
        assert '1 unsigned roll in the name of "Ada"' in get_not_proved_text(ada)


def test_impersonated_key_raises_alert(session, join_as_ada):
    with join_as_ada() as ada:
        forged_device = SigningDevice(session, ada.token, "Ada")
        forged_device.throw(forged_device.receive_call())
        ada.refresh()
        assert get_alert_codes(ada) == ["OTHER_KEY"]
        assert compute_fingerprint(forged_device.key) in ada.alerts[0].message
        assert "That you made 1 roll in your name: another key" in get_not_proved_text(ada)


def test_swapped_key_is_detected(session, attacker):
    token = session.invite("Ada", [], ["rollDice"])

    def swap_key(body, send):
        key = {"publicKey": SigningDevice(session, token, registers=False).key}
        return 200, session.perform("register-key", key, token=token)

    with attacker.intercept_routes(register_key=swap_key) as url, create_sync_client(url) as client:
        ada = client.join(session.id, token)
        with pytest.raises(ProofError, match="another key"):
            ada.play(RollInput, **D20)


def test_dropped_signature_is_detected(session, attacker, join_as_ada):
    def drop_signature(body, send):
        return 200, session.roll(token=ada.token, requestId=body["requestId"])

    with join_as_ada(roll_dice=drop_signature) as ada, pytest.raises(ProofError) as failure:
        ada.play(RollInput, **D20)
    assert failure.value.check is Check.SOURCE


@pytest.mark.parametrize("attack", ["a forged throw", "another action"])
def test_altered_throw_is_detected(session, join_as_ada, attack):
    def forge_throw(body, send):
        response, forged_device = send(), SigningDevice(session, ada.token, registers=False)
        forged = {"signature": forged_device.sign(open_call["commitment"], open_call["id"])}
        changes = forged if attack == "a forged throw" else {"input": {"notation": "1d20+9"}}
        return 200, edit_response(
            response, build_rethrow_changes(response["receipt"]["token"], **changes)
        )

    with join_as_ada(throw_dice=forge_throw) as ada:
        open_call = make_call(session)
        with pytest.raises(ProofError) as failure:
            ada.refresh()
    assert failure.value.check is Check.THROW


def test_dropped_throw_raises_alert(session, join_as_ada):
    with join_as_ada(throw_dice=lambda body, send: build_error_reply()) as ada:
        open_call = make_call(session)
        ada.refresh()
        assert get_alert_codes(ada) == ["THROW_REFUSED"]
        assert (
            f"no throw is logged for 1 call (entry {open_call['sequence']})"
            in get_not_proved_text(ada)
        )


@pytest.mark.parametrize("method", ["cancel", "remove"])
def test_voided_call_raises_alert(session, join_as_ada, method):
    def void_call(body, send):
        if method == "cancel":
            session.perform("cancel-call", {"call": body["input"]["call"], "reason": "A slip"})
        else:
            session.perform("remove-character", {"character": "goblin"})

    with join_as_ada(throw_dice=void_call) as ada:
        make_call(session, "resolve-hit", {"character": "goblin"})
        ada.refresh()
        assert get_alert_codes(ada) == ["CALL_DROPPED"]
        assert "That no bad roll was dropped" in get_not_proved_text(ada)


def test_reordered_throws_keep_dice(session, attacker):
    ada = SigningDevice.create_player(session)
    calls = [ada.receive_call("resolve-hit", {"character": "goblin"}) for _ in range(2)]
    signatures = [ada.build_throw_arguments(item)["signature"] for item in calls]
    predicted = [
        *map(
            attacker.predict_roll,
            (f"call:{item['sequence']}" for item in calls),
            signatures,
            strict=False,
        )
    ]
    assert [ada.throw(item)["rolls"][0]["face"] for item in reversed(calls)] == predicted[::-1]
    with create_sync_client(session.server.url) as client:
        assert "characters changed during 1 call" in get_not_proved_text(
            client.join(session.id, session.viewer)
        )


@pytest.mark.parametrize(
    ("code", "status"),
    [
        ("COST_TOO_HIGH", 422),
        ("STALE_SEQUENCE", 409),
        ("REQUEST_ID_REUSED", 409),
        ("BAD_SIGNATURE", 422),
    ],
)
def test_rejected_roll_keeps_dice(session, attacker, join_as_ada, code, status):
    attempts = []

    def reject_three_times(body, send):
        attempts.append((body["signature"], attacker.predict_roll("actor:Ada", body["signature"])))
        session.roll()
        return build_error_reply(code, status) if len(attempts) <= 3 else None

    with join_as_ada(roll_dice=reject_three_times) as ada:
        for _ in range(3):
            with pytest.raises(ProofError if code == "BAD_SIGNATURE" else Refusal):
                ada.play(RollInput, **D20)
        roll = ada.play(RollInput, **D20)
    assert len(set(attempts)) == 1
    assert (roll.outcome.total, roll.committed) == (attempts[0][1], True)


def test_false_rejection_raises_alert(join_as_ada):
    with join_as_ada(roll_dice=lambda body, send: send() and build_error_reply()) as ada:
        with pytest.raises(Refusal):
            ada.play(RollInput, **D20)
        ada.refresh()
        assert get_alert_codes(ada) == ["NOT_YOURS"]


@pytest.mark.parametrize("joins_late", [False, True])
def test_forked_call_is_not_thrown(session, join_as_ada, joins_late):
    """A server that collected throws for several forks could log the best one."""
    forks, throws = {}, []

    def swap_entries(body, send):
        return 200, [forks.get(item["sequence"], item) for item in send()]

    def swap_call_ids(body, send):
        state = send()
        for item in state["calls"] if forks else ():
            item["id"] = forks[item["sequence"]]["receipt"]["id"]
        return 200, state

    interceptors = {"session_entries": swap_entries, "session": swap_call_ids}
    with join_as_ada(throw_dice=lambda body, send: throws.append(body), **interceptors) as ada:
        open_call = session.perform("roll-dice", D20, call=TO_ADA)
        session.roll()
        forks[open_call["receipt"]["sequence"]] = (
            edit_response(open_call, {"iat": 1}) | open_call["call"]
        )
        with pytest.raises(Forked):
            (ada.client.join(session.id, ada.token) if joins_late else ada).refresh()
    assert throws == []


@pytest.mark.slow
def test_dice_stay_uniform_under_attack(session, attacker, join_as_ada):
    """The server searches request ids for its rolls, and rejects each high player roll once."""
    rejected_signatures = set()

    def reject_high_rolls(body, send):
        if (
            body["signature"] in rejected_signatures
            or attacker.predict_roll("actor:Ada", body["signature"]) <= 10
        ):
            return None
        rejected_signatures.add(body["signature"])
        return build_error_reply()

    def roll_as_player():
        while True:
            with suppress(Refusal):
                return ada.play(RollInput, **D20).outcome.total

    with join_as_ada(roll_dice=reject_high_rolls) as ada:
        player_faces = Counter(roll_as_player() for _ in range(1_000))
        owner_faces = Counter()
        for _ in range(20):
            for _ in range(50):
                make_call(session, requestId=attacker.find_winning_request_id())
            owner_faces.update(item.outcome.total for item in ada.refresh() if item.answers)
        assert '2,001 rolls could not be picked, unless "Ada" helped.' in ada.verify().proved
    assert len(rejected_signatures) > 400
    for faces in (player_faces, owner_faces):
        assert faces.total() == 1_000
        chi_square = sum((faces[face] - 50) ** 2 / 50 for face in range(1, 21))
        assert chi_square < CHI_SQUARE_CRITICAL_VALUE
