"""Converts Rollproof's webhooks into push messages."""

from collections.abc import Callable, Iterator, Mapping, MutableSet
from typing import Any, NamedTuple

from standardwebhooks import Webhook


class Push(NamedTuple):
    account: str
    raid: str
    text: str
    round: int | None = None
    call: int | None = None


class PushNotifier:
    """Calls `send` once for each turn or throw that is due in a session of the key `key_name`."""

    def __init__(
        self, secret: str, key_name: str, send: Callable[[Push], None], sent: MutableSet[Push]
    ) -> None:
        """`sent` is your table of past pushes, since events share a turn and may be redelivered."""
        self._webhook = Webhook(secret)
        self._key_name, self._send, self._sent = key_name, send, sent

    def handle_webhook(self, body: bytes, headers: Mapping[str, str]) -> None:
        """Verify `body` and `headers`, and send the pushes that are due.

        Respond with 204 if this returns, and with 400 if it raises `WebhookVerificationError`.
        """
        event = self._webhook.verify(body, dict(headers))["data"]
        session = event["session"]
        # Whoever opens a session writes its metadata, so trust only our own API key's sessions.
        if session["keyName"] != self._key_name or "raid" not in session["metadata"]:
            return
        for push in _iter_due_pushes(event["due"], session["metadata"]):
            if push not in self._sent:
                self._send(push)
                self._sent.add(push)


def _iter_due_pushes(due: dict[str, Any], metadata: dict[str, str]) -> Iterator[Push]:
    if turn := due["turn"]:
        for player_name in turn["players"]:
            yield Push(metadata[player_name], metadata["raid"], "Your turn", round=turn["round"])
    for call in due["throws"]:
        yield Push(
            metadata[call["thrower"]], metadata["raid"], "Roll a save", call=call["sequence"]
        )
