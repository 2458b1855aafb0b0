"""The backend of a phone game in which a hero spends a day's Play on quests.

Rollproof keeps each hero in a session, and any replica can serve any tap.
"""

import hmac
from base64 import urlsafe_b64encode
from collections.abc import MutableMapping
from typing import Any, TypedDict
from uuid import UUID

from rollproof import OvernightInput, ScenarioInput
from rollproof_client import Client, Closed, Revoked

HERO = {"id": "hero", "name": "The hero", "adventurer": {}}
QUESTS: dict[str, dict[str, Any]] = {
    "climb": {"kind": "PHYSICAL", "factors": [{"name": "rope"}], "check": {"chance": 60}},
    "haggle": {"kind": "SOCIAL", "factors": [{"name": "charm"}], "check": {"chance": 45}},
}


def derive_signing_key(secret: bytes) -> str:
    """Derive from `secret` the key that every replica shares, so that a log registers only one."""
    return urlsafe_b64encode(hmac.digest(secret, b"signing key", "sha256")).decode().rstrip("=")


class Screen(TypedDict):
    """What the phone shows."""

    text: str
    pools: dict[str, int]
    receipt: str


class Game:
    """The game's actions. Each raises the client's errors, which the README lists."""

    def __init__(
        self, client: Client, secret: bytes, generations: MutableMapping[str, int]
    ) -> None:
        """`generations` is a column of your accounts table: the number of past sessions."""
        self._client, self._secret, self._generations = client, secret, generations

    def attempt_quest(self, account: str, quest: str, tap_id: UUID) -> Screen:
        """Play `quest` for `account`, and return the screen to show.

        The phone generates `tap_id` on a button press, and resends it until it gets a response.
        """
        return self._play_action(account, tap_id, ScenarioInput, label=quest, **QUESTS[quest])

    def rest_overnight(self, account: str, tap_id: UUID) -> Screen:
        """Rest the hero of `account`, once per `tap_id`, and return the screen to show."""
        return self._play_action(account, tap_id, OvernightInput)

    def _play_action(self, account: str, tap_id: UUID, action: type, **fields: Any) -> Screen:
        while True:
            # The token never leaves the backend, and a crash cannot lose it.
            generation = self._generations.get(account, 0)
            token = hmac.new(self._secret, f"{generation}:{account}".encode(), "sha256").hexdigest()
            try:
                session = self._client.open(owner_token=token, characters=[HERO])
                entry = session.play(action, character="hero", request_id=str(tap_id), **fields)
                break
            except Closed, Revoked:  # The session was closed or deleted: begin a new hero.
                self._generations[account] = generation + 1
        hero = session.characters["hero"].adventurer
        pools = {"play": hero.play, "energy": hero.energy, "mind": hero.mind}
        return Screen(text=entry.summary, pools=pools, receipt=entry.receipt)
