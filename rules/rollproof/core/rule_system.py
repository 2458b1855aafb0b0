"""`RuleSystem`, and the actions, queries and UI hints that it declares."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from typing import Any, Literal

from rollproof.core.errors import ErrorCode, Refusal
from rollproof.core.house_rules import HouseRule
from rollproof.core.models import Json, Model, State
from rollproof.core.rolls import Dice, Roll, RollPurpose
from rollproof.core.type_info import TypeInfo, get_state_field_name, get_type_info


@dataclass(frozen=True)
class Hint:
    """How the web app displays an action, a state or a field. It does not affect the rules."""

    title: str | None = None
    """The display name."""
    _: KW_ONLY
    button: str | None = None
    """For an action, the label of its button."""
    about: str | None = None
    """A line of help for an action or a state, or an empty field's placeholder."""
    initial: object = None
    """The form's initial value as JSON, if it differs from the field's default."""
    choices: Mapping[str, str] = field(default_factory=dict)
    """The label of each enum value. The key "" labels the empty choice."""
    among: str | None = None
    """For a string, the list whose item names are its options, such as "pack.supplies"."""
    place: Literal["form", "folded", "nowhere"] = "form"
    """Where the field is shown: "form", "folded" (collapsed) or "nowhere"."""
    when: Mapping[str, Sequence[object]] = field(default_factory=dict)
    """The field is shown only while each of these sibling fields has one of the listed values."""
    stays: bool = False
    """Whether a boolean keeps its value for the next roll."""
    gauge: Literal["bar", "boxes", "clock"] | None = None
    """How a card draws a state's number: "bar", "boxes" or "clock"."""
    out_of: str | int | None = None
    """The gauge's size, or the sibling field that holds it, if not the field's upper bound."""
    tone: Literal["good", "warn", "bad"] | None = None
    """The colour of a probability: "good", "warn" or "bad"."""


@dataclass(frozen=True)
class Result[OutcomeT: Model]:
    """The result of playing an action."""

    outcome: OutcomeT
    rolls: tuple[Roll, ...]
    summary: str


@dataclass(frozen=True)
class LenientRule[InputT: Model, OutcomeT: Model]:
    """A previous rule version that validates less, but otherwise equals the current rule.

    A server need not run it to find the lowest version that can replay a receipt.
    """

    rule: Callable[[InputT, Dice], OutcomeT]
    accepts: Callable[[InputT], bool] = lambda _: True
    """Returns False for an input that only the current rule accepts, or summarizes differently."""
    summarize: Callable[[InputT, OutcomeT, Sequence[Roll]], str] | None = None
    """That version's summary function, if it differs from the current one."""

    def __call__(self, action: InputT, dice: Dice) -> OutcomeT:
        return self.rule(action, dice)


@dataclass(frozen=True)
class Operation[InputT: Model, OutcomeT: Model]:
    """An action: a mutation that rolls dice and produces a receipt."""

    name: str
    """The mutation's name in camelCase. The route and the command are the same in kebab case."""
    input: type[InputT]
    outcome: type[OutcomeT]
    resolve: Callable[[InputT, Dice], OutcomeT]
    """The rule, whose docstring describes the mutation. It may not reject after rolling."""
    summarize: Callable[[InputT, OutcomeT, Sequence[Roll]], str]
    _: KW_ONLY
    notice: Callable[[InputT, OutcomeT], str] | None = None
    """Returns a sealed entry's public summary, which must reveal no die, target, level or label."""
    since: int = 1
    """The version of its system that added it."""
    earlier: Mapping[int, Callable[[InputT, Dice], OutcomeT]] = field(
        default_factory=dict, hash=False
    )
    """Previous versions of `resolve`, by the last version that used each, to replay receipts."""

    def play(self, action: InputT, dice: Dice) -> Result[OutcomeT]:
        """Resolve `action` with `dice`, and return its outcome, rolls and summary.

        Raises `Refusal` if the rule rejects `action`, or scripted faces do not match the dice. The
        code is RULE_FAILED if the rule rejects it after rolling.
        """
        start_index = len(dice.rolls)
        dice.character = action.__dict__.get("character")
        try:
            outcome = self.resolve(action, dice)
        except Refusal as refusal:
            if len(dice.rolls) == start_index or refusal.code is ErrorCode.FACES_MISMATCH:
                raise
            raise Refusal(
                ErrorCode.RULE_FAILED,
                f"The rule of {self.name} raised Refusal after its first die."
                f" Its author must return an outcome, or raise before rolling: {refusal}",
            ) from refusal
        dice.check_used_up()
        rolls = tuple(dice.rolls[start_index:])
        return Result(outcome, rolls, self.summarize(action, outcome, rolls))


@dataclass(frozen=True)
class Question[InputT: Model]:
    """A read-only query, which rolls no dice."""

    name: str
    input: type[InputT]
    answer: Any
    """The result type: a model, or a tuple of models."""
    ask: Callable[[InputT], Any]
    work: Callable[[InputT], int] = lambda _: 0
    """Estimates the microseconds of CPU time to compute and serialize the result."""
    command: CliCommand | None = None


@dataclass(frozen=True)
class CliCommand:
    """A CLI command that prints a look-up's result, and accepts options instead of JSON."""

    name: str
    description: str
    options: Mapping[str, str]
    """The input field that each option sets."""
    format_csv: Callable[[Any], str] | None = None
    """Formats the result for the option `--csv`."""


@dataclass(frozen=True, kw_only=True, eq=False)
class RuleSystem:
    """The definition of one game. See docs/tutorials/a-plug-in.md."""

    id: str
    """Its name in receipts, such as "power-die". It never changes."""
    version: int = 1
    """Increases with each release that extends an input, an outcome or a rule."""
    state: type[State] | Sequence[Any] | None = None
    """The state class, or a list of them. One added after version 1 is marked `Since`."""
    actions: Sequence[Operation[Any, Any]] = ()
    odds: Sequence[Question[Any]] = ()
    """Queries about an action. They accept its `input`, and a `session` for its characters."""
    look_ups: Sequence[Question[Any]] = ()
    """Queries whose arguments are the fields of their input."""
    examples: Mapping[str, Json] = field(default_factory=dict)
    """An input for each operation, as a client would send it. Odds share their action's."""
    error_codes: Sequence[ErrorCode] = ()
    """The custom error codes that its rules raise."""
    purposes: Sequence[RollPurpose] = ()
    """The custom purposes of its dice."""

    title: str | None = None
    """The display name."""
    hints: Mapping[str, Hint] = field(default_factory=dict)
    """UI hints in display order, keyed by action name, class name or "Class.field"."""
    house_rules: Sequence[HouseRule] = ()

    @cached_property
    def states(self) -> Mapping[str, TypeInfo]:
        """The type of each state, by its field name."""
        annotations = self.state if isinstance(self.state, Sequence) else filter(None, [self.state])
        return {
            get_state_field_name(type_info.item_type): type_info
            for type_info in map(get_type_info, annotations)
        }


class RulebookError(Exception):
    """A rule system failed to load, or conflicts with another. The message names it."""
