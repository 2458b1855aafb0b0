"""A pool, which is dice of one size such as `4d6ro1kh3`, and the modifiers that it can have."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

from rollproof.core import limits

type Value = int | Fraction

# The dice reserved for rerolls are this multiple of the mean number of rerolls. Fewer than one roll
# in a million needs more.
_REROLL_MARGIN = 20


@dataclass(frozen=True)
class Keep:
    """A keep or drop modifier, which selects among a pool's dice or a group's members."""

    kind: str
    """kh, kl, dh or dl."""
    number: int

    @property
    def canonical_text(self) -> str:
        """The modifier in canonical notation."""
        return f"{self.kind}{self.number}"

    @property
    def keeps_highest(self) -> bool:
        """Whether the highest values are the ones that remain."""
        return self.kind in ("kh", "dl")

    @property
    def is_drop(self) -> bool:
        """Whether `number` counts the dropped values and not the kept ones."""
        return self.kind in ("dh", "dl")

    def get_kept_count(self, item_count: int) -> int:
        """Return how many of `item_count` values are kept."""
        return max(item_count - self.number, 0) if self.is_drop else min(self.number, item_count)

    def get_dropped_indexes(self, values: Sequence[Value]) -> list[int]:
        """Return the indexes of the `values` that are dropped."""
        # The sort is stable in either direction, so a tie keeps the earlier value.
        best_first = sorted(range(len(values)), key=values.__getitem__, reverse=self.keeps_highest)
        return best_first[self.get_kept_count(len(values)) :]


@dataclass(frozen=True)
class Reroll:
    """A reroll or explode modifier, which rolls a die again when it shows certain faces."""

    kind: str
    """rr or ro to replace the face, ! to add to it, and x or xo to add a separate die."""
    faces: range
    """The faces that trigger it."""
    canonical_text: str

    @property
    def replaces_face(self) -> bool:
        """Whether the new face replaces the old one."""
        return self.kind in ("rr", "ro")

    @property
    def is_once(self) -> bool:
        """Whether it triggers at most once for each die."""
        return self.kind in ("ro", "xo")

    @property
    def adds_dice(self) -> bool:
        """Whether each explosion is a separate die."""
        return self.kind in ("x", "xo")


@dataclass(frozen=True)
class Clamp:
    """A modifier that sets the minimum or maximum value of each die."""

    kind: str
    """min or max."""
    number: int

    @property
    def canonical_text(self) -> str:
        """The modifier in canonical notation."""
        return f"{self.kind}{self.number}"


@dataclass(frozen=True)
class Successes:
    """A success-count modifier: a die has the value 1 if it shows one of `faces`, otherwise 0."""

    faces: range
    canonical_text: str


@dataclass(frozen=True)
class Pool:
    """`count` dice with `sides` sides each, and at most one modifier of each type."""

    count: int
    sides: int
    fate: bool = False
    """Whether these are Fate dice, whose faces 1, 2 and 3 have the values -1, 0 and 1."""
    reroll: Reroll | None = None
    clamp: Clamp | None = None
    keep: Keep | None = None
    successes: Successes | None = None

    @cached_property
    def canonical_text(self) -> str:
        """The pool in canonical notation."""
        modifiers = (self.reroll, self.clamp, self.keep, self.successes)
        suffix = "".join([modifier.canonical_text for modifier in modifiers if modifier])
        return f"{self.count}d{'F' if self.fate else self.sides}{suffix}"

    @cached_property
    def is_plain(self) -> bool:
        """Whether these are ordinary dice, without modifiers."""
        return self == Pool(self.count, self.sides)

    def get_face_value(self, face: int) -> int:
        """Return the value of `face`, after any clamp or Fate conversion."""
        if self.clamp:
            return (max if self.clamp.kind == "min" else min)(face, self.clamp.number)
        return face - 2 if self.fate else face

    def get_kept_count(self, dice_count: int) -> int:
        """Return how many of `dice_count` dice are kept."""
        return self.keep.get_kept_count(dice_count) if self.keep else dice_count

    @cached_property
    def total_bounds(self) -> tuple[int, int]:
        """A lower and an upper bound on the pool's total."""
        low, high = self.get_face_value(1), self.get_face_value(self.sides)
        if self.successes:
            low, high = 0, 1
        kept_count = self.get_kept_count(self.count)
        if not self.reroll or self.reroll.replaces_face or not self.count:
            return kept_count * low, kept_count * high
        max_explosions = self.count if self.reroll.is_once else limits.DICE
        if self.reroll.adds_dice:
            return kept_count * low, self.get_kept_count(self.count + max_explosions) * high
        return kept_count * low, (kept_count + max_explosions) * high

    @property
    def estimated_dice(self) -> int:
        """The dice to charge for: `count` plus one reroll each, or plus the mean if greater."""
        if not self.reroll:
            return self.count
        mean_rerolls = 0 if self.reroll.is_once else self._get_mean_rerolls(self.reroll)
        return self.count + max(self.count, mean_rerolls)

    @property
    def reserved_dice(self) -> int:
        """The dice to reserve under `limits.DICE`. Unbounded explosions use whatever remains."""
        if self.reroll and self.reroll.is_once:
            return 2 * self.count
        if self.reroll and self.reroll.replaces_face:
            return self.count + _REROLL_MARGIN * self._get_mean_rerolls(self.reroll)
        return self.count

    def _get_mean_rerolls(self, reroll: Reroll) -> int:
        """Return the pool's mean number of extra rolls, rounded up."""
        return -(-self.count * len(reroll.faces) // (self.sides - len(reroll.faces)))
