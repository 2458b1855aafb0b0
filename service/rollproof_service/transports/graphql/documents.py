"""Parses, measures and validates GraphQL documents, and caches them with their plans."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

from cachetools import LRUCache
from graphql import (
    DocumentNode,
    ExecutableDefinitionNode,
    GraphQLError,
    GraphQLSyntaxError,
    OperationDefinitionNode,
    get_operation_ast,
    parse,
    validate,
    value_from_ast_untyped,
)

from rollproof.core.errors import over_limit
from rollproof.core.models import Json
from rollproof_service import limits
from rollproof_service.transports.graphql.complexity import (
    INTROSPECTION_FIELDS,
    Complexity,
    ComplexityAnalyzer,
)
from rollproof_service.transports.graphql.errors import MAX_SUGGESTIONS, GraphqlRequestError
from rollproof_service.transports.graphql.plan.coercion import UnsupportedByPlanError
from rollproof_service.transports.graphql.plan.selections import Fragments, get_fragments
from rollproof_service.transports.graphql.schema.builder import Schema
from rollproof_service.transports.graphql.schema.strawberry_internals import VALIDATION_RULES

CACHE_WEIGHT = 30_000
"""The cache's capacity in tokens and expanded fields: about 200 typical documents, or 16 MB."""
PLANS_PER_DOCUMENT = 4
LIGHT_CHARS = 1_500
LIGHT_SPREADS = 8
LIGHT_FIELDS = 300

_EXECUTOR = ThreadPoolExecutor(1, "graphql")


async def run_in_executor_if_heavy[T](
    is_heavy: bool, function: Callable[..., T], *arguments: Any
) -> T:
    """Return `function(*arguments)`, computed in a shared worker thread if `is_heavy`.

    The event loop can then serve small requests while heavy work is queued.
    """
    if not is_heavy:
        return function(*arguments)
    return await asyncio.get_running_loop().run_in_executor(_EXECUTOR, function, *arguments)


@dataclass
class Document:
    """A valid document, with the operation that a request selects from it."""

    schema: Schema
    text: str
    tree: DocumentNode
    operation: OperationDefinitionNode
    fragments: Fragments
    complexity: Complexity
    field_count: int
    _plans: LRUCache[tuple[Any, ...], Any] = field(
        default_factory=lambda: LRUCache(PLANS_PER_DOCUMENT)
    )

    def __post_init__(self) -> None:
        names = {nodes[0].name.value for nodes in self.complexity.roots.values()} - {"__typename"}
        self.operation_type = self.operation.operation
        self.name = self.operation.name.value if self.operation.name else None
        self.has_introspection = not names.isdisjoint(INTROSPECTION_FIELDS)
        self.is_introspection_only = self.has_introspection and names.issubset(INTROSPECTION_FIELDS)
        self.label = "several" if len(names) > 1 else min(names, default="none")
        endpoint = self.schema.endpoints.get(self.label)
        self.body_limit = endpoint.body_limit if endpoint else limits.BODY_BYTES
        self.has_repeats = (
            self.complexity.copies > 1 or max(self.complexity.variable_uses.values(), default=0) > 1
        )

    @property
    def weight(self) -> int:
        """The document's size in the units of `CACHE_WEIGHT`."""
        plans = PLANS_PER_DOCUMENT if self.complexity.directive_variables else 1
        return 20 + self.tree.token_count + len(self.text) // 100 + self.field_count * plans

    async def get_plan[T](self, variables: Json, build_plan: Callable[..., T]) -> T:
        """Return the cached plan for `variables`, calling `build_plan` if there is none.

        There is one plan for each combination of @skip and @include values. Raise
        `UnsupportedByPlanError` for introspection, or if such a value is not a boolean.
        """
        if self.has_introspection:
            raise UnsupportedByPlanError
        directive_values = (
            self._get_directive_values(variables) if self.complexity.directive_variables else {}
        )
        key = tuple(directive_values.values())
        plan: T | None = self._plans.get(key)
        if plan is None:
            arguments = self.schema, self.operation, self.fragments, directive_values
            plan = self._plans[key] = await run_in_executor_if_heavy(
                self.field_count > LIGHT_FIELDS, build_plan, *arguments
            )
        return plan

    def _get_directive_values(self, variables: Json) -> Json:
        directive_values = {}
        for definition in self.operation.variable_definitions or ():
            if (name := definition.variable.name.value) in self.complexity.directive_variables:
                default = definition.default_value and value_from_ast_untyped(
                    definition.default_value
                )
                directive_values[name] = variables.get(name, default)
                if type(directive_values[name]) is not bool:
                    raise UnsupportedByPlanError
        return directive_values


class DocumentCache:
    """An LRU cache of valid documents, bounded by `CACHE_WEIGHT`."""

    def __init__(self, schema: Schema) -> None:
        self._schema = schema
        self._cache: LRUCache[tuple[str, str | None], Document] = LRUCache(
            CACHE_WEIGHT, lambda document: document.weight
        )

    async def get(self, text: str, operation_name: str | None) -> Document:
        """Return the document for `text` and `operation_name`, preparing it on a cache miss.

        Raise `GraphqlRequestError` if it is invalid, and `Refusal` if it exceeds a limit.
        """
        try:
            return self._cache[text, operation_name]
        except KeyError:
            pass
        is_heavy = len(text) > LIGHT_CHARS or text.count("...") > LIGHT_SPREADS
        try:
            document = await run_in_executor_if_heavy(
                is_heavy, _prepare_document, self._schema, text, operation_name
            )
        except _InvalidDocumentError as error:
            tree, errors = error.args
            if len(errors) <= MAX_SUGGESTIONS:
                errors = await run_in_executor_if_heavy(
                    True, validate, self._schema.core, tree, VALIDATION_RULES
                )
            raise GraphqlRequestError(*errors) from None
        if document.weight <= CACHE_WEIGHT // 4:
            self._cache[text, operation_name] = document
        return document


class _InvalidDocumentError(Exception):
    """Carries an invalid document's AST and its errors, which have no suggestions yet."""


def _prepare_document(schema: Schema, text: str, operation_name: str | None) -> Document:
    tree = _parse_document(text)
    operation = get_operation_ast(tree, operation_name)
    if operation is None:
        raise GraphqlRequestError(
            GraphQLError("The document must have one operation, or one named by operationName.")
        )
    fragments = get_fragments(tree)
    analyzer = ComplexityAnalyzer(fragments)
    complexity = analyzer.measure(operation)
    field_count = analyzer.field_count
    if len(complexity.roots) > limits.ROOT_FIELDS:
        raise over_limit(f"The operation is over the limit of {limits.ROOT_FIELDS} root fields.")
    if complexity.copies > limits.COPIES:
        raise over_limit(f"The operation is over the limit of {limits.COPIES} aliases of a field.")
    # Validation also visits the definitions that this request does not run.
    for definition in tree.definitions:
        if definition is not operation and isinstance(definition, ExecutableDefinitionNode):
            analyzer.measure(definition)
    if errors := validate(schema.core, tree, VALIDATION_RULES, hide_suggestions=True):
        raise _InvalidDocumentError(tree, errors)
    return Document(schema, text, tree, operation, fragments, complexity, field_count)


def _parse_document(text: str) -> DocumentNode:
    # graphql-core locates each error by counting lines from the start.
    if text.count("\n") + text.count("\r") - text.count("\r\n") > limits.DOCUMENT_LINES:
        raise over_limit(f"The document is over the limit of {limits.DOCUMENT_LINES:,} lines.")
    try:
        return _unlink_lexer_tokens(parse(text, max_tokens=limits.DOCUMENT_TOKENS))
    except RecursionError:
        pass
    except GraphQLSyntaxError as error:
        if error.description.startswith("Document contains more than"):
            message = f"The document is over the limit of {limits.DOCUMENT_TOKENS:,} tokens."
            raise over_limit(message) from None
        if "too deeply" not in error.description:
            raise GraphqlRequestError(error) from None
    raise over_limit(f"The document is nested past the depth limit of {limits.DOCUMENT_DEPTH}.")


def _unlink_lexer_tokens(tree: DocumentNode) -> DocumentNode:
    """Break the doubly linked token list of `tree`, which only the cycle collector could free."""
    token = tree.loc.start_token if tree.loc else None
    while token:
        next_token = token.next
        token.prev = token.next = None
        token = next_token
    return tree
