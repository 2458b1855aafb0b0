"""Posting an event to the operator's URL, signed as Standard Webhooks specifies."""

import asyncio
import sys
import time
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import mktime_tz, parsedate_tz
from typing import Self
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import aiohttp
from standardwebhooks import Webhook

from rollproof_service import limits, metrics
from rollproof_service.webhooks.dispatcher import DeliveryFailure

CONNECT_TIMEOUT_SECONDS = 10
MAX_RESPONSE_BYTES = 4_096
RESPONSE_BODY_TIMEOUT_SECONDS = 0.05

_CONNECT_ERRORS = (
    aiohttp.ClientConnectorError,
    aiohttp.ConnectionTimeoutError,
    aiohttp.ClientHttpProxyError,
)


class WebhookSender:
    """The HTTP client. It uses aiohttp, since a request with httpx costs more than an action."""

    def __init__(self, url: str, secrets: str) -> None:
        """Send to `url`, with one signature for each of the space-separated `secrets`."""
        self._url, self._signers = url, [*map(Webhook, secrets.split())]
        _raise_open_file_limit(limits.WEBHOOKS_AT_ONCE)
        self._http_session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=limits.WEBHOOKS_AT_ONCE),
            timeout=aiohttp.ClientTimeout(limits.WEBHOOK_SECONDS, CONNECT_TIMEOUT_SECONDS),
            headers={"content-type": "application/json", "user-agent": "Rollproof"},
            cookie_jar=aiohttp.DummyCookieJar(),
            auto_decompress=False,
            # trust_env would read the environment and .netrc in a thread for every request.
            proxy=_find_proxy(url),
        )

    async def send_event(self, event_id: str, body: bytes) -> DeliveryFailure | None:
        """Send `body` with the `webhook-id` `event_id`. Return None for a 2xx status."""
        now = datetime.now(UTC)
        signatures = [signer.sign(event_id, now, body) for signer in self._signers]
        headers = {
            "webhook-id": event_id,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": " ".join(signatures),
        }
        failure = None
        try:
            request = self._http_session.post(
                self._url, data=body, headers=headers, allow_redirects=False
            )
            async with request as response:
                # Only the status counts. Reading the body lets the connection be reused.
                if not response.content.is_eof():
                    with suppress(aiohttp.ClientError, TimeoutError):
                        async with asyncio.timeout(RESPONSE_BODY_TIMEOUT_SECONDS):
                            await response.content.read(MAX_RESPONSE_BYTES)
            if not 200 <= (status := response.status) < 300:
                retry_after = parse_retry_after(response.headers.get("retry-after", ""))
                failure = DeliveryFailure(f"HTTP {status}", True, status, retry_after)
        except (aiohttp.ClientError, TimeoutError) as error:
            failure = DeliveryFailure(type(error).__name__, not isinstance(error, _CONNECT_ERRORS))
        metrics.count_webhook(delivered=failure is None)
        return failure

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *error: object) -> None:
        await self._http_session.close()


def parse_retry_after(header: str) -> float | None:
    """Return the delay in a `Retry-After` `header` of seconds or an HTTP date, or None if invalid.

    The result is from 0 to `WEBHOOK_RETRY_AFTER_SECONDS`.
    """
    try:
        date = parsedate_tz(header)
        seconds = mktime_tz(date) - time.time() if date else float(header)
    except ValueError, OverflowError:
        return None
    return min(max(0, seconds), limits.WEBHOOK_RETRY_AFTER_SECONDS)


def _find_proxy(url: str) -> str | None:
    """Return the proxy that HTTP_PROXY, HTTPS_PROXY and NO_PROXY select for `url`."""
    parts = urlsplit(url)
    proxy = getproxies().get(parts.scheme)
    if not proxy or proxy_bypass(parts.netloc.rpartition("@")[2]):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def _raise_open_file_limit(count: int) -> None:
    """Add `count` to the soft limit, often 1,024, so that webhooks take no socket from the API."""
    if sys.platform != "win32":
        import resource

        soft_limit, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
        with suppress(ValueError, OverflowError):  # The system may have a lower limit of its own.
            resource.setrlimit(
                resource.RLIMIT_NOFILE, (min(soft_limit + count, hard_limit), hard_limit)
            )
