"""Parsing of the web app's session links: `URL/#table=ID&token=TOKEN`."""

from typing import NamedTuple, Self
from urllib.parse import parse_qs, urldefrag


class SessionUrl(NamedTuple):
    """The server's URL, the session id and the token that a session link contains."""

    url: str
    session_id: str
    token: str

    @classmethod
    def parse(cls, text: str) -> Self | None:
        """Return the parts of the link `text`, or None if it is not a session link."""
        url, fragment = urldefrag(text.strip().strip("<>"))
        parameters = {name: values[0] for name, values in parse_qs(fragment).items()}
        if url.startswith(("http://", "https://")) and parameters.keys() >= {"table", "token"}:
            return cls(url.removesuffix("/verify"), parameters["table"], parameters["token"])
        return None
