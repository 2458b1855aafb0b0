"""The code under test: a house rule for duels, built on Rollproof's Usage Dice."""

from dataclasses import dataclass
from itertools import cycle

from rollproof import Combatant, Dice, HitInput, resolve_hit


@dataclass(frozen=True)
class Duel:
    winner: str
    blows: int


def fight_duel(duelists: dict[str, Combatant], dice: Dice) -> Duel:
    """Alternate hits between two `duelists`, in order, until one is out, and return the result.

    Taking `dice` as an argument is what makes this function testable.
    """
    combatants = dict(duelists)
    first, second = combatants
    turns = cycle([(first, second), (second, first)])
    blows = 0
    while True:
        attacker, defender = next(turns)
        blows += 1
        hit = resolve_hit(HitInput(combatant=combatants[defender]), dice)
        if hit.out:
            return Duel(attacker, blows)
        combatants[defender] = hit.combatant
