"""Version 2 of Nerve: a new state field, a changed rule and a new action."""

from dataclasses import replace
from typing import Annotated

import rollproof_nerve as v1

from rollproof import Action, Character, Dice, Model, Operation, Since, Whole


class Nerve(v1.Nerve):
    """How much horror a character can still bear."""

    scars: Annotated[Whole, Since(2)] = 0
    """How often they have been steadied."""


class HorrorOutcome(v1.HorrorOutcome):
    nerve: Nerve


class HorrorInput(v1.HorrorInput):
    nerve: Nerve


def face_horror_v1(horror: HorrorInput, dice: Dice) -> HorrorOutcome:
    return HorrorOutcome(**dict(v1.face_horror(horror, dice)))


def face_horror(horror: HorrorInput, dice: Dice) -> HorrorOutcome:
    """As in version 1, but a last face of 12 costs a further point."""
    nerve = v1.face_horror(horror, dice).nerve
    if dice.rolls[-1].face == 12 and nerve.points:
        nerve = nerve.replace(points=nerve.points - 1)
    return HorrorOutcome(nerve=nerve, points_lost=horror.nerve.points - nerve.points)


class SteadyOutcome(Model):
    nerve: Nerve


class SteadyInput(Model, Action[SteadyOutcome]):
    nerve: Nerve
    character: Character = None

    @property
    def most_dice(self) -> int:
        return 0


def steady(action: SteadyInput, dice: Dice) -> SteadyOutcome:
    """Regain every point, and gain a scar."""
    nerve = action.nerve
    return SteadyOutcome(nerve=nerve.replace(points=nerve.max_points, scars=nerve.scars + 1))


NERVE = replace(
    v1.NERVE,
    version=2,
    state=Nerve,
    actions=[
        replace(
            v1.NERVE.actions[0],
            input=HorrorInput,
            outcome=HorrorOutcome,
            resolve=face_horror,
            earlier={1: face_horror_v1},
        ),
        Operation("steady", SteadyInput, SteadyOutcome, steady, lambda *_: "Steadied.", since=2),
    ],
    odds=[],
)
