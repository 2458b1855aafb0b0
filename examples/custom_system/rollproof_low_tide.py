"""Low Tide, a small game of smugglers who must land a cargo before their nerve gives out."""

from collections.abc import Sequence
from enum import StrEnum
from typing import Annotated

import rollproof as rp

RATTLED = rp.ErrorCode("RATTLED")
RISK = rp.RollPurpose("RISK")
MAX_STRESS = 6
MIN_HIT_FACE = 5
PUSHED_DICE = 2

Rating = Annotated[rp.Whole, rp.Field(ge=1, le=4)]


class Approach(StrEnum):
    """How a smuggler goes about something."""

    FORCE = "FORCE"
    GUILE = "GUILE"


class Smuggler(rp.State):
    """Two pools of dice, and a track of stress."""

    force: Rating = 2
    """The dice for hauling, rowing and fighting."""
    guile: Rating = 2
    """The dice for hiding, lying and haggling."""
    stress: Annotated[rp.Whole, rp.Field(ge=0, le=MAX_STRESS)] = 0
    """At 6 the smuggler is rattled, and can only lie low."""

    def get_pool_size(self, approach: Approach) -> int:
        """Return the number of dice for `approach`."""
        return self.force if approach is Approach.FORCE else self.guile

    def add_stress(self, amount: int) -> Smuggler:
        """Return a copy with `amount` more stress, clamped to the track."""
        return self.replace(stress=min(max(self.stress + amount, 0), MAX_STRESS))


class Clock(rp.State):
    """A job or a danger that takes several steps."""

    size: Annotated[rp.Whole, rp.Field(ge=2, le=12)] = 6
    """How many segments it has."""
    filled: Annotated[rp.Whole, rp.Field(ge=0, le=12)] = 0
    """How many of them are filled."""

    def model_post_init(self, context: object) -> None:
        if self.filled > self.size:
            raise rp.invalid("filled is above size: lower one or raise the other.", "filled")

    def implied_by(self, changes: rp.Json) -> rp.Json:
        """Lower `filled` to fit a correction's new `size`."""
        return {"filled": min(self.filled, changes.get("size", self.size))}


def check_not_rattled(smuggler: Smuggler, name: str | None, *path: str) -> None:
    """Raise a RATTLED `Refusal` if `smuggler`, at `path` in the input, has maximum stress."""
    if smuggler.stress == MAX_STRESS:
        message = f"{name or 'The smuggler'} is rattled, and must lie low first."
        raise rp.Refusal(RATTLED, message, "input", *path, "smuggler", "stress")


class JobInput(rp.Model):
    """The clock that a risk works on."""

    clock: Clock
    character: rp.Target = None


class Job(rp.Model):
    """A clock afterwards."""

    clock: Clock


class RiskOutcome(rp.Model):
    """How a risk went."""

    smuggler: Smuggler
    job: Job | None
    hits: int


class RiskInput(rp.Model, rp.Action[RiskOutcome]):
    """Something that could go wrong."""

    smuggler: Smuggler
    character: rp.Character = None
    label: rp.Label = None
    approach: Approach
    job: JobInput | None = None
    push: rp.Flag = False
    """Take 1 stress for 2 more dice."""

    @property
    def most_dice(self) -> int:
        return self.smuggler.get_pool_size(self.approach) + PUSHED_DICE * self.push


def take_risk(risk: RiskInput, dice: rp.Dice) -> RiskOutcome:
    """Each 5 or 6 is a hit, and fills a segment of the job. With none, take 1 stress."""
    check_not_rattled(risk.smuggler, risk.character)
    hits = dice.successes(risk.most_dice, 6, MIN_HIT_FACE, RISK)
    job = None
    if risk.job:
        clock = risk.job.clock
        job = Job(clock=clock.replace(filled=min(clock.filled + hits, clock.size)))
    return RiskOutcome(
        smuggler=risk.smuggler.add_stress(risk.push + (not hits)), job=job, hits=hits
    )


def summarize_risk(risk: RiskInput, outcome: RiskOutcome, rolls: Sequence[rp.Roll]) -> str:
    """Return the chat line for `risk`: the faces, the hits and the job's progress."""
    faces = rp.listing(roll.face for roll in rolls)
    line = f"{risk.character or 'Someone'} rolls {faces}: {rp.count(outcome.hits, 'hit')}."
    if risk.job and outcome.job:
        clock = outcome.job.clock
        line += f" {risk.job.character or 'The job'} is at {clock.filled} of {clock.size}."
    return rp.labelled(risk.label, line)


class AttackerInput(rp.Model):
    """Who starts it."""

    smuggler: Smuggler
    character: rp.Character = None


class DefenderInput(rp.Model):
    """Who stands in the way."""

    smuggler: Smuggler
    character: rp.Target = None


class Side(rp.Model):
    """One side of a face-off afterwards."""

    smuggler: Smuggler


class FaceOffOutcome(rp.Model):
    """How a face-off went."""

    attacker: Side
    defender: Side
    margin: int
    """The attacker's hits minus the defender's."""


class FaceOffInput(rp.Model, rp.Action[FaceOffOutcome]):
    """Two smugglers who want different things."""

    attacker: AttackerInput
    defender: DefenderInput
    approach: Approach

    @property
    def most_dice(self) -> int:
        return sum(
            side.smuggler.get_pool_size(self.approach) for side in (self.attacker, self.defender)
        )


def face_off(clash: FaceOffInput, dice: rp.Dice) -> FaceOffOutcome:
    """Both roll the same approach. Whoever has fewer hits takes the difference as stress."""
    check_not_rattled(clash.attacker.smuggler, clash.attacker.character, "attacker")
    hits = []
    for side in (clash.attacker, clash.defender):
        dice.character = side.character
        hits.append(
            dice.successes(side.smuggler.get_pool_size(clash.approach), 6, MIN_HIT_FACE, RISK)
        )
    margin = hits[0] - hits[1]
    return FaceOffOutcome(
        attacker=Side(smuggler=clash.attacker.smuggler.add_stress(max(-margin, 0))),
        defender=Side(smuggler=clash.defender.smuggler.add_stress(max(margin, 0))),
        margin=margin,
    )


def summarize_face_off(
    clash: FaceOffInput, outcome: FaceOffOutcome, rolls: Sequence[rp.Roll]
) -> str:
    """Return the chat line for `clash`, with its margin."""
    result = f"{'wins' if outcome.margin > 0 else 'loses'} by {abs(outcome.margin)}"
    opening = format_face_off_notice(clash, outcome).removesuffix(".")
    return f"{opening}, and {result if outcome.margin else 'draws'}."


def format_face_off_notice(clash: FaceOffInput, outcome: FaceOffOutcome) -> str:
    """Return the public summary of `clash`, for when a character is hidden."""
    return f"{clash.attacker.character or 'One'} faces {clash.defender.character or 'another'}."


RELIEF = rp.read_formula("1d3+1")


class LieLowOutcome(rp.Model):
    """What lying low did."""

    smuggler: Smuggler


class LieLowInput(rp.Model, rp.Action[LieLowOutcome]):
    """A night in a quiet cove."""

    smuggler: Smuggler
    character: rp.Character = None

    @property
    def most_dice(self) -> int:
        return RELIEF.most_dice


def lie_low(rest: LieLowInput, dice: rp.Dice) -> LieLowOutcome:
    """Clear 1d3+1 stress."""
    return LieLowOutcome(smuggler=rest.smuggler.add_stress(-rp.roll_formula(RELIEF, dice).total))


def summarize_lie_low(rest: LieLowInput, outcome: LieLowOutcome, rolls: Sequence[rp.Roll]) -> str:
    """Return the chat line for `rest`, with the remaining stress."""
    return f"{rest.character or 'Someone'} lies low, and has {outcome.smuggler.stress} stress left."


LOW_TIDE = rp.RuleSystem(
    id="low-tide",
    title="Low Tide",
    state=[Smuggler, Clock],
    actions=[
        rp.Operation("takeRisk", RiskInput, RiskOutcome, take_risk, summarize_risk),
        rp.Operation(
            "faceOff",
            FaceOffInput,
            FaceOffOutcome,
            face_off,
            summarize_face_off,
            notice=format_face_off_notice,
        ),
        rp.Operation("lieLow", LieLowInput, LieLowOutcome, lie_low, summarize_lie_low),
    ],
    examples={
        "takeRisk": {"smuggler": {}, "approach": "GUILE", "job": {"clock": {}}},
        "faceOff": {
            "attacker": {"smuggler": {}},
            "defender": {"smuggler": {}},
            "approach": "FORCE",
        },
        "lieLow": {"smuggler": {"stress": 5}},
    },
    error_codes=[RATTLED],
    purposes=[RISK],
    hints={
        "Smuggler.force": rp.Hint(),
        "Smuggler.guile": rp.Hint(),
        "Smuggler.stress": rp.Hint(gauge="boxes"),
        "Clock.filled": rp.Hint(gauge="clock", out_of="size"),
        "RiskInput.label": rp.Hint("What for", about="The cutter"),
        "RiskInput.approach": rp.Hint(),
        "RiskInput.job": rp.Hint("Towards"),
        "RiskInput.push": rp.Hint("Push: 1 stress for 2 more dice"),
        "faceOff": rp.Hint("Face off", button="Face them"),
    },
)
