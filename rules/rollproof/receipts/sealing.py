"""A sealed entry's receipt: an SD-JWT (RFC 9901) with one disclosure and no key binding."""

from collections.abc import Iterable
from hashlib import sha256

import orjson

from rollproof.core.models import Json
from rollproof.core.versioning import VersionsInUse, strip_unused_fields
from rollproof.receipts.claims import (
    DISCLOSED_CLAIMS,
    DISCLOSURE_NAME,
    FORMAT_V2,
    CallClaim,
    get_required_systems,
)
from rollproof.receipts.signing import SigningKey, encode_base64url
from rollproof.sessions.state import SessionChanges, SessionState

DIGEST_ALGORITHM = "sha-256"
SALT_BYTES = 16
_PUBLIC_THROW_FIELDS = ("key", "signature", "call", "callId")


def compute_disclosure_digest(disclosure: str) -> str:
    """Return the SHA-256 of `disclosure` in base64url, as `_sd` lists it."""
    return encode_base64url(sha256(disclosure.encode()).digest()).decode()


def get_public_characters(state: SessionState, changes: SessionChanges) -> Iterable[Json]:
    """Return each character in `changes`, redacted as for a viewer of `state`."""
    changed = filter(None, changes.characters.values())
    return (state.redact_character(state.strip_unknown_states(character)) for character in changed)


def get_public_call(changes: SessionChanges) -> CallClaim | None:
    """Return the public fields of the call that `changes` opens, or None."""
    call = next(filter(None, changes.calls.values()), None)
    return CallClaim(thrower=call.thrower, key=call.key, ask=call.ask) if call else None


def sign_sealed_receipt(
    key: SigningKey, claims: Json, salt: bytes, state: SessionState, changes: SessionChanges
) -> str:
    """Return `claims` as a sealed receipt signed with `key`, with its disclosure.

    `salt` must be fresh and random. `state` and `changes` determine the public claims.
    """
    sealed = {name: claims[name] for name in DISCLOSED_CLAIMS if name in claims}
    disclosure = encode_base64url(
        orjson.dumps([encode_base64url(salt).decode(), DISCLOSURE_NAME, sealed])
    ).decode()
    used: VersionsInUse = {}
    rulebook = state.rulebook
    public = {name: value for name, value in claims.items() if name not in sealed} | {
        "v": max(claims["v"], FORMAT_V2),
        "notice": changes.notice,
        "characters": [
            strip_unused_fields(rulebook.character, character, used)
            for character in get_public_characters(state, changes)
        ],
    }
    if systems := get_required_systems(rulebook, used):
        public["systems"] = systems
    if changes.reverts is not None:
        public["reverts"] = changes.reverts
    if claims["dice"]["source"] == "THROW":
        public["throw"] = {
            name: value for name, value in claims["dice"].items() if name in _PUBLIC_THROW_FIELDS
        }
    if call := get_public_call(changes):
        public["call"] = call.as_output()
    public |= {"_sd_alg": DIGEST_ALGORITHM, "_sd": [compute_disclosure_digest(disclosure)]}
    return f"{key.sign(public)}~{disclosure}~"


def is_sealed(token: str) -> bool:
    """Return True if `token` is a sealed receipt, with or without its disclosure."""
    return token.endswith("~")


def strip_disclosure(token: str) -> str:
    """Return the sealed receipt `token` without its disclosure."""
    return token.partition("~")[0] + "~"
