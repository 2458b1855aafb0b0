"""One-line summaries of each action's outcome, and public summaries ("notices") if sealed.

Verifiers compare them with saved responses, so their wording must not change. A notice reveals no
roll, pool or label.
"""

from collections.abc import Sequence

from rollproof.core.rolls import Roll, RollPurpose, read_percentile
from rollproof.core.text import count, labelled, listing
from rollproof.games.play_energy_mind.rest import (
    FinishRestInput,
    FinishRestOutcome,
    OvernightInput,
    OvernightOutcome,
    StartRestInput,
    StartRestOutcome,
    WakeUpInput,
    WakeUpOutcome,
)
from rollproof.games.play_energy_mind.scenario import get_assistant_name
from rollproof.games.play_energy_mind.scenario_models import (
    AssistantOutcome,
    ScenarioInput,
    ScenarioKind,
    ScenarioOutcome,
    ScenarioResult,
)

DEFAULT_NAME = "The adventurer"

SCENARIO_VERBS = {
    ScenarioKind.COMBAT: "fights",
    ScenarioKind.DEFEND: "defends",
    ScenarioKind.ESCAPE: "tries to escape",
    ScenarioKind.PHYSICAL: "attempts a feat",
    ScenarioKind.CONFRONT: "takes a stand",
    ScenarioKind.SOCIAL: "tries to persuade",
    ScenarioKind.STUDY: "studies",
    ScenarioKind.MAGIC: "works magic",
}


def summarize_scenario(
    scenario: ScenarioInput, outcome: ScenarioOutcome, rolls: Sequence[Roll]
) -> str:
    """Return the summary of `scenario`, from its `outcome` and `rolls`."""
    name = scenario.character or DEFAULT_NAME
    if outcome.result is ScenarioResult.COLLAPSED:
        risk = f"risks their last {scenario.adventurer.play} Play, rolls {outcome.play_cost}"
        return labelled(scenario.label, f"{name} {risk} and collapses.")

    factors_text = f" with {listing(outcome.factors_used)}" if outcome.factors_used else ""
    result = _format_scenario_result(scenario, outcome, rolls)
    costs = _format_scenario_costs(outcome, outcome.play_cost)
    line = f"{name} {SCENARIO_VERBS[scenario.kind]}{factors_text}{result}, {costs}."
    for index, participant in enumerate(outcome.assistants):
        assistant_name = get_assistant_name(scenario.assistants[index], index)
        line += f" {assistant_name} helps, {_format_scenario_costs(participant)}."
    if outcome.must_defend and not outcome.adventurer.incapacitated:
        line += f" {name} must now defend."
    return labelled(scenario.label, line)


def _format_scenario_result(
    scenario: ScenarioInput, outcome: ScenarioOutcome, rolls: Sequence[Roll]
) -> str:
    if scenario.megaspell:
        completed_count = outcome.casts_completed or 0
        if outcome.result is ScenarioResult.SUCCESS:
            return f": completes a megaspell of {count(completed_count, 'cast')}"
        botched_cast = scenario.megaspell[completed_count]
        return f": botches {botched_cast.name} after {count(completed_count, 'cast')}"
    if outcome.result is ScenarioResult.UNDECIDED:
        return ""
    roll = (
        ""
        if outcome.chance is None
        else f" ({_find_percentile_roll(rolls)} against {outcome.chance}%)"
    )
    return f": {'fails' if outcome.result.failed else 'succeeds'}{roll}"


def _format_scenario_costs(participant: ScenarioOutcome | AssistantOutcome, play: int = 0) -> str:
    amounts = _format_pool_amounts(
        Play=play, Energy=participant.energy_cost, Mind=participant.mind_cost
    )
    cost_text = f"for {amounts}"
    return (
        f"{cost_text}, and is incapacitated" if participant.adventurer.incapacitated else cost_text
    )


def _format_pool_amounts(**amounts: int) -> str:
    return listing(
        [f"{amount} {pool}" for pool, amount in amounts.items() if amount] or ["nothing"]
    )


def _find_percentile_roll(rolls: Sequence[Roll]) -> int:
    faces = {roll.purpose: roll.face for roll in rolls}
    return read_percentile(faces[RollPurpose.UNITS], faces[RollPurpose.TENS])


def summarize_start_rest(
    rest: StartRestInput, outcome: StartRestOutcome, rolls: Sequence[Roll]
) -> str:
    """Return the summary of starting `rest`, from its `outcome`. `rolls` is unused."""
    points = count(outcome.adventurer.rest_points, "point")
    line = f"{rest.character or DEFAULT_NAME} sits down to rest: {points} to take or gamble."
    return labelled(rest.label, line)


def summarize_finish_rest(
    rest: FinishRestInput, outcome: FinishRestOutcome, rolls: Sequence[Roll]
) -> str:
    """Return the summary of finishing `rest`, from its `outcome` and `rolls`."""
    choice = "takes the rest"
    if rest.gamble:
        verb = "doubles" if outcome.gamble_won else "loses"
        choice = f"gambles, rolls {_find_percentile_roll(rolls)} and {verb} the rest"
    gains = _format_pool_amounts(Energy=outcome.energy_gained, Mind=outcome.mind_gained)
    waste = (
        f", with {count(outcome.points_wasted, 'point')} wasted" if outcome.points_wasted else ""
    )
    return labelled(
        rest.label, f"{rest.character or DEFAULT_NAME} {choice}: regains {gains}{waste}."
    )


def summarize_wake_up(attempt: WakeUpInput, outcome: WakeUpOutcome, rolls: Sequence[Roll]) -> str:
    """Return the summary of `attempt`, from its `outcome` and `rolls`."""
    if outcome.awake:
        result = "awake"
    elif outcome.attempts_left:
        result = f"still out cold, with {count(outcome.attempts_left, 'attempt')} left"
    else:
        result = "out cold until morning"
    line = (
        f"{attempt.character or DEFAULT_NAME} rolls {rolls[0].face} and {rolls[1].face}: {result}."
    )
    return labelled(attempt.label, line)


def summarize_overnight_rest(
    night: OvernightInput, outcome: OvernightOutcome, rolls: Sequence[Roll]
) -> str:
    """Return the summary of `night`. It does not depend on `outcome` or `rolls`."""
    line = f"{night.character or DEFAULT_NAME} sleeps the night: Play, Energy and Mind are full."
    return labelled(night.label, line)


_RESULT_PHRASES = {
    ScenarioResult.SUCCESS: ": succeeds",
    ScenarioResult.FAILURE: ": fails",
    ScenarioResult.BOTCH: ": botches the spell",
    ScenarioResult.UNDECIDED: "",
}


def format_scenario_notice(scenario: ScenarioInput, outcome: ScenarioOutcome) -> str:
    """Return the public summary of `scenario` and its `outcome`."""
    name = scenario.character or DEFAULT_NAME
    if outcome.result is ScenarioResult.COLLAPSED:
        return f"{name} collapses."
    result = _RESULT_PHRASES[outcome.result] + _format_incapacitation(outcome)
    line = f"{name} {SCENARIO_VERBS[scenario.kind]}{result}."
    for index, participant in enumerate(outcome.assistants):
        assistant_name = get_assistant_name(scenario.assistants[index], index)
        line += f" {assistant_name} helps{_format_incapacitation(participant)}."
    if outcome.must_defend and not outcome.adventurer.incapacitated:
        line += f" {name} must now defend."
    return line


def _format_incapacitation(participant: ScenarioOutcome | AssistantOutcome) -> str:
    return ", and is incapacitated" if participant.adventurer.incapacitated else ""


def format_start_rest_notice(rest: StartRestInput, outcome: StartRestOutcome) -> str:
    """Return the public summary of starting `rest`. It does not depend on `outcome`."""
    return f"{rest.character or DEFAULT_NAME} sits down to rest."


def format_finish_rest_notice(rest: FinishRestInput, outcome: FinishRestOutcome) -> str:
    """Return the public summary of finishing `rest`. It does not depend on `outcome`."""
    return f"{rest.character or DEFAULT_NAME} gets up from a rest."


def format_wake_up_notice(attempt: WakeUpInput, outcome: WakeUpOutcome) -> str:
    """Return the public summary of `attempt` and its `outcome`."""
    return (
        f"{attempt.character or DEFAULT_NAME} {'wakes' if outcome.awake else 'is still out cold'}."
    )


def format_overnight_notice(night: OvernightInput, outcome: OvernightOutcome) -> str:
    """Return the public summary of `night`. It does not depend on `outcome`."""
    return f"{night.character or DEFAULT_NAME} sleeps the night."
