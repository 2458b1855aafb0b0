"""Decides which browser origins may call the API. CORS alone only hides the response."""

import re
from collections.abc import Collection, Mapping

_LOOPBACK = re.compile(r"([a-z0-9-]+\.)*localhost|127(\.[0-9]+){3}|::1")
_HOST = re.compile(r"[a-z][a-z0-9+.-]*://\[?(.*?)]?(?<!:)(?::[0-9]+)?")


def is_origin_allowed(allowed_origins: Collection[str], headers: Mapping[bytes, bytes]) -> bool:
    """Return True if the Origin in `headers` is in `allowed_origins`, is the server's own, or is
    absent.
    """
    if b"origin" not in headers or "*" in allowed_origins:
        return True
    origin = headers[b"origin"].lower()
    scheme, _, host = origin.partition(b"://")
    default_port = b":443" if scheme == b"https" else b":80"
    return (
        origin.decode("latin-1") in allowed_origins
        or headers.get(b"sec-fetch-site") == b"same-origin"
        # Over plain HTTP, browsers send Sec-Fetch-Site only to localhost.
        or headers.get(b"host", b"-").lower() in (host, host + default_port)
    )


def is_local_origin(origin: str, server_address: str) -> bool:
    """Return True if the host of `origin` is a loopback host or `server_address`."""
    host = _HOST.fullmatch(origin)
    return bool(host and (host[1] == server_address or _LOOPBACK.fullmatch(host[1])))
