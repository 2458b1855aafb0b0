"""Prepares and runs subscriptions, for both WebSocket and server-sent events.

An entry is projected and serialized once for all subscribers with the same selection. A
subscription may stay open for hours, so it retains only its selection and its arguments.
"""

from collections.abc import Awaitable, Callable
from contextlib import aclosing
from dataclasses import dataclass
from hashlib import sha256
from weakref import WeakValueDictionary

import orjson
from graphql import (
    GraphQLError,
    OperationDefinitionNode,
    OperationType,
    get_argument_values,
    located_error,
)
from starlette.requests import ClientDisconnect

from rollproof.core.errors import Refusal, over_limit
from rollproof.core.models import Json
from rollproof.core.validation import validate
from rollproof_service import costs, limits, metrics
from rollproof_service.request_context import RequestContext
from rollproof_service.sessions.subscriptions import SessionSubscriptions, SharedEntry
from rollproof_service.transports.graphql.documents import Document
from rollproof_service.transports.graphql.errors import (
    GraphqlRequestError,
    convert_to_graphql_error,
    count_and_format_error,
)
from rollproof_service.transports.graphql.execution import (
    measure_variable_sizes,
    validate_variables,
)
from rollproof_service.transports.graphql.plan.coercion import UnsupportedByPlanError
from rollproof_service.transports.graphql.plan.projection import Projection
from rollproof_service.transports.graphql.plan.selections import FieldCollector, Fragments
from rollproof_service.transports.graphql.schema.builder import Schema, SubscriptionArguments

CACHED_RESULTS = 16
CACHED_RESULT_BYTES = 1024 * 1024
"""An entry's render cache is cleared when it reaches this many results or this many bytes."""


class Selection:
    """The fields that a subscription selects. Equivalent documents have the same `digest`."""

    def __init__(self, key: str, projection: Projection) -> None:
        self._key, self._project = key, projection.project
        self.size = len(projection.source)
        self.digest = sha256(f"{key} {projection.source}".encode()).digest()

    def render(self, entry: SharedEntry, state_copies: int = 1) -> bytes:
        """Return `entry` as JSON. Raise `Refusal` if `state_copies` of its states cost too much."""
        render_cache = entry.render_cache
        result: bytes | None = render_cache.get(self.digest)
        if result is None:
            if state_copies > 1:  # Each event has the budget of one request.
                cost = costs.estimate_state_cost(orjson.dumps(entry["characters"]))
                RequestContext().consume_budget(cost, state_copies)
            cached_bytes = sum(map(len, render_cache.values()))
            if len(render_cache) >= CACHED_RESULTS or cached_bytes >= CACHED_RESULT_BYTES:
                render_cache.clear()
            result = orjson.dumps({"data": {self._key: self._project(entry)}})
            render_cache[self.digest] = result
        return result


class SubscriptionPlan:
    """A compiled subscription, for one combination of @skip and @include values."""

    def __init__(
        self,
        schema: Schema,
        operation: OperationDefinitionNode,
        fragments: Fragments,
        directive_values: Json,
    ) -> None:
        collector = FieldCollector(schema.core, fragments, directive_values)
        root = schema.core.subscription_type
        assert root
        # Validation allows one root field, and no @skip on it.
        ((self.key, self.nodes),) = collector.collect_type_fields(
            root, [operation.selection_set]
        ).items()
        self.field = root.fields[self.nodes[0].name.value]
        self.selection = Selection(
            self.key, Projection(self.field.type, self.nodes, collector.collect_subfields)
        )
        formatted = GraphQLError("", self.nodes).formatted
        self.error_location: Json = {"locations": formatted["locations"], "path": [self.key]}


@dataclass(frozen=True, slots=True)
class Subscription:
    """A validated subscription that is ready to start."""

    source: SessionSubscriptions
    arguments: SubscriptionArguments
    context: RequestContext
    selection: Selection
    error_location: Json
    """The `locations` and `path` of the root field, for errors."""

    async def relay_results(self, send: Callable[[bytes], Awaitable[None]]) -> list[Json]:
        """Pass each result to `send` as JSON, until the subscription ends.

        Return the errors that prevented it from starting, if any. A later error is sent as a
        result, except `ClientDisconnect`, which propagates.
        """
        try:
            entries = await self.source.subscribe(self.arguments, self.context)
        except Exception as error:
            return [count_and_format_error(error) | self.error_location]
        with metrics.track_subscription():
            try:
                async with aclosing(entries):
                    async for entry in entries:
                        await send(self.selection.render(entry, self.context.state_copies))
            except ClientDisconnect:
                raise
            except Exception as error:
                await send(orjson.dumps({"data": None, "errors": [count_and_format_error(error)]}))
        return []


class SubscriptionManager:
    """Prepares one worker's subscriptions, and bounds the memory of their selections."""

    def __init__(self, source: SessionSubscriptions) -> None:
        self._source = source
        self._large_selections: WeakValueDictionary[bytes, Selection] = WeakValueDictionary()

    async def prepare(
        self, document: Document, variables: Json, context: RequestContext
    ) -> Subscription:
        """Return the subscription for `document` and `variables`, authenticated as `context`.

        Raise `GraphqlRequestError` if it is invalid, and `Refusal` if it exceeds a limit.
        """
        if document.operation_type is not OperationType.SUBSCRIPTION:
            raise GraphqlRequestError(
                GraphQLError("A WebSocket accepts subscriptions only. POST other operations.")
            )
        if document.complexity.copies > limits.FEED_COPIES:
            raise over_limit(
                f"The subscription is over the limit of {limits.FEED_COPIES} aliases of a field."
            )
        values = await validate_variables(
            document, variables, measure_variable_sizes(document, variables)
        )
        try:
            plan = await document.get_plan(variables, SubscriptionPlan)
        except UnsupportedByPlanError:
            message = "The argument of @skip or @include must be true or false, not null."
            raise GraphqlRequestError(GraphQLError(message)) from None
        try:
            argument_values = get_argument_values(plan.field, plan.nodes[0], values)
            present = {name: value for name, value in argument_values.items() if value is not None}
            arguments = validate(SubscriptionArguments, present)
        except GraphQLError as error:
            raise GraphqlRequestError(located_error(error, plan.nodes, [plan.key])) from None
        except Refusal as refusal:
            metrics.count_error(refusal)
            located = located_error(convert_to_graphql_error(refusal), plan.nodes, [plan.key])
            raise GraphqlRequestError(located) from None
        context = arguments.apply_token(context)
        context.state_copies = document.complexity.state_copies
        selection = self._deduplicate_selection(plan.selection)
        return Subscription(self._source, arguments, context, selection, plan.error_location)

    def _deduplicate_selection(self, selection: Selection) -> Selection:
        """Return the shared instance of a large `selection`.

        Raise `Refusal` if their quota is full.
        """
        if selection.size <= limits.FEED_SELECTION_CHARS:
            return selection
        if existing := self._large_selections.get(selection.digest):
            return existing
        total_size = sum(cached.size for cached in self._large_selections.values())
        if total_size + selection.size > limits.FEED_CHARS_ON_A_WORKER:
            message = "The server is at its limit of large selections. Select fewer fields."
            raise over_limit(message)
        self._large_selections[selection.digest] = selection
        return selection
