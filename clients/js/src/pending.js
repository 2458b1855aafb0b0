// Stores each request from before it is sent until it succeeds or is rejected.

import { NoAnswer, RollproofError } from "./errors.js";
import { randomId } from "./ids.js";
import { serializeArguments } from "./transport.js";

/** @import { Json, Pending, Settled, Store } from "../results.js" */

/** The pending requests to one server. */
export class PendingRequestStore {
  #store;
  #url;
  #lastTimestamp = 0;
  /** @type {Set<string>} */
  #inFlightKeys = new Set();

  /**
   * @param {string} url The server's base URL.
   * @param {Store} store
   */
  constructor(url, store = new Map()) {
    this.#url = url;
    this.#store = store;
  }

  /**
   * Return an unsaved request with a copy of `args`, so that the caller may modify the original.
   *
   * @param {string} operation
   * @param {Json} args A `requestId` in it is the caller's, and is never replaced.
   * @returns {Pending}
   * @throws {TypeError} If `args.requestId` is neither a string nor a safe integer.
   */
  buildRequest(operation, { requestId, ...args }) {
    const hasCallerId = requestId != null;
    if (hasCallerId) {
      if (typeof requestId !== "string" && !Number.isSafeInteger(requestId)) {
        throw new TypeError(`requestId must be a string or a safe integer, not ${requestId}.`);
      }
      args.requestId = String(requestId);
    }
    this.#lastTimestamp = Math.max(Date.now(), this.#lastTimestamp + 1);
    const request = { operation, args: JSON.parse(serializeArguments(args)), hasCallerId };
    return { key: randomId(), url: this.#url, at: this.#lastTimestamp, ...request };
  }

  /**
   * Write a copy of `request` to the store.
   *
   * @param {Pending} request
   */
  async saveRequest(request) {
    await this.#store.set(request.key, structuredClone(request));
  }

  /** Return the stored requests to this server that are not in flight, oldest first. */
  async listRequests() {
    return [...(await this.#store.values())]
      .filter(({ url, key }) => url === this.#url && !this.#inFlightKeys.has(key))
      .sort((first, second) => first.at - second.at);
  }

  /**
   * Return the result of `send`, and delete `request` from the store if it succeeds or is rejected.
   *
   * @template T
   * @param {Pending} request
   * @param {() => Promise<T>} send
   * @throws {NoAnswer} With `request` as its `action`, if the request is still pending.
   */
  async trackRequest(request, send) {
    this.#inFlightKeys.add(request.key);
    try {
      const result = await send();
      await this.#store.delete(request.key);
      return result;
    } catch (error) {
      if (error instanceof NoAnswer) error.action = request;
      else if (error instanceof RollproofError) await this.#store.delete(request.key);
      throw error;
    } finally {
      this.#inFlightKeys.delete(request.key);
    }
  }

  /**
   * Like `trackRequest`, but return a `RollproofError` instead of throwing it.
   *
   * @param {Pending} request
   * @param {() => Promise<unknown>} resend
   * @returns {Promise<Settled>} If its error is `NoAnswer`, the request is still pending.
   */
  async settleRequest(request, resend) {
    try {
      return { action: request, result: await this.trackRequest(request, resend) };
    } catch (error) {
      if (error instanceof RollproofError) return { action: request, error };
      throw error;
    }
  }
}

/**
 * Return true if `request` repeats `original` under the caller's `requestId`.
 *
 * @param {Pending} request
 * @param {Pending} original
 */
export function isRetryOf(request, original) {
  const serialize = (/** @type {Pending} */ { operation, args }) =>
    JSON.stringify([operation, { ...args, signature: undefined }]);
  return Boolean(request.hasCallerId) && serialize(request) === serialize(original);
}

/**
 * Return a store that keeps its records in `storage`, under keys that start with `prefix`.
 *
 * @param {Storage} storage `localStorage` or `sessionStorage`.
 * @param {string} [prefix]
 * @returns {Store}
 */
export function webStore(storage, prefix = "rollproof.pending.") {
  return {
    values: () =>
      Object.entries(storage)
        .filter(([key]) => key.startsWith(prefix))
        .map(([, text]) => JSON.parse(text)),
    set: (key, record) => storage.setItem(prefix + key, JSON.stringify(record)),
    delete: (key) => storage.removeItem(prefix + key),
  };
}
