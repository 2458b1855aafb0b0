// Sends a session's write requests, signs those that roll dice, and applies the resulting entries.

import { isAction, seats } from "./claims.js";
import { ProofError, Refusal, RollproofError } from "./errors.js";

/** @import { Entry, Json, Pending, Sealable } from "../results.js" */
/** @import { VerifiedLog } from "./session-log.js" */
/** @import { ClientContext, Session } from "./session.js" */
/** @import { SessionSigner } from "./signing.js" */

const MAX_SIGNING_ATTEMPTS = 100;
const SUBSCRIPTION_WAIT_MILLISECONDS = 500;

/** Appends entries to one session's log, each exactly once. */
export class SessionWriter {
  #context;
  #log;
  #session;

  /**
   * @param {ClientContext} context
   * @param {VerifiedLog} log
   * @param {Session} session
   */
  constructor(context, log, session) {
    this.#context = context;
    this.#log = log;
    this.#session = session;
  }

  /**
   * Send `request`, apply its entry, and return the verified result.
   *
   * If another device of this actor has used the seed, the request is signed again. The server has
   * then seen the first attempt's dice, so the result counts that attempt in `turnedAway`.
   *
   * @param {Pending} request
   * @param {SessionSigner} signer
   */
  async sendRequest(request, signer) {
    const { transport, verifier } = this.#context;
    let resent = Boolean(request.place);
    if (!resent) await this.#prepareRequest(request, signer);
    for (let attempt = 1; ; attempt++) {
      const options = { token: this.#session.token, resent };
      try {
        const response = await transport.call(request.operation, request.args, options);
        const result = await verifier.verifyResponse(request, response, this.#log.stateFields);
        if (request.hasCallerId)
          signer.saveRejectionCount(request.args.requestId, result.turnedAway);
        await this.#applyResult(request, result);
        return result;
      } catch (error) {
        const isRejected = request.signed && error instanceof Refusal;
        const shouldRetry = isRejected && (await signer.handleRejection(request, error));
        if (!shouldRetry || attempt === MAX_SIGNING_ATTEMPTS) throw error;
      }
      request.turnedAway = (request.turnedAway ?? 0) + (request.signed?.rejectedCount ?? 0) + 1;
      await this.#prepareRequest(request, signer);
      resent = false;
    }
  }

  /**
   * Send `operation` without storing it as pending, and return its entry. This suits key
   * registrations and throws, since the log shows whether they executed.
   *
   * @param {string} operation
   * @param {Json} args
   * @param {number} [expectedSequence]
   * @returns {Promise<Entry>}
   */
  async writeEntry(operation, args, expectedSequence) {
    const { transport, verifier } = this.#context;
    const { id, token } = this.#session;
    const body = { ...args, session: { id, expectedSequence } };
    const response = await transport.call(operation, body, { token });
    const proof = await verifier.verifyReceipt(response?.receipt, { sessionId: id });
    const entry = this.#log.buildEntry(response, proof);
    if (!(await this.#log.applyEntry(response))) await this.#syncLogTo(entry.sequence);
    return entry;
  }

  /**
   * Return true if the dice of `request` should derive from a committed seed and a signature.
   *
   * @param {Pending} request
   */
  needsSignature({ operation, args }) {
    const hasCommitment = this.#context.verifier.isEnabled && Boolean(this.#log.head.commitment);
    return hasCommitment && isAction(operation) && !args.dice && !args.call;
  }

  /**
   * Sign `request` if necessary, record what verifying its response will need, and store it.
   *
   * @param {Pending} request
   * @param {SessionSigner} signer
   */
  async #prepareRequest(request, signer) {
    const { args } = request;
    args.requestId ??= request.key;
    const maySign = signer.isRegistered || !request.hasCallerId || request.signed;
    if (maySign && this.needsSignature(request)) await signer.signRequest(request);
    const { me, characters, opening } = this.#session;
    request.isUnseeded = opening.claims.input?.seed == null;
    request.place = { actor: me.name };
    request.hides = [...seats(args.input)].some(([slot]) => characters.get(slot.character)?.hidden);
    if (args.input.ownerToken) request.replaces = this.#session.token;
    await this.#context.pendingStore.saveRequest(request);
  }

  /**
   * @param {Pending} request
   * @param {Sealable & Json} result
   */
  async #applyResult({ args, operation, signed }, result) {
    const entry = this.#log.buildEntry(result, result);
    if (operation === "rotateToken") {
      this.#session.token = args.input.ownerToken ?? this.#session.token;
      this.#session.viewerToken = result.viewerToken;
    }
    if (await this.#log.applyEntry(result, signed && entry)) return;
    // The request succeeded, even if the earlier entries cannot be fetched at present.
    await this.#syncLogTo(entry.sequence).catch((error) => {
      if (error instanceof ProofError || !(error instanceof RollproofError)) throw error;
    });
    await this.#log.applyEntry(result, entry); // Throws if the log has another receipt there.
  }

  /**
   * Apply the entries up to `sequence`. A live subscription usually delivers them first.
   *
   * @param {number} sequence
   */
  async #syncLogTo(sequence) {
    const log = this.#log;
    const isSynced = () => log.head.sequence >= sequence;
    if (this.#session.status === "live")
      await log.waitUntil(isSynced, SUBSCRIPTION_WAIT_MILLISECONDS);
    if (!isSynced()) await log.fetchNewEntries({ minSequence: sequence });
  }
}
