"""A session's write operations (`SessionCore`) and its public properties (`SessionView`)."""

import secrets
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from rollproof import Check, Refusal, Verification, invalid, validate, verify_log
from rollproof.core.character_slots import find_character_slots, strip_states
from rollproof.core.models import Json
from rollproof.receipts.claims import Claims, SealedClaims, compute_receipt_id
from rollproof.receipts.reports import VerificationError
from rollproof.receipts.verifier import KEY_HOLDER_CAVEAT, compute_seed_commitment
from rollproof.sessions.calls import compute_fingerprint
from rollproof.sessions.management import (
    INTERNAL_OPERATIONS,
    OPEN_SESSION,
    ROTATE_TOKEN,
    SET_CHARACTER,
    get_session_operations,
)
from rollproof.sessions.state import OWNER, OpenCall, Player, SessionTurn
from rollproof_client import verification
from rollproof_client.alerts import Alert
from rollproof_client.api import (
    ApiClient,
    DiceOption,
    build_pending_request,
    build_session_input,
    build_validated_input,
    get_operation,
    to_request_json,
)
from rollproof_client.errors import Forked, ProofError, Revoked
from rollproof_client.pending import PendingRequest, is_final_rejection
from rollproof_client.session_log import SessionReader, get_receipt_session_claim
from rollproof_client.signing import SessionSigner
from rollproof_client.transport import DeliveryState, Steps
from rollproof_client.verification import Entry


def _generate_owner_token() -> str:
    return "owner_" + secrets.token_urlsafe(32)


def open_session(
    api: ApiClient, fields: Mapping[str, Any], owner_token: str | None
) -> Steps[SessionCore]:
    """Open a session through `api` with the input `fields`, verify its receipt, and return it.

    An `owner_token` of None is generated. Raises `Refusal`, `Unanswered` or `ProofError`.
    """
    token = owner_token or _generate_owner_token()
    signed_fields = {name: value for name, value in fields.items() if name != "metadata"}
    open_input = build_validated_input(
        get_session_operations(api.rulebook)[OPEN_SESSION.name].input, signed_fields
    )
    unsigned_fields: Json = {"ownerToken": token}
    if metadata := fields.get("metadata"):
        if isinstance(metadata, Mapping):
            metadata = [{"key": key, "value": value} for key, value in metadata.items()]
        unsigned_fields["metadata"] = metadata
    response = yield from api.transport.post_operation(
        OPEN_SESSION.name, {"input": open_input | unsigned_fields}
    )
    with verification.translate_verification_errors():
        core = SessionCore(api, response["session"], token, OWNER)
        core.viewer_token, is_new = response["viewerToken"], response["session"]["sequence"] == 0
    receipt = yield from api.verify_receipt(response, session_id=core.id)
    with verification.translate_verification_errors(receipt.token):
        if not isinstance(receipt.claims, Claims):
            raise VerificationError(
                Check.DISCLOSURE, "The receipt of openSession must not be sealed."
            )
        dice = {"seed": f"{open_input['seed']}/0"} if "seed" in open_input else None
        verification.check_matches_request(
            build_pending_request(OPEN_SESSION.name, open_input, dice, None),
            receipt.claims,
            api.rulebook,
        )
    if is_new:
        core.log.apply_entry(receipt, {})
    else:
        yield from core.load_snapshot(response["session"])
    if not is_new and (core.log.head.commitment is None) != ("seed" in open_input):
        detail = "Only an unseeded session commits, and it always does."
        raise ProofError(Check.COMMITMENT, detail, receipt.token)
    return (yield from core.resume_pending_requests())


def join_session(api: ApiClient, session_id: str, token: str) -> Steps[SessionCore]:
    """Return the session `session_id` for `token`, after resending its pending requests.

    It uses `api`, and raises `Refusal`, `Unanswered` or `ProofError`.
    """
    session = yield from api.transport.post_operation("session", {"id": session_id.strip()}, token)
    with verification.translate_verification_errors():
        core = SessionCore(api, session | {"id": session_id.strip()}, token, session["me"]["name"])
    yield from core.load_snapshot(session)
    return (yield from core.resume_pending_requests())


class SessionCore(SessionReader):
    """The logic of `Session` and `AsyncSession`, which document the parameters."""

    def __init__(self, api: ApiClient, session: Json, token: str, actor: str) -> None:
        super().__init__(api, session["id"], token, actor)
        self.name: str | None = session["name"]
        self.viewer_token: str | None = None
        self.signer = SessionSigner(self)
        self.last_delivered_sequence = -1
        """The last entry that a subscription yielded, or the one at which the client joined."""
        self.pending_results: list[Entry[Any] | Refusal] = []
        self._scope = f"{self.id} {actor}"
        self._earlier_receipt_ids: list[str] = []
        """The ids of this client's receipts that precede the verified log."""

    def resume_pending_requests(self) -> Steps[SessionCore]:
        """Resend the pending requests, keep their results in `pending_results`, and return self."""
        # A resent request may have been logged earlier. A subscription then starts at its entry.
        self.last_delivered_sequence = self.log.head.sequence
        self.pending_results = yield from self.retry_pending()
        previous_sequences = [
            result.sequence - 1 for result in self.pending_results if isinstance(result, Entry)
        ]
        self.last_delivered_sequence = min([self.last_delivered_sequence, *previous_sequences])
        return self

    def refresh(self) -> Steps[list[Entry[Any]]]:
        """Fetch the new entries and throw the automatic calls. Return all resulting entries."""
        entries = yield from self.sync_log()
        synced_sequence = self.log.head.sequence
        yield from self.signer.throw_automatic_calls()
        return entries + self.log.get_later_entries(synced_sequence)

    def fetch_throwers(self) -> Steps[list[tuple[str, str]]]:
        """Return the name and public key of each connected player."""
        throwers = yield from self.api.transport.post_operation(
            "sessionThrowers", {"id": self.id}, self.token
        )
        with verification.translate_verification_errors():
            return [(thrower["name"], thrower["key"]) for thrower in throwers]

    def play_action(
        self,
        action: Any,
        fields: Mapping[str, Any],
        dice: DiceOption,
        request_id: str | None,
        **options: Any,
    ) -> Steps[Entry[Any]]:
        """Send `action`, an input or its class, with `fields`, and return the verified entry.

        `dice`, `request_id` and `options` are as for `build_pending_request`.
        """
        operation = self.api.get_action_operation(action, allow_class=True)
        if not isinstance(action, type):
            fields = strip_states(operation.input, action.as_input()) | to_request_json(
                fields, operation.input
            )
        request_input = build_session_input(operation.input, fields)
        return self._start_request(
            build_pending_request(operation.name, request_input, dice, request_id, **options)
        )

    def run_management_operation(
        self, name: str, fields: Mapping[str, Any], request_id: str | None, secret: bool
    ) -> Steps[Entry[Any]]:
        """Send the operation `name` with `fields`, `request_id` and `secret`; return its entry."""
        operations = dict(get_session_operations(self.api.rulebook))
        for excluded_name in (OPEN_SESSION.name, *INTERNAL_OPERATIONS):
            del operations[excluded_name]
        request_input = build_validated_input(
            get_operation(operations, name, "operation").input, fields
        )
        if name == SET_CHARACTER.name and fields.get("hidden") is not None:
            # Unlike omitting the field, False unhides the character.
            request_input.setdefault("hidden", False)
        if name == ROTATE_TOKEN.name:
            if request_input.pop("byAdmin"):
                raise invalid(
                    "byAdmin requires Client.call, not Session.manage.", "input", "byAdmin"
                )
            if request_input["role"] == "OWNER":
                request_input["ownerToken"] = _generate_owner_token()
        return self._start_request(
            build_pending_request(name, request_input, None, request_id, secret=secret)
        )

    def retry_pending(self) -> Steps[list[Entry[Any] | Refusal]]:
        """Resend this actor's pending requests, and return each entry or rejection."""
        return self.api.retry_pending(self._scope, self._execute_request)

    def _start_request(self, request: PendingRequest) -> Steps[Entry[Any]]:
        key = self.api.pending.build_key(self._scope, request)
        return self._execute_request(key, self.api.pending.resume_request(key, request))

    def _execute_request(self, key: str, request: PendingRequest) -> Steps[Entry[Any]]:
        deadline = time.monotonic() + self.api.transport.retry_timeout
        with self.api.pending.track_request(key, request) as delivery:
            while True:
                if not request.is_sent:
                    yield from self._prepare_request(request)
                    self.api.pending.save_request(key, request)
                self.log.alert_monitor.sent_request_ids.append(request.request_id)
                try:
                    response = yield from self._send_request(request, delivery)
                except Refusal as refusal:
                    if not (request.signature and is_final_rejection(refusal, delivery)):
                        raise
                    should_retry = yield from self.signer.prepare_retry_after_rejection(
                        request, refusal
                    )
                    if not should_retry or time.monotonic() > deadline:
                        raise
                    request.is_sent, request.signature = False, None
                    delivery.may_have_executed = False
                    request.rejected_attempt_count += 1
                else:
                    return (yield from self._verify_response(request, response, delivery))

    def _prepare_request(self, request: PendingRequest) -> Steps[None]:
        action = self.api.rulebook.actions.get(request.operation)
        if action and not (request.dice or request.call) and self.log.head.commitment:
            yield from self.signer.sign_request(request)
        request.is_sent, request.head_sequence = True, self.log.head.sequence
        request.has_hidden_character = bool(
            action and self.log.state.references_hidden_character(action.input, request.input)
        )

    def _send_request(self, request: PendingRequest, delivery: DeliveryState) -> Steps[Any]:
        body = request.build_arguments() | (
            {"signature": request.signature} if request.signature else {}
        )
        send = partial(
            self.post_operation, request.operation, body, request.expected_sequence, delivery
        )
        new_token = (
            request.input.get("ownerToken") if request.operation == ROTATE_TOKEN.name else None
        )
        try:
            response = yield from send()
        except Revoked:
            if not (new_token and delivery.may_have_executed):
                raise
            response = yield from send(token=new_token)
        if request.operation == ROTATE_TOKEN.name:
            self.token, self.viewer_token = new_token or self.token, response.get("viewerToken")
        return response

    def _verify_response(
        self, request: PendingRequest, response: Json, delivery: DeliveryState
    ) -> Steps[Entry[Any]]:
        receipt = yield from self.verify_receipt(response, request_id=request.request_id)
        token, claims = receipt.token, receipt.claims
        session_claim, rulebook = get_receipt_session_claim(receipt), self.api.rulebook
        is_signed = bool(claims.throw and claims.throw.key == request.public_key)
        server_filled_lines: tuple[str, ...] = ()
        with verification.translate_verification_errors(token):
            has_expected_sequence = request.expected_sequence in (None, session_claim.sequence - 1)
            if not has_expected_sequence or session_claim.actor != self.log.actor:
                raise VerificationError(
                    Check.SEQUENCE, "The receipt's sequence or actor differs from the request's."
                )
            if isinstance(claims, Claims):
                server_filled_lines = verification.check_matches_request(request, claims, rulebook)
            elif not self._may_be_sealed(
                request, claims, session_claim.sequence - 1 == request.head_sequence
            ):
                raise VerificationError(
                    Check.DISCLOSURE, "The entry is sealed, but the action has no hidden character."
                )
            # With a custom request id, another process may have signed the entry.
            if request.signature and not (is_signed or request.has_custom_id):
                raise VerificationError(
                    Check.SOURCE, "The receipt's dice are not from your signature."
                )

        entry = yield from self.apply_response(response, receipt, delivery)
        if not self.log.get_recent_head(entry.sequence):
            self._earlier_receipt_ids.append(compute_receipt_id(token))
        rejection_count = request.rejected_attempt_count
        if is_signed:
            # Use the receipt's commitment, since a retry of a logged request signs a later one.
            commitment = compute_seed_commitment(claims)
            rejection_count += self.signer.count_other_rejections(commitment, request.request_id)
        entry = replace(entry, turned_away=rejection_count)
        entry = replace(entry, outcome=None) if request.call else entry
        with verification.translate_verification_errors(token):
            verification.check_response_matches_receipt(response, receipt, rulebook, entry.outcome)
        proved, not_proved = entry.proved, (*entry.not_proved, *server_filled_lines)
        if is_signed:
            not_proved = tuple(line for line in not_proved if line != KEY_HOLDER_CAVEAT)
        if rejection_count:
            proved = tuple(line for line in proved if verification.DICE_NOT_CHOSEN_TEXT not in line)
            not_proved = (verification.format_rejected_attempts(rejection_count), *not_proved)
        if isinstance(claims, SealedClaims):
            return replace(entry, not_proved=(*not_proved, verification.SEALED_INPUT_TEXT))
        return replace(
            entry,
            committed=is_signed and not rejection_count,
            proved=(*proved, verification.MATCHES_REQUEST_TEXT),
            not_proved=not_proved,
            token=response.get("token"),
        )

    def _may_be_sealed(self, request: PendingRequest, seal: SealedClaims, is_next: bool) -> bool:
        action = self.api.rulebook.actions.get(request.operation)
        if self.log.actor == OWNER or action is None:
            return False
        if is_next:
            return request.has_hidden_character
        if self.log.state.references_hidden_character(action.input, request.input):
            return True
        hidden_ids = {character["id"] for character in seal.characters if character.get("hidden")}
        return any(
            slot.character in hidden_ids
            for slot in find_character_slots(action.input, request.input)
        )

    def verify_whole_log(self, known_receipts: Iterable[str]) -> Steps[Verification]:
        """Download and verify the log, which must include `known_receipts`; return the report.

        Raises `Forked` if a known entry is missing or the chain is broken, or else `ProofError`.
        """
        expected_receipts = [self.log.head.id or "", *self._earlier_receipt_ids, *known_receipts]
        request = self.api.transport.build_request(f"/v1/sessions/{self.id}/log", None, self.token)
        log = yield from self.api.transport.send_with_retries(
            request, lambda response: response.text.split()
        )
        keys = yield from self.api.fetch_keys()
        own_keys = [self.api.signing_key.public_key] * self.signer.is_registered
        report = verify_log(
            log,
            keys,
            holds=expected_receipts,
            session_id=self.id,
            my_keys=own_keys,
            rulebook=self.api.rulebook,
        )
        if not report.valid:
            error_type = Forked if report.failed[0] in (Check.HELD, Check.CHAIN) else ProofError
            raise error_type(report.failed[0], report.problems[0].partition(": ")[2])
        return report

    def delete_session(self) -> Steps[None]:
        """Delete the session. Raises `Revoked` if the token was already invalid."""
        delivery, body = DeliveryState(), {"session": {"id": self.id}}
        try:
            yield from self.api.transport.post_operation(
                "deleteSession", body, self.token, delivery
            )
        except Revoked:
            if not delivery.may_have_executed:  # Otherwise an earlier attempt deleted it.
                raise


class SessionView:
    """A session's state after the last entry from a response, a subscription or `refresh`."""

    def __init__(self, core: SessionCore) -> None:
        self._core = core
        self.id, self.name = core.id, core.name
        self.actor = core.log.actor
        """The token's holder: "owner", "viewer", or a player's name."""
        self.settled: list[Entry[Any] | Refusal] = core.pending_results
        """The entry or `Refusal` of each pending request that was resent on joining."""

    @property
    def token(self) -> str:
        """The current token. Save it, with `id`, to join again."""
        return self._core.token

    @property
    def viewer_token(self) -> str | None:
        """The viewer token, if this client opened the session or rotated that token."""
        return self._core.viewer_token

    @property
    def sequence(self) -> int:
        """The sequence of the last verified entry."""
        return self._core.log.state.sequence

    @property
    def closed(self) -> bool:
        """Whether the session is closed."""
        return self._core.log.state.closed

    @property
    def characters(self) -> Mapping[str, Any]:
        """The characters, by id. Each has `name`, `hidden`, and states such as `caster`."""
        state = self._core.log.state
        # A revealed entry shows a hidden character only as it was at that entry.
        redact = dict if self.actor == OWNER else state.redact_character
        character_model = state.rulebook.character
        return {
            character_id: validate(character_model, redact(character))
            for character_id, character in state.characters.items()
        }

    @property
    def players(self) -> Mapping[str, Player]:
        """The invited players, by name."""
        return self._core.log.state.players

    @property
    def calls(self) -> Mapping[int, OpenCall]:
        """The open calls, by sequence. Each has `thrower`, `key` and `ask`."""
        return self._core.log.state.calls

    @property
    def turn(self) -> SessionTurn | None:
        """The turn order and current turn, or None if there is none."""
        return self._core.log.state.turn

    @property
    def public_key(self) -> str:
        """The public key of this client's signing key."""
        return self._core.api.signing_key.public_key

    @property
    def fingerprint(self) -> str:
        """The short form of `public_key` that reports show, for players to compare."""
        return compute_fingerprint(self.public_key)

    @property
    def alerts(self) -> Sequence[Alert]:
        """The warnings to show to the player. New ones also go to the logger `rollproof_client`."""
        return [*self._core.log.alert_monitor.alerts]
