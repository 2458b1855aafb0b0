"""The `Pack` state and the action `useSupply`, with its summaries and the query `supplyOdds`."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from math import ceil, lcm, log2
from typing import Annotated
from unicodedata import normalize

from pydantic import Field

from rollproof.core import limits
from rollproof.core.errors import ErrorCode, Refusal, invalid
from rollproof.core.models import (
    Action,
    Character,
    EnumOrName,
    Label,
    Model,
    Name,
    State,
    TupleOrList,
    Whole,
    as_default,
)
from rollproof.core.odds import Exact, estimate_distribution_cost
from rollproof.core.rolls import Dice, DieName, Roll, RollPurpose
from rollproof.core.text import count, find_closest_matches, labelled, listing, quote
from rollproof.dice.probability.markov_chains import Walk, estimate_walk_cost


class SupplyDie(DieName):
    """A step of a supply's usage die. SPENT means that nothing is left."""

    SPENT = "SPENT"
    D4 = "D4"
    D6 = "D6"
    D8 = "D8"
    D10 = "D10"
    D12 = "D12"
    D20 = "D20"

    @cached_property
    def step(self) -> int:
        """How many steps the die is above SPENT."""
        return STEPS.index(self)

    @cached_property
    def smaller(self) -> SupplyDie:
        """The die one step down, or SPENT if this is SPENT."""
        return STEPS[max(self.step - 1, 0)]


STEPS = tuple(SupplyDie)


class Supply(Model):
    """Something that runs out, such as torches, rations or arrows."""

    name: Name
    """The supply's name. Names are compared ignoring case and extra whitespace."""
    die: EnumOrName[SupplyDie]
    """The usage die, which represents the amount left."""


class Pack(State):
    """The supplies that a character carries."""

    supplies: Annotated[TupleOrList[Supply], Field(max_length=limits.SUPPLIES)] = as_default(())
    """The supplies. Their names must be unique."""

    def model_post_init(self, context: object) -> None:
        """Raise `Refusal` if two supplies have the same normalized name."""
        seen_keys = set[str]()
        for index, supply in enumerate(self.supplies):
            if (key := self.normalize_item_name(supply.name)) in seen_keys:
                message = f"Names must be unique, got two supplies named {quote(supply.name)}."
                raise invalid(message, "supplies", index, "name")
            seen_keys.add(key)

    @classmethod
    def normalize_item_name(cls, name: str) -> str:
        """Return the key by which `name` is matched: case-folded, with whitespace collapsed."""
        return " ".join(normalize("NFD", name).casefold().split())

    def find_supply(self, name: str) -> Supply | None:
        """Return the supply called `name`, ignoring case and extra whitespace, or None."""
        key = self.normalize_item_name(name)
        return next(
            (supply for supply in self.supplies if self.normalize_item_name(supply.name) == key),
            None,
        )


SUPPLY_SPENT = ErrorCode("SUPPLY_SPENT")
"""The supply's die is spent."""
USAGE = RollPurpose("USAGE")


class SupplyOutcome(Model):
    """The result of using a supply."""

    pack: Pack
    """The pack afterwards."""
    die: SupplyDie
    """The supply's die afterwards."""
    uses_made: int
    """The number of uses made: `uses`, or fewer if it ran out. The use that spends it counts."""
    steps_lost: int
    """The number of steps that the die dropped."""


class UseSupplyInput(Model, Action[SupplyOutcome]):
    """A supply to use, once or several times."""

    pack: Pack
    """The pack that holds the supply."""
    character: Character = None
    label: Label = None
    supply: Name
    """The supply's name, in any letter case."""
    uses: Annotated[Whole, Field(ge=1, le=limits.USES)] = 1
    """The number of uses. Each is one roll."""

    @property
    def most_dice(self) -> int:
        return self.uses


def use_supply(use: UseSupplyInput, dice: Dice) -> SupplyOutcome:
    """Roll a supply's die for each use, until it is spent. A 1 or 2 steps it down."""
    supply = get_usable_supply(use)
    die, uses_made = supply.die, 0
    while uses_made < use.uses and die is not SupplyDie.SPENT:
        die = get_die_after_use(die, dice.roll(die.sides, USAGE))
        uses_made += 1
    supplies = [item.replace(die=die) if item is supply else item for item in use.pack.supplies]
    return SupplyOutcome(
        pack=use.pack.replace(supplies=supplies),
        die=die,
        uses_made=uses_made,
        steps_lost=supply.die.step - die.step,
    )


def get_die_after_use(die: SupplyDie, face: int) -> SupplyDie:
    """Return the supply's die after `die` shows `face`: one step down on a 1 or 2."""
    return die.smaller if face <= 2 else die


def get_usable_supply(use: UseSupplyInput) -> Supply:
    """Return the supply that `use` names.

    Raises `Refusal` with INVALID_INPUT if it is not in the pack, or SUPPLY_SPENT if it is spent.
    """
    pack_name = f"{use.character}'s pack" if use.character else "the pack"
    supply = use.pack.find_supply(use.supply)
    if supply is None:
        names = find_closest_matches(use.supply, [item.name for item in use.pack.supplies], 3)
        suggestion = (
            f"Did you mean {listing(map(quote, names), 'or')}?" if names else "It is empty."
        )
        raise invalid(
            f"There is no {quote(use.supply)} in {pack_name}. {suggestion}", "input", "supply"
        )
    if supply.die is SupplyDie.SPENT:
        message = (
            f"Nothing is left of {quote(supply.name)} in {pack_name}: its die is SPENT."
            " Set a new die to restock."
        )
        index = use.pack.supplies.index(supply)
        raise Refusal(SUPPLY_SPENT, message, "input", "pack", "supplies", index, "die")
    return supply


DEFAULT_NAME = "The adventurer"


def summarize_supply_use(use: UseSupplyInput, outcome: SupplyOutcome, rolls: Sequence[Roll]) -> str:
    """Return the summary of `use`, from its `outcome` and `rolls`."""
    action_text = f"uses {get_usable_supply(use).name}"
    if use.uses == 1:
        action_text += f" and rolls {rolls[0].face} on a d{rolls[0].sides}"
    elif outcome.uses_made == use.uses:
        action_text += f" {use.uses} times"
    else:
        action_text += f" {outcome.uses_made} of {count(use.uses, 'time')}"
    if outcome.die is SupplyDie.SPENT:
        die_text = "is spent"
    else:
        die_text = f"{'drops to' if outcome.steps_lost else 'stays'} a d{outcome.die.sides}"
    return labelled(
        use.label, f"{use.character or DEFAULT_NAME} {action_text}: the supply {die_text}."
    )


def format_supply_use_notice(use: UseSupplyInput, outcome: SupplyOutcome) -> str:
    """Return the public summary of `use` and its `outcome`, for a sealed entry."""
    # The supply's name would reveal the contents of a hidden pack.
    amount_text = "the last of a supply" if outcome.die is SupplyDie.SPENT else "a supply"
    return f"{use.character or DEFAULT_NAME} uses {amount_text}."


_BITS_PER_USE = log2(lcm(*[die.sides for die in STEPS[1:]]))


class SupplyDieChance(Model):
    """One value of a supply's die, and its probability."""

    die: SupplyDie
    """A step of the usage die."""
    chance: Exact
    """The chance of ending on that step."""


class SupplyOdds(Model):
    """The odds of using a supply."""

    die_after: tuple[SupplyDieChance, ...]
    """The chance of each die after `uses`, smallest first."""
    expected_uses: Exact
    """The mean number of uses until the supply is spent. The input's `uses` is ignored."""


def supply_odds(use: UseSupplyInput) -> SupplyOdds:
    """The exact odds of each die after using a supply, and the mean number of uses left in it."""
    start = get_usable_supply(use).die
    chain = Walk(start, _get_use_transitions)
    weights = chain.after(use.uses)
    denominator = sum(weights.values())
    return SupplyOdds(
        die_after=tuple(
            SupplyDieChance(die=die, chance=Exact.of(weights[die], denominator))
            for die in STEPS
            if die in weights
        ),
        expected_uses=Exact.of(chain.mean_turns()[start]),
    )


def _get_use_transitions(die: SupplyDie) -> Counter[SupplyDie]:
    """Return the number of faces of `die` that lead to each next die."""
    return Counter([get_die_after_use(die, face) for face in range(1, die.sides + 1)])


def estimate_supply_odds_cost(use: UseSupplyInput) -> int:
    """Return the estimated microseconds for `supply_odds(use)`, assuming a d20.

    The limit on uses keeps it far below `MAX_ODDS_COST`.
    """
    state_count, bit_length = len(STEPS), use.uses * _BITS_PER_USE
    chain_cost = estimate_walk_cost(state_count, use.uses, bit_length) + estimate_distribution_cost(
        min(state_count, use.uses + 1), bit_length
    )
    return ceil(250 + 5 * len(use.pack.supplies) + chain_cost)
