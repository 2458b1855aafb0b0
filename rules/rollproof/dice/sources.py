"""The `Dice` implementations. docs/reference/receipts.md specifies those that use a key."""

import hmac
from collections.abc import Iterable
from hashlib import sha256
from struct import Struct

from rollproof.core.errors import ErrorCode, NeededDie, Refusal
from rollproof.core.rolls import Dice, RollPurpose
from rollproof.core.text import count

_BLOCK_WORDS = Struct(">16H")
_WORD_VALUES = 65_536


class KeyedDice(Dice):
    """Faces derived from `key` with SHA-256, identical on every platform and in every release."""

    def __init__(self, key: bytes) -> None:
        super().__init__()
        self.key = key
        self._block_count = 0
        self._words: Iterable[int] = ()

    def next_face(self, sides: int, purpose: RollPurpose) -> int:
        """Return a uniform face from 1 to `sides`. `purpose` does not affect it."""
        # Rejection sampling: words at or above this limit would bias the low faces.
        unbiased_limit = _WORD_VALUES - _WORD_VALUES % sides
        while True:
            for word in self._words:
                if word < unbiased_limit:
                    return word % sides + 1
            block = sha256(self.key + self._block_count.to_bytes(4)).digest()
            self._block_count, self._words = self._block_count + 1, iter(_BLOCK_WORDS.unpack(block))


class SeededDice(KeyedDice):
    """Deterministic dice for tests and replays: the same `seed` gives the same faces."""

    def __init__(self, seed: str) -> None:
        super().__init__(sha256(b"rollproof/1/seed:" + seed.encode()).digest())


class ServerDice(KeyedDice):
    """Dice for real play, derived from both `server_seed` and the client's `request_id`."""

    def __init__(self, server_seed: bytes, request_id: str | None = None) -> None:
        message = b"rollproof/1/dice:" + (request_id or "").encode()
        super().__init__(hmac.digest(server_seed, message, "sha256"))


class ThrownDice(KeyedDice):
    """Dice derived from `server_seed` and a player's `signature`, which the server cannot forge."""

    def __init__(self, server_seed: bytes, signature: str) -> None:
        message = b"rollproof/3/dice:" + signature.encode()
        super().__init__(hmac.digest(server_seed, message, "sha256"))


class ScriptedDice(Dice):
    """Dice that return the given `faces` in order, for physical dice and tests."""

    def __init__(self, faces: Iterable[int]) -> None:
        super().__init__()
        self.faces = tuple(faces)

    def next_face(self, sides: int, purpose: RollPurpose) -> int:
        """Return the next face, for a die with `sides` sides that is rolled for `purpose`.

        Raises `Refusal` with `FACES_MISMATCH` if no face remains, or if it is out of range.
        """
        used_count = len(self.rolls)
        if used_count == len(self.faces):
            raise _build_faces_mismatch_error(
                f"Too few faces ({used_count} received): roll a d{sides} for {purpose} and add its"
                " face.",
                needs=NeededDie(sides=sides, purpose=purpose, character=self.character),
            )
        face = self.faces[used_count]
        if not 1 <= face <= sides:
            raise _build_faces_mismatch_error(
                f"Face {used_count + 1} is for a d{sides}, rolled for {purpose}:"
                f" expected a number from 1 to {sides}, but got {face}."
                f"{_get_invalid_face_hint(sides, face)}",
                used_count,
            )
        return face

    def check_used_up(self) -> None:
        """Raise `Refusal` with `FACES_MISMATCH` if any face has not been used."""
        used_count = len(self.rolls)
        if unused_count := len(self.faces) - used_count:
            last_die = (
                f", the last a d{self.rolls[-1].sides} for {self.rolls[-1].purpose}"
                if used_count
                else ""
            )
            raise _build_faces_mismatch_error(
                f"The action rolls {count(used_count, 'die', 'dice')}{last_die}, but faces has"
                f" {len(self.faces)}:"
                f" remove the {count(unused_count, 'face')} left over."
            )


def _get_invalid_face_hint(sides: int, face: int) -> str:
    """Return how to convert `face` from a differently marked or substitute die, or ""."""
    if sides == 10 and face == 0:
        return " A d10's 0, or a tens die's 00, is 10."
    if sides == 10 and face in range(20, 100, 10):
        return f" A tens die's {face} is {face // 10}."
    if sides == 100 and face == 0:
        return " On percentile dice, 00 and 0 are 100."
    if sides == 2:
        return " For a d2, roll any die: an odd roll is 1, and an even roll is 2."
    if sides == 3 and face in (-1, 0):
        return " A Fate die's minus is 1, its blank is 2, and its plus is 3."
    if sides == 3 and face in (4, 5, 6):
        return f" For a d3, halve a d6 and round up: {face} is {(face + 1) // 2}."
    return ""


def _build_faces_mismatch_error(
    message: str, *index: int, needs: NeededDie | None = None
) -> Refusal:
    return Refusal(ErrorCode.FACES_MISMATCH, message, "dice", "faces", *index, needs=needs)


def compute_commitment(server_seed: bytes) -> str:
    """Return the hex SHA-256 of `server_seed`, which the server publishes before it rolls."""
    return sha256(server_seed).hexdigest()
