"""Compiles a validated operation, so that running it costs little more than a REST request.

A plan coerces the variables, calls each endpoint, and projects the selected fields from its result.
Introspection has no plan, and is executed by Strawberry.
"""

import asyncio
from collections.abc import Callable
from typing import Any, NamedTuple

from graphql import (
    FieldNode,
    GraphQLError,
    GraphQLNonNull,
    GraphQLObjectType,
    OperationDefinitionNode,
    located_error,
    type_from_ast,
    value_from_ast_untyped,
)

from rollproof.core.models import Json
from rollproof_service.api.endpoints import Endpoint
from rollproof_service.api.service import ApiService
from rollproof_service.request_context import RequestContext
from rollproof_service.transports.graphql.plan.coercion import build_coercer, build_fields_evaluator
from rollproof_service.transports.graphql.plan.projection import Projection, ResponsePath
from rollproof_service.transports.graphql.plan.selections import FieldCollector, Fragments
from rollproof_service.transports.graphql.schema.builder import Schema, resolve_endpoint


class EndpointStep(NamedTuple):
    """A field that calls an endpoint."""

    key: str
    nodes: list[FieldNode]
    nullable: bool
    endpoint: Endpoint
    arguments: Callable[[Json], Json]
    project: Callable[[Any], Any]
    nested_steps: list[tuple[ResponsePath, EndpointStep]]
    """The endpoints nested in the result, such as a session's entries."""


class ExecutionPlan:
    """A compiled query or mutation, for one combination of @skip and @include values."""

    def __init__(
        self,
        schema: Schema,
        operation: OperationDefinitionNode,
        fragments: Fragments,
        directive_values: Json,
    ) -> None:
        self._nested_endpoints = {
            (endpoint.parent_field[0].__name__, endpoint.parent_field[1]): endpoint
            for endpoint in schema.endpoints.values()
            if endpoint.parent_field
        }
        self._collector = FieldCollector(schema.core, fragments, directive_values)
        self._variables = [
            (
                definition.variable.name.value,
                build_coercer(type_from_ast(schema.core, definition.type)),
                value_from_ast_untyped(definition.default_value)
                if definition.default_value
                else None,
            )
            for definition in operation.variable_definitions or ()
        ]
        root = schema.core.get_root_type(operation.operation)
        assert root
        fields = self._collector.collect_type_fields(root, [operation.selection_set])
        # The response's template, which fixes key order. Steps overwrite all but __typename.
        self._data = dict.fromkeys(fields, root.name)
        self._steps = [
            self._build_step(root, key, nodes, schema.endpoints[name])
            for key, nodes in fields.items()
            if (name := nodes[0].name.value) != "__typename"
        ]

    def bind_arguments(self, raw_variables: Json) -> list[tuple[Json, list[Json]]]:
        """Return the arguments of each step and its nested steps, from `raw_variables`.

        Raise `UnsupportedByPlanError` if a value is invalid. All are bound before any step runs, so
        that falling back to Strawberry never repeats a mutation.
        """
        variables = {
            name: coerce(raw_variables.get(name, default))
            for name, coerce, default in self._variables
        }
        return [
            (
                step.arguments(variables),
                [nested_step.arguments(variables) for _, nested_step in step.nested_steps],
            )
            for step in self._steps
        ]

    async def run(
        self,
        bound_arguments: list[tuple[Json, list[Json]]],
        service: ApiService,
        context: RequestContext,
    ) -> Json:
        """Run each step on `service` as `context`, and return the GraphQL response.

        `bound_arguments` is the result of `bind_arguments`.
        """
        data: Json = self._data.copy()
        errors: list[Any] = []
        for step, (arguments, nested_argument_list) in zip(
            self._steps, bound_arguments, strict=True
        ):
            if step is not self._steps[0]:
                await asyncio.sleep(0)  # Yield to other requests between root fields.
            try:
                result = await resolve_endpoint(step.endpoint, arguments, service, context)
            except GraphQLError as error:
                errors.append(located_error(error, step.nodes, [step.key]).formatted)
                if not step.nullable:
                    return {"data": None, "errors": errors}
                data[step.key] = None
                continue
            data[step.key] = step.project(result)
            for (response_path, nested_step), nested_arguments in zip(
                step.nested_steps, nested_argument_list, strict=True
            ):
                path, container, source = [step.key], data, result
                for key, name in response_path:
                    container, source = container[path[-1]], source[name]
                    path.append(key)
                if (target := container[path[-1]]) is None:
                    continue
                try:
                    nested_result = await resolve_endpoint(
                        nested_step.endpoint,
                        nested_arguments | {"id": source["id"]},
                        service,
                        context,
                    )
                    target[nested_step.key] = nested_step.project(nested_result)
                except GraphQLError as error:
                    errors.append(
                        located_error(error, nested_step.nodes, [*path, nested_step.key]).formatted
                    )
                    container[path[-1]] = None
        return {"data": data, "errors": errors} if errors else {"data": data}

    def _build_step(
        self, parent: GraphQLObjectType, key: str, nodes: list[FieldNode], endpoint: Endpoint
    ) -> EndpointStep:
        field = parent.fields[nodes[0].name.value]
        projection = Projection(field.type, nodes, self._collector.collect_subfields)
        nested_steps = [
            (
                response_path,
                self._build_step(
                    parent_type,
                    key,
                    nodes,
                    self._nested_endpoints[parent_type.name, nodes[0].name.value],
                ),
            )
            for response_path, parent_type, key, nodes in projection.deferred_fields
        ]
        arguments = build_fields_evaluator(nodes[0].arguments, field.args)
        nullable = not isinstance(field.type, GraphQLNonNull)
        return EndpointStep(
            key, nodes, nullable, endpoint, arguments, projection.project, nested_steps
        )
