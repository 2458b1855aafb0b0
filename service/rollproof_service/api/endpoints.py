"""The list of API endpoints, built from a rulebook. Every transport serves this list."""

import re
from collections.abc import Awaitable, Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from inspect import getdoc
from typing import Any

from pydantic import Field

from rollproof.core.character_slots import make_states_optional
from rollproof.core.errors import Refusal
from rollproof.core.house_rules import uses_house_rules
from rollproof.core.limits import TEXT_LENGTH
from rollproof.core.models import Json, Model, OneOf
from rollproof.core.type_info import (
    derive_model,
    get_field_types,
    iter_nested_types,
)
from rollproof.receipts.reports import Verification
from rollproof.registry.introspection import RuleSystems
from rollproof.registry.rulebook import Rulebook
from rollproof.sessions.management import (
    ADD_NOTE,
    INTERNAL_OPERATIONS,
    INVITE_PLAYER,
    OPEN_SESSION,
    ROTATE_TOKEN,
    SessionOperation,
    get_session_operations,
)
from rollproof.sessions.state import UNRESTRICTED_OPERATIONS
from rollproof_service import costs, limits
from rollproof_service.api.response_types import (
    specialize_type,
)
from rollproof_service.api.service import (
    ApiService,
    build_changes_arguments,
    compute_corrected_character,
)
from rollproof_service.logs import mask_unexpected_error
from rollproof_service.request_context import RequestContext, yield_to_event_loop
from rollproof_service.schemas import sessions
from rollproof_service.schemas.actions import (
    ActionArguments,
    CommitmentArguments,
    OddsArguments,
    Payload,
    SessionInput,
    VerificationArguments,
)
from rollproof_service.sessions.admin import SessionAdmin
from rollproof_service.sessions.command_handler import SessionCommandHandler
from rollproof_service.sessions.reader import SessionReader


@dataclass(frozen=True)
class Endpoint:
    """One operation of the API: a GraphQL field, a REST route and a command."""

    name: str
    description: str | None
    arguments: type[Model]
    response_type: Any
    """The type of the response, which `run` returns as JSON."""
    run: Callable[[ApiService, Any, RequestContext], Awaitable[Any]]
    mutates: bool = False
    parent_field: tuple[type[Model], str] | None = None
    """In GraphQL, the type and field that hold this endpoint. The parent supplies its `id`."""
    body_limit: int = limits.BODY_BYTES
    is_game_operation: bool = False

    @cached_property
    def slug(self) -> str:
        """The name in kebab case, for a route or a command."""
        return re.sub("(?=[A-Z])", "-", self.name).lower()

    def estimate_parse_cost(self, arguments: Any) -> int:
        """Return the cost of parsing the formulas in `arguments`, which are not yet validated."""
        if type(arguments) is list:
            return sum(map(self.estimate_parse_cost, arguments))
        return sum(
            costs.FORMULA_CHAR * max(min(len(value), TEXT_LENGTH) - costs.FREE_FORMULA_CHARS, 0)
            if type(value) is str and name in self._formula_fields
            else self.estimate_parse_cost(value)
            for name, value in (arguments.items() if type(arguments) is dict else ())
        )

    @cached_property
    def _formula_fields(self) -> set[str]:
        """The names of the text fields that a rule system may parse during validation."""
        return {
            name
            for model in iter_nested_types(self.arguments)
            if issubclass(model, Model) and self.is_game_operation
            for name, type_info in get_field_types(model).items()
            if type_info.item_type is str and type_info.maximum == TEXT_LENGTH
        } - {"requestId", "seed"}

    async def execute(self, service: ApiService, arguments: Model, context: RequestContext) -> Any:
        """Run the endpoint on `service` with validated `arguments`, and return its JSON.

        The cost is charged to `context`. Raises only `Refusal`: any other exception is logged and
        masked.
        """
        await yield_to_event_loop()
        try:
            return await self.run(service, arguments, context)
        except Refusal:
            raise
        except Exception as error:
            raise mask_unexpected_error(error) from None

    def build_error_payload(self, refusal: Refusal) -> Json:
        """Return this mutation's payload with the errors of `refusal`, and all else empty."""
        field_types = get_field_types(self.response_type).items()
        empty_payload: Json = {
            name: [] if type_info.is_list else False if type_info.item_type is bool else None
            for name, type_info in field_types
        }
        return empty_payload | {"errors": [error.as_output() for error in refusal.errors]}


def _build_arguments_model(endpoint_name: str, base: type[Model], model: type[Model]) -> Any:
    if issubclass(model, OneOf) or any(
        field.is_required() for field in model.model_fields.values()
    ):
        field = Field(description=model.__doc__)
    else:
        field = Field(default_factory=model, description=model.__doc__)
    name = f"{endpoint_name[0].upper()}{endpoint_name[1:]}Arguments"
    return derive_model(name, base, None, {"input": (make_states_optional(model), field)})


@cache
def _build_payload_model(outcome: type[Model], base: type[Model]) -> Any:
    return derive_model(
        outcome.__name__.removesuffix("Outcome") + "Payload",
        base,
        "An outcome with its dice and its receipt. If rejected, only `errors` is set.",
        {"outcome": (outcome | None, Field(description=outcome.__doc__))},
    )


def _build_game_endpoints(rulebook: Rulebook) -> Iterator[Endpoint]:
    for name, action in rulebook.actions.items():
        arguments = _build_arguments_model(name, ActionArguments, action.input)
        run = partial(ApiService.play_action, operation=action)
        outcome: Any = action.outcome
        yield Endpoint(
            name,
            _get_description(action.resolve),
            arguments,
            _build_payload_model(outcome, Payload),
            run,
            True,
        )
    for name, odds in rulebook.odds.items():
        arguments = _build_arguments_model(name, OddsArguments, odds.input)
        run = partial(ApiService.compute_odds, query=odds)
        yield Endpoint(name, _get_description(odds.ask), arguments, odds.answer, run)
    for name, lookup in rulebook.look_ups.items():
        run = partial(ApiService.run_lookup, query=lookup)
        yield Endpoint(
            name,
            _get_description(lookup.ask),
            _add_session_field(lookup.input),
            lookup.answer,
            run,
        )


def _get_description(rule: object) -> str | None:
    return getdoc(rule) if rule.__doc__ else None


def _add_session_field(model: type[Model]) -> Any:
    if not uses_house_rules(model):
        return model
    field = Field(None, description="A session whose house rules apply.")
    return derive_model(
        model.__name__, model, model.__doc__, {"session": (SessionInput | None, field)}
    )


def _build_server_endpoints() -> Iterator[Endpoint]:
    no_arguments = derive_model("RuleSystemsArguments", Model, None, {})
    yield Endpoint(
        "ruleSystems",
        getdoc(ApiService.describe_systems),
        no_arguments,
        RuleSystems,
        ApiService.describe_systems,
    )
    commitment, verify = ApiService.get_commitment, ApiService.verify_receipt
    yield Endpoint("commitment", getdoc(commitment), CommitmentArguments, str, commitment)
    yield Endpoint(
        "verifyReceipt",
        getdoc(verify),
        VerificationArguments,
        Verification,
        verify,
        body_limit=limits.RECEIPT_BODY_BYTES,
    )


def _build_management_endpoint(operation: SessionOperation, payload: type[Model]) -> Endpoint:
    base = (
        sessions.PlayerManagementArguments
        if operation.name in UNRESTRICTED_OPERATIONS
        else sessions.ManagementArguments
    )
    return Endpoint(
        operation.name,
        getdoc(operation.apply),
        _build_arguments_model(
            operation.name,
            sessions.NoteArguments if operation.name == ADD_NOTE.name else base,
            operation.input,
        ),
        payload,
        lambda service, arguments, context: service.commands.run_session_operation(
            operation, arguments, context
        ),
        mutates=True,
    )


def _build_open_session_arguments(opening: type[Model]) -> Any:
    input_model = sessions.OpenSessionInput
    unsigned_fields = {
        name: (field_info.annotation, field_info)
        for name, field_info in sessions.UnsignedOpeningFields.model_fields.items()
    }
    combined_model = derive_model(
        input_model.__name__, opening, input_model.__doc__, unsigned_fields
    )
    field = Field(description="The new session.")
    return derive_model("OpenSessionArguments", Model, None, {"input": (combined_model, field)})


def _build_session_endpoints(rulebook: Rulebook) -> Iterator[Endpoint]:
    yield Endpoint(
        OPEN_SESSION.name,
        getdoc(OPEN_SESSION.apply),
        _build_open_session_arguments(get_session_operations(rulebook)[OPEN_SESSION.name].input),
        sessions.OpenSessionPayload,
        lambda service, arguments, context: service.commands.open_session(arguments.input, context),
        mutates=True,
    )
    for name, operation in get_session_operations(rulebook).items():
        if name not in (OPEN_SESSION.name, ROTATE_TOKEN.name, *INTERNAL_OPERATIONS):
            base = sessions.TokenPayload if name == INVITE_PLAYER.name else Payload
            yield _build_management_endpoint(
                operation, _build_payload_model(operation.outcome, base)
            )
    yield Endpoint(
        ROTATE_TOKEN.name,
        getdoc(ROTATE_TOKEN.apply),
        sessions.RotationArguments,
        _build_payload_model(ROTATE_TOKEN.outcome, sessions.RotatedTokensPayload),
        lambda service, arguments, context: service.admin.rotate_token(arguments, context),
        mutates=True,
    )
    yield Endpoint(
        "throwDice",
        getdoc(SessionCommandHandler.throw_dice),
        sessions.ThrowArguments,
        sessions.ThrowPayload,
        lambda service, arguments, context: service.commands.throw_dice(arguments, context),
        mutates=True,
    )
    yield Endpoint(
        "sessionThrowers",
        getdoc(SessionReader.list_throwers),
        sessions.SessionArguments,
        tuple[sessions.SessionThrower, ...],
        lambda service, arguments, context: service.reader.list_throwers(arguments.id, context),
    )
    yield Endpoint(
        "sessions",
        getdoc(SessionAdmin.list_sessions),
        sessions.ListArguments,
        tuple[sessions.SessionListing, ...],
        lambda service, arguments, context: service.admin.list_sessions(arguments, context),
    )
    yield Endpoint(
        "deleteSession",
        getdoc(SessionAdmin.delete_session),
        sessions.DeletionArguments,
        sessions.DeletionPayload,
        lambda service, arguments, context: service.admin.delete_session(
            arguments.session, context
        ),
        mutates=True,
    )
    yield Endpoint(
        "session",
        getdoc(SessionReader.get_session),
        sessions.SessionArguments,
        sessions.Session | None,
        lambda service, arguments, context: service.reader.get_session(arguments.id, context),
    )
    yield Endpoint(
        "correctedCharacter",
        getdoc(compute_corrected_character),
        build_changes_arguments(rulebook),
        rulebook.character,
        compute_corrected_character,
    )
    yield Endpoint(
        "sessionTokens",
        getdoc(SessionReader.get_tokens),
        sessions.TokensArguments,
        sessions.SessionTokens,
        lambda service, arguments, context: service.reader.get_tokens(arguments.id, context),
    )
    yield Endpoint(
        "sessionEntries",
        getdoc(SessionReader.get_entry_page),
        sessions.PageArguments,
        tuple[sessions.SessionEntry, ...],
        lambda service, arguments, context: service.reader.get_entry_page(arguments, context),
        parent_field=(specialize_type(sessions.Session, rulebook), "entries"),
    )


@cache
def build_endpoints(rulebook: Rulebook) -> Mapping[str, Endpoint]:
    """Return every endpoint for `rulebook`, by name."""
    game_endpoints = [
        replace(endpoint, is_game_operation=True) for endpoint in _build_game_endpoints(rulebook)
    ]
    endpoints = (*game_endpoints, *_build_server_endpoints(), *_build_session_endpoints(rulebook))
    return {
        endpoint.name: replace(
            endpoint, response_type=specialize_type(endpoint.response_type, rulebook)
        )
        for endpoint in endpoints
    }
