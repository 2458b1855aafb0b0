"""The input and outcome models of `resolveScenario`, and their enums."""

from collections.abc import Sequence
from enum import StrEnum
from typing import Annotated

from pydantic import Field

from rollproof.core import limits
from rollproof.core.errors import invalid
from rollproof.core.models import (
    Action,
    Character,
    Coerced,
    Cost,
    EnumOrName,
    Flag,
    Label,
    Model,
    Name,
    Number,
    OneOf,
    Target,
    TupleOrList,
    as_default,
)
from rollproof.games.play_energy_mind.adventurer import Adventurer


class Pool(StrEnum):
    """The pool that a factor drains."""

    ENERGY = "ENERGY"
    MIND = "MIND"


class ScenarioKind(StrEnum):
    """COMBAT, DEFEND, ESCAPE and PHYSICAL drain Energy, the others Mind. DEFEND costs no Play."""

    COMBAT = "COMBAT"
    DEFEND = "DEFEND"
    ESCAPE = "ESCAPE"
    PHYSICAL = "PHYSICAL"
    CONFRONT = "CONFRONT"
    SOCIAL = "SOCIAL"
    STUDY = "STUDY"
    MAGIC = "MAGIC"

    @property
    def pool(self) -> Pool:
        """The pool that this kind's factors drain by default."""
        return Pool.ENERGY if self in _ENERGY_KINDS else Pool.MIND


_ENERGY_KINDS = {
    ScenarioKind.COMBAT,
    ScenarioKind.DEFEND,
    ScenarioKind.ESCAPE,
    ScenarioKind.PHYSICAL,
}


class BotchCost(StrEnum):
    """What a botched megaspell costs: the highest d10 of its completed casts, or their sum."""

    HIGHEST_COMPLETED = "HIGHEST_COMPLETED"
    ALL_COMPLETED = "ALL_COMPLETED"


class ScenarioResult(StrEnum):
    """How a scenario ended. UNDECIDED means that it had no check, so the players decide."""

    SUCCESS = "SUCCESS"
    FAILURE = "FAILURE"
    BOTCH = "BOTCH"
    COLLAPSED = "COLLAPSED"
    UNDECIDED = "UNDECIDED"

    @property
    def failed(self) -> bool:
        """True for FAILURE and BOTCH."""
        return self in (ScenarioResult.FAILURE, ScenarioResult.BOTCH)


class RatedSkillInput(Model):
    """A skill that can replace a factor."""

    name: Name
    """The skill's name."""
    rating: Number
    """Percentage points added to a check's `chance`."""


class FactorInput(Model):
    """An attribute, skill or item used in a scenario. It costs a d10."""

    name: Name
    """The factor's name."""
    pool: EnumOrName[Pool | None] = as_default(None)
    """The pool to charge. By default, the pool of the scenario's `kind`."""
    rating: Number = 0
    """Percentage points added to a check's `chance`."""
    skill: RatedSkillInput | None = None
    """Replaces the factor, at the same cost, if its rating is higher."""

    @property
    def effective(self) -> FactorInput | RatedSkillInput:
        """The skill if its rating is higher than this factor's, and otherwise this factor."""
        return self.skill if self.skill and self.skill.rating > self.rating else self


class CheckInput(OneOf):
    """How success is decided."""

    chance: Number | None = None
    """A chance in percent, to which every factor's rating is added."""
    passed: Flag | None = None
    """The result, if the players have already decided it."""


class SpellCastInput(Model):
    """One cast of a megaspell."""

    name: Name
    """The cast's name."""
    check: CheckInput | None = None
    """The cast's check. If omitted, the cast passes."""


class AssistantInput(Model):
    """A teammate who adds factors and pays for them, but pays no Play."""

    adventurer: Adventurer
    """The adventurer who assists."""
    character: Target = None
    factors: Annotated[TupleOrList[FactorInput], Field(min_length=1, max_length=limits.FACTORS)]
    """The assistant's factors."""


class AssistantOutcome(Model):
    """What a scenario cost an assistant."""

    adventurer: Adventurer
    """The assistant afterwards."""
    energy_cost: int
    """The Energy cost as rolled. The pool stops at 0."""
    mind_cost: int
    """The Mind cost as rolled. The pool stops at 0."""
    factors_used: tuple[str, ...]
    """The name of each factor, or of the skill that replaced it."""


class ScenarioOutcome(Model):
    """How a scenario ended, and what it cost."""

    adventurer: Adventurer
    """The lead afterwards."""
    play_cost: int
    """The lead's d4 of Play, as rolled."""
    energy_cost: int
    """The lead's Energy cost as rolled, with any loss on failure. The pool stops at 0."""
    mind_cost: int
    """The lead's Mind cost as rolled, with any megaspell. The pool stops at 0."""
    factors_used: tuple[str, ...]
    """The name of each of the lead's factors, or of the skill that replaced it."""
    assistants: tuple[AssistantOutcome, ...]
    """The outcome for each assistant, in input order."""
    result: ScenarioResult
    """How the scenario ended."""
    chance: int | None
    """The percentage that the check was rolled against. Null without a roll, or for a megaspell."""
    casts_completed: int | None
    """The number of casts that passed. Null without a megaspell."""
    must_defend: bool
    """True after a failure or botch in COMBAT."""


class ScenarioInput(Model, Action[ScenarioOutcome]):
    """Anything that an adventurer attempts: a fight, a climb, a plea or a spell."""

    adventurer: Adventurer
    """The lead, who pays the Play."""
    character: Character = None
    label: Label = None
    kind: EnumOrName[ScenarioKind]
    """The kind of scenario."""
    factors: Annotated[TupleOrList[FactorInput], Field(max_length=limits.FACTORS)] = as_default(())
    """The lead's factors. At least one is required without a `megaspell`."""
    assistants: Annotated[TupleOrList[AssistantInput], Field(max_length=limits.ASSISTANTS)] = (
        as_default(())
    )
    """Teammates who help."""
    check: CheckInput | None = None
    """How success is decided. Without it or a megaspell, the result is UNDECIDED."""
    megaspell: Coerced[
        Annotated[tuple[SpellCastInput, ...], Field(min_length=1, max_length=limits.CASTS)] | None,
        Sequence[SpellCastInput],
    ] = as_default(None)
    """Casts to chain, instead of `check`."""
    botch_cost: EnumOrName[BotchCost] = as_default(BotchCost.HIGHEST_COMPLETED)
    """What a botched megaspell costs. ALL_COMPLETED requires a cast with a check."""
    risk_play: Flag = False
    """Start with as little as 1 Play, at the risk of a collapse. Ignored for DEFEND."""
    energy_loss_on_failure: Cost = 0
    """Extra Energy that the lead loses on a failure or botch. Requires a check."""

    def model_post_init(self, context: object) -> None:
        """Raise `Refusal` if `megaspell` is set with `check`, or if it and `factors` are empty."""
        if self.check and self.megaspell:
            raise invalid(
                "Expected check or megaspell, got both. Put a megaspell's checks on its casts.",
                "check",
            )
        if not self.factors and not self.megaspell:
            raise invalid("factors must not be empty unless there is a megaspell.", "factors")

    @property
    def all_factors(self) -> list[FactorInput]:
        """The lead's factors, followed by each assistant's."""
        return [
            *self.factors,
            *(factor for assistant in self.assistants for factor in assistant.factors),
        ]

    @property
    def most_dice(self) -> int:
        return 3 + 3 * len(self.megaspell or ()) + len(self.all_factors)
