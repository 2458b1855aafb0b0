"""The library's actions per second, compared with `d20.roll`."""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import d20

from benchmarks import report, workload
from rollproof import ACTIONS, RollInput, SeededDice, play, roll_dice, validate

CALLS_PER_ROUND = 2_000
NOTATIONS = ("3d10", "1d20+5", "4d6ro1kh3", "(2d6[fire]+3)*2")


def roll_with_rollproof(notation: str) -> int:
    return roll_dice(RollInput(notation=notation), SeededDice("seed")).total


def roll_with_d20(notation: str) -> int:
    return d20.roll(notation).total


def play_action(name: str) -> object:
    action = validate(ACTIONS[name].input, workload.ACTIONS[name] | workload.STATES[name])
    return play(action, SeededDice("seed"))


def run_benchmark(directory: Path, rounds: int = 20) -> None:
    """Print each case's rate, measured over `rounds` interleaved rounds."""
    cases: dict[str, Callable[[], object]] = {}
    for notation in NOTATIONS:
        cases[f'`d20.roll("{notation}")`'] = partial(roll_with_d20, notation)
        cases[f"`roll_dice`, `{notation}`"] = partial(roll_with_rollproof, notation)
    cases |= {f"`play`, {name}": partial(play_action, name) for name in workload.ACTIONS}
    seconds = dict.fromkeys(cases, 0.0)
    for _ in range(rounds):
        for name, call in cases.items():
            started = time.process_time()
            for _ in range(CALLS_PER_ROUND):
                call()
            seconds[name] += time.process_time() - started
    rates = {name: rounds * CALLS_PER_ROUND / cpu_time for name, cpu_time in seconds.items()}
    report.print_table(
        "The library", ["Call", "Calls per second"], [(n, f"{r:,.0f}") for n, r in rates.items()]
    )
    # The target holds for each notation, so report the minimum ratio.
    pairs = iter(rates.values())
    ratios = [
        rollproof_rate / d20_rate
        for _, d20_rate, rollproof_rate in zip(NOTATIONS, pairs, pairs, strict=False)
    ]
    report.print_minimum_targets(("Library `rollDice` / `d20.roll`", min(ratios), 1))
