"""The stateless API: the client's options, the server's keys, and requests without a session."""

import secrets
from collections.abc import Callable, Mapping, MutableMapping
from contextlib import closing, suppress
from dataclasses import dataclass, field
from functools import cached_property
from hashlib import sha256
from numbers import Real
from typing import Any, TypedDict
from uuid import uuid4

import httpx
from pydantic import TypeAdapter
from pydantic.alias_generators import to_camel
from pydantic_core import to_jsonable_python

from rollproof import Check, KeySet, Model, Refusal, Rulebook, installed, invalid, validate
from rollproof.core.character_slots import make_states_optional
from rollproof.core.house_rules import uses_house_rules
from rollproof.core.models import Json
from rollproof.core.rule_system import Operation, Question
from rollproof.core.text import find_closest_matches, listing, quote
from rollproof.core.type_info import TypeInfo, get_field_types, get_type_info
from rollproof.core.versioning import fill_missing_fields, strip_unused_fields
from rollproof.receipts.claims import Claims
from rollproof.receipts.reports import VerificationError
from rollproof.receipts.signing import KEY_BYTES, PlayerSigningKey, decode_base64url
from rollproof.registry.rulebook import format_invalid_action
from rollproof.sessions.management import OPEN_SESSION
from rollproof_client import verification
from rollproof_client.errors import ProofError, Unanswered
from rollproof_client.pending import PendingRequest, PendingRequestStore
from rollproof_client.transport import Steps, Transport
from rollproof_client.verification import Played

type DiceOption = Mapping[str, Any] | None

SIGNING_KEY_STORE_KEY = "signing-key"


def new_signing_key() -> str:
    """Return a random key for the option `signing_key`, which the JavaScript client accepts too."""
    return secrets.token_urlsafe(KEY_BYTES)


def _parse_signing_key(secret: str) -> PlayerSigningKey:
    with suppress(ValueError):
        if len(seed := decode_base64url(secret.strip())) == KEY_BYTES:
            return PlayerSigningKey(seed)
    raise ValueError("signing_key must be 32 bytes in base64url, as new_signing_key() returns.")


def _parse_base_url(url: str) -> str:
    """Return `url` normalized, or raise `ValueError`. It may hold a secret, so it is not echoed."""
    if "token=" in url.partition("#")[2]:
        raise ValueError(
            "url must be the server's base URL, got a session link."
            " Pass its id and token to join()."
        )
    if "#" in url or "?" in url:
        raise ValueError("url must be the server's base URL, without a query or a fragment.")
    with suppress(httpx.InvalidURL):
        if httpx.URL(url.strip()).scheme in ("http", "https"):
            return url.strip().rstrip("/")
    raise ValueError("url must be a valid URL that begins with http:// or https://.")


def get_operation[OperationT](
    operations: Mapping[str, OperationT], name: str, parameter: str
) -> OperationT:
    """Return `operations[name]`, or raise a `Refusal` with `parameter` and the closest name."""
    if name not in operations:
        suggestion = find_closest_matches(name, operations, 1)[0]
        raise invalid(
            f"{parameter} must be an operation that this method supports, got {quote(name)}."
            f" Did you mean {suggestion}?"
            " A plug-in must also be installed where the client runs."
        )
    return operations[name]


def to_request_json(fields: Mapping[str, Any], model: type[Model] = Model) -> Json:
    """Return `fields` as JSON without nulls, with the field names of `model` in camelCase."""
    json: Json = _convert_field_names(to_jsonable_python(dict(fields)), TypeInfo(model))
    return json


def _convert_field_names(value: Any, type_info: TypeInfo | None) -> Any:
    """Convert only model fields. Other keys, such as a sheet's value names, are user data."""
    if isinstance(value, list):
        return [_convert_field_names(item, type_info) for item in value]
    if not isinstance(value, dict):
        return value
    field_types = get_field_types(type_info.model) if type_info and type_info.model else {}
    json_names = {key: to_camel(key) if to_camel(key) in field_types else key for key in value}
    return {
        json_names[key]: _convert_field_names(item, field_types.get(json_names[key]))
        for key, item in value.items()
        if item is not None
    }


def build_validated_input(model: type[Model], fields: Mapping[str, Any]) -> Json:
    """Return `fields` as the JSON of `model`, or raise `Refusal` if they are invalid.

    Unused fields of later versions are omitted, so that an older server accepts the input.
    """
    return strip_unused_fields(
        model, validate(model, to_request_json(fields, model), "input").as_input(), {}
    )


def build_session_input(model: type[Model], fields: Mapping[str, Any]) -> Json:
    """Return `fields` validated as `model`, where `character` may replace a state."""
    return build_validated_input(make_states_optional(model), fields)


def build_pending_request(
    operation: str, input: Json, dice: DiceOption, request_id: str | None, **options: Any
) -> PendingRequest:
    """Return an unsent request for `operation` with `input` and `dice`.

    A `request_id` of None is generated. `options` are other fields of `PendingRequest`.
    """
    return PendingRequest(
        operation=operation,
        input=input,
        dice=to_request_json(dice) if dice else None,
        request_id=str(uuid4()) if request_id is None else request_id,
        has_custom_id=request_id is not None,
        **options,
    )


@dataclass
class ApiClient:
    """The stateless operations, and the configuration that sessions share.

    Methods that send a request raise `Refusal`, `Unanswered` or `ProofError`.
    """

    transport: Transport
    pending: PendingRequestStore
    keys: KeySet | None
    """Pinned if passed in. Otherwise they are fetched, and refetched after a key rotation."""
    rulebook: Rulebook
    store: MutableMapping[str, str]
    configured_key: PlayerSigningKey | None
    has_pinned_keys: bool = field(init=False)

    def __post_init__(self) -> None:
        self.has_pinned_keys = self.keys is not None

    @cached_property
    def signing_key(self) -> PlayerSigningKey:
        """The configured key, or else the store's, which is generated on first use."""
        return self.configured_key or _parse_signing_key(
            self.store.setdefault(SIGNING_KEY_STORE_KEY, new_signing_key())
        )

    def fetch_keys(self) -> Steps[KeySet]:
        """Return the pinned keys, or else fetch and return the server's JWKS."""
        if not self.has_pinned_keys:
            request = self.transport.build_request("/.well-known/jwks.json", None)
            self.keys = yield from self.transport.send_with_retries(
                request, lambda response: KeySet.from_jwks(response.json())
            )
        assert self.keys
        return self.keys

    def verify_receipt(
        self, payload: Json, **expected: str | None
    ) -> Steps[verification.VerifiedReceipt]:
        """Verify and return the receipt in `payload`, which is a response or an entry.

        If its signature fails, the keys are refetched once. `expected` is as for
        `verify_and_replay_receipt`.
        """
        with verification.translate_verification_errors():
            token = payload["receipt"]["token"].strip()
        if self.keys:
            try:
                return verification.verify_and_replay_receipt(
                    token, self.keys, self.rulebook, **expected
                )
            except ProofError as error:
                if error.check is not Check.SIGNATURE:
                    raise
        return verification.verify_and_replay_receipt(
            token, (yield from self.fetch_keys()), self.rulebook, **expected
        )

    def get_action_operation(
        self, action: object, *, allow_class: bool = False
    ) -> Operation[Any, Any]:
        """Return the operation whose input is `action`, or raise `TypeError`.

        With `allow_class`, `action` may also be the input's class.
        """
        input_type = action if allow_class and isinstance(action, type) else type(action)
        for base in input_type.__mro__:
            if operation := self.rulebook.by_input.get(base):
                return operation
        raise TypeError(format_invalid_action(action, allow_class=allow_class))

    def play_action(
        self, action: Any, dice: DiceOption, request_id: str | None
    ) -> Steps[Played[Any]]:
        """Send the stateless `action` with `dice` and `request_id`; return its verified result."""
        operation = self.get_action_operation(action)
        action_input = strip_unused_fields(operation.input, action.as_input(), {})
        request = build_pending_request(operation.name, action_input, dice, request_id)
        key = self.pending.build_key(self.transport.url, request)
        return self._execute_request(key, self.pending.resume_request(key, request))

    def _execute_request(self, key: str, request: PendingRequest) -> Steps[Played[Any]]:
        with self.pending.track_request(key, request) as delivery:
            if not request.is_sent and not request.dice:
                digest = sha256(request.request_id.encode()).hexdigest()
                commitment = yield from self.transport.post_operation(
                    "commitment", {"requestIdHash": digest}
                )
                request.commitment = str(commitment)
            request.is_sent = True
            self.pending.save_request(key, request)
            response = yield from self.transport.post_operation(
                request.operation, request.build_arguments(), None, delivery
            )
            receipt = yield from self.verify_receipt(
                response, commitment=request.commitment, request_id=request.request_id
            )
            token, claims, report, result = receipt
            with verification.translate_verification_errors(token):
                if not isinstance(claims, Claims) or claims.session:
                    raise VerificationError(
                        Check.SESSION,
                        "The request is stateless, but the receipt is from a session.",
                    )
                not_proved = verification.check_matches_request(request, claims, self.rulebook)
                assert result  # Only a session's receipts can lack a result.
                verification.check_response_matches_receipt(
                    response, receipt, self.rulebook, result.outcome
                )
        return Played(
            **vars(result),
            operation=request.operation,
            request_id=request.request_id,
            receipt=token,
            committed=request.commitment is not None and not request.has_custom_id,
            proved=(*report.proved, verification.MATCHES_REQUEST_TEXT),
            not_proved=(*report.not_proved, *not_proved),
        )

    def retry_pending[ResultT](
        self, scope: str, execute_request: Callable[[str, PendingRequest], Steps[ResultT]]
    ) -> Steps[list[ResultT | Refusal]]:
        """Resend the pending requests of `scope` with `execute_request`, oldest first.

        Returns each result or rejection, up to the first request that gets no response. Raises
        `Unanswered` only if there is nothing to return.
        """
        results: list[ResultT | Refusal] = []
        with closing(self.pending.iter_requests_not_in_flight(scope)) as pending_requests:
            for key, request in pending_requests:
                try:
                    results.append((yield from execute_request(key, request)))
                except Refusal as refusal:
                    results.append(refusal)
                except Unanswered:
                    # Completed requests have left the store, so their results must be returned.
                    if not results:
                        raise
                    break
        return results

    def retry_stateless_pending(self) -> Steps[list[Played[Any] | Refusal]]:
        """Resend the pending stateless requests, and return each result or rejection."""
        return self.retry_pending(self.transport.url, self._execute_request)

    def run_query(
        self, name: str, fields: Mapping[str, Any], session: str = "", token: str | None = None
    ) -> Steps[Any]:
        """Run the odds or lookup query `name` with the input `fields`, and return its model.

        With a `session` id and its `token`, the query uses that session's states and house rules.
        """
        question: Question[Any] = get_operation(
            {**self.rulebook.odds, **self.rulebook.look_ups}, name, "question"
        )
        if name in self.rulebook.look_ups:
            input_model: type[Model] = question.input
            session_argument = (
                {"session": {"id": session}} if session and uses_house_rules(input_model) else {}
            )
            body = build_validated_input(input_model, fields) | session_argument
        elif session:
            body = {
                "input": build_session_input(question.input, fields),
                "session": {"id": session},
            }
        else:
            body = {"input": build_validated_input(question.input, fields)}
        response = yield from self.transport.post_operation(name, body, token)
        with verification.translate_verification_errors():
            complete_response = fill_missing_fields(
                get_type_info(question.answer).item_type, response
            )
            return TypeAdapter(question.answer).validate_python(complete_response, extra="ignore")

    def call_operation(
        self, name: str, arguments: Mapping[str, Any], token: str | None
    ) -> Steps[Any]:
        """Send the operation `name` with `arguments` and `token`, and return its unverified JSON.

        Raises `Refusal` for an action or `openSession`, whose responses must be verified.
        """
        if name in self.rulebook.actions or name == OPEN_SESSION.name:
            method_name = "open" if name == OPEN_SESSION.name else "play"
            raise invalid(f"Use {method_name}, which verifies the response to {name}.")
        body = to_request_json(arguments)
        request = self.transport.build_operation_request(name, body, token)
        if "requestId" not in body:
            request.headers["Idempotency-Key"] = str(uuid4())
        return self.transport.send_with_retries(request, httpx.Response.json)


def create_api_client(
    url: str,
    http: httpx.Client | httpx.AsyncClient,
    sleep: Callable[[float], Any],
    *,
    api_key: str | None = None,
    keys: KeySet | None = None,
    store: MutableMapping[str, str] | None = None,
    timeout: float = 10,
    patience: float = 30,
    rulebook: Rulebook | None = None,
    signing_key: str | None = None,
) -> ApiClient:
    """Return a client for `url` that sends with `http`, and waits between retries with `sleep`.

    `ClientOptions` describes the other parameters. Raises `ValueError` if `url` or `signing_key` is
    malformed.
    """
    transport = Transport(_parse_base_url(url), http, sleep, api_key, timeout, patience)
    store = {} if store is None else store
    key = None if signing_key is None else _parse_signing_key(signing_key)
    return ApiClient(
        transport, PendingRequestStore(store), keys, rulebook or installed(), store, key
    )


class ClientOptions(TypedDict, total=False):
    """The keyword options of `Client` and `AsyncClient`."""

    api_key: str | None
    """The API key, sent as `X-API-Key`."""
    keys: KeySet | None
    """The only keys to trust, from `KeySet.from_jwks`. By default, the server's are fetched."""
    store: MutableMapping[str, str] | None
    """The mapping that holds the signing key and pending requests. By default, a new `dict`."""
    signing_key: str | None
    """A key from `new_signing_key()`, for processes that share a token."""
    timeout: float
    """The connect, read and write timeout of each attempt, in seconds."""
    patience: float
    """The total retry timeout, in seconds. Retries use backoff and obey `Retry-After`."""
    rulebook: Rulebook | None
    """The rules for replay. By default, those of every installed rule system."""


def check_client_options(options: Mapping[str, object]) -> None:
    """Raise `TypeError` if `options` has an unknown name, or a duration that is not a number."""
    known_names = ClientOptions.__annotations__
    for name, value in options.items():
        if name not in known_names:
            raise TypeError(
                f"Unknown option {quote(name)}. Use {listing([*known_names, 'http'], 'or')}."
            )
        if name == "timeout" and isinstance(value, httpx.Timeout | None):
            continue
        if name in ("timeout", "patience") and not isinstance(value, Real):
            raise TypeError(f"{name} must be a number of seconds, got {type(value).__name__}.")
