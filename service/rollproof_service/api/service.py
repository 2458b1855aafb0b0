"""The application service: it executes validated requests from any transport."""

import hmac
import os
import re
import time
from hashlib import sha256
from typing import Any

from pydantic import Field

from rollproof.core.character_slots import check_unique_characters, find_character_slots
from rollproof.core.errors import invalid, over_limit
from rollproof.core.house_rules import apply_house_rules
from rollproof.core.models import House, Json, Model, Name
from rollproof.core.odds import MAX_ODDS_COST
from rollproof.core.rule_system import Operation, Question
from rollproof.core.text import format_path
from rollproof.core.type_info import derive_model
from rollproof.dice.probability.roll_enumeration import DEFAULT_BUDGET
from rollproof.dice.sources import compute_commitment
from rollproof.receipts.verifier import verify_receipt
from rollproof.registry.character_models import SessionCharacter, build_correction_model
from rollproof.registry.derived_odds import COST_PER_RUN, derive_odds
from rollproof.registry.introspection import describe_rule_systems
from rollproof.registry.rulebook import Rulebook
from rollproof.sessions.corrections import add_house_rule_fields_to_correction, apply_correction
from rollproof_service import costs, limits, receipt_builder
from rollproof_service.api.response_types import specialize_type
from rollproof_service.keys.keyring import Keyring
from rollproof_service.request_context import RequestContext, yield_to_event_loop
from rollproof_service.schemas.actions import (
    ActionArguments,
    CommitmentArguments,
    OddsArguments,
    SessionInput,
    VerificationArguments,
)
from rollproof_service.sessions.admin import SessionAdmin
from rollproof_service.sessions.cache import SessionCache
from rollproof_service.sessions.command_handler import SessionCommandHandler
from rollproof_service.sessions.presence import PresenceTracker
from rollproof_service.sessions.reader import SessionReader
from rollproof_service.sessions.subscriptions import SessionSubscriptions
from rollproof_service.sessions.writer import SessionWriter
from rollproof_service.stores.protocol import Store
from rollproof_service.webhooks.dispatcher import WebhookDispatcher


class ApiService:
    """Executes the API's operations, and holds the session handlers.

    Each method takes validated `arguments` and the request's `context`, returns JSON, and raises
    `Refusal` to reject the request. The docstring of a method that is an endpoint is its
    description in the schema.
    """

    def __init__(
        self,
        rulebook: Rulebook,
        store: Store,
        keyring: Keyring,
        house_rules: House,
        has_webhooks: bool,
    ) -> None:
        self.rulebook, self.store, self.keyring, self.house_rules = (
            rulebook,
            store,
            keyring,
            house_rules,
        )
        cache = SessionCache(rulebook, store)
        self.webhook_dispatcher = WebhookDispatcher(cache) if has_webhooks else None
        writer = SessionWriter(cache, keyring.signing_key, self.webhook_dispatcher)
        self.presence = PresenceTracker(store)
        self.reader = SessionReader(store, cache, self.presence)
        self.commands = SessionCommandHandler(writer, self.presence, house_rules)
        self.admin = SessionAdmin(writer, keyring.dice_secret)
        self.feed = SessionSubscriptions(store, self.reader, cache, self.presence)

    async def play_action(
        self, arguments: ActionArguments, context: RequestContext, operation: Operation[Any, Any]
    ) -> Json:
        """Play `operation` on `arguments`, in a session if they name one. Return the payload."""
        if arguments.session:
            return await self.commands.play_action(operation, arguments, arguments.session, context)

        if arguments.secret:
            raise invalid(
                "secret is true, but it needs a session. Pass session, or omit secret.", "secret"
            )
        action, request_id = (
            apply_house_rules(arguments.input, self.house_rules, "input"),
            arguments.request_id,
        )
        receipt_input = _dump_action_with_required_states(operation.input, action)
        if request_id is not None and len(request_id) < limits.SHORTEST_REQUEST_ID:
            raise invalid(
                f"requestId has {len(request_id)} characters. Without a session it needs"
                f" {limits.SHORTEST_REQUEST_ID} characters or more, or other clients would roll"
                " the same dice. Use a UUID.",
                "requestId",
            )
        receipt_builder.consume_dice_budget(action, arguments.dice, context)
        if arguments.dice:
            dice, dice_claim = receipt_builder.create_client_dice(arguments.dice)
        elif request_id is None:
            dice, dice_claim = receipt_builder.create_server_dice(os.urandom(32), None)
        else:
            seed = self._derive_server_seed(context, sha256(request_id.encode()).digest())
            dice, dice_claim = receipt_builder.create_server_dice(seed, request_id)
        result = operation.play(action, dice)
        record = receipt_builder.build_action_record(
            self.rulebook, operation, action, receipt_input, result, dice_claim
        )
        await yield_to_event_loop()
        return receipt_builder.build_signed_payload(self.keyring.signing_key, record, request_id)

    async def compute_odds(
        self, arguments: OddsArguments, context: RequestContext, query: Question[Any]
    ) -> Any:
        """Return the result of the odds `query` for `arguments`, with house rules applied."""
        action = arguments.input
        if arguments.session:
            action = await self.reader.fill_character_states(
                query.input, action, arguments.session, context
            )
        else:
            action = apply_house_rules(action, self.house_rules, "input")
            _dump_action_with_required_states(query.input, action)
        if query.name in self.rulebook.derived:
            return compute_derived_odds(self.rulebook.by_input[query.input], action, context)
        return _run_query(query, action, context)

    async def run_lookup(
        self, arguments: Model, context: RequestContext, query: Question[Any]
    ) -> Any:
        """Return the result of the lookup `query` for `arguments`, with house rules applied."""
        house_rules = await self.get_house_rules(arguments.__dict__.get("session"), context)
        return _run_query(query, apply_house_rules(arguments, house_rules), context)

    async def get_house_rules(self, session: SessionInput | None, context: RequestContext) -> House:
        """Return the server's house rules, overridden by those of `session` if there is one."""
        if session is None:
            return self.house_rules
        view = await self.reader.load_view(session.id, context, includes_characters=False)
        view.record.check_expected_sequence(session.expected_sequence)
        return {**self.house_rules, **view.record.state.house}

    async def describe_systems(self, arguments: Model, context: RequestContext) -> Json:
        """Each rule system's states, actions and odds, from which a client can build forms."""
        context.consume_budget(costs.DESCRIPTION)
        return describe_rule_systems(self.rulebook).as_output()

    async def get_commitment(self, arguments: CommitmentArguments, context: RequestContext) -> str:
        """The SHA-256 of the server seed that a request without a session will get.

        The server fixes its seed knowing only the id's hash, while the dice depend on the id.
        """
        digits = arguments.request_id_hash.strip()
        if not re.fullmatch("[0-9a-fA-F]{64}", digits):
            message = "requestIdHash must be the SHA-256 of the request id, as 64 hex digits."
            raise invalid(message, "requestIdHash")
        return compute_commitment(self._derive_server_seed(context, bytes.fromhex(digits)))

    async def verify_receipt(
        self, arguments: VerificationArguments, context: RequestContext
    ) -> Json:
        """Verify a receipt's signature and dice, and replay its rules, with this server's keys."""
        half_cost = len(arguments.token) // costs.RECEIPT_BYTES_PER_UNIT // 2
        context.consume_budget(costs.VERIFICATION + half_cost)
        context.deduct_cost(half_cost)  # In two parts, so that the largest receipt still fits.
        names = arguments.names
        if names:
            context.deduct_cost(
                costs.NAME * len(names) + half_cost
            )  # The input is validated once more.
        return verify_receipt(
            arguments.token,
            self.keyring.trusted_keys,
            commitment=arguments.commitment,
            request_id=arguments.request_id,
            session_id=arguments.session_id,
            rulebook=self.rulebook,
            names=None if names is None else {item.id: item.name for item in names},
        ).as_output()

    def _derive_server_seed(self, context: RequestContext, request_id_hash: bytes) -> bytes:
        # The hash has a fixed length, so different pairs of name and hash give different messages.
        message = b"rollproof/1/server-seed:" + context.key_name.encode() + request_id_hash
        return hmac.digest(self.keyring.dice_secret.encode(), message, "sha256")


def _run_query(query: Question[Any], query_input: Model, context: RequestContext) -> Any:
    cost = query.work(query_input)
    # The rules reject a query that is over the limit by itself, and say what to reduce.
    context.consume_budget(costs.QUERY + (cost if cost <= MAX_ODDS_COST else 0))
    result = query.ask(query_input)
    if isinstance(result, Model):
        return result.as_output()
    return [item.as_output() for item in result]


def compute_derived_odds(
    operation: Operation[Any, Any], action_input: Model, context: RequestContext
) -> Json:
    """Return the odds of `operation` on `action_input`, found by enumerating its dice.

    The cost cannot be estimated in advance, so it is charged to `context` as the search proceeds.
    Raises `Refusal` when the budget is exhausted.
    """
    context.consume_budget(costs.QUERY)
    if context.progress:
        return derive_odds(operation, action_input, DEFAULT_BUDGET, context.progress).as_output()
    start_time, consumed_cost = time.thread_time(), 0

    def consume_play_cost(play_count: int) -> None:
        nonlocal consumed_cost
        # Counting plays gives every server the same limit. CPU time stops a slow rule sooner.
        elapsed_microseconds = int((time.thread_time() - start_time) * 1_000_000)
        if elapsed_microseconds > MAX_ODDS_COST:
            raise over_limit("This rule is too slow for exact odds here. Use fewer dice.", "input")
        cost = max(play_count * COST_PER_RUN, elapsed_microseconds, consumed_cost)
        context.consume_budget(cost - consumed_cost)
        consumed_cost = cost

    return derive_odds(operation, action_input, progress=consume_play_cost).as_output()


def _dump_action_with_required_states(model: type[Model], action: Model) -> Json:
    """Return `action` as JSON. Raise `Refusal` if it lacks a state or repeats a character."""
    receipt_input = action.as_input()
    for slot in (slots := find_character_slots(model, receipt_input)):
        if slot.role and slot.role not in slot.fields:
            path = ("input", *slot.path, slot.role)
            raise invalid(f"{format_path(path)} is required, unless you give a session.", *path)
    check_unique_characters(slots)
    return receipt_input


class BaseChanges(Model):
    """A full character, and the fields to change. With none, the character is only validated."""

    character: SessionCharacter
    """The character before the changes."""
    name: Name | None = None
    """A new name."""


def build_changes_arguments(rulebook: Rulebook) -> Any:
    """Return the arguments model of `correctedCharacter` for `rulebook`."""
    changes = build_correction_model(
        rulebook.systems.values(), specialize_type(BaseChanges, rulebook)
    )
    changes_input = derive_model("CharacterChangesInput", changes, BaseChanges.__doc__, {})
    field = Field(description="The character and the changes.")
    return derive_model("ChangesArguments", Model, None, {"input": (changes_input, field)})


async def compute_corrected_character(
    service: ApiService, arguments: Any, context: RequestContext
) -> Json:
    """The character that `correctCharacter` would produce, without a session or a receipt."""
    context.consume_budget(costs.CHARACTER)
    rulebook, house_rules, changes_input = service.rulebook, service.house_rules, arguments.input
    stored_character = apply_house_rules(
        changes_input.character, house_rules, "input", "character"
    ).as_output()
    changes = add_house_rule_fields_to_correction(
        house_rules, rulebook, stored_character, changes_input.as_input()
    )
    fields: Json = apply_correction(rulebook, stored_character, changes).as_output()
    return fields
