"""Calls and throws.

A call is the owner's request that a player roll an action. A throw is that player's signature,
which seeds the dice and runs the action.
"""

from copy import deepcopy
from dataclasses import replace
from typing import Any

from rollproof.core.character_slots import find_character_slots
from rollproof.core.errors import ErrorCode, Refusal, invalid
from rollproof.core.models import Json
from rollproof.core.rule_system import Operation
from rollproof.core.versioning import strip_unused_fields
from rollproof.dice.sources import ScriptedDice
from rollproof.receipts.signing import verify_throw_signature
from rollproof.sessions.calls import CalledAction, CallRefusal, get_open_call
from rollproof.sessions.management import MAKE_CALL, REFUSE_CALL
from rollproof.sessions.state import OWNER, SessionState, get_call_seed_key
from rollproof_service import costs, receipt_builder
from rollproof_service.logs import mask_unexpected_error
from rollproof_service.request_context import RequestContext
from rollproof_service.schemas.actions import ActionArguments, CallInput
from rollproof_service.schemas.sessions import ThrowArguments
from rollproof_service.sessions.action_handler import format_hidden_notice, format_secret_notice
from rollproof_service.sessions.entry_drafts import (
    EntryDraft,
    apply_session_operation,
    draft_session_operation,
)
from rollproof_service.sessions.presence import PresenceTracker
from rollproof_service.sessions.views import SessionView


async def draft_call_entry(
    operation: Operation[Any, Any],
    arguments: ActionArguments,
    presence: PresenceTracker,
    context: RequestContext,
    view: SessionView,
) -> EntryDraft:
    """Return the unsigned entry that stores `operation` with `arguments` as an open call.

    `presence` selects the thrower's key if `arguments` names none, and the cost is charged to
    `context`. Raise `Refusal` if `view.actor` is not the owner, or the call or its action is
    invalid.
    """
    assert arguments.call
    if view.actor != OWNER:
        raise Refusal(ErrorCode.FORBIDDEN, "Only the owner may make a call. Omit call.", "call")
    view.record.check_no_fixed_seed("call")
    action_input = arguments.input.as_input()
    call = CalledAction(
        operation=operation.name,
        input=strip_unused_fields(operation.input, deepcopy(action_input), {}),
        secret=arguments.secret,
        thrower=arguments.call.thrower,
        key=await _select_thrower_key(arguments.call, view, presence, context),
        ask=arguments.call.ask,
    )
    _validate_until_first_roll(operation, view.record.state, action_input, context)
    return draft_session_operation(MAKE_CALL, view, call)


async def _select_thrower_key(
    call: CallInput, view: SessionView, presence: PresenceTracker, context: RequestContext
) -> str:
    state, name, field_path = view.record.state, call.thrower, ("call", "thrower")
    state.get_player(name, *field_path)
    if not (keys := state.keys.get(name)):
        raise invalid(f"{name} has no key yet. Ask them to open their link first.", *field_path)
    if call.key or len(keys) == 1:
        return call.key or keys[0]
    context.consume_budget(costs.STORE_ROUND_TRIP)
    connected = [
        key for player, key in await presence.list_connected_throwers(view.record) if player == name
    ]
    return (connected or keys)[-1]


def _validate_until_first_roll(
    operation: Operation[Any, Any], state: SessionState, action_input: Json, context: RequestContext
) -> None:
    """Run the rule without dice, so that an invalid action is rejected before it becomes a call."""
    context.consume_budget(
        costs.ACTION + costs.CHARACTER * len(find_character_slots(operation.input, action_input))
    )
    try:
        operation.resolve(state.build_action(operation.input, action_input), ScriptedDice(()))
    except Refusal as refusal:
        if refusal.code is not ErrorCode.FACES_MISMATCH:
            raise


async def draft_throw_entry(
    arguments: ThrowArguments, context: RequestContext, view: SessionView
) -> EntryDraft:
    """Verify the signature in `arguments`, run the called action, and return the unsigned entry.

    The cost is charged to `context`. If the rules reject the action, the draft is a `refuseCall`.
    Raise `Refusal` if the call is not open, `view.actor` is not its thrower, or the signature is
    invalid.
    """
    state, pending_seeds, sequence = (
        view.record.state,
        view.record.pending_seeds,
        arguments.input.call,
    )
    call, seed_key = get_open_call(state, sequence), get_call_seed_key(sequence)
    if view.actor != call.thrower:
        message = f"Only {call.thrower} can throw this call."
        raise Refusal(ErrorCode.FORBIDDEN, message, "input", "call")
    if (operation := state.rulebook.actions.get(call.operation)) is None:
        message = "This server lacks the call's rule system. Ask the game master to cancel it."
        raise invalid(message, "input", "call")
    commitment, call_id = (
        pending_seeds.get_commitment(seed_key) or "",
        pending_seeds.call_receipt_ids[sequence],
    )
    context.consume_budget(costs.SIGNATURE)
    if not verify_throw_signature(call.key, commitment, call_id, arguments.signature):
        raise Refusal(
            ErrorCode.BAD_SIGNATURE,
            f'Sign "rollproof/3/throw:{commitment}:{call_id}" with the key {call.key}.',
            "signature",
        )
    dice, source = receipt_builder.create_thrown_dice(
        pending_seeds.seeds[seed_key], call.key, arguments.signature
    )
    source |= {"call": sequence, "callId": call_id}
    action_input = deepcopy(call.input)
    is_sealed = call.sealed or state.references_hidden_character(operation.input, action_input)
    # Charge a fixed cost first: a budget error must neither end the call nor leak a secret.
    context.consume_budget(costs.CONCEALED_ERROR if is_sealed else costs.ACTION)
    try:
        action = state.build_action(operation.input, action_input)
        result = operation.play(action, dice)
    except Exception as error:
        cause = error if isinstance(error, Refusal) else mask_unexpected_error(error)
        version = state.rulebook.get_system(operation.name).version
        refusal = CallRefusal(
            call=sequence, version=version, code=cause.code, message=cause.message
        )
        return apply_session_operation(REFUSE_CALL, state, refusal, OWNER, source)
    action_record = receipt_builder.build_action_record(
        state.rulebook, operation, action, action_input, result, source
    )
    changes = state.build_changes(operation.input, action_input, action_record.outcome)
    if is_sealed:
        notice = (
            format_secret_notice(OWNER)
            if call.secret
            else format_hidden_notice(operation, action, result)
        )
        changes = replace(changes, notice=notice)
    else:
        context.deduct_cost(costs.CHARACTER * len(changes.characters) + costs.DIE * len(dice.rolls))
    return EntryDraft(action_record, replace(changes, calls={sequence: None}))
