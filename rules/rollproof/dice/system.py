"""The `dice` rule system's definition, and the dice names that `rollproof` exports."""

from rollproof.core.rolls import RollPurpose
from rollproof.core.rule_system import Hint, Operation, Question, RuleSystem
from rollproof.dice.evaluator import RollOutcome
from rollproof.dice.formula import Formula
from rollproof.dice.parser.dialects import Dialect
from rollproof.dice.probability.roll_odds import (
    RollOdds,
    TotalChance,
    estimate_odds_cost,
    roll_odds,
)
from rollproof.dice.roll_dice import (
    RolledDie,
    RolledTerm,
    RollInput,
    VariableInput,
    build_earlier_version_rule,
    read_formula,
    roll_dice,
    roll_formula,
    summarize_roll,
)
from rollproof.dice.sheet import Sheet, SheetValue

__all__ = [
    "DICE_NOTATION",
    "Dialect",
    "Formula",
    "RollInput",
    "RollOdds",
    "RollOutcome",
    "RolledDie",
    "RolledTerm",
    "Sheet",
    "SheetValue",
    "TotalChance",
    "VariableInput",
    "read_formula",
    "roll_dice",
    "roll_formula",
    "roll_odds",
]

DICE_NOTATION = RuleSystem(
    id="dice",
    version=4,
    actions=[
        Operation(
            "rollDice",
            RollInput,
            RollOutcome,
            roll_dice,
            summarize_roll,
            earlier={version: build_earlier_version_rule(version) for version in (2, 3)},
        )
    ],
    odds=[Question("rollOdds", RollInput, RollOdds, roll_odds, estimate_odds_cost)],
    examples={"rollDice": {"notation": "4d6kh3+2"}},
    purposes=[RollPurpose.DICE],
    title="Dice",
    hints={
        "rollDice": Hint("Roll", button="Roll the dice"),
        "RollInput.notation": Hint("Dice, such as 1d20+@str", initial="1d20"),
        "RollInput.label": Hint("What for", about="Initiative"),
        "RollInput.against": Hint("Target"),
        "RollInput.dialect": Hint("Read as", choices={"": "Our notation"}, place="folded"),
        "RollInput.variables": Hint(place="folded"),
        "VariableInput.name": Hint("Name after the @"),
        "RollOdds.success": Hint("Success against the target"),
        "RollOdds.totals": Hint("The total"),
        "RollOdds.expectedTotal": Hint("on average"),
    },
)
