"""Every use of Strawberry's private API. test_internals.py checks each one."""

import strawberry
from graphql import GraphQLInputObjectType, GraphQLSchema, specified_rules
from strawberry.schema.validation_rules.maybe_null import MaybeNullValidationRule
from strawberry.schema.validation_rules.one_of import OneOfInputValidationRule

VALIDATION_RULES = (*specified_rules, MaybeNullValidationRule, OneOfInputValidationRule)
"""The rules by which Strawberry validates a document."""


def get_core_schema(schema: strawberry.Schema) -> GraphQLSchema:
    """Return the graphql-core schema that Strawberry built for `schema`."""
    return schema._schema


def has_one_of_directive(input_type: GraphQLInputObjectType) -> bool:
    """Return True if `input_type` has the @oneOf directive."""
    # Strawberry enforces @oneOf itself, and does not set it on the graphql-core type.
    return bool(input_type.extensions["strawberry-definition"].is_one_of)
