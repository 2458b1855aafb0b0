"""The service's record of a session: its public state, its secrets, and its stored fields."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from hashlib import sha256
from typing import NamedTuple, Self

import orjson

from rollproof.core.errors import ErrorCode, Refusal, invalid
from rollproof.core.models import Json
from rollproof.registry.rulebook import Rulebook
from rollproof.sessions.state import OWNER, Player, SessionChanges, SessionState, SessionTurn
from rollproof_service import costs
from rollproof_service.request_context import RequestContext
from rollproof_service.schemas.sessions import OpenSessionInput
from rollproof_service.sessions import entries, tokens
from rollproof_service.sessions.entries import Entry
from rollproof_service.sessions.pending_seeds import PendingSeeds
from rollproof_service.stores.protocol import DELETED_HEAD_ID, TAG_PREFIX, Snapshot

FORMAT_VERSION = 3
"""Stored with a session's next entry, after which earlier releases reject the session."""

CHARACTER_PREFIX = "character:"
"""A character is stored in the field of this prefix and its id."""

_SESSION_ID_PATTERN = re.compile("[0-9a-f]{32}")


def build_session_not_found_error() -> Refusal:
    """Return the one error for both a wrong id and a wrong token, so that neither can be probed."""
    return Refusal(
        ErrorCode.SESSION_NOT_FOUND, "No session has this id and this token. Check them both."
    )


def require_readable_snapshot(snapshot: Snapshot | None) -> Snapshot:
    """Return `snapshot`, or raise `Refusal` if its session is missing, deleted or damaged."""
    if snapshot is None or snapshot.head_id == DELETED_HEAD_ID:
        raise build_session_not_found_error()
    if not snapshot.is_intact:
        raise Refusal(
            ErrorCode.SESSION_DAMAGED,
            "The store has lost part of this session, so it cannot be played or read. Delete it,"
            " or ask the server's operator to restore it from a backup.",
        )
    return snapshot


def check_storage_format_supported(snapshot: Snapshot) -> None:
    """Raise `Refusal` if a later release wrote `snapshot`."""
    if orjson.loads(snapshot.fields["format"]) > FORMAT_VERSION:
        message = "A later release stored this session. Retry once this server is upgraded."
        raise Refusal(ErrorCode.STORE_UNAVAILABLE, message)


def serialize_character(rulebook: Rulebook, character: Json) -> bytes:
    """Return the value of the stored field for `character`."""
    return orjson.dumps(entries.trim_character_for_storage(rulebook, character))


def find_actor_in_snapshot(snapshot: Snapshot, token: str) -> str | None:
    """Return the actor who has `token`, or None, from a `snapshot` that may be damaged."""
    access = orjson.loads(snapshot.fields.get("access", b'{"hashes": {}}'))
    return tokens.find_token_holder(token, access["hashes"])


def require_token(session_id: str, context: RequestContext) -> str:
    """Return the token in `context` for `session_id`, without querying the store.

    Raise `Refusal` if there is no token or the id is malformed.
    """
    if not (token := context.opened_session_tokens.get(session_id) or context.token):
        message = "A session needs one of its tokens. Send the header Authorization: Bearer TOKEN."
        raise Refusal(ErrorCode.UNAUTHENTICATED, message)
    check_session_id(session_id)
    return token


def check_session_id(session_id: str) -> None:
    """Raise `Refusal` if `session_id` is malformed, since it becomes part of a store key."""
    if not _SESSION_ID_PATTERN.fullmatch(session_id):
        raise build_session_not_found_error()


class SessionConfig(NamedTuple):
    """The immutable settings from `openSession`."""

    name: str | None
    seed: str | None
    allow_faces: bool
    metadata: Mapping[str, str] = {}

    def serialize(self) -> bytes:
        """Return the value of the stored field "charter"."""
        stored = {"name": self.name, "seed": self.seed, "allow_faces": self.allow_faces}
        return orjson.dumps(stored | {"metadata": self.metadata})

    @classmethod
    def deserialize(cls, stored: Json) -> Self:
        """Build an instance from the decoded field `stored`. Early releases wrote no metadata."""
        return cls(
            stored["name"], stored["seed"], stored["allow_faces"], stored.get("metadata", {})
        )


def build_metadata_tag(key: str, value: str) -> str:
    """Return the name of the stored field that indexes a session by metadata `key` and `value`."""
    return TAG_PREFIX + sha256(f"{key}\n{value}".encode()).hexdigest()[:32]


class RevealState(NamedTuple):
    """Which sealed entries of a session have been revealed."""

    through_sequence: int = -1
    """Every entry up to this sequence is revealed."""
    has_individual_reveals: bool = False
    """Whether others are too. The store marks each one, so they add nothing to a load."""

    def apply_changes(self, changes: SessionChanges) -> RevealState:
        """Return the state after the reveals in `changes`."""
        return RevealState(
            max(self.through_sequence, changes.reveals_through),
            self.has_individual_reveals or bool(changes.reveals),
        )

    def serialize(self) -> bytes:
        """Return the value of the stored field "revealed"."""
        return orjson.dumps(
            {"through": self.through_sequence, "singly": self.has_individual_reveals}
        )

    @classmethod
    def deserialize(cls, stored: Json) -> Self:
        """Build an instance from the decoded field `stored`, which may be empty."""
        return cls(stored.get("through", -1), stored.get("singly", False))


class SessionRecord(NamedTuple):
    """An immutable session as of the entry `head_id`, including its secrets."""

    id: str
    config: SessionConfig
    state: SessionState
    token_hashes: Mapping[str, str]
    """The hash of each actor's token."""
    head_id: str = ""
    log_bytes: int = 0
    next_seed: bytes | None = None
    """Secret until the entry that uses it is stored."""
    reveal_state: RevealState = RevealState()
    blocked_operations: Mapping[str, Sequence[str]] = {}
    """By player name, the actions that failed after drawing a die."""
    pending_seeds: PendingSeeds = PendingSeeds()
    format_version: int = FORMAT_VERSION
    state_costs: Mapping[str, int] = {}
    """By character id, the cost of one copy of its states in a response."""

    @classmethod
    def create_empty_record(
        cls, rulebook: Rulebook, owner_token: str, opening: OpenSessionInput
    ) -> Self:
        """Return the empty record to which `opening` is applied, under `rulebook`.

        Its id and token hashes derive from `owner_token`.
        """
        hashes = tokens.build_initial_token_hashes(owner_token)
        metadata = {item.key: item.value for item in opening.metadata or ()}
        config = SessionConfig(opening.name, opening.seed, opening.allow_faces, metadata)
        return cls(
            tokens.derive_session_id(owner_token), config, SessionState(rulebook=rulebook), hashes
        )

    @property
    def weight(self) -> int:
        """The approximate size, in units of one game character."""
        assignment_count = sum(len(player.characters) for player in self.state.players.values())
        state = self.state
        extra_weight = assignment_count // 10 + sum(map(len, state.house.values())) // 1_000
        return 2 + len(state.characters) + len(state.players) + len(state.calls) + extra_weight

    @property
    def total_state_cost(self) -> int:
        """The cost of all states. It includes hidden ones, so no request may be charged it."""
        return sum(self.state_costs.values())

    def get_visible_state_cost(self, actor: str, character_ids: Iterable[str]) -> int:
        """Return the cost of the states of `character_ids` that `actor` may read."""
        return sum(
            self.state_costs.get(character_id, 0)
            for character_id in character_ids
            if actor == OWNER or not self.state.is_hidden(character_id)
        )

    def update_state_costs(self, fields: Mapping[str, bytes]) -> Self:
        """Return a copy with one cost for each character, from `fields` where it has one."""
        changed = {
            name.removeprefix(CHARACTER_PREFIX): costs.estimate_state_cost(value)
            for name, value in fields.items()
            if name.startswith(CHARACTER_PREFIX)
        }
        if "roster" not in fields and changed.items() <= self.state_costs.items():
            return self
        state_costs = {**self.state_costs, **changed}
        return self._replace(
            state_costs={
                character_id: state_costs[character_id] for character_id in self.state.characters
            }
        )

    @classmethod
    def deserialize_and_charge(
        cls, rulebook: Rulebook, session_id: str, snapshot: Snapshot | None, context: RequestContext
    ) -> Self:
        """Call `deserialize`, and charge the record's weight to `context`."""
        record = cls.deserialize(rulebook, session_id, snapshot)
        context.consume_budget(costs.SESSION_WEIGHT * record.weight)
        return record

    def deserialize_entry(self, stored: bytes) -> Entry:
        """Parse the entry `stored` with this session's rulebook."""
        return Entry.deserialize(self.state.rulebook, stored)

    def authenticate_token(self, token: str) -> str:
        """Return the actor who has `token`, or raise `Refusal`."""
        if (actor := self.find_actor(token)) is None:
            raise build_session_not_found_error()
        return actor

    def find_actor(self, token: str) -> str | None:
        """Return the actor who has `token`, or None."""
        return tokens.find_token_holder(token, self.token_hashes)

    def filter_current_token(self, token: str | None) -> str | None:
        """Return `token` if it is valid for this session, or else None."""
        return token if token and self.find_actor(token) else None

    def check_expected_sequence(self, expected: int | None) -> None:
        """Raise `Refusal` unless `expected` is None or the last entry's sequence."""
        if expected not in (None, self.state.sequence):
            raise Refusal(
                ErrorCode.STALE_SEQUENCE,
                f"The session is at entry {self.state.sequence}, but expectedSequence is"
                f" {expected}. Read the new entries, and resend with the current expectedSequence"
                " and the same requestId.",
                "session",
                "expectedSequence",
            )

    def check_no_fixed_seed(self, *field_path: str) -> None:
        """Raise `Refusal` for the input at `field_path` if the session has a fixed seed."""
        if self.config.seed is not None:
            message = "A session with a seed derives its dice from it, so it accepts no throws."
            raise invalid(f"{message} Open one without a seed.", *field_path)

    def generate_seed(self) -> bytes | None:
        """Return a random seed for the next entry, or None if the session has a fixed seed."""
        return os.urandom(32) if self.config.seed is None else None

    def compute_token_hashes(self, changes: SessionChanges, owner_token: str) -> Mapping[str, str]:
        """Return the token hashes after `changes`. Player tokens derive from `owner_token`."""
        if not changes.players:
            return self.token_hashes
        hashes = dict(self.token_hashes)
        for name, player in changes.players.items():
            if player:
                hashes[name] = tokens.hash_token(tokens.derive_player_token(owner_token, player))
            else:
                del hashes[name]
        return hashes

    def compute_blocked_operations(
        self, changes: SessionChanges, blocked_operation: tuple[str, str] | None
    ) -> Mapping[str, Sequence[str]]:
        """Return the blocked operations after an entry with `changes`.

        `blocked_operation` adds a (player, operation) pair. An invitation or a revocation clears
        that player's list.
        """
        if blocked_operation:
            player, operation = blocked_operation
            return {
                **self.blocked_operations,
                player: [*self.blocked_operations.get(player, ()), operation],
            }
        if not changes.players:
            return self.blocked_operations
        return {
            name: operations
            for name, operations in self.blocked_operations.items()
            if name not in changes.players
        }

    def serialize_changed_fields(
        self, before: SessionRecord, changes: SessionChanges, characters: Mapping[str, bytes]
    ) -> dict[str, bytes]:
        """Return the stored fields that differ from `before` after an entry with `changes`.

        `characters` has the stored JSON of the changed characters, by id. An empty value deletes a
        field. Most entries change only "head" and one character.
        """
        state, is_opening = self.state, not before.head_id
        head = {
            "sequence": state.sequence,
            "closed": state.closed,
            "logBytes": self.log_bytes,
            "nextSeed": self.next_seed.hex() if self.next_seed else None,
        }
        fields = {"head": orjson.dumps(head)}
        for character_id, character in changes.characters.items():
            fields[CHARACTER_PREFIX + character_id] = characters[character_id] if character else b""
        if is_opening or self.format_version != before.format_version:
            fields["format"] = orjson.dumps(self.format_version)
        if self.reveal_state != before.reveal_state:
            fields["revealed"] = self.reveal_state.serialize()
        if self.blocked_operations != before.blocked_operations:
            fields["barred"] = orjson.dumps(self.blocked_operations)
        if changes.reverts is not None:
            fields["reverted"] = orjson.dumps(state.reverted)
        if self.pending_seeds != before.pending_seeds:
            fields |= self.pending_seeds.serialize_changed_fields(before.pending_seeds, state.calls)
        if state.keys != before.state.keys:
            fields["keys"] = orjson.dumps(state.keys)
        if state.turn is not before.state.turn:
            fields["turn"] = orjson.dumps(state.turn and state.turn.as_output())
        if changes.house is not None:
            fields["house"] = orjson.dumps(state.house)
        if is_opening:
            fields["charter"] = self.config.serialize()
            fields |= {build_metadata_tag(*item): b"1" for item in self.config.metadata.items()}
        if is_opening or len(state.characters) != len(before.state.characters):
            fields["roster"] = orjson.dumps([*state.characters])
        if is_opening or self.token_hashes is not before.token_hashes:
            players = [player.as_output() for player in state.players.values()]
            fields["access"] = orjson.dumps({"players": players, "hashes": self.token_hashes})
        return fields

    @classmethod
    def deserialize(
        cls,
        rulebook: Rulebook,
        session_id: str,
        snapshot: Snapshot | None,
        cached: SessionRecord | None = None,
    ) -> Self:
        """Parse `snapshot` as the session `session_id`, upgrading its characters to `rulebook`.

        A character that it omits is unchanged since the record `cached`. Raise `Refusal` if the
        session is missing, damaged, or in a later format.
        """
        snapshot = require_readable_snapshot(snapshot)
        check_storage_format_supported(snapshot)
        unchanged = cached.state.characters if cached else {}
        fields = {name: orjson.loads(value) for name, value in snapshot.fields.items()}
        head, access = fields["head"], fields["access"]
        pending_seeds, calls = PendingSeeds.deserialize(fields)
        state = SessionState(
            head["sequence"],
            head["closed"],
            {
                character_id: entries.upgrade_stored_character(rulebook, stored)
                if (stored := fields.get(CHARACTER_PREFIX + character_id))
                else unchanged[character_id]
                for character_id in fields["roster"]
            },
            {player["name"]: Player(**player) for player in access["players"]},
            tuple(fields.get("reverted", ())),
            rulebook=rulebook,
            keys={actor: tuple(keys) for actor, keys in fields.get("keys", {}).items()},
            calls=calls,
            turn=SessionTurn(**fields["turn"]) if fields.get("turn") else None,
            house=fields.get("house", {}),
        )
        seed = bytes.fromhex(head["nextSeed"]) if head["nextSeed"] else None
        config = SessionConfig.deserialize(fields["charter"])
        return cls(
            session_id,
            config,
            state,
            access["hashes"],
            snapshot.head_id,
            head["logBytes"],
            seed,
            RevealState.deserialize(fields.get("revealed", {})),
            fields.get("barred", {}),
            pending_seeds,
            fields["format"],
            cached.state_costs if cached else {},
        ).update_state_costs(snapshot.fields)
