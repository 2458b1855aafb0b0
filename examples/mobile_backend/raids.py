"""A raid that two people play in turns, whenever each picks up their phone."""

import hmac
from collections.abc import Sequence
from uuid import UUID

from rollproof import RollInput
from rollproof_client import Client, Session

PLAYER_NAMES = ("Scout", "Guard")
"""Names in a log are signed and permanent, so accounts are only in the metadata."""


class Raids:
    def __init__(self, client: Client, secret: bytes) -> None:
        """`client` needs an admin key. Owner tokens are derived from `secret`."""
        self._client, self._secret = client, secret

    def start_raid(self, raid: UUID, accounts: Sequence[str]) -> None:
        """Open the session of `raid`, with a player for each of the two `accounts`."""
        owner = self._client.open(
            owner_token=self._derive_owner_token(str(raid)),
            characters=[{"id": player_name} for player_name in PLAYER_NAMES],
            metadata={"raid": str(raid), **dict(zip(PLAYER_NAMES, accounts, strict=True))},
        )
        for player_name in PLAYER_NAMES:
            permissions = {"characters": [player_name], "operations": ["rollDice"]}
            owner.manage(
                "invitePlayer", request_id=f"invite {player_name}", name=player_name, **permissions
            )
        owner.manage("setTurns", request_id="turns", order=PLAYER_NAMES)

    def find_raids(self, account: str) -> dict[str, tuple[str, str]]:
        """Return the session id and player name of `account` in each of its raids, by raid id."""
        raids = {}
        for player_name in PLAYER_NAMES:
            item, after = {"key": player_name, "value": account}, None
            while page := self._client.call("sessions", metadata=item, after=after):
                for row in page:
                    metadata = {pair["key"]: pair["value"] for pair in row["metadata"]}
                    raids[metadata["raid"]] = row["id"], player_name
                after = page[-1]["id"]
        return raids

    def search_room(self, raid: str, account: str, tap_id: UUID) -> str:
        """Roll a search in `raid`, once per `tap_id`, and return its summary.

        It triggers a trap, so `account` is then called to roll a save.
        """
        owner, player = self._join_raid(raid, account)
        player_name = player.actor
        search = player.play(
            RollInput, request_id=str(tap_id), character=player_name, notation="1d6"
        )
        save = {"character": player_name, "notation": "1d20", "against": 11, "label": "Save"}
        owner.play(
            RollInput, request_id=str(tap_id), call={"thrower": player_name, "ask": True}, **save
        )
        return search.summary

    def throw_save(self, raid: str, account: str, call: int) -> str:
        """Throw `call` for `account` in `raid`, end the turn, and return the roll's summary."""
        _, player = self._join_raid(raid, account)
        thrown = player.throw(call)
        player.manage("endTurn", request_id=f"after {call}", character=player.actor)
        return thrown.summary

    def _join_raid(self, raid: str, account: str) -> tuple[Session, Session]:
        session, player_name = self.find_raids(account)[raid]
        token = self._derive_owner_token(raid)
        players = self._client.call("sessionTokens", token, id=session)["players"]
        player_token = next(player["token"] for player in players if player["name"] == player_name)
        return self._client.join(session, token), self._client.join(session, player_token)

    def _derive_owner_token(self, raid: str) -> str:
        return hmac.new(self._secret, f"raid:{raid}".encode(), "sha256").hexdigest()
