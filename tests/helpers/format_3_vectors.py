"""Test vectors of format 3: valid receipts and logs, and ones with one defect each.

`python -m tests.helpers.format_3_vectors` regenerates receipts-3.json and logs-3.json in
tests/fixtures.
"""

import json
import tempfile
from pathlib import Path

from rollproof import ACTIONS, validate
from rollproof.dice.sources import ThrownDice, compute_commitment
from rollproof.receipts.claims import compute_receipt_id
from rollproof.receipts.sealing import strip_disclosure
from rollproof.receipts.signing import decode_base64url, encode_base64url
from rollproof.sessions.calls import compute_fingerprint
from tests.helpers.external_tools import ROOT
from tests.helpers.format_2_vectors import (
    GOBLIN,
    HIT,
    ForgerySession,
    build_renewal_changes,
    decode_claims,
    edit_receipt,
    rewrite_last_entry,
    rewrite_log,
    seal_receipt,
    strip_disclosures,
)
from tests.helpers.servers import KEY, Server
from tests.helpers.signing_device import SigningDevice, play_with_throws

ORDER = 2**252 + 27742317777372353535851937790883648493
NEUTRAL_POINT = (1).to_bytes(32, "little")


def build_case(name, log, fails=None, needs_rules=False):
    fields = {"holds": [], "sessionId": None, "fails": fails, "needsRules": needs_rules}
    return {"name": name, "log": log, **fields}


def build_rethrow_changes(token, input=None, **dice):
    """Return the changes that give a roll other `dice` or `input`, with the resulting outcome."""
    claims = decode_claims(token)
    dice, input = claims["dice"] | dice, input or claims["input"]
    action = ACTIONS[claims["operation"]]
    build_rethrow_case = ThrownDice(bytes.fromhex(dice["serverSeed"]), dice["signature"])
    result = action.play(validate(action.input, input), build_rethrow_case)
    rolls = [roll.as_output() for roll in result.rolls]
    return {"dice": dice, "input": input, "rolls": rolls, "outcome": result.outcome.as_output()}


def get_commitment(token):
    return compute_commitment(bytes.fromhex(decode_claims(token)["dice"]["serverSeed"]))


def add_group_order(signature):
    """Return `signature` with the group order added to S. Anyone can do so, and the dice change."""
    raw = decode_base64url(signature)
    s = int.from_bytes(raw[32:], "little") + ORDER
    return encode_base64url(raw[:32] + s.to_bytes(32, "little")).decode()


def build_signed_roll_cases(server):
    session = ForgerySession(server)
    ada, ben = (
        SigningDevice.create_player(session),
        SigningDevice.create_player(session, "Ben", ["belorgt"]),
    )
    ada.play_signed()
    log, forged_device = session.export_log(), ada.create_second_device(registers=False)
    roll, claims = log[-1], decode_claims(log[-1])
    text = get_commitment(roll), claims["requestId"]
    seed = bytes(32)
    own_seed = {"serverSeed": seed.hex(), "signature": ada.sign(compute_commitment(seed), text[1])}
    neutral_key = {"key": encode_base64url(NEUTRAL_POINT).decode()}
    neutral_key["signature"] = encode_base64url(NEUTRAL_POINT + bytes(32)).decode()
    weak = {
        2: {"input.publicKey": neutral_key["key"]},
        5: build_rethrow_changes(roll, **neutral_key),
    }
    weak[2]["outcome.fingerprint"] = compute_fingerprint(neutral_key["key"])

    def build_rethrow_case(name, fails, **dice):
        return build_case(name, rewrite_last_entry(log, build_rethrow_changes(roll, **dice)), fails)

    yield build_case("a signed roll", log)
    yield build_rethrow_case("a forged signature", "THROW", signature=forged_device.sign(*text))
    yield build_rethrow_case(
        "a key of the host's own",
        "THROW",
        key=forged_device.key,
        signature=forged_device.sign(*text),
    )
    yield build_rethrow_case(
        "another player's key", "THROW", key=ben.key, signature=ben.sign(*text)
    )
    noncanonical = add_group_order(claims["dice"]["signature"])
    yield build_rethrow_case("a signature whose S is too large", "THROW", signature=noncanonical)
    yield build_rethrow_case("a seed that was not committed to", "COMMITMENT", **own_seed)
    yield build_case("a key that anyone can sign with", rewrite_log(log, weak), "THROW")
    yield build_case(
        "a signature of another id", rewrite_last_entry(log, {"requestId": "another"}), "THROW"
    )
    other_face = claims["rolls"][0]["face"] % 20 + 1
    yield build_case(
        "a face that the throw does not give",
        rewrite_last_entry(log, {"rolls.0.face": other_face}),
        "DICE",
    )
    yield build_case(
        "a throw without its signature", rewrite_last_entry(log, {"dice.signature": ...}), "FORMAT"
    )
    yield build_case(
        "a signed roll with no next seed",
        rewrite_last_entry(log, {"commitments": ...}),
        "COMMITMENT",
    )
    others = {"commitments.actor:Ben": "0" * 64}
    yield build_case(
        "a roll that replaces another's seed", rewrite_last_entry(log, others), "COMMITMENT"
    )
    yield build_case("a throw under format 2", rewrite_last_entry(log, {"v": 2}), "VERSION")
    keyless = {"commitments": ..., "v": 2}
    yield build_case(
        "a first key without a seed", rewrite_last_entry(log[:3], keyless), "COMMITMENT"
    )

    ada.play_signed(secret=True)
    log = session.export_log()
    forged = {"throw.signature": forged_device.sign(*text)}
    yield build_case("a secret signed roll", log)
    yield build_case("a secret signed roll, unopened", strip_disclosures(log))
    yield build_case(
        "a forged secret roll, unopened",
        strip_disclosures(rewrite_last_entry(log, forged)),
        "THROW",
    )
    yield build_case(
        "a secret roll that shows another throw", rewrite_last_entry(log, forged), "STATE"
    )


def build_call_cases(server):
    session = ForgerySession(server)
    ada, ben = (
        SigningDevice.create_player(session),
        SigningDevice.create_player(session, "Ben", ["belorgt"]),
    )
    phone = ada.create_second_device()
    call = ada.receive_call()
    ada.throw(call)
    log, throw = session.export_log(), session.export_log()[-1]
    sequence, text = call["sequence"], (call["commitment"], call["id"])

    def build_throw_changes(device):
        return build_rethrow_changes(throw, key=device.key, signature=device.sign(*text))

    yield build_case("a call and its throw", log)
    yield build_case("a call that is still open", log[:-1])
    yield build_case(
        "a throw by the thrower's other key",
        rewrite_last_entry(log, build_throw_changes(phone)),
        "THROW",
    )
    yield build_case(
        "a throw by another player",
        rewrite_last_entry(log, build_throw_changes(ben) | {"session.actor": "Ben"}),
        "THROW",
    )
    bonus = {"notation": "1d20+9"}
    yield build_case(
        "a throw of another action",
        rewrite_last_entry(log, build_rethrow_changes(throw, bonus)),
        "THROW",
    )
    changed = {sequence: {"input.input": bonus}, sequence + 1: build_rethrow_changes(throw, bonus)}
    yield build_case("a call that was changed after its throw", rewrite_log(log, changed), "THROW")
    again = {"session.sequence": sequence + 2, "session.previous": compute_receipt_id(throw)}
    yield build_case("a call that is thrown twice", [*log, edit_receipt(throw, again)], "THROW")
    public_claims = {
        "v": 3,
        "throw": {k: v for k, v in decode_claims(throw)["dice"].items() if k != "source"},
    }
    del public_claims["throw"]["serverSeed"]
    hidden = strip_disclosure(edit_receipt(seal_receipt(throw), public_claims))
    yield build_case("an open call whose throw is sealed", [*log[:-1], hidden], "THROW")
    yield build_case(
        "a call by a player", rewrite_last_entry(log[:-1], {"session.actor": "Ben"}), "STATE"
    )
    yield build_case(
        "a call to a key that is not theirs",
        rewrite_last_entry(log[:-1], {"input.key": ben.key}),
        "STATE",
    )
    error_fields = {"code": "COST_TOO_HIGH", "message": "No."}
    refusal = {"operation": "refuseCall", "rules": 3, "systems": {"sessions": 3}, "rolls": []}
    refusal |= {"input": error_fields | {"call": sequence, "version": 3}, "outcome": error_fields}
    yield build_case(
        "a refusal that the rules do not make", rewrite_last_entry(log, refusal), "REPLAY", True
    )
    waiting = ada.receive_call()
    session.roll()
    unthrown = refusal | {"v": 2, "input": refusal["input"] | {"call": waiting["sequence"]}}
    yield build_case(
        "a refusal without a throw", rewrite_last_entry(session.export_log(), unthrown), "THROW"
    )

    session.add_entry("set-character", GOBLIN)
    ben.throw(ben.receive_call("resolve-hit", HIT | {"character": "goblin"}))
    ada.throw(ada.receive_call(secret=True))
    log = session.export_log()
    yield build_case("sealed calls", log)
    yield build_case("sealed calls, unopened", strip_disclosures(log))
    yield build_case("an open throw of an unopened call", strip_disclosures(log, len(log) - 2))
    swapped = {"call.key": phone.key}
    yield build_case(
        "a sealed call that shows another key", rewrite_last_entry(log[:-1], swapped), "STATE"
    )


def build_call_ending_cases(server):
    session = ForgerySession(server)
    ada = play_with_throws(session)
    yield build_case("an evening with throws", session.export_log())

    first, second = (
        ada.receive_call("resolve-cast", {"character": "mira", "cost": 1}) for _ in "12"
    )
    ada.throw(second)
    ada.throw(first)
    session.roll()
    session.roll(token=ada.token)
    SigningDevice(session, session.owner).play_signed()
    ada.receive_call()
    session.add_entry("revoke-player", {"name": ada.name})
    SigningDevice.create_player(session, "Ben").receive_call(ask=True)
    yield build_case(
        "every way for a roll to be in doubt", session.add_entry("close-session").export_log()
    )


def build_turn_cases(server):
    session = ForgerySession(server)
    ada = SigningDevice.create_player(session)
    session.add_entry("set-turns", {"order": ["belorgt", "mira"]}).add_entry("end-turn")
    log = session.export_log()
    yield build_case(
        "a turn ended by another's player",
        rewrite_last_entry(log, {"session.actor": "Ada"}),
        "STATE",
    )
    yield build_case(
        "a turn that skips a round", rewrite_last_entry(log, {"outcome.next.round": 2}), "REPLAY"
    )
    session.add_entry("add-note", {"text": "The answer is a river."}, secret=True, token=ada.token)
    log = session.export_log()
    yield build_case("a secret note", log)
    yield build_case("a secret note, unopened", strip_disclosures(log))
    yield build_case(
        "a note with other words",
        rewrite_last_entry(log, {"sealed.outcome.text": "A road."}),
        "REPLAY",
    )


def build_renewal_cases(server):
    session = ForgerySession(server)
    ada = SigningDevice.create_player(session)
    call = ada.receive_call()
    session.roll()
    log, seed_keys = session.export_log(), ("actor:Ada", f"call:{call['sequence']}")
    seeds = {"v": 3, "commitments": dict.fromkeys(seed_keys, "0" * 64)}
    yield build_case(
        "a renewal of every seed",
        rewrite_last_entry(log, build_renewal_changes(cause="STORE") | seeds),
    )
    yield build_case(
        "a renewal that keeps a call's seed",
        rewrite_last_entry(log, build_renewal_changes(cause="STORE")),
        "COMMITMENT",
    )


def build_log_cases(server):
    groups = (
        build_signed_roll_cases,
        build_call_cases,
        build_call_ending_cases,
        build_turn_cases,
        build_renewal_cases,
    )
    return [each for group in groups for each in group(server)]


def build_receipt_cases(server):
    session = ForgerySession(server)
    ada = SigningDevice.create_player(session)
    roll, throw = (
        each["receipt"]["token"] for each in (ada.play_signed(), ada.throw(ada.receive_call()))
    )
    forged = ada.create_second_device(registers=False).sign(
        get_commitment(roll), decode_claims(roll)["requestId"]
    )
    tokens = {
        "a signed roll": (roll, None),
        "a throw": (throw, None),
        "a call": (session.export_log()[-2], None),
        "a forged signature": (
            edit_receipt(roll, build_rethrow_changes(roll, signature=forged)),
            "THROW",
        ),
        "a throw for another call": (edit_receipt(throw, {"dice.callId": "0" * 64}), "THROW"),
        "a throw without its call's id": (edit_receipt(throw, {"dice.callId": ...}), "FORMAT"),
        "a throw without a session": (edit_receipt(roll, {"session": ...}), "VERSION"),
    }
    rest = {"commitment": None, "requestId": None, "sessionId": None, "needsRules": False}
    return [{"name": n, "token": t, "fails": fails, **rest} for n, (t, fails) in tokens.items()]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory, Server(Path(directory)) as server:
        for name, cases in (("receipts-3", build_receipt_cases), ("logs-3", build_log_cases)):
            text = json.dumps({"keys": KEY.public.as_jwks(), "cases": cases(server)}, indent=1)
            (ROOT / "tests" / "fixtures" / f"{name}.json").write_text(text + "\n")
