"""A duel of a level 7 fighter and an ogre: solving against icepool, and sampling against a loop."""

import time
import tracemalloc
from collections.abc import Callable
from fractions import Fraction
from functools import partial
from pathlib import Path
from statistics import median

import icepool

import rollproof as rp
from benchmarks import report

FIGHTER = rp.Combatant(character_class="FIGHTER", level=7)
OGRE = rp.new_monster(rp.NewMonsterInput(hit_dice="4+1")).combatant
FIGHTER_HITS, OGRE_HITS = 9, 12
ROUNDS = 30

type Duel = tuple[rp.Combatant, rp.Combatant]


def resolve_attack(target: rp.Combatant, target_number: int, dice: rp.Dice) -> rp.Combatant:
    if not dice.reaches(20, target_number, rp.RollPurpose.DICE):
        return target
    return rp.resolve_hit(rp.HitInput(combatant=target), dice).combatant


def play_round(duel: Duel, dice: rp.Dice) -> Duel:
    ogre = dice.merged(resolve_attack, duel[1], FIGHTER_HITS)
    return duel[0] if ogre.out else dice.merged(resolve_attack, duel[0], OGRE_HITS), ogre


def is_over(duel: Duel) -> bool:
    return duel[0].out or duel[1].out


def has_fighter_won(duel: Duel) -> bool:
    return duel[1].out


def build_duel() -> rp.Repeat[Duel]:
    """Return the duel as a Rollproof `Repeat`."""
    return rp.repeat(play_round, start=(FIGHTER, OGRE), until=is_over)


def build_icepool_round() -> Callable[..., object]:
    """Return icepool's transition function for one round, on the two wound counts."""

    def build_wound_dice(combatant: rp.Combatant, target_number: int) -> list[icepool.Die]:
        saves = (icepool.d(step.die.sides) < step.target for step in combatant.track)
        return [(icepool.d20 >= target_number) & fails for fails in saves]

    fighter, ogre = build_wound_dice(FIGHTER, OGRE_HITS), build_wound_dice(OGRE, FIGHTER_HITS)

    def advance_round(fighter_wounds: int, ogre_wounds: int) -> object:
        if fighter_wounds == len(fighter) or ogre_wounds == len(ogre):
            return fighter_wounds, ogre_wounds

        def apply_wounds(dealt: bool, taken: bool) -> tuple[int, int]:
            return fighter_wounds + (taken and ogre_wounds + dealt < len(ogre)), ogre_wounds + dealt

        return icepool.map(apply_wounds, ogre[ogre_wounds], fighter[fighter_wounds])

    return advance_round


def solve_rounds_with_icepool(max_rounds: int) -> list[Fraction]:
    """Return the probability that the duel lasts each number of rounds up to `max_rounds`."""
    ended = icepool.map_and_time(build_icepool_round(), (0, 0), star=True, repeat=max_rounds + 1)
    return [*map(ended.marginals[1].probability, range(max_rounds + 1))]


def solve_win_chance_with_icepool() -> Fraction:
    """Return the probability that the fighter wins."""
    ends = icepool.map(build_icepool_round(), (0, 0), star=True, repeat="inf")
    return ends.marginals[1].probability(len(OGRE.track))


def simulate_duels(games: int) -> None:
    """Play `games` seeded duels, by calling the rules in a loop."""
    for game in range(games):
        duel, dice = (FIGHTER, OGRE), rp.SeededDice(str(game))
        while not is_over(duel):
            duel = play_round(duel, dice)


def measure_cpu_seconds(job: Callable[[], object]) -> float:
    started = time.process_time()
    job()
    return time.process_time() - started


def measure_peak_bytes(states: int) -> int:
    """Return the peak memory of solving a linear chain of `states`, whose fractions stay small."""

    def advance(position: int, dice: rp.Dice) -> int:
        return position + dice.reaches(6, 3, rp.RollPurpose.DICE)

    tracemalloc.start()
    _ = rp.repeat(advance, start=0, until=lambda position: position == states).mean_turns
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def run_benchmark(
    directory: Path, rounds: int = 15, games: int = 100_000, states: int = 2_000
) -> None:
    """Print median times over `rounds`, sampling `games` duels, and the memory for `states`."""
    assert build_duel().turns(ROUNDS) == solve_rounds_with_icepool(ROUNDS)
    wins = build_duel().ends.map(has_fighter_won)[True]
    assert wins == solve_win_chance_with_icepool()
    jobs: dict[str, Callable[[], object]] = {
        f"{ROUNDS} rounds' chances, `repeat`": lambda: build_duel().turns(ROUNDS),
        f"{ROUNDS} rounds' chances, icepool": partial(solve_rounds_with_icepool, ROUNDS),
        f"The win chance of {float(wins):.4f}, `repeat`": lambda: build_duel().ends,
        "The same, icepool": solve_win_chance_with_icepool,
        f"{games:,} duels, `sample`": lambda: build_duel().sample(games, seed="a"),
    }
    samples = [[measure_cpu_seconds(job) for job in jobs.values()] for _ in range(rounds)]
    times = dict(zip(jobs, map(median, zip(*samples, strict=True)), strict=True))
    times[f"{games:,} duels, a loop over the rules"] = measure_cpu_seconds(
        partial(simulate_duels, games)
    )
    rows = [(name, f"{cpu_time * 1000:,.1f}") for name, cpu_time in times.items()]
    report.print_table("A duel", ["Task", "CPU, ms"], rows)
    rounds_time, icepool_rounds_time, win_time, icepool_win_time, sample_time, loop_time = (
        times.values()
    )
    report.print_minimum_targets(
        ("icepool's time / ours, rounds", icepool_rounds_time / rounds_time, 1),
        ("icepool's time / ours, win chance", icepool_win_time / win_time, None),
        ("A loop's time / `sample`'s", loop_time / sample_time, 50),
    )
    peaks = [(size, measure_peak_bytes(size)) for size in (states, 10 * states)]
    rows = [(f"{size:,}", f"{peak / 1e6:.1f}", f"{peak / size:,.0f}") for size, peak in peaks]
    report.print_table("The memory of `repeat`", ["States", "Peak, MB", "Bytes per state"], rows)
