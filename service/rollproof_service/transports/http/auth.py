"""Authenticates a request: checks its origin, its API key and the rate limit."""

from collections.abc import Mapping
from hashlib import sha256

from starlette.types import Scope

from rollproof.core.errors import ErrorCode, Refusal
from rollproof_service.request_context import RequestContext
from rollproof_service.settings import Settings
from rollproof_service.transports.http.exchange import HttpExchange
from rollproof_service.transports.http.origins import is_origin_allowed
from rollproof_service.transports.http.quotas import AnonymousClients, RateLimiter


def _hash_secret(secret: str) -> bytes:
    # Keys are looked up by digest, so timing does not reveal how much of a guess is correct.
    return sha256(secret.encode(errors="replace")).digest()


class Authenticator:
    """Applies the access rules in `settings`. `address_secret` is the key for hashing addresses."""

    def __init__(self, settings: Settings, address_secret: str) -> None:
        self._api_key_names = {
            _hash_secret(key.get_secret_value()): name for name, key in settings.api_keys
        }
        self._admin_key_names = {
            _hash_secret(key.get_secret_value()): name for name, key in settings.admin_keys
        }
        self._rate_limiter = RateLimiter(settings.rate_limit) if settings.rate_limit else None
        self._origins = settings.cors_origins
        self._anonymous_clients = AnonymousClients(settings, address_secret)

    def allows_origin(self, headers: Mapping[bytes, bytes]) -> bool:
        """Return True if the Origin in the request's `headers` may call the API."""
        return is_origin_allowed(self._origins, headers)

    def authenticate_request(self, exchange: HttpExchange) -> RequestContext:
        """Return the context for `exchange`.

        Raise `Refusal` for a forbidden origin, or as `authenticate` does.
        """
        if (origin := exchange.get_header(b"origin")) and not self.allows_origin(exchange.headers):
            message = "The request's Origin is not allowed. Add it to ROLLPROOF_CORS_ORIGINS."
            raise Refusal(ErrorCode.FORBIDDEN, message)
        key = exchange.get_header(b"x-api-key")
        authorization = exchange.get_header(b"authorization")
        return self.authenticate(exchange.scope, key, authorization, origin)

    def authenticate(
        self, scope: Scope, api_key: str, authorization: str, origin: str = ""
    ) -> RequestContext:
        """Return the context for a client, and count the request against its rate limit.

        `scope` supplies the client's address. `api_key`, `authorization` and `origin` are header
        values, empty if absent. Raise `Refusal` if the rate limit is exceeded, or if the API key is
        invalid, or required and missing.
        """
        key = api_key.strip() if self._api_key_names or self._admin_key_names else ""
        digest = _hash_secret(key) if key else b""
        key_name = self._admin_key_names.get(digest) or self._api_key_names.get(digest, "")
        if self._rate_limiter:
            # A request with an invalid key counts against its address.
            address = (scope.get("client") or ("",))[0]
            self._rate_limiter.count_request(
                ("key", key_name) if key_name else ("address", address)
            )
        if not key_name and (key or self._api_key_names):
            invalid_message = "The X-API-Key header does not match any of the server's API keys."
            missing_message = "This server requires one of its API keys. Send the header X-API-Key."
            raise Refusal(ErrorCode.UNAUTHENTICATED, invalid_message if key else missing_message)
        scheme, _, token = authorization.strip().partition(" ")
        return RequestContext(
            key_name,
            token.strip() if scheme.lower() == "bearer" else None,
            is_admin=digest in self._admin_key_names,
            anonymous_client=None
            if key_name
            else self._anonymous_clients.identify_client(scope, origin),
        )
