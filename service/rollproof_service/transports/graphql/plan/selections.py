"""Field collection: expands a selection's fragments and merges its fields by response key."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from graphql import (
    DocumentNode,
    FieldNode,
    FragmentDefinitionNode,
    FragmentSpreadNode,
    GraphQLObjectType,
    GraphQLSchema,
    InlineFragmentNode,
    NamedTypeNode,
    SelectionNode,
    SelectionSetNode,
    is_type_sub_type_of,
    type_from_ast,
    value_from_ast_untyped,
)

from rollproof.core.models import Json
from rollproof_service.transports.graphql.plan.coercion import UnsupportedByPlanError

type Fragments = Mapping[str, FragmentDefinitionNode]
type Fields = dict[str, list[FieldNode]]


def get_fragments(document: DocumentNode) -> Fragments:
    """Return the fragment definitions of `document`, by name."""
    return {
        definition.name.value: definition
        for definition in document.definitions
        if isinstance(definition, FragmentDefinitionNode)
    }


def collect_fields(
    selections: Iterable[SelectionSetNode | None],
    fragments: Fragments,
    is_included: Callable[[SelectionNode], bool] = lambda _: True,
    matches_type: Callable[[NamedTypeNode], bool] = lambda _: True,
) -> Fields:
    """Return the fields of `selections` by response key, in order, with `fragments` expanded.

    `is_included` filters nodes and `matches_type` filters type conditions. The document need not
    have been validated.
    """
    fields: Fields = {}
    expanded_names = set()
    pending = [
        node for selection_set in selections if selection_set for node in selection_set.selections
    ][::-1]
    while pending:
        if not is_included(node := pending.pop()):
            continue
        fragment: FragmentDefinitionNode | InlineFragmentNode | None = None
        if isinstance(node, FieldNode):
            fields.setdefault((node.alias or node.name).value, []).append(node)
        elif isinstance(node, InlineFragmentNode):
            fragment = node
        elif isinstance(node, FragmentSpreadNode) and node.name.value not in expanded_names:
            expanded_names.add(node.name.value)
            fragment = fragments.get(node.name.value)
        if fragment and (not fragment.type_condition or matches_type(fragment.type_condition)):
            pending += reversed(fragment.selection_set.selections)
    return fields


def get_selection_sets(nodes: Iterable[FieldNode]) -> list[SelectionSetNode | None]:
    """Return the selection set of each of `nodes`, or None for a leaf."""
    return [node.selection_set for node in nodes]


class FieldCollector:
    """Collects a valid document's fields, for one combination of @skip and @include values."""

    def __init__(self, schema: GraphQLSchema, fragments: Fragments, directive_values: Json) -> None:
        self._schema, self._fragments, self._directive_values = schema, fragments, directive_values

    def collect_type_fields(
        self, parent: GraphQLObjectType, selection_sets: list[SelectionSetNode | None]
    ) -> Fields:
        """Return the fields that `selection_sets` select on the type `parent`.

        Raise `UnsupportedByPlanError` if the argument of @skip or @include is not a boolean.
        """

        def matches_type(condition: NamedTypeNode) -> bool:
            condition_type: Any = type_from_ast(self._schema, condition)
            return is_type_sub_type_of(self._schema, parent, condition_type)

        return collect_fields(
            selection_sets, self._fragments, self._is_included_by_directives, matches_type
        )

    def collect_subfields(self, parent: GraphQLObjectType, nodes: list[FieldNode]) -> Fields:
        """Return the fields that `nodes` select on `parent`, as `collect_type_fields` does."""
        return self.collect_type_fields(parent, get_selection_sets(nodes))

    def _is_included_by_directives(self, node: SelectionNode) -> bool:
        for directive in node.directives or ():
            value = value_from_ast_untyped(
                (directive.arguments or ())[0].value, self._directive_values
            )
            if type(value) is not bool:
                raise UnsupportedByPlanError
            if value == (directive.name.value == "skip"):
                return False
        return True
