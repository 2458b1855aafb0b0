"""The `sheets` rule system's definition, and its names that `rollproof` exports."""

from rollproof.core.rule_system import Hint, LenientRule, Operation, Question, RuleSystem
from rollproof.dice.probability.roll_odds import estimate_odds_cost
from rollproof.dice.sheet import Sheet
from rollproof.games.sheets.adjustment import (
    AdjustmentInput,
    AdjustmentOdds,
    AdjustmentOutcome,
    adjust_sheet,
    adjust_sheet_v1,
    adjustment_odds,
    format_adjustment_notice,
    is_adjustment_valid_in_v1,
    summarize_adjustment,
)

__all__ = [
    "SHEETS",
    "AdjustmentInput",
    "AdjustmentOdds",
    "AdjustmentOutcome",
    "adjust_sheet",
    "adjustment_odds",
]

SHEETS = RuleSystem(
    id="sheets",
    version=2,
    state=Sheet,
    actions=[
        Operation(
            "adjustSheet",
            AdjustmentInput,
            AdjustmentOutcome,
            adjust_sheet,
            summarize_adjustment,
            notice=format_adjustment_notice,
            earlier={1: LenientRule(adjust_sheet_v1, accepts=is_adjustment_valid_in_v1)},
        )
    ],
    odds=[
        Question(
            "adjustmentOdds", AdjustmentInput, AdjustmentOdds, adjustment_odds, estimate_odds_cost
        )
    ],
    examples={
        "adjustSheet": {
            "character": "Ogre",
            "sheet": {"values": [{"name": "hp", "value": 26}]},
            "name": "hp",
            "notation": "-2d6",
        }
    },
    title="Sheet",
    hints={
        "Sheet": Hint(about="Named numbers, for any game"),
        "Sheet.values": Hint("The numbers", initial=[{"name": "hp", "value": 10}]),
        "SheetValue": Hint("number"),
        "SheetValue.name": Hint("Called", about="str"),
        "adjustSheet": Hint("Change a number", button="Change the number"),
        "AdjustmentInput.character": Hint("Whose"),
        "AdjustmentInput.name": Hint("Which", among="sheet.values"),
        "AdjustmentInput.notation": Hint("Add, such as -(1d8+@str)", initial="-1d8"),
        "AdjustmentInput.label": Hint("What for", about="Longsword"),
        "AdjustmentOdds.values": Hint("The number afterwards"),
        "AdjustmentOdds.zeroOrLess": Hint("0 or less", tone="bad"),
        "AdjustmentOdds.expectedValue": Hint("afterwards, on average"),
        "AdjustmentInput.dialect": Hint("Read as", choices={"": "Our notation"}, place="folded"),
    },
)
