// The client's error classes.

/** @import { Pending } from "../results.js" */
/** @import { UserError } from "../schema.js" */

/** The base class of the client's errors. */
export class RollproofError extends Error {
  name = "RollproofError";
}

/** The server rejected the request, and changed nothing. */
export class Refusal extends RollproofError {
  name = "Refusal";

  /** @param {UserError[]} errors At least one error. */
  constructor(errors) {
    super(errors.map((error) => error.message).join(" "));
    /** All of the errors. `code`, `field` and `needs` are copied from the first. */
    this.errors = errors;
    this.code = errors[0].code;
    this.field = errors[0].field;
    this.needs = errors[0].needs ?? null;
    /** Whether an earlier attempt of the request got no response, and so may have executed. */
    this.resent = false;
  }
}

/** A token that was valid has been revoked, or its session has been deleted. */
export class Revoked extends Refusal {
  name = "Revoked";

  constructor() {
    const message = "This token was revoked, or its session was deleted. Ask the game master.";
    super([{ code: "SESSION_NOT_FOUND", message, field: [], needs: null }]);
  }
}

/** No attempt got a response. An action may have executed, so it stays pending until `settle`. */
export class NoAnswer extends RollproofError {
  name = "NoAnswer";
  /** @type {Pending | null} The pending request, or null for a query or an unsent request. */
  action = null;
}

/** The response was a redirect or came from another server, such as a proxy. Do not retry it. */
export class Blocked extends RollproofError {
  name = "Blocked";
}

/** A receipt, or the response that contained it, failed verification. */
export class ProofError extends RollproofError {
  name = "ProofError";

  /**
   * @param {string} check A value of the API's enum `Check`, or INPUT or ANSWER.
   * @param {string} message
   * @param {string} [token]
   */
  constructor(check, message, token) {
    super(message);
    this.check = check;
    /** The receipt, to save as evidence. */
    this.token = token ?? null;
  }
}

/** The server's log lacks or has replaced an entry that this client verified. */
export class Forked extends ProofError {
  name = "Forked";

  /**
   * @param {number} sequence The sequence of that entry.
   * @param {string} [token] The conflicting receipt.
   */
  constructor(sequence, token) {
    const message = `The log has forked: the server lacks or has replaced entry ${sequence}.`;
    super("CHAIN", `${message} Keep your receipts, and join the session again.`, token);
    this.sequence = sequence;
  }
}

/**
 * Convert the verifier's `error` to a `ProofError` about `entry`. Return any other error unchanged.
 *
 * @param {any} error
 * @param {{sequence: number, receipt: {token: string}}} entry
 */
export function toProofError(error, { sequence, receipt }) {
  if (!error.check) return error;
  return new ProofError(error.check, `Entry ${sequence}: ${error.message}`, receipt.token);
}

/**
 * Return true if `error` is a `Refusal` with one of `codes`.
 *
 * @param {unknown} error
 * @param {string[]} codes
 */
export function hasErrorCode(error, ...codes) {
  return error instanceof Refusal && codes.includes(error.code);
}

/**
 * Return true if `error` reports a missing response or a rate limit, so that a retry may succeed.
 *
 * @param {unknown} error
 */
export function isTransientError(error) {
  return error instanceof NoAnswer || hasErrorCode(error, "RATE_LIMITED");
}
