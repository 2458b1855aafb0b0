"""One-line summaries of each action's outcome, and public summaries ("notices") if sealed.

Verifiers compare them with saved responses, so their wording must not change. A notice reveals no
roll, die or label.
"""

from collections.abc import Sequence

from rollproof.core.rolls import Roll, RollPurpose
from rollproof.core.text import count, labelled, listing
from rollproof.games.power_die.caster import PowerDie, RecoveryInput, RecoveryOutcome
from rollproof.games.power_die.casting import CastInput, CastOutcome, CastPurpose
from rollproof.games.power_die.trait_roll import SkillRoll, TraitInput, TraitOutcome

_PURPOSE_SUFFIXES = {
    CastPurpose.POWER: "",
    CastPurpose.MAINTAIN: " to maintain a power",
    CastPurpose.EDGE: " for an Edge",
}


def summarize_cast(cast: CastInput, outcome: CastOutcome, rolls: Sequence[Roll]) -> str:
    """Return the summary of `cast`, from its `outcome` and `rolls`."""
    clauses = _format_skill_clauses(outcome.skill, outcome.skill.backlash) if outcome.skill else []
    last_gasp = f" of {outcome.cost_paid + outcome.unpaid} PP in a last gasp"
    cost_text = f"{outcome.cost_paid}{last_gasp if outcome.unpaid else ' PP'}"
    clauses.append(f"pays {cost_text}{_PURPOSE_SUFFIXES[cast.purpose]}")
    if outcome.overflow_steps and not outcome.unpaid:
        clauses.append(f"loses {count(outcome.overflow_steps, 'step')} outright")
    if rolls and rolls[-1].purpose is RollPurpose.POWER:
        clauses.append(f"rolls {rolls[-1].face} on a d{rolls[-1].sides}")
    die = _format_power_die(outcome.caster.die, "drops to" if outcome.steps_lost else "stays")
    return labelled(cast.label, f"{cast.character or 'The caster'} {listing(clauses)}: {die}.")


def summarize_recovery(
    recovery: RecoveryInput, outcome: RecoveryOutcome, rolls: Sequence[Roll]
) -> str:
    """Return the summary of `recovery`, from its `outcome` and `rolls`."""
    caster = outcome.caster
    rest = f"rests {count(recovery.minutes, 'minute')}"
    if rolls:
        rest += f" and makes {count(len(rolls), 'recovery roll')}"
    die = _format_power_die(caster.die, "rises to" if outcome.steps_gained else "stays")
    if caster.die is caster.max_die:
        die += ", its full size"
    elif caster.minutes_banked:
        die += f", with {count(caster.minutes_banked, 'minute')} banked"
    return labelled(recovery.label, f"{recovery.character or 'The caster'} {rest}: {die}.")


def summarize_trait_roll(trait: TraitInput, outcome: TraitOutcome, rolls: Sequence[Roll]) -> str:
    """Return the summary of `trait`, from its `outcome`. `rolls` is unused."""
    die = f"d{trait.die.sides}{trait.modifier:+}".removesuffix("+0")
    clauses = [
        f"rolls a {die} against {trait.target_number}",
        *_format_skill_clauses(outcome, backlash=False),
    ]
    return labelled(trait.label, f"{trait.character or 'The character'} {listing(clauses)}.")


def _format_skill_clauses(skill: SkillRoll, backlash: bool) -> list[str]:
    if skill.critical_failure:
        result = "fails critically"
    else:
        result = f"{'succeeds' if skill.success else 'fails'} with {skill.total}"
    notes = [count(skill.raises, "raise")] * bool(skill.raises) + ["backlash"] * backlash
    spent = skill.bennies_spent
    bennies = [f"spends {count(spent, 'Benny', 'Bennies')}"] if spent else []
    return [*bennies, f"{result} ({listing(notes)})" if notes else result]


def _format_power_die(die: PowerDie, verb: str) -> str:
    return "the Power Die " + ("is spent" if die is PowerDie.SPENT else f"{verb} a d{die.sides}")


_PURPOSE_VERBS = {
    CastPurpose.POWER: "casts a power",
    CastPurpose.MAINTAIN: "maintains a power",
    CastPurpose.EDGE: "uses an Edge",
}


def format_cast_notice(cast: CastInput, outcome: CastOutcome) -> str:
    """Return the public summary of `cast` and its `outcome`."""
    # Backlash is omitted, because in DELUXE it would reveal the skill die's face.
    result = f": {_format_success(outcome.skill)}" if outcome.skill else ""
    return f"{cast.character or 'The caster'} {_PURPOSE_VERBS[cast.purpose]}{result}."


def format_recovery_notice(recovery: RecoveryInput, outcome: RecoveryOutcome) -> str:
    """Return the public summary of `recovery`. It does not depend on `outcome`."""
    return f"{recovery.character or 'The caster'} rests."


def format_trait_notice(trait: TraitInput, outcome: TraitOutcome) -> str:
    """Return the public summary of `trait` and its `outcome`."""
    return f"{trait.character or 'The character'} makes a trait roll: {_format_success(outcome)}."


def _format_success(roll: SkillRoll) -> str:
    return "succeeds" if roll.success else "fails"
