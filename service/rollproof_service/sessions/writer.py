"""Appending each entry exactly once and in order, despite concurrent workers and retries."""

import asyncio
import os
import time
from collections.abc import Awaitable, Callable, Iterator
from typing import Protocol
from weakref import WeakValueDictionary

from rollproof.core.errors import ErrorCode, Refusal, over_limit
from rollproof.core.models import Json
from rollproof.dice.sources import compute_commitment
from rollproof.receipts.sealing import SALT_BYTES, sign_sealed_receipt
from rollproof.receipts.signing import SigningKey
from rollproof.sessions.management import (
    CLOSE_SESSION,
    INVITE_PLAYER,
    REGISTER_KEY,
    RENEW_SEED,
    REVOKE_PLAYER,
    ROTATE_TOKEN,
)
from rollproof.sessions.management_models import Renewal, RenewalCause
from rollproof.sessions.state import HOST
from rollproof_service import costs, limits, receipt_builder
from rollproof_service.request_context import RequestContext, yield_to_event_loop
from rollproof_service.sessions.cache import SessionCache
from rollproof_service.sessions.entries import Entry
from rollproof_service.sessions.entry_drafts import EntryDraft, draft_seed_renewal
from rollproof_service.sessions.quota import ByteQuota
from rollproof_service.sessions.record import SessionRecord, build_session_not_found_error
from rollproof_service.sessions.views import SessionView
from rollproof_service.sessions.write_request import WriteRequest
from rollproof_service.stores.protocol import (
    AppendRequest,
    AppendResult,
    Snapshot,
    StoreUnavailableError,
    store_timeout,
)

MAX_BACKOFF_SECONDS = 0.05
MIN_APPEND_SECONDS = 0.3
"""A request with less time left than this fails before it draws dice, not after."""

URGENT_OPERATIONS = (REVOKE_PLAYER.name, ROTATE_TOKEN.name, CLOSE_SESSION.name)
"""Withdrawing access must succeed even if the log or the store is full."""
REVOKING_OPERATIONS = (REVOKE_PLAYER.name, ROTATE_TOKEN.name, RENEW_SEED.name)
"""Operations after which the session id stays reserved, since reopening it could revive a token.

A seed renewal counts, since the lost entry may have been a revocation.
"""

ROTATION_SPARE_DIVISOR = 8
"""Rotations may exceed an address's byte quota by 1/8 of it."""


class EventDispatcher(Protocol):
    """What the writer needs of the webhook dispatcher."""

    def request_poll(self) -> None:
        """Poll the outbox now, because an entry was appended."""

    async def save_pending_events(self, record: SessionRecord, start: int) -> None:
        """Keep the undelivered events of `record`, from sequence `start`, past its deletion."""


class _SessionLock(asyncio.Lock):
    """Serializes this worker's writes to one session."""

    not_before = 0.0
    """The monotonic time until which writes wait, so that a competing worker can append."""


class SessionWriter:
    """Commits entries, and holds the locks, cache and quota that a worker's requests share."""

    def __init__(
        self,
        cache: SessionCache,
        signing_key: SigningKey,
        webhook_dispatcher: EventDispatcher | None,
    ) -> None:
        self.cache, self.store = cache, cache.store
        self.signing_key, self.webhook_dispatcher = signing_key, webhook_dispatcher
        self.session_locks: WeakValueDictionary[str, _SessionLock] = WeakValueDictionary()
        self.quota = ByteQuota(self.store)

    async def commit_entry(
        self,
        request: WriteRequest,
        context: RequestContext,
        build_draft: Callable[[SessionView], Awaitable[EntryDraft]],
    ) -> tuple[SessionView, Entry]:
        """Return the updated view and the entry of `request`, which on a retry is the stored one.

        `build_draft` is called again whenever another entry is appended first. The cost is charged
        to `context`. Raise `Refusal` if the request is rejected or the store is unavailable.
        """
        attempt = WriteAttempt(self, request, context)
        async with store_timeout(), attempt.session_lock:
            while True:
                view, snapshot = await attempt.load_session()
                if snapshot.request_entry:
                    entry = request.validate_stored_entry(snapshot.request_entry, view, context)
                    if _entry_revokes_access(entry):
                        await self.store.confirm_replication(
                            request.session_id, entry.sequence, snapshot.request_entry
                        )
                    return await view.load_reveals(self.store, [entry]), entry
                _check_write_allowed(view, request, context)
                await attempt.check_quota(view.record)
                if context.cost_multiplier > 1:
                    # An entry repeats a state in its input and in its outcome.
                    context.consume_budget(
                        2 * _estimate_input_state_cost(view, request), context.cost_multiplier - 1
                    )
                if snapshot.possible_data_loss and view.record.next_seed:
                    await attempt.append_entry(
                        view, draft_seed_renewal(view, Renewal(cause=RenewalCause.STORE))
                    )
                elif committed := await attempt.append_entry(
                    view, await build_draft(view), attempt.request_key
                ):
                    # One copy is charged afterwards, so that any single write fits the budget.
                    context.deduct_cost(_estimate_entry_cost(*committed) * context.cost_multiplier)
                    return committed


def _entry_revokes_access(entry: Entry) -> bool:
    """Return True if losing `entry` would restore a withdrawn token, key or permission."""
    operation = entry.claims["operation"]
    if operation == INVITE_PLAYER.name:  # A second invitation replaces the permissions.
        return bool(entry.claims["outcome"]["player"]["since"] < entry.sequence)
    if operation == REGISTER_KEY.name:
        return bool(entry.claims["input"].get("replaces"))
    return operation in URGENT_OPERATIONS


def _estimate_entry_cost(view: SessionView, entry: Entry) -> int:
    return view.get_visible_size(entry) // costs.ENTRY_BYTES_PER_UNIT


def _entry_rolls_dice(record: SessionRecord, request: WriteRequest) -> bool:
    return request.call_sequence is not None or request.operation in record.state.rulebook.actions


def _estimate_input_state_cost(view: SessionView, request: WriteRequest) -> int:
    """Return the cost of the visible states that an action names, known before any die is drawn.

    A sealed call's input is secret, so its throw is charged a fixed cost instead.
    """
    record = view.record
    if not _entry_rolls_dice(record, request):
        return 0
    if request.call_sequence is None:
        action_input = request.arguments.as_input()["input"]
    else:
        call = record.state.calls.get(request.call_sequence)
        action_input = call.input if call and not call.sealed else {}
    return record.get_visible_state_cost(view.actor, set(_iter_strings(action_input)))


def _iter_strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _iter_strings(item)


def _check_write_allowed(view: SessionView, request: WriteRequest, context: RequestContext) -> None:
    record, field_path = view.record, ("session", "id")
    record.state.check_operation_allowed(view.actor, request.operation)
    if record.state.closed:
        message = "The session is closed. Its log can be read; open a new one to continue."
        raise Refusal(ErrorCode.SESSION_CLOSED, message, *field_path)
    record.check_expected_sequence(request.expected_sequence)
    max_entries, max_bytes = limits.LOG_ENTRIES, limits.LOG_BYTES
    # An urgent entry may exceed a limit, but only by a margin that cannot fill the disk.
    spare_bytes = limits.PAGE_BYTES if request.operation in URGENT_OPERATIONS else 0
    if request.operation == CLOSE_SESSION.name:
        return
    if (
        record.state.sequence + 1 >= max_entries and not spare_bytes
    ) or record.log_bytes >= max_bytes + spare_bytes:
        raise over_limit(
            f"The log has reached its limit of {max_entries:,} entries or {max_bytes:,} bytes."
            " Close the session and open another.",
            *field_path,
        )
    if (
        client := context.anonymous_client
    ) and record.log_bytes >= client.max_log_bytes + spare_bytes:
        raise over_limit(
            f"Without an API key a log can grow to {client.max_log_bytes:,} bytes. Open"
            " another session, or ask the server's operator for a key or for a higher"
            " ROLLPROOF_MAX_LOG_BYTES_WITHOUT_KEY.",
            *field_path,
        )


class WriteAttempt:
    """One request's write. Use it while holding `session_lock`, within `store_timeout`."""

    def __init__(
        self, writer: SessionWriter, request: WriteRequest, context: RequestContext
    ) -> None:
        self._writer, self._request, self._context = writer, request, context
        if (lock := writer.session_locks.get(request.session_id)) is None:
            lock = writer.session_locks[request.session_id] = _SessionLock()
        self.session_lock = lock
        context.consume_budget(costs.STORE_ROUND_TRIP)
        self._initial_budget = context.remaining_budget
        self._start_time = time.monotonic()
        self._latest_start_time = self._start_time + limits.STORE_SECONDS - MIN_APPEND_SECONDS
        self.request_key = ""
        """The idempotency key of the request's entry, once its actor is known."""
        self._owner = (
            context.anonymous_client.name if context.anonymous_client else context.key_name
        )
        """Who opened the session. It is the caller until `check_quota` has looked it up."""

    async def check_quota(self, record: SessionRecord) -> None:
        """Raise `Refusal` if an anonymous client may not add to the session `record`.

        The check precedes the dice, so the entry that crosses the quota is still stored.
        """
        quota, operation = self._writer.quota, self._request.operation
        if not (anonymous_client := self._context.anonymous_client):
            return
        if record.head_id:
            self._owner = await quota.get_owner(record.id)
        # Closings and revocations are bounded by the sessions and players that already exist.
        if operation not in (CLOSE_SESSION.name, REVOKE_PLAYER.name):
            spare_bytes = (
                anonymous_client.total_bytes
                // ROTATION_SPARE_DIVISOR
                * (operation == ROTATE_TOKEN.name)
            )
            await quota.check_usage(self._owner, anonymous_client.total_bytes, spare_bytes)

    async def load_session(self) -> tuple[SessionView, Snapshot]:
        """Return the current view, and a snapshot with the request's entry if one is stored.

        This round trip precedes any dice. Running the rule first, on the cached record, would let a
        caller time a rejection and so learn the next roll without leaving an entry. Raise `Refusal`
        if the token is invalid or too little time is left.
        """
        if (delay := self.session_lock.not_before - time.monotonic()) > 0:
            await asyncio.sleep(delay)
        cache, request, context = self._writer.cache, self._request, self._context
        cached = cache.cached_records.get(request.session_id)
        actor = cached and request.find_actor(cached)
        while True:
            self._start_time = time.monotonic()
            # Only the last attempt is charged, since a conflict is not the caller's fault.
            context.remaining_budget = self._initial_budget
            self.request_key = request.compute_request_key(actor) if actor else ""
            record, snapshot, was_parsed = await cache.load_session(
                request.session_id, self.request_key
            )
            if was_parsed:
                context.consume_budget(costs.SESSION_WEIGHT * record.weight)
            assumed_actor = actor
            if record is not cached:
                cached, actor = record, request.find_actor(record)
            if actor is None:
                raise build_session_not_found_error()
            if actor == assumed_actor or not request.compute_request_key(actor):
                break
        if not snapshot.request_entry and time.monotonic() > self._latest_start_time:
            raise StoreUnavailableError
        return SessionView(record, actor), snapshot

    async def append_entry(
        self, view: SessionView, draft: EntryDraft, request_key: str = ""
    ) -> tuple[SessionView, Entry] | None:
        """Sign `draft`, append it to `view` under `request_key`, and return the new view and entry.

        Return None if another worker appended first, in which case the entry is discarded unseen.
        Raise `Refusal` if a quota or the budget is exceeded.
        """
        before, operation = view.record, draft.action_record.operation
        context, store, is_opening = self._context, self._writer.store, not before.head_id
        if is_opening:
            await self.check_quota(before)
        await yield_to_event_loop()
        entry, after = self._sign_entry(view, draft, is_retryable=bool(request_key))
        if is_opening:  # `open_session` charges this after the append, too late to reject.
            cost = _estimate_entry_cost(view, entry) + costs.SESSION_WEIGHT * after.weight
            context.check_budget(cost * context.cost_multiplier)
        elif context.cost_multiplier > 1 and not _entry_rolls_dice(before, self._request):
            context.check_budget(_estimate_entry_cost(view, entry) * (context.cost_multiplier - 1))
        fields = after.serialize_changed_fields(before, draft.changes, entry.serialized_characters)
        after = after.update_state_costs(fields)
        stored = entry.serialize(compress=store.is_in_memory)
        await yield_to_event_loop()
        anonymous_client, dispatcher = context.anonymous_client, self._writer.webhook_dispatcher
        append_result = await store.append_entry(
            AppendRequest(
                before.id,
                before.head_id,
                after.head_id,
                after.state.sequence,
                stored,
                request_key,
                fields,
                draft.changes.reveals,
                owner=self._owner,
                max_owner_sessions=anonymous_client.max_sessions if anonymous_client else None,
                # A session without secret seeds has nothing to renew.
                renews_seed=operation == RENEW_SEED.name or not before.next_seed,
                is_urgent=self._request.operation in URGENT_OPERATIONS,
                reserves_id=operation in REVOKING_OPERATIONS,
                has_webhook_event=dispatcher is not None,
            )
        )
        if append_result in (AppendResult.STORE_FULL, AppendResult.OWNER_FULL):
            raise _build_quota_error(append_result, self._context)
        if append_result is AppendResult.CONFLICT:
            return None
        if append_result is AppendResult.STORED_CONTENDED:
            # A busy worker would win every race. Leave the loser time to load and to append.
            now = time.monotonic()
            self.session_lock.not_before = now + min(
                0.002 + 3 * (now - self._start_time), MAX_BACKOFF_SECONDS
            )
        self._writer.cache.cached_records[after.id] = after
        if is_opening:
            self._writer.quota.set_owner(after.id, self._owner)
        self._writer.quota.add_usage(self._owner, after.log_bytes - before.log_bytes)
        if dispatcher:
            dispatcher.request_poll()
        if _entry_revokes_access(entry):
            await store.confirm_replication(after.id, entry.sequence, stored)
        return SessionView(after, view.actor), entry

    def _sign_entry(
        self, view: SessionView, draft: EntryDraft, is_retryable: bool
    ) -> tuple[Entry, SessionRecord]:
        """Return the signed entry for `draft`, and the session record after it."""
        record, request = view.record, self._request
        action_record, changes = draft.action_record, draft.changes
        state, seed = record.state.apply_changes(changes), record.generate_seed()
        is_renewal = action_record.operation == RENEW_SEED.name
        session_claim: Json = {"id": record.id, "sequence": state.sequence}
        if record.head_id:
            session_claim["previous"] = record.head_id
        if seed:
            session_claim["nextCommitment"] = compute_commitment(seed)
        session_claim["actor"] = HOST if is_renewal else view.actor
        pending_seeds = record.pending_seeds.apply_reseeds(changes, state)
        commitments = {
            seed_key: pending_seeds.get_commitment(seed_key) for seed_key in changes.reseeds
        }
        request_id = None if is_renewal else request.request_id
        claims = receipt_builder.build_claims(action_record, request_id, session_claim, commitments)
        if changes.notice:
            token = sign_sealed_receipt(
                self._writer.signing_key, claims, os.urandom(SALT_BYTES), state, changes
            )
        else:
            token = self._writer.signing_key.sign(claims)

        changed = [*filter(None, changes.characters.values())]
        fingerprint = request.fingerprint if is_retryable else ""
        entry = Entry(
            state.rulebook,
            token,
            action_record.summary,
            changed,
            fingerprint,
            draft.unsealing_player,
            draft.previous_character,
        )
        entry.claims = claims | {"outcome": action_record.outcome, "notice": changes.notice}
        return entry, SessionRecord(
            record.id,
            record.config,
            state,
            draft.token_hashes or record.compute_token_hashes(changes, request.token),
            entry.id,
            record.log_bytes + entry.quota_size,
            seed,
            record.reveal_state.apply_changes(changes),
            record.compute_blocked_operations(changes, draft.blocked_operation),
            pending_seeds.record_call_receipt_id(entry.id, state),
            state_costs=record.state_costs,
        )


def _build_quota_error(append_result: AppendResult, context: RequestContext) -> Refusal:
    if append_result is AppendResult.STORE_FULL:
        subject, setting = "The server", "MAX_SESSIONS"
    elif context.anonymous_client:
        subject, setting = "Your address", "MAX_SESSIONS_PER_ADDRESS"
    else:
        subject, setting = "This API key", "MAX_SESSIONS_PER_KEY"
    return over_limit(
        f"{subject} holds as many sessions as ROLLPROOF_{setting} allows."
        " Delete one, or ask the server's operator for more."
    )
