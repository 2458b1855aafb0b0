"""Session administration by an owner token or an admin key: list, delete, rotate a token."""

import asyncio

from rollproof.core.errors import ErrorCode, Refusal, invalid
from rollproof.core.models import Json
from rollproof.sessions.management import ROTATE_TOKEN
from rollproof.sessions.management_models import Rotation, TokenRole
from rollproof.sessions.state import OWNER, VIEWER
from rollproof_service import costs
from rollproof_service.request_context import RequestContext
from rollproof_service.schemas.actions import SessionInput
from rollproof_service.schemas.sessions import ListArguments, RotationArguments
from rollproof_service.sessions import tokens
from rollproof_service.sessions.entries import format_rfc_3339
from rollproof_service.sessions.entry_drafts import EntryDraft, draft_session_operation
from rollproof_service.sessions.record import (
    SessionRecord,
    build_metadata_tag,
    build_session_not_found_error,
    check_session_id,
    find_actor_in_snapshot,
    require_readable_snapshot,
    require_token,
)
from rollproof_service.sessions.views import SessionView
from rollproof_service.sessions.write_request import WriteRequest
from rollproof_service.sessions.writer import SessionWriter
from rollproof_service.stores.protocol import DELETED_HEAD_ID, SessionInfo, store_timeout

MAX_CONCURRENT_LOADS = 10


class SessionAdmin:
    """The handlers for `sessions`, `deleteSession` and `rotateToken`."""

    def __init__(self, writer: SessionWriter, server_secret: str) -> None:
        self._writer, self._store, self._server_secret = writer, writer.store, server_secret
        self._rulebook = writer.cache.rulebook

    async def list_sessions(self, page: ListArguments, context: RequestContext) -> list[Json]:
        """List the sessions opened under an admin key's name, ordered by id."""
        if not context.is_admin:
            code = ErrorCode.FORBIDDEN if context.key_name else ErrorCode.UNAUTHENTICATED
            raise Refusal(code, "Listing sessions requires an admin key in the X-API-Key header.")
        context.consume_budget(costs.STORE_ROUND_TRIP)
        rows: list[Json] = []
        after, item = page.after or "", page.metadata
        tag = build_metadata_tag(item.key, item.value) if item else ""
        while len(rows) < page.first and (context.remaining_budget or not rows):
            count = min(MAX_CONCURRENT_LOADS, page.first - len(rows))
            async with store_timeout():
                session_infos = await self._store.list_owner_sessions(
                    context.key_name, after, count, tag
                )
                batch_rows = await asyncio.gather(
                    *(
                        self._build_listing_row(session_info, tag, context)
                        for session_info in session_infos
                    )
                )
            rows += filter(None, batch_rows)
            if len(session_infos) < count:
                break
            after = session_infos[-1].id
        return rows

    async def _build_listing_row(
        self, session_info: SessionInfo, tag: str, context: RequestContext
    ) -> Json | None:
        snapshot = await self._store.load_session(session_info.id)
        if snapshot is None or snapshot.head_id == DELETED_HEAD_ID:
            return None
        if tag and tag not in snapshot.fields:  # An earlier session with this id had it.
            return None
        row = {
            "id": session_info.id,
            "lastActivity": format_rfc_3339(session_info.last_write_time or 0),
            "metadata": [],
        }
        if not snapshot.is_intact:  # A damaged session is listed, so that it can be deleted.
            return row | {
                "name": None,
                "sequence": max(session_info.entry_count - 1, 0),
                "closed": True,
            }
        record = SessionRecord.deserialize(self._rulebook, session_info.id, snapshot)
        context.deduct_cost(
            (costs.STORE_ROUND_TRIP + costs.SESSION_WEIGHT * record.weight)
            * context.cost_multiplier
        )
        return row | {
            "name": record.config.name,
            "sequence": record.state.sequence,
            "closed": record.state.closed,
            "metadata": [
                {"key": key, "value": value} for key, value in record.config.metadata.items()
            ],
        }

    async def delete_session(self, session: SessionInput, context: RequestContext) -> Json:
        """Delete a session and its log. Issued receipts still verify."""
        token = await self._get_token_unless_admin(session.id, context)
        context.consume_budget(costs.STORE_ROUND_TRIP)
        next_unsaved_sequence = 0
        while True:
            async with store_timeout():
                snapshot = await self._store.load_session(session.id)
            if snapshot and not snapshot.is_intact:
                if token and find_actor_in_snapshot(snapshot, token) != OWNER:
                    require_readable_snapshot(snapshot)
                head_id = snapshot.head_id
            else:
                record = SessionRecord.deserialize_and_charge(
                    self._rulebook, session.id, snapshot, context
                )
                actor = record.authenticate_token(token) if token else OWNER
                record.state.check_operation_allowed(actor, "deleteSession")
                record.check_expected_sequence(session.expected_sequence)
                head_id = record.head_id
                if self._writer.webhook_dispatcher:
                    await self._writer.webhook_dispatcher.save_pending_events(
                        record, next_unsaved_sequence
                    )
                    next_unsaved_sequence = record.state.sequence + 1
            async with store_timeout():
                if await self._store.delete_session(session.id, head_id):
                    self._writer.cache.cached_records.pop(session.id, None)
                    return {"deleted": session.id, "errors": []}

    async def rotate_token(self, arguments: RotationArguments, context: RequestContext) -> Json:
        """Replace the token of `arguments.input.role`, and return the payload with the new tokens.

        Raise `Refusal` if the caller in `context` is neither the owner nor an admin, or if the
        requested owner token was used before.
        """
        session, role = arguments.session, arguments.input.role
        requested_token = arguments.input.owner_token
        token = await self._get_token_unless_admin(session.id, context)
        owner_token = None
        if role is TokenRole.OWNER:
            owner_token = requested_token or tokens.generate_owner_token()
        request_key = ""
        if requested_token:
            request_key = tokens.hash_token(f"rotation:{requested_token}")[:32]
        request = WriteRequest(
            session.id,
            token,
            arguments.request_id,
            ROTATE_TOKEN.name,
            arguments,
            session.expected_sequence,
            implicit_request_key=request_key,
            new_owner_token=requested_token,
        )

        async def build_draft(view: SessionView) -> EntryDraft:
            record = view.record
            if requested_token and (
                record.filter_current_token(requested_token)
                or tokens.derive_session_id(requested_token) == record.id
            ):
                message = "This session has already used this ownerToken. Generate a new one."
                raise invalid(message, "input", "ownerToken")
            if owner_token:
                hashes = tokens.build_initial_token_hashes(owner_token)
            else:
                viewer_token = tokens.derive_rotated_viewer_token(
                    self._server_secret, record.head_id
                )
                hashes = {**record.token_hashes, VIEWER: tokens.hash_token(viewer_token)}
            draft = draft_session_operation(
                ROTATE_TOKEN, view, Rotation(role=role, by_admin=not token)
            )
            return draft._replace(token_hashes=hashes)

        view, entry = await self._writer.commit_entry(request, context, build_draft)
        if owner_token:
            viewer_token = tokens.derive_viewer_token(owner_token)
        else:
            previous = entry.claims["session"]["previous"]
            viewer_token = tokens.derive_rotated_viewer_token(self._server_secret, previous)
        return view.render_payload(entry) | {
            "token": view.record.filter_current_token(owner_token or viewer_token),
            "viewerToken": view.record.filter_current_token(viewer_token),
        }

    async def _get_token_unless_admin(self, session_id: str, context: RequestContext) -> str:
        """Return the caller's token, or "" if it has only the admin key that opened the session."""
        if context.token or session_id in context.opened_session_tokens or not context.is_admin:
            return require_token(session_id, context)
        check_session_id(session_id)
        context.consume_budget(costs.STORE_ROUND_TRIP)
        async with store_timeout():
            session_info = await self._store.get_session_info(session_id)
        if session_info is None or session_info.owner != context.key_name:
            raise build_session_not_found_error()
        return ""
