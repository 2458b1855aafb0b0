"""A language model's connection to one session, with one token."""

import hmac
import random
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any, NamedTuple
from urllib.parse import urlencode

import httpx

from rollproof.core.character_slots import find_character_slots
from rollproof.core.errors import Refusal
from rollproof.core.models import Json
from rollproof.core.rule_system import Operation
from rollproof.receipts.signing import encode_base64url
from rollproof.registry.rulebook import installed
from rollproof.sessions.management import REFUSE_CALL
from rollproof.sessions.state import OWNER
from rollproof_client import AsyncClient, AsyncSession, Entry, Unanswered
from rollproof_service.mcp.results import diff_states, format_rolls
from rollproof_service.session_url import SessionUrl

RETRY_TIMEOUT_SECONDS = 15
THROW_TIMEOUT_SECONDS = 5


class SessionConnection(NamedTuple):
    """A server's URL, its client, and the joined session."""

    url: str
    client: AsyncClient
    session: AsyncSession


async def connect_to_session(
    session_url: SessionUrl, http: httpx.AsyncClient, api_key: str | None, secret: bytes
) -> SessionConnection:
    """Join the session of `session_url` over `http`, with `api_key`. Raises the client's errors.

    The signing key is derived from `secret`, so that a restart registers no new key.
    """
    key = encode_base64url(
        hmac.digest(secret, f"{session_url.session_id} {session_url.token}".encode(), "sha256")
    ).decode()
    client = AsyncClient(
        session_url.url, http=http, api_key=api_key, signing_key=key, patience=RETRY_TIMEOUT_SECONDS
    )
    return SessionConnection(
        session_url.url.rstrip("/"),
        client,
        await client.join(session_url.session_id, session_url.token),
    )


class AgentSession:
    """What tools act on. `connect_next`, if given, opens a closed session's successor."""

    def __init__(
        self,
        connection: SessionConnection,
        connect_next: Callable[[], Awaitable[SessionConnection]] | None = None,
    ) -> None:
        self.connection, self.connect_next = connection, connect_next
        self.rulebook = installed()

    @property
    def session(self) -> AsyncSession:
        """The current session."""
        return self.connection.session

    @property
    def is_owner(self) -> bool:
        """Whether the token is the owner's."""
        return self.session.actor == OWNER

    @property
    def is_player(self) -> bool:
        """Whether the token is a player's."""
        return self.session.actor in self.session.players

    def build_link(self, page: str, token: str) -> str:
        """Return the URL that opens `page` for this session with `token`."""
        fragment = urlencode({"table": self.session.id, "token": token})
        return f"{self.connection.url}/{page}#{fragment}"

    async def run_query(self, name: str, **arguments: Any) -> Any:
        """Return the unverified response of the session query `name` to `arguments`."""
        session = self.session
        return await self.connection.client.call(name, session.token, id=session.id, **arguments)

    def dump_characters(self) -> Json:
        """Return each character as JSON, by id."""
        return {key: character.as_input() for key, character in self.session.characters.items()}

    def format_entry(self, entry: Entry[Any]) -> Json:
        """Return the tool result for `entry`: its sequence number, summary and dice."""
        result: Json = {"entry": entry.sequence, "summary": entry.summary}
        if entry.rolls:
            result["rolls"] = format_rolls(entry.receipt, self.rulebook)
        if entry.answers is not None:
            result["thrownBy"] = entry.actor
        if entry.call:
            result["waitsFor"] = entry.call.thrower
        if entry.token:
            result["join"] = self.build_link("", entry.token)
        return result

    async def await_and_format_write(self, write: Awaitable[Entry[Any]]) -> Json:
        """Await `write`, and return its formatted entry with the characters' changes."""
        before = self.dump_characters()
        result = self.format_entry(await write)
        if changes := diff_states(before, self.dump_characters()):
            result["changed"] = changes
        return result

    async def play_action(
        self, operation: Operation[Any, Any], action: Any, secret: bool, asked_player: str | None
    ) -> Entry[Any]:
        """Play `action`, an input of `operation`, and seal it if `secret`.

        The owner's roll is thrown by `asked_player`, or else by a connected player. Returns the
        roll's entry, or the call's if the throw is still pending. Raises the client's errors.
        """
        if asked_player:
            call = {"thrower": asked_player, "ask": True}
            return await self.session.play(action, secret=secret, call=call)
        thrower = await self._choose_thrower(operation, action) if self.is_owner else None
        entry = await self.session.play(action, secret=secret, call=thrower)
        if thrower:
            # The call is logged, so an error here would make the model send it a second time.
            with suppress(TimeoutError, Unanswered, Refusal):
                entry = await self.session.wait_for(entry.sequence, THROW_TIMEOUT_SECONDS)
        if entry.operation == REFUSE_CALL.name and (reason := entry.outcome):
            raise Refusal(reason.code, reason.message)
        return entry

    async def _choose_thrower(self, operation: Operation[Any, Any], action: Any) -> Json | None:
        """Prefer a player with no pending throw, and then one whose character takes part."""
        character_ids = {
            slot.character for slot in find_character_slots(operation.input, action.as_input())
        }
        busy_keys = {call.key for call in self.session.calls.values() if not call.ask}

        def rank_thrower(thrower: tuple[str, str]) -> tuple[bool, bool, float]:
            player = self.session.players.get(thrower[0])
            takes_part = bool(player and character_ids.intersection(player.characters))
            return thrower[1] not in busy_keys, takes_part, random.random()

        chosen = max(await self.session.throwers(), key=rank_thrower, default=None)
        return chosen and {"thrower": chosen[0], "key": chosen[1]}
