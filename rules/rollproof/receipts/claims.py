"""A receipt's claims: their models, and the versions that replaying them requires.

The server states those versions with `build_versioned_payload`, and a verifier recomputes them.
"""

from collections.abc import Callable, Mapping
from enum import StrEnum
from hashlib import sha256
from typing import Annotated, Any, NamedTuple

import orjson
from pydantic import ConfigDict, Field

from rollproof.core.models import Flag, Json, Model, Whole
from rollproof.core.rule_system import Operation
from rollproof.core.versioning import (
    FORMAT_1_SYSTEMS,
    VersionsInUse,
    find_lowest_version,
    strip_unused_fields,
)
from rollproof.receipts.signing import decode_base64url
from rollproof.registry.rulebook import Rulebook
from rollproof.sessions.calls import PublicKey, Signature
from rollproof.sessions.management import INVITE_PLAYER, MAKE_CALL, REFUSE_ACTION, SessionOperation

FORMAT_V1 = 1
FORMAT_V2 = 2
"""For a session's entry that contains anything unknown to a verifier of format 1."""
FORMAT_V3 = 3
"""For an entry that has a throw, or commits to a seed for one."""

DISCLOSURE_NAME = "sealed"
DISCLOSED_CLAIMS = ("rules", "systems", "operation", "input", "dice", "rolls", "outcome")

Digest = Annotated[str, Field(pattern="^[0-9a-f]{64}$")]


class DiceSource(StrEnum):
    """Where a receipt's dice came from."""

    SERVER = "SERVER"
    SEED = "SEED"
    FACES = "FACES"
    THROW = "THROW"

    @property
    def is_random(self) -> bool:
        """True if the caller chose neither the seed nor the faces."""
        return self in (DiceSource.SERVER, DiceSource.THROW)


class _BaseClaim(Model):
    # A later release may add claims.
    model_config = ConfigDict(extra="ignore")


SequenceClaim = Annotated[Whole, Field(ge=0)]


class ThrowClaim(_BaseClaim):
    """A player's signature that seeds the dice, and the call that it responds to, if any."""

    key: PublicKey
    signature: Signature
    call: SequenceClaim | None = None
    call_id: Digest | None = None

    def model_post_init(self, context: object) -> None:
        if (self.call is None) != (self.call_id is None):
            raise ValueError("Expected both call and callId, or neither.")

    def get_signed_id(self, claims: Claims | SealedClaims) -> str:
        """Return the id that `signature` covers: `call_id`, or else the request id in `claims`."""
        return self.call_id or claims.request_id or ""


class CallClaim(_BaseClaim):
    """The public fields of a sealed call."""

    thrower: str
    key: PublicKey
    ask: Flag


class DiceClaim(_BaseClaim):
    """The source of a receipt's dice, and its seed."""

    source: DiceSource
    server_seed: Digest | None = None
    seed: str | None = None


class RollClaim(_BaseClaim):
    """One rolled die."""

    sides: Annotated[Whole, Field(ge=1, le=65_536)]
    face: Whole
    purpose: str


class SessionClaim(_BaseClaim):
    """An entry's position in its session's hash chain, and its actor."""

    id: str
    sequence: SequenceClaim
    previous: Digest | None = None
    next_commitment: Digest | None = None
    actor: str


class SealedClaims(_BaseClaim):
    """The public payload of a sealed receipt: all that a verifier has without the disclosure."""

    v: Whole
    iat: Whole
    request_id: str | None = None
    session: SessionClaim
    notice: str
    characters: tuple[dict[str, Any], ...]
    systems: dict[str, Whole] = Field(default_factory=dict)
    reverts: SequenceClaim | None = None
    commitments: dict[str, Digest] = Field(default_factory=dict)
    throw: ThrowClaim | None = None
    call: CallClaim | None = None
    digest_algorithm: str = Field(alias="_sd_alg")
    digests: tuple[str] = Field(alias="_sd")


class Claims(_BaseClaim):
    """A receipt's payload, as a verifier parses it."""

    v: Whole
    rules: Whole
    iat: Whole
    operation: str
    input: dict[str, Any]
    request_id: str | None = None
    dice: DiceClaim
    rolls: tuple[RollClaim, ...]
    outcome: dict[str, Any]
    session: SessionClaim | None = None
    systems: dict[str, Whole] = Field(default_factory=dict)
    commitments: dict[str, Digest] = Field(default_factory=dict)
    throw: ThrowClaim | None = None
    """The other members of `dice`, if its source is THROW."""
    seal: SealedClaims | None = None
    """The public payload, if the receipt is sealed and came with its disclosure."""


def build_receipt_payload(
    *,
    issued_at: int,
    operation: str,
    input: Json,
    request_id: str | None,
    dice: Json,
    rolls: list[Json],
    outcome: Json,
    session: Json | None = None,
    rules: int = 1,
    systems: Mapping[str, int] | None = None,
    commitments: Mapping[str, str] | None = None,
) -> Json:
    """Return the payload to sign, with each argument as a claim and the lowest format as `v`.

    `request_id`, `session`, `systems` and `commitments` are omitted if absent.
    """
    claims = {
        "v": FORMAT_V2 if session and systems else FORMAT_V1,
        "rules": rules,
        "iat": issued_at,
        "operation": operation,
        "input": input,
        "requestId": request_id,
        "dice": dice,
        "rolls": rolls,
        "outcome": outcome,
    }
    if request_id is None:
        del claims["requestId"]
    if session:
        claims["session"] = session
    if systems:
        claims["systems"] = systems
    if commitments:
        claims["commitments"] = commitments
    if commitments or dice["source"] == "THROW":
        claims["v"] = FORMAT_V3
    return claims


def decode_unverified_claims(token: str) -> Json:
    """Return the payload of a trusted `token`, such as a stored one, without verifying it.

    The claims of its disclosure, if any, are merged into the result.
    """
    signed, *disclosures = token.split("~")
    claims: Json = orjson.loads(decode_base64url(signed.split(".")[1]))
    if any(disclosures):
        claims.pop("systems", None)
        claims |= orjson.loads(decode_base64url(disclosures[0]))[2]
    return claims


def compute_receipt_id(token: str) -> str:
    """Return the SHA-256 of the signed part of `token`, which excludes any disclosure."""
    return sha256(token.partition("~")[0].encode(errors="replace")).hexdigest()


def normalize_token(token: str) -> str:
    """Return `token` without the whitespace and quotation marks that copying may add."""
    return "".join(token.split()).strip("\"'`\u2018\u2019\u201c\u201d\ufeff")


type AnyOperation = Operation[Any, Any] | SessionOperation


class VersionedPayload(NamedTuple):
    """An input and an outcome as a receipt contains them, and the versions that they require."""

    input: Json
    outcome: Json
    rules: int
    """The lowest version of the operation's own system that can replay it."""
    systems: Mapping[str, int]
    """The required version of each system, omitting version 1 of `FORMAT_1_SYSTEMS`."""


def build_versioned_payload(
    rulebook: Rulebook,
    operation: AnyOperation,
    operation_input: Json,
    outcome: Json,
    is_equivalent_rule: Callable[[Any], bool],
) -> VersionedPayload:
    """Return `operation_input` and `outcome` without unused later fields, and their versions.

    `is_equivalent_rule` returns True for a rule in `operation.earlier` that has the same result.
    """
    used: VersionsInUse = {}
    operation_input, outcome = (
        strip_unused_fields(operation.input, operation_input, used),
        strip_unused_fields(operation.outcome, outcome, used),
    )
    action_names = operation_input["operations"] if operation.name == INVITE_PLAYER.name else []
    if operation.name in (MAKE_CALL.name, REFUSE_ACTION.name):
        action_names = [operation_input["operation"]]
        operation_input = operation_input | {
            "input": strip_unused_fields(
                rulebook.actions[action_names[0]].input, operation_input["input"], used
            )
        }
    system_id = rulebook.get_system(operation.name).id
    versions = _group_versions_by_system(rulebook, used, {system_id: operation.since})
    for name in action_names:
        _group_versions_by_system(
            rulebook, {rulebook.get_system(name).id: rulebook.actions[name].since}, versions
        )
    if operation.earlier:
        versions[system_id] = find_lowest_version(
            versions[system_id], operation.earlier, is_equivalent_rule
        )
    return VersionedPayload(
        operation_input, outcome, versions[system_id], _drop_baseline_versions(versions)
    )


def get_required_systems(rulebook: Rulebook, used: VersionsInUse) -> Mapping[str, int]:
    """Return the `systems` claim for the field versions in `used`."""
    return _drop_baseline_versions(_group_versions_by_system(rulebook, used, {}))


def _group_versions_by_system(
    rulebook: Rulebook, used: VersionsInUse, versions: dict[str, int]
) -> dict[str, int]:
    for owner, version in used.items():
        system = owner if isinstance(owner, str) else rulebook.get_system(owner).id
        versions[system] = max(versions.get(system, 1), version)
    return versions


def _drop_baseline_versions(versions: Mapping[str, int]) -> Mapping[str, int]:
    return {
        name: version
        for name, version in versions.items()
        if version > 1 or name not in FORMAT_1_SYSTEMS
    }
