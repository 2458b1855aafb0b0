"""The action `resolveScenario`: the Play roll, the check or megaspell, and the factor costs."""

from collections.abc import Sequence
from typing import NamedTuple

from rollproof.core.errors import ErrorCode, Refusal, invalid
from rollproof.core.rolls import Dice, RollPurpose
from rollproof.core.text import listing
from rollproof.games.play_energy_mind.adventurer import Adventurer, check_can_act
from rollproof.games.play_energy_mind.scenario_models import (
    AssistantInput,
    AssistantOutcome,
    BotchCost,
    CheckInput,
    FactorInput,
    Pool,
    ScenarioInput,
    ScenarioKind,
    ScenarioOutcome,
    ScenarioResult,
)

PLAY_DIE_SIDES = 4
COST_DIE_SIDES = 10


class AttemptResult(NamedTuple):
    """The result of a scenario's check or megaspell, before factors are paid for."""

    result: ScenarioResult
    chance: int | None = None
    casts_completed: int | None = None
    mind_cost: int = 0


def resolve_scenario(scenario: ScenarioInput, dice: Dice) -> ScenarioOutcome:
    """Resolve a scenario: a d4 of Play, the `check` or `megaspell`, and a d10 for each factor."""
    check_scenario_options(scenario)
    return resolve_scenario_v2(scenario, dice)


def resolve_scenario_v2(scenario: ScenarioInput, dice: Dice) -> ScenarioOutcome:
    """Return the outcome of `scenario` with `dice`, under rules versions 1 and 2.

    Unlike `resolve_scenario`, it ignores inapplicable options, so that old receipts replay. Raises
    `Refusal` as `check_scenario` does.
    """
    check_can_start_scenario(scenario)
    play_cost = dice.roll(PLAY_DIE_SIDES, RollPurpose.PLAY) if has_play_cost(scenario) else 0
    if is_play_cost_unaffordable(scenario.adventurer, play_cost):
        return _build_collapse_outcome(scenario, play_cost)

    attempt = (
        _cast_megaspell(scenario, dice)
        if scenario.megaspell
        else _resolve_success_check(scenario, dice)
    )
    energy_cost, mind_cost = _roll_factor_costs(scenario.factors, scenario.kind, dice)
    mind_cost += attempt.mind_cost
    energy_cost += get_energy_loss(scenario, attempt.result)
    return ScenarioOutcome(
        adventurer=_deduct_costs(scenario.adventurer, energy_cost, mind_cost, play_cost),
        play_cost=play_cost,
        energy_cost=energy_cost,
        mind_cost=mind_cost,
        factors_used=_get_factor_names(scenario.factors),
        assistants=tuple(
            _deduct_assistant_costs(assistant, scenario.kind, dice)
            for assistant in scenario.assistants
        ),
        result=attempt.result,
        chance=attempt.chance,
        casts_completed=attempt.casts_completed,
        must_defend=attempt.result.failed and scenario.kind is ScenarioKind.COMBAT,
    )


def has_play_cost(scenario: ScenarioInput) -> bool:
    """Return True if the lead of `scenario` must roll for Play, as in every kind but DEFEND."""
    return scenario.kind is not ScenarioKind.DEFEND


def is_play_cost_unaffordable(lead: Adventurer, play_cost: int) -> bool:
    """Return True if `play_cost` exceeds the Play that `lead` has left."""
    return play_cost > lead.play


def get_energy_loss(scenario: ScenarioInput, result: ScenarioResult) -> int:
    """Return the Energy that the lead loses if `scenario` ends in `result`."""
    return scenario.energy_loss_on_failure if result.failed else 0


def get_factor_pool(factor: FactorInput, kind: ScenarioKind) -> Pool:
    """Return the pool that `factor` drains in a scenario of this `kind`."""
    return factor.pool or kind.pool


def get_success_percent(check: CheckInput, scenario: ScenarioInput) -> int | None:
    """Return the chance of `check` plus all ratings in `scenario`, clamped to 0 to 100.

    Returns None if the check has `passed` instead of a chance.
    """
    if check.chance is None:
        return None
    ratings = sum(factor.effective.rating for factor in scenario.all_factors)
    return min(max(check.chance + ratings, 0), 100)


def _roll_success_check(check: CheckInput, chance: int | None, dice: Dice) -> bool:
    return bool(check.passed) if chance is None else dice.percentile() <= chance


def _resolve_success_check(scenario: ScenarioInput, dice: Dice) -> AttemptResult:
    if scenario.check is None:
        return AttemptResult(ScenarioResult.UNDECIDED)
    chance = get_success_percent(scenario.check, scenario)
    passed = _roll_success_check(scenario.check, chance, dice)
    return AttemptResult(ScenarioResult.SUCCESS if passed else ScenarioResult.FAILURE, chance)


def _cast_megaspell(scenario: ScenarioInput, dice: Dice) -> AttemptResult:
    costs: list[int] = []
    for cast in scenario.megaspell or ():
        if cast.check and not _roll_success_check(
            cast.check, get_success_percent(cast.check, scenario), dice
        ):
            charged_rolls = costs or [dice.roll(COST_DIE_SIDES, RollPurpose.CAST)]
            cost = (
                sum(charged_rolls)
                if scenario.botch_cost is BotchCost.ALL_COMPLETED
                else max(charged_rolls)
            )
            return AttemptResult(ScenarioResult.BOTCH, casts_completed=len(costs), mind_cost=cost)
        costs.append(dice.roll(COST_DIE_SIDES, RollPurpose.CAST))
    return AttemptResult(ScenarioResult.SUCCESS, casts_completed=len(costs), mind_cost=sum(costs))


def _roll_factor_costs(
    factors: Sequence[FactorInput], kind: ScenarioKind, dice: Dice
) -> tuple[int, int]:
    """Roll a d10 for each of `factors`, and return the Energy cost and the Mind cost."""
    costs = {Pool.ENERGY: 0, Pool.MIND: 0}
    for factor in factors:
        costs[get_factor_pool(factor, kind)] += dice.roll(COST_DIE_SIDES, RollPurpose.FACTOR)
    return costs[Pool.ENERGY], costs[Pool.MIND]


def _deduct_assistant_costs(
    assistant: AssistantInput, kind: ScenarioKind, dice: Dice
) -> AssistantOutcome:
    dice.character = assistant.character
    energy_cost, mind_cost = _roll_factor_costs(assistant.factors, kind, dice)
    return AssistantOutcome(
        adventurer=_deduct_costs(assistant.adventurer, energy_cost, mind_cost),
        energy_cost=energy_cost,
        mind_cost=mind_cost,
        factors_used=_get_factor_names(assistant.factors),
    )


def _deduct_costs(adventurer: Adventurer, energy: int, mind: int, play: int = 0) -> Adventurer:
    energy_left, mind_left = max(adventurer.energy - energy, 0), max(adventurer.mind - mind, 0)
    changes = {
        "play": adventurer.play - play,
        "energy": energy_left,
        "mind": mind_left,
        "incapacitated": 0 in (energy_left, mind_left),
    }
    return adventurer.construct_unvalidated(adventurer.__dict__ | changes)


def _get_factor_names(factors: Sequence[FactorInput]) -> tuple[str, ...]:
    return tuple(factor.effective.name for factor in factors)


def _build_collapse_outcome(scenario: ScenarioInput, play_cost: int) -> ScenarioOutcome:
    return ScenarioOutcome(
        adventurer=scenario.adventurer.replace(play=0, incapacitated=True),
        play_cost=play_cost,
        energy_cost=0,
        mind_cost=0,
        factors_used=(),
        assistants=tuple(
            AssistantOutcome(
                adventurer=assistant.adventurer, energy_cost=0, mind_cost=0, factors_used=()
            )
            for assistant in scenario.assistants
        ),
        result=ScenarioResult.COLLAPSED,
        chance=None,
        casts_completed=0 if scenario.megaspell else None,
        must_defend=False,
    )


def get_assistant_name(assistant: AssistantInput, index: int) -> str:
    """Return the name of `assistant`, or a numbered placeholder from its zero-based `index`."""
    return assistant.character or f"Assistant {index + 1}"


def check_scenario_options(scenario: ScenarioInput) -> None:
    """Raise `Refusal` with INVALID_INPUT if `scenario` has a failure penalty but no check.

    Default values are accepted, because generated clients send them.
    """
    may_botch = any(cast.check for cast in scenario.megaspell or ())
    if scenario.botch_cost is not BotchCost.HIGHEST_COMPLETED and not may_botch:
        message = (
            f"botchCost is {scenario.botch_cost}, but only a megaspell with a check on a cast can"
            " botch. Add a check to a cast, or omit botchCost."
        )
        raise invalid(message, "input", "botchCost")
    if scenario.energy_loss_on_failure and not (scenario.check or may_botch):
        message = (
            f"energyLossOnFailure is {scenario.energy_loss_on_failure}, but nothing can fail"
            " without a check."
            f" Add a check to {'a cast' if scenario.megaspell else 'the scenario'},"
            " or omit energyLossOnFailure."
        )
        raise invalid(message, "input", "energyLossOnFailure")


def check_can_start_scenario(scenario: ScenarioInput) -> None:
    """Raise `Refusal` if the participants of `scenario` cannot start it.

    The code is INCAPACITATED or RESTING for any participant, or NOT_ENOUGH_PLAY for the lead.
    """
    lead_name, play = scenario.character or "The lead", scenario.adventurer.play
    check_can_act(scenario.adventurer, lead_name)
    for index, assistant in enumerate(scenario.assistants):
        check_can_act(
            assistant.adventurer, get_assistant_name(assistant, index), "assistants", index
        )

    min_play = 1 if scenario.risk_play else PLAY_DIE_SIDES
    if has_play_cost(scenario) and play < min_play:
        possible_leads = [
            get_assistant_name(assistant, index)
            for index, assistant in enumerate(scenario.assistants)
            if assistant.adventurer.play >= min_play
        ]
        message = (
            f"{lead_name} has {play} Play and {'a risk' if scenario.risk_play else 'a scenario'}"
            f" needs {min_play}. {'Set riskPlay, or hand' if play else 'Hand'} over: a teammate's"
            " player or the game master sends it with that teammate as lead and the tired one as"
            " an assistant."
        )
        if possible_leads:
            message += f" {listing(possible_leads, 'or')} could lead."
        raise Refusal(ErrorCode.NOT_ENOUGH_PLAY, message, "input", "adventurer", "play")
