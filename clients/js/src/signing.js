// Uses this client's signing key in a session: registers it, signs actions and throws calls.

import { Forked, hasErrorCode, isTransientError, NoAnswer, ProofError, Refusal } from "./errors.js";
import { randomId } from "./ids.js";
import { getBackoffDelay, sleep } from "./transport.js";

/** @import { Entry, Pending } from "../results.js" */
/** @import { ThrowingKey } from "../verify/throwing.js" */
/** @import { AlertMonitor } from "./alerts.js" */
/** @import { VerifiedLog } from "./session-log.js" */
/** @import { SessionState } from "./session-state.js" */
/** @import { SessionWriter } from "./session-writer.js" */

const MAX_KEYS_PER_ACTOR = 5;
const MAX_RETAINED_COUNTS = 1_000;

/** Signs for one actor in one session. */
export class SessionSigner {
  #key;
  #state;
  #log;
  #alertMonitor;
  #writer;
  /** @type {Promise<void> | undefined} */
  #pendingRegistration;
  /** @type {Map<number, Promise<Entry>>} The throws in flight, by the call's sequence. */
  #pendingThrows = new Map();
  /** The ids of the signed requests that the server rejected under one commitment. */
  #rejections = { commitment: "", requestIds: /** @type {Set<string>} */ (new Set()) };
  /** @type {Map<string, number>} Each nonzero `turnedAway` by request id, to report on a retry. */
  #rejectionCounts = new Map();

  /**
   * @param {object} dependencies
   * @param {ThrowingKey} dependencies.key
   * @param {SessionState} dependencies.state
   * @param {VerifiedLog} dependencies.log
   * @param {AlertMonitor} dependencies.alertMonitor
   * @param {SessionWriter} dependencies.writer
   */
  constructor({ key, state, log, alertMonitor, writer }) {
    this.#key = key;
    this.#state = state;
    this.#log = log;
    this.#alertMonitor = alertMonitor;
    this.#writer = writer;
  }

  get publicKey() {
    return this.#key.publicKey;
  }

  /** Whether the session has this client's public key for the actor. */
  get isRegistered() {
    return this.#state.actorKeys.includes(this.publicKey);
  }

  /** The sequences of the open calls for this key that need no confirmation (no `ask`). */
  get automaticCalls() {
    return [...this.#state.calls.values()]
      .filter((call) => this.#canThrow(call) && !call.ask)
      .map(({ sequence }) => sequence);
  }

  /** @param {{thrower: string, key: string}} call */
  #canThrow({ thrower, key }) {
    return thrower === this.#state.me.name && key === this.publicKey;
  }

  /**
   * Register the public key if necessary. At the limit, replace the least recently used key.
   * Concurrent calls share one request.
   *
   * @param {number} [expectedSequence] Makes the write conditional.
   * @throws {ProofError} If the server registers a different key.
   */
  registerKey(expectedSequence) {
    this.#pendingRegistration ??= this.#sendRegistration(expectedSequence).finally(() => {
      this.#pendingRegistration = undefined;
    });
    return this.#pendingRegistration;
  }

  /** @param {number} [expectedSequence] */
  async #sendRegistration(expectedSequence) {
    while (!this.isRegistered) {
      const keys = this.#state.actorKeys;
      const replaces = keys.length < MAX_KEYS_PER_ACTOR ? null : keys[0];
      const args = { input: { publicKey: this.publicKey, replaces }, requestId: randomId() };
      try {
        const { receipt } = await this.#writer.writeEntry("registerKey", args, expectedSequence);
        if (this.isRegistered) return;
        throw new ProofError("THROW", "The server registered a different key.", receipt.token);
      } catch (error) {
        if (!hasErrorCode(error, "INVALID_INPUT", "LIMIT_EXCEEDED")) throw error;
        await this.#log.fetchNewEntries(); // Another process may have registered a key first.
        if (`${this.#state.actorKeys}` === `${keys}`) throw error;
      }
    }
  }

  /**
   * Set `request.signed` and `request.args.signature`, registering the key first if necessary.
   *
   * @param {Pending} request
   */
  async signRequest(request) {
    await this.registerKey();
    const [{ args }, { rejectedRequest }] = [request, this.#alertMonitor];
    const commitment = /** @type {string} */ (this.#state.me.commitment);
    if (rejectedRequest?.commitment !== commitment) {
      this.#alertMonitor.rejectedRequest = null;
    } else if (!request.hasCallerId) {
      // The same id yields the same dice, so the server gains nothing by a rejection.
      args.requestId = rejectedRequest.requestId;
      this.#alertMonitor.rejectedRequest = null;
    }
    // Each other id that the server rejected has shown it another outcome of the same seed.
    const rejectedIds = this.#getRejectedIds(commitment);
    const rejectedCount = rejectedIds.size - Number(rejectedIds.has(args.requestId));
    request.signed = { commitment, key: this.publicKey, rejectedCount };
    request.turnedAway ??= this.#rejectionCounts.get(args.requestId);
    args.signature = this.#key.sign(commitment, args.requestId);
  }

  /**
   * Return the mutable set of ids that were rejected under `commitment`, and discard any older set.
   *
   * @param {string} commitment The actor's current commitment.
   */
  #getRejectedIds(commitment) {
    if (this.#rejections.commitment !== commitment) {
      this.#rejections = { commitment, requestIds: new Set() };
    }
    return this.#rejections.requestIds;
  }

  /**
   * Retain `turnedAway` for `requestId`, so that a retry under that id reports it again.
   *
   * @param {string} requestId
   * @param {number} turnedAway
   */
  saveRejectionCount(requestId, turnedAway) {
    const counts = this.#rejectionCounts;
    if (turnedAway) counts.set(requestId, turnedAway);
    if (counts.size > MAX_RETAINED_COUNTS) counts.delete([...counts.keys()][0]);
  }

  /**
   * Record that the server rejected the signed `request` with `error`.
   *
   * @param {Pending} request
   * @param {Refusal} error
   * @returns {Promise<boolean>} Whether to sign again, because the seed or key has changed.
   * @throws {ProofError} If the server rejected a valid signature.
   */
  async handleRejection({ signed, hasCallerId, args: { requestId } }, { code }) {
    const { commitment = "", key = "" } = signed ?? {};
    const state = this.#state;
    if (commitment === state.me.commitment) this.#getRejectedIds(commitment).add(requestId);
    if (code === "BAD_SIGNATURE") {
      await this.#log.fetchNewEntries();
      if (state.me.commitment !== commitment || !state.actorKeys.includes(key)) return true;
    }
    if (!hasCallerId) this.#alertMonitor.rejectedRequest = { commitment, requestId };
    if (code === "REQUEST_ID_REUSED") await this.#log.fetchNewEntries();
    if (code === "BAD_SIGNATURE") {
      throw new ProofError("THROW", "The server rejected a valid signature.");
    }
    return false;
  }

  /**
   * Throw the call at `sequence`, retrying transient errors while it is in `automaticCalls`.
   *
   * @param {number} sequence
   * @param {AbortSignal} [signal] Ends the retries. Without it, there is only one attempt.
   */
  async throwAutomaticCall(sequence, signal) {
    if (this.#pendingThrows.has(sequence)) return;
    for (let attempt = 1; this.automaticCalls.includes(sequence) && !signal?.aborted; attempt++) {
      try {
        await this.throwCall(sequence);
        return;
      } catch (error) {
        const isTransient = isTransientError(error);
        // The log or an alert has already reported such a rejection.
        const isReported = error instanceof Refusal && !hasErrorCode(error, "SESSION_NOT_FOUND");
        if (isReported && !isTransient) return;
        if (!isTransient || !signal) throw error;
      }
      await sleep(getBackoffDelay(attempt), signal);
    }
  }

  /**
   * Throw the call at `sequence`, and return the entry that resolves it. Concurrent calls share one
   * request.
   *
   * @param {number} sequence
   * @throws {Refusal} If the call is not open, or is for another key.
   */
  throwCall(sequence) {
    const pendingThrow =
      this.#pendingThrows.get(sequence) ??
      this.#sendThrow(sequence).finally(() => this.#pendingThrows.delete(sequence));
    this.#pendingThrows.set(sequence, pendingThrow);
    return pendingThrow;
  }

  /**
   * @param {number} sequence
   * @returns {Promise<Entry>}
   */
  async #sendThrow(sequence) {
    const [state, alertMonitor] = [this.#state, this.#alertMonitor];
    if (sequence > this.#log.head.sequence) await this.#log.fetchNewEntries();
    const resultEntry = state.callResults.get(sequence);
    if (resultEntry?.answers === sequence) return resultEntry;
    if (sequence <= state.snapshotSequence && state.calls.has(sequence)) {
      await this.#verifyEarlierCall(sequence);
    }
    const call = state.getOpenCall(sequence);
    if (!this.#canThrow(call)) {
      const message = "This call is for another key. Throw it on the device that has that key.";
      throw new Refusal([{ code: "FORBIDDEN", message, field: ["input", "call"], needs: null }]);
    }
    const args = { input: { call: sequence }, signature: this.#key.sign(call.commitment, call.id) };
    alertMonitor.thrownCalls.add(sequence);
    try {
      const entry = await this.#writer.writeEntry("throwDice", args);
      if (entry.answers === sequence) return entry;
      const message = `The receipt does not resolve call ${sequence}.`;
      throw new ProofError("THROW", message, entry.receipt.token);
    } catch (error) {
      // The subscription may have delivered the entry whose response was lost.
      const deliveredEntry = state.callResults.get(sequence);
      if (error instanceof NoAnswer && deliveredEntry?.answers === sequence) return deliveredEntry;
      if (hasErrorCode(error, "SESSION_NOT_FOUND")) {
        const message = `You threw the call in entry ${sequence}, and were then shut out.`;
        alertMonitor.addAlert({ code: "CALL_DROPPED", message, sequence });
      } else if (error instanceof Refusal) {
        await this.#log.fetchNewEntries();
        const currentCall = state.calls.get(sequence);
        if (!currentCall) throw error;
        if (currentCall.commitment !== call.commitment) return this.#sendThrow(sequence);
        const message = `The host has refused your throw for entry ${sequence}. ${error.message}`;
        alertMonitor.addAlert({ code: "THROW_REFUSED", message, sequence });
      }
      throw error;
    }
  }

  /**
   * Check that a call from the snapshot is in the verified hash chain. Otherwise the server could
   * obtain throws for several versions of the call.
   *
   * @param {number} sequence
   */
  async #verifyEarlierCall(sequence) {
    const { head } = this.#log;
    const entries = await this.#log.fetchEntries(sequence - 1, head.sequence - sequence + 1);
    if (entries.at(-1)?.receipt.id !== head.id) throw new Forked(head.sequence);
    this.#state.restoreCall(entries[0]);
  }
}
