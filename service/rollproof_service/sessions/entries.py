"""A log entry's stored form: serialization, compression, and upgrades from earlier releases.

An entry is its receipt token plus the few fields that the receipt lacks, stored as JSON or, for an
in-memory store, compressed. The compressed form is the byte 2, the 64-byte signature, and four
lines deflated with `_COMPRESSION_DICTIONARY`: the token's header, its payload, its disclosure
(possibly empty), and the other fields.

Data from an earlier release is upgraded here on read, and never rewritten in the store. Writes omit
unused later fields, so a character uses no space for rule systems that it has no state in.
"""

import zlib
from base64 import urlsafe_b64decode
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from typing import Self

import orjson

from rollproof.core.models import Json
from rollproof.core.rolls import RollPurpose
from rollproof.core.versioning import fill_missing_fields, strip_unused_fields
from rollproof.receipts.claims import compute_receipt_id, decode_unverified_claims
from rollproof.receipts.sealing import is_sealed
from rollproof.receipts.signing import SIGNATURE_BYTES, encode_base64url
from rollproof.registry.rulebook import Rulebook
from rollproof.sessions.management import get_outcome_types

MAX_COMPRESSED_ENTRY_BYTES = 4_096
"""Larger entries are stored uncompressed, which bounds the decompressed size of a page."""
SEALED_BYTES = 4_096
"""The size that is reported for an entry's secrets wherever a reader could measure it."""

_COMPRESSION_MARKER = b"\x02"
_WINDOW_BITS = 13
# Never edit: stored entries need these exact bytes. Another dictionary needs another marker.
_COMPRESSION_DICTIONARY = (
    b'"operation":"resolveScenario","input":{"adventurer":{"play":100,"energy":100,"mind":100,'
    b'"incapacitated":false,"wakeAttempts":0,"restPoints":0},"kind":"COMBAT","factors":[{"name":"'
    b'","rating":0}],"assistants":[],"check":{"chance":50},"botchCost":"HIGHEST_COMPLETED",'
    b'"riskPlay":false,"energyLossOnFailure":0},"playCost":1,"energyCost":0,"mindCost":0,'
    b'"factorsUsed":[],"result":"SUCCESS","castsCompleted":null,"mustDefend":false}'
    b'"operation":"resolveCast","input":{"caster":{"die":"D8","maxDie":"D8","recharge":"NORMAL",'
    b'"minutesBanked":0},"label":"","cost":3,"purpose":"POWER","lastGasp":false},"costPaid":3,'
    b'"unpaid":0,"overflowSteps":0,"stepsLost":0,"skill":null} pays PP: the Power Die stays a d'
    b'"operation":"rollDice","input":{"notation":"1d20"},"total":1,"terms":[{"notation":"1d20",'
    b'"sign":1,"sides":20,"dice":[{"faces":[1],"total":1,"kept":true}],"systems":{"sessions":2},'
    b'"notice":"","hidden":true,"_sd_alg":"sha-256","_sd":["","sealed",'
    b'{"alg":"EdDSA","kid":"","typ":"rollproof+jws"}\n{"v":1,"rules":1,"iat":17,'
    b'"operation":"resolveHit","input":{"combatant":{"characterClass":"FIGHTER","level":7,'
    b'"levelBump":0,"fortitudeDie":false,"wounds":0,"targetShift":0,"conPoints":0,'
    b'"maxConPoints":0},"character":"","damage":"2d6","hits":1,"wear":false,"spendConPoints":true},'
    b'"requestId":"","dice":{"source":"SERVER","serverSeed":""},"rolls":[{"sides":8,"face":1,'
    b'"purpose":"SAVE"}],"outcome":{"combatant":{"characterClass":"MONSTER","level":1,'
    b'"levelBump":0,"customTrack":null,"fortitudeDie":false,"wounds":1,"targetShift":0,'
    b'"conPoints":0,"maxConPoints":0},"saves":[{"die":"D8","target":6,"face":1,"averted":false,'
    b'"nudged":false}],"woundsTaken":1,"stepsLeft":1,"out":false,"nextSave":{"die":"D6",'
    b'"target":4}},"session":{"id":"","sequence":1,"previous":"","nextCommitment":"",'
    b'"actor":"owner"}}\n\n{"summary":" saves against 2 hits, rolling 1 on a d8,'
    b' needing 6: wounded, now a d6 needing 4.","characters":[{"id":"","name":null,'
    b'"caster":null,"combatant":null,"adventurer":null}],"fingerprint":""}'
)


def is_compressed(stored: bytes) -> bool:
    """Return True if the entry `stored` is in the compressed form."""
    return stored.startswith(_COMPRESSION_MARKER)


def compress_entry(token: str, serialized_fields: bytes) -> bytes:
    """Return the compressed form of the entry with `token` and `serialized_fields`."""
    signed, _, disclosure = token.removesuffix("~").partition("~")
    header, payload, signature = signed.split(".")
    lines = [urlsafe_b64decode(part + "==") for part in (header, payload, disclosure)]
    deflater = zlib.compressobj(1, wbits=-_WINDOW_BITS, memLevel=4, zdict=_COMPRESSION_DICTIONARY)
    body = deflater.compress(b"\n".join([*lines, serialized_fields])) + deflater.flush()
    return _COMPRESSION_MARKER + urlsafe_b64decode(signature + "==") + body


def decompress_entry(stored: bytes) -> tuple[str, bytes]:
    """Return the exact token and serialized fields that were compressed into `stored`."""
    start = len(_COMPRESSION_MARKER) + SIGNATURE_BYTES
    text = zlib.decompressobj(-_WINDOW_BITS, _COMPRESSION_DICTIONARY).decompress(stored[start:])
    header, payload, disclosure, serialized_fields = text.split(b"\n")
    token = b".".join(
        map(encode_base64url, (header, payload, stored[len(_COMPRESSION_MARKER) : start]))
    )
    return (
        b"%b~%b~" % (token, encode_base64url(disclosure)) if disclosure else token
    ).decode(), serialized_fields


def upgrade_stored_character(rulebook: Rulebook, stored: Json) -> Json:
    """Return the character `stored` with defaults for the fields of `rulebook` that it lacks.

    The state of a rule system that is not installed is left unchanged.
    """
    return fill_missing_fields(rulebook.character, stored)


def trim_character_for_storage(rulebook: Rulebook, character: Json) -> Json:
    """Return `character` without the later fields of `rulebook` that it does not use."""
    return strip_unused_fields(rulebook.character, character, {})


def upgrade_stored_claims(rulebook: Rulebook, claims: Json) -> Json:
    """Update the outcome and rolls in `claims` to the schema of `rulebook`, and return `claims`."""
    if outcome := get_outcome_types(rulebook).get(claims["operation"]):
        claims["outcome"] = fill_missing_fields(outcome, claims["outcome"])
    for roll in claims["rolls"]:
        if roll["purpose"] not in rulebook.purposes:
            roll["purpose"] = RollPurpose.UNKNOWN
    return claims


def format_rfc_3339(seconds: float) -> str:
    """Format the Unix time `seconds` as an RFC 3339 timestamp in UTC."""
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%dT%H:%M:%SZ}"


@dataclass
class Entry:
    """A log entry, including its secrets. Only `SessionView` may render it for a response."""

    rulebook: Rulebook
    token: str
    summary: str
    characters: list[Json]
    fingerprint: str
    """A hash of the request's arguments, which distinguishes a retry from a reused request id."""
    unsealing_player: str | None = None
    """The player, besides the owner, who may read the entry while it is sealed."""
    previous_character: Json | None = None
    """What a revert of a correction, replacement or removal restores. No response includes it."""

    @cached_property
    def serialized_characters(self) -> dict[str, bytes]:
        """The stored JSON of each changed character, by id."""
        return {
            character["id"]: orjson.dumps(trim_character_for_storage(self.rulebook, character))
            for character in self.characters
        }

    @cached_property
    def _serialized_fields(self) -> bytes:
        """Every field except the token, as a JSON object."""
        fields: Json = {
            "summary": self.summary,
            "characters": [*map(orjson.Fragment, self.serialized_characters.values())],
            "fingerprint": self.fingerprint,
        }
        if self.unsealing_player:
            fields["opener"] = self.unsealing_player
        if self.previous_character:
            fields["previous"] = trim_character_for_storage(self.rulebook, self.previous_character)
        return orjson.dumps(fields)

    @cached_property
    def size(self) -> int:
        """The uncompressed size in bytes, by which every store's costs and limits count it."""
        return len(self.token) + len(self._serialized_fields)

    @property
    def has_secrets(self) -> bool:
        """Whether `size` depends on data that only the owner may read."""
        return self.is_sealed or bool(self.previous_character and self.previous_character["hidden"])

    @property
    def quota_size(self) -> int:
        """The size that log limits count.

        It is rounded up if secret, as players can probe it.
        """
        return -(-self.size // SEALED_BYTES) * SEALED_BYTES if self.has_secrets else self.size

    def serialize(self, compress: bool) -> bytes:
        """Return the stored form, compressed if `compress` is set and the entry is small."""
        if compress and self.size <= MAX_COMPRESSED_ENTRY_BYTES:
            return compress_entry(self.token, self._serialized_fields)
        return b'{"token":"%b",%b' % (self.token.encode(), self._serialized_fields[1:])

    @classmethod
    def deserialize(cls, rulebook: Rulebook, stored: bytes) -> Self:
        """Parse `stored`, in either form, and upgrade its characters to `rulebook`."""
        if is_compressed(stored):
            token, serialized_fields = decompress_entry(stored)
            fields, size = (
                orjson.loads(serialized_fields) | {"token": token},
                len(token) + len(serialized_fields),
            )
        else:
            fields, size = orjson.loads(stored), len(stored)
        previous = fields.get("previous")
        entry = cls(
            rulebook,
            fields["token"],
            fields["summary"],
            [upgrade_stored_character(rulebook, character) for character in fields["characters"]],
            fields["fingerprint"],
            fields.get("opener"),
            upgrade_stored_character(rulebook, previous) if previous else None,
        )
        entry.size = size
        return entry

    @cached_property
    def claims(self) -> Json:
        """The receipt's claims, including those in its disclosure."""
        return upgrade_stored_claims(self.rulebook, decode_unverified_claims(self.token))

    @cached_property
    def id(self) -> str:
        """The receipt's id."""
        return compute_receipt_id(self.token)

    @property
    def is_sealed(self) -> bool:
        """Whether the receipt's details are in a disclosure."""
        return is_sealed(self.token)

    @property
    def timestamp(self) -> str:
        """The time of signing, in RFC 3339 format."""
        return format_rfc_3339(self.claims["iat"])

    @property
    def sequence(self) -> int:
        """The entry's zero-based index in the log."""
        sequence: int = self.claims["session"]["sequence"]
        return sequence
