"""Clients of the last release must keep working. Its schema is the copy beside this file.

At each release, copy schema.graphql here under that release's version.
"""

from pathlib import Path

import pytest
from graphql import (
    DangerousChangeType,
    build_schema,
    find_breaking_changes,
    find_dangerous_changes,
    is_input_object_type,
    print_ast,
)

from tests.helpers.external_tools import ROOT

RELEASED = Path(__file__).with_name("schema-0.3.0.graphql").read_text("utf-8")


def find_breaking_descriptions(schema):
    old, new = build_schema(RELEASED), build_schema(schema)
    descriptions = [change.description for change in find_breaking_changes(old, new)]
    # A new default passes every type check, yet changes what an old request means.
    descriptions += [
        change.description
        for change in find_dangerous_changes(old, new)
        if change.type is DangerousChangeType.ARG_DEFAULT_VALUE_CHANGE
    ]
    old_properties, new_properties = get_input_properties(old), get_input_properties(new)
    return descriptions + [
        f"{name} changed."
        for name in old_properties
        if new_properties.get(name, old_properties[name]) != old_properties[name]
    ]


def get_input_properties(schema):
    """Return what graphql-core does not compare: input field defaults and `@oneOf`."""
    properties = {}
    for input_type in filter(is_input_object_type, schema.type_map.values()):
        properties[f"@oneOf on {input_type.name}"] = input_type.is_one_of
        for name, field in input_type.fields.items():
            default = field.ast_node.default_value
            properties[f"The default of {input_type.name}.{name}"] = default and print_ast(default)
    return properties


def edit_released_schema(old, new):
    assert old in RELEASED
    return RELEASED.replace(old, new, 1)


def test_schema_has_no_breaking_change():
    assert find_breaking_descriptions((ROOT / "schema.graphql").read_text("utf-8")) == []


@pytest.mark.slow
@pytest.mark.parametrize(
    ("old", "new", "expected_name"),
    [
        ("  resolveCast(", "  castSpell(", "resolveCast"),
        ("  face: Int!", "  face: Int", "face"),
        ("  cost: Int!", "  cost: Int!\n  school: String!", "school"),
        ("  CHANNELING\n", "", "CHANNELING"),
        ("first: Int = 100", "first: Int = 10", "first"),
        ("lastGasp: Boolean = false", "lastGasp: Boolean = true", "lastGasp"),
        ("lastGasp: Boolean = false", "lastGasp: Boolean", "lastGasp"),
        ("input CasterChangesInput {", "input CasterChangesInput @oneOf {", "@oneOf"),
    ],
)
def test_breaking_change_is_reported(old, new, expected_name):
    assert expected_name in " ".join(find_breaking_descriptions(edit_released_schema(old, new)))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("type Roll {", "type Roll {\n  colour: String"),
        ("  cost: Int!", "  cost: Int!\n  silent: Boolean = false"),
        ("enum ErrorCode {", "enum ErrorCode {\n  TOO_TIRED"),
    ],
)
def test_addition_is_compatible(old, new):
    assert find_breaking_descriptions(edit_released_schema(old, new)) == []
