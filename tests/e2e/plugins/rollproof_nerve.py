"""Nerve, a small horror system: the more of it you have lost, the faster the rest goes."""

from collections import Counter
from collections.abc import Sequence
from typing import Annotated

from rollproof import (
    Action,
    By,
    CountChance,
    Dice,
    ErrorCode,
    Exact,
    Field,
    Json,
    Label,
    Model,
    Operation,
    Question,
    Refusal,
    Roll,
    RollPurpose,
    RuleSystem,
    State,
    Target,
    Walk,
    Whole,
    count,
    count_chances,
    invalid,
    labelled,
    listing,
)

NERVE_BROKEN = ErrorCode("NERVE_BROKEN")
DREAD = RollPurpose("DREAD")
DREAD_DIE = 12


class Nerve(State):
    """How much horror a character can still bear."""

    points: Annotated[Whole, Field(ge=0, le=10)]
    """What is left. At 0 the character is broken."""
    max_points: Annotated[Whole, Field(ge=1, le=10)] = 10
    """What they have when calm."""

    def model_post_init(self, context: object) -> None:
        if self.points > self.max_points:
            raise invalid("points is above maxPoints: lower one or raise the other.", "points")

    def implied_by(self, changes: Json) -> Json:
        """Lower `points` to fit a reduced `maxPoints`."""
        return {"points": min(self.points, changes.get("maxPoints", self.points))}


class HorrorOutcome(Model):
    """What a horror did."""

    nerve: Nerve
    """The character's nerve afterwards."""
    points_lost: int
    """How many points it cost."""


class HorrorInput(Model, Action[HorrorOutcome]):
    """Something that nobody should have to see."""

    nerve: Nerve
    """The nerve of whoever sees it."""
    character: Target = None
    by: By = None
    label: Label = None
    shocks: Annotated[Whole, Field(ge=1, le=20)] = 1
    """How bad it is. Each shock is one die."""

    @property
    def most_dice(self) -> int:
        return self.shocks


def face_horror(horror: HorrorInput, dice: Dice) -> HorrorOutcome:
    """Roll a d12 for each shock, until nerve breaks. A face above the points left costs one."""
    check_unbroken(horror)
    points = horror.nerve.points
    for _ in range(horror.shocks):
        if points:
            points = get_points_after_roll(points, dice.roll(DREAD_DIE, DREAD))
    lost = horror.nerve.points - points
    return HorrorOutcome(nerve=horror.nerve.replace(points=points), points_lost=lost)


def get_points_after_roll(points: int, face: int) -> int:
    return points - 1 if face > points else points


def check_unbroken(horror: HorrorInput) -> None:
    if not horror.nerve.points:
        message = f"{horror.character or 'The character'} is already broken. Restore a point first."
        raise Refusal(NERVE_BROKEN, message, "input", "nerve", "points")


def summarize(horror: HorrorInput, outcome: HorrorOutcome, rolls: Sequence[Roll]) -> str:
    faces = listing(roll.face for roll in rolls)
    left = f"{count(outcome.nerve.points, 'point')} left"
    return labelled(
        horror.label,
        f"{_format_scene(horror)} and rolls {faces}: {_format_condition(outcome)}, {left}.",
    )


def format_notice(horror: HorrorInput, outcome: HorrorOutcome) -> str:
    return f"{_format_scene(horror)}: {_format_condition(outcome)}."


def _format_scene(horror: HorrorInput) -> str:
    return f"{horror.character or 'The character'} faces {horror.by or 'a horror'}"


def _format_condition(outcome: HorrorOutcome) -> str:
    if not outcome.nerve.points:
        return "broken"
    return "shaken" if outcome.points_lost else "unmoved"


class HorrorOdds(Model):
    """The odds of facing a horror."""

    points_lost: tuple[CountChance, ...]
    """The chance of losing each number of points."""
    expected_shocks_to_break: Exact
    """The mean number of shocks from now until nerve breaks."""


def horror_odds(horror: HorrorInput) -> HorrorOdds:
    """The exact odds of each loss, and the mean number of shocks that the character can bear."""
    check_unbroken(horror)
    start = horror.nerve.points
    chain = Walk(start, _get_shock_transitions)
    after = chain.after(horror.shocks)
    return HorrorOdds(
        points_lost=count_chances((start - points, weight) for points, weight in after.items()),
        expected_shocks_to_break=Exact.of(chain.mean_turns()[start]),
    )


def _get_shock_transitions(points: int) -> Counter[int]:
    faces = range(1, DREAD_DIE + 1) if points else ()
    return Counter(get_points_after_roll(points, face) for face in faces)


def estimate_horror_odds_cost(horror: HorrorInput) -> int:
    return 300 + 20 * horror.shocks


NERVE = RuleSystem(
    id="nerve",
    state=Nerve,
    actions=[
        Operation(
            "faceHorror", HorrorInput, HorrorOutcome, face_horror, summarize, notice=format_notice
        )
    ],
    odds=[Question("horrorOdds", HorrorInput, HorrorOdds, horror_odds, estimate_horror_odds_cost)],
    examples={"faceHorror": {"character": "Mira", "nerve": {"points": 7}, "shocks": 2}},
    error_codes=[NERVE_BROKEN],
    purposes=[DREAD],
)
