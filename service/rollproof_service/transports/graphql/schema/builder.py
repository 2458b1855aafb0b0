"""Builds the Strawberry schema, with one field for each endpoint."""

from collections.abc import AsyncGenerator, Callable, Iterator, Mapping
from contextlib import aclosing
from dataclasses import dataclass, replace
from functools import cache
from inspect import Parameter, Signature, getdoc
from operator import getitem
from typing import Annotated, Any

import strawberry
from graphql import DocumentNode, GraphQLError, GraphQLSchema
from pydantic import Field
from strawberry.extensions import SchemaExtension
from strawberry.schema.config import StrawberryConfig
from strawberry.types import ExecutionContext

from rollproof.core.errors import Refusal
from rollproof.core.models import Json, Model
from rollproof.core.type_info import get_field_types, get_type_info
from rollproof.core.validation import validate
from rollproof.registry.rulebook import Rulebook
from rollproof_service import metrics
from rollproof_service.api.endpoints import Endpoint, build_endpoints
from rollproof_service.api.response_types import specialize_type
from rollproof_service.api.service import ApiService
from rollproof_service.logs import mask_unexpected_error
from rollproof_service.request_context import RequestContext
from rollproof_service.schemas.sessions import FollowArguments, SessionEntry
from rollproof_service.sessions.subscriptions import SessionSubscriptions
from rollproof_service.transports.graphql.errors import convert_to_graphql_error
from rollproof_service.transports.graphql.schema.strawberry_internals import get_core_schema
from rollproof_service.transports.graphql.schema.type_converter import (
    TypeConverter,
    convert_input_to_json,
    describe_field,
    get_field_default,
)


class SubscriptionArguments(FollowArguments):
    """The arguments of `sessionEntries`."""

    token: Annotated[str | None, Field(repr=False)] = None
    """The session's token. It overrides the connection's, so one WebSocket can follow many."""

    def apply_token(self, context: RequestContext) -> RequestContext:
        """Return `context` with the `token` argument as its token, if there is one."""
        return replace(context, token=self.token) if self.token else context


@dataclass(frozen=True)
class ResolverContext:
    """The context that Strawberry passes to each resolver."""

    service: ApiService
    request: RequestContext
    document: DocumentNode | None = None
    """The request's document, if it is already parsed and validated."""


async def resolve_endpoint(
    endpoint: Endpoint, arguments: Json, service: ApiService, request: RequestContext
) -> Any:
    """Validate `arguments` and return the result of `endpoint`, run on `service` as `request`.

    Both Strawberry and plans call this. A rejected mutation returns its error payload, and a
    rejected query raises `GraphQLError`.
    """
    try:
        # The first operation's parsing is free, so that any single operation fits the budget.
        if request.has_run_operation:
            request.consume_budget(endpoint.estimate_parse_cost(arguments))
        request.has_run_operation = True
        return await endpoint.execute(service, validate(endpoint.arguments, arguments), request)
    except Refusal as refusal:
        metrics.count_error(refusal)
        if endpoint.mutates:
            return endpoint.build_error_payload(refusal)
        raise convert_to_graphql_error(refusal) from None


def _set_resolver_signature(
    resolver: Callable[..., Any],
    converter: TypeConverter,
    arguments: type[Model],
    response_type: Any,
    omitted_argument: str = "",
) -> Callable[..., Any]:
    parameters = [
        Parameter("root", Parameter.KEYWORD_ONLY),
        Parameter("info", Parameter.KEYWORD_ONLY, annotation=strawberry.Info),
    ]
    fields = zip(arguments.model_fields.values(), get_field_types(arguments).items(), strict=True)
    for field, (name, type_info) in fields:
        if name != omitted_argument:
            argument = strawberry.argument(description=describe_field(field, type_info))
            annotation = Annotated[converter.convert_input_type(field, type_info), argument]  # type: ignore[valid-type]
            default = Parameter.empty if field.is_required() else get_field_default(field)
            parameters.append(
                Parameter(name, Parameter.KEYWORD_ONLY, annotation=annotation, default=default)
            )
    resolver.__signature__ = Signature(parameters, return_annotation=response_type)  # type: ignore[attr-defined]
    return resolver


def _build_field(converter: TypeConverter, endpoint: Endpoint) -> Any:
    async def resolver(root: Json, info: strawberry.Info[ResolverContext], **arguments: Any) -> Any:
        json_arguments = convert_input_to_json(arguments) | (
            {"id": root["id"]} if endpoint.parent_field else {}
        )
        return await resolve_endpoint(
            endpoint, json_arguments, info.context.service, info.context.request
        )

    response_type = converter.convert_output_type(get_type_info(endpoint.response_type))
    omitted_argument = "id" if endpoint.parent_field else ""
    return strawberry.field(
        _set_resolver_signature(
            resolver, converter, endpoint.arguments, response_type, omitted_argument
        ),
        description=endpoint.description,
    )


def _build_subscription_field(converter: TypeConverter, entry: type[Model]) -> Any:
    async def resolver(root: None, info: strawberry.Info[ResolverContext], **arguments: Any) -> Any:
        """Subscribe through Strawberry's own views. This server uses `SubscriptionManager`."""
        try:
            validated = validate(SubscriptionArguments, convert_input_to_json(arguments))
            request = validated.apply_token(info.context.request)
            return _iter_subscription_events(
                await info.context.service.feed.subscribe(validated, request)
            )
        except Refusal as refusal:
            raise convert_to_graphql_error(refusal) from None

    response_type = AsyncGenerator[converter.convert_output_type(get_type_info(entry))]  # type: ignore[misc, valid-type]
    return strawberry.subscription(
        _set_resolver_signature(resolver, converter, SubscriptionArguments, response_type),
        description=getdoc(SessionSubscriptions.subscribe),
    )


async def _iter_subscription_events(entries: AsyncGenerator[Json]) -> AsyncGenerator[Json]:
    try:
        async with aclosing(entries):
            async for entry in entries:
                yield entry
    except Refusal as refusal:
        raise convert_to_graphql_error(refusal) from None


class _PreparedDocumentExtension(SchemaExtension):
    """Stops Strawberry from parsing and validating a prepared document again."""

    def on_parse(self) -> Iterator[None]:
        """Supply the context's document, if it has one, and skip its validation."""
        if document := self.execution_context.context.document:
            self.execution_context.graphql_document = document
            self.execution_context.validation_rules = ()
        yield


class Schema(strawberry.Schema):
    """A Strawberry schema with the endpoints that it was built from."""

    endpoints: Mapping[str, Endpoint]

    @property
    def core(self) -> GraphQLSchema:
        """The graphql-core schema that Strawberry built, which plans are made from."""
        return get_core_schema(self)

    def process_errors(
        self, errors: list[GraphQLError], execution_context: ExecutionContext | None = None
    ) -> None:
        """Mask unexpected `errors` in place.

        Strawberry's default logs each with the query's text.
        """
        for error in errors:
            if error.original_error and not isinstance(error.original_error, GraphQLError):
                mask = convert_to_graphql_error(mask_unexpected_error(error.original_error))
                error.message, error.extensions = mask.message, mask.extensions
                error.original_error = None


@cache
def build_schema(rulebook: Rulebook) -> Schema:
    """Return the GraphQL schema for the endpoints of `rulebook`."""
    endpoints = build_endpoints(rulebook)

    def build_nested_fields(model: type[Model]) -> Mapping[str, Any]:
        return {
            endpoint.parent_field[1]: _build_field(converter, endpoint)
            for endpoint in endpoints.values()
            if endpoint.parent_field and endpoint.parent_field[0] is model
        }

    def build_root_type(name: str, description: str, fields: dict[str, Any]) -> type:
        return strawberry.type(type(name, (), fields), description=description)

    converter = TypeConverter(rulebook, build_nested_fields)
    root_endpoints = [endpoint for endpoint in endpoints.values() if not endpoint.parent_field]
    schema = Schema(
        query=build_root_type(
            "Query",
            "Read-only operations, which roll no dice. An error's extensions hold its `reason`.",
            {
                endpoint.name: _build_field(converter, endpoint)
                for endpoint in root_endpoints
                if not endpoint.mutates
            },
        ),
        mutation=build_root_type(
            "Mutation",
            "Actions and session management. Errors are returned in the payload's `errors`.",
            {
                endpoint.name: _build_field(converter, endpoint)
                for endpoint in root_endpoints
                if endpoint.mutates
            },
        ),
        subscription=build_root_type(
            "Subscription",
            "Live session entries, over graphql-transport-ws or server-sent events.",
            {
                "sessionEntries": _build_subscription_field(
                    converter, specialize_type(SessionEntry, rulebook)
                )
            },
        ),
        extensions=[_PreparedDocumentExtension],
        config=StrawberryConfig(auto_camel_case=False, default_resolver=getitem),
    )
    schema.endpoints = endpoints
    return schema
