"""Versioning: how a rule system is extended without invalidating signed or stored data.

A field added in a later version is marked `Annotated[T, Since(2)]`. While it has its default, it is
omitted from receipts and stores, so an earlier release can read any data that does not use it. It
is restored on reading. An existing field that accepts new values is marked `WiderSince`.
"""

from collections.abc import Callable, Mapping
from functools import cache
from typing import Any, NamedTuple

from pydantic_core import to_jsonable_python

from rollproof.core.models import Json, Model
from rollproof.core.type_info import Since, WiderSince, get_field_types

__all__ = [
    "FORMAT_1_SYSTEMS",
    "Since",
    "VersionsInUse",
    "WiderSince",
    "fill_missing_fields",
    "find_lowest_version",
    "get_rule_for_version",
    "strip_unused_fields",
]


type VersionsInUse = dict[type[Model] | str, int]
"""The highest version in use, by the model that has the field or by a system's id."""

FORMAT_1_SYSTEMS = frozenset({"dice", "power-die", "usage-dice", "play-energy-mind", "sessions"})
"""The systems whose version 1 every verifier of receipt format 1 supports."""


class _ModelAdditions(NamedTuple):
    """What has been added to a model since its first version, at any depth."""

    model: type[Model]
    added_fields: tuple[tuple[str, Any, Since], ...]
    """The name, default and marker of each added field."""
    widened_fields: tuple[tuple[str, WiderSince], ...]
    nested_additions: tuple[tuple[str, _ModelAdditions], ...]


@cache
def _get_model_additions(model: type[Model]) -> _ModelAdditions | None:
    added, widened, nested = [], list[tuple[str, WiderSince]](), []
    for field, (name, type_info) in zip(
        model.model_fields.values(), get_field_types(model).items(), strict=True
    ):
        if type_info.since:
            default = field.get_default(call_default_factory=True)
            added.append((name, to_jsonable_python(default), type_info.since))
        widened += [(name, marker) for marker in type_info.widenings]
        if child := type_info.model and _get_model_additions(type_info.model):
            nested.append((name, child))
    return (
        _ModelAdditions(model, (*added,), (*widened,), (*nested,))
        if added or widened or nested
        else None
    )


def strip_unused_fields(model: type[Model], value: Json, versions: VersionsInUse) -> Json:
    """Return `value`, valid JSON for `model`, without the `Since` fields that have their defaults.

    The versions that the remaining fields require are recorded in `versions`.
    """
    additions = _get_model_additions(model)
    return _strip_unused_fields(additions, value, versions) if additions else value


def _strip_unused_fields(additions: _ModelAdditions, value: Json, versions: VersionsInUse) -> Json:
    value = value.copy()
    for name, default, since in additions.added_fields:
        if value.get(name, default) == default:
            value.pop(name, None)
        else:
            owner = since.system or additions.model
            versions[owner] = max(versions.get(owner, 1), since.version)
    for name, widening in additions.widened_fields:
        if (field_value := value.get(name)) is not None and widening.is_new(field_value):
            versions[additions.model] = max(versions.get(additions.model, 1), widening.version)
    for name, child_additions in additions.nested_additions:
        if type(child := value.get(name)) is dict:
            value[name] = _strip_unused_fields(child_additions, child, versions)
        elif child:
            value[name] = [_strip_unused_fields(child_additions, item, versions) for item in child]
    return value


def fill_missing_fields(model: type[Model], value: Json) -> Json:
    """Return `value`, signed or stored JSON for `model`, with omitted `Since` fields restored."""
    additions = _get_model_additions(model)
    upgraded: Json = _fill_missing_fields(additions, value) if additions else value
    return upgraded


def _fill_missing_fields(additions: _ModelAdditions, value: Any) -> Any:
    if type(value) is list:
        return [_fill_missing_fields(additions, item) for item in value]
    if type(value) is not dict or not value:
        return value
    value = value.copy()
    for name, default, _ in additions.added_fields:
        value.setdefault(name, default)
    for name, child_additions in additions.nested_additions:
        if name in value:
            value[name] = _fill_missing_fields(child_additions, value[name])
    return value


def get_rule_for_version[RuleT](
    version: int, current: RuleT, previous_rules: Mapping[int, RuleT]
) -> RuleT:
    """Return the rule of `version`: one of `previous_rules`, or else `current`.

    `previous_rules` is keyed by the last version that used each rule.
    """
    return next(
        (
            previous_rules[last_version]
            for last_version in sorted(previous_rules)
            if last_version >= version
        ),
        current,
    )


def find_lowest_version[RuleT](
    version: int, previous_rules: Mapping[int, RuleT], gives_same_result: Callable[[RuleT], bool]
) -> int:
    """Return the lowest version, from `version` on, that reproduces the current result.

    `gives_same_result` tests one of `previous_rules`, which are keyed by their last versions.
    """
    for last_version in sorted(previous_rules):
        if last_version >= version:
            if gives_same_result(previous_rules[last_version]):
                break
            version = last_version + 1
    return version
