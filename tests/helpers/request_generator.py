"""Random GraphQL requests, both valid and slightly invalid."""

import json

from graphql import (
    get_named_type,
    get_nullable_type,
    is_enum_type,
    is_leaf_type,
    is_list_type,
    is_union_type,
)

from tests.helpers.graphql_documents import SCHEMA

INVALID_VALUES = [
    None,
    True,
    0,
    -1,
    7,
    2**31,
    2**70,
    0.5,
    "",
    "D6",
    "x",
    "\x1b",
    [],
    [None],
    [1],
    {},
    {"x": 1},
    {"seed": None},
]


class RequestGenerator:
    """Builds one random request with literals, variables, aliases, fragments and directives.

    `error_rate` scales the probability of each kind of mistake.
    """

    def __init__(self, rng, error_rate, directive_rate=0.08):
        self.rng, self.error_rate, self.directive_rate = rng, error_rate, directive_rate
        self.definitions, self.variables, self.fragments = [], {}, []

    def draw_boolean(self, probability):
        return self.rng.random() < probability

    def request(self, operation_type, calls):
        """Return a document and its variables for `calls`, pairs of a root field and arguments."""
        root = SCHEMA.query_type if operation_type == "query" else SCHEMA.mutation_type
        fields = [
            self.build_field(root, name, arguments, f"r{n}: ")
            for n, (name, arguments) in enumerate(calls)
        ]
        body = self.group_fields(root, fields + ["__typename"] * self.draw_boolean(0.3))
        definitions = f"({', '.join(self.definitions)})" if self.definitions else ""
        return f"{operation_type} Q{definitions} {body}\n" + "\n".join(
            self.fragments
        ), self.variables

    def build_field(self, parent, name, arguments, alias=""):
        field = parent.fields[name]
        argument_texts = [
            f"{key}: {self.build_value(field.args[key].type, value)}"
            for key, value in arguments.items()
        ]
        call = f"{alias}{name}({', '.join(argument_texts)})" if argument_texts else alias + name
        return f"{call}{self.build_directive()} {self.build_selection(get_named_type(field.type))}"

    def build_selection(self, graphql_type):
        if is_leaf_type(graphql_type):
            return ""
        if is_union_type(graphql_type):
            members = [
                *self.rng.sample(list(graphql_type.types), 3),
                SCHEMA.type_map["RollOutcome"],
            ]
            return (
                "{ __typename "
                + " ".join(f"... on {m} {self.build_selection(m)}" for m in members)
                + "}"
            )
        fields = ["t: __typename"] * self.draw_boolean(0.2) + ["nothing"] * self.draw_boolean(
            self.error_rate / 20
        )
        for name in self.rng.choices(list(graphql_type.fields), k=self.rng.randint(1, 5)):
            if graphql_type.fields[name].args:
                page = {"first": self.rng.choice([0, 1, 2, 50])}
                fields.append(
                    self.build_field(graphql_type, name, page, f"page{self.rng.randrange(10**6)}: ")
                )
            else:
                fields.append(
                    self.build_field(graphql_type, name, {}, f"{name}2: " * self.draw_boolean(0.2))
                )
        if getattr(graphql_type, "interfaces", None) and self.draw_boolean(0.3):
            fields.append(f"... on Payload {self.build_selection(graphql_type.interfaces[0])}")
        return self.group_fields(graphql_type, fields)

    def group_fields(self, graphql_type, fields):
        """Return a selection set of `fields`, sometimes with its tail in a fragment."""
        split_index = self.rng.randrange(len(fields))
        tail = f"{{ {' '.join(fields[split_index:])} }}"
        if self.draw_boolean(0.2):
            name = f"F{len(self.fragments)}"
            self.fragments.append(f"fragment {name} on {graphql_type} {tail}")
            fields = [
                *fields[:split_index],
                f"...{name}{self.build_directive()}",
                f"...{name}" * self.draw_boolean(0.3),
            ]
        elif self.draw_boolean(0.2):
            condition = f"on {graphql_type}" * self.draw_boolean(0.5)
            fields = [*fields[:split_index], f"... {condition}{self.build_directive()} {tail}"]
        return f"{{ {' '.join(fields)} }}"

    def build_directive(self):
        if not self.draw_boolean(self.directive_rate):
            return ""
        condition = self.build_value(
            SCHEMA.get_directive("skip").args["if"].type, self.draw_boolean(0.5)
        )
        return f" @{self.rng.choice(['skip', 'include'])}(if: {condition})"

    def build_value(self, graphql_type, value):
        """Return `value` as a literal, or as a reference to a new variable."""
        if not self.draw_boolean(0.3):
            return self.build_literal(graphql_type, value, self.build_value)
        name = f"v{len(self.definitions)}"
        if self.draw_boolean(0.2):
            default = self.build_constant(graphql_type, value)
            self.definitions.append(f"${name}: {get_nullable_type(graphql_type)} = {default}")
            if self.draw_boolean(0.4):
                self.variables[name] = self.rng.choice([value, value, None])
        else:
            self.definitions.append(
                f"${name}: {get_nullable_type(graphql_type)}!"
                if self.draw_boolean(0.5)
                else f"${name}: {graphql_type}"
            )
            if not self.draw_boolean(self.error_rate):
                self.variables[name] = self.corrupt_value(value)
        return f"${name}"

    def build_constant(self, graphql_type, value):
        return self.build_literal(graphql_type, value, self.build_constant)

    def build_literal(self, graphql_type, value, build_item):
        graphql_type = get_nullable_type(graphql_type)
        if self.draw_boolean(self.error_rate / 4):
            return self.rng.choice(["null", "1", '"x"', "[]", "{}", "D6", "1.5"])
        if is_list_type(graphql_type):
            if len(value) == 1 and self.draw_boolean(0.5):
                return self.build_literal(graphql_type.of_type, value[0], build_item)
            return f"[{', '.join(build_item(graphql_type.of_type, item) for item in value)}]"
        if isinstance(value, dict):
            return (
                "{"
                + ", ".join(
                    f"{k}: {build_item(graphql_type.fields[k].type, v)}" for k, v in value.items()
                )
                + "}"
            )
        return value if is_enum_type(graphql_type) else json.dumps(value, ensure_ascii=False)

    def corrupt_value(self, value):
        """Return `value` with random parts replaced, removed or unwrapped from their list."""
        if self.draw_boolean(self.error_rate):
            return self.rng.choice(INVALID_VALUES)
        if isinstance(value, dict):
            return {
                k: self.corrupt_value(v)
                for k, v in value.items()
                if not self.draw_boolean(self.error_rate / 2)
            }
        if isinstance(value, list):
            return (
                self.corrupt_value(value[0])
                if len(value) == 1 and self.draw_boolean(0.3)
                else [*map(self.corrupt_value, value)]
            )
        return value
