"""The service in the test's own process, on a real store, so that its costs can be measured."""

import asyncio
from contextlib import AsyncExitStack

from rollproof.core.errors import Refusal
from rollproof_service import limits
from rollproof_service.request_context import RequestContext
from rollproof_service.service_factory import create_api_service
from rollproof_service.transports.input.coercion import validate_leniently
from tests.helpers.endpoints import ENDPOINTS
from tests.helpers.participants import HEROES


class Replica:
    """One service instance. `consumed_budget` is the cost of its last request."""

    def __init__(self, settings):
        self.service = create_api_service(settings)

    async def call(self, name, token, budget=limits.WORK, **body):
        """Run the operation `name` with `body`, `token` and `budget`. Return the response."""
        endpoint, context = ENDPOINTS[name], RequestContext(token=token, remaining_budget=budget)
        arguments = validate_leniently(endpoint.arguments, body)
        try:
            return await endpoint.execute(self.service, arguments, context)
        finally:
            self.consumed_budget = budget - context.remaining_budget

    async def get_error_code(self, *arguments, **body):
        """Like `call`, but return the error code, or None if the request succeeds."""
        try:
            await self.call(*arguments, **body)
        except Refusal as refusal:
            return refusal.code
        return None

    async def open_session(self):
        """Open a session, and return its owner token and its `session` argument."""
        opened = await self.call("openSession", None, input={"characters": HEROES})
        return opened["ownerToken"], {"id": opened["session"]["id"]}


def run_on_two_replicas(store, scenario):
    """Run the coroutine function `scenario` with two replicas on `store`, and return its result."""

    async def run_scenario():
        async with AsyncExitStack() as stack:
            replicas = [Replica(store.build_settings()) for _ in range(2)]
            for replica in replicas:
                stack.push_async_callback(replica.service.store.close)
            return await scenario(*replicas)

    return asyncio.run(run_scenario())
