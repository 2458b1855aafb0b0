"""Compiles a selection into one Python expression that extracts its fields from a result.

For `{ rolls { face } }` it is `{'rolls': [{'face': v1['face']} for v1 in v0['rolls']]}`, which runs
several times faster than traversing the selection. The only client-supplied text in it is the
response keys, which are GraphQL names and are written with `repr`.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from graphql import (
    FieldNode,
    GraphQLList,
    GraphQLNonNull,
    GraphQLObjectType,
    GraphQLUnionType,
    get_nullable_type,
)

from rollproof_service.transports.graphql.plan.selections import Fields

type ResponsePath = tuple[tuple[str, str], ...]
"""The path from a result to a nested value, as pairs of response key and field name."""


class DeferredField(NamedTuple):
    """A field with arguments. The projection sets it to null, and its own endpoint fills it."""

    path: ResponsePath
    parent: GraphQLObjectType
    key: str
    nodes: list[FieldNode]


class Projection:
    """The compiled selection of `nodes` on `graphql_type`, whose subfields `collect` returns.

    `project` applies it to a result, and `source` is its Python source.
    """

    def __init__(
        self,
        graphql_type: Any,
        nodes: list[FieldNode],
        collect: Callable[[GraphQLObjectType, list[FieldNode]], Fields],
    ) -> None:
        self._collect = collect
        self.deferred_fields: list[DeferredField] = []
        self.source = f"lambda v0: {self._compile_value(graphql_type, nodes, 'v0', ())}"
        self.project: Callable[[Any], Any] = eval(self.source, {"__builtins__": {}})

    def _compile_value(
        self, graphql_type: Any, nodes: list[FieldNode], value: str, path: ResponsePath
    ) -> str:
        if not nodes[0].selection_set:
            return value
        nullable_type = get_nullable_type(graphql_type)
        if isinstance(nullable_type, GraphQLList):
            item = f"v{len(path) + 1}"
            element = self._compile_value(nullable_type.of_type, nodes, item, path)
            expression = f"[{element} for {item} in {value}]"
        elif isinstance(nullable_type, GraphQLUnionType):
            branches = (
                f"{self._compile_object(member, nodes, value, path)}"
                f" if {value}.type_name == {member.name!r}"
                for member in nullable_type.types
            )
            expression = f"({' else '.join(branches)} else None)"
        else:
            expression = self._compile_object(nullable_type, nodes, value, path)
        if isinstance(graphql_type, GraphQLNonNull):
            return expression
        return f"(None if {value} is None else {expression})"

    def _compile_object(
        self,
        graphql_type: GraphQLObjectType,
        nodes: list[FieldNode],
        value: str,
        path: ResponsePath,
    ) -> str:
        pairs = []
        for key, children in self._collect(graphql_type, nodes).items():
            name = children[0].name.value
            if name == "__typename":
                expression = repr(graphql_type.name)
            elif graphql_type.fields[name].args:
                self.deferred_fields.append(DeferredField(path, graphql_type, key, children))
                expression = "None"
            else:
                field_type = graphql_type.fields[name].type
                expression = self._compile_value(
                    field_type, children, f"{value}[{name!r}]", (*path, (key, name))
                )
            pairs.append(f"{key!r}: {expression}")
        return f"{{{', '.join(pairs)}}}"
