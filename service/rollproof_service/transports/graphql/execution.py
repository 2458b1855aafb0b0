"""Executes a document: by its plan if that supports the request, and otherwise by Strawberry."""

import json
from functools import partial

from graphql import GraphQLError, VariableValues, get_variable_values
from strawberry.types.execution import ExecutionResult, PreExecutionError

from rollproof.core.models import Json
from rollproof_service import costs, limits
from rollproof_service.api.service import ApiService
from rollproof_service.request_context import RequestContext
from rollproof_service.transports.graphql.complexity import check_introspection_size
from rollproof_service.transports.graphql.documents import (
    LIGHT_CHARS,
    Document,
    run_in_executor_if_heavy,
)
from rollproof_service.transports.graphql.errors import (
    MAX_SUGGESTIONS,
    GraphqlRequestError,
    format_error,
)
from rollproof_service.transports.graphql.plan.coercion import UnsupportedByPlanError
from rollproof_service.transports.graphql.plan.executor import ExecutionPlan
from rollproof_service.transports.graphql.schema.builder import ResolverContext

MAX_VARIABLE_ERRORS = 50


def measure_variable_sizes(document: Document, variables: Json) -> dict[str, int]:
    """Return the JSON length of each of `variables` that a field of `document` uses."""
    return {
        name: len(json.dumps(variables.get(name), default=str))
        for name in document.complexity.variable_uses
    }


async def validate_variables(
    document: Document, variables: Json, sizes: dict[str, int]
) -> VariableValues:
    """Return `variables` as graphql-core coerces them for `document`.

    `sizes` is the result of `measure_variable_sizes`. Raise `GraphqlRequestError` if one is
    invalid.
    """
    definitions = document.operation.variable_definitions or ()
    coerce = partial(
        get_variable_values, document.schema.core, definitions, variables, MAX_VARIABLE_ERRORS
    )
    is_heavy = sum(sizes.values()) > LIGHT_CHARS
    values = await run_in_executor_if_heavy(is_heavy, partial(coerce, hide_suggestions=True))
    if isinstance(values, list) and len(values) <= MAX_SUGGESTIONS:
        values = await run_in_executor_if_heavy(is_heavy, coerce)
    if isinstance(values, list):
        raise GraphqlRequestError(*values)
    return values


async def execute_document(
    document: Document, variables: Json, service: ApiService, context: RequestContext
) -> Json:
    """Run `document` with `variables` on `service`, and return the GraphQL response.

    The cost is charged to `context`. Raise `GraphqlRequestError` for invalid variables, and
    `Refusal` if the input or an introspection exceeds a limit.
    """
    context.cost_multiplier = document.complexity.copies
    context.state_copies = document.complexity.state_copies
    try:
        plan = await document.get_plan(variables, ExecutionPlan)
        bound_arguments = plan.bind_arguments(variables)
    except UnsupportedByPlanError:
        return await _execute_with_strawberry(document, variables, service, context)
    if document.has_repeats:
        _consume_input_budget(document, measure_variable_sizes(document, variables), context)
    return await plan.run(bound_arguments, service, context)


def _consume_input_budget(
    document: Document, sizes: dict[str, int], context: RequestContext
) -> None:
    """Charge `context` for each use of a variable, which the body size limit does not bound."""
    size = sum(count * sizes[name] for name, count in document.complexity.variable_uses.items())
    context.consume_budget((len(document.text) + size) // costs.INPUT_BYTES_PER_UNIT)


async def _execute_with_strawberry(
    document: Document, variables: Json, service: ApiService, context: RequestContext
) -> Json:
    sizes = measure_variable_sizes(document, variables)
    values = await validate_variables(document, variables, sizes)
    if document.has_introspection:
        is_introspection_only = document.is_introspection_only
        limit = limits.INTROSPECTED_FIELDS // (
            1 if is_introspection_only else costs.STRAWBERRY_FACTOR
        )
        arguments = (
            document.schema.core,
            document.complexity.roots,
            document.fragments,
            values,
            limit,
        )
        try:
            field_count = await run_in_executor_if_heavy(True, check_introspection_size, *arguments)
        except GraphQLError as error:
            raise GraphqlRequestError(error) from None
        # The largest allowed result costs a full budget, so that a batch cannot request many.
        context.deduct_cost(field_count * limits.WORK // limits.INTROSPECTED_FIELDS)

    request = (
        document.text,
        variables,
        ResolverContext(service, context, document.tree),
        None,
        document.name,
    )
    if document.is_introspection_only:
        return format_result(
            await run_in_executor_if_heavy(True, document.schema.execute_sync, *request)
        )
    context.cost_multiplier *= costs.STRAWBERRY_FACTOR
    context.state_copies *= costs.STRAWBERRY_FACTOR
    _consume_input_budget(document, sizes, context)
    return format_result(await document.schema.execute(*request))


def format_result(result: ExecutionResult) -> Json:
    """Return Strawberry's `result` as a GraphQL response, without `data` if nothing ran."""
    response: Json = {} if isinstance(result, PreExecutionError) else {"data": result.data}
    if result.errors:
        response["errors"] = [*map(format_error, result.errors)]
    return response
