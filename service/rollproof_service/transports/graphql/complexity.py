"""Measures a document's complexity before it is validated or run, and an introspection's size."""

from collections import Counter
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any, NamedTuple

from graphql import (
    ExecutableDefinitionNode,
    FieldNode,
    FragmentSpreadNode,
    GraphQLSchema,
    ListValueNode,
    ObjectValueNode,
    SelectionNode,
    SelectionSetNode,
    ValueNode,
    VariableNode,
    VariableValues,
    get_argument_values,
    get_named_type,
    get_nullable_type,
    is_list_type,
)

from rollproof.core.errors import over_limit
from rollproof_service import limits
from rollproof_service.transports.graphql.plan.selections import (
    Fields,
    Fragments,
    collect_fields,
    get_selection_sets,
)

CHARS_PER_COPY = 64
CHARS_PER_COMPARISON = 16


class Complexity(NamedTuple):
    """The measurements of one operation or fragment."""

    roots: Fields
    copies: int
    """The most times that aliases repeat one value of a result. A long alias counts as several."""
    state_copies: int
    """The same count within the states of `characters`, or 0 if no state is selected."""
    variable_uses: Counter[str]
    """The number of fields that use each variable."""
    directive_variables: tuple[str, ...]
    """The variables that @skip and @include use."""


class ComplexityAnalyzer:
    """Measures one document's definitions. The limits apply to their total."""

    def __init__(self, fragments: Fragments) -> None:
        self._fragments = fragments
        self.field_count = 0
        self._comparison_count = 0

    def measure(self, definition: ExecutableDefinitionNode) -> Complexity:
        """Return the complexity of `definition`.

        Raise `Refusal` if the document exceeds a limit.
        """
        self._variable_uses: Counter[str] = Counter()
        self._directive_variables: set[str] = set()
        roots = self._collect_fields([definition.selection_set])
        copies, state_copies = 1, 0
        for nodes in roots.values():
            self._copies: Counter[tuple[str, ...]] = Counter()
            self._measure_selected_fields(nodes, (), 1)
            copies = max(copies, *self._copies.values())
            for path, count in self._copies.items():
                if "characters" in path[:-2]:  # A state's field is two levels below the list.
                    state_copies = max(state_copies, count)
        return Complexity(
            roots,
            copies,
            state_copies,
            self._variable_uses,
            tuple(sorted(self._directive_variables)),
        )

    def _collect_fields(self, selections: list[SelectionSetNode | None]) -> Fields:
        self._spread_count = 0
        fields = collect_fields(selections, self._fragments, self._count_node)
        # Validation compares each pair of fragments, and each pair of fields with one key.
        self._comparison_count += self._spread_count**2 // 2
        for nodes in fields.values():
            argument_chars = sum(
                argument.loc.end - argument.loc.start
                for node in nodes
                for argument in node.arguments or ()
                if argument.loc
            )
            self._comparison_count += (len(nodes) - 1) * (
                len(nodes) // 2 + argument_chars // CHARS_PER_COMPARISON
            )
        if self._comparison_count > limits.FIELD_COMPARISONS:
            raise over_limit(
                "The document repeats fields or fragments past the limit of"
                f" {limits.FIELD_COMPARISONS:,} comparisons. Select each field once."
            )
        return fields

    def _count_node(self, node: SelectionNode) -> bool:
        self.field_count += 1
        if self.field_count > limits.EXPANDED_FIELDS:
            raise over_limit(
                "With its fragments expanded, the document is over the limit of"
                f" {limits.EXPANDED_FIELDS:,} fields. Select fewer."
            )
        self._spread_count += isinstance(node, FragmentSpreadNode)
        for directive in node.directives or ():
            for argument in directive.arguments or ():
                self._directive_variables.update(_iter_variable_names(argument.value))
        return True

    def _measure_selected_fields(
        self, nodes: list[FieldNode], parent: tuple[str, ...], depth: int
    ) -> None:
        if depth > limits.DOCUMENT_DEPTH:
            raise over_limit(f"The document is over the depth limit of {limits.DOCUMENT_DEPTH}.")
        field = nodes[0]
        path = (*parent, field.name.value)
        alias_weight = len(field.alias.value) // CHARS_PER_COPY if field.alias else 0
        self._copies[path] += 1 + alias_weight
        for argument in field.arguments or ():
            self._variable_uses.update(_iter_variable_names(argument.value))
        if any(node.selection_set for node in nodes):
            for children in self._collect_fields(get_selection_sets(nodes)).values():
                self._measure_selected_fields(children, path, depth + 1)


def _iter_variable_names(value: ValueNode) -> Iterator[str]:
    pending = [value]
    while pending:
        match pending.pop():
            case VariableNode(name=name):
                yield name.value
            case ListValueNode(values=values):
                pending += values or ()
            case ObjectValueNode(fields=fields):
                pending += (field.value for field in fields or ())


INTROSPECTION_FIELDS = ("__schema", "__type")


def check_introspection_size(
    schema: GraphQLSchema,
    roots: Fields,
    fragments: Fragments,
    variables: VariableValues,
    limit: int,
) -> int:
    """Return the number of fields in the result of the introspection fields in `roots`.

    Types refer to each other cyclically, so the document alone does not determine this. The count
    traverses `schema` as execution would, with `fragments` and `variables`, but builds no result.
    Raise `Refusal` as soon as it exceeds `limit`.
    """
    info: Any = SimpleNamespace(schema=schema)
    field_cache: dict[int, tuple[Any, dict[str, Any], Fields]] = {}
    introspection_roots = {
        key: nodes for key, nodes in roots.items() if nodes[0].name.value in INTROSPECTION_FIELDS
    }
    pending: list[tuple[Any, Any, Fields]] = [(schema.query_type, None, introspection_roots)]
    count = 0
    while pending:
        parent, value, fields = pending.pop()
        for key, nodes in fields.items():
            count += 1 + len(key) // CHARS_PER_COPY
            if count > limit:
                raise over_limit(
                    f"The introspection is over the limit of {limit:,} fields."
                    " Send the standard introspection query, once and by itself."
                )
            if not nodes[0].selection_set:
                continue
            if id(nodes) not in field_cache:
                field: Any = schema.get_field(parent, nodes[0].name.value)
                arguments = get_argument_values(field, nodes[0], variables)
                field_cache[id(nodes)] = (
                    field,
                    arguments,
                    collect_fields(get_selection_sets(nodes), fragments),
                )
            field, arguments, children = field_cache[id(nodes)]
            result = field.resolve(value, info, **arguments)
            items = result if is_list_type(get_nullable_type(field.type)) else [result]
            pending += [
                (get_named_type(field.type), item, children) for item in items or () if item
            ]
    return count
