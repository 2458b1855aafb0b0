"""One request's credentials, quotas and remaining cost budget."""

from asyncio import sleep
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from rollproof.core.errors import over_limit
from rollproof_service import limits

yield_to_event_loop = partial(sleep, 0)
"""Await this between parsing, executing, signing and sending.

Each stage runs much code of its own. Yielding lets concurrent requests pass through a stage
together, while the CPU's caches are warm. Under load that saves over a quarter of a request's CPU
time, and an idle server does not wait.
"""


ANONYMOUS_PREFIX = "address:"
"""The prefix of an anonymous client's owner name. No API key's name has a colon."""


class AnonymousClient(NamedTuple):
    """A client without an API key, and its quotas."""

    name: str
    """The owner name under which the client's sessions are counted."""
    max_sessions: int
    max_log_bytes: int
    """The size to which the client may grow any one log."""
    total_bytes: int
    """The limit on the total log size of the sessions that one address has opened."""
    count_opened_session: Callable[[], None]
    """Records a new session, and raises `Refusal` if the client opens them too often."""


@dataclass(slots=True)
class RequestContext:
    """One request's credentials and budget."""

    key_name: str = ""
    """The name of the API key, if the service has keys."""
    token: str | None = field(default=None, repr=False)
    """The session token."""
    opened_session_tokens: dict[str, str] = field(default_factory=dict, repr=False)
    """The owner's token of each session that this request has opened."""
    is_admin: bool = False
    """Whether the API key is an admin key."""
    anonymous_client: AnonymousClient | None = None
    remaining_budget: int = limits.WORK
    """In cost units of about a microsecond of CPU time."""
    cost_multiplier: int = 1
    """Multiplies every cost, for a request that repeats its results with aliases."""
    state_copies: int = 1
    """How many times the response repeats a character's states. It is 0 if none is selected."""
    has_run_operation: bool = False
    progress: Callable[[int], None] | None = None
    """A progress callback for the command line. With one, derived odds have a larger budget."""

    def consume_budget(self, cost: int, multiplier: int | None = None) -> None:
        """Deduct `cost` times `multiplier`, which defaults to `cost_multiplier`.

        Call it before the work. Raises `Refusal` if the remaining budget is too small.
        """
        cost *= self.cost_multiplier if multiplier is None else multiplier
        self.check_budget(cost)
        self.remaining_budget -= cost

    def check_budget(self, cost: int) -> None:
        """Raise `Refusal` if `cost` exceeds the remaining budget. Otherwise deduct nothing."""
        if cost > self.remaining_budget:
            self.remaining_budget = 0  # Later operations then fail at once.
            raise over_limit(
                f"The request is over its budget of {limits.WORK:,} cost units."
                " Split it into several, or ask for fewer dice, entries or aliases."
            )

    def deduct_cost(self, cost: int) -> None:
        """Deduct `cost` without raising, for work that another limit already bounds."""
        self.remaining_budget = max(self.remaining_budget - cost, 0)
