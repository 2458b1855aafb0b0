"""One-line summaries of each action's outcome, and public summaries ("notices") if sealed.

Verifiers compare them with saved responses, so their wording must not change.
"""

from collections.abc import Sequence

from rollproof.core.rolls import Roll
from rollproof.core.text import count, labelled, listing
from rollproof.games.usage_dice.healing import HealingInput, HealingMethod, HealingOutcome
from rollproof.games.usage_dice.hits import AreaHitInput, AreaHitOutcome, HitInput, HitOutcome
from rollproof.games.usage_dice.tracks import Step

MAX_FACES_IN_SUMMARY = 12


def summarize_hit(hit: HitInput, outcome: HitOutcome, rolls: Sequence[Roll]) -> str:
    """Return the summary of `hit`, from its `outcome` and `rolls`."""
    first = outcome.saves[0]
    if len(rolls) == 1:
        roll = f"rolls {first.face} on a d{first.die.sides}, needing {first.target}"
        result_text = "averted" if first.averted else "wounded"
    else:
        roll = f"saves against {len(rolls):,} hits{_format_faces(rolls)}"
        result_text = (
            count(outcome.wounds_taken, "wound") if outcome.wounds_taken else "all averted"
        )
    if points := hit.combatant.con_points - outcome.combatant.con_points:
        result_text += f", {count(points, 'CON point')} spent"
    step = outcome.next_save
    if step is None or outcome.wounds_taken or step.target != first.target:
        result_text += f", now {_format_track_step(step)}"
    subject = f"{_format_attack(hit)}, who" if hit.by else hit.character or "The combatant"
    return labelled(hit.label, f"{subject} {roll}: {result_text}.")


def summarize_area_hit(area: AreaHitInput, outcome: AreaHitOutcome, rolls: Sequence[Roll]) -> str:
    """Return the summary of `area`, from its `outcome`. `rolls` is unused."""
    target_results = (
        f"{hit.character or hit.label or f'target {number}'}"
        f"{_format_other_attacker(area, hit)} {_format_target_result(result)}"
        for number, (hit, result) in enumerate(zip(area.targets, outcome.targets, strict=True), 1)
    )
    return f"{area.label or 'An area attack'}{_format_attacker(area)}: {'; '.join(target_results)}."


def summarize_healing(healing: HealingInput, outcome: HealingOutcome, rolls: Sequence[Roll]) -> str:
    """Return the summary of `healing`, from its `outcome` and `rolls`."""
    if healing.method is HealingMethod.FULL:
        result = "is healed in full"
    else:
        regained = count(outcome.wounds_healed, "step") if outcome.wounds_healed else "no step"
        hit_dice = count(healing.hit_dice, "Hit Die", "Hit Dice")
        result = f"regains {regained} from {hit_dice} of healing{_format_faces(rolls)}"
    adverb = "still" if outcome.combatant == healing.combatant else "now"
    if healing.by in (None, healing.character):
        subject = (
            f"{_format_healing(healing)} and"
            if healing.by
            else healing.character or "The combatant"
        )
    else:
        subject = f"{_format_healing(healing)}, who"
    return labelled(
        healing.label, f"{subject} {result}: {adverb} {_format_track_step(outcome.next_save)}."
    )


def format_hit_notice(hit: HitInput, outcome: HitOutcome) -> str:
    """Return the public summary of `hit` and its `outcome`, without numbers or labels."""
    attack = _format_attack(hit) if hit.by else f"{hit.character or 'The combatant'} is hit"
    return f"{attack}: {_format_public_result(outcome)}."


def format_area_hit_notice(area: AreaHitInput, outcome: AreaHitOutcome) -> str:
    """Return the public summary of `area` and its `outcome`, without numbers or labels."""
    target_results = (
        f"{hit.character or f'target {number}'}{_format_other_attacker(area, hit)}"
        f" is {_format_public_result(result)}"
        for number, (hit, result) in enumerate(zip(area.targets, outcome.targets, strict=True), 1)
    )
    return f"An area attack{_format_attacker(area)}: {'; '.join(target_results)}."


def format_healing_notice(healing: HealingInput, outcome: HealingOutcome) -> str:
    """Return the public summary of `healing` and its `outcome`, without numbers or labels."""
    healing_text = (
        _format_healing(healing)
        if healing.by
        else f"{healing.character or 'The combatant'} is healed"
    )
    if healing.combatant.out:
        return f"{healing_text}: {'back up' if outcome.wounds_healed else 'still out'}."
    return f"{healing_text}: {'better' if outcome.wounds_healed else 'no better'}."


def _format_attack(hit: HitInput) -> str:
    return f"{hit.by} hits {hit.character or 'the combatant'}"


def _format_healing(healing: HealingInput) -> str:
    target_name = "themselves" if healing.by == healing.character else healing.character
    return f"{healing.by} heals {target_name or 'the combatant'}"


def _format_attacker(area: AreaHitInput) -> str:
    return f" by {area.by}" if area.by else ""


def _format_other_attacker(area: AreaHitInput, hit: HitInput) -> str:
    return "" if hit.by in (None, area.by) else f", hit by {hit.by},"


def _format_public_result(outcome: HitOutcome) -> str:
    return "out" if outcome.out else "wounded" if outcome.wounds_taken else "unhurt"


def _format_faces(rolls: Sequence[Roll]) -> str:
    if not 0 < len(rolls) <= MAX_FACES_IN_SUMMARY:
        return ""
    return f", rolling {listing([roll.face for roll in rolls])}"


def _format_track_step(step: Step | None) -> str:
    return f"a d{step.die.sides} needing {step.target}" if step else "out"


def _format_target_result(outcome: HitOutcome) -> str:
    if not outcome.saves:
        return "was already out"
    if outcome.out:
        return "is out"
    return f"takes {count(outcome.wounds_taken, 'wound')}" if outcome.wounds_taken else "is unhurt"
