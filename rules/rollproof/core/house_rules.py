"""House rules: a group's own file, such as a class table, loaded by a server or a session.

Rules never read one. Its data is copied into an action's input before the action is resolved and
signed.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from rollproof.core import limits
from rollproof.core.models import apply_house_rules, uses_house_rules

# `Model.under` calls the two functions, so they are defined beside it.
__all__ = ["HouseRule", "HouseRuleText", "apply_house_rules", "uses_house_rules"]

HouseRuleText = Annotated[
    str, Field(strict=True, min_length=1, max_length=limits.HOUSE_RULE_LENGTH)
]


@dataclass(frozen=True)
class HouseRule:
    """The declaration of one kind of house rule that a rule system accepts."""

    name: str
    """In camelCase. "classTable" names a field of `setHouseRules`, and ROLLPROOF_CLASS_TABLE."""
    read: Callable[[str], object]
    """Parses the text, and raises `Refusal` if it is invalid. Its docstring describes the field."""
