"""Test vectors of format 1: valid receipts and logs, and ones with one defect each.

`python -m tests.helpers.format_1_vectors` regenerates tests/fixtures/receipts.json and logs.json.
While the format is unchanged, add cases to those files and edit none.
"""

import json
import tempfile
from hashlib import sha256
from pathlib import Path

from rollproof.receipts.claims import compute_receipt_id, decode_unverified_claims
from rollproof.receipts.signing import decode_base64url, encode_base64url
from tests.helpers.external_tools import ROOT
from tests.helpers.servers import KEY, OTHER_KEY, Server
from tests.helpers.session_driver import SessionDriver

REQUEST_ID = "0b0e7f0c-5d1e-4c57-9a55-3f6f1f0d2a41"
HIT = {"combatant": {"characterClass": "FIGHTER", "level": 7}, "hits": 3}


def resign_receipt(token, path, value, key=KEY):
    """Return `token` signed by `key`, with the claim at `path` set, or removed for `...`."""
    claims = part = decode_unverified_claims(token)
    *steps, last = path
    for step in steps:
        part = part[step]
    if value is ...:
        del part[last]
    else:
        part[last] = value(part[last]) if callable(value) else value
    return key.sign(claims)


def rechain_log(log, index, *changes):
    """Return `log` with `changes` applied to entry `index`, and the hash chain repaired."""
    forged = [*log[: index + 1]]
    for path, value in changes:
        forged[-1] = resign_receipt(forged[-1], path, value)
    for token in log[index + 1 :]:
        forged.append(
            resign_receipt(token, ["session", "previous"], compute_receipt_id(forged[-1]))
        )
    return forged


def _encode_json(value):
    return encode_base64url(json.dumps(value).encode()).decode()


def build_receipt_cases(server):
    def get_hit_token(**more):
        return server.post_ok("resolve-hit", input=HIT, **more)["receipt"]["token"]

    def build_case(name, token, fails=None, rules=False, **expected):
        defaults = dict.fromkeys(["commitment", "requestId", "sessionId"])
        return {
            "name": name,
            "token": token,
            **defaults,
            **expected,
            "fails": fails,
            "needsRules": rules,
        }

    valid_token, scripted = (
        get_hit_token(requestId=REQUEST_ID),
        get_hit_token(dice={"faces": [8, 1, 6]}),
    )
    commitment = server.post_ok("commitment", requestIdHash=sha256(REQUEST_ID.encode()).hexdigest())
    header, payload, signature = valid_token.split(".")
    edited = resign_receipt(valid_token, ["outcome", "out"], True).split(".")[1]
    unsigned = _encode_json({"alg": "none", "kid": KEY.id, "typ": "rollproof+jws"})
    own_key = json.loads(decode_base64url(header)) | {"jwk": OTHER_KEY.public.as_jwks()["keys"][0]}
    noncanonical = signature[:-1] + chr(ord(signature[-1]) + 1)
    foreign_token = resign_receipt(valid_token, ["v"], 1, OTHER_KEY)
    return [
        build_case("the server's dice", valid_token, commitment=commitment, requestId=REQUEST_ID),
        build_case("no request id", get_hit_token()),
        build_case("a seed", get_hit_token(dice={"seed": "Zoë 🎲"})),
        build_case("faces", scripted),
        build_case("an edited payload", f"{header}.{edited}.{signature}", "SIGNATURE"),
        build_case("another key", foreign_token, "SIGNATURE"),
        build_case(
            "a key in the header",
            f"{_encode_json(own_key)}.{foreign_token.split('.', 1)[1]}",
            "SIGNATURE",
        ),
        build_case("alg none", f"{unsigned}.{payload}.", "SIGNATURE"),
        build_case("a second spelling", f"{header}.{payload}.{noncanonical}", "FORMAT"),
        build_case("padding", valid_token + "==", "FORMAT"),
        build_case("a later format", resign_receipt(valid_token, ["v"], 2), "VERSION"),
        build_case("later rules", resign_receipt(valid_token, ["rules"], 2), "VERSION", rules=True),
        build_case(
            "a false face",
            resign_receipt(valid_token, ["rolls", 0, "face"], lambda n: n % 8 + 1),
            "DICE",
        ),
        build_case(
            "no server seed", resign_receipt(valid_token, ["dice", "serverSeed"], ...), "DICE"
        ),
        build_case(
            "a false outcome",
            resign_receipt(scripted, ["outcome", "woundsTaken"], 0),
            "REPLAY",
            True,
        ),
        build_case("0 for false", resign_receipt(scripted, ["outcome", "out"], 0), "REPLAY", True),
        build_case("an empty outcome", resign_receipt(scripted, ["outcome"], {}), "REPLAY", True),
        build_case(
            "the wrong die", resign_receipt(scripted, ["rolls", 2, "sides"], 20), "REPLAY", True
        ),
        build_case("a die too few", resign_receipt(scripted, ["rolls", 2], ...), "REPLAY", True),
        build_case("another commitment", valid_token, "COMMITMENT", commitment="0" * 64),
        build_case("a commitment to faces", scripted, "COMMITMENT", commitment=commitment),
        build_case("another request", valid_token, "REQUEST_ID", requestId=REQUEST_ID[::-1]),
        build_case("no session", valid_token, "SESSION", sessionId="0" * 32),
    ]


def build_log_cases(server):
    def build_case(name, log, fails=None, rules=False, holds=(), session=None):
        expected = {"holds": holds, "sessionId": session}
        return {"name": name, "log": log, **expected, "fails": fails, "needsRules": rules}

    def play_short_session(**opening):
        session = SessionDriver(server, **opening)
        session.perform("resolve-cast", {"character": "mira", "cost": 0}, requestId="first")
        session.perform("resolve-cast", {"character": "mira", "cost": 0})
        return session

    full_session, seeded = (
        SessionDriver(server, name="An evening", allowFaces=True),
        play_short_session(seed="dragon"),
    )
    full_session.play_every_operation()
    full_session.roll(dice={"faces": [20]})
    full_session.perform("close-session")
    seeded.roll(dice={"seed": "its own"})
    session = play_short_session()
    session.roll()
    log, other, full_log = (
        session.export_log(),
        play_short_session().export_log(),
        full_session.export_log(),
    )
    smaller = (["input", "caster", "die"], "D10"), (["outcome", "caster", "die"], "D10")
    return [
        build_case(
            "a whole evening", full_log, holds=[full_log[3], full_log[-1]], session=full_session.id
        ),
        build_case("a seeded session", seeded.export_log()),
        build_case("a cut tail that nobody can show", log[:2], holds=[log[1]]),
        build_case("a gap", [log[0], *log[2:]], "SEQUENCE"),
        build_case("a swap", [log[0], log[2], log[1], log[3]], "SEQUENCE"),
        build_case("no opening", log[1:], "SEQUENCE"),
        build_case("an entry from another session", [*log[:2], other[2], log[3]], "SESSION"),
        build_case("not the session agreed on", other, "SESSION", session=session.id),
        build_case(
            "an entry signed anew", [log[0], resign_receipt(log[1], ["iat"], 1), *log[2:]], "CHAIN"
        ),
        build_case(
            "another key", [*log[:3], resign_receipt(log[3], ["v"], 1, OTHER_KEY)], "SIGNATURE"
        ),
        build_case("a changed state", rechain_log(log, 2, *smaller), "STATE"),
        build_case(
            "a false outcome", rechain_log(log, 2, (["outcome", "costPaid"], 5)), "REPLAY", True
        ),
        build_case(
            "a false face",
            rechain_log(log, 3, (["rolls", 0, "face"], lambda n: n % 20 + 1)),
            "DICE",
        ),
        build_case(
            "an unmet commitment",
            rechain_log(log, 2, (["dice", "serverSeed"], "0" * 64)),
            "COMMITMENT",
        ),
        build_case(
            "faces without leave", rechain_log(log, 3, (["dice", "source"], "FACES")), "SOURCE"
        ),
        build_case(
            "an actor never invited", rechain_log(log, 2, (["session", "actor"], "x")), "STATE"
        ),
        build_case(
            "one request twice", rechain_log(log, 2, (["requestId"], "first")), "REQUEST_ID"
        ),
        build_case("a cut tail", log[:3], "HELD", holds=[log[3]]),
        build_case("a fork", rechain_log(log, 2, (["iat"], 1)), "HELD", holds=[log[2]]),
    ]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory, Server(Path(directory)) as server:
        for name, cases in (("receipts", build_receipt_cases), ("logs", build_log_cases)):
            text = json.dumps({"keys": KEY.public.as_jwks(), "cases": cases(server)}, indent=1)
            (ROOT / "tests" / "fixtures" / f"{name}.json").write_text(text + "\n")
