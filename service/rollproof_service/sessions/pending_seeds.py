"""The secret seeds for future throws: one for each actor with a key, and one for each open call."""

import os
from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import orjson

from rollproof.core.models import Json
from rollproof.dice.sources import compute_commitment
from rollproof.sessions.state import OpenCall, SessionChanges, SessionState


class PendingSeeds(NamedTuple):
    """A session's unused throw seeds, and the receipt ids that its throwers must sign."""

    seeds: Mapping[str, bytes] = {}
    """The seed for each of `SessionState.seed_keys`."""
    call_receipt_ids: Mapping[int, str] = {}
    """The receipt id of each open call, by sequence."""

    def get_commitment(self, seed_key: str) -> str | None:
        """Return the commitment to the seed of `seed_key`, or None if there is no such seed."""
        return compute_commitment(self.seeds[seed_key]) if seed_key in self.seeds else None

    def apply_reseeds(self, changes: SessionChanges, new_state: SessionState) -> Self:
        """Return a copy with new seeds for `changes.reseeds`, and none that `new_state` lacks."""
        if not (self.seeds or changes.reseeds):
            return self
        seeds = {**self.seeds, **{seed_key: os.urandom(32) for seed_key in changes.reseeds}}
        if len(seeds) != len(new_state.keys) + len(new_state.calls):  # A call or key was removed.
            seeds = {seed_key: seeds[seed_key] for seed_key in new_state.seed_keys}
        return type(self)(seeds, self.call_receipt_ids)

    def record_call_receipt_id(self, receipt_id: str, new_state: SessionState) -> Self:
        """Return a copy for the calls of `new_state`, in which a new call has `receipt_id`."""
        return type(self)(
            self.seeds,
            {
                sequence: self.call_receipt_ids.get(sequence, receipt_id)
                for sequence in new_state.calls
            },
        )

    def serialize_changed_fields(
        self, before: PendingSeeds, calls: Mapping[int, OpenCall]
    ) -> dict[str, bytes]:
        """Return the stored fields that differ from `before`, given the open `calls`.

        An empty value deletes a field.
        """
        fields = {f"seed:{seed_key}": b"" for seed_key in before.seeds.keys() - self.seeds.keys()}
        for seed_key, seed in self.seeds.items() - before.seeds.items():
            fields[f"seed:{seed_key}"] = orjson.dumps(seed.hex())
        for sequence in before.call_receipt_ids.keys() - self.call_receipt_ids.keys():
            fields[f"call:{sequence}"] = b""
        for sequence in self.call_receipt_ids.keys() - before.call_receipt_ids.keys():
            stored = {
                "call": _serialize_call(calls[sequence]),
                "id": self.call_receipt_ids[sequence],
            }
            fields[f"call:{sequence}"] = orjson.dumps(stored)
        return fields

    @classmethod
    def deserialize(cls, fields: Json) -> tuple[Self, dict[int, OpenCall]]:
        """Return the pending seeds and the open calls in a session's decoded `fields`."""

        def select_fields(prefix: str) -> dict[str, Any]:
            return {
                name.removeprefix(prefix): value
                for name, value in fields.items()
                if name.startswith(prefix)
            }

        calls = dict(
            sorted((int(sequence), stored) for sequence, stored in select_fields("call:").items())
        )
        pending_seeds = cls(
            {seed_key: bytes.fromhex(seed) for seed_key, seed in select_fields("seed:").items()},
            {sequence: stored["id"] for sequence, stored in calls.items()},
        )
        return pending_seeds, {
            sequence: _parse_call(stored["call"]) for sequence, stored in calls.items()
        }


def _serialize_call(call: OpenCall) -> Json:
    return {
        "thrower": call.thrower,
        "key": call.key,
        "ask": call.ask,
        "sealed": call.sealed,
        "operation": call.operation,
        "input": call.input,
        "secret": call.secret,
    }


def _parse_call(stored: Json) -> OpenCall:
    return OpenCall(
        thrower=stored["thrower"],
        key=stored["key"],
        ask=stored["ask"],
        sealed=stored["sealed"],
        operation=stored["operation"],
        input=stored["input"],
        secret=stored["secret"],
    )
