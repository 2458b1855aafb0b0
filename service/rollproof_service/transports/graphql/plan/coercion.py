"""GraphQL input coercion, compiled once for each type and argument.

Only valid values are handled. Any other raises `UnsupportedByPlanError`, so that graphql-core
reports the error. Defaults are left to the models, from which the schema's defaults come.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

from graphql import (
    GRAPHQL_MAX_INT,
    GRAPHQL_MIN_INT,
    GraphQLEnumType,
    GraphQLInputObjectType,
    GraphQLList,
    GraphQLNonNull,
    ListValueNode,
    ObjectValueNode,
    ValueNode,
    VariableNode,
    get_nullable_type,
    is_required_input_field,
    value_from_ast_untyped,
)

from rollproof.core.models import Json
from rollproof_service.transports.graphql.schema.strawberry_internals import has_one_of_directive

type Coercer = Callable[[Any], Any]


class UnsupportedByPlanError(Exception):
    """The request must be executed by Strawberry. It is raised before any endpoint runs."""


def build_coercer(graphql_type: Any) -> Coercer:
    """Return a function that checks a value against `graphql_type` and drops its null fields."""
    coerce = _build_non_null_coercer(get_nullable_type(graphql_type))
    if isinstance(graphql_type, GraphQLNonNull):
        return coerce
    return lambda value: None if value is None else coerce(value)


def _build_non_null_coercer(graphql_type: Any) -> Coercer:
    if isinstance(graphql_type, GraphQLList):
        coerce_item = build_coercer(graphql_type.of_type)

        def coerce_list(value: Any) -> list[Any]:
            if value is None:
                raise UnsupportedByPlanError
            return (
                [coerce_item(item) for item in value]
                if type(value) is list
                else [coerce_item(value)]
            )

        return coerce_list
    return _build_named_coercer(graphql_type)


@cache
def _build_named_coercer(graphql_type: Any) -> Coercer:
    if isinstance(graphql_type, GraphQLInputObjectType):
        return _build_object_coercer(graphql_type)
    if isinstance(graphql_type, GraphQLEnumType):
        names = frozenset(graphql_type.values)
        return lambda value: value if type(value) is str and value in names else _reject_value()
    return _SCALARS.get(graphql_type.name, _reject_value)


def _build_object_coercer(graphql_type: GraphQLInputObjectType) -> Coercer:
    fields = {
        name: _build_non_null_coercer(get_nullable_type(field.type))
        for name, field in graphql_type.fields.items()
    }
    required = {
        name for name, field in graphql_type.fields.items() if is_required_input_field(field)
    }
    field_names, one_of = fields.keys(), has_one_of_directive(graphql_type)

    def coerce(value: Any) -> Json:
        if type(value) is not dict or not value.keys() <= field_names:
            raise UnsupportedByPlanError
        present = {name: fields[name](item) for name, item in value.items() if item is not None}
        if not required <= present.keys() or (one_of and not len(value) == len(present) == 1):
            raise UnsupportedByPlanError
        return present

    return coerce


def _reject_value(value: Any = None) -> Any:
    raise UnsupportedByPlanError


_SCALARS: dict[str, Coercer] = {
    "Int": lambda value: (
        value
        if type(value) is int and GRAPHQL_MIN_INT <= value <= GRAPHQL_MAX_INT
        else _reject_value()
    ),
    "String": lambda value: value if type(value) is str else _reject_value(),
    "Boolean": lambda value: value if type(value) is bool else _reject_value(),
    "ID": lambda value: str(value) if type(value) in (str, int) else _reject_value(),
}


def build_graphql_literal_evaluator(node: ValueNode, graphql_type: Any) -> Callable[[Json], Any]:
    """Return a function from the coerced variables to the value of the validated literal `node`, of
    type `graphql_type`.
    """
    nullable_type = get_nullable_type(graphql_type)
    if isinstance(node, VariableNode):
        name = node.name.value
        if isinstance(graphql_type, GraphQLNonNull):
            return lambda variables: _reject_value() if variables[name] is None else variables[name]
        return lambda variables: variables[name]
    if isinstance(nullable_type, GraphQLList) and isinstance(node, ListValueNode | ObjectValueNode):
        nodes = node.values or () if isinstance(node, ListValueNode) else [node]
        evaluators = [
            build_graphql_literal_evaluator(item_node, nullable_type.of_type) for item_node in nodes
        ]
        return lambda variables: [evaluate(variables) for evaluate in evaluators]
    if isinstance(node, ObjectValueNode):
        return build_fields_evaluator(
            node.fields, nullable_type.fields, has_one_of_directive(nullable_type)
        )
    value = build_coercer(graphql_type)(value_from_ast_untyped(node))
    return lambda _: value


def build_fields_evaluator(
    nodes: Any, definitions: Any, one_of: bool = False
) -> Callable[[Json], Json]:
    """Return a function from the coerced variables to an object's fields or a field's arguments.

    `nodes` are the literals and `definitions` their schema definitions. If `one_of` is True, the
    function rejects an empty result.
    """
    evaluators = [
        (
            node.name.value,
            build_graphql_literal_evaluator(node.value, definitions[node.name.value].type),
        )
        for node in nodes or ()
    ]

    def evaluate_fields(variables: Json) -> Json:
        present = {
            name: value
            for name, evaluate in evaluators
            if (value := evaluate(variables)) is not None
        }
        return _reject_value() if one_of and not present else present

    return evaluate_fields
