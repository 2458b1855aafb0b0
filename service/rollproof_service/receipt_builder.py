"""Creates an action's dice source, and builds and signs its receipt."""

import time
from contextlib import suppress
from typing import Any, NamedTuple

from rollproof.core.errors import Refusal
from rollproof.core.models import Json, Model
from rollproof.core.rolls import Dice
from rollproof.core.rule_system import LenientRule, Operation, Result
from rollproof.dice.sources import ScriptedDice, SeededDice, ServerDice, ThrownDice
from rollproof.receipts.claims import (
    VersionedPayload,
    build_receipt_payload,
    build_versioned_payload,
    compute_receipt_id,
)
from rollproof.receipts.signing import SigningKey
from rollproof.registry.rulebook import Rulebook
from rollproof_service import costs
from rollproof_service.request_context import RequestContext
from rollproof_service.schemas.actions import DiceInput


class ActionRecord(NamedTuple):
    """A played action as JSON: all that its receipt and its response contain."""

    operation: str
    required_versions: VersionedPayload
    dice: Json
    rolls: list[Json]
    outcome: Json
    summary: str


def create_server_dice(server_seed: bytes, request_id: str | None) -> tuple[Dice, Json]:
    """Return the dice of `server_seed` and `request_id`, and their receipt claim."""
    return ServerDice(server_seed, request_id), {
        "source": "SERVER",
        "serverSeed": server_seed.hex(),
    }


def create_thrown_dice(server_seed: bytes, key: str, signature: str) -> tuple[Dice, Json]:
    """Return the dice of `server_seed` and a `signature` by `key`, and their receipt claim."""
    dice_claim = {"source": "THROW", "serverSeed": server_seed.hex()}
    return ThrownDice(server_seed, signature), dice_claim | {"key": key, "signature": signature}


def create_seeded_dice(seed: str) -> tuple[Dice, Json]:
    """Return the dice of a client's `seed`, and their receipt claim."""
    return SeededDice(seed), {"source": "SEED", "seed": seed}


def create_client_dice(dice_input: DiceInput) -> tuple[Dice, Json]:
    """Return the dice of the seed or faces in `dice_input`, and their receipt claim."""
    if dice_input.seed is not None:
        return create_seeded_dice(dice_input.seed)
    return ScriptedDice(dice_input.faces or ()), {"source": "FACES"}


def consume_dice_budget(action: Any, dice_input: DiceInput | None, context: RequestContext) -> None:
    """Charge `context` for `action`'s dice or `dice_input`'s faces, or raise `Refusal`."""
    face_count = len(dice_input.faces or ()) if dice_input else 0
    context.consume_budget(costs.ACTION + costs.DIE * max(action.most_dice, face_count))


def build_action_record(
    rulebook: Rulebook,
    operation: Operation[Any, Any],
    action: Model,
    receipt_input: Json,
    result: Result[Any],
    dice_claim: Json,
) -> ActionRecord:
    """Return the record of `result`, with the lowest versions in `rulebook` that replay it.

    `action` is the input that `operation` played, with characters' names. `receipt_input` is the
    same input with their ids. `dice_claim` describes the source of the dice.
    """

    def gives_same_result(previous_rule: Any) -> bool:
        if isinstance(previous_rule, LenientRule):
            return previous_rule.accepts(action)
        faces = ScriptedDice(roll.face for roll in result.rolls)
        with suppress(Refusal):
            outcome = previous_rule(action, faces)
            return bool(outcome == result.outcome) and tuple(faces.rolls) == result.rolls
        return False

    rolls, outcome = [vars(roll).copy() for roll in result.rolls], result.outcome.as_output()
    required_versions = build_versioned_payload(
        rulebook, operation, receipt_input, outcome, gives_same_result
    )
    return ActionRecord(
        operation.name, required_versions, dice_claim, rolls, outcome, result.summary
    )


def build_claims(
    record: ActionRecord,
    request_id: str | None,
    session_claim: Json | None = None,
    commitments: Json | None = None,
) -> Json:
    """Return the receipt claims for `record` and `request_id`.

    In a session, `session_claim` has the entry's position in the log, and `commitments` has the
    commitments to new seeds.
    """
    receipt_input, outcome, rules, systems = record.required_versions
    return build_receipt_payload(
        issued_at=int(time.time()),
        operation=record.operation,
        input=receipt_input,
        request_id=request_id,
        dice=record.dice,
        rolls=record.rolls,
        outcome=outcome,
        session=session_claim,
        rules=rules,
        systems=systems,
        commitments=commitments,
    )


def build_signed_payload(key: SigningKey, record: ActionRecord, request_id: str | None) -> Json:
    """Return the response for the stateless action `record`, with a receipt signed by `key`."""
    token = key.sign(build_claims(record, request_id))
    return {
        "outcome": record.outcome,
        "rolls": record.rolls,
        "summary": record.summary,
        "receipt": {"id": compute_receipt_id(token), "token": token, "sequence": None},
        "characters": [],
        "sealed": False,
        "notice": None,
        "call": None,
        "errors": [],
    }
