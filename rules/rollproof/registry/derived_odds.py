"""Odds for an action that has none of its own, derived from its rule."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import partial
from typing import Any

from rollproof.core.models import Json, Model
from rollproof.core.odds import MAX_ODDS_COST, Exact
from rollproof.core.rolls import Dice
from rollproof.core.rule_system import Operation, Question
from rollproof.dice.probability.roll_enumeration import CUT_OFF, PathSearch, ProgressCallback

COST_PER_RUN = 60
"""The estimated cost of running a rule once, in microseconds."""
MAX_EXPLOSION_DEPTH = 3


class DerivedChance(Model):
    """One value that a field can have."""

    value: str
    """A number, "true", "false", "null", or a string, unquoted."""
    chance: Exact
    """The chance of exactly that value."""


class DerivedFact(Model):
    """The odds of one field of an outcome."""

    field: tuple[str, ...]
    """Its path. A list item is keyed by its `name` or else, if it has a state, by its index."""
    chances: tuple[DerivedChance, ...]
    """Each value, lowest first."""
    mean: Exact | None
    """The mean of a number. Null if anything is cut off."""


class DerivedOdds(Model):
    """The odds of an action, computed by running its rule on every path of faces."""

    facts: tuple[DerivedFact, ...]
    """The outcome's own fields, and nested ones that the dice can change."""
    cut_off: Exact
    """The chance that a die explodes more than 3 times, which `facts` omits."""


def build_derived_odds_query(action: Operation[Any, Any]) -> Question[Any]:
    """Return the query `<name>Odds`, which calls `derive_odds` for `action`."""
    run_query = partial(derive_odds, action)
    run_query.__doc__ = f"The exact odds of each field of the outcome of `{action.name}`."
    return Question(f"{action.name}Odds", action.input, DerivedOdds, run_query)


def derive_odds(
    action: Operation[Any, Any],
    action_input: Model,
    budget: int = MAX_ODDS_COST // COST_PER_RUN,
    progress: ProgressCallback | None = None,
) -> DerivedOdds:
    """Return the distribution of each outcome field of `action` for `action_input`.

    `progress` is called with the number of runs so far. Raises `Refusal` if the rule rejects the
    input, or needs more than `budget` runs.
    """

    def play(dice: Dice) -> tuple[tuple[tuple[str, ...], Any], ...]:
        return (*_iter_outcome_fields(action.resolve(action_input, dice).as_output(), ()),)

    distribution = PathSearch(MAX_EXPLOSION_DEPTH, budget, progress).compute_distribution(play)
    weights_by_field: dict[tuple[str, ...], Counter[Any]] = defaultdict(Counter)
    explored_weight = 0
    for outcome_fields, weight in zip(distribution.results, distribution.weights, strict=True):
        if outcome_fields is not CUT_OFF:
            explored_weight += weight
            for field, value in outcome_fields:
                weights_by_field[field][value] += weight
    facts = []
    for field, weights in weights_by_field.items():
        weights += Counter({None: explored_weight - weights.total()})  # Its parent was null.
        if len(field) == 1 or len(weights) > 1:
            facts.append(_build_field_distribution(field, weights, distribution.denominator))
    return DerivedOdds(
        facts=tuple(facts),
        cut_off=Exact.of(distribution.denominator - explored_weight, distribution.denominator),
    )


def _iter_outcome_fields(
    document: Json, path: tuple[str, ...]
) -> Iterator[tuple[tuple[str, ...], Any]]:
    for name, value in document.items():
        if type(value) is dict:
            yield from _iter_outcome_fields(value, (*path, name))
        elif type(value) is not list:
            yield (*path, name), value
        else:
            # Other lists, such as lists of faces, have too many values to be informative.
            for index, item in enumerate(value):
                if type(item) is dict and ("name" in item or dict in map(type, item.values())):
                    yield from _iter_outcome_fields(
                        item, (*path, name, str(item.get("name", index)))
                    )


def _build_field_distribution(
    field: tuple[str, ...], weights: Counter[Any], denominator: int
) -> DerivedFact:
    has_mean = weights.total() == denominator and all(type(value) is int for value in weights)
    return DerivedFact(
        field=field,
        chances=tuple(
            DerivedChance(
                value=_format_outcome_value(value), chance=Exact.of(weights[value], denominator)
            )
            for value in sorted(weights, key=lambda value: (value is not None, value))
        ),
        mean=Exact.of(sum([value * weight for value, weight in weights.items()]), denominator)
        if has_mean
        else None,
    )


def _format_outcome_value(value: object) -> str:
    return "null" if value is None else str(value).lower() if type(value) is bool else str(value)
