"""Rate limits, and the per-address quotas of anonymous clients, which have no API key."""

import hmac
import math
import time
from collections.abc import Hashable
from dataclasses import dataclass
from functools import lru_cache, partial
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

from cachetools import TTLCache
from starlette.types import Scope

from rollproof.core.errors import ErrorCode
from rollproof_service import limits
from rollproof_service.request_context import ANONYMOUS_PREFIX, AnonymousClient
from rollproof_service.settings import Settings, parse_rate
from rollproof_service.transports.http.exchange import HttpError
from rollproof_service.transports.http.origins import is_local_origin


@dataclass(slots=True)
class _RateLimitWindow:
    end_time: float
    request_count: int = 0


class RateLimiter:
    """A fixed-window limiter. `rate` is such as "30/hour", and `name` appears in its error."""

    def __init__(self, rate: str, name: str = "rate limit") -> None:
        self._max_requests, seconds = parse_rate(rate)
        self._name = f"{name} of {rate}"
        self._windows: TTLCache[Hashable, _RateLimitWindow] = TTLCache(
            limits.RATE_LIMITED_CALLERS, seconds
        )

    def count_request(self, client_id: Hashable) -> None:
        """Count one request by `client_id`. Raise a 429 `HttpError` if that exceeds the rate."""
        try:
            window = self._windows[client_id]
        except KeyError:
            window = self._windows[client_id] = _RateLimitWindow(
                time.monotonic() + self._windows.ttl
            )
        window.request_count += 1
        if window.request_count > self._max_requests:
            retry_after = max(math.ceil(window.end_time - time.monotonic()), 1)
            message = f"Over the {self._name}. Retry in {retry_after} s."
            raise HttpError(429, message, ErrorCode.RATE_LIMITED, {"retry-after": str(retry_after)})


OPENINGS_PER_SESSION = 10
"""The hourly limit on opening sessions, as a multiple of the session quota.

It is needed because a deleted session leaves a tombstone in the store.
"""
LOCAL_NAME = f"{ANONYMOUS_PREFIX}local"


class AnonymousClients:
    """Maps addresses to quotas. `secret` is the HMAC key with which addresses are hashed."""

    def __init__(self, settings: Settings, secret: str) -> None:
        self._settings, self._secret = settings, secret.encode()
        self._opening_limiter = _create_open_session_limiter(settings.max_sessions_per_address)
        self._cross_site_client = self._create_client(LOCAL_NAME)
        max_local_sessions = max(settings.max_sessions // 2, settings.max_sessions_per_address)
        self._local_client = self._cross_site_client._replace(
            max_sessions=max_local_sessions,
            max_log_bytes=max(settings.max_log_bytes_without_key, settings.max_bytes_per_address),
            count_opened_session=partial(
                _create_open_session_limiter(max_local_sessions).count_request, LOCAL_NAME
            ),
        )
        self._get_cached_client = lru_cache(maxsize=4_096)(self._build_client)

    def identify_client(self, scope: Scope, origin: str) -> AnonymousClient:
        """Return the quotas for the request `scope`, whose Origin header is `origin`.

        A proxy on this machine is indistinguishable from a local program, so local clients have the
        byte quota of one address. They may open more sessions, unless `origin` is a remote site.
        """
        client_address, server_address = (
            (scope.get("client") or ("",))[0],
            (scope.get("server") or ("",))[0],
        )
        client, is_loopback = self._get_cached_client(client_address)
        if not (is_loopback or client_address in (server_address, "")):
            return client
        return (
            self._local_client
            if not origin or is_local_origin(origin, server_address)
            else self._cross_site_client
        )

    def _build_client(self, client_address: str) -> tuple[AnonymousClient, bool]:
        address = _parse_address(client_address)
        # One IPv6 subscriber can use any address of a /64.
        network = (
            ip_network((address, 64), strict=False) if type(address) is IPv6Address else address
        )
        message = f"rollproof/1/address:{network or client_address}".encode()
        # Hashed, so that no address is stored.
        digest = hmac.digest(self._secret, message, "sha256")
        client = self._create_client(ANONYMOUS_PREFIX + digest[:6].hex())
        return client, bool(address and address.is_loopback)

    def _create_client(self, name: str) -> AnonymousClient:
        settings = self._settings
        return AnonymousClient(
            name,
            settings.max_sessions_per_address,
            settings.max_log_bytes_without_key,
            settings.max_bytes_per_address,
            partial(self._opening_limiter.count_request, name),
        )


def _create_open_session_limiter(max_sessions: int) -> RateLimiter:
    rate = f"{max(max_sessions, 1) * OPENINGS_PER_SESSION}/hour"
    return RateLimiter(rate, "limit on opening sessions without an API key")


def _parse_address(text: str) -> IPv4Address | IPv6Address | None:
    try:
        address = ip_address(text)
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address
