"""Test vectors of format 2: valid receipts and logs, and ones with one defect each.

`python -m tests.helpers.format_2_vectors` regenerates receipts-2.json and logs-2.json in
tests/fixtures.
"""

import json
import tempfile
from pathlib import Path

from rollproof.receipts.claims import compute_receipt_id
from rollproof.receipts.sealing import compute_disclosure_digest, is_sealed, strip_disclosure
from rollproof.receipts.signing import decode_base64url, encode_base64url
from tests.helpers.external_tools import ROOT
from tests.helpers.servers import KEY, Server, build_auth_header
from tests.helpers.session_driver import SessionDriver

TRACK = [{"die": "D20", "target": 2}] * 2
MIRA = {
    "id": "mira",
    "caster": {"die": "D12"},
    "pack": {"supplies": [{"name": "oil", "die": "D4"}]},
}
BELORGT = {"id": "belorgt", "combatant": {"customTrack": TRACK}}
GOBLIN = {"id": "goblin", "hidden": True, "combatant": {"customTrack": TRACK}}
CAST, OIL = {"character": "mira", "cost": 2}, {"character": "mira", "supply": "oil"}
HIT = {"character": "belorgt", "hits": 1, "wear": True}
D20 = {"notation": "d20"}


def build_faces_argument(*faces):
    return {"dice": {"faces": faces}}


def encode_json(value):
    return encode_base64url(json.dumps(value, separators=(",", ":")).encode()).decode()


def decode_claims(token):
    """Return the payload of `token`, with its disclosure's claims under `sealed`."""
    signed, *rest = token.split("~")
    claims = json.loads(decode_base64url(signed.split(".")[1]))
    return claims | {"sealed": json.loads(decode_base64url(rest[0]))[2]} if any(rest) else claims


def sign_claims(claims):
    """Sign `claims`, as `decode_claims` returns them, without validating them."""
    if "sealed" not in claims:
        return KEY.sign(claims) + "~" * ("_sd" in claims)
    public = dict(claims)
    disclosure = encode_json(["c2l4dGVlbiBieXRlcyEhIQ", "sealed", public.pop("sealed")])
    return f"{KEY.sign(public | {'_sd': [compute_disclosure_digest(disclosure)]})}~{disclosure}~"


def edit_receipt(token, changes):
    """Return `token` with each dotted path in `changes` set, or removed for `...`."""
    claims = decode_claims(token)
    for path, value in changes.items():
        part = claims
        *steps, last = (int(step) if step.isdigit() else step for step in path.split("."))
        for step in steps:
            part = part[step]
        if value is ...:
            del part[last]
        else:
            part[last] = value
    return sign_claims(claims)


def rewrite_log(log, changes):
    """Return `log` with `changes` applied by entry index, and the hash chain repaired."""
    forged = log[: min(changes)]
    for index in range(len(forged), len(log)):
        link = {"session.previous": compute_receipt_id(forged[-1])} if forged else {}
        forged.append(edit_receipt(log[index], link | changes.get(index, {})))
    return forged


def build_renewal_changes(**input):
    """Return the changes that turn a roll into a seed renewal with `input`."""
    entry = {"operation": "renewSeed", "input": input, "outcome": {"cause": input["cause"]}}
    entry |= {"v": 2, "rules": 3, "systems": {"sessions": 3}, "session.actor": "host"}
    return entry | {"dice": {"source": "SERVER"}, "rolls": []}


def rewrite_last_entry(log, changes):
    return rewrite_log(log, {len(log) - 1: changes})


def strip_disclosures(log, *sequences):
    """Return `log` without the disclosures of `sequences`, by default of every entry."""
    stripped_sequences = sequences or range(len(log))
    return [
        strip_disclosure(token) if sequence in stripped_sequences and is_sealed(token) else token
        for sequence, token in enumerate(log)
    ]


def seal_receipt(token):
    """Return `token` sealed, as an entry that changes no character."""
    claims = decode_claims(token)
    public = {name: claims.pop(name) for name in ("v", "iat", "session")}
    public |= {"v": 2, "notice": "Hush.", "characters": [], "_sd_alg": "sha-256"}
    return sign_claims(public | {"sealed": claims})


class ForgerySession(SessionDriver):
    def __init__(self, server, characters=(MIRA, BELORGT), **opening):
        super().__init__(server, characters=characters, allowFaces=True, **opening)

    def export_log(self):
        """Return the owner's log, which has every disclosure."""
        url = f"/v1/sessions/{self.id}/log"
        return self.server.http.get(url, headers=build_auth_header(self.owner)).text.splitlines()

    def add_entry(self, route, input=None, **more):
        self.perform(route, input, **more)
        return self

    def revert(self, sequence):
        return self.add_entry("revert-entry", {"sequence": sequence, "reason": "A slip"})

    def invite(self, **permissions):
        operations = ["resolveCast", "resolveHit", "useSupply"]
        invitation = {"name": "Player one", "characters": ["mira"], "operations": operations}
        return self.perform("invite-player", invitation | permissions)["token"]


def play_format_2_session(server):
    """Return a session with every entry type that format 2 adds, and nothing revealed."""
    session = ForgerySession(server)
    player = session.invite(targetsAnyone=True, faces=True)
    on_goblin = HIT | {"character": "goblin"}
    session.add_entry("set-character", GOBLIN)
    session.add_entry("resolve-hit", on_goblin | {"by": "mira"}, token=player, requestId="a blow")
    session.revert(3)
    session.add_entry("resolve-hit", on_goblin, **build_faces_argument(20))
    session.add_entry("use-supply", OIL, token=player, secret=True, **build_faces_argument(1))
    session.revert(6)
    session.add_entry("resolve-hit", HIT | {"by": "mira"}, token=player, **build_faces_argument(20))
    session.add_entry("roll-dice", {"notation": "d20"}, secret=True)
    for name, more in (("goblin", {}), ("belorgt", {}), ("goblin", {"hidden": False})):
        correction = {"character": name, "reason": "A trap", "combatant": {"wounds": 1}}
        session.add_entry("correct-character", correction | more)
    session.add_entry("resolve-hit", on_goblin).revert(13)
    session.add_entry("correct-character", {"character": "goblin", "reason": "Fog", "hidden": True})
    return session.add_entry("remove-character", {"character": "goblin"})


def build_receipt_cases(server):
    def build_receipt_case(name, token, fails=None, rules=False):
        defaults = dict.fromkeys(["commitment", "requestId", "sessionId"])
        return {"name": name, "token": token, **defaults, "fails": fails, "needsRules": rules}

    log = play_format_2_session(server).add_entry("reveal-entries", {"through": 3}).export_log()
    invitation, hit, secret, reveal = log[1], log[8], log[9], log[-1]
    jws, disclosure, _ = secret.split("~")
    salt, name, claims = json.loads(decode_base64url(disclosure))
    face = claims["rolls"][0]["face"] % 20 + 1
    edited_claims = claims | {"rolls": [claims["rolls"][0] | {"face": face}]}
    public, misnamed = decode_claims(strip_disclosure(secret)), encode_json([salt, "other", claims])
    resting = {"caster": {"die": "D4"}, "minutes": 1, "label": "A nap"}
    label = server.post_ok("recover-power", input=resting)["receipt"]["token"]
    format_1_claims = {"v": 1, "rules": 1, "systems": ...}
    renewed = edit_receipt(
        ForgerySession(server).add_entry("roll-dice", D20).export_log()[1],
        build_renewal_changes(cause="STORE"),
    )
    return [
        build_receipt_case("a sealed receipt, open", secret),
        build_receipt_case("a sealed receipt, unopened", strip_disclosure(secret)),
        build_receipt_case("a later field in a session", hit),
        build_receipt_case("a later field without a session", label),
        build_receipt_case("a reveal", reveal),
        build_receipt_case("a swapped disclosure", f"{jws}~{log[5].split('~')[1]}~", "DISCLOSURE"),
        build_receipt_case(
            "an edited disclosure",
            f"{jws}~{encode_json([salt, name, edited_claims])}~",
            "DISCLOSURE",
        ),
        build_receipt_case(
            "a false face in a disclosure", edit_receipt(secret, {"sealed": edited_claims}), "DICE"
        ),
        build_receipt_case(
            "a false sealed outcome",
            edit_receipt(secret, {"sealed.outcome.total": 0}),
            "REPLAY",
            True,
        ),
        build_receipt_case("two disclosures", f"{secret}{disclosure}~", "FORMAT"),
        build_receipt_case("a sealed receipt without its ~", jws, "FORMAT"),
        build_receipt_case("a disclosure without its ~", secret[:-1], "FORMAT"),
        build_receipt_case("a ~ after a receipt that is not sealed", f"{hit}~", "FORMAT"),
        build_receipt_case(
            "a disclosure of another name",
            f"{sign_claims(public | {'_sd': [compute_disclosure_digest(misnamed)]})}{misnamed}~",
            "FORMAT",
        ),
        build_receipt_case(
            "another digest algorithm", edit_receipt(secret, {"_sd_alg": "sha-1"}), "FORMAT"
        ),
        build_receipt_case(
            "rolls beside a seal", sign_claims(public | {"rolls": edited_claims["rolls"]}), "FORMAT"
        ),
        build_receipt_case("format 3", edit_receipt(hit, {"v": 3}), "VERSION"),
        build_receipt_case(
            "later sessions", edit_receipt(reveal, {"systems.sessions": 4, "rules": 4}), "VERSION"
        ),
        build_receipt_case(
            "later sessions, unopened",
            sign_claims(public | {"systems": {"sessions": 4}}),
            "VERSION",
        ),
        build_receipt_case(
            "an unknown system", edit_receipt(hit, {"systems.chess": 1}), "VERSION", True
        ),
        build_receipt_case("systems in format 1", edit_receipt(hit, {"v": 1}), "VERSION"),
        build_receipt_case("by under rules 1", edit_receipt(hit, format_1_claims), "VERSION"),
        build_receipt_case(
            "a reveal in format 1", edit_receipt(reveal, format_1_claims), "VERSION"
        ),
        build_receipt_case(
            "targetsAnyone in format 1", edit_receipt(invitation, format_1_claims), "VERSION"
        ),
        build_receipt_case(
            "a later field under rules 1", edit_receipt(label, format_1_claims), "VERSION", True
        ),
        build_receipt_case("a renewal", renewed),
        build_receipt_case(
            "a renewal with a seed", edit_receipt(renewed, {"dice.serverSeed": "0" * 64}), "DICE"
        ),
        build_receipt_case(
            "a renewal in format 1", edit_receipt(renewed, format_1_claims), "VERSION"
        ),
    ]


def build_case(name, log, fails=None, rules=False, holds=(), session=None):
    expected = {"holds": holds, "sessionId": session}
    return {"name": name, "log": log, **expected, "fails": fails, "needsRules": rules}


def build_sealing_cases(server):
    full_session = play_format_2_session(server)
    before = full_session.export_log()
    partly = full_session.add_entry("reveal-entries", {"sequences": [7, 5, 4]}).export_log()
    full_log = full_session.add_entry("close-session", {"reveal": True}).export_log()
    session = ForgerySession(server).add_entry(
        "use-supply", OIL, secret=True, **build_faces_argument(1)
    )
    secret = session.add_entry("roll-dice", {"notation": "d20"}, secret=True).export_log()
    listed = session.add_entry("reveal-entries", {"sequences": [2]}).export_log()
    through = session.add_entry("reveal-entries", {"through": 1}).export_log()
    closed = (
        ForgerySession(server)
        .add_entry("set-character", GOBLIN)
        .add_entry("close-session", {"reveal": True})
    )
    hidden = ForgerySession(server).add_entry("set-character", GOBLIN)
    hidden = hidden.add_entry(
        "resolve-hit", HIT | {"character": "goblin"}, **build_faces_argument(20)
    ).export_log()
    swapped = strip_disclosure(secret[2]) + secret[1].split("~", 1)[1]
    die = "characters.0.pack.supplies.0.die"
    tougher = {f"sealed.{part}.combatant.maxConPoints": 2 for part in ("input", "outcome")}
    shown = {"characters.0.hidden": ...}
    armed = {
        "characters.0.combatant": decode_claims(secret[0])["input"]["characters"][1]["combatant"]
    }
    gone = ForgerySession(server).add_entry("remove-character", {"character": "mira"}).export_log()
    return [
        build_case(
            "an evening, revealed",
            full_log,
            holds=[strip_disclosure(full_log[3])],
            session=full_session.id,
        ),
        build_case("an evening, unopened", strip_disclosures(before), holds=[before[3]]),
        build_case(
            "an evening, partly revealed",
            strip_disclosures(partly, 2, 3, 6, 10),
            session=full_session.id,
        ),
        build_case("a swapped disclosure", [*secret[:2], swapped], "DISCLOSURE"),
        build_case("a listed disclosure withheld", strip_disclosures(listed, 2), "DISCLOSURE"),
        build_case("an earlier disclosure withheld", strip_disclosures(through, 1), "DISCLOSURE"),
        build_case(
            "a disclosure withheld at the close",
            strip_disclosures(closed.export_log()),
            "DISCLOSURE",
        ),
        build_case(
            "a false list of reveals",
            rewrite_last_entry(listed, {"outcome.sequences": [1, 2]}),
            "REPLAY",
        ),
        build_case("false public characters", rewrite_log(secret, {1: {die: "D4"}}), "STATE"),
        build_case(
            "public characters left out", rewrite_log(secret, {1: {"characters": []}}), "STATE"
        ),
        build_case("a hidden state that jumps", rewrite_last_entry(hidden, tougher), "STATE"),
        build_case(
            "the same jump from an unopened state",
            strip_disclosures(rewrite_last_entry(hidden, tougher), 1),
        ),
        build_case(
            "an unopened entry that shows a character",
            strip_disclosures(rewrite_last_entry(hidden, shown)),
            "STATE",
        ),
        build_case(
            "a state from nowhere, unopened",
            strip_disclosures(rewrite_last_entry(secret[:2], armed)),
            "STATE",
        ),
        build_case("a sealed removal", [gone[0], seal_receipt(gone[1])], "STATE"),
        build_case(
            "an unmet commitment behind a seal",
            rewrite_log(strip_disclosures(secret, 1), {1: {"session.nextCommitment": "0" * 64}}),
            "COMMITMENT",
        ),
    ]


def build_revert_cases(server):
    def build_target_changes(sequence):
        return {"input.sequence": sequence, "outcome.reverted": sequence}

    session = ForgerySession(server)
    session.invite()
    session.add_entry("resolve-hit", HIT, **build_faces_argument(20)).add_entry(
        "resolve-hit", HIT, **build_faces_argument(1)
    )
    log = session.revert(3).export_log()
    rolls = ForgerySession(server, [])
    for _ in range(2):
        rolls.roll()
    twice = rolls.revert(1).revert(2).export_log()
    old = ForgerySession(server, [])
    for _ in range(101):
        old.roll()
    old = old.revert(2).export_log()
    secret = (
        ForgerySession(server)
        .add_entry("use-supply", OIL, secret=True, **build_faces_argument(1))
        .revert(1)
        .export_log()
    )
    shown, die = decode_claims(log[0])["outcome"]["characters"], "characters.0.pack.supplies.0.die"
    better = strip_disclosures(
        rewrite_last_entry(secret, {die: "D20", f"sealed.outcome.{die}": "D20"}), 1
    )
    both = [decode_claims(secret[2])["characters"][0], shown[1]]
    more = strip_disclosures(
        rewrite_last_entry(secret, {"characters": both, "sealed.outcome.characters": both}), 1
    )
    return [
        build_case("a revert", log),
        build_case(
            "a revert to another state",
            rewrite_last_entry(log, {"outcome.characters": shown[1:]}),
            "REPLAY",
        ),
        build_case(
            "a revert of a state that has moved on",
            rewrite_last_entry(log, build_target_changes(2)),
            "STATE",
        ),
        build_case(
            "a revert of an invitation", rewrite_last_entry(log, build_target_changes(1)), "STATE"
        ),
        build_case(
            "a revert by a player",
            rewrite_last_entry(log, {"session.actor": "Player one"}),
            "STATE",
        ),
        build_case(
            "one action reverted twice", rewrite_last_entry(twice, build_target_changes(1)), "STATE"
        ),
        build_case(
            "a revert of too old an action",
            rewrite_last_entry(old, build_target_changes(1)),
            "STATE",
        ),
        build_case(
            "a sealed revert that is not told",
            rewrite_last_entry(secret, {"reverts": ...}),
            "STATE",
        ),
        build_case(
            "an unopened revert of the opening",
            strip_disclosures(rewrite_last_entry(secret, {"reverts": 0})),
            "STATE",
        ),
        build_case("a false revert of an unopened action", better, "REPLAY"),
        build_case("a revert of more than an unopened action touched", more, "REPLAY"),
    ]


def build_player_cases(server):
    session = ForgerySession(server)
    player = session.invite(targetsAnyone=True, faces=True)
    log = session.add_entry(
        "resolve-hit", HIT | {"by": "mira"}, token=player, **build_faces_argument(20)
    ).export_log()
    secret = ForgerySession(server)
    token = secret.invite(targetsAnyone=True, faces=True)
    secret = secret.add_entry(
        "resolve-hit", HIT | {"by": "mira"}, token=token, secret=True
    ).export_log()
    hidden = ForgerySession(server).add_entry("set-character", GOBLIN)
    hidden.invite(targetsAnyone=True, faces=True)
    hidden = hidden.add_entry(
        "resolve-hit", HIT | {"character": "goblin", "by": "mira"}, **build_faces_argument(20)
    )
    other = ForgerySession(server, [MIRA, MIRA | {"id": "twin"}])
    other.invite(targetsAnyone=True)
    cast = other.add_entry("resolve-cast", CAST | {"character": "twin"}).export_log()
    rotated = ForgerySession(server)
    rotated.invite()
    rotated.add_entry("rotate-token", {"role": "VIEWER"}).add_entry("resolve-cast", CAST)
    as_player = {"session.actor": "Player one"}
    viewers = rewrite_last_entry(rotated.export_log(), as_player)
    owners = {2: {"input.role": "OWNER", "outcome.role": "OWNER"}}

    def remove_permission(permission, log):
        return rewrite_log(
            log, {1: {f"input.{permission}": ..., f"outcome.player.{permission}": ...}}
        )

    return [
        build_case("a player hits another's character", log),
        build_case(
            "a target without targetsAnyone", remove_permission("targetsAnyone", log), "STATE"
        ),
        build_case(
            "an unopened target without it",
            strip_disclosures(remove_permission("targetsAnyone", secret)),
            "STATE",
        ),
        build_case(
            "leave that was not asked for", rewrite_log(log, {1: {"input.faces": ...}}), "REPLAY"
        ),
        build_case("another's by", rewrite_last_entry(log, {"input.by": "belorgt"}), "STATE"),
        build_case(
            "a by who does not exist", rewrite_last_entry(log, {"input.by": "nobody"}), "STATE"
        ),
        build_case(
            "another's caster as a target", rewrite_last_entry(cast, as_player), "STATE", True
        ),
        build_case("a player's faces without leave", remove_permission("faces", log), "SOURCE"),
        build_case(
            "a player's faces for a hidden character",
            rewrite_last_entry(hidden.export_log(), as_player),
            "SOURCE",
        ),
        build_case("a player after a new viewer's token", viewers),
        build_case("a player after a new owner's token", rewrite_log(viewers, owners), "STATE"),
    ]


def build_state_cases(server):
    log = (
        ForgerySession(server).add_entry("use-supply", OIL, **build_faces_argument(4)).export_log()
    )
    jump = {f"{part}.pack.supplies.0.die": "D20" for part in ("input", "outcome")}
    jump |= {"outcome.die": "D20", "rolls.0.sides": 20}
    cast = ForgerySession(server).add_entry("resolve-cast", CAST).export_log()
    fix = {"character": "belorgt", "reason": "A trap", "combatant": {"wounds": 1}}
    fixed = ForgerySession(server).add_entry("correct-character", fix).export_log()
    more = {"outcome.character.combatant.maxConPoints": 2}
    pack = {"outcome.character.pack": MIRA["pack"], "v": 2, "systems": {"supplies": 1}}
    return [
        build_case("a pack", log),
        build_case("a pack whose die jumps", rewrite_last_entry(log, jump), "STATE"),
        build_case(
            "a pack from nowhere", rewrite_last_entry(log, {"input.character": "belorgt"}), "STATE"
        ),
        build_case(
            "a caster from nowhere who does not come back",
            rewrite_last_entry(cast, {"input.character": "belorgt", "outcome.caster": ...}),
            "STATE",
        ),
        build_case(
            "a correction that changes more than it says",
            rewrite_last_entry(fixed, more),
            "REPLAY",
            True,
        ),
        build_case("a correction that slips a pack in", rewrite_last_entry(fixed, pack), "REPLAY"),
    ]


def build_renewal_cases(server):
    session = ForgerySession(server)
    session.invite()
    rolls = (
        session.add_entry("roll-dice", D20)
        .add_entry("roll-dice", D20)
        .add_entry("roll-dice", D20)
        .export_log()
    )
    by_rule = build_renewal_changes(cause="RULE", actor="Player one", operation="resolveCast")
    log = rewrite_log(rolls, {2: build_renewal_changes(cause="STORE"), 3: by_rule})
    seeded = ForgerySession(server, seed="dragon").add_entry("roll-dice", D20).export_log()
    as_host, roll = {"session.actor": "host"}, decode_claims(rolls[2])
    named = {1: {"input.name": "host", "outcome.player.name": "host"}}

    def forge_renewal(changes):
        return rewrite_last_entry(log[:3], changes)

    return [
        build_case("two renewals", log, holds=[log[-1]]),
        build_case("a renewal beside a player called host", rewrite_log(log[:3], named)),
        build_case("a renewal with dice", forge_renewal({"rolls": roll["rolls"]}), "VERSION"),
        build_case("a renewal with faces", forge_renewal({"dice.source": "FACES"}), "DICE"),
        build_case("a renewal that shows the seed", forge_renewal({"dice": roll["dice"]}), "DICE"),
        build_case(
            "a renewal by a player", forge_renewal({"session.actor": "Player one"}), "STATE"
        ),
        build_case("a renewal by the owner", forge_renewal({"session.actor": "owner"}), "STATE"),
        build_case(
            "a renewal with a request id", forge_renewal({"requestId": "mine"}), "REQUEST_ID"
        ),
        build_case(
            "a renewal without a new seed",
            forge_renewal({"session.nextCommitment": ...}),
            "COMMITMENT",
        ),
        build_case(
            "a renewal for another cause",
            forge_renewal(build_renewal_changes(cause="WHIM")),
            "STATE",
        ),
        build_case(
            "a renewal that names no rule",
            forge_renewal(build_renewal_changes(cause="RULE")),
            "STATE",
        ),
        build_case("a renewal with two causes", forge_renewal({"outcome.cause": "RULE"}), "REPLAY"),
        build_case(
            "a renewal under version 2",
            forge_renewal({"rules": 2, "systems.sessions": 2}),
            "VERSION",
        ),
        build_case("a sealed renewal", [*log[:2], seal_receipt(log[2])], "STATE"),
        build_case(
            "a sealed renewal, unopened",
            [*log[:2], strip_disclosure(seal_receipt(log[2]))],
            "STATE",
        ),
        build_case(
            "a renewal in a seeded session",
            rewrite_last_entry(seeded, build_renewal_changes(cause="STORE")),
            "SOURCE",
        ),
        build_case(
            "the old seed after a renewal",
            rewrite_last_entry(
                log[:4],
                roll
                | {
                    "session": decode_claims(log[3])["session"] | {"actor": "owner"},
                    "systems": ...,
                },
            ),
            "COMMITMENT",
        ),
        build_case("a roll by the host", rewrite_last_entry(log, as_host), "STATE"),
        build_case("an invitation by the host", rewrite_last_entry(log[:2], as_host), "STATE"),
    ]


def build_log_cases(server):
    groups = (
        build_sealing_cases,
        build_revert_cases,
        build_player_cases,
        build_state_cases,
        build_renewal_cases,
    )
    return [case for group in groups for case in group(server)]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory, Server(Path(directory)) as server:
        for name, cases in (("receipts-2", build_receipt_cases), ("logs-2", build_log_cases)):
            text = json.dumps({"keys": KEY.public.as_jwks(), "cases": cases(server)}, indent=1)
            (ROOT / "tests" / "fixtures" / f"{name}.json").write_text(text + "\n")
