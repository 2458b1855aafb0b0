"""GraphQL documents that select every field, built from the committed schema."""

from graphql import build_schema, get_named_type, is_leaf_type, is_union_type

from tests.helpers.external_tools import ROOT

SCHEMA = build_schema((ROOT / "schema.graphql").read_text("utf-8"))
ROOT_FIELDS = {**SCHEMA.query_type.fields, **SCHEMA.mutation_type.fields}


def select_all_fields(graphql_type):
    """Return a recursive selection of each field of `graphql_type` that has no arguments."""
    graphql_type = get_named_type(graphql_type)
    if is_leaf_type(graphql_type):
        return ""
    if is_union_type(graphql_type):
        return "{ __typename }"
    fields = (
        name + select_all_fields(field.type)
        for name, field in graphql_type.fields.items()
        if not field.args
    )
    return f"{{ {' '.join(fields)} }}"


def build_document(name):
    """Return a document for the operation `name`, with a same-named variable for each argument."""
    field, operation_type = (
        ROOT_FIELDS[name],
        "query" if name in SCHEMA.query_type.fields else "mutation",
    )
    variables = ", ".join(
        f"${argument}: {definition.type}" for argument, definition in field.args.items()
    )
    arguments = ", ".join(f"{argument}: ${argument}" for argument in field.args)
    return (
        f"{operation_type} ({variables}) {{ {name}({arguments}) {select_all_fields(field.type)} }}"
    )
