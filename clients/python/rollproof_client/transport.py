"""HTTP requests with retries, shared by the blocking client and the asyncio client.

The client's logic is written once, as generators (`Steps`) that use `yield` where a coroutine would
use `await`. With blocking I/O the yielded value is already the result. With asyncio it is an
awaitable.
"""

import random
import re
import time
from collections.abc import Callable, Generator
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Any, Protocol

import httpx

from rollproof import Refusal
from rollproof.core.models import Json
from rollproof_client.errors import Blocked, Unanswered, parse_refusal

BACKOFF_BASE_SECONDS = 0.1
MAX_BACKOFF_SECONDS = 5.0

type Steps[T] = Generator[Any, Any, T]


def is_event_stream(response: httpx.Response) -> bool:
    """Return whether `response` is a successful stream of server-sent events."""
    content_type = response.headers.get("Content-Type", "")
    return response.is_success and content_type.startswith("text/event-stream")


class ResponseStream(Protocol):
    """A streamed response. With asyncio, each method returns an awaitable."""

    def open(self, request: httpx.Request) -> Any:
        """Send `request` and return the response. Any body but an event stream is read."""

    def read(self) -> Any:
        """Return the next chunk, or empty bytes at the end."""

    def close(self) -> Any:
        """Close the response, if one is open."""


def run_steps[T](steps: Steps[T]) -> T:
    """Run `steps`, which use blocking I/O, and return their result."""
    result = None
    try:
        while True:
            result = steps.send(result)
    except StopIteration as stop:
        return stop.value  # type: ignore[no-any-return]


async def run_steps_async[T](steps: Steps[T]) -> T:
    """Await each value that `steps` yields, and return their result."""
    try:
        step = next(steps)
        while True:
            try:
                result = await step
            except BaseException as error:
                step = steps.throw(error)
            else:
                step = steps.send(result)
    except StopIteration as stop:
        return stop.value  # type: ignore[no-any-return]


def is_retryable(response: httpx.Response) -> bool:
    """Return whether the status code of `response` is 408, 429 or 5xx."""
    return response.status_code in (408, 429) or response.is_server_error


def _parse_retry_after(header: str) -> float:
    """Return the delay in seconds, or 0 if `header` is neither a number nor a date."""
    if header.isdecimal():
        return int(header)
    with suppress(ValueError):
        return parsedate_to_datetime(header).timestamp() - time.time()
    return 0


def get_retry_delay(failure_count: int, response: httpx.Response | None = None) -> float:
    """Return the seconds to wait after `failure_count` failed attempts.

    That is the `Retry-After` of `response`, or else exponential backoff with jitter.
    """
    if response and (delay := _parse_retry_after(response.headers.get("Retry-After", ""))) > 0:
        return delay
    max_delay: float = min(BACKOFF_BASE_SECONDS * 2 ** min(failure_count, 16), MAX_BACKOFF_SECONDS)
    return max_delay * (0.5 + random.random() / 2)


def _parse_error_response(response: httpx.Response) -> Refusal | None:
    with suppress(ValueError, LookupError, TypeError):
        return parse_refusal(response.json()["errors"])
    return None


def _strip_credentials(url: httpx.URL) -> httpx.URL:
    """Return `url` without its user name and password, for an error message."""
    return url.copy_with(userinfo=b"")


def build_blocked_error(response: httpx.Response) -> Blocked:
    """Return the error for a `response` that is a redirect or is not from Rollproof.

    A redirect is never followed, since that could drop or leak the body or the token.
    """
    url = _strip_credentials(response.request.url)
    if response.has_redirect_location:
        target = url.join(response.headers["Location"])
        return Blocked(
            f"{url} redirects to {target}. If the server has moved, use its new address."
        )
    return Blocked(
        f"{url} returned HTTP {response.status_code}, with a body that is not Rollproof's."
        " Check the URL, and any proxy in front of the server."
    )


@dataclass
class DeliveryState:
    """Whether an attempt may have been executed although its response was not received."""

    may_have_executed: bool = False


@dataclass
class Transport:
    """Sends requests to `url`. `timeout` applies per attempt, and `retry_timeout` in total."""

    url: str
    http: httpx.Client | httpx.AsyncClient
    sleep: Callable[[float], Any]
    api_key: str | None
    timeout: float
    retry_timeout: float

    def build_request(
        self, path: str, body: Json | None, token: str | None = None
    ) -> httpx.Request:
        """Return a POST of `body` to `path`, or a GET if it is None, with the bearer `token`.

        Raises `ValueError` if `token` or the API key is not printable ASCII.
        """
        headers = {"X-API-Key": self.api_key.strip()} if self.api_key else {}
        if token:
            headers["Authorization"] = f"Bearer {token.strip()}"
        if not all(value.isascii() and value.isprintable() for value in headers.values()):
            raise ValueError(
                "token and api_key must each be one line of printable ASCII. Copy them again."
            )
        method = "GET" if body is None else "POST"
        return self.http.build_request(
            method, self.url + path, json=body, headers=headers, timeout=self.timeout
        )

    def build_operation_request(
        self, operation: str, body: Json, token: str | None = None
    ) -> httpx.Request:
        """Return the REST request for the camelCase `operation`, with `body` and `token`."""
        return self.build_request("/v1/" + re.sub("(?=[A-Z])", "-", operation).lower(), body, token)

    def post_operation(
        self,
        operation: str,
        body: Json,
        token: str | None = None,
        delivery: DeliveryState | None = None,
    ) -> Steps[Any]:
        """Post `body` to `operation` with `token`, and return the response's JSON.

        The request must be idempotent. See `send_with_retries` for `delivery` and the errors.
        """
        return self.send_with_retries(
            self.build_operation_request(operation, body, token), httpx.Response.json, delivery
        )

    def send_with_retries(
        self,
        request: httpx.Request,
        parse_response: Callable[[httpx.Response], Any],
        delivery: DeliveryState | None = None,
    ) -> Steps[Any]:
        """Send `request` until it succeeds, and return the result of `parse_response`.

        `delivery` records whether a failed attempt may have been executed. Raises `Refusal` for a
        rejection, `Blocked` for a response that is not from Rollproof, and `Unanswered` when
        `retry_timeout` expires.
        """
        delivery = delivery or DeliveryState()
        deadline = time.monotonic() + self.retry_timeout
        failure_count = 0
        while True:
            response, rate_limit_error = None, None
            try:
                response = yield self.http.send(request, follow_redirects=False)
                if response.is_success:
                    return parse_response(response)
            except (httpx.RequestError, ValueError) as error:
                cause = f"{type(error).__name__}: {error}"
            else:
                cause, refusal = f"HTTP {response.status_code}", _parse_error_response(response)
                if not is_retryable(response):
                    raise refusal or build_blocked_error(response)
                cause += f" ({refusal})" if refusal else ""
                rate_limit_error = refusal if response.status_code == 429 else None
            delivery.may_have_executed |= rate_limit_error is None
            failure_count += 1
            delay = get_retry_delay(failure_count, response)
            if time.monotonic() + delay > deadline:
                if rate_limit_error and not delivery.may_have_executed:
                    raise rate_limit_error
                raise Unanswered(
                    f"No valid response from {_strip_credentials(request.url)}."
                    f" The last attempt failed with {cause}."
                )
            yield self.sleep(delay)
