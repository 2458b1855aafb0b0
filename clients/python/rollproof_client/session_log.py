"""The client's verified copy of a session's log and state, and the reader that updates it."""

import threading
from dataclasses import replace
from functools import partial
from typing import Any

from rollproof import Check, Model, Refusal, Rulebook, validate
from rollproof.core.models import Json
from rollproof.receipts import log_verifier
from rollproof.receipts.claims import Claims, SealedClaims, SessionClaim, compute_receipt_id
from rollproof.receipts.log_verifier import ChainHead, CheckedEntry
from rollproof.receipts.replay import summarize_receipt
from rollproof.receipts.reports import VerificationError
from rollproof.sessions import management
from rollproof.sessions.calls import CalledAction
from rollproof.sessions.state import OWNER, OpenCall, Player, SessionState, SessionTurn
from rollproof_client import verification
from rollproof_client.alerts import AlertMonitor
from rollproof_client.api import ApiClient
from rollproof_client.errors import Forked, ProofError, Revoked, Unanswered
from rollproof_client.transport import DeliveryState, Steps
from rollproof_client.verification import Entry

PAGE_SIZE = 100
MAX_RECENT_ENTRIES = 1_000
"""A subscriber that lags further behind still detects a fork when it reaches these entries."""

_UNVERIFIED_SUMMARY_TEXT = "That the summary is true: it is the host's word."


def get_receipt_session_claim(receipt: verification.VerifiedReceipt) -> SessionClaim:
    """Return the session claim of `receipt`. Raises `VerificationError` if it has none."""
    return log_verifier.get_session_claim(receipt.claims)


def get_chain_head(receipt: verification.VerifiedReceipt) -> ChainHead:
    """Return the head of a hash chain that ends with `receipt`."""
    return ChainHead.from_receipt(receipt.token, receipt.claims)


def check_chain_continuity(head: ChainHead, receipt: verification.VerifiedReceipt) -> None:
    """Raise `Forked` unless `receipt` is the entry `head` or its successor.

    Raises `ProofError` if a successor's seed does not match the commitment.
    """
    sequence = get_receipt_session_claim(receipt).sequence
    if sequence == head.sequence:
        if compute_receipt_id(receipt.token) != head.id:
            detail = f"The server has returned two different entries {sequence}."
            raise Forked(Check.CHAIN, detail, receipt.token)
        return
    try:
        head.check_next_entry(receipt.claims)
    except VerificationError:
        detail = f"Entry {sequence} does not follow the verified entry {head.sequence}."
        raise Forked(Check.CHAIN, detail, receipt.token) from None
    with verification.translate_verification_errors(receipt.token):
        head.check_seed_matches_commitment(receipt.claims)


class VerifiedLog:
    """The session's state and recent entries, as `actor` sees them. It is thread-safe."""

    def __init__(self, actor: str, rulebook: Rulebook, public_key: str) -> None:
        self.alert_monitor = AlertMonitor(actor, public_key)
        self.initial_head = ChainHead()
        """The entry at which the client joined. The state up to it is unverified."""
        self.call_results: dict[int, Entry[Any]] = {}
        """The entry that ended each recent call, by the call's sequence."""
        self.actor, self._rulebook = actor, rulebook
        self._verifier = log_verifier.LogVerifier(rulebook, live=True)
        self._recent: dict[int, tuple[ChainHead, Entry[Any]]] = {}
        self._lock = threading.Lock()

    @property
    def state(self) -> SessionState:
        """The session's state after the last verified entry."""
        return self._verifier.projection.state

    @property
    def head(self) -> ChainHead:
        """The head of the verified hash chain."""
        return self._verifier.head

    def get_commitment(self, holder: str) -> str | None:
        """Return the current commitment for the seed key `holder`, or None."""
        return self._verifier.seed_commitments.commitments.get(holder)

    def get_call_id(self, sequence: int) -> str | None:
        """Return the id of the open call at `sequence`, or None."""
        return self._verifier.seed_commitments.call_ids.get(sequence)

    def get_later_entries(self, sequence: int) -> list[Entry[Any]]:
        """Return the cached entries after `sequence`."""
        with self._lock:
            return [
                entry
                for entry_sequence, (_, entry) in self._recent.items()
                if entry_sequence > sequence
            ]

    def load_snapshot(
        self, session: Json, last_receipt: verification.VerifiedReceipt, payload: Json
    ) -> None:
        """Start from the server's unverified `session` state. Later entries are verified.

        `last_receipt` and `payload` are the session's last entry. Raises `ProofError`.
        """
        with verification.translate_verification_errors(last_receipt.token):
            # Ignore the states of rule systems that are not installed here.
            parse_character = partial(self._rulebook.character.model_validate, extra="ignore")
            characters = {
                character["id"]: parse_character(character).as_output()
                for character in session["characters"]
            }
            players = [
                Player.model_validate(player, extra="ignore") for player in session["players"]
            ]
            signers, calls = session["signers"], session["calls"]
            state = SessionState(
                session["sequence"],
                session["closed"],
                characters,
                {player.name: player for player in players},
                rulebook=self._rulebook,
                keys={signer["name"]: tuple(signer["keys"]) for signer in signers},
                calls={
                    call["sequence"]: OpenCall(call["thrower"], call["key"], call["ask"])
                    for call in calls
                },
                turn=session["turn"]
                and SessionTurn.model_validate(session["turn"], extra="ignore"),
            )
            seeds = self._verifier.seed_commitments
            seeds.call_ids = {call["sequence"]: call["id"] for call in calls}
            commitments = (holder["commitment"] for holder in (*signers, *calls))
            seeds.commitments = dict(zip(state.seed_keys, commitments, strict=True))
            if get_receipt_session_claim(last_receipt).sequence != state.sequence:
                raise VerificationError(
                    Check.SEQUENCE,
                    f"The server returned a different entry than entry {state.sequence}.",
                )
            self._verifier.resume(state, get_chain_head(last_receipt))
            self._recent[state.sequence] = self.head, self._build_entry(last_receipt, payload)
            self.initial_head = self.head
            self.alert_monitor.check_keys(state)

    def restore_call_from_receipt(self, receipt: verification.VerifiedReceipt) -> None:
        """Replace a call of the snapshot with the one in its `receipt`, or raise `ProofError`."""
        with self._lock, verification.translate_verification_errors(receipt.token):
            sequence = get_receipt_session_claim(receipt).sequence
            call = _get_open_call(receipt.claims)
            if listed_call := self.state.calls.get(sequence):
                if not call or (call.thrower, call.key) != (listed_call.thrower, listed_call.key):
                    raise VerificationError(
                        Check.THROW, f"Entry {sequence} is not the call that the session lists."
                    )
                calls = {**self.state.calls, sequence: call}
                self._verifier.projection.state = replace(self.state, calls=calls)

    def get_recent_head(self, sequence: int) -> ChainHead | None:
        """Return the chain's head as of `sequence`, or None if that entry is not cached."""
        cached = self._recent.get(sequence)
        return cached[0] if cached else ChainHead() if sequence == -1 else None

    def apply_entry(self, receipt: verification.VerifiedReceipt, payload: Json) -> Entry[Any]:
        """Verify and return the entry with `receipt` and the JSON `payload`, or raise `ProofError`.

        The next entry advances the state. An earlier one only has to match the cached entries.
        """
        sequence = get_receipt_session_claim(receipt).sequence
        with self._lock, verification.translate_verification_errors(receipt.token):
            if sequence > self.head.sequence:
                return self._apply_next_entry(receipt, payload)
            if cached := self._recent.get(sequence):
                check_chain_continuity(cached[0], receipt)
                if cached[1].receipt == receipt.token:
                    return cached[1]
            if previous_head := self.get_recent_head(sequence - 1):
                check_chain_continuity(previous_head, receipt)
            return self._build_entry(receipt, payload)

    def _apply_next_entry(self, receipt: verification.VerifiedReceipt, payload: Json) -> Entry[Any]:
        token, claims, _, replay = receipt
        check_chain_continuity(self.head, receipt)
        if isinstance(claims, SealedClaims) and self.actor == OWNER:
            raise VerificationError(
                Check.DISCLOSURE, "The server returned a sealed entry to the owner."
            )
        before = self.state
        changes = self._verifier.apply_entry(
            token, claims, replay.outcome.as_output() if replay else None
        )
        summary = None if replay else CheckedEntry(claims, before, changes).summary
        entry = self._build_entry(receipt, payload, summary)
        self._recent[entry.sequence] = self.head, entry
        self._recent.pop(entry.sequence - MAX_RECENT_ENTRIES, None)
        self.call_results |= dict.fromkeys(before.calls.keys() - self.state.calls.keys(), entry)
        while len(self.call_results) > MAX_RECENT_ENTRIES:
            del self.call_results[next(iter(self.call_results))]
        self.alert_monitor.check_entry(claims, before, self.state, changes)
        return entry

    def _build_entry(
        self, receipt: verification.VerifiedReceipt, payload: Json, summary: str | None = None
    ) -> Entry[Any]:
        token, claims, report, replay = receipt
        not_proved, session_claim = report.not_proved, get_receipt_session_claim(receipt)
        if isinstance(claims, SealedClaims):
            result: Json = {"outcome": None, "rolls": (), "summary": claims.notice}
        elif replay:
            # The server's names are used only for characters that have since been removed.
            characters = [*payload.get("characters", ()), *self.state.characters.values()]
            names = {character["id"]: character["name"] for character in characters}
            result = vars(replay) | {
                "summary": summarize_receipt(claims, self._rulebook, names, replay)
            }
        else:
            outcome_model = management.get_session_operations(self._rulebook)[
                claims.operation
            ].outcome
            outcome: Model = validate(outcome_model, claims.outcome)
            result = {"outcome": outcome, "rolls": (), "summary": summary or payload["summary"]}
            not_proved += () if summary else (_UNVERIFIED_SUMMARY_TEXT,)
        return Entry(
            **result,
            operation="sealed" if isinstance(claims, SealedClaims) else claims.operation,
            request_id=claims.request_id,
            receipt=token,
            proved=report.proved,
            not_proved=not_proved,
            sequence=session_claim.sequence,
            actor=session_claim.actor,
            sealed=isinstance(claims, SealedClaims),
            call=_get_open_call(claims),
            answers=claims.throw.call if claims.throw else None,
        )


def _get_open_call(claims: Claims | SealedClaims) -> OpenCall | None:
    if isinstance(claims, SealedClaims):
        return OpenCall(**vars(claims.call), sealed=True) if claims.call else None
    if claims.operation != management.MAKE_CALL.name:
        return None
    return OpenCall(**vars(validate(CalledAction, claims.input)), sealed=bool(claims.seal))


class SessionReader:
    """Fetches the entries of `session_id` with `token`, and verifies them into `log`.

    Its methods raise `Refusal`, `Unanswered` or `ProofError`.
    """

    def __init__(self, api: ApiClient, session_id: str, token: str, actor: str) -> None:
        self.api, self.id, self.token = api, session_id, token
        self.log = VerifiedLog(actor, api.rulebook, api.signing_key.public_key)

    def post_operation(
        self,
        operation: str,
        body: Json,
        expected_sequence: int | None = None,
        delivery: DeliveryState | None = None,
        token: str = "",
    ) -> Steps[Any]:
        """Post `body` to `operation` in this session, and return the response's JSON.

        `expected_sequence` makes the write conditional, and `token` overrides the reader's.
        `delivery` is as for `Transport.send_with_retries`.
        """
        session_argument = {"id": self.id} | (
            {} if expected_sequence is None else {"expectedSequence": expected_sequence}
        )
        return self.api.transport.post_operation(
            operation, body | {"session": session_argument}, token or self.token, delivery
        )

    def verify_receipt(
        self, payload: Json, **expected: str | None
    ) -> Steps[verification.VerifiedReceipt]:
        """Verify and return the receipt in `payload`, with this session's id and `expected`."""
        return self.api.verify_receipt(payload, session_id=self.id, **expected)

    def fetch_page(self, after: int, first: int = PAGE_SIZE) -> Steps[Any]:
        """Return the unverified JSON of up to `first` entries after the sequence `after`."""
        body = {"id": self.id, "after": after, "first": first}
        return self.api.transport.post_operation("sessionEntries", body, self.token)

    def load_snapshot(self, session: Json) -> Steps[None]:
        """Fetch and verify the last entry of `session`, and start the log from there."""
        page = yield from self.fetch_page(session["sequence"] - 1, 1)
        with verification.translate_verification_errors():
            (entry_json,) = page
        self.log.load_snapshot(session, (yield from self.verify_receipt(entry_json)), entry_json)

    def fetch_last_sequence(self) -> Steps[int]:
        """Return the server's last sequence, or raise `Forked` if it is behind the client's."""
        verified_sequence = self.log.head.sequence
        session = yield from self.api.transport.post_operation(
            "session", {"id": self.id}, self.token
        )
        with verification.translate_verification_errors():
            last_sequence = int(session["sequence"])
        if last_sequence < verified_sequence:
            raise Forked(
                Check.HELD,
                f"The last entry is {last_sequence}, expected {verified_sequence} or later.",
            )
        return last_sequence

    def sync_log(self, through: int | None = None) -> Steps[list[Entry[Any]]]:
        """Fetch, apply and return the new entries, at least up to `through` or else to the end.

        The last verified entry is fetched again, to detect a fork.
        """
        if through is None:
            through = yield from self.fetch_last_sequence()
        entries: list[Entry[Any]] = []
        after = self.log.head.sequence - 1
        while after < through:
            page = yield from self.fetch_page(after)
            if not page:
                raise Forked(Check.HELD, f"The log no longer has entry {after + 1}.")
            for entry_json in page:
                receipt = yield from self.verify_receipt(entry_json)
                if get_receipt_session_claim(receipt).sequence != (after := after + 1):
                    raise ProofError(Check.SEQUENCE, f"Entry {after} is missing.", receipt.token)
                entries.append(self.log.apply_entry(receipt, entry_json))
        return entries[1:]

    def fetch_new_entries(self) -> Steps[None]:
        """Fetch and apply the new entries, in one request if they fit in a page."""
        page = yield from self.fetch_page(self.log.head.sequence)
        for entry_json in page:
            self.log.apply_entry((yield from self.verify_receipt(entry_json)), entry_json)
        if len(page) == PAGE_SIZE:
            yield from self.sync_log()

    def apply_response(
        self,
        response: Json,
        receipt: verification.VerifiedReceipt | None = None,
        delivery: DeliveryState | None = None,
    ) -> Steps[Entry[Any]]:
        """Apply and return the entry in `response`, after fetching any missing earlier entries.

        `receipt` is its receipt, if already verified. If the token is revoked meanwhile, `delivery`
        records that the request was executed.
        """
        receipt = receipt or (yield from self.verify_receipt(response))
        if (sequence := get_receipt_session_claim(receipt).sequence) > self.log.head.sequence + 1:
            try:
                yield from self.sync_log(sequence - 1)
            except Revoked:
                (delivery or DeliveryState()).may_have_executed = True
                raise
            except Refusal as refusal:
                # The action succeeded, so this error must not look like its rejection.
                raise Unanswered(
                    f"The entries before entry {sequence} could not be fetched. {refusal}"
                ) from refusal
        return self.log.apply_entry(receipt, response)
