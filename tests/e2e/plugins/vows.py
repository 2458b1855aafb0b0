"""A plug-in whose validation normalizes an input field."""

from typing import Annotated

from pydantic import AfterValidator

import rollproof as rp


class VowOutcome(rp.Model):
    kept: bool


class VowInput(rp.Model, rp.Action[VowOutcome]):
    word: Annotated[rp.Name, AfterValidator(lambda word: word.strip().lower()), rp.Implied()]
    times: Annotated[rp.Whole, rp.Field(ge=1, le=3)]
    most_dice = property(lambda _: 1)


def swear(vow, dice):
    return VowOutcome(kept=dice.reaches(6, vow.times, rp.RollPurpose.DICE))


VOWS = rp.RuleSystem(
    id="vows", actions=[rp.Operation("swear", VowInput, VowOutcome, swear, lambda *_: "A vow.")]
)
