"""Helpers that run odds queries and convert their results to fractions."""

from hypothesis import HealthCheck, settings

from rollproof import validate
from rollproof.registry.rulebook import BUILT_IN

ODDS = BUILT_IN.odds
QUESTIONS = {**BUILT_IN.look_ups, **ODDS}


def with_seeded_examples(examples):
    return settings(
        max_examples=examples,
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=[HealthCheck.too_slow],
    )


def parse_query(name, fields):
    return validate(QUESTIONS[name].input, fields, "input")


def run_query(name, /, **fields):
    return QUESTIONS[name].ask(parse_query(name, fields))


def estimate_cost(name, **fields):
    return QUESTIONS[name].work(parse_query(name, fields))


def as_fraction(exact):
    return None if exact is None else exact.as_fraction()


def as_distribution(rows):
    """Return `rows` as a dict. Assert that they ascend, are all positive, and sum to 1."""
    chances = {next(iter(dict(row).values())): row.chance.as_fraction() for row in rows}
    order = [getattr(key, "sides", key) for key in chances]
    assert len(chances) == len(rows)
    assert order == sorted(order)
    assert all(chance > 0 for chance in chances.values())
    assert sum(chances.values()) == 1
    return chances


def build_fighter(level, **fields):
    return {"characterClass": "FIGHTER", "level": level, **fields}


def build_factors(count, **fields):
    return [{"name": "Factor", **fields}] * count
