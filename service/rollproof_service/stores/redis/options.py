"""Parsing a Redis URL into connection options. Unusable options are rejected at startup."""

import re
from typing import Any
from urllib.parse import urlsplit

from redis.asyncio.connection import (
    Connection,
    SSLConnection,
    UnixDomainSocketConnection,
    parse_url,
)
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff
from redis.exceptions import RedisError

_COMMON_OPTIONS = {"db", "username", "password", "client_name", "socket_connect_timeout"}
_TCP_OPTIONS = _COMMON_OPTIONS | {"host", "port", "socket_keepalive"}
_TLS_OPTIONS = {
    *("ssl_ca_certs", "ssl_ca_data", "ssl_ca_path", "ssl_cert_reqs", "ssl_check_hostname"),
    *("ssl_certfile", "ssl_keyfile", "ssl_password", "ssl_ciphers", "ssl_min_version"),
    *("ssl_include_verify_flags", "ssl_exclude_verify_flags"),
}
_ACCEPTED_OPTIONS = {
    Connection: _TCP_OPTIONS,
    SSLConnection: _TCP_OPTIONS | _TLS_OPTIONS,
    UnixDomainSocketConnection: _COMMON_OPTIONS | {"path"},
}
# A URL is often shared with other programs. These options tune their client, and would harm this
# one.
_IGNORED_OPTIONS = {
    *("decode_responses", "encoding", "encoding_errors", "protocol", "legacy_responses"),
    *("retry_on_timeout", "retry_on_error", "socket_timeout", "health_check_interval"),
    *("max_connections", "socket_read_size", "lib_name", "lib_version"),
}
_BOOLEAN_VALUES = {"true": True, "1": True, "yes": True, "false": False, "0": False, "no": False}


def parse_connection_options(url: str, use_cluster: bool) -> dict[str, Any]:
    """Return the `ConnectionPool` arguments for `url`, which is a cluster's if `use_cluster`.

    Raises `ValueError`, naming the option, if one is unsupported or invalid.
    """
    try:
        urlsplit(url).port  # noqa: B018
    except ValueError:
        # The original message may contain a password.
        raise ValueError("use a URL like redis://:password@host:6379") from None
    options: dict[str, Any] = {
        name: value for name, value in parse_url(url).items() if name not in _IGNORED_OPTIONS
    }
    connection_class = options.pop("connection_class", Connection)
    if connection_class not in _ACCEPTED_OPTIONS:
        raise ValueError("remove the option connection_class, which Rollproof does not support")
    if "ssl" in options:
        connection_class = _apply_ssl_option(connection_class, options.pop("ssl"))
    if unknown_options := sorted(options.keys() - _ACCEPTED_OPTIONS[connection_class]):
        names = ", ".join(unknown_options)
        if _TLS_OPTIONS.issuperset(unknown_options):
            raise ValueError(f"only a rediss:// URL accepts {names}")
        raise ValueError(f"remove the option {names}, which Rollproof does not support")
    _validate_options(options, connection_class, use_cluster)
    # Disable retries, since a write that timed out may still commit.
    fixed_options = {"retry": Retry(NoBackoff(), 0), "protocol": 2, "socket_timeout": None}
    return {
        "connection_class": connection_class,
        "socket_connect_timeout": 1,
        **options,
        **fixed_options,
    }


def _apply_ssl_option(connection_class: type, ssl_option: str) -> type:
    """Return the connection class that the URL's `ssl` option selects."""
    use_tls = _BOOLEAN_VALUES.get(ssl_option.lower())
    if use_tls and connection_class is Connection:
        return SSLConnection
    if use_tls != (connection_class is SSLConnection):
        raise ValueError("remove the option ssl, and use the scheme rediss:// for TLS")
    return connection_class


def _validate_options(options: dict[str, Any], connection_class: type, use_cluster: bool) -> None:
    if connection_class is UnixDomainSocketConnection and (use_cluster or not options.get("path")):
        raise ValueError("unix:// requires a socket path, and cannot be used with a cluster")
    if options.get("db", 0) < 0 or (use_cluster and options.get("db")):
        raise ValueError(
            f"db must be {'0 in a cluster' if use_cluster else '0 or more'}, got {options['db']}"
        )
    if not re.fullmatch("[0-9]{1,5}", str(options.get("port", 0))):
        raise ValueError("port must be a number")
    if not 0 < options.get("socket_connect_timeout", 1) < float("inf"):
        raise ValueError(
            "socket_connect_timeout must be a finite number of seconds above 0,"
            f" got {options['socket_connect_timeout']}"
        )
    if not re.fullmatch("[!-~]*", options.get("client_name", "")):
        raise ValueError("client_name must be ASCII, without spaces")
    if tls_options := {name: options[name] for name in sorted(_TLS_OPTIONS & options.keys())}:
        try:
            SSLConnection(**tls_options).ssl_context.get()
        except (RedisError, OSError, ValueError, TypeError, OverflowError) as error:
            raise ValueError(
                f"TLS cannot be set up with {', '.join(tls_options)}: {error}"
            ) from None
