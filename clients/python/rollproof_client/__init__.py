"""A Rollproof client that verifies every receipt. See docs/how-to/python-client.md."""

from rollproof.core.errors import Refusal, RollproofError
from rollproof_client.alerts import Alert
from rollproof_client.api import new_signing_key
from rollproof_client.client import AsyncClient, AsyncSession, Client, Session
from rollproof_client.errors import Blocked, Closed, Forked, ProofError, Revoked, Unanswered
from rollproof_client.pending import FolderStore
from rollproof_client.verification import Entry, Played

__all__ = [
    "Alert",
    "AsyncClient",
    "AsyncSession",
    "Blocked",
    "Client",
    "Closed",
    "Entry",
    "FolderStore",
    "Forked",
    "Played",
    "ProofError",
    "Refusal",
    "Revoked",
    "RollproofError",
    "Session",
    "Unanswered",
    "new_signing_key",
]
