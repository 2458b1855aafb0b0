"""The `RuleSystem` for Supplies. `rollproof` re-exports the names in `__all__`."""

from rollproof.core.rule_system import Hint, Operation, Question, RuleSystem
from rollproof.games.supplies.rules import (
    SUPPLY_SPENT,
    USAGE,
    Pack,
    Supply,
    SupplyDie,
    SupplyDieChance,
    SupplyOdds,
    SupplyOutcome,
    UseSupplyInput,
    estimate_supply_odds_cost,
    format_supply_use_notice,
    summarize_supply_use,
    supply_odds,
    use_supply,
)

__all__ = [
    "SUPPLIES",
    "Pack",
    "Supply",
    "SupplyDie",
    "SupplyDieChance",
    "SupplyOdds",
    "SupplyOutcome",
    "UseSupplyInput",
    "supply_odds",
    "use_supply",
]

SUPPLIES = RuleSystem(
    id="supplies",
    version=1,
    state=Pack,
    actions=[
        Operation(
            "useSupply",
            UseSupplyInput,
            SupplyOutcome,
            use_supply,
            summarize_supply_use,
            notice=format_supply_use_notice,
        )
    ],
    odds=[
        Question("supplyOdds", UseSupplyInput, SupplyOdds, supply_odds, estimate_supply_odds_cost)
    ],
    examples={
        "useSupply": {
            "character": "Mira",
            "pack": {"supplies": [{"name": "torches", "die": "D8"}]},
            "supply": "torches",
        }
    },
    error_codes=[SUPPLY_SPENT],
    purposes=[USAGE],
    hints={
        "Pack": Hint("Supplies", about="A die for each"),
        "Pack.supplies": Hint("The pack", initial=[{"name": "Torches", "die": "D6"}]),
        "Supply.name": Hint("Supply"),
        "Supply.die": Hint(initial="D8"),
        "useSupply": Hint("Use a supply", button="Use the supply"),
        "UseSupplyInput.supply": Hint(among="pack.supplies"),
        "UseSupplyInput.label": Hint(place="nowhere"),
        "SupplyOdds.dieAfter": Hint("The supply afterwards"),
        "SupplyOdds.expectedUses": Hint("uses are left, on average"),
    },
)
