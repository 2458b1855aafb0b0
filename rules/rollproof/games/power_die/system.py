"""The `RuleSystem` and UI hints of the Power Die. `rollproof` re-exports `__all__`."""

from rollproof.core.errors import ErrorCode
from rollproof.core.rolls import RollPurpose
from rollproof.core.rule_system import Hint, LenientRule, Operation, Question, RuleSystem
from rollproof.games.power_die.caster import (
    Caster,
    NewCasterInput,
    PowerDie,
    Recharge,
    RecoveryInput,
    RecoveryOutcome,
    new_caster,
    recover_power,
)
from rollproof.games.power_die.casting import (
    CastInput,
    CastOutcome,
    CastPurpose,
    resolve_cast,
    resolve_cast_v2,
)
from rollproof.games.power_die.odds import (
    CastOdds,
    PowerDieChance,
    RecoveryOdds,
    TraitOdds,
    cast_odds,
    estimate_cast_odds_cost,
    estimate_recovery_odds_cost,
    estimate_trait_odds_cost,
    recovery_odds,
    trait_odds,
)
from rollproof.games.power_die.summaries import (
    format_cast_notice,
    format_recovery_notice,
    format_trait_notice,
    summarize_cast,
    summarize_recovery,
    summarize_trait_roll,
)
from rollproof.games.power_die.trait_roll import (
    ArcaneEdge,
    Edition,
    SkillRoll,
    SkillRollInput,
    TraitDie,
    TraitInput,
    TraitOutcome,
    roll_trait,
    roll_trait_v2,
)

__all__ = [
    "POWER_DIE",
    "ArcaneEdge",
    "CastInput",
    "CastOdds",
    "CastOutcome",
    "CastPurpose",
    "Caster",
    "Edition",
    "NewCasterInput",
    "PowerDie",
    "PowerDieChance",
    "Recharge",
    "RecoveryInput",
    "RecoveryOdds",
    "RecoveryOutcome",
    "SkillRoll",
    "SkillRollInput",
    "TraitDie",
    "TraitInput",
    "TraitOdds",
    "TraitOutcome",
    "cast_odds",
    "new_caster",
    "recover_power",
    "recovery_odds",
    "resolve_cast",
    "roll_trait",
    "trait_odds",
]

UI_HINTS = {
    "Caster": Hint("Power Die", about="One die for Power Points"),
    "Caster.die": Hint("Die now"),
    "Caster.maxDie": Hint("Die when rested"),
    "Caster.recharge": Hint(),
    "Caster.minutesBanked": Hint("Minutes of rest banked"),
    "resolveCast": Hint("Cast", button="Cast the power"),
    "CastInput.label": Hint("Power", about="Bolt"),
    "CastInput.cost": Hint("Cost, in Power Points", initial=3),
    "CastInput.purpose": Hint(
        "Paid for", choices={"POWER": "Casting", "MAINTAIN": "Maintaining", "EDGE": "An Edge"}
    ),
    "CastInput.skill": Hint(initial={}),
    "CastInput.lastGasp": Hint("Last gasp: cast even if the die cannot pay"),
    "SkillRollInput.die": Hint("Arcane skill", initial="D8", choices={"": "No roll"}),
    "TraitInput.label": Hint("Trait", about="Notice"),
    "TraitTest.die": Hint(initial="D6"),
    "TraitTest.modifier": Hint(),
    "TraitTest.bennies": Hint("Bennies, while it fails"),
    "SkillRollInput.edge": Hint(place="folded"),
    "TraitTest.targetNumber": Hint(place="folded"),
    "TraitTest.edition": Hint(place="folded"),
    "TraitTest.wildDie": Hint("Wild Die", place="folded", when={"wildCard": [True]}),
    "TraitTest.wildCard": Hint("Wild Card: an Extra rolls no Wild Die", place="folded", stays=True),
    "CastOdds.dieAfter": Hint("The Power Die afterwards"),
    "CastOdds.success": Hint("Success of the arcane skill"),
    "CastOdds.expectedCasts": Hint("casts like this are left, on average"),
    "CastOdds.expectedBenniesSpent": Hint("Bennies spent, on average"),
    "recoverPower": Hint("Recover", button="Rest and recover"),
    "RecoveryInput.minutes": Hint("Minutes of rest", initial=480),
    "RecoveryInput.label": Hint(place="nowhere"),
    "RecoveryOdds.dieAfter": Hint("The Power Die afterwards"),
    "RecoveryOdds.expectedMinutesToFull": Hint("minutes until the die is full, on average"),
    "rollTrait": Hint("Trait", button="Roll the trait"),
    "TraitOdds.success": Hint(),
    "TraitOdds.withRaise": Hint("With a raise"),
    "TraitOdds.criticalFailure": Hint(tone="bad"),
    "TraitOdds.expectedBenniesSpent": Hint("Bennies spent, on average"),
}


POWER_DIE = RuleSystem(
    id="power-die",
    version=3,
    state=Caster,
    actions=[
        Operation(
            "resolveCast",
            CastInput,
            CastOutcome,
            resolve_cast,
            summarize_cast,
            notice=format_cast_notice,
            earlier={2: LenientRule(resolve_cast_v2)},
        ),
        Operation(
            "recoverPower",
            RecoveryInput,
            RecoveryOutcome,
            recover_power,
            summarize_recovery,
            notice=format_recovery_notice,
        ),
        Operation(
            "rollTrait",
            TraitInput,
            TraitOutcome,
            roll_trait,
            summarize_trait_roll,
            notice=format_trait_notice,
            since=2,
            earlier={2: LenientRule(roll_trait_v2)},
        ),
    ],
    odds=[
        Question("castOdds", CastInput, CastOdds, cast_odds, estimate_cast_odds_cost),
        Question(
            "recoveryOdds", RecoveryInput, RecoveryOdds, recovery_odds, estimate_recovery_odds_cost
        ),
        Question("traitOdds", TraitInput, TraitOdds, trait_odds, estimate_trait_odds_cost),
    ],
    look_ups=[Question("newCaster", NewCasterInput, Caster, new_caster)],
    examples={
        "resolveCast": {
            "character": "Mira",
            "caster": {"die": "D8"},
            "cost": 3,
            "skill": {"die": "D8"},
        },
        "recoverPower": {"caster": {"die": "D4", "maxDie": "D8"}, "minutes": 240},
        "rollTrait": {"character": "Mira", "label": "Notice", "die": "D8", "bennies": 1},
        "newCaster": {"powerPoints": 15},
    },
    error_codes=[ErrorCode.NO_POWER_DIE, ErrorCode.COST_TOO_HIGH],
    purposes=[
        RollPurpose.SKILL,
        RollPurpose.WILD,
        RollPurpose.CONFIRM,
        RollPurpose.POWER,
        RollPurpose.RECOVERY,
    ],
    title="Power Die",
    hints=UI_HINTS,
)
