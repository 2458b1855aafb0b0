"""Running an action in a session: permission checks, dice, rules and sealing."""

from dataclasses import replace
from typing import Any

from rollproof.core.character_slots import find_character_slots
from rollproof.core.errors import ErrorCode, Refusal, invalid
from rollproof.core.models import Action, Json, Model
from rollproof.core.rolls import Dice
from rollproof.core.rule_system import Operation, Result
from rollproof.core.text import listing
from rollproof.core.versioning import strip_unused_fields
from rollproof.sessions.calls import ActionRefusal, add_signature_changes, check_variables_unlocked
from rollproof.sessions.management import REFUSE_ACTION
from rollproof.sessions.management_models import Renewal, RenewalCause
from rollproof.sessions.state import OWNER, format_actor
from rollproof_service import costs, receipt_builder
from rollproof_service.logs import mask_unexpected_error
from rollproof_service.request_context import RequestContext
from rollproof_service.schemas.actions import ActionArguments
from rollproof_service.sessions.entry_drafts import (
    EntryDraft,
    apply_session_operation,
    create_session_dice,
    create_signed_dice,
    draft_seed_renewal,
    play_with_character_names,
)
from rollproof_service.sessions.hidden_character_validation import validate_without_hidden_states
from rollproof_service.sessions.views import SessionView


async def draft_action_entry(
    operation: Operation[Any, Any],
    arguments: ActionArguments,
    context: RequestContext,
    view: SessionView,
) -> EntryDraft:
    """Run `operation` with `arguments` as `view.actor`, and return the unsigned entry.

    The cost is charged to `context`. If the rule fails after drawing a server die, the draft is a
    seed renewal. If a player's action fails once the rule has read a hidden state, it is a sealed
    `refuseAction`. Any other rejection raises `Refusal`.
    """
    model, state, action_input = operation.input, view.record.state, arguments.input.as_input()
    _check_permissions(operation, arguments, view, action_input)
    has_hidden_character = state.references_hidden_character(model, action_input)
    uses_hidden_state = has_hidden_character and state.uses_hidden_state(model, action_input)
    if arguments.signature:
        dice, source = create_signed_dice(
            view, arguments.request_id or "", arguments.signature, context
        )
    else:
        dice, source = create_session_dice(
            view, arguments.dice, arguments.request_id, uses_hidden_state
        )
    context.consume_budget(costs.CHARACTER * len(find_character_slots(model, action_input)))
    is_concealed = uses_hidden_state and view.actor != OWNER
    if is_concealed:
        context.consume_budget(costs.ACTION)
        validate_without_hidden_states(operation, action_input, state, view.actor)
    budget = context.remaining_budget
    if is_concealed:
        # Require the worst case first, so that a budget error cannot depend on a hidden state.
        context.consume_budget(costs.CONCEALED_ERROR)
        context.remaining_budget = budget
    try:
        action = state.build_action(model, action_input)
        state.check_characters_can_act(view.actor, model, action_input)
        receipt_builder.consume_dice_budget(action, arguments.dice, context)
        result = play_with_character_names(operation, action, action_input, dice)
        action_record = receipt_builder.build_action_record(
            state.rulebook, operation, action, action_input, result, source
        )
        changes = state.build_changes(model, action_input, action_record.outcome)
        if arguments.secret:
            changes = replace(changes, notice=format_secret_notice(view.actor))
        elif has_hidden_character:
            changes = replace(changes, notice=format_hidden_notice(operation, action, result))
        if arguments.signature:
            changes = add_signature_changes(state, changes, view.actor, source["key"])
        if is_concealed and isinstance(action, Action) and action.rejection_notice:
            # A success must not differ from a rejection in its cost either.
            context.remaining_budget = max(budget - costs.CONCEALED_ERROR, 0)
        return EntryDraft(
            action_record,
            changes,
            view.actor if arguments.secret and not uses_hidden_state else None,
        )
    except Exception as error:
        if _has_exposed_seed(dice, source):
            mask_unexpected_error(error)
            return _draft_discarded_roll_entry(operation, view)
        if is_concealed:
            context.remaining_budget = max(budget - costs.CONCEALED_ERROR, 0)
            return _draft_sealed_refusal_entry(operation, arguments, view, source, error)
        raise


def _check_permissions(
    operation: Operation[Any, Any],
    arguments: ActionArguments,
    view: SessionView,
    action_input: Json,
) -> None:
    record = view.record
    if arguments.secret and record.config.seed is not None:
        message = "secret is not allowed in a session with a seed: anyone can compute its dice."
        raise invalid(message, "secret")
    if operation.name in record.blocked_operations.get(view.actor, ()):
        raise Refusal(
            ErrorCode.FORBIDDEN,
            f"{operation.name} is blocked for you, because it failed after it had rolled."
            " Ask the owner to invite you again.",
        )
    record.state.check_character_access(view.actor, operation.input, action_input)
    check_variables_unlocked(record.state, view.actor, arguments.input)


def _has_exposed_seed(dice: Dice, source: Json) -> bool:
    """Return True if `dice` has drawn from a secret seed.

    An error response would then leak information about the roll, and allow a free retry.
    """
    return bool(dice.rolls) and source["source"] in ("SERVER", "THROW")


def _draft_discarded_roll_entry(operation: Operation[Any, Any], view: SessionView) -> EntryDraft:
    renewal = Renewal(cause=RenewalCause.RULE, actor=view.actor, operation=operation.name)
    blocked_operation = None if view.actor == OWNER else (view.actor, operation.name)
    return draft_seed_renewal(view, renewal)._replace(blocked_operation=blocked_operation)


def _draft_sealed_refusal_entry(
    operation: Operation[Any, Any],
    arguments: ActionArguments,
    view: SessionView,
    source: Json,
    error: Exception,
) -> EntryDraft:
    """Log `error` in a sealed entry, since an error response could reveal a hidden state."""
    state, action_input = view.record.state, arguments.input.as_input()
    cause = error if isinstance(error, Refusal) else mask_unexpected_error(error)
    refusal = ActionRefusal(
        operation=operation.name,
        input=strip_unused_fields(operation.input, action_input, {}),
        version=state.rulebook.get_system(operation.name).version,
        code=cause.code,
        message=cause.message,
    )
    draft = apply_session_operation(REFUSE_ACTION, state, refusal, view.actor, source)
    changes = draft.changes
    if arguments.secret:
        changes = replace(changes, notice=format_secret_notice(view.actor))
    if arguments.signature:
        changes = add_signature_changes(state, changes, view.actor, source["key"])
    return draft._replace(changes=changes)


def format_secret_notice(actor: str) -> str:
    """Return the public summary of a secret action by `actor`."""
    return f"{format_actor(actor)} rolls in secret."


def format_hidden_notice(operation: Operation[Any, Any], action: Model, result: Result[Any]) -> str:
    """Return the public summary of `result`, for an `action` that involves a hidden character.

    It is the notice of `operation` if that defines one, and otherwise generic text.
    """
    if operation.notice:
        return operation.notice(action, result.outcome)
    slots = find_character_slots(operation.input, action.as_input())
    names = listing(slot.character for slot in slots if slot.character) or "someone"
    if any(slot.role for slot in slots):
        return f"Something happens to {names} behind the screen."
    return f"The game master rolls for {names} behind the screen."
