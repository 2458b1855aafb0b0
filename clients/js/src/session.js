// One token's access to a session: its state, its actions and its subscription.

import { fingerprint } from "../verify/throwing.js";
import { addOwnerToken, deleteSession } from "./admin.js";
import { AlertMonitor } from "./alerts.js";
import { Blocked, Forked, hasErrorCode, isTransientError, NoAnswer, Revoked } from "./errors.js";
import { checkOptionNames, createOperationsClass } from "./operation-methods.js";
import { isRetryOf } from "./pending.js";
import { Queue } from "./queue.js";
import { VerifiedLog } from "./session-log.js";
import { SessionState } from "./session-state.js";
import { SessionWriter } from "./session-writer.js";
import { SessionSigner } from "./signing.js";
import { subscribeToEntries } from "./subscription.js";
import { getBackoffDelay, sleep } from "./transport.js";

/** @import { Alert, CallOptions, Entry, Json, Pending, Sealable } from "../results.js" */
/** @import { CallingOptions, SessionActionOptions, Settled, Status } from "../results.js" */
/** @import { Session as Snapshot, SessionCalls } from "../schema.js" */
/** @import { SessionThrower, SessionTokens } from "../schema.js" */
/** @import { PendingRequestStore } from "./pending.js" */
/** @import { Transport } from "./transport.js" */
/** @import { ResponseVerifier } from "./verification.js" */
/** @import { ThrowingKey } from "../verify/throwing.js" */

/**
 * @typedef {object} ClientContext What a client shares with its sessions.
 * @property {Transport} transport
 * @property {ResponseVerifier} verifier
 * @property {PendingRequestStore} pendingStore
 * @property {() => Promise<ThrowingKey>} getSigningKey
 * @property {boolean} isKeyShared Whether other processes may sign with the same key.
 */

/**
 * @typedef {object} JoinOptions
 * @property {number} [after] The last sequence that you have, or -1 for the whole log. By default,
 *   a joined session starts at the end of the log.
 * @property {(entry: Entry, session: Session) => void} [onEntry] Receives each entry once and in
 *   order, after the session's characters are updated.
 * @property {(status: Status, session: Session) => void} [onStatus] Receives each new `status`.
 * @property {(settled: Settled, session: Session) => void} [onSettled] Receives the result or error
 *   of each pending request that is resent.
 * @property {(alert: Alert, session: Session) => void} [onAlert] Receives each alert, to show to
 *   the player. By default, an alert is a console warning.
 */

const FINAL_STATUSES = ["closed", "revoked", "deleted", "forked"];
const POLL_INTERVAL_MILLISECONDS = 500;

/** @type {new () => SessionCalls} */
const SessionOperations = createOperationsClass({
  action: (session, ...args) => session.act(...args),
  bookkeeping: (session, ...args) => session.act(...args),
  odds: (session, ...args) => session.odds(...args),
});

/**
 * A session, as returned by a client's `openSession` and `joinSession`.
 *
 * Its requests fail with the same errors as a client's, and also with `Revoked` or `Forked`.
 */
export class Session extends SessionOperations {
  /** @type {string | null} */
  name = null;
  /** @type {string | null} Set if this client opened the session or rotated that token. */
  viewerToken = null;
  /** @type {Status} */
  status = "idle";
  /** Entry 0, whose `claims.input` has the session's `seed` and `allowFaces`. */
  opening = /** @type {Entry} */ ({});
  /** The fingerprint of this client's public key, as a verification report shows it. */
  fingerprint = "";

  #context;
  #options;
  #log;
  #writer;
  #state = /** @type {SessionState} */ ({});
  #alertMonitor = /** @type {AlertMonitor} */ ({});
  #signer = /** @type {SessionSigner} */ ({});
  #writeQueue = new Queue();
  /** @type {Error | undefined} The fork or revocation that makes the session unusable. */
  #fatalError;
  /** @type {{controller: AbortController, finalStatus: Promise<Status>} | undefined} */
  #subscription;

  /**
   * @param {ClientContext} context
   * @param {string} id
   * @param {string} token
   * @param {JoinOptions} options
   */
  constructor(context, id, token, options) {
    super();
    this.id = id;
    /** Save it to join again. It is the owner's only credential. */
    this.token = token;
    this.#context = context;
    this.#options = options;
    this.#log = new VerifiedLog(id, context.verifier, (after, first, signal) =>
      this.#callOperation("sessionEntries", { id, after, first }, { signal }),
    );
    this.#writer = new SessionWriter(context, this.#log, this);
  }

  /**
   * Return a session that is up to date with `snapshot`, and has resent its pending requests.
   *
   * @param {ClientContext} context
   * @param {Snapshot} snapshot The result of the `session` query.
   * @param {string} token
   * @param {JoinOptions} options
   * @param {Entry["receipt"]} [openingReceipt] The receipt that `openSession` returned.
   */
  static async join(context, snapshot, token, options, openingReceipt) {
    const session = new Session(context, snapshot.id, token, options);
    const log = session.#log;
    const { after = openingReceipt ? -1 : snapshot.sequence } = options;
    const [openingEntry, startEntry] = await Promise.all([
      log.fetchEntry(0),
      after > 0 ? log.fetchEntry(after) : null,
    ]);
    if (openingReceipt && openingReceipt.id !== openingEntry.receipt.id) {
      throw new Forked(0, openingEntry.receipt.token);
    }

    // A client that reads the whole log need not trust the snapshot's characters.
    const state = new SessionState(snapshot, openingEntry, after < 0);
    session.name = openingEntry.claims.input?.name ?? null;
    session.opening = openingEntry;
    session.#state = state;
    log.stateFields = state.stateFields;
    const key = await context.getSigningKey();
    const alertMonitor = new AlertMonitor(state, key.publicKey, (alert, isNew) =>
      session.#reportAlert(alert, isNew),
    );
    session.#alertMonitor = alertMonitor;
    session.#signer = new SessionSigner({ key, state, log, alertMonitor, writer: session.#writer });
    session.fingerprint = await fingerprint(key.publicKey);
    log.beforeAppend = async (entry) => {
      await state.applyEntry(entry);
      if (entry.sequence > snapshot.sequence) await alertMonitor.checkEntry(entry);
    };
    log.afterAppend = (entry) => session.#handleNewEntry(entry);

    if (after >= 0) {
      await state.applyEntry(startEntry ?? openingEntry);
      log.setHead(startEntry ?? openingEntry);
    }
    if (startEntry?.operation === "closeSession") session.#setStatus("closed");
    if (after < snapshot.sequence) await log.fetchNewEntries({ minSequence: snapshot.sequence });
    await alertMonitor.checkKeys(session.sequence, false);
    await session.settle();
    return session;
  }

  /** The characters by id, in the order in which they were added. */
  get characters() {
    return this.#state.characters;
  }

  /** The players by name. */
  get players() {
    return this.#state.players;
  }

  /** This token's actor and permissions. */
  get me() {
    return this.#state.me;
  }

  /** The open calls by sequence. */
  get calls() {
    return this.#state.calls;
  }

  /** The turn order and the active character, or null. */
  get turn() {
    return this.#state.turn;
  }

  /** The registered public keys by actor. */
  get keys() {
    return this.#state.keys;
  }

  /** This client's public key. */
  get publicKey() {
    return this.#signer.publicKey;
  }

  /** The most recent alerts, to show to the player. */
  get alerts() {
    return this.#alertMonitor.alerts;
  }

  /** The sequence of the last entry that this client applied. */
  get sequence() {
    return this.#log.head.sequence;
  }

  /**
   * Run the mutation named `operation` on `input`, and return the verified result. It may be a
   * plug-in's action. Requests are sent one at a time, in the order of the calls.
   *
   * @param {string} operation
   * @param {Json} [input]
   * @param {SessionActionOptions & Partial<CallingOptions>} [options]
   * @returns {Promise<Sealable>}
   */
  async act(operation, input = {}, options = {}) {
    checkOptionNames(options, "dice", "secret", "call", "expectedSequence", "requestId");
    const { pendingStore } = this.#context;
    const { expectedSequence, ...otherOptions } = options;
    if (operation === "rotateToken") input = addOwnerToken(input);
    const session = { id: this.id, expectedSequence };
    const request = pendingStore.buildRequest(operation, { input, ...otherOptions, session });
    return this.#writeQueue.run(async () => {
      if (this.#fatalError) throw this.#fatalError;
      const settlements = await this.#resendPending();
      const original = settlements.find(({ action }) => isRetryOf(request, action));
      if (original?.error) throw original.error;
      if (original) return original.result;
      const stillPending = settlements.find(({ error }) => error instanceof NoAnswer);
      if (stillPending) {
        const message = "An earlier request is still pending, so this one was not sent.";
        throw new NoAnswer(message, { cause: stillPending.error });
      }
      if (this.#writer.needsSignature(request)) {
        await this.#runWithErrorHandling(() => this.#prepareToSign(request));
      }
      return pendingStore.trackRequest(request, () => this.#sendRequest(request));
    });
  }

  /**
   * Register this client's key, or fetch the current commitment, before `request` is signed.
   *
   * @param {Pending} request
   */
  async #prepareToSign({ args: { session }, hasCallerId }) {
    if (!this.#signer.isRegistered) {
      // A retry must get its stored entry. So it is sent unsigned where registering a key would
      // change its expectedSequence, or would fail because the log is closed or full.
      if (hasCallerId && session.expectedSequence != null) return;
      await this.#signer.registerKey(session.expectedSequence).catch((error) => {
        if (!hasCallerId || !hasErrorCode(error, "SESSION_CLOSED", "LIMIT_EXCEEDED")) throw error;
      });
      if (session.expectedSequence != null) session.expectedSequence++;
    } else if (
      this.status === "idle" &&
      (this.#context.isKeyShared || this.#state.actorKeys.length > 1)
    ) {
      // Another device may have used the seed.
      await this.#log.fetchNewEntries({ minSequence: this.sequence });
    }
  }

  /** @param {Pending} request */
  #sendRequest(request) {
    return this.#runWithErrorHandling(() => this.#writer.sendRequest(request, this.#signer));
  }

  /**
   * Throw a call that has `ask`, and return the entry that resolves it. `follow` and `refresh`
   * throw the other calls automatically.
   *
   * @param {number} call The call's sequence.
   * @throws {import("./errors.js").Refusal} If the call is not open, or is for another key.
   */
  throwDice(call) {
    return this.#runWithErrorHandling(() => this.#signer.throwCall(call));
  }

  /**
   * Wait for the entry that ends a call by throwing, rejecting or cancelling it.
   *
   * @param {number} call The call's sequence.
   * @param {{signal?: AbortSignal}} [options]
   * @returns {Promise<Entry>}
   * @throws {import("./errors.js").Refusal} If `call` is neither open nor recently ended.
   */
  async waitFor(call, { signal } = {}) {
    const hasEnded = () => this.#state.callResults.has(call);
    for (;;) {
      if (this.status !== "live" && !hasEnded()) {
        await this.#runWithErrorHandling(() => this.#log.fetchNewEntries());
      }
      const resultEntry = this.#state.callResults.get(call);
      if (resultEntry) return resultEntry;
      if (call <= this.sequence || this.status !== "live") this.#state.getOpenCall(call);
      signal?.throwIfAborted();
      await this.#log.waitUntil(hasEnded, POLL_INTERVAL_MILLISECONDS);
    }
  }

  /**
   * Return the connected players, each with a key that can throw a call.
   *
   * @returns {Promise<SessionThrower[]>}
   */
  throwers() {
    return this.#runQuery("sessionThrowers", { id: this.id });
  }

  /**
   * Run the odds query named `operation` on `input` and the session's state. It may be a plug-in's.
   *
   * @param {string} operation
   * @param {Json} input
   * @param {CallOptions} [options]
   */
  odds(operation, input, options) {
    return this.#runQuery(operation, { input, session: { id: this.id } }, options);
  }

  /** Return this actor's pending requests in this session, oldest first. */
  async pending() {
    const requests = await this.#context.pendingStore.listRequests();
    return requests.filter(
      (request) => request.args.session?.id === this.id && request.place?.actor === this.me.name,
    );
  }

  /**
   * Resend the pending requests, and return each result or error. This also runs on joining, before
   * each action, and when the subscription reconnects.
   */
  settle() {
    return this.#writeQueue.run(() => this.#resendPending());
  }

  async #resendPending() {
    /** @type {Settled[]} */
    const settlements = [];
    for (const request of await this.pending()) {
      const resend = () => this.#sendRequest(request);
      const settlement = await this.#context.pendingStore.settleRequest(request, resend);
      settlements.push(settlement);
      if (settlement.error instanceof NoAnswer) break;
      notifyListener(this.#options.onSettled, settlement, this);
    }
    return settlements;
  }

  /** Apply new entries, and throw the calls without `ask`. It is unnecessary during `follow`. */
  refresh() {
    return this.#runWithErrorHandling(async () => {
      await this.#log.fetchNewEntries();
      for (const call of this.#signer.automaticCalls) await this.#signer.throwAutomaticCall(call);
    });
  }

  /**
   * Return up to `first` verified entries after sequence `after`, without changing the session's
   * state. Use it to read an entry again once it is revealed.
   *
   * @param {{after?: number, first?: number}} [range]
   */
  entries({ after = -1, first = Infinity } = {}) {
    return this.#runWithErrorHandling(() => this.#log.fetchEntries(after, first));
  }

  /**
   * Return the viewer's and players' tokens. This requires the owner token, and adds no entry.
   *
   * @returns {Promise<SessionTokens>}
   */
  tokens() {
    return this.#runQuery("sessionTokens", { id: this.id });
  }

  /** Return the log as text, with one receipt per line. */
  exportLog() {
    const path = `/v1/sessions/${encodeURIComponent(this.id)}/log`;
    return this.#runWithErrorHandling(() =>
      this.#context.transport.send(path, {}, String, { token: this.token }),
    );
  }

  /** Return the verification report of the whole log, which must include the last applied entry. */
  async verifyLog() {
    const holds = [this.#log.head.id ?? ""];
    const myKeys = this.#signer.isRegistered ? [this.publicKey] : [];
    const expected = { sessionId: this.id, holds, myKeys };
    return this.#context.verifier.verifyLog(await this.exportLog(), expected);
  }

  /** Delete the session and its log. */
  deleteSession() {
    return this.#writeQueue.run(async () => {
      await deleteSession(this.#context.transport, this.id, { token: this.token });
      this.#setStatus("deleted");
    });
  }

  /**
   * Subscribe to new entries, reconnecting as necessary, until the session closes or `leave` is
   * called. The promise rejects with `Revoked`, `Forked` or another non-retryable error.
   *
   * @returns {Promise<Status>} The status when the subscription ends.
   */
  follow() {
    if (this.#subscription) return this.#subscription.finalStatus;
    const controller = new AbortController();
    const finalStatus = this.#runSubscription(controller.signal).finally(() => {
      if (this.#subscription?.controller === controller) this.leave();
    });
    this.#subscription = { controller, finalStatus };
    return finalStatus;
  }

  /** End the subscription that `follow` started. */
  leave() {
    this.#subscription?.controller.abort();
    this.#subscription = undefined;
    this.#setStatus("idle");
  }

  get #hasFinalStatus() {
    return FINAL_STATUSES.includes(this.status);
  }

  /** @param {AbortSignal} signal */
  async #runSubscription(signal) {
    const { transport } = this.#context;
    for (let failureCount = 1; !signal.aborted && !this.#hasFinalStatus; failureCount++) {
      try {
        await this.#runWithErrorHandling(async () => {
          // Detect a truncated log first: a subscription past its end would wait indefinitely.
          await this.#log.fetchNewEntries({ signal, minSequence: this.sequence });
          const publicKey = await this.#registerThrowingKey();
          // Request the last applied entry again, so that an event confirms the connection at once.
          const variables = { id: this.id, after: this.sequence - 1, publicKey };
          for await (const entry of subscribeToEntries(transport, variables, this.token, signal)) {
            if (signal.aborted) return;
            if (this.status !== "live") this.#handleConnected();
            await this.#log.applyNextEntry(entry);
            failureCount = 1;
          }
        }, true);
      } catch (error) {
        if (error instanceof NoAnswer && error.cause instanceof Blocked) throw error.cause;
        if (!isTransientError(error) && !signal.aborted) throw error;
      }
      if (signal.aborted || this.#hasFinalStatus) break;
      this.#setStatus("reconnecting");
      await sleep(getBackoffDelay(failureCount), signal);
    }
    if (this.#fatalError) throw this.#fatalError;
    return this.status;
  }

  /** Register and return the public key, if this actor can receive calls. */
  async #registerThrowingKey() {
    const canReceiveCalls = this.me.role === "PLAYER" && this.#log.head.commitment;
    if (!canReceiveCalls || !this.#context.verifier.isEnabled || this.#hasFinalStatus) return;
    await this.#signer.registerKey().catch((error) => {
      // A full or closed log still accepts a subscription.
      if (!hasErrorCode(error, "LIMIT_EXCEEDED", "SESSION_CLOSED")) throw error;
    });
    return this.#signer.isRegistered ? this.publicKey : undefined;
  }

  #throwAutomaticCalls() {
    if (this.status !== "live") return;
    const signal = this.#subscription?.controller.signal;
    for (const sequence of this.#signer.automaticCalls) {
      const throwCall = () => this.#signer.throwAutomaticCall(sequence, signal);
      this.#runWithErrorHandling(throwCall).catch(({ message }) => {
        if (this.#fatalError) return;
        this.#alertMonitor.addAlert({ code: "THROW_REFUSED", message, sequence });
      });
    }
  }

  /**
   * @param {Alert} alert
   * @param {boolean} isNew False for a key that predates joining, often from an earlier run.
   */
  #reportAlert(alert, isNew) {
    if (this.#options.onAlert) notifyListener(this.#options.onAlert, alert, this);
    else if (isNew) console.warn(`Rollproof: ${alert.message}`);
  }

  #handleConnected() {
    this.#setStatus("live");
    this.#throwAutomaticCalls();
    this.settle().catch(throwUncaught);
  }

  /**
   * Return the result of `task`. If it detects a fork, a revocation or a closed session, update
   * `status` and throw. If the token was rotated meanwhile, run it again.
   *
   * @template T
   * @param {() => Promise<T>} task
   * @param {boolean} isSubscription Whether `task` reads the subscription, which this client's own
   *   deletion or token rotation can end before the response to that request arrives.
   * @returns {Promise<T>}
   */
  async #runWithErrorHandling(task, isSubscription = false) {
    const token = this.token;
    try {
      return await task();
    } catch (error) {
      if (hasErrorCode(error, "SESSION_NOT_FOUND")) {
        if (isSubscription) await this.settle();
        if (token !== this.token) return this.#runWithErrorHandling(task, isSubscription);
        if (this.status !== "deleted") throw this.#setFatalError("revoked", new Revoked());
        throw isSubscription ? new NoAnswer("The session was deleted.") : error;
      }
      // Fetch the closing entry to update `status`. If that fails, throw the original error.
      if (hasErrorCode(error, "SESSION_CLOSED")) await this.#log.fetchNewEntries().catch(() => {});
      if (hasErrorCode(error, "LOG_FORKED")) {
        throw this.#setFatalError("forked", new Forked(this.sequence));
      }
      throw error instanceof Forked ? this.#setFatalError("forked", error) : error;
    }
  }

  /**
   * Set a final `status`, and return the first fatal error.
   *
   * @param {Status} status
   * @param {Error} error
   */
  #setFatalError(status, error) {
    this.#fatalError ??= error;
    this.#setStatus(status);
    return this.#fatalError;
  }

  /**
   * Change `status` unless it is final. Only "closed" can change, to another final status.
   *
   * @param {Status} status
   */
  #setStatus(status) {
    const isFinal = FINAL_STATUSES.includes(status);
    const canChange = !this.#hasFinalStatus || (isFinal && this.status === "closed");
    if (!canChange || status === this.status) return;
    this.status = status;
    if (isFinal) this.#subscription?.controller.abort();
    notifyListener(this.#options.onStatus, status, this);
  }

  /** @param {Entry} entry */
  #handleNewEntry(entry) {
    notifyListener(this.#options.onEntry, entry, this);
    if (entry.operation === "closeSession") this.#setStatus("closed");
    this.#throwAutomaticCalls();
  }

  /**
   * @param {string} operation
   * @param {Json} args
   * @param {CallOptions} [options]
   */
  #runQuery(operation, args, options) {
    return this.#runWithErrorHandling(() => this.#callOperation(operation, args, options));
  }

  /**
   * @param {string} operation
   * @param {Json} args
   * @param {CallOptions} [options]
   */
  #callOperation(operation, args, options) {
    return this.#context.transport.call(operation, args, { ...options, token: this.token });
  }
}

/**
 * Call the application's `listener`. An error in it is rethrown as uncaught, so that it does not
 * interrupt the processing of entries.
 *
 * @template T
 * @param {((value: T, session: Session) => void) | undefined} listener
 * @param {T} value
 * @param {Session} session
 */
function notifyListener(listener, value, session) {
  try {
    listener?.(value, session);
  } catch (error) {
    throwUncaught(error);
  }
}

/**
 * Throw `error` as an uncaught exception, as `EventTarget` does for a listener's error.
 *
 * @param {unknown} error
 */
function throwUncaught(error) {
  queueMicrotask(() => {
    throw error;
  });
}
