"""Markov chains: `Walk` from explicit transition weights, and `repeat` from a turn function."""

from bisect import bisect
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping
from fractions import Fraction
from functools import cached_property
from graphlib import TopologicalSorter
from hashlib import shake_256
from itertools import islice
from math import lcm
from struct import iter_unpack
from typing import Any

from rollproof.core.errors import ErrorCode, Refusal, invalid, over_limit
from rollproof.core.rolls import Dice
from rollproof.dice.probability.roll_enumeration import (
    CUT_OFF,
    DEFAULT_BUDGET,
    DEFAULT_DEPTH,
    Chances,
    Distribution,
    PathSearch,
    ProgressCallback,
    TurnChances,
    check_hashable,
)
from rollproof.dice.sources import SeededDice


class Walk[StateT: Hashable]:
    """A Markov chain over every state that is reachable from `start`.

    `turn(state)` returns the weight of each next state, such as its number of faces, and is empty
    for a terminal state. A state may transition to itself, but the chain has no other cycle.
    """

    def __init__(self, start: StateT, turn: Callable[[StateT], Mapping[StateT, int]]) -> None:
        self._states = [start]
        # States are identified by their index in `_states`, so the inner loops do no hashing.
        self._transitions: list[dict[int, int]] = []
        state_indexes = {start: 0}
        for state in self._states:
            transitions = {}
            for next_state, weight in turn(state).items():
                if next_state not in state_indexes:
                    state_indexes[next_state] = len(self._states)
                    self._states.append(next_state)
                transitions[state_indexes[next_state]] = weight
            self._transitions.append(transitions)

    def after(self, turns: int) -> dict[StateT, int]:
        """Return the weight of each state after `turns` turns. Terminal states are absorbing."""
        weights = next(islice(self._iterate_weights(), turns, None))
        return {
            state: weight for state, weight in zip(self._states, weights, strict=True) if weight
        }

    def endings(
        self, turns: int, one_in: int
    ) -> tuple[list[tuple[int, int, int]], tuple[int, int]]:
        """Return the distribution of the turn on which the chain terminates.

        The result is a list of (turn, weight, denominator), and the (weight, denominator) of the
        remainder. It stops after `turns` turns, or when the remainder is below 1 / `one_in`.
        """
        terminal_indexes = [
            index for index, transitions in enumerate(self._transitions) if not transitions
        ]
        rows, previous_denominator, ended_weight, denominator = [], 1, 0, 1
        for turn, weights in enumerate(islice(self._iterate_weights(), turns + 1 if turns else 0)):
            denominator, previous_ended_weight = sum(weights), ended_weight
            ended_weight = sum([weights[index] for index in terminal_indexes])
            scale = denominator // previous_denominator
            if weight := ended_weight - previous_ended_weight * scale:
                rows.append((turn, weight, denominator))
            if (denominator - ended_weight) * one_in < (previous_denominator := denominator):
                break
        return rows, (denominator - ended_weight, denominator)

    def _iterate_weights(self) -> Iterator[list[int]]:
        transitions = self._normalize_transitions()
        weights = [1] + [0] * (len(transitions) - 1)
        while True:
            yield weights
            previous, weights = weights, [0] * len(transitions)
            for weight, outgoing in zip(previous, transitions, strict=True):
                if weight:
                    for index, transition_weight in outgoing:
                        weights[index] += weight * transition_weight

    def mean_turns(self) -> dict[StateT, Fraction]:
        """Return each state's mean number of turns to a terminal state, which it must reach."""
        successors = {
            index: transitions.keys() - {index}
            for index, transitions in enumerate(self._transitions)
        }
        means = [Fraction(0)] * len(successors)
        for index in TopologicalSorter(successors).static_order():
            if transitions := self._transitions[index]:
                # mean = 1 + the average of the next states' means, which may include this state's.
                outgoing = [
                    (transitions[successor], means[successor]) for successor in successors[index]
                ]
                scale = lcm(*[mean.denominator for _, mean in outgoing])
                scaled_mean_sum = sum(
                    [n * mean.numerator * (scale // mean.denominator) for n, mean in outgoing]
                )
                total_weight = sum(transitions.values())
                exit_weight = total_weight - transitions.get(index, 0)
                means[index] = Fraction(total_weight * scale + scaled_mean_sum, exit_weight * scale)
        return dict(zip(self._states, means, strict=True))

    def _normalize_transitions(self) -> list[list[tuple[int, int]]]:
        """Return each state's (next index, weight) pairs, scaled to a common integer sum."""
        rows = [transitions or {index: 1} for index, transitions in enumerate(self._transitions)]
        row_sums = [sum(transitions.values()) for transitions in rows]
        common_sum = lcm(*row_sums)
        return [
            [
                (index, transition_weight * (common_sum // row_sum))
                for index, transition_weight in transitions.items()
            ]
            for transitions, row_sum in zip(rows, row_sums, strict=True)
        ]


def estimate_walk_cost(state_count: int, turn_count: int, bits: float) -> float:
    """Return the microseconds of `Walk.after(turn_count)` on `state_count` `bits`-bit weights."""
    return turn_count * (3 + state_count * (0.5 + bits / 4000))


DEFAULT_MAX_TURNS = 10_000
# Pseudo-states: the source leads to the start, and the other accumulates the mean turn count.
_SOURCE, _TURNS = -1, -2
_OPERATIONS_PER_RUN = 8


class Repeat[StateT]:
    """The Markov chain that `repeat` returns. Each state's transitions are computed on demand."""

    def __init__(
        self,
        turn: Callable[[StateT, Dice], StateT],
        start: StateT,
        until: Callable[[StateT], bool],
        search: PathSearch,
    ) -> None:
        check_hashable(start)
        self._turn, self._until, self._search = turn, until, search
        # States are identified by their index in this list, so the inner loops do no hashing.
        self._states: list[Any] = [start]
        self._state_indexes: dict[Any, int] = {start: 0}
        self._transitions: dict[int, Distribution | None] = {}

    @property
    def ends(self) -> Chances[StateT]:
        """The probability of each final state."""
        ends = (
            (self._states[index], chance)
            for index, chance in self._solution.items()
            if index != _TURNS
        )
        return Chances(end for end in ends if end[0] is not CUT_OFF)

    @property
    def mean_turns(self) -> Fraction:
        """The mean number of turns in a game."""
        return self._solution.get(_TURNS, Fraction())

    def turns(self, last: int) -> TurnChances:
        """Return the probability that the game ends on each turn from 0 to `last`."""
        end_chances = TurnChances()
        for weights, denominator in self._iterate_weights(last):
            terminal_indexes = [index for index in weights if self._is_terminal(index)]
            end_chances.append(
                Fraction(sum([weights[index] for index in terminal_indexes]), denominator)
            )
        return end_chances

    def after(self, turns: int) -> Chances[StateT]:
        """Return the probability of each state after `turns` turns, or at an earlier end."""
        rows: list[tuple[Any, Fraction]] = []
        for turn, (weights, denominator) in enumerate(self._iterate_weights(turns)):
            for index, weight in weights.items():
                if self._states[index] is not CUT_OFF and (
                    turn == turns or self._is_terminal(index)
                ):
                    rows.append((self._states[index], Fraction(weight, denominator)))
        return Chances(rows)

    def sample(
        self, games: int, *, seed: str, most_turns: int = DEFAULT_MAX_TURNS
    ) -> list[tuple[StateT, int]]:
        """Return the (final state, turn count) of `games` random games, determined by `seed`.

        It works even if exact odds exceed the budget. Raises `Refusal` if a game lasts more than
        `most_turns` turns.
        """
        if not self._is_enumerable:
            return [
                self._simulate_game(SeededDice(f"{seed}/{n}"), most_turns) for n in range(games)
            ]
        # Inverse transform sampling: each ending has an interval of [0, 1), and a game is a point.
        random_bytes = shake_256(b"rollproof/sample:" + seed.encode()).digest(8 * games)
        points = [word / 2**64 for (word,) in iter_unpack(">Q", random_bytes)]
        endings, cumulative_chances = self._list_endings(max(points, default=0), most_turns)
        return [endings[bisect(cumulative_chances, point)] for point in points]

    def _is_terminal(self, index: int) -> bool:
        if index in self._transitions:
            return self._transitions[index] is None and self._states[index] is not CUT_OFF
        return self._states[index] is not CUT_OFF and bool(self._until(self._states[index]))

    def _get_transitions(self, index: int) -> Distribution | None:
        """Return the distribution of the next state's index, or None for a terminal state."""
        if index not in self._transitions:
            state = self._states[index]
            is_terminal = state is CUT_OFF or self._until(state)
            self._transitions[index] = None if is_terminal else self._compute_transitions(state)
        return self._transitions[index]

    def _compute_transitions(self, state: StateT) -> Distribution:
        try:
            distribution = self._search.compute_distribution(lambda dice: self._turn(state, dice))
        except Refusal as error:
            raise _add_turn_state_to_error(state, error) from None
        indexes = []
        for successor in distribution.results:
            indexes.append(self._state_indexes.setdefault(successor, len(self._states)))
            if indexes[-1] == len(self._states):
                self._states.append(successor)
        return distribution._replace(results=indexes)

    def _iterate_weights(self, last: int) -> Iterator[tuple[dict[int, int], int]]:
        """Yield, for turns 0 to `last`, the weight of entering each state, and the denominator."""
        weights, denominator = {0: 1}, 1
        for _ in range(last):
            yield weights, denominator
            active = [
                (weight, transitions)
                for index, weight in weights.items()
                if (transitions := self._get_transitions(index))
            ]
            common_denominator = lcm(*{transitions.denominator for _, transitions in active})
            weights = defaultdict(int)
            for weight, transitions in active:
                scale = weight * (common_denominator // transitions.denominator)
                for index, transition_weight in zip(
                    transitions.results, transitions.weights, strict=True
                ):
                    weights[index] += scale * transition_weight
            denominator *= common_denominator
            self._search.consume_budget(len(active) // (4 * _OPERATIONS_PER_RUN))
        yield weights, denominator

    @cached_property
    def _elimination_order(self) -> list[int]:
        """The non-terminal states in reverse postorder. Raises `Refusal` if one cannot end."""
        order, seen, predecessors = [], {0}, defaultdict(list)
        stack = [(0, self._iterate_successors(0))]
        while stack:
            index, successors = stack[-1]
            if (successor := next(successors, None)) is None:
                order.append(stack.pop()[0])
                continue
            predecessors[successor].append(index)
            if successor not in seen:
                seen.add(successor)
                stack.append((successor, self._iterate_successors(successor)))
        terminating = [index for index in order if self._transitions[index] is None]
        seen -= {*terminating}
        for index in terminating:
            for predecessor in predecessors[index]:
                if predecessor in seen:
                    seen.remove(predecessor)
                    terminating.append(predecessor)
        if seen:
            raise invalid(
                f"The game may never end: no turns lead from {self._states[min(seen)]!r} to a"
                " state for which until is true."
            )
        return [index for index in reversed(order) if self._transitions[index]]

    def _iterate_successors(self, index: int) -> Iterator[int]:
        transitions = self._get_transitions(index)
        return iter(transitions.results if transitions else ())

    @cached_property
    def _solution(self) -> dict[int, Fraction]:
        """The probability of each terminal state, and the mean turn count under `_TURNS`.

        This is state elimination: each state in turn is removed, and its predecessors' transitions
        are redirected to its successors.
        """
        rank = {index: number for number, index in enumerate(self._elimination_order)}
        rows = {_SOURCE: {0: Fraction(1)}}
        # Only a state with a back edge needs its row before it is eliminated.
        sources: dict[int, set[int]] = defaultdict(set)
        for index in rank:
            for successor in self._iterate_successors(index):
                if rank.get(successor, len(rank)) < rank[index]:
                    rows[index] = self._build_row(index)
        for source, row in rows.items():
            for successor in row:
                sources[successor].add(source)
        for index in rank:
            row = rows.pop(index) if index in rows else self._build_row(index)
            exit_chance = 1 - row.pop(index, Fraction())
            for source in sources.pop(index, set()) & rows.keys():
                visits, source_row = rows[source].pop(index) / exit_chance, rows[source]
                for successor, chance in row.items():
                    source_row[successor] = source_row.get(successor, 0) + visits * chance
                    sources[successor].add(source)
                size = 1 + visits.denominator.bit_length() // 1_000
                self._search.consume_budget(len(row) * size**2 // _OPERATIONS_PER_RUN)
        return rows[_SOURCE]

    def _build_row(self, index: int) -> dict[int, Fraction]:
        transitions = self._transitions[index]
        assert transitions
        chances = (Fraction(weight, transitions.denominator) for weight in transitions.weights)
        return {_TURNS: Fraction(1), **dict(zip(transitions.results, chances, strict=True))}

    @cached_property
    def _is_enumerable(self) -> bool:
        """Whether every transition can be computed within the budget and the depth limit."""
        try:
            _ = self._elimination_order
        except Refusal as error:
            if error.code is not ErrorCode.LIMIT_EXCEEDED:
                raise
            return False
        return CUT_OFF not in self._state_indexes

    def _list_endings(self, min_coverage: float, most_turns: int) -> tuple[list[Any], list[float]]:
        """Return each (final state, turn) and the cumulative probabilities, to `min_coverage`."""
        endings, cumulative_chances, weights = [], [0.0], {0: 1.0}
        for turn in range(most_turns + 1):
            previous, weights = weights, defaultdict(float)
            for index, chance in previous.items():
                if transitions := self._transitions[index]:
                    for successor, weight in zip(
                        transitions.results, transitions.weights, strict=True
                    ):
                        weights[successor] += chance * (weight / transitions.denominator)
                else:
                    endings.append((self._states[index], turn))
                    cumulative_chances.append(cumulative_chances[-1] + chance)
            if cumulative_chances[-1] > min_coverage or sum(weights.values()) < 2**-53:
                return endings, cumulative_chances[1:-1]
        raise _build_turn_limit_error(most_turns)

    def _simulate_game(self, dice: Dice, most_turns: int) -> tuple[StateT, int]:
        state = self._states[0]
        for turn in range(most_turns + 1):
            if self._until(state):
                return state, turn
            dice.begin_action()
            try:
                state = self._turn(state, dice)
            except Refusal as error:
                raise _add_turn_state_to_error(state, error) from None
        raise _build_turn_limit_error(most_turns)


def _add_turn_state_to_error(state: object, error: Refusal) -> Refusal:
    if error.code is ErrorCode.LIMIT_EXCEEDED:
        return error
    advice = (
        ""
        if error.code is ErrorCode.RULE_FAILED
        else " If this state is final, until must be true."
    )
    return Refusal(error.code, f"The turn fails from {state!r}. {error}{advice}")


def _build_turn_limit_error(most_turns: int) -> Refusal:
    return over_limit(
        f"A game has lasted over {most_turns:,} turns, and may never end. Check until, or increase"
        " most_turns."
    )


def repeat[StateT](
    turn: Callable[[StateT, Dice], StateT],
    *,
    start: StateT,
    until: Callable[[StateT], bool],
    depth: int = DEFAULT_DEPTH,
    budget: int = DEFAULT_BUDGET,
    progress: ProgressCallback | None = None,
) -> Repeat[StateT]:
    """Return the game that begins at `start` and applies `turn(state, dice)` until `until(state)`.

    States may recur. `depth`, `budget` and `progress` are as for `chances`. Raises `Refusal` if
    `start` is not hashable. The result's members raise it if `turn` fails, the budget is exceeded,
    or the game may never end.
    """
    return Repeat(turn, start, until, PathSearch(depth, budget, progress))
