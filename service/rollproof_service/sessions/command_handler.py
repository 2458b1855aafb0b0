"""The handlers for requests that append an entry to a session's log."""

from dataclasses import replace
from functools import partial
from typing import Any

from pydantic.alias_generators import to_snake

from rollproof.core.errors import ErrorCode, Refusal, invalid
from rollproof.core.house_rules import apply_house_rules
from rollproof.core.models import House, Json, Model
from rollproof.core.rule_system import Operation
from rollproof.core.validation import validate
from rollproof.core.versioning import fill_missing_fields
from rollproof.receipts.signing import is_valid_public_key
from rollproof.registry.character_models import BaseCharacter, BaseCorrection
from rollproof.sessions.calls import KeyInput
from rollproof.sessions.corrections import add_house_rule_fields_to_correction
from rollproof.sessions.management import (
    CHARACTER_EDITS,
    CORRECT_CHARACTER,
    INVITE_PLAYER,
    OPEN_SESSION,
    RENEW_SEED,
    SessionOperation,
    get_session_operations,
)
from rollproof.sessions.management_models import BaseHouseRules, InvitationInput, RevertInput
from rollproof.sessions.reveal_revert import check_revertible
from rollproof.sessions.state import (
    OWNER,
    ActionUndo,
    CharacterUndo,
    Player,
    SessionState,
    format_actor,
)
from rollproof_service import costs
from rollproof_service.request_context import RequestContext
from rollproof_service.schemas.actions import ActionArguments, SessionInput
from rollproof_service.schemas.sessions import (
    ManagementArguments,
    NoteArguments,
    OpenSessionInput,
    ThrowArguments,
)
from rollproof_service.sessions import tokens
from rollproof_service.sessions.action_handler import draft_action_entry
from rollproof_service.sessions.call_handler import draft_call_entry, draft_throw_entry
from rollproof_service.sessions.entries import Entry
from rollproof_service.sessions.entry_drafts import EntryDraft, draft_session_operation
from rollproof_service.sessions.presence import PresenceTracker
from rollproof_service.sessions.record import (
    SessionRecord,
    build_session_not_found_error,
    require_token,
)
from rollproof_service.sessions.views import SessionView
from rollproof_service.sessions.write_request import WriteRequest
from rollproof_service.sessions.writer import SessionWriter, WriteAttempt
from rollproof_service.stores.protocol import DELETED_HEAD_ID, store_timeout

OPEN_REQUEST_KEY = "opening"


class SessionCommandHandler:
    """Builds each request's entry, commits it through the writer, and renders the response."""

    def __init__(
        self, writer: SessionWriter, presence: PresenceTracker, house_rules: House
    ) -> None:
        self._presence, self._house_rules = presence, house_rules
        self._writer, self._store, self._rulebook = writer, writer.store, writer.cache.rulebook

    async def play_action(
        self,
        operation: Operation[Any, Any],
        arguments: ActionArguments,
        session: SessionInput,
        context: RequestContext,
    ) -> Json:
        """Run `operation` with `arguments` in `session`, or make a call for it. Return the payload.

        Raise `Refusal` if the request in `context` is rejected. Its code is `RULE_FAILED` if the
        rule failed after drawing a die, in which case a seed renewal has been logged.
        """
        request = _build_write_request(operation.name, arguments, session, context)
        if arguments.call:
            build_draft = partial(draft_call_entry, operation, arguments, self._presence, context)
        else:
            build_draft = partial(draft_action_entry, operation, arguments, context)
        view, entry = await self._writer.commit_entry(request, context, build_draft)
        if entry.claims["operation"] == RENEW_SEED.name:
            raise Refusal(
                ErrorCode.RULE_FAILED,
                f"{operation.name} failed after it had rolled, which is a bug in its rule system."
                f" The roll is discarded, and entry {entry.sequence} records that.",
            )
        return view.render_payload(entry)

    async def throw_dice(self, arguments: ThrowArguments, context: RequestContext) -> Json:
        """Run a call's action. A retry returns the stored response."""
        session, call = arguments.session, arguments.input.call
        token, expected = require_token(session.id, context), session.expected_sequence
        request = WriteRequest(
            session.id, token, None, "throwDice", arguments, expected, call_sequence=call
        )
        build_draft = partial(draft_throw_entry, arguments, context)
        view, entry = await self._writer.commit_entry(request, context, build_draft)
        return view.render_throw_payload(entry)

    async def run_session_operation(
        self, operation: SessionOperation, arguments: ManagementArguments, context: RequestContext
    ) -> Json:
        """Apply the management `operation` with `arguments`, and return the response payload.

        Raise `Refusal` if the input is invalid or the caller in `context` lacks permission.
        """

        async def build_draft(view: SessionView) -> EntryDraft:
            context.consume_budget(costs.CHARACTER)
            operation_input, state = (
                _normalize_input_for_signing(arguments.input, view.record),
                view.record.state,
            )
            operation_input = _apply_house_rules_to_character(
                {**self._house_rules, **state.house}, operation_input, state
            )
            if isinstance(operation_input, RevertInput):
                state = await self._load_state_with_undo(
                    view.record, operation_input.sequence, context
                )
            if isinstance(operation_input, BaseHouseRules):
                context.consume_budget(sum(map(len, operation_input.as_input().values())))
            draft = draft_session_operation(operation, view, operation_input, state)
            context.consume_budget(costs.MARK * len(draft.changes.reveals))
            if operation.name in CHARACTER_EDITS:
                [character_id] = draft.changes.characters
                return draft._replace(previous_character=state.characters.get(character_id))
            if isinstance(arguments, NoteArguments) and arguments.secret:
                notice = f"{format_actor(view.actor)} makes a secret note."
                return EntryDraft(
                    draft.action_record, replace(draft.changes, notice=notice), view.actor
                )
            return draft

        request = _build_write_request(operation.name, arguments, arguments.session, context)
        view, entry = await self._writer.commit_entry(request, context, build_draft)
        payload = view.render_payload(entry)
        if operation.name == INVITE_PLAYER.name:
            player = Player(**payload["outcome"]["player"])
            payload["token"] = tokens.derive_player_token(request.token, player)
        return payload

    async def _load_state_with_undo(
        self, record: SessionRecord, sequence: int, context: RequestContext
    ) -> SessionState:
        check_revertible(record.state, sequence)
        context.consume_budget(costs.STORE_ROUND_TRIP)
        if not (stored := await self._store.read_entries(record.id, sequence, 1, 0)):
            raise build_session_not_found_error()
        entry = record.deserialize_entry(stored[0])
        context.consume_budget(entry.size // costs.ENTRY_BYTES_PER_UNIT)
        operation = entry.claims["operation"]
        if operation in CHARACTER_EDITS:
            return replace(record.state, recent={sequence: _build_character_undo(entry)})
        if (action := self._rulebook.actions.get(operation)) is None:
            return record.state
        action_input = fill_missing_fields(action.input, entry.claims["input"])
        undo = ActionUndo.from_action(
            action.input, action_input, entry.claims["outcome"], entry.is_sealed
        )
        context.consume_budget(costs.CHARACTER * len(undo.state_changes))
        return replace(record.state, recent={sequence: undo})

    async def open_session(self, opening: OpenSessionInput, context: RequestContext) -> Json:
        """Create the session that `opening` describes, and return it with its tokens and receipt.

        A retry with the same owner token returns the stored result. Raise `Refusal` if that token
        belongs to an ended or different session, or if the caller in `context` is over a quota.
        """
        context.consume_budget(costs.OPEN_SESSION + costs.CHARACTER * len(opening.characters))
        if context.anonymous_client:
            context.anonymous_client.count_opened_session()
        owner_token = opening.owner_token or tokens.generate_owner_token()
        opening = opening.replace(owner_token=None)  # Keep it out of receipts and the store.
        operation_input = apply_house_rules(
            opening.replace(metadata=None), self._house_rules, "input"
        )
        view = SessionView(
            SessionRecord.create_empty_record(self._rulebook, owner_token, opening), OWNER
        )
        session_id = view.record.id
        draft = draft_session_operation(
            get_session_operations(self._rulebook)[OPEN_SESSION.name], view, operation_input
        )
        request = WriteRequest(session_id, owner_token, None, OPEN_SESSION.name, opening)
        attempt = WriteAttempt(self._writer, request, context)
        async with store_timeout(), attempt.session_lock:
            while not (snapshot := await self._store.load_session(session_id, OPEN_REQUEST_KEY)):
                await attempt.append_entry(view, draft, OPEN_REQUEST_KEY)

        field_path = ("input", "ownerToken")
        if snapshot.head_id == DELETED_HEAD_ID or (
            snapshot.is_intact and not snapshot.request_entry
        ):
            message = "The session of this ownerToken has ended. Open one with a new token."
            raise Refusal(ErrorCode.SESSION_CLOSED, message, *field_path)
        record = SessionRecord.deserialize_and_charge(self._rulebook, session_id, snapshot, context)
        if record.find_actor(owner_token) != OWNER:
            message = "This ownerToken was replaced with rotateToken. Use the new one."
            raise Refusal(ErrorCode.FORBIDDEN, message, *field_path)
        entry = record.deserialize_entry(snapshot.request_entry or b"")
        context.consume_budget(entry.size // costs.ENTRY_BYTES_PER_UNIT)
        if entry.fingerprint != request.fingerprint:
            message = "This ownerToken opened a session with other arguments. Use a new token."
            raise Refusal(ErrorCode.REQUEST_ID_REUSED, message, *field_path)
        context.opened_session_tokens[session_id] = owner_token
        view = SessionView(record, OWNER)
        return {
            "session": view.render_session(),
            "ownerToken": owner_token,
            "viewerToken": record.filter_current_token(tokens.derive_viewer_token(owner_token)),
            "receipt": view.render_payload(entry)["receipt"],
            "errors": [],
        }


def _build_write_request(
    operation: str,
    arguments: ActionArguments | ManagementArguments,
    session: SessionInput,
    context: RequestContext,
) -> WriteRequest:
    token, expected = require_token(session.id, context), session.expected_sequence
    return WriteRequest(session.id, token, arguments.request_id, operation, arguments, expected)


def _build_character_undo(entry: Entry) -> CharacterUndo:
    if entry.previous_character is None:
        raise invalid(
            f"Entry {entry.sequence} has no previous character to restore: it added one, or an"
            " earlier release wrote it. Use removeCharacter, correctCharacter or setCharacter.",
            "input",
            "sequence",
        )
    correction = (
        entry.claims["input"] if entry.claims["operation"] == CORRECT_CHARACTER.name else None
    )
    after = entry.characters[0] if entry.characters else None
    return CharacterUndo.build(entry.previous_character, after, correction)


def _normalize_input_for_signing(operation_input: Model, record: SessionRecord) -> Model:
    """Return `operation_input` as it will be signed, after checks that verifiers do not repeat."""
    if (
        isinstance(operation_input, InvitationInput)
        and operation_input.faces
        and not record.config.allow_faces
    ):
        message = "faces requires a session that was opened with allowFaces. Omit faces."
        raise invalid(message, "input", "faces")
    if isinstance(operation_input, KeyInput):
        record.check_no_fixed_seed("session")
        if not is_valid_public_key(operation_input.public_key):
            message = (
                "publicKey is not a valid Ed25519 public key: expected the 32-byte public key of a"
                " new key pair, in base64url."
            )
            raise invalid(message, "input", "publicKey")
    if (
        isinstance(operation_input, BaseCharacter)
        and "hidden" not in operation_input.model_fields_set
    ):
        return operation_input.replace(hidden=record.state.is_hidden(operation_input.id))
    return operation_input


def _apply_house_rules_to_character(
    house_rules: House, operation_input: Model, state: SessionState
) -> Model:
    """Return `operation_input` with `house_rules` applied to the states that it changes."""
    if (
        isinstance(operation_input, BaseCorrection)
        and operation_input.character in state.characters
    ):
        stored = state.characters[operation_input.character]
        changes = add_house_rule_fields_to_correction(
            house_rules, state.rulebook, stored, operation_input.as_input()
        )
        return validate(type(operation_input), changes, "input")
    if not isinstance(operation_input, BaseCharacter):
        return operation_input
    stored, submitted = state.characters.get(operation_input.id, {}), operation_input.as_output()
    updated_states = {
        to_snake(role): apply_house_rules(
            getattr(operation_input, to_snake(role)), house_rules, "input", role
        )
        for role in state.rulebook.states
        if submitted[role] and submitted[role] != stored.get(role)
    }
    return operation_input.model_copy(update=updated_states)
