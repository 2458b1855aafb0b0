"""Computes the exact distribution of any rule, by running it on every possible path of faces.

The results display as bar charts in a terminal or a notebook.
"""

from collections import Counter, deque
from collections.abc import Callable, Hashable, Iterable, Sequence
from contextlib import suppress
from fractions import Fraction
from functools import lru_cache
from html import escape
from importlib import import_module
from itertools import combinations_with_replacement
from math import comb, factorial, lcm, prod
from typing import Any, NamedTuple

from rollproof.core import limits
from rollproof.core.errors import ErrorCode, Refusal, invalid, over_limit
from rollproof.core.rolls import Dice, RollPurpose
from rollproof.core.text import escape_unprintable, truncate_text
from rollproof.dice.probability.distribution_plans import compute_dice_sum_distribution

MAX_BAR_WIDTH = 40


class _BarChart:
    def _get_rows(self) -> list[tuple[Any, Fraction]]:
        raise NotImplementedError

    def __str__(self) -> str:
        rows = self._build_bars()
        width = max((len(label) for label, _, _ in rows), default=0)
        return "\n".join(
            f"{label:>{width}} {percent:>7} {'█' * round(ratio * MAX_BAR_WIDTH)}".rstrip()
            for label, percent, ratio in rows
        )

    def _repr_html_(self) -> str:
        rows = (
            f"<tr><td>{escape(label)}</td><td>{escape(percent)}</td><td>"
            f'<div style="width:{ratio * 20:.2f}em;height:1em;background:#2a9d8f"></div></td></tr>'
            for label, percent, ratio in self._build_bars()
        )
        return f"<table>{''.join(rows)}</table>"

    def to_pandas(self) -> Any:
        """Return a DataFrame with the columns `value`, `chance` and `exact`. Requires pandas."""
        rows = [(value, float(chance), chance) for value, chance in self._get_rows()]
        return import_module("pandas").DataFrame(rows, columns=["value", "chance", "exact"])

    def _build_bars(self) -> list[tuple[str, str, float]]:
        rows = [(escape_unprintable(str(value)), chance) for value, chance in self._get_rows()]
        if remainder := 1 - sum(chance for _, chance in rows):
            rows.append(("more" if isinstance(self, list) else "cut off", Fraction(remainder)))
        max_chance = max(chance for _, chance in rows)
        return [
            (label, _format_percent(chance), float(chance / max_chance)) for label, chance in rows
        ]


def _format_percent(chance: Fraction) -> str:
    """Return `chance` as a percentage, which is 0% or 100% only if it is exactly that."""
    text = f"{float(chance):.2%}"
    if 0 < chance < 1:
        return {"0.00%": "<0.01%", "100.00%": ">99.99%"}.get(text, text)
    return text


class Chances[KeyT: Hashable](_BarChart, dict[KeyT, Fraction]):
    """A dict of each result's exact probability, sorted by result if results are comparable."""

    def __init__(self, chances: Iterable[tuple[KeyT, Fraction]] = ()) -> None:
        merged: dict[Any, Fraction] = {}
        for result, chance in chances:
            merged[result] = merged.get(result, 0) + chance
        rows = [*merged.items()]
        with suppress(TypeError):
            rows = sorted(rows, key=lambda row: row[0])
        super().__init__(rows)

    def _get_rows(self) -> list[tuple[Any, Fraction]]:
        return [*self.items()]

    @property
    def cut_off(self) -> Fraction:
        """The probability of the omitted paths, on which a die exploded more than `depth` times."""
        return 1 - sum(self.values(), Fraction())

    @property
    def mean(self) -> Fraction:
        """The mean of numeric results. The paths in `cut_off` count as 0."""
        return sum((result * chance for result, chance in self._get_rows()), Fraction())

    def map[OtherT: Hashable](self, read: Callable[[KeyT], OtherT]) -> Chances[OtherT]:
        """Return the distribution of `read(result)`."""
        return Chances((read(result), chance) for result, chance in self.items())


class TurnChances(_BarChart, list[Fraction]):
    """A list of the probability that a game ends on each turn, from turn 0."""

    def _get_rows(self) -> list[tuple[Any, Fraction]]:
        return [*enumerate(self)]


type ProgressCallback = Callable[[int], None]

DEFAULT_DEPTH = 8
DEFAULT_BUDGET = 200_000
CUT_OFF = object()
"""The result of a path on which a die exploded more than `depth` times."""

_INITIAL_PURITY_CHECKS, _PURITY_CHECK_INTERVAL = 8, 64


def chances[KeyT: Hashable](
    rule: Callable[[Dice], KeyT],
    *,
    depth: int = DEFAULT_DEPTH,
    budget: int = DEFAULT_BUDGET,
    progress: ProgressCallback | None = None,
) -> Chances[KeyT]:
    """Return the exact probability of each value that `rule(dice)` returns.

    A die explodes or is rerolled at most `depth` times. `progress` is called with the number of
    runs so far. Raises `Refusal` if `rule` needs more than `budget` runs, returns an unhashable
    value, or proves impure on a sample of paths.
    """
    return PathSearch(depth, budget, progress).compute_distribution(rule).to_chances()


class Distribution(NamedTuple):
    """A distribution in which `results[i]` has the probability `weights[i] / denominator`."""

    results: Sequence[Any]
    weights: Sequence[int]
    denominator: int

    @classmethod
    def from_rows(cls, rows: Iterable[tuple[Any, int]]) -> Distribution:
        """Return the distribution of the (result, weight) `rows`, without zero weights."""
        results, weights = zip(*(row for row in rows if row[1]), strict=True)
        return cls(results, weights, sum(weights))

    def to_chances(self) -> Chances[Any]:
        """Return the probability of each result other than `CUT_OFF`."""
        rows = zip(self.results, self.weights, strict=True)
        return Chances(
            (result, Fraction(weight, self.denominator))
            for result, weight in rows
            if result is not CUT_OFF
        )


type BranchPath = tuple[tuple[Distribution, int], ...]
"""The distribution at each branch of a path, and the index of the result that the path takes."""


class PathSearch:
    """The state of one exhaustive search: its limits and its cache of `Dice.merged` steps.

    `depth`, `budget` and `progress` are as for `chances`.
    """

    def __init__(self, depth: int, budget: int, progress: ProgressCallback | None) -> None:
        self.depth, self._budget, self._progress = depth, budget, progress
        self.run_count = 0
        self._step_cache: dict[Hashable, Distribution] = {}

    def consume_budget(self, run_count: int) -> None:
        """Count `run_count` more runs and report progress. Raises `Refusal` over the budget."""
        self.check_budget(run_count)
        self.run_count += run_count
        if self._progress:
            self._progress(self.run_count)

    def check_budget(self, run_count: int) -> None:
        """Raise `Refusal` if `run_count` more runs would exceed the budget."""
        if self.run_count + run_count > self._budget:
            raise over_limit(
                f"Exact odds would exceed the budget of {self._budget:,} runs of the rule. Use"
                " fewer dice, or sample. A rule has fewer paths with dice.successes, total, pool or"
                " merged."
            )

    def compute_distribution(self, rule: Callable[[Dice], Any]) -> Distribution:
        """Return the distribution of `rule(dice)`. Raises `Refusal` as `chances` does."""
        # In breadth-first order, the pending paths reveal early that the budget is too small.
        pending: deque[tuple[BranchPath, int, int]] = deque()
        weights_by_result: dict[Any, Counter[int]] = {}
        prefix: BranchPath = ()
        pending_count = 0
        while True:
            result, path = self._run_rule_on_path(rule, prefix)
            weight = prod([distribution.weights[index] for distribution, index in path])
            denominator = prod([distribution.denominator for distribution, _ in path])
            if (weights_by_denominator := weights_by_result.get(result)) is None:
                weights_by_denominator = weights_by_result[result] = Counter()
            weights_by_denominator[denominator] += weight
            for branch_index in range(len(prefix), len(path)):
                if alternative_count := len(path[branch_index][0].results) - 1:
                    pending.append((path, branch_index, alternative_count))
                    pending_count += alternative_count
            self.check_budget(pending_count)
            if not pending:
                break
            path, branch_index, index = pending.popleft()
            if index > 1:
                pending.appendleft((path, branch_index, index - 1))
            prefix = (*path[:branch_index], (path[branch_index][0], index))
            pending_count -= 1
        common_denominator = lcm(*set().union(*weights_by_result.values()))
        rows = []
        for result, weights_by_denominator in weights_by_result.items():
            scaled_weights = [
                weight * (common_denominator // denominator)
                for denominator, weight in weights_by_denominator.items()
            ]
            rows.append((result, sum(scaled_weights)))
        return Distribution.from_rows(rows)

    def _run_rule_on_path(
        self, rule: Callable[[Dice], Any], prefix: BranchPath
    ) -> tuple[Any, BranchPath]:
        self.consume_budget(1)
        checks_purity = (
            self.run_count <= _INITIAL_PURITY_CHECKS or not self.run_count % _PURITY_CHECK_INTERVAL
        )
        result, path = _PathDice(self, prefix).run_rule(rule)
        check_hashable(result)
        if checks_purity and _PathDice(self, path).run_rule(rule) != (result, path):
            raise _build_impure_rule_error()
        return result, path

    def get_step_distribution(
        self, step: Callable[..., Any], args: tuple[Hashable, ...]
    ) -> Distribution:
        """Return the distribution of `step(*args, dice)`, which is computed once and cached."""
        try:
            distribution = self._step_cache.get((step, args))
        except TypeError:
            check_hashable(args)
            raise
        if distribution is None:
            distribution = self._step_cache[step, args] = self.compute_distribution(
                lambda dice: step(*args, dice)
            )
        return distribution


def check_hashable(value: object) -> None:
    """Raise `Refusal` if `value`, a rule's result or state, is not hashable."""
    try:
        hash(value)
    except TypeError as error:
        raise invalid(
            f"{truncate_text(repr(value))} cannot be counted ({error}): expected a hashable value."
            " Use a tuple in place of a list, and a model or a frozen dataclass in place of a dict."
        ) from None


def _build_impure_rule_error() -> Refusal:
    return Refusal(
        ErrorCode.RULE_FAILED,
        "The rule is not pure: two runs on the same faces gave different rolls or results. It must"
        " depend only on its input and its dice, and have no side effects.",
    )


class _ExplosionDepthExceeded(BaseException):
    """Aborts a path. It is not an `Exception`, so that a rule cannot catch it by mistake."""


class _PathDice(Dice):
    """Dice that follow the branches in `prefix`, and then take the first result of each branch."""

    def __init__(self, search: PathSearch, prefix: BranchPath) -> None:
        super().__init__()
        self._search, self._path, self._branch_index = search, [*prefix], 0

    def run_rule(self, rule: Callable[[Dice], Any]) -> tuple[Any, BranchPath]:
        """Return the result of `rule` and the path taken. Raises `Refusal` if the rule fails."""
        try:
            result = rule(self)
        except _ExplosionDepthExceeded:
            result = CUT_OFF
        except Refusal as error:
            if not self._branch_index or error.code in (
                ErrorCode.LIMIT_EXCEEDED,
                ErrorCode.RULE_FAILED,
            ):
                raise
            message = f"The rule refused after its first die. Return that as a result: {error}"
            raise Refusal(ErrorCode.RULE_FAILED, message) from error
        if self._branch_index < len(self._path):
            raise _build_impure_rule_error()
        return result, tuple(self._path)

    def _choose_branch_result(self, distribution: Distribution) -> Any:
        if self._branch_index == len(self._path):
            if self._branch_index == limits.DICE:
                raise over_limit(
                    f"The rule may roll over {limits.DICE:,} dice, and may never end. Use repeat"
                    " for a loop, or call dice.again before each reroll of a die."
                )
            self._path.append((distribution, 0))
        expected, index = self._path[self._branch_index]
        if expected is not distribution and expected != distribution:
            raise _build_impure_rule_error()
        self._branch_index += 1
        if (result := distribution.results[index]) is CUT_OFF:
            raise _ExplosionDepthExceeded
        return result

    def next_face(self, sides: int, purpose: RollPurpose) -> int:
        face: int = self._choose_branch_result(_build_sum_distribution(1, sides))
        return face

    def again(self, times: int) -> None:
        if times > self._search.depth:
            raise _ExplosionDepthExceeded

    def successes(self, count: int, sides: int, target: int, purpose: RollPurpose) -> int:
        success_count: int = self._choose_branch_result(
            _build_success_distribution(max(count, 0), sides, target)
        )
        return success_count

    def total(self, count: int, sides: int, purpose: RollPurpose) -> int:
        if self._branch_index == len(self._path):
            self._search.check_budget(count * (sides - 1))
        total: int = self._choose_branch_result(_build_sum_distribution(max(count, 0), sides))
        return total

    def pool(self, count: int, sides: int, purpose: RollPurpose) -> tuple[int, ...]:
        count = max(count, 0)
        if self._branch_index == len(self._path):
            self._search.check_budget(comb(count + sides - 1, count) - 1)
        faces: tuple[int, ...] = self._choose_branch_result(_build_pool_distribution(count, sides))
        return faces

    def merged[ResultT](self, step: Callable[..., ResultT], *given: Hashable) -> ResultT:
        result: ResultT = self._choose_branch_result(
            self._search.get_step_distribution(step, given)
        )
        return result


@lru_cache(maxsize=64)
def _build_sum_distribution(count: int, sides: int) -> Distribution:
    return Distribution.from_rows(compute_dice_sum_distribution(count, sides))


@lru_cache(maxsize=64)
def _build_success_distribution(count: int, sides: int, target: int) -> Distribution:
    success_faces = min(max(sides - target + 1, 0), sides)
    weights = (
        comb(count, n) * success_faces**n * (sides - success_faces) ** (count - n)
        for n in range(count + 1)
    )
    return Distribution.from_rows(enumerate(weights))


@lru_cache(maxsize=64)
def _build_pool_distribution(count: int, sides: int) -> Distribution:
    return Distribution.from_rows(
        (faces, factorial(count) // prod(map(factorial, Counter(faces).values())))
        for faces in combinations_with_replacement(range(sides, 0, -1), count)
    )
