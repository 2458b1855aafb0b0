"""Reading a session on behalf of an actor: its state, a page of its log, or the full export."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing

from rollproof.core.models import Json, Model
from rollproof_service import costs, limits
from rollproof_service.request_context import RequestContext
from rollproof_service.schemas.actions import SessionInput
from rollproof_service.schemas.sessions import PageArguments
from rollproof_service.sessions.cache import SessionCache
from rollproof_service.sessions.entries import Entry
from rollproof_service.sessions.presence import PresenceTracker
from rollproof_service.sessions.record import (
    SessionRecord,
    build_session_not_found_error,
    require_token,
)
from rollproof_service.sessions.views import SessionView
from rollproof_service.stores.protocol import Store, store_timeout

ENTRIES_PER_BATCH = 100
CHUNK_BYTES = 64 * 1024


class SessionReader:
    """The handlers for session queries. Each authenticates the caller and charges its cost."""

    def __init__(self, store: Store, cache: SessionCache, presence: PresenceTracker) -> None:
        self._store, self._cache, self._presence = store, cache, presence

    async def load_view(
        self, session_id: str, context: RequestContext, includes_characters: bool = True
    ) -> SessionView:
        """Return `session_id` as the token in `context` may see it, or raise `Refusal`.

        If `includes_characters` is false, the session's size is charged only on a cache miss, and
        GraphQL aliases do not multiply it.
        """
        token = require_token(session_id, context)
        context.consume_budget(costs.STORE_ROUND_TRIP)
        async with store_timeout():
            record, _, was_parsed = await self._cache.load_session(session_id)
        if includes_characters:
            context.consume_budget(costs.SESSION_WEIGHT * record.weight)
        elif was_parsed:
            context.deduct_cost(costs.SESSION_WEIGHT * record.weight)
        return SessionView(record, record.authenticate_token(token))

    async def get_session(self, session_id: str, context: RequestContext) -> Json:
        """Get a session's characters and log head, with any of its tokens."""
        view = await self.load_view(session_id, context)
        record = view.record
        cost = record.get_visible_state_cost(view.actor, record.state.characters)
        context.consume_budget(min(cost, costs.MAX_SESSION_STATES), context.state_copies)
        return view.render_session()

    async def get_tokens(self, session_id: str, context: RequestContext) -> Json:
        """Get the viewer and player tokens. Owner only; adds no entry."""
        return (await self.load_view(session_id, context)).render_tokens(
            require_token(session_id, context)
        )

    async def list_throwers(self, session_id: str, context: RequestContext) -> list[Json]:
        """List the connected players, each with a key that can throw a call."""
        view = await self.load_view(session_id, context, includes_characters=False)
        context.consume_budget(costs.STORE_ROUND_TRIP + costs.NAME * len(view.record.state.keys))
        async with store_timeout():
            throwers = await self._presence.list_connected_throwers(view.record)
        return [{"name": name, "key": key} for name, key in throwers]

    async def fill_character_states(
        self, model: type[Model], action: Model, session: SessionInput, context: RequestContext
    ) -> Model:
        """Return `action`, a `model`, with the stored states from `session`, for an odds query.

        Raise `Refusal` if the caller in `context` may not read those states.
        """
        view, action_input = await self.load_view(session.id, context), action.as_input()
        view.record.check_expected_sequence(session.expected_sequence)
        view.check_odds_allowed(model, action_input)
        return view.record.state.build_action(model, action_input)

    async def get_entry_page(self, page: PageArguments, context: RequestContext) -> list[Json]:
        """Get a page of a session's log, oldest first."""
        view = await self.load_view(page.id, context, includes_characters=False)
        if page.start > view.record.state.sequence:
            return []
        count, remaining_bytes = _compute_page_limits(page.first, view.record, context)
        context.consume_budget(costs.ENTRY)
        rendered: list[Json] = []
        async with aclosing(
            self._iter_entries(view, page.start, count, remaining_bytes)
        ) as entries:
            async for entry_view, entry in entries:
                remaining_bytes -= (entry_size := entry_view.get_visible_size(entry))
                if remaining_bytes < 0 and rendered:
                    break
                # Capped like a session's states, so that the largest entry fits exactly once.
                size_cost = min(entry_size // costs.ENTRY_BYTES_PER_UNIT, costs.MAX_SESSION_STATES)
                context.consume_budget(costs.ENTRY * bool(rendered) + size_cost)
                rendered.append(entry_view.render_entry(entry))
        return rendered

    async def export_log(self, session_id: str, context: RequestContext) -> AsyncIterator[bytes]:
        """Return the log of `session_id` in chunks, one receipt per line, up to its current head.

        Raise `Refusal` if `context` has no valid token.
        """
        return self._iter_log_chunks(await self.load_view(session_id, context))

    async def _iter_log_chunks(self, view: SessionView) -> AsyncIterator[bytes]:
        lines = bytearray()
        count = view.record.state.sequence + 1
        async for entry_view, entry in self._iter_entries(view, 0, count, limits.PAGE_BYTES // 4):
            lines += f"{entry_view.get_visible_token(entry)}\n".encode()
            if len(lines) >= CHUNK_BYTES:
                yield bytes(lines)
                lines.clear()
        if lines:
            yield bytes(lines)

    async def _iter_entries(
        self, view: SessionView, start: int, count: int, max_bytes: int
    ) -> AsyncGenerator[tuple[SessionView, Entry]]:
        """Yield up to `count` entries from `start` with their views, reading `max_bytes` at a time.

        Batch boundaries depend on the size of sealed data, so they must not be visible to the
        reader.
        """
        end = min(start + count, view.record.state.sequence + 1)
        while start < end:
            stored = await self.load_stored_entries(
                view.record, start, min(end - start, ENTRIES_PER_BATCH), max_bytes
            )
            entries = [*map(view.record.deserialize_entry, stored)]
            entry_view = await self.load_reveals(view, entries)
            for entry in entries:
                yield entry_view, entry
            start += len(entries)
            await asyncio.sleep(0)

    async def load_reveals(self, view: SessionView, entries: list[Entry]) -> SessionView:
        """Return `view` with the reveal status of `entries` loaded from the store."""
        async with store_timeout():
            return await view.load_reveals(self._store, entries)

    async def load_stored_entries(
        self, record: SessionRecord, start: int, count: int, max_bytes: int
    ) -> list[bytes]:
        """Return up to `count` serialized entries from `start`, in about `max_bytes`.

        The result has at least one entry, and none after the head of `record`, against which the
        reader was authenticated. Raise `Refusal` if the store has none.
        """
        count = min(count, record.state.sequence + 1 - start)
        async with store_timeout():
            stored = await self._store.read_entries(record.id, start, count, max_bytes)
        if not stored:
            raise build_session_not_found_error()
        return stored


def _compute_page_limits(
    requested_count: int, record: SessionRecord, context: RequestContext
) -> tuple[int, int]:
    """Return a page's maximum entry count and bytes, leaving some budget for later operations."""
    reload_cost = costs.SESSION_WEIGHT * record.weight
    units = max(context.remaining_budget - reload_cost, 0) * 3 // 4 // context.cost_multiplier
    count = max(min(requested_count, units * 2 // 5 // costs.ENTRY), 1)
    size = max(units - count * costs.ENTRY, 0) * costs.ENTRY_BYTES_PER_UNIT
    return count, min(size, limits.PAGE_BYTES)
