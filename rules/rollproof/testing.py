"""`check_system`, which a plug-in's tests call to find errors in its rules."""

from collections.abc import Iterator
from enum import Enum
from itertools import islice, pairwise
from typing import Any

from rollproof.core.character_slots import find_character_slots
from rollproof.core.errors import ErrorCode, FieldPath, Refusal
from rollproof.core.models import Json, Model
from rollproof.core.rule_system import Operation, Result, RuleSystem
from rollproof.core.text import format_path
from rollproof.core.type_info import TypeInfo, get_field_types, iter_fields, iter_nested_types
from rollproof.core.validation import validate
from rollproof.dice.sources import SeededDice
from rollproof.receipts.claims import build_receipt_payload, build_versioned_payload
from rollproof.receipts.signing import SigningKey
from rollproof.receipts.verifier import verify_receipt
from rollproof.registry.plugin_validation import build_plugin_error
from rollproof.registry.rulebook import BUILT_IN, Rulebook

_MAX_INPUTS = 60
_KEY = SigningKey(bytes(32))


def check_system(system: RuleSystem, *others: RuleSystem, turns: int = 20) -> None:
    """Test `system`, which may depend on `others`. Raises `RulebookError` at the first problem.

    Each action is played `turns` times in sequence, from its example and from variants of it.
    """
    rulebook = BUILT_IN if system in BUILT_IN.systems.values() else Rulebook(*others, system)
    if problem := next(_find_rule_system_problems(system, rulebook, turns), None):
        raise build_plugin_error(system, f"failed a check. {problem}")


def _find_rule_system_problems(system: RuleSystem, rulebook: Rulebook, turns: int) -> Iterator[str]:
    yield from _find_unbounded_fields(system, rulebook)
    for action in system.actions:
        if action.name not in system.examples:
            yield f"{action.name} has no example to play."
        example = system.examples[action.name]
        complete_example = validate(action.input, example).as_input()
        for action_input in islice(
            [example, *_generate_input_variants(action.input, complete_example)], _MAX_INPUTS
        ):
            for turn in range(turns):
                try:
                    outcome = _play_and_check_action(
                        action, action_input, f"{action.name}/{turn}", rulebook
                    )
                except _CheckFailedError as error:
                    yield f"{action.name} {error} The input was {action_input}."
                    return
                if outcome is None:
                    break
                action_input = _build_next_input(action, action_input, outcome)


def _find_unbounded_fields(system: RuleSystem, rulebook: Rulebook) -> Iterator[str]:
    states = [type_info.item_type for type_info in system.states.values()]
    for model in iter_nested_types(*states, *(action.input for action in system.actions)):
        if issubclass(model, Model) and rulebook.get_system(model) is system:
            for name, _, type_info in iter_fields(model):
                is_number = type_info.item_type is int and not type_info.is_list
                needs_bound = is_number or type_info.is_list or type_info.item_type is str
                if needs_bound and (
                    type_info.maximum is None or (is_number and type_info.minimum is None)
                ):
                    yield f"{model.__name__}.{name} has no bound. Set one with Field."


def _generate_input_variants(model: type[Model], action_input: Json) -> Iterator[Json]:
    """Yield copies of `action_input` with one field set to a bound or to another value."""
    for name, type_info in get_field_types(model).items():
        for value in _generate_other_values(type_info, action_input.get(name)):
            if value != action_input.get(name):
                yield action_input | {name: value}


def _generate_other_values(type_info: TypeInfo, value: Any) -> Iterator[Any]:
    if type_info.is_list:
        if value and type_info.model:
            yield from (
                [variant, *value[1:]]
                for variant in _generate_input_variants(type_info.model, value[0])
            )
    elif type_info.model:
        yield from _generate_input_variants(type_info.model, value) if value is not None else ()
    elif type_info.item_type is bool:
        yield not value
    elif type_info.item_type is int:
        yield from (bound for bound in (type_info.minimum, type_info.maximum) if bound is not None)
    elif type_info.is_subclass(Enum):
        yield from (member.value for member in type_info.item_type)


class _CheckFailedError(Exception):
    pass


def _play_and_check_action(
    action: Operation[Any, Any], action_input: Json, seed: str, rulebook: Rulebook
) -> Json | None:
    """Return the outcome, or None if the input is validly rejected. Raises `_CheckFailedError`."""
    try:
        validated_input = validate(action.input, action_input)
    except Refusal:
        return None
    for path in _find_normalized_fields(action.input, action_input, validated_input.as_input(), ()):
        raise _CheckFailedError(
            f"changes {format_path(path)} during validation. Mark that field Implied()."
        )
    try:
        result, repeated = (action.play(validated_input, SeededDice(seed)) for _ in range(2))
    except Refusal as refusal:
        if refusal.code is ErrorCode.RULE_FAILED:
            raise _CheckFailedError("raises Refusal after its first die.") from refusal
        if refusal.code not in rulebook.error_codes:
            raise _CheckFailedError(
                f"raises the code {refusal.code}. Add it to error_codes."
            ) from refusal
        return None
    except Exception as error:
        raise _CheckFailedError(f"raises {type(error).__name__}: {error}.") from error
    if (result.outcome, result.rolls) != (repeated.outcome, repeated.rolls):
        raise _CheckFailedError("is not pure: the same dice produced two outcomes.")
    _check_dice_usage(validated_input, result, rulebook)
    if action.notice:
        action.notice(validated_input, result.outcome)
    _check_receipt_verifies(action, validated_input, result, seed, rulebook)
    outcome: Json = result.outcome.as_output()
    return outcome


def _find_normalized_fields(
    model: type[Model], request: Json, validated: Json, path: FieldPath
) -> Iterator[FieldPath]:
    """Yield the path of each field that validation changed, unless it is marked `Implied`."""
    for name, type_info in get_field_types(model).items():
        sent, normalized = request.get(name), validated.get(name, ())
        if sent is None or sent == normalized or type_info.implied:
            continue
        pairs = (
            [*zip(sent, normalized, strict=False)] if type_info.is_list else [(sent, normalized)]
        )
        if not type_info.model or (type_info.is_list and len(sent) != len(normalized)):
            yield (*path, name)
        elif type_info.model:
            for sent_item, normalized_item in pairs:
                if isinstance(sent_item, dict):
                    yield from _find_normalized_fields(
                        type_info.model, sent_item, normalized_item, (*path, name)
                    )


def _check_dice_usage(validated_input: Any, result: Result[Any], rulebook: Rulebook) -> None:
    for roll in result.rolls:
        if roll.purpose not in rulebook.purposes:
            raise _CheckFailedError(f"rolls for {roll.purpose}. Add it to purposes.")
    explosions = sum(
        first.face == first.sides == second.sides for first, second in pairwise(result.rolls)
    )
    if len(result.rolls) - explosions > validated_input.most_dice:
        raise _CheckFailedError(
            f"rolls {len(result.rolls)} dice, but its most_dice is {validated_input.most_dice}."
        )


def _check_receipt_verifies(
    action: Operation[Any, Any],
    validated_input: Model,
    result: Result[Any],
    seed: str,
    rulebook: Rulebook,
) -> None:
    payload = build_versioned_payload(
        rulebook, action, validated_input.as_input(), result.outcome.as_output(), lambda _: False
    )
    claims = build_receipt_payload(
        issued_at=0,
        operation=action.name,
        request_id=None,
        dice={"source": "SEED", "seed": seed},
        rolls=[roll.as_output() for roll in result.rolls],
        **payload._asdict(),
    )
    report = verify_receipt(_KEY.sign(claims), _KEY.public, rulebook=rulebook)
    if not report.valid:
        raise _CheckFailedError(f"produces a receipt that does not replay. {report.problems[0]}")


def _build_next_input(action: Operation[Any, Any], action_input: Json, outcome: Json) -> Json:
    """Return `action_input` with the states from `outcome`."""
    next_input: Json = validate(action.input, action_input).as_input()
    for slot in find_character_slots(action.input, next_input):
        if slot.role:
            slot.fields[slot.role] = slot.get_object_at_slot_path(outcome)[slot.role]
    return next_input
