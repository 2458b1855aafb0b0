"""The `RuleSystem` and UI hints of Play, Energy and Mind. `rollproof` re-exports `__all__`."""

from rollproof.core.errors import ErrorCode
from rollproof.core.rolls import RollPurpose
from rollproof.core.rule_system import Hint, LenientRule, Operation, Question, RuleSystem
from rollproof.games.play_energy_mind.adventurer import Adventurer
from rollproof.games.play_energy_mind.odds import (
    RestOdds,
    ScenarioOdds,
    WakeOdds,
    estimate_rest_odds_cost,
    estimate_scenario_odds_cost,
    estimate_wake_odds_cost,
    rest_odds,
    scenario_odds,
    wake_odds,
)
from rollproof.games.play_energy_mind.rest import (
    FinishRestInput,
    FinishRestOutcome,
    OvernightInput,
    OvernightOutcome,
    StartRestInput,
    StartRestOutcome,
    WakeUpInput,
    WakeUpOutcome,
    finish_rest,
    rest_overnight,
    start_rest,
    wake_up,
)
from rollproof.games.play_energy_mind.scenario import resolve_scenario, resolve_scenario_v2
from rollproof.games.play_energy_mind.scenario_models import (
    AssistantInput,
    AssistantOutcome,
    BotchCost,
    CheckInput,
    FactorInput,
    Pool,
    RatedSkillInput,
    ScenarioInput,
    ScenarioKind,
    ScenarioOutcome,
    ScenarioResult,
    SpellCastInput,
)
from rollproof.games.play_energy_mind.summaries import (
    format_finish_rest_notice,
    format_overnight_notice,
    format_scenario_notice,
    format_start_rest_notice,
    format_wake_up_notice,
    summarize_finish_rest,
    summarize_overnight_rest,
    summarize_scenario,
    summarize_start_rest,
    summarize_wake_up,
)

__all__ = [
    "PLAY_ENERGY_MIND",
    "Adventurer",
    "AssistantInput",
    "AssistantOutcome",
    "BotchCost",
    "CheckInput",
    "FactorInput",
    "FinishRestInput",
    "FinishRestOutcome",
    "OvernightInput",
    "OvernightOutcome",
    "Pool",
    "RatedSkillInput",
    "RestOdds",
    "ScenarioInput",
    "ScenarioKind",
    "ScenarioOdds",
    "ScenarioOutcome",
    "ScenarioResult",
    "SpellCastInput",
    "StartRestInput",
    "StartRestOutcome",
    "WakeOdds",
    "WakeUpInput",
    "WakeUpOutcome",
    "finish_rest",
    "resolve_scenario",
    "rest_odds",
    "rest_overnight",
    "scenario_odds",
    "start_rest",
    "wake_odds",
    "wake_up",
]

UI_HINTS = {
    "Adventurer": Hint("Play, Energy and Mind", about="Three pools"),
    "Adventurer.play": Hint(gauge="bar", out_of=100),
    "Adventurer.energy": Hint(gauge="bar", out_of=100),
    "Adventurer.mind": Hint(gauge="bar", out_of=100),
    "Adventurer.incapacitated": Hint(),
    "Adventurer.restPoints": Hint("Points of a rest", place="folded"),
    "Adventurer.wakeAttempts": Hint("Failed attempts to wake", place="folded"),
    "resolveScenario": Hint("Scenario", button="Play the scenario"),
    "ScenarioOdds.success": Hint(),
    "ScenarioOdds.collapse": Hint(tone="warn"),
    "ScenarioOdds.incapacitated": Hint(tone="bad"),
    "ScenarioOdds.expectedEnergyCost": Hint("Energy, on average"),
    "ScenarioOdds.expectedMindCost": Hint("Mind, on average"),
    "startRest": Hint(
        "Rest",
        button="Roll for a rest",
        about="See the roll first. Then finish the rest, and take the points or gamble them.",
    ),
    "finishRest": Hint("Finish rest", button="Finish the rest"),
    "FinishRestInput.toEnergy": Hint(
        "Points to Energy, and the others to Mind", about="Lower pool first"
    ),
    "FinishRestInput.gamble": Hint("Gamble: double or nothing"),
    "RestOdds.gambleWon": Hint("A gamble wins"),
    "RestOdds.expectedPointsTaking": Hint("points by taking them"),
    "RestOdds.expectedPointsGambling": Hint("by gambling, on average"),
    "wakeUp": Hint(
        "Wake", button="Try to wake", about="An incapacitated adventurer wakes on a double."
    ),
    "WakeOdds.awake": Hint("Wakes this time"),
    "WakeOdds.awakeInAttemptsLeft": Hint("Wakes at all"),
    "restOvernight": Hint(
        "Sleep",
        button="Sleep the night",
        about="A night's sleep fills all three pools, in any state.",
    ),
    **{
        f"{action}Input.label": Hint(place="nowhere")
        for action in ("StartRest", "FinishRest", "WakeUp", "Overnight")
    },
}


PLAY_ENERGY_MIND = RuleSystem(
    id="play-energy-mind",
    version=3,
    state=Adventurer,
    actions=[
        Operation(
            "resolveScenario",
            ScenarioInput,
            ScenarioOutcome,
            resolve_scenario,
            summarize_scenario,
            notice=format_scenario_notice,
            earlier={2: LenientRule(resolve_scenario_v2)},
        ),
        Operation(
            "startRest",
            StartRestInput,
            StartRestOutcome,
            start_rest,
            summarize_start_rest,
            notice=format_start_rest_notice,
        ),
        Operation(
            "finishRest",
            FinishRestInput,
            FinishRestOutcome,
            finish_rest,
            summarize_finish_rest,
            notice=format_finish_rest_notice,
        ),
        Operation(
            "wakeUp",
            WakeUpInput,
            WakeUpOutcome,
            wake_up,
            summarize_wake_up,
            notice=format_wake_up_notice,
        ),
        Operation(
            "restOvernight",
            OvernightInput,
            OvernightOutcome,
            rest_overnight,
            summarize_overnight_rest,
            notice=format_overnight_notice,
        ),
    ],
    odds=[
        Question(
            "scenarioOdds", ScenarioInput, ScenarioOdds, scenario_odds, estimate_scenario_odds_cost
        ),
        Question("restOdds", FinishRestInput, RestOdds, rest_odds, estimate_rest_odds_cost),
        Question("wakeOdds", WakeUpInput, WakeOdds, wake_odds, estimate_wake_odds_cost),
    ],
    examples={
        "resolveScenario": {
            "adventurer": {},
            "kind": "COMBAT",
            "factors": [{"name": "broadsword", "rating": 15}],
            "check": {"chance": 50},
        },
        "startRest": {"adventurer": {"energy": 40}},
        "finishRest": {"adventurer": {"energy": 40, "restPoints": 12}, "gamble": True},
        "wakeUp": {"adventurer": {"energy": 0}},
        "restOvernight": {"adventurer": {"energy": 0}},
    },
    error_codes=[
        ErrorCode.INCAPACITATED,
        ErrorCode.RESTING,
        ErrorCode.NOT_ENOUGH_PLAY,
        ErrorCode.NOT_RESTING,
        ErrorCode.NOT_INCAPACITATED,
        ErrorCode.NO_WAKE_ATTEMPTS,
    ],
    purposes=[
        RollPurpose.PLAY,
        RollPurpose.CAST,
        RollPurpose.FACTOR,
        RollPurpose.REST,
        RollPurpose.WAKE,
    ],
    title="Play, Energy and Mind",
    hints=UI_HINTS,
)
