"""Entry drafts, which are entries before signing, and the selection of their dice source."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from rollproof.core.errors import ErrorCode, Refusal
from rollproof.core.models import Json, Model
from rollproof.core.rolls import Dice
from rollproof.core.rule_system import Operation, Result
from rollproof.core.validation import validate
from rollproof.dice.sources import ScriptedDice
from rollproof.receipts.claims import build_versioned_payload
from rollproof.receipts.signing import verify_throw_signature
from rollproof.sessions.management import RENEW_SEED, SessionOperation
from rollproof.sessions.management_models import Renewal
from rollproof.sessions.state import HOST, SessionChanges, SessionState, get_actor_seed_key
from rollproof_service import costs, receipt_builder
from rollproof_service.request_context import RequestContext
from rollproof_service.schemas.actions import DiceInput
from rollproof_service.sessions.views import SessionView


class EntryDraft(NamedTuple):
    """An entry's content and its effects on the session, before signing."""

    action_record: receipt_builder.ActionRecord
    changes: SessionChanges
    unsealing_player: str | None = None
    """The player, besides the owner, who may read the entry while it is sealed."""
    token_hashes: Mapping[str, str] | None = None
    """All of the session's token hashes, if the entry rotates a token."""
    blocked_operation: tuple[str, str] | None = None
    """A player, and the action that is blocked for them until they are invited again."""
    previous_character: Json | None = None
    """The character before an entry that corrects, replaces or removes them."""


def create_session_dice(
    view: SessionView,
    dice_input: DiceInput | None,
    request_id: str | None,
    has_hidden_character: bool,
) -> tuple[Dice, Json]:
    """Return the dice for the next entry of `view`, and the receipt's `dice` claim.

    They come from `dice_input` if the client sent one, or else from the session's seed, which for a
    server seed is combined with `request_id`. `has_hidden_character` restricts client faces to the
    owner. Raise `Refusal` if the actor may not supply `dice_input`.
    """
    record = view.record
    if dice_input is None:
        if record.config.seed is not None:
            return receipt_builder.create_seeded_dice(
                f"{record.config.seed}/{record.state.sequence + 1}"
            )
        if record.next_seed is None:
            return ScriptedDice(()), {"source": "SERVER"}  # openSession draws no dice.
        return receipt_builder.create_server_dice(record.next_seed, request_id)

    if dice_input.seed is not None and record.config.seed is None:
        message = "dice.seed requires a session that was opened with a seed. Omit dice."
        raise Refusal(ErrorCode.FORBIDDEN, message, "dice", "seed")
    if dice_input.faces is not None and (
        reason := _get_faces_rejection_reason(view, has_hidden_character)
    ):
        raise Refusal(ErrorCode.FORBIDDEN, f"{reason} Omit dice.", "dice", "faces")
    dice, source = receipt_builder.create_client_dice(dice_input)
    if record.next_seed:
        source["serverSeed"] = record.next_seed.hex()
    return dice, source


def create_signed_dice(
    view: SessionView, request_id: str, signature: str, context: RequestContext
) -> tuple[Dice, Json]:
    """Return the dice that `signature` seeds, and the receipt's `dice` claim.

    They use the pending seed of `view.actor`, so other actors' entries cannot change them. Each
    signature check is charged to `context`. Raise `Refusal` unless one of the actor's keys has
    signed their commitment and `request_id`.
    """
    record, seed_key = view.record, get_actor_seed_key(view.actor)
    record.check_no_fixed_seed("signature")
    if (commitment := record.pending_seeds.get_commitment(seed_key)) is None:
        message = "You have no key in this session. Add one with registerKey, or omit signature."
        raise Refusal(ErrorCode.BAD_SIGNATURE, message, "signature")
    for key in reversed(record.state.keys[view.actor]):
        context.consume_budget(costs.SIGNATURE)
        if verify_throw_signature(key, commitment, request_id, signature):
            return receipt_builder.create_thrown_dice(
                record.pending_seeds.seeds[seed_key], key, signature
            )
    raise Refusal(
        ErrorCode.BAD_SIGNATURE,
        f'Sign "rollproof/3/throw:{commitment}:" and then the requestId, with one of your keys.'
        " Your commitment changes with each signed action.",
        "signature",
    )


def _get_faces_rejection_reason(view: SessionView, has_hidden_character: bool) -> str | None:
    state = view.record.state
    if not view.record.config.allow_faces:
        return "dice.faces requires a session that was opened with allowFaces."
    if not state.can_supply_faces(view.actor, uses_hidden_state=False):
        return "Only the owner, and players who were invited with faces, may supply faces."
    if not state.can_supply_faces(view.actor, has_hidden_character):
        return "Only the owner may supply faces for a hidden character."
    return None


def play_with_character_names(
    operation: Operation[Any, Any], action: Model, action_input: Json, dice: Dice
) -> Result[Any]:
    """Run `operation` on `action` with `dice`, and return the result or raise `Refusal`.

    `action` has the characters' display names, but an error's `needs` must hold an id. So if faces
    are missing, the rule runs again on `action_input`, which has the ids, to raise that error.
    """
    try:
        return operation.play(action, dice)
    except Refusal as refusal:
        if refusal.errors[0].needs and isinstance(dice, ScriptedDice):
            operation.play(validate(operation.input, action_input), ScriptedDice(dice.faces))
        raise


def draft_session_operation(
    operation: SessionOperation,
    view: SessionView,
    operation_input: Model,
    state: SessionState | None = None,
) -> EntryDraft:
    """Return the draft of `operation` with `operation_input` by `view.actor`, or raise `Refusal`.

    `state` overrides the view's state.
    """
    _, source = create_session_dice(view, None, None, has_hidden_character=False)
    return apply_session_operation(
        operation, state or view.record.state, operation_input, view.actor, source
    )


def draft_seed_renewal(view: SessionView, renewal_input: Renewal) -> EntryDraft:
    """Return the draft that replaces the seeds of `view`, for the cause in `renewal_input`.

    It does not disclose the old seed, which a lost secret roll may have used.
    """
    return apply_session_operation(
        RENEW_SEED, view.record.state, renewal_input, HOST, {"source": "SERVER"}
    )


def apply_session_operation(
    operation: SessionOperation,
    state: SessionState,
    operation_input: Model,
    actor: str,
    dice_source: Json,
) -> EntryDraft:
    """Apply `operation` with `operation_input` to `state` as `actor`, and return the draft.

    `dice_source` becomes the receipt's `dice` claim. Raise `Refusal` if the rule rejects the input.
    """
    result = operation.get_rule(actor)(state, operation_input)

    def has_same_outcome(previous_rule: Any) -> bool:
        with suppress(Refusal):
            return bool(previous_rule(state, operation_input).outcome == result.outcome)
        return False

    outcome = result.outcome.as_output()
    payload = build_versioned_payload(
        state.rulebook, operation, operation_input.as_input(), outcome, has_same_outcome
    )
    summary = result.summary
    if any(last_version >= payload.rules for last_version in operation.earlier):
        # A verifier rebuilds the summary with the rule version that the receipt states.
        summary = operation.get_rule(actor, payload.rules)(state, operation_input).summary
    return EntryDraft(
        receipt_builder.ActionRecord(operation.name, payload, dice_source, [], outcome, summary),
        result.changes,
    )
