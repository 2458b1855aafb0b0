"""Play a short day, in which the phone sends every tap twice."""

import secrets
import sys
from uuid import uuid4

from rollproof_client import Client

from .game import QUESTS, Game, derive_signing_key


def main(url: str = "http://127.0.0.1:8000", api_key: str | None = None) -> None:
    """Play each quest on the server at `url`, with `api_key` if it requires one."""
    secret = secrets.token_bytes(32)
    key = derive_signing_key(secret)
    with Client(url, api_key=api_key, signing_key=key, timeout=3, patience=5) as client:
        game = Game(client, secret, generations={})
        for quest in QUESTS:
            tap_id = uuid4()
            screen = game.attempt_quest("account-1", quest, tap_id)
            retried = game.attempt_quest("account-1", quest, tap_id)
            print(screen["text"], screen["pools"])
            print("  Sent again:", "the same response." if retried == screen else retried)
        screen = game.rest_overnight("account-1", uuid4())
        print(screen["text"], screen["pools"])


main(*sys.argv[1:])
