"""The queries `hitOdds`, `areaHitOdds` and `healingOdds`, and their cost estimates."""

from collections import Counter
from functools import cache, partial
from math import ceil, lcm, log2
from typing import Annotated

from rollproof.core.models import Model
from rollproof.core.odds import (
    MAX_ODDS_COST,
    CountChance,
    Exact,
    check_work,
    count_chances,
    estimate_distribution_cost,
)
from rollproof.core.versioning import Since
from rollproof.dice.probability.markov_chains import Walk, estimate_walk_cost
from rollproof.games.usage_dice.combatant import WoundState
from rollproof.games.usage_dice.healing import (
    HealingInput,
    apply_healing_roll,
    apply_unrolled_healing,
    get_healing_step,
)
from rollproof.games.usage_dice.hits import (
    AreaHitInput,
    HitInput,
    Save,
    apply_save_result,
    can_spend_con_point,
    evaluate_save,
    validate_area_hit_input,
    validate_hit_input,
)
from rollproof.games.usage_dice.tracks import Track, UsageDie, compute_mean_hits

_TAIL_CUTOFF = 10_000
"""`hitsToFall` ends once the remaining probability is below 1 in this many."""


class HitOdds(Model):
    """The odds of an attack that has hit."""

    wounds_taken: tuple[CountChance, ...]
    """The chance of each number of wounds, fewest first."""
    out: Exact
    """The chance of being out afterwards."""
    expected_hits_to_fall: Exact
    """The mean number of single saves from this state until out, with the same options."""
    hits_to_fall: Annotated[tuple[CountChance, ...], Since(3)] = ()
    """The distribution of that number, cut off at a tail of 1 in 10,000. Empty in an area hit."""
    more_hits_to_fall: Annotated[Exact | None, Since(3)] = None
    """The chance of outlasting the last row of `hitsToFall`. It is larger for a long track."""


class AreaHitOdds(Model):
    """The odds of an area attack."""

    targets: tuple[HitOdds, ...]
    """The odds for each target, in input order. A target that is already out takes no wounds."""


class HealingOdds(Model):
    """The odds of healing."""

    wounds_healed: tuple[CountChance, ...]
    """The chance of each number of steps regained, fewest first."""
    unwounded: Exact
    """The chance of having no wounds afterwards."""
    expected_wounds_healed: Exact
    """The mean number of steps regained."""


def hit_odds(hit: HitInput) -> HitOdds:
    """The exact odds of each number of wounds and of falling, and the mean hits to fall."""
    validate_hit_input(hit)
    advice = "Use fewer hits or a shorter track, or omit wear."
    check_work(estimate_hit_odds_cost(hit), advice, "damage" if hit.damage else "hits")
    return _compute_hit_odds(hit, _choose_max_hits(hit))


def area_hit_odds(area: AreaHitInput) -> AreaHitOdds:
    """The exact odds of an area attack, for each of its targets."""
    validate_area_hit_input(area)
    check_work(
        estimate_area_hit_odds_cost(area), "Ask about fewer targets or fewer hits.", "targets"
    )
    return AreaHitOdds(targets=tuple(map(_compute_hit_odds, area.targets)))


def _compute_hit_odds(hit: HitInput, max_hits: int = 0) -> HitOdds:
    """Return the odds of `hit`, with `hits_to_fall` computed for up to `max_hits` hits."""
    track, start = hit.combatant.track, hit.combatant.condition
    chain = Walk(start, partial(_get_save_transitions, hit, track))
    end_weights = chain.after(hit.saves)
    out_weight = sum(weight for end, weight in end_weights.items() if end.wounds == len(track))
    fall_chances, tail_chance = chain.endings(max_hits, _TAIL_CUTOFF)
    return HitOdds(
        hits_to_fall=tuple(
            CountChance(count=hits, chance=Exact.of(*ratio)) for hits, *ratio in fall_chances
        ),
        more_hits_to_fall=Exact.of(*tail_chance) if max_hits else None,
        wounds_taken=count_chances(
            (end.wounds - start.wounds, weight) for end, weight in end_weights.items()
        ),
        out=Exact.of(out_weight, sum(end_weights.values())),
        expected_hits_to_fall=Exact.of(chain.mean_turns()[start]),
    )


def _get_save_transitions(
    hit: HitInput, track: Track, condition: WoundState
) -> dict[WoundState, int]:
    """Return the number of faces that lead from `condition` to each next one; empty if out."""
    if (step := condition.get_step_for_next_save(track)) is None:
        return {}
    kinds = _group_saves_by_result(step.die, step.target, can_spend_con_point(hit, condition))
    return {apply_save_result(condition, save, hit.wear): faces for save, faces in kinds}


@cache
def _group_saves_by_result(die: UsageDie, target: int, allow_nudge: bool) -> list[tuple[Save, int]]:
    """Return one save of each result (wound, nudged, averted), with its number of faces."""
    kinds: dict[tuple[bool, bool], list[Save]] = {}
    for face in range(1, die.sides + 1):
        save = evaluate_save(die, target, face, allow_nudge)
        kinds.setdefault((save.averted, save.nudged), []).append(save)
    return [(saves[0], len(saves)) for saves in kinds.values()]


def healing_odds(healing: HealingInput) -> HealingOdds:
    """The exact odds of each number of steps that healing restores."""
    healing.check_fields()
    track, start = healing.combatant.track, healing.combatant.condition
    end_weights = Walk(start, partial(_get_healing_transitions, healing, track)).after(
        healing.hit_dice
    )
    healed = [(start.wounds - end.wounds, weight) for end, weight in end_weights.items()]
    denominator = sum(end_weights.values())
    return HealingOdds(
        wounds_healed=count_chances(healed),
        unwounded=Exact.of(
            sum(weight for end, weight in end_weights.items() if not end.wounds), denominator
        ),
        expected_wounds_healed=Exact.of(
            sum(steps * weight for steps, weight in healed), denominator
        ),
    )


def _get_healing_transitions(
    healing: HealingInput, track: Track, condition: WoundState
) -> Counter[WoundState]:
    """Return the weight of each condition after one Hit Die of `healing`."""
    if step := get_healing_step(healing, track, condition):
        faces = range(1, step.die.sides + 1)
        return Counter(
            [apply_healing_roll(healing, track, condition, step, face) for face in faces]
        )
    return Counter([apply_unrolled_healing(healing, condition)])


def estimate_hit_odds_cost(hit: HitInput) -> int:
    """Return the estimated microseconds for `hit_odds(hit)`."""
    return _estimate_saves_cost(hit) + _estimate_hits_to_fall_cost(hit, _choose_max_hits(hit))


def _choose_max_hits(hit: HitInput) -> int:
    """Return the rows of `hitsToFall` to compute: enough for the cutoff, within the cost limit."""
    remaining_steps = hit.combatant.track[hit.combatant.wounds :]
    max_step_hits = max((step.die.sides / (step.target - 1) for step in remaining_steps), default=0)
    hits = ceil(compute_mean_hits(remaining_steps) + 12 * max_step_hits) + hit.combatant.con_points
    cost_budget = MAX_ODDS_COST - _estimate_saves_cost(hit)
    while hits and _estimate_hits_to_fall_cost(hit, hits) > cost_budget:
        hits = hits * 9 // 10
    return hits


def _estimate_hits_to_fall_cost(hit: HitInput, hits: int) -> int:
    state_count, bits = _estimate_chain_size(hit)
    return ceil(
        estimate_walk_cost(state_count, hits, hits * bits)
        + estimate_distribution_cost(hits, hits * bits / 2)
    )


def _estimate_saves_cost(hit: HitInput) -> int:
    state_count, bits_per_roll = _estimate_chain_size(hit)
    bits, steps = hit.most_dice * bits_per_roll, len(hit.combatant.track) - hit.combatant.wounds
    chain_cost = 38 * state_count + estimate_walk_cost(state_count, hit.most_dice, bits)
    return ceil(70 + chain_cost + estimate_distribution_cost(min(steps, hit.most_dice) + 3, bits))


def _estimate_chain_size(hit: HitInput) -> tuple[int, float]:
    """Return the Markov chain's state count for `hit`, and the bits that each roll adds."""
    combatant = hit.combatant
    remaining_steps = combatant.track[combatant.wounds :]
    target_counts = [
        step.die.sides - step.target + 1 if hit.wear else 1 for step in remaining_steps
    ]
    if hit.wear and remaining_steps:
        target_counts[0] -= combatant.target_shift
    con_points = combatant.con_points if hit.spend_con_points else 0
    return (sum(target_counts) + 1) * (con_points + 1), _get_bits_per_roll(remaining_steps)


def estimate_area_hit_odds_cost(area: AreaHitInput) -> int:
    """Return the estimated microseconds for `area_hit_odds(area)`."""
    return sum(map(_estimate_saves_cost, area.targets))


def estimate_healing_odds_cost(healing: HealingInput) -> int:
    """Return the estimated microseconds for `healing_odds(healing)`.

    The limits on Hit Dice and track length keep it below `MAX_ODDS_COST`.
    """
    combatant = healing.combatant
    reachable_steps = combatant.track[: combatant.wounds + 1]
    target_counts = [step.target - 1 if healing.consolation else 1 for step in reachable_steps]
    state_count = sum(target_counts) + abs(combatant.target_shift) + 1
    bits = healing.hit_dice * _get_bits_per_roll(reachable_steps)
    chain_cost = 48 * state_count + estimate_walk_cost(state_count, healing.hit_dice, bits)
    return ceil(70 + chain_cost + estimate_distribution_cost(len(reachable_steps) + 3, bits))


def _get_bits_per_roll(steps: Track) -> float:
    return log2(lcm(*[step.die.sides for step in steps]))
