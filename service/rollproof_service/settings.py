"""The service's settings, each from an environment variable."""

import re
from pathlib import Path
from typing import Annotated
from urllib.parse import urlsplit

from platformdirs import user_data_path
from pydantic import Field, HttpUrl, SecretStr, ValidationError, ValidationInfo, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from rollproof.core.text import quote

PREFIX = "ROLLPROOF_"
MIN_SECRET_LENGTH = 32

_ORIGIN = re.compile(r"\*|[a-z][a-z0-9+.-]*://([a-z0-9._-]+|\[[0-9a-f:]+\])(:[0-9]{1,5})?")
_DEFAULT_PORT = re.compile("^(http://.*):80$|^(https://.*):443$")
_BASE64 = "[A-Za-z0-9+/]"
_WEBHOOK_SECRET = re.compile(f"(whsec_)?({_BASE64}{{4}}){{8,21}}({_BASE64}{{2,3}}={{0,2}})?")
_SCALAR_ERROR_TYPES = {"int_parsing", "bool_parsing", "greater_than_equal", "less_than_equal"}

_DAY = 24 * 60 * 60
_SECONDS_BY_UNIT = {"second": 1, "minute": 60, "hour": 3600, "day": _DAY}
_SECONDS_BY_UNIT |= {"month": 30 * _DAY, "year": 360 * _DAY}
_RATE = re.compile(
    rf"\s*([1-9]\d*)\s*(?:/|per)\s*([1-9]\d*)?\s*({'|'.join(_SECONDS_BY_UNIT)})s?\s*"
)


def parse_rate(rate: str) -> tuple[int, int]:
    """Parse `rate`, such as "100/second", into a request count and a window in seconds.

    Raises `ValueError` if it has another form.
    """
    if not (match := _RATE.fullmatch(rate.lower())):
        raise ValueError("expected one rate, such as 100/second or 5000/hour")
    return int(match[1]), int(match[2] or 1) * _SECONDS_BY_UNIT[match[3]]


class SettingError(Exception):
    """An invalid setting. The message names the variable, and never a secret value."""

    def __init__(self, setting: str, problem: object) -> None:
        super().__init__(f"{PREFIX}{setting.upper()}: {problem}")


def _split_list(text: str) -> list[str]:
    return text.replace(",", " ").split()


class Settings(BaseSettings):
    """The server's configuration. Each field is read from `ROLLPROOF_` and its name."""

    model_config = SettingsConfigDict(env_prefix=PREFIX, env_ignore_empty=True, frozen=True)

    data_dir: Path = Field(default_factory=lambda: user_data_path("rollproof", appauthor=False))
    """Holds the keys and, without Redis, the sessions. The default is the user's data directory."""
    keys_dir: Path | None = None
    """The keys directory, if not the data directory. Redis needs it, or the key and secret."""
    signing_key: SecretStr | None = None
    """An Ed25519 private key in PEM, overriding the stored one. `\\n` may be a line break."""
    signing_key_file: Path | None = None
    """The same key, from a file. Set only one of the two."""
    dice_secret: Annotated[SecretStr, Field(min_length=MIN_SECRET_LENGTH)] | None = None
    """At least 32 random characters, overriding the stored dice secret."""
    retired_keys_file: Path | None = None
    """A JWKS file of additional public keys to serve and trust."""
    redis_url: SecretStr | None = None
    """`redis://:PASSWORD@HOST:6379`, `rediss://` for TLS, or `unix://`. Without it, SQLite."""
    redis_cluster: bool = False
    """Whether the URL names a node of a Redis Cluster."""
    redis_accept_loss: bool = False
    """Start on a Redis that has no append-only file. One that may evict is still rejected."""
    api_keys: Annotated[tuple[tuple[str, SecretStr], ...], NoDecode] = ()
    """Comma-separated `name:secret` pairs. If set, every API request needs one.

    Clients send a secret as `X-API-Key`. To rotate one, list the old and the new under one name for
    a while, because the dice of stateless requests depend on the name.
    """
    admin_keys: Annotated[tuple[tuple[str, SecretStr], ...], NoDecode] = ()
    """`name:secret` pairs that manage the sessions of their name. Keep them out of browsers."""
    rate_limit: str | None = None
    """A rate such as `100/second`, per worker, for each API key name or else each address."""
    max_sessions: Annotated[int, Field(ge=0)] = 10_000
    """The maximum number of sessions in the store, closed ones included."""
    max_sessions_per_key: Annotated[int, Field(ge=0)] | None = None
    """The maximum number of sessions for one API key name."""
    max_sessions_per_address: Annotated[int, Field(ge=0)] = 100
    """The maximum sessions of one anonymous address. It may open ten times as many an hour."""
    max_log_bytes_without_key: Annotated[int, Field(ge=1)] = 32 * 1024 * 1024
    """The size to which an anonymous client may grow a log. The default is about 20,000 entries."""
    max_bytes_per_address: Annotated[int, Field(ge=1)] = 256 * 1024 * 1024
    """The total size of the logs that one address, localhost included, may hold without a key."""
    session_idle_seconds: Annotated[int, Field(ge=1, le=10**9)] | None = None
    """Delete a session this long after its last entry. A change applies from its next entry."""
    cors_origins: Annotated[tuple[str, ...], NoDecode] = ("*",)
    """The comma-separated origins whose pages may call the API. Any other origin gets 403."""
    webhook_url: SecretStr | None = None
    """Where to post each new entry of every session. See [webhooks](../how-to/webhooks.md)."""
    webhook_secret: Annotated[SecretStr | None, Field(validate_default=True)] = None
    """The secret that signs webhooks: `whsec_` and 24 to 64 random bytes in base64.

    To rotate it, list the old and the new for a while, separated by a comma or a space.
    """
    access_log: bool = False
    """Log a line for each API request over HTTP."""

    @property
    def keys_directory(self) -> Path | None:
        """The keys directory. With Redis it has no default, since replicas share no disk."""
        return self.keys_dir or (None if self.redis_url else self.data_dir)

    @property
    def has_configured_key(self) -> bool:
        """Whether a setting supplies the signing key."""
        return bool(self.signing_key or self.signing_key_file)

    @field_validator("api_keys", "admin_keys", mode="before")
    @classmethod
    def _parse_key_pairs(cls, keys: object) -> object:
        if not isinstance(keys, str):
            return keys
        pairs = [pair.partition(":")[::2] for pair in _split_list(keys)]
        if not pairs or not all(name and secret for name, secret in pairs):
            raise ValueError("expected comma-separated name:secret pairs")
        if len({secret for _, secret in pairs}) < len(pairs):
            raise ValueError("expected a different secret for each key")
        return pairs

    @field_validator("admin_keys")
    @classmethod
    def _check_admin_keys_distinct(
        cls, keys: tuple[tuple[str, SecretStr], ...], info: ValidationInfo
    ) -> object:
        if {key for _, key in keys} & {key for _, key in info.data.get("api_keys", ())}:
            raise ValueError(
                f"use other secrets than those in {PREFIX}API_KEYS, which reach browsers"
            )
        return keys

    @field_validator("cors_origins", mode="before")
    @classmethod
    def _normalize_origins(cls, origins: str | tuple[str, ...]) -> list[str]:
        items = _split_list(origins) if isinstance(origins, str) else origins
        # Browsers send an origin in lower case, without a trailing slash or a default port.
        normalized = [
            _DEFAULT_PORT.sub(r"\1\2", origin.lower().removesuffix("/")) for origin in items
        ]
        if not all(map(_ORIGIN.fullmatch, normalized)):
            raise ValueError("expected * or origins like https://vtt.example, with no path")
        return normalized

    @field_validator("rate_limit")
    @classmethod
    def _validate_rate_limit(cls, rate: str | None) -> str | None:
        if rate is not None:
            parse_rate(rate)
        return rate

    @field_validator("webhook_url")
    @classmethod
    def _validate_webhook_url(cls, url: SecretStr | None) -> SecretStr | None:
        try:
            return url and SecretStr(str(HttpUrl(url.get_secret_value())))
        except ValidationError:
            raise ValueError("use a URL like https://backend.example/rollproof") from None

    @field_validator("webhook_secret")
    @classmethod
    def _validate_webhook_secret(
        cls, secret: SecretStr | None, info: ValidationInfo
    ) -> SecretStr | None:
        if secret and not info.data.get("webhook_url"):
            raise ValueError(f"set {PREFIX}WEBHOOK_URL too, or unset this")
        secrets = _split_list(secret.get_secret_value()) if secret else []
        is_valid = secrets and all(map(_WEBHOOK_SECRET.fullmatch, secrets))
        if info.data.get("webhook_url") and not is_valid:
            raise ValueError('use what this prints: echo "whsec_$(openssl rand -base64 32)"')
        return secret and SecretStr(" ".join(secrets))

    @field_validator("redis_url")
    @classmethod
    def _validate_redis_url(cls, url: SecretStr | None) -> SecretStr | None:
        try:
            parts = urlsplit(url.get_secret_value() if url else "redis://")
            is_valid = parts.scheme in ("redis", "rediss", "unix") and parts.port != 0
        except ValueError:
            is_valid = False
        if not is_valid:
            raise ValueError("use a URL like redis://:password@host:6379, rediss:// or unix://")
        return url


def read_settings() -> Settings:
    """Return the settings from the environment, or raise `SettingError` for an invalid one."""
    try:
        settings = Settings()
    except ValidationError as error:
        first_error = error.errors()[0]
        setting = str(first_error["loc"][0])
        problem = first_error["msg"].removeprefix("Value error, ")
        # Only rates, integers and booleans are echoed. Any other value may hold a secret.
        if setting == "rate_limit" or first_error["type"] in _SCALAR_ERROR_TYPES:
            problem += f", got {quote(str(first_error['input']))}"
        raise SettingError(setting, problem) from None
    if settings.redis_cluster and not settings.redis_url:
        raise SettingError("redis_cluster", f"set {PREFIX}REDIS_URL to one of the cluster's nodes")
    return settings
