"""A faulty Nerve, whose rule raises after its first die if the label is "crash" or "refuse"."""

from dataclasses import replace

import rollproof_nerve as original

from rollproof import invalid


def face_horror(horror, dice):
    outcome = original.face_horror(horror, dice)
    if horror.label == "crash":
        raise KeyError(dice.rolls[0].face)
    if horror.label == "refuse":
        raise invalid(f"A {dice.rolls[0].face} is too bad.", "input")
    return outcome


NERVE = replace(original.NERVE, actions=[replace(original.NERVE.actions[0], resolve=face_horror)])
