"""The API for writing a rule system. `rollproof` re-exports all of it."""

from pydantic import Field

from rollproof.core.errors import ErrorCode, NeededDie, Refusal, UserError, invalid, over_limit
from rollproof.core.house_rules import HouseRule
from rollproof.core.models import (
    Action,
    By,
    Character,
    Flag,
    House,
    Json,
    Label,
    Model,
    Name,
    Read,
    State,
    Target,
    Text,
    Whole,
)
from rollproof.core.odds import CountChance, Exact, check_work, count_chances
from rollproof.core.rolls import Dice, DieName, Roll, RollPurpose
from rollproof.core.rule_system import Hint, Operation, Question, Result, RulebookError, RuleSystem
from rollproof.core.text import count, labelled, listing, quote
from rollproof.core.type_info import Implied
from rollproof.core.validation import validate
from rollproof.core.versioning import Since, WiderSince
from rollproof.dice.probability.markov_chains import Walk

__all__ = [
    "Action",
    "By",
    "Character",
    "CountChance",
    "Dice",
    "DieName",
    "ErrorCode",
    "Exact",
    "Field",
    "Flag",
    "Hint",
    "House",
    "HouseRule",
    "Implied",
    "Json",
    "Label",
    "Model",
    "Name",
    "NeededDie",
    "Operation",
    "Question",
    "Read",
    "Refusal",
    "Result",
    "Roll",
    "RollPurpose",
    "RuleSystem",
    "RulebookError",
    "Since",
    "State",
    "Target",
    "Text",
    "UserError",
    "Walk",
    "Whole",
    "WiderSince",
    "check_work",
    "count",
    "count_chances",
    "invalid",
    "labelled",
    "listing",
    "over_limit",
    "quote",
    "validate",
]
