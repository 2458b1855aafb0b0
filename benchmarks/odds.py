"""The CPU cost of odds queries: `python -m benchmarks.odds`.

It exits with status 1 if a typical action's odds cost over 20 times as much as the action.
"""

import sys
from collections.abc import Callable
from functools import partial
from statistics import median
from time import process_time

import orjson

from rollproof import ACTIONS, ServerDice, SigningKey, play, validate
from rollproof.core.models import Json
from rollproof.core.odds import MAX_ODDS_COST
from rollproof.games.usage_dice.class_table import get_mean_hits_with_hit_points
from rollproof.receipts.claims import build_receipt_payload
from rollproof.registry.rulebook import BUILT_IN

MAX_COST_RATIO = 20
ROUNDS = 9
SECONDS_PER_ROUND = 0.02

KEY = SigningKey(bytes(32))
SERVER_SEED = bytes(32)
QUERIES = {**BUILT_IN.look_ups, **BUILT_IN.odds}


def build_factors(count: int) -> list[Json]:
    return [{"name": f"Factor {number}", "rating": 1} for number in range(count)]


def build_assistants(count: int, factor_count: int) -> list[Json]:
    return [{"adventurer": {}, "factors": build_factors(factor_count)}] * count


def build_megaspell(casts: int, lead: int, helpers: int = 0) -> Json:
    return {
        "adventurer": {"play": 3},
        "kind": "MAGIC",
        "factors": build_factors(lead),
        "assistants": build_assistants(helpers, 20),
        "megaspell": [{"name": "Cast", "check": {"chance": 91 - lead - 20 * helpers}}] * casts,
        "botchCost": "ALL_COMPLETED",
        "riskPlay": True,
    }


def build_hit(combatant: Json, saves: int) -> Json:
    return {"combatant": combatant | {"conPoints": 2}, "damage": f"{saves}d6", "wear": True}


def build_fighter(level: int) -> Json:
    return {"characterClass": "FIGHTER", "level": level}


def build_d20_track(steps: int, target: int) -> Json:
    return {"customTrack": [{"die": "D20", "target": target}] * steps}


TYPICAL_ACTIONS: dict[str, tuple[str, str, Json]] = {
    "A cast with a skill roll": (
        "resolveCast",
        "castOdds",
        {"caster": {"die": "D10"}, "cost": 3, "skill": {"die": "D8", "edge": "WIZARD"}},
    ),
    "6 hits on fighter 10, with wear": (
        "resolveHit",
        "hitOdds",
        {"combatant": build_fighter(10), "hits": 6, "wear": True},
    ),
    "A scenario with 3 factors and 2 assistants": (
        "resolveScenario",
        "scenarioOdds",
        {
            "adventurer": {"energy": 20},
            "kind": "COMBAT",
            "factors": build_factors(3),
            "assistants": build_assistants(2, factor_count=1),
            "check": {"chance": 40},
            "energyLossOnFailure": 5,
        },
    ),
}

LARGE_QUERIES: dict[str, tuple[str, Json]] = {
    "30 hits on fighter 20, with wear and CON points": (
        "hitOdds",
        build_hit(build_fighter(20), 30),
    ),
    "1,000 hits on the same": ("hitOdds", build_hit(build_fighter(20), 1000)),
    "50 hits on twenty d20 steps, likewise": (
        "hitOdds",
        build_hit(build_d20_track(20, target=2), 50),
    ),
    "6 hits on each of 50 fighters of level 3": (
        "areaHitOdds",
        {"targets": [build_hit(build_fighter(3), 6)] * 50},
    ),
    "A trait roll that needs 2,000, with 10 Bennies": (
        "traitOdds",
        {"die": "D4", "wildDie": "D4", "modifier": -1000, "targetNumber": 1000, "bennies": 10},
    ),
    "100 uses of a d20 supply": (
        "supplyOdds",
        {"pack": {"supplies": [{"name": "oil", "die": "D20"}]}, "supply": "oil", "uses": 100},
    ),
    "100 Hit Dice of healing on twenty d20 steps": (
        "healingOdds",
        {
            "combatant": build_d20_track(20, target=20) | {"wounds": 20},
            "hitDice": 100,
            "consolation": True,
        },
    ),
    "A last gasp of 100 PP that needs 2,000 on a d4": (
        "castOdds",
        {
            "caster": {"die": "D12"},
            "cost": 100,
            "lastGasp": True,
            "skill": {"die": "D4", "edge": "WIZARD", "modifier": -1000, "targetNumber": 1000},
        },
    ),
    "A week of recovery, every 15 minutes": (
        "recoveryOdds",
        {
            "caster": {"die": "SPENT", "maxDie": "D12", "recharge": "IMPROVED_RAPID"},
            "minutes": 10_080,
        },
    ),
    "10 factors and a 5-cast megaspell": ("scenarioOdds", build_megaspell(casts=5, lead=10)),
    "220 factors and a 20-cast megaspell": (
        "scenarioOdds",
        build_megaspell(20, lead=20, helpers=10),
    ),
    **{
        f"`{notation}`": ("rollOdds", {"notation": notation})
        for notation in ("100d6", "400d6", "100d6kh50", "4d1000kh3", "60d10-60d12")
    },
    "The full class table, not yet cached": ("classTable", {}),
}


def resolve_and_sign(name: str, fields: Json) -> str:
    action = validate(ACTIONS[name].input, fields)
    result = play(action, ServerDice(SERVER_SEED, "request"))
    claims = build_receipt_payload(
        issued_at=0,
        operation=name,
        input=action.as_input(),
        request_id="request",
        dice={"source": "SERVER", "serverSeed": SERVER_SEED.hex()},
        rolls=[roll.as_output() for roll in result.rolls],
        outcome=result.outcome.as_output(),
    )
    return KEY.sign(claims)


def run_query(name: str, fields: Json) -> bytes:
    query = QUERIES[name]
    result = query.ask(validate(query.input, fields))
    if isinstance(result, tuple):
        get_mean_hits_with_hit_points.cache_clear()
        return orjson.dumps([row.as_output() for row in result])
    return orjson.dumps(result.as_output())


def measure_microseconds(*jobs: Callable[[], object]) -> list[float]:
    """Return the median CPU time of each of `jobs`, interleaved to share changes in load."""
    for job in jobs:
        job()
    rounds = [[_measure_round(job) for job in jobs] for _ in range(ROUNDS)]
    return [median(times) for times in zip(*rounds, strict=True)]


def _measure_round(job: Callable[[], object]) -> float:
    start, calls = process_time(), 0
    while (elapsed := process_time() - start) < SECONDS_PER_ROUND:
        job()
        calls += 1
    return elapsed / calls * 1e6


def main() -> int:
    """Print both tables, and return the exit status."""
    print("| Action | Resolve and sign | Odds | Ratio |\n| --- | ---: | ---: | ---: |")
    ratios = []
    for title, (action, query, fields) in TYPICAL_ACTIONS.items():
        action_time, odds_time = measure_microseconds(
            partial(resolve_and_sign, action, fields), partial(run_query, query, fields)
        )
        ratios.append(odds_time / action_time)
        print(f"| {title} | {action_time:,.0f} µs | {odds_time:,.0f} µs | {ratios[-1]:.1f} |")

    print("\n| Query | Estimate | Measured |\n| --- | ---: | ---: |")
    for title, (name, fields) in LARGE_QUERIES.items():
        estimate = QUERIES[name].work(validate(QUERIES[name].input, fields))
        measured = "rejected"
        if estimate <= MAX_ODDS_COST:
            measured = f"{measure_microseconds(partial(run_query, name, fields))[0] / 1000:.1f} ms"
        print(f"| {title} | {estimate / 1000:.1f} ms | {measured} |")
    return int(max(ratios) > MAX_COST_RATIO)


if __name__ == "__main__":
    sys.exit(main())
