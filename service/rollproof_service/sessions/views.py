"""Per-reader access control. Every response about a session is rendered here."""

from collections.abc import Collection, Iterable
from typing import NamedTuple, Self

import orjson

from rollproof.core.errors import ErrorCode, Refusal
from rollproof.core.models import Json, Model
from rollproof.dice.sources import compute_commitment
from rollproof.receipts.sealing import strip_disclosure
from rollproof.sessions.management import MAKE_CALL, REFUSE_ACTION, get_outcome_types
from rollproof.sessions.state import OWNER, VIEWER, get_actor_seed_key, get_call_seed_key
from rollproof_service.schemas.sessions import Me, Role, SealedOutcome, UnknownOutcome
from rollproof_service.sessions.entries import SEALED_BYTES, Entry
from rollproof_service.sessions.record import SessionRecord
from rollproof_service.sessions.tokens import derive_player_token, derive_viewer_token
from rollproof_service.stores.protocol import Store

SEALED_OPERATION = "sealed"


class TypedJson(Json):
    """A JSON object with its model's name, which a GraphQL union needs to resolve its type."""

    def __init__(self, model: type[Model], fields: Json) -> None:
        super().__init__(fields)
        self.type_name = model.__name__


class SessionView(NamedTuple):
    """A session as one actor may see it."""

    record: SessionRecord
    actor: str
    revealed_sequences: Collection[int] = ()
    """The individually revealed entries among those passed to `load_reveals`."""

    def can_read_entry(self, entry: Entry) -> bool:
        """Return True if the actor may read the details of `entry`."""
        if self.actor == OWNER or not entry.is_sealed:
            return True
        if (
            entry.sequence <= self.record.reveal_state.through_sequence
            or entry.sequence in self.revealed_sequences
        ):
            return True
        return entry.unsealing_player == self.actor and self.could_be_author(entry)

    def could_be_author(self, entry: Entry) -> bool:
        """Return True if the actor had joined before `entry`.

        A name that is revoked and invited again may belong to another person.
        """
        player = self.record.state.players.get(self.actor)
        return entry.sequence > player.since if player else self.actor == OWNER

    def get_visible_size(self, entry: Entry) -> int:
        """Return the size of `entry` for costs and paging, which depends on no secret."""
        if self.actor == OWNER or not entry.has_secrets:
            return entry.size
        # Even a revealed entry is stored with complete characters, which may be hidden.
        visible_bytes = len(orjson.dumps(self.render_characters(entry.characters)))
        return 2 * len(self.get_visible_token(entry)) + SEALED_BYTES + visible_bytes

    def render_characters(self, characters: Iterable[Json]) -> list[Json]:
        """Return `characters`, with hidden ones redacted unless the actor is the owner."""
        if self.actor == OWNER:
            return [*characters]
        return [*map(self.record.state.redact_character, characters)]

    async def load_reveals(self, store: Store, entries: Iterable[Entry]) -> Self:
        """Return this view with the `entries` that `store` marks as individually revealed."""
        if self.record.reveal_state.has_individual_reveals and (
            unreadable := [entry.sequence for entry in entries if not self.can_read_entry(entry)]
        ):
            return self._replace(
                revealed_sequences=await store.get_marked_sequences(self.record.id, unreadable)
            )
        return self

    def get_visible_token(self, entry: Entry) -> str:
        """Return the receipt of `entry`, without its disclosure if the actor may not read it."""
        return entry.token if self.can_read_entry(entry) else strip_disclosure(entry.token)

    def render_payload(self, entry: Entry) -> Json:
        """Return the response to the request that created `entry`."""
        fields: Json = self._render_common_fields(entry) | {"errors": []}
        lacks_outcome = fields["call"] or entry.claims["operation"] == REFUSE_ACTION.name
        return fields | {"outcome": None} if lacks_outcome else fields

    def render_throw_payload(self, entry: Entry) -> Json:
        """Return the response to the `throwDice` request that created `entry`."""
        rendered = self.render_entry(entry)
        outcome = None if rendered["sealed"] else rendered["outcome"]
        return self.render_payload(entry) | {"operation": rendered["operation"], "outcome": outcome}

    def render_entry(self, entry: Entry) -> Json:
        """Return `entry` as a `SessionEntry`, for a page, a subscription or a webhook."""
        fields, claims, rulebook = self._render_common_fields(entry), entry.claims, entry.rulebook
        operation = SEALED_OPERATION if fields["sealed"] else claims["operation"]
        if fields["sealed"]:
            outcome = TypedJson(SealedOutcome, {"notice": fields["notice"]})
        elif outcome_type := get_outcome_types(rulebook).get(operation):
            outcome = TypedJson(outcome_type, fields["outcome"])
        else:
            missing_systems = [
                name for name in claims.get("systems", ()) if name not in rulebook.systems
            ]
            outcome = TypedJson(UnknownOutcome, {"systems": missing_systems})
        return fields | {
            "sequence": entry.sequence,
            "operation": operation,
            "actor": claims["session"]["actor"],
            "requestId": claims.get("requestId"),
            "at": entry.timestamp,
            "outcome": outcome,
            "answers": claims["dice"].get("call"),
        }

    def _render_common_fields(self, entry: Entry) -> Json:
        claims, is_readable = entry.claims, self.can_read_entry(entry)
        token, is_call = self.get_visible_token(entry), claims["operation"] == MAKE_CALL.name
        return {
            "outcome": claims["outcome"] if is_readable else None,
            "rolls": claims["rolls"] if is_readable else [],
            "summary": entry.summary if is_readable else claims["notice"],
            "receipt": {"id": entry.id, "token": token, "sequence": entry.sequence},
            "characters": self.render_characters(entry.characters),
            "sealed": not is_readable,
            "notice": claims.get("notice"),
            "call": _render_session_call_from_entry(entry) if is_call else None,
        }

    def render_session(self) -> Json:
        """Return the session as the API's `Session`."""
        record, state = self.record, self.record.state
        get_commitment = record.pending_seeds.get_commitment
        return {
            "id": record.id,
            "name": record.config.name,
            "closed": state.closed,
            "sequence": state.sequence,
            "nextCommitment": compute_commitment(record.next_seed) if record.next_seed else None,
            "characters": self.render_characters(state.characters.values()),
            "players": [player.as_output() for player in state.players.values()],
            "me": self._render_current_actor().as_output(),
            "signers": [
                {
                    "name": name,
                    "keys": [*keys],
                    "commitment": get_commitment(get_actor_seed_key(name)),
                }
                for name, keys in state.keys.items()
            ],
            "calls": self._render_open_calls(),
            "turn": state.turn and state.turn.as_output(),
        }

    def render_webhook_event(self, entry: Entry, key_name: str | None) -> Json:
        """Return the webhook payload for `entry`, in a session that API key `key_name` opened.

        `due` reflects the current state, so that a late event reports no stale turn or call.
        """
        record, state = self.record, self.record.state
        active_character = state.turn and state.turn.character
        session = {
            "id": record.id,
            "name": record.config.name,
            "keyName": key_name,
            "metadata": record.config.metadata,
            "sequence": state.sequence,
            "closed": state.closed,
        }
        turn = None
        if state.turn and not state.closed:
            players = [
                name
                for name, player in state.players.items()
                if active_character in player.characters
            ]
            turn = {"character": active_character, "round": state.turn.round, "players": players}
        due = {"turn": turn, "throws": self._render_open_calls()}
        data = {"session": session, "entry": self.render_entry(entry), "due": due}
        return {"type": "session.entry", "timestamp": entry.timestamp, "data": data}

    def _render_open_calls(self) -> list[Json]:
        pending_seeds = self.record.pending_seeds
        return [
            _render_call(
                sequence,
                pending_seeds.call_receipt_ids[sequence],
                pending_seeds.get_commitment(get_call_seed_key(sequence)),
                {"thrower": call.thrower, "key": call.key, "ask": call.ask},
            )
            for sequence, call in self.record.state.calls.items()
        ]

    def render_tokens(self, owner_token: str) -> Json:
        """Return the viewer and player tokens, or raise `Refusal` unless the actor is the owner.

        They derive from `owner_token`, so they give its holder no new access.
        """
        if self.actor != OWNER:
            message = "Only the owner may list a session's tokens. Send the owner token."
            raise Refusal(ErrorCode.FORBIDDEN, message)
        return {
            "viewerToken": self.record.filter_current_token(derive_viewer_token(owner_token)),
            "players": [
                {"name": player.name, "token": derive_player_token(owner_token, player)}
                for player in self.record.state.players.values()
            ],
        }

    def _render_current_actor(self) -> Me:
        state, is_owner = self.record.state, self.actor == OWNER
        player = state.players.get(self.actor)
        return Me(
            role=Role.PLAYER if player else Role.OWNER if is_owner else Role.VIEWER,
            name=self.actor,
            characters=player.characters if player else (*state.characters,) * is_owner,
            operations=player.operations if player else (*state.rulebook.actions,) * is_owner,
            targets_anyone=player.targets_anyone if player else is_owner,
            faces=self.record.config.allow_faces
            and self.actor != VIEWER
            and state.can_supply_faces(self.actor, uses_hidden_state=False),
            commitment=self.record.pending_seeds.get_commitment(get_actor_seed_key(self.actor)),
        )

    def check_odds_allowed(self, model: type[Model], action: Json) -> None:
        """Raise `Refusal` if `action`, a `model`, uses a state that is hidden from the actor."""
        if self.actor != OWNER and self.record.state.uses_hidden_state(model, action):
            message = "Only the owner may query the odds of a hidden character."
            raise Refusal(ErrorCode.FORBIDDEN, message, "input")


def _render_session_call_from_entry(entry: Entry) -> Json:
    commitment = entry.claims["commitments"][get_call_seed_key(entry.sequence)]
    return _render_call(entry.sequence, entry.id, commitment, entry.claims["input"])


def _render_call(sequence: int, receipt_id: str, commitment: str | None, call: Json) -> Json:
    """Return the public fields of `call`, which exclude its action."""
    public = {name: call[name] for name in ("thrower", "key", "ask")}
    return {"sequence": sequence, "id": receipt_id, "commitment": commitment, **public}
