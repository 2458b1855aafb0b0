"""Plug-ins that each use a name that the service reserves."""

from dataclasses import replace

from rollproof_nerve import NERVE, HorrorInput

from rollproof import Model, Question


class Receipt(Model):
    total: int


OPERATION = replace(NERVE, odds=[replace(NERVE.odds[0], name="setCharacter")])
COMMAND = replace(NERVE, odds=[replace(NERVE.odds[0], name="verify")])
TYPE = replace(NERVE, odds=[Question("bill", HorrorInput, Receipt, lambda _: Receipt(total=1))])
