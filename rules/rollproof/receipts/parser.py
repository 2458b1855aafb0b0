"""Verifies a receipt's signature and format, and parses its claims."""

import json
from typing import Any, NoReturn

import orjson

from rollproof.core.errors import Refusal
from rollproof.core.models import Json, Model
from rollproof.core.text import quote
from rollproof.core.validation import validate
from rollproof.receipts.claims import (
    DISCLOSED_CLAIMS,
    DISCLOSURE_NAME,
    FORMAT_V1,
    FORMAT_V2,
    FORMAT_V3,
    Claims,
    SealedClaims,
)
from rollproof.receipts.reports import Cause, Check, VerificationError
from rollproof.receipts.sealing import DIGEST_ALGORITHM, compute_disclosure_digest
from rollproof.receipts.signing import RECEIPT_TYPE, SIGNATURE_BYTES, KeySet, decode_base64url
from rollproof.registry.rulebook import Rulebook
from rollproof.sessions.management import SESSION_OPERATIONS

MAX_HEADER_BYTES = 1_000
_UPGRADE_HINT = "Check it with a release that has that version."
_MAX_PUBLIC_SESSIONS_VERSION = 3
"""Later versions of `sessions` add nothing to a sealed receipt's public claims."""


def parse_receipt(token: str, keys: KeySet, rulebook: Rulebook) -> Claims | SealedClaims:
    """Return the claims of `token`: `SealedClaims` if it is sealed and lacks its disclosure.

    Raises `VerificationError` if it is malformed, is not signed by one of `keys`, or requires a
    system or version that `rulebook` lacks.
    """
    signed, *disclosed = token.split("~", 3)
    payload = _verify_jws(signed, keys)
    version = payload.get("v")
    max_version = FORMAT_V3 if "session" in payload else FORMAT_V1
    if type(version) is int and not FORMAT_V1 <= version <= max_version:
        message = (
            f'The receipt has "v": {version}, which this checker does not know. {_UPGRADE_HINT}'
        )
        raise VerificationError(Check.VERSION, message, Cause.UNKNOWN_VERSION)
    _check_required_rule_systems(payload, rulebook)
    if version not in (FORMAT_V2, FORMAT_V3) or "_sd" not in payload:
        if disclosed:
            raise VerificationError(
                Check.FORMAT, "The receipt is not sealed, so no ~ may follow it."
            )
        return _parse_claims(payload, None, rulebook)

    seal = _validate_payload(SealedClaims, payload)
    if seal.systems.get("sessions", 1) > _MAX_PUBLIC_SESSIONS_VERSION:
        raise VerificationError(
            Check.VERSION, "It states other versions than those of what it holds."
        )
    if seal.digest_algorithm != DIGEST_ALGORITHM:
        raise VerificationError(
            Check.FORMAT, f"In the payload, _sd_alg must be {DIGEST_ALGORITHM}."
        )
    public = {name: value for name, value in payload.items() if name != "systems"}
    if public.keys() & {DISCLOSURE_NAME, *DISCLOSED_CLAIMS}:
        message = "A sealed receipt has a claim in public that belongs in its disclosure."
        raise VerificationError(Check.FORMAT, message)
    match disclosed:
        case [""]:
            if (version == FORMAT_V3) != bool(seal.throw or seal.commitments):
                raise VerificationError(
                    Check.VERSION, "It states other versions than those of what it holds."
                )
            return seal
        case [disclosure, ""] if disclosure:
            return _parse_claims(public | _parse_disclosure(disclosure, seal), seal, rulebook)
    raise VerificationError(
        Check.FORMAT, "A sealed receipt ends in ~, or in ~, its disclosure and ~."
    )


def is_token_corrupted(token: str) -> bool:
    """Return True if `token` lost or gained text, as in copying. A forgery is well formed."""
    signed, *disclosed = token.split("~", 3)
    try:
        header, payload, signature = map(decode_base64url, signed.split(".", 3))
        parts = [header, payload, *map(decode_base64url, filter(None, disclosed))]
    except ValueError:
        return True
    values = [*map(_parse_strict_json, parts)]
    is_sealed = type(values[1]) is dict and "_sd" in values[1]
    is_truncated = bool(disclosed[-1]) if disclosed else is_sealed
    return len(signature) != SIGNATURE_BYTES or is_truncated or None in values


def _parse_disclosure(disclosure: str, seal: SealedClaims) -> Json:
    if not disclosure.isascii() or compute_disclosure_digest(disclosure) != seal.digests[0]:
        raise VerificationError(
            Check.DISCLOSURE, "It is not the one that the host signed: edited or swapped."
        )
    try:
        parts = _parse_strict_json(decode_base64url(disclosure))
    except ValueError:
        parts = None
    match parts:
        case [str(), name, dict(sealed)] if name == DISCLOSURE_NAME:
            return {name: sealed[name] for name in DISCLOSED_CLAIMS if name in sealed}
    raise VerificationError(
        Check.FORMAT, f'A disclosure is a list of a salt, "{DISCLOSURE_NAME}" and claims.'
    )


def _parse_claims(payload: Json, seal: SealedClaims | None, rulebook: Rulebook) -> Claims:
    _check_required_rule_systems(payload, rulebook)
    operation, rules = payload.get("operation"), payload.get("rules")
    if type(operation) is str and type(rules) is int:
        if operation not in rulebook.actions and operation not in SESSION_OPERATIONS:
            message = f"This checker does not know {quote(operation)}. Try a later release."
            raise VerificationError(Check.VERSION, message, Cause.UNKNOWN_VERSION)
        max_version = rulebook.get_system(operation).version
        if not 1 <= rules <= max_version:
            message = (
                f'The receipt has "rules": {rules}, and this checker knows up to {max_version}.'
            )
            raise VerificationError(
                Check.VERSION, f"{message} {_UPGRADE_HINT}", Cause.UNKNOWN_VERSION
            )
    dice = payload.get("dice")
    throw = dice if type(dice) is dict and dice.get("source") == "THROW" else None
    return _validate_payload(Claims, payload | {"seal": seal, "throw": throw})


def _check_required_rule_systems(payload: Json, rulebook: Rulebook) -> None:
    systems = payload.get("systems")
    for name, version in systems.items() if type(systems) is dict else ():
        if (system := rulebook.systems.get(name)) is None:
            message = f"This checker lacks the rule system {quote(name)}. Install its package."
            raise VerificationError(Check.VERSION, message, Cause.UNKNOWN_VERSION)
        if type(version) is int and version > system.version:
            message = f"The receipt needs version {version} of {quote(name)}, and this checker has"
            raise VerificationError(
                Check.VERSION, f"{message} {system.version}. {_UPGRADE_HINT}", Cause.UNKNOWN_VERSION
            )


def _validate_payload[ModelT: Model](model: type[ModelT], payload: Json) -> ModelT:
    try:
        return validate(model, payload)
    except Refusal as refusal:
        raise VerificationError(Check.FORMAT, f"In the payload, {refusal.message}") from None


def _verify_jws(token: str, keys: KeySet) -> Json:
    try:
        header, payload, signature = map(decode_base64url, token.split(".", 3))
    except ValueError:
        raise VerificationError(
            Check.FORMAT, "A receipt is three parts of canonical base64url, joined by dots."
        ) from None

    fields = _parse_json_object(header[:MAX_HEADER_BYTES], "header")
    key_id = fields.get("kid")
    if fields.get("alg") != "EdDSA":
        raise VerificationError(
            Check.SIGNATURE, "The header's alg is not EdDSA, the only one accepted."
        )
    if fields.get("typ") != RECEIPT_TYPE or "crit" in fields or len(header) > MAX_HEADER_BYTES:
        raise VerificationError(Check.FORMAT, f"The header is not that of a {RECEIPT_TYPE}.")
    if not isinstance(key_id, str) or key_id not in keys.keys_by_id:
        message = "The receipt names a key that is not in the key set."
        raise VerificationError(Check.SIGNATURE, message, Cause.UNKNOWN_KEY)
    if not keys.verify_signature(key_id, token.rpartition(".")[0].encode(), signature):
        raise VerificationError(
            Check.SIGNATURE, "It does not match: the receipt was edited or forged."
        )
    return _parse_json_object(payload, "payload")


def _parse_json_object(text: bytes, part: str) -> Json:
    if not isinstance(value := _parse_strict_json(text), dict):
        raise VerificationError(
            Check.FORMAT, f"The {part} is not a JSON object of unique keys and integers."
        )
    return value


def _parse_strict_json(text: bytes) -> Any:
    """Parse `text`, or return None if it is invalid or two JSON parsers might disagree on it."""
    try:
        value = STRICT_JSON_DECODER.decode(text.decode())
        orjson.dumps(value)  # Rejects a lone surrogate and excessive nesting.
    except ValueError, RecursionError, orjson.JSONEncodeError:
        return None
    return value


def _reject_duplicate_keys(pairs: list[tuple[str, Any]]) -> Json:
    # Parsers disagree on which duplicate key takes precedence.
    if len(fields := dict(pairs)) != len(pairs):
        raise ValueError
    return fields


def _reject_non_integer(number: str) -> NoReturn:
    raise ValueError


STRICT_JSON_DECODER = json.JSONDecoder(
    object_pairs_hook=_reject_duplicate_keys,
    parse_float=_reject_non_integer,
    parse_constant=_reject_non_integer,
)
"""Raises ValueError for a repeated key, and for any number but an integer."""
