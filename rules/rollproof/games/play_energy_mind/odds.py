"""The queries `scenarioOdds`, `restOdds` and `wakeOdds`, and their cost estimates."""

from collections.abc import Iterator
from fractions import Fraction
from itertools import product, starmap
from typing import NamedTuple

from rollproof.core.models import Model
from rollproof.core.odds import Exact
from rollproof.dice.probability.distribution_plans import (
    TotalsDistribution,
    build_constant_totals,
    compute_dice_sum_distribution,
    compute_keep_highest_distribution,
)
from rollproof.games.play_energy_mind.rest import (
    WAKE_DIE_SIDES,
    FinishRestInput,
    WakeUpInput,
    apply_rest_points,
    check_can_attempt_wake_up,
    check_rest_in_progress,
    count_wake_attempts_left,
    is_double,
    is_gamble_won,
)
from rollproof.games.play_energy_mind.scenario import (
    COST_DIE_SIDES,
    PLAY_DIE_SIDES,
    check_can_start_scenario,
    check_scenario_options,
    get_energy_loss,
    get_factor_pool,
    get_success_percent,
    has_play_cost,
    is_play_cost_unaffordable,
)
from rollproof.games.play_energy_mind.scenario_models import (
    BotchCost,
    CheckInput,
    Pool,
    ScenarioInput,
    ScenarioResult,
)


class ScenarioOdds(Model):
    """The odds of a scenario. A collapse is not a success, and costs no Energy or Mind."""

    success: Exact | None
    """The chance of SUCCESS. Null with neither a check nor a megaspell."""
    collapse: Exact
    """The chance that the Play roll exceeds the lead's remaining Play."""
    incapacitated: Exact
    """The chance that the lead ends incapacitated, by a collapse or by an empty pool."""
    expected_energy_cost: Exact
    """The lead's mean Energy cost as rolled, with any loss on failure."""
    expected_mind_cost: Exact
    """The lead's mean Mind cost as rolled, with any megaspell."""


class _PossibleResult(NamedTuple):
    """One possible result of the check or megaspell, given that the lead did not collapse."""

    result: ScenarioResult
    chance: Fraction
    spell_cost: TotalsDistribution = build_constant_totals(0)


def scenario_odds(scenario: ScenarioInput) -> ScenarioOdds:
    """The exact odds of success, collapse and incapacity, and the lead's mean costs."""
    check_scenario_options(scenario)
    check_can_start_scenario(scenario)
    lead, collapse = scenario.adventurer, _get_collapse_chance(scenario)
    energy, mind = (
        _get_factor_cost_distribution(scenario, Pool.ENERGY),
        _get_factor_cost_distribution(scenario, Pool.MIND),
    )

    success = survival_chance = Fraction(0)
    energy_cost, mind_cost = energy.mean, mind.mean
    for result, chance, spell_cost in _iter_possible_results(scenario):
        loss = get_energy_loss(scenario, result)
        # For a given result, the two pools are independent: different dice drain them.
        energy_weight = energy.get_weight_below(lead.energy - loss)
        mind_weight = sum(
            [weight * mind.get_weight_below(lead.mind - cost) for cost, weight in spell_cost]
        )
        denominator = energy.total_weight * mind.total_weight * spell_cost.total_weight
        survival_chance += chance * Fraction(energy_weight * mind_weight, denominator)
        energy_cost += chance * loss
        mind_cost += chance * spell_cost.mean
        if result is ScenarioResult.SUCCESS:
            success += chance

    no_collapse_chance = 1 - collapse
    return ScenarioOdds(
        success=Exact.of(no_collapse_chance * success)
        if scenario.check or scenario.megaspell
        else None,
        collapse=Exact.of(collapse),
        incapacitated=Exact.of(1 - no_collapse_chance * survival_chance),
        expected_energy_cost=Exact.of(no_collapse_chance * energy_cost),
        expected_mind_cost=Exact.of(no_collapse_chance * mind_cost),
    )


def _get_collapse_chance(scenario: ScenarioInput) -> Fraction:
    if not has_play_cost(scenario):
        return Fraction(0)
    faces = range(1, PLAY_DIE_SIDES + 1)
    return Fraction(
        sum(is_play_cost_unaffordable(scenario.adventurer, face) for face in faces), PLAY_DIE_SIDES
    )


def _get_factor_cost_distribution(scenario: ScenarioInput, pool: Pool) -> TotalsDistribution:
    dice_count = sum(get_factor_pool(factor, scenario.kind) is pool for factor in scenario.factors)
    return compute_dice_sum_distribution(dice_count, COST_DIE_SIDES)


def _iter_possible_results(scenario: ScenarioInput) -> Iterator[_PossibleResult]:
    if scenario.megaspell:
        no_botch_chance = Fraction(1)
        for completed, cast in enumerate(scenario.megaspell):
            pass_chance = _get_pass_chance(cast.check, scenario) if cast.check else 1
            if botch := no_botch_chance * (1 - pass_chance):
                yield _PossibleResult(
                    ScenarioResult.BOTCH, botch, _get_botch_cost_distribution(scenario, completed)
                )
            no_botch_chance -= botch
        yield _PossibleResult(
            ScenarioResult.SUCCESS,
            no_botch_chance,
            compute_dice_sum_distribution(len(scenario.megaspell), COST_DIE_SIDES),
        )
    elif scenario.check:
        pass_chance = _get_pass_chance(scenario.check, scenario)
        yield _PossibleResult(ScenarioResult.SUCCESS, pass_chance)
        yield _PossibleResult(ScenarioResult.FAILURE, 1 - pass_chance)
    else:
        yield _PossibleResult(ScenarioResult.UNDECIDED, Fraction(1))


def _get_pass_chance(check: CheckInput, scenario: ScenarioInput) -> Fraction:
    percent = get_success_percent(check, scenario)
    return Fraction(bool(check.passed)) if percent is None else Fraction(percent, 100)


def _get_botch_cost_distribution(
    scenario: ScenarioInput, casts_completed: int
) -> TotalsDistribution:
    charged_dice_count = casts_completed or 1
    if scenario.botch_cost is BotchCost.ALL_COMPLETED:
        return compute_dice_sum_distribution(charged_dice_count, COST_DIE_SIDES)
    return compute_keep_highest_distribution(charged_dice_count, COST_DIE_SIDES, kept_count=1)


def estimate_scenario_odds_cost(scenario: ScenarioInput) -> int:
    """Return the estimated microseconds for `scenario_odds(scenario)`.

    The limits on factors and casts keep it far below `MAX_ODDS_COST`.
    """
    cast_count, factor_count = len(scenario.megaspell or ()), len(scenario.all_factors)
    return (
        300
        + 15 * len(scenario.factors)
        + (cast_count + 1) * factor_count
        + cast_count * (130 + 11 * cast_count)
    )


_GAMBLE_WIN_CHANCE = Fraction(sum(map(is_gamble_won, range(1, 101))), 100)
_WAKE_CHANCE = Fraction(
    sum(starmap(is_double, product(range(1, WAKE_DIE_SIDES + 1), repeat=2))), WAKE_DIE_SIDES**2
)


class RestOdds(Model):
    """The odds of finishing a rest with and without a gamble. The input's `gamble` is ignored."""

    gamble_won: Exact
    """The chance that a gamble doubles the points."""
    expected_points_taking: Exact
    """The points that Energy and Mind gain without a gamble, excluding any above 100."""
    expected_points_gambling: Exact
    """The mean points that Energy and Mind gain with a gamble."""


class WakeOdds(Model):
    """The odds of waking."""

    awake: Exact
    """The chance that this attempt succeeds."""
    awake_in_attempts_left: Exact
    """The chance that this attempt or a later one succeeds."""


def rest_odds(rest: FinishRestInput) -> RestOdds:
    """The mean points that a rest restores with and without a gamble, with pools capped at 100."""
    check_rest_in_progress(rest)
    points_if_won, points_if_lost = (
        _count_points_gained(rest, gamble_won=True),
        _count_points_gained(rest, gamble_won=False),
    )
    return RestOdds(
        gamble_won=Exact.of(_GAMBLE_WIN_CHANCE),
        expected_points_taking=Exact.of(_count_points_gained(rest, gamble_won=None)),
        expected_points_gambling=Exact.of(
            _GAMBLE_WIN_CHANCE * points_if_won + (1 - _GAMBLE_WIN_CHANCE) * points_if_lost
        ),
    )


def _count_points_gained(rest: FinishRestInput, gamble_won: bool | None) -> int:
    outcome = apply_rest_points(rest, gamble_won)
    return outcome.energy_gained + outcome.mind_gained


def wake_odds(attempt: WakeUpInput) -> WakeOdds:
    """The exact chance of waking at this attempt, and before the attempts run out."""
    check_can_attempt_wake_up(attempt)
    all_fail_chance = (1 - _WAKE_CHANCE) ** count_wake_attempts_left(attempt.adventurer)
    return WakeOdds(
        awake=Exact.of(_WAKE_CHANCE), awake_in_attempts_left=Exact.of(1 - all_fail_chance)
    )


def estimate_rest_odds_cost(rest: FinishRestInput) -> int:
    """Return the estimated microseconds for `rest_odds`, which are the same for any `rest`."""
    return 200


def estimate_wake_odds_cost(attempt: WakeUpInput) -> int:
    """Return the estimated microseconds for `wake_odds`, which are the same for any `attempt`."""
    return 50
