"""The public clients and sessions, blocking and asyncio, which run the same `Steps`."""

import asyncio
import threading
import time
from collections.abc import AsyncGenerator, AsyncIterator, Generator, Iterable, Iterator, Mapping
from typing import Any, Self, Unpack

import httpx

from rollproof import Action, Model, Refusal, Verification
from rollproof_client.api import ClientOptions, DiceOption, check_client_options, create_api_client
from rollproof_client.session import SessionCore, SessionView, join_session, open_session
from rollproof_client.subscription import Subscription
from rollproof_client.transport import is_event_stream, run_steps, run_steps_async
from rollproof_client.verification import Entry, Played


class Client:
    """A thread-safe, blocking client for the server at `url`. Use `with`, or call `close`.

    Any method that sends a request may raise `Refusal`, `Unanswered` or `ProofError`.
    """

    def __init__(
        self, url: str, *, http: httpx.Client | None = None, **options: Unpack[ClientOptions]
    ) -> None:
        """Create a client. Pass `http` for a proxy or custom certificates; the client closes it."""
        check_client_options(options)
        self._http = http or httpx.Client(limits=httpx.Limits(max_keepalive_connections=20))
        self._api = create_api_client(url, self._http, time.sleep, **options)

    def play[OutcomeT: Model](
        self, action: Action[OutcomeT], *, dice: DiceOption = None, request_id: str | None = None
    ) -> Played[OutcomeT]:
        """Run the stateless `action`, and return its verified result.

        `dice` is `{"seed": ...}` or `{"faces": [...]}`, if the server is not to roll. `request_id`
        is random by default.
        """
        return run_steps(self._api.play_action(action, dice, request_id))

    def ask(self, question: str, /, **fields: Any) -> Any:
        """Return the result of the query `question`, such as "castOdds", for the input `fields`."""
        return run_steps(self._api.run_query(question, fields))

    def call(self, operation: str, token: str | None = None, /, **arguments: Any) -> Any:
        """Send any other `operation` with `token` and `arguments`; return its unverified JSON."""
        return run_steps(self._api.call_operation(operation, arguments, token))

    def settle(self) -> list[Played[Any] | Refusal]:
        """Resend the pending stateless actions, and return the result or `Refusal` of each."""
        return run_steps(self._api.retry_stateless_pending())

    def open(self, *, owner_token: str | None = None, **fields: Any) -> Session:
        """Open a session with the `fields` of `openSession`, and return it.

        The same `owner_token` opens the same session. `metadata` may be a dictionary.
        """
        return Session(run_steps(open_session(self._api, fields, owner_token)), self._http)

    def join(self, session_id: str, token: str) -> Session:
        """Return the session `session_id`, as the owner, player or viewer whose `token` this is."""
        return Session(run_steps(join_session(self._api, session_id, token)), self._http)

    def close(self) -> None:
        """Close the HTTP connections."""
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()


class Session(SessionView):
    """A session, as `Client.open` or `Client.join` returns it."""

    def __init__(self, core: SessionCore, http: httpx.Client) -> None:
        super().__init__(core)
        self._http, self._write_lock = http, threading.Lock()

    def play[OutcomeT: Model](
        self,
        action: type[Action[OutcomeT]] | Action[OutcomeT],
        /,
        *,
        dice: DiceOption = None,
        secret: bool = False,
        request_id: str | None = None,
        expected_sequence: int | None = None,
        call: Mapping[str, Any] | None = None,
        **fields: Any,
    ) -> Entry[OutcomeT | None]:
        """Run `action` on the stored states, and return its entry.

        An example is `play(CastInput, character="mira", cost=3)`. `dice` and `request_id` are as
        for `client.play`, and `secret` seals the entry. The request is rejected if
        `expected_sequence` is not the last entry's. With `call={"thrower": NAME}`, the owner opens
        a call instead.
        """
        options = {"secret": secret, "expected_sequence": expected_sequence, "call": call}
        with self._write_lock:
            return run_steps(self._core.play_action(action, fields, dice, request_id, **options))

    def manage(
        self,
        operation: str,
        /,
        *,
        request_id: str | None = None,
        secret: bool = False,
        **fields: Any,
    ) -> Entry[Any]:
        """Run the management `operation` with the input `fields`, and return its entry.

        An example is `manage("removeCharacter", character="goblin")`. `request_id` and `secret` are
        as for `play`.
        """
        with self._write_lock:
            return run_steps(
                self._core.run_management_operation(operation, fields, request_id, secret)
            )

    def throw(self, call: int) -> Entry[Any]:
        """Throw the call whose sequence is `call`, and return the resulting entry.

        `follow` and `refresh` automatically throw the calls without `ask`.
        """
        return run_steps(self._core.signer.throw_call(call))

    def wait_for(self, call: int, timeout: float = 30) -> Entry[Any]:
        """Return the entry that ends `call`, or raise `TimeoutError` after `timeout` seconds."""
        return run_steps(self._core.signer.wait_for_call(call, timeout))

    def throwers(self) -> list[tuple[str, str]]:
        """Return the name and public key of each connected player."""
        return run_steps(self._core.fetch_throwers())

    def ask(self, question: str, /, **fields: Any) -> Any:
        """Run the query `question` with the input `fields`, using this session's characters."""
        return run_steps(self._core.api.run_query(question, fields, self.id, self.token))

    def settle(self) -> list[Entry[Any] | Refusal]:
        """Resend this actor's pending requests, and return the entry or `Refusal` of each."""
        with self._write_lock:
            return run_steps(self._core.retry_pending())

    def refresh(self) -> list[Entry[Any]]:
        """Fetch, verify and return the new entries, without a subscription."""
        return run_steps(self._core.refresh())

    def follow(self, after: int | None = None) -> Generator[Entry[Any]]:
        """Yield each entry once and in order, including your own, until the session closes.

        It starts after the sequence `after`: by default, the last entry yielded or the one at which
        you joined. -1 yields every entry.
        """
        stream = _BlockingStream(self._http)
        subscription = Subscription(self._core, stream, after)
        try:
            while entry := run_steps(subscription.read_entry()):
                yield entry
        finally:
            stream.close()

    def verify(self, holds: Iterable[str] = ()) -> Verification:
        """Verify the whole log and return the report, or raise `ProofError`.

        The log must include the entries that this object has received, and the receipts in `holds`.
        """
        return run_steps(self._core.verify_whole_log(holds))

    def delete(self) -> None:
        """Delete the session and its log."""
        run_steps(self._core.delete_session())


class _BlockingStream:
    def __init__(self, http: httpx.Client) -> None:
        self._http = http
        self._response: httpx.Response | None = None
        self._chunks: Iterator[bytes]

    def open(self, request: httpx.Request) -> httpx.Response:
        response = self._response = self._http.send(request, stream=True, follow_redirects=False)
        if not is_event_stream(response):
            response.read()
        self._chunks = response.iter_bytes()
        return response

    def read(self) -> bytes:
        return next(self._chunks, b"")

    def close(self) -> None:
        if self._response:
            self._response.close()


class AsyncClient:
    """The asyncio version of `Client`. Use `async with`, or await `close`."""

    def __init__(
        self, url: str, *, http: httpx.AsyncClient | None = None, **options: Unpack[ClientOptions]
    ) -> None:
        check_client_options(options)
        self._http = http or httpx.AsyncClient(limits=httpx.Limits(max_keepalive_connections=20))
        self._api = create_api_client(url, self._http, asyncio.sleep, **options)

    async def play[OutcomeT: Model](
        self, action: Action[OutcomeT], *, dice: DiceOption = None, request_id: str | None = None
    ) -> Played[OutcomeT]:
        """Run the stateless `action`. See `Client.play`."""
        return await run_steps_async(self._api.play_action(action, dice, request_id))

    async def ask(self, question: str, /, **fields: Any) -> Any:
        """Run the query `question`. See `Client.ask`."""
        return await run_steps_async(self._api.run_query(question, fields))

    async def call(self, operation: str, token: str | None = None, /, **arguments: Any) -> Any:
        """Send any other `operation`. See `Client.call`."""
        return await run_steps_async(self._api.call_operation(operation, arguments, token))

    async def settle(self) -> list[Played[Any] | Refusal]:
        """Resend the pending stateless actions. See `Client.settle`."""
        return await run_steps_async(self._api.retry_stateless_pending())

    async def open(self, *, owner_token: str | None = None, **fields: Any) -> AsyncSession:
        """Open a session. See `Client.open`."""
        return AsyncSession(
            await run_steps_async(open_session(self._api, fields, owner_token)), self._http
        )

    async def join(self, session_id: str, token: str) -> AsyncSession:
        """Join the session `session_id`. See `Client.join`."""
        return AsyncSession(
            await run_steps_async(join_session(self._api, session_id, token)), self._http
        )

    async def close(self) -> None:
        """Close the HTTP connections."""
        await self._http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *error: object) -> None:
        await self.close()


class AsyncSession(SessionView):
    """The asyncio version of `Session`, as `AsyncClient.open` or `AsyncClient.join` returns it."""

    def __init__(self, core: SessionCore, http: httpx.AsyncClient) -> None:
        super().__init__(core)
        self._http, self._write_lock = http, asyncio.Lock()

    async def play[OutcomeT: Model](
        self,
        action: type[Action[OutcomeT]] | Action[OutcomeT],
        /,
        *,
        dice: DiceOption = None,
        secret: bool = False,
        request_id: str | None = None,
        expected_sequence: int | None = None,
        call: Mapping[str, Any] | None = None,
        **fields: Any,
    ) -> Entry[OutcomeT | None]:
        """Run `action` on the stored states. See `Session.play`."""
        options = {"secret": secret, "expected_sequence": expected_sequence, "call": call}
        async with self._write_lock:
            return await run_steps_async(
                self._core.play_action(action, fields, dice, request_id, **options)
            )

    async def manage(
        self,
        operation: str,
        /,
        *,
        request_id: str | None = None,
        secret: bool = False,
        **fields: Any,
    ) -> Entry[Any]:
        """Run the management `operation`. See `Session.manage`."""
        async with self._write_lock:
            return await run_steps_async(
                self._core.run_management_operation(operation, fields, request_id, secret)
            )

    async def throw(self, call: int) -> Entry[Any]:
        """Throw `call`. See `Session.throw`."""
        return await run_steps_async(self._core.signer.throw_call(call))

    async def wait_for(self, call: int, timeout: float = 30) -> Entry[Any]:
        """Return the entry that ends `call`. See `Session.wait_for`."""
        return await run_steps_async(self._core.signer.wait_for_call(call, timeout))

    async def throwers(self) -> list[tuple[str, str]]:
        """Return the name and public key of each connected player."""
        return await run_steps_async(self._core.fetch_throwers())

    async def ask(self, question: str, /, **fields: Any) -> Any:
        """Run the query `question`. See `Session.ask`."""
        return await run_steps_async(
            self._core.api.run_query(question, fields, self.id, self.token)
        )

    async def settle(self) -> list[Entry[Any] | Refusal]:
        """Resend this actor's pending requests. See `Session.settle`."""
        async with self._write_lock:
            return await run_steps_async(self._core.retry_pending())

    async def refresh(self) -> list[Entry[Any]]:
        """Fetch, verify and return the new entries, without a subscription."""
        return await run_steps_async(self._core.refresh())

    async def follow(self, after: int | None = None) -> AsyncGenerator[Entry[Any]]:
        """Yield each entry after the sequence `after`. See `Session.follow`."""
        stream = _AsyncStream(self._http)
        subscription = Subscription(self._core, stream, after)
        try:
            while entry := await run_steps_async(subscription.read_entry()):
                yield entry
        finally:
            await stream.close()

    async def verify(self, holds: Iterable[str] = ()) -> Verification:
        """Verify the whole log. See `Session.verify`."""
        return await run_steps_async(self._core.verify_whole_log(holds))

    async def delete(self) -> None:
        """Delete the session and its log."""
        await run_steps_async(self._core.delete_session())


class _AsyncStream:
    def __init__(self, http: httpx.AsyncClient) -> None:
        self._http = http
        self._response: httpx.Response | None = None
        self._chunks: AsyncIterator[bytes]

    async def open(self, request: httpx.Request) -> httpx.Response:
        response = self._response = await self._http.send(
            request, stream=True, follow_redirects=False
        )
        if not is_event_stream(response):
            await response.aread()
        self._chunks = response.aiter_bytes()
        return response

    async def read(self) -> bytes:
        return await anext(self._chunks, b"")

    async def close(self) -> None:
        if self._response:
            await self._response.aclose()
