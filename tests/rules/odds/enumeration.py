"""Reference odds for the closed-form queries, computed by enumerating every face."""

from fractions import Fraction
from math import inf

from rollproof import Dice, RollPurpose, chances

ACING = (RollPurpose.SKILL, RollPurpose.WILD)


class CappedAces(Dice):
    """Dice that always roll 1 once the aces sum to `ace_cap`, which bounds the enumeration."""

    def __init__(self, dice, ace_cap):
        super().__init__()
        self.dice, self.ace_cap = dice, ace_cap

    def next_face(self, sides, purpose):
        ace_total = purpose in ACING and sum(
            roll.face for roll in self.rolls if roll.purpose is purpose
        )
        return 1 if ace_total and ace_total >= self.ace_cap else self.dice.next_face(sides, purpose)


class Outcomes:
    """The distribution of the outcomes of `resolve(action, dice)`."""

    def __init__(self, resolve, action, ace_cap=inf):
        self.chances = chances(
            lambda dice: resolve(action, CappedAces(dice, ace_cap)), budget=10**7
        )

    def get_distribution(self, get_value):
        return dict(self.chances.map(get_value))

    def compute_mean(self, get_value):
        """Return the mean of `get_value(outcome)`, which for a boolean is its probability."""
        return sum(value * chance for value, chance in self.get_distribution(get_value).items())


def compute_mean_turns(state, get_transitions):
    """Return the mean number of turns from `state` to a terminal state.

    `get_transitions` returns the next state's distribution, or None for a terminal state.
    """
    means = {}

    def compute_mean(state):
        if state not in means:
            chances = get_transitions(state)
            if chances is None:
                return 0
            self_loop_chance = chances.pop(state, 0)
            remaining_turns = sum(
                chance * compute_mean(next_state) for next_state, chance in chances.items()
            )
            means[state] = (1 + remaining_turns) / Fraction(1 - self_loop_chance)
        return means[state]

    return compute_mean(state)
