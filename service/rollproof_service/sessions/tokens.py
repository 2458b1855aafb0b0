"""Deriving a session's id and its other tokens from the owner token, and hashing tokens."""

import hmac
import secrets
from collections.abc import Mapping
from hashlib import sha256

from rollproof.receipts.signing import encode_base64url
from rollproof.sessions.state import OWNER, VIEWER, Player


def generate_owner_token() -> str:
    """Return a new random owner token."""
    return "owner_" + secrets.token_urlsafe(32)


def _derive_bytes(owner_token: str, purpose: str) -> bytes:
    return hmac.digest(owner_token.encode(), f"rollproof/1/{purpose}".encode(), "sha256")


def derive_session_id(owner_token: str) -> str:
    """Return the id of the session that `owner_token` opens."""
    return _derive_bytes(owner_token, "session")[:16].hex()


def derive_viewer_token(owner_token: str) -> str:
    """Return the viewer token that belongs to `owner_token`."""
    return "viewer_" + encode_base64url(_derive_bytes(owner_token, "viewer")).decode()


def derive_player_token(owner_token: str, player: Player) -> str:
    """Return the token of `player` under `owner_token`."""
    # Including `since` keeps a new invitation from reviving a revoked token.
    digest = _derive_bytes(owner_token, f"player:{player.since}:{player.name}")
    return "player_" + encode_base64url(digest).decode()


def derive_rotated_viewer_token(server_secret: str, previous_receipt_id: str) -> str:
    """Return the viewer token of the rotation that follows the entry `previous_receipt_id`.

    It derives from `server_secret`, since an admin has no owner token and a retry must return the
    same token.
    """
    digest = _derive_bytes(server_secret, f"viewer:{previous_receipt_id}")
    return "viewer_" + encode_base64url(digest).decode()


def build_initial_token_hashes(owner_token: str) -> dict[str, str]:
    """Return the owner's and the viewer's token hashes for `owner_token`."""
    return {OWNER: hash_token(owner_token), VIEWER: hash_token(derive_viewer_token(owner_token))}


def find_token_holder(token: str, hashes: Mapping[str, str]) -> str | None:
    """Return the actor whose hash in `hashes` matches `token`, or None."""
    token_hash = hash_token(token)
    for actor, stored_hash in hashes.items():
        if hmac.compare_digest(token_hash, stored_hash):
            return actor
    return None


def hash_token(token: str) -> str:
    """Return the hash of `token` that is stored."""
    # The prefix matters: HMAC replaces a long key with its SHA-256 hash, so storing the
    # unprefixed hash would let anyone who reads the store derive the other tokens.
    return sha256(b"rollproof/1/token:" + token.encode(errors="replace")).hexdigest()
