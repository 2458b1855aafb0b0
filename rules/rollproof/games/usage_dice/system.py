"""The `RuleSystem` and UI hints of Usage Dice. `rollproof` re-exports `__all__`."""

from typing import Annotated

from rollproof.core.errors import ErrorCode
from rollproof.core.house_rules import HouseRule
from rollproof.core.rolls import RollPurpose
from rollproof.core.rule_system import (
    CliCommand,
    Hint,
    LenientRule,
    Operation,
    Question,
    RuleSystem,
)
from rollproof.core.versioning import Since
from rollproof.games.usage_dice.class_table import (
    ClassRow,
    ClassTable,
    ClassTableInput,
    class_table,
    estimate_class_table_cost,
    format_rows_as_csv,
)
from rollproof.games.usage_dice.class_table_csv import CLASS_TABLE, parse_class_table
from rollproof.games.usage_dice.combatant import Combatant, TableRow, TrackInput, usage_track
from rollproof.games.usage_dice.damage_parser import Attack, Attacks
from rollproof.games.usage_dice.healing import (
    HealingInput,
    HealingMethod,
    HealingOutcome,
    resolve_healing,
    resolve_healing_v2,
)
from rollproof.games.usage_dice.hits import (
    AreaHitInput,
    AreaHitOutcome,
    HitInput,
    HitOutcome,
    Save,
    resolve_area_hit,
    resolve_area_hit_v2,
    resolve_hit,
    resolve_hit_v2,
)
from rollproof.games.usage_dice.monsters import (
    Monster,
    NewMonsterInput,
    estimate_new_monster_cost,
    new_monster,
)
from rollproof.games.usage_dice.odds import (
    AreaHitOdds,
    HealingOdds,
    HitOdds,
    area_hit_odds,
    estimate_area_hit_odds_cost,
    estimate_healing_odds_cost,
    estimate_hit_odds_cost,
    healing_odds,
    hit_odds,
)
from rollproof.games.usage_dice.summaries import (
    format_area_hit_notice,
    format_healing_notice,
    format_hit_notice,
    summarize_area_hit,
    summarize_healing,
    summarize_hit,
)
from rollproof.games.usage_dice.tracks import CharacterClass, Step, Track, UsageDie

__all__ = [
    "USAGE_DICE",
    "AreaHitInput",
    "AreaHitOdds",
    "AreaHitOutcome",
    "Attack",
    "Attacks",
    "CharacterClass",
    "ClassRow",
    "ClassTableInput",
    "Combatant",
    "HealingInput",
    "HealingMethod",
    "HealingOdds",
    "HealingOutcome",
    "HitInput",
    "HitOdds",
    "HitOutcome",
    "Monster",
    "NewMonsterInput",
    "Save",
    "Step",
    "TableRow",
    "TrackInput",
    "UsageDie",
    "area_hit_odds",
    "class_table",
    "healing_odds",
    "hit_odds",
    "new_monster",
    "resolve_area_hit",
    "resolve_healing",
    "resolve_hit",
    "usage_track",
]

UI_HINTS = {
    "Combatant": Hint("Usage Dice", about="A track of dice for hit points"),
    "Attacks": Hint(about="A monster's, as buttons"),
    "Attacks.items": Hint("Its attacks"),
    "Attack.label": Hint("With"),
    "Attack.damage": Hint(),
    "Attack.saves": Hint(place="folded", initial=1),
    "Attack.routine": Hint(place="folded"),
    "Attack.alternative": Hint("In place of the routine before", place="folded"),
    "Attack.later": Hint("After the hit, and not with it", place="folded"),
    "resolveHit": Hint("Attack", button="Land the hit"),
    "HitInput.character": Hint("Target"),
    "HitInput.label": Hint("With", about="Axe"),
    "HitInput.damage": Hint(initial="1d8", about="One save", when={"hits": [None]}),
    "HitInput.hits": Hint("Hits, in place of damage", about="From the damage", place="folded"),
    "HitInput.wear": Hint("Wear: each averted hit raises the target", place="folded", stays=True),
    "HitInput.spendConPoints": Hint("Spend a CON point on a near miss", place="folded", stays=True),
    "HitOdds.woundsTaken": Hint(tone="warn"),
    "HitOdds.out": Hint("Out of action", tone="bad"),
    "HitOdds.expectedHitsToFall": Hint("single hits until out, on average"),
    "HitOdds.hitsToFall": Hint("Single hits until out"),
    "HitOdds.moreHitsToFall": Hint(place="nowhere"),
    "resolveAreaHit": Hint("Area hit", button="Hit them all"),
    "resolveHealing": Hint("Heal", button="Heal the wounds"),
    "HealingInput.character": Hint("Whom"),
    "HealingInput.label": Hint("With", about="A potion"),
    "HealingInput.method": Hint(
        choices={"ROLL": "Roll for it", "STEP": "A step each", "FULL": "In full"}
    ),
    "HealingInput.hitDice": Hint("Hit Dice", when={"method": ["ROLL", "STEP"]}),
    "HealingInput.consolation": Hint(
        "Consolation: a failed roll lowers the target", when={"method": ["ROLL"]}, stays=True
    ),
    "HealingOdds.unwounded": Hint("Unhurt"),
    "HealingOdds.expectedWoundsHealed": Hint("steps regained, on average"),
}


_EXAMPLE_FIGHTER = {"characterClass": "FIGHTER", "level": 7}
_EXAMPLE_GOBLIN_HIT = {"combatant": {"characterClass": "MONSTER", "level": 1}, "damage": "3d6"}
_TABLE_COMMAND = CliCommand(
    "table",
    "Print each class's Usage Dice track, compared with rolled hit points.",
    {"--class": "characterClass", "--level": "level", "--class-name": "className"},
    format_rows_as_csv,
)

USAGE_DICE = RuleSystem(
    id="usage-dice",
    version=4,
    state=[Combatant, Annotated[Attacks, Since(3)]],
    actions=[
        Operation(
            "resolveHit",
            HitInput,
            HitOutcome,
            resolve_hit,
            summarize_hit,
            notice=format_hit_notice,
            earlier={
                2: LenientRule(resolve_hit_v2, accepts=lambda hit: hit.is_valid_in_version(2)),
                3: LenientRule(resolve_hit, accepts=lambda hit: hit.is_valid_in_version(3)),
            },
        ),
        Operation(
            "resolveAreaHit",
            AreaHitInput,
            AreaHitOutcome,
            resolve_area_hit,
            summarize_area_hit,
            notice=format_area_hit_notice,
            earlier={
                2: LenientRule(
                    resolve_area_hit_v2, accepts=lambda area: area.is_valid_in_version(2)
                ),
                3: LenientRule(resolve_area_hit, accepts=lambda area: area.is_valid_in_version(3)),
            },
        ),
        Operation(
            "resolveHealing",
            HealingInput,
            HealingOutcome,
            resolve_healing,
            summarize_healing,
            notice=format_healing_notice,
            earlier={2: LenientRule(resolve_healing_v2)},
        ),
    ],
    odds=[
        Question("hitOdds", HitInput, HitOdds, hit_odds, estimate_hit_odds_cost),
        Question(
            "areaHitOdds", AreaHitInput, AreaHitOdds, area_hit_odds, estimate_area_hit_odds_cost
        ),
        Question(
            "healingOdds", HealingInput, HealingOdds, healing_odds, estimate_healing_odds_cost
        ),
    ],
    look_ups=[
        Question("usageTrack", TrackInput, Track, usage_track),
        Question(
            "classTable",
            ClassTableInput,
            ClassTable,
            class_table,
            estimate_class_table_cost,
            _TABLE_COMMAND,
        ),
        Question("newMonster", NewMonsterInput, Monster, new_monster, estimate_new_monster_cost),
    ],
    examples={
        "resolveHit": {"character": "Belorgt", "combatant": _EXAMPLE_FIGHTER, "damage": "2d6"},
        "resolveAreaHit": {
            "label": "Fireball",
            "targets": [_EXAMPLE_GOBLIN_HIT, _EXAMPLE_GOBLIN_HIT],
        },
        "resolveHealing": {"combatant": _EXAMPLE_FIGHTER | {"wounds": 2}, "hitDice": 2},
        "usageTrack": {"combatant": _EXAMPLE_FIGHTER},
        "classTable": _EXAMPLE_FIGHTER,
        "newMonster": {"hitDice": "4+1", "damage": "1d4 claw (x2), 2d4 bite + poison"},
    },
    error_codes=[ErrorCode.OUT_OF_ACTION],
    purposes=[RollPurpose.SAVE, RollPurpose.HEAL],
    title="Usage Dice",
    hints=UI_HINTS,
    house_rules=[HouseRule(CLASS_TABLE, parse_class_table)],
)
