"""Checks a GraphQL response against the schema and the selection.

graphql-core collects the selected fields, so that the check is independent of the service's code.
"""

from graphql import (
    FragmentDefinitionNode,
    get_nullable_type,
    get_operation_ast,
    get_variable_values,
    is_enum_type,
    is_leaf_type,
    is_list_type,
    is_non_null_type,
    is_union_type,
    parse,
)
from graphql.execution.collect_fields import FragmentDetails, collect_fields, collect_subfields

from tests.helpers.graphql_documents import SCHEMA

SCALARS = {"Int": int, "Float": float, "String": str, "ID": str, "Boolean": bool}
NO_VARIABLES = get_variable_values(SCHEMA, (), {})


def matches_schema(query, data):
    """Return True if `data` has exactly the fields that `query` selects, correctly typed."""
    document = parse(query)
    operation = get_operation_ast(document)
    fragments = {
        definition.name.value: FragmentDetails(definition)
        for definition in document.definitions
        if isinstance(definition, FragmentDefinitionNode)
    }

    def matches_type(graphql_type, value, field_details):
        if value is None:
            return not is_non_null_type(graphql_type)
        graphql_type = get_nullable_type(graphql_type)
        if is_list_type(graphql_type):
            return type(value) is list and all(
                matches_type(graphql_type.of_type, v, field_details) for v in value
            )
        if is_leaf_type(graphql_type):
            return (
                value in graphql_type.values
                if is_enum_type(graphql_type)
                else type(value) is SCALARS[graphql_type.name]
            )
        if is_union_type(graphql_type):
            return any(matches_type(member, value, field_details) for member in graphql_type.types)
        subfields = collect_subfields(
            SCHEMA, fragments, NO_VARIABLES, operation, graphql_type, field_details
        )
        return has_fields(graphql_type, value, subfields.grouped_field_set)

    def has_fields(graphql_type, value, fields):
        return list(value) == list(fields) and all(
            matches_type(
                SCHEMA.get_field(graphql_type, field_details[0].node.name.value).type,
                value[key],
                field_details,
            )
            for key, field_details in fields.items()
        )

    root = SCHEMA.get_root_type(operation.operation)
    roots = collect_fields(SCHEMA, fragments, NO_VARIABLES, root, operation)
    return has_fields(root, data, roots.grouped_field_set)
