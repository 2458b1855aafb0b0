// The client: stateless actions and queries, and opening and joining sessions.

import { digestOf } from "../verify/bytes.js";
import { newSigningKey, throwingKey } from "../verify/throwing.js";
import { addOwnerToken, deleteSession } from "./admin.js";
import { hasErrorCode, NoAnswer } from "./errors.js";
import { generateOwnerToken } from "./ids.js";
import { checkOptionNames, createOperationsClass } from "./operation-methods.js";
import { isRetryOf, PendingRequestStore, webStore } from "./pending.js";
import { Session } from "./session.js";
import { Transport } from "./transport.js";
import { ResponseVerifier } from "./verification.js";

/** @import { ActionOptions, CallOptions, ClientOptions, Json, Pending } from "../results.js" */
/** @import { ThrowingKey } from "../verify/throwing.js" */
/** @import { RequestIdOptions, Result, Settled, Store } from "../results.js" */
/** @import { ClientCalls, OpenSessionInput } from "../schema.js" */
/** @import { RotationInput, RotationPayload } from "../schema.js" */
/** @import { JoinOptions } from "./session.js" */

const CLIENT_OPTIONS = ["apiKey", "keys", "store", "signingKey", "prove", "fetch"];
const RETRY_OPTIONS = ["timeout", "retryTimeout", "attempts", "silence"];
const JOIN_OPTIONS = ["after", "onEntry", "onStatus", "onSettled", "onAlert"];
const SIGNING_KEY_RECORD = "signing-key";

/** @type {new () => ClientCalls} */
const ClientOperations = createOperationsClass({
  action: (client, ...args) => client.act(...args),
  odds: (client, operation, input, options) => client.call(operation, { input }, options),
  query: (client, ...args) => client.call(...args),
});

/**
 * A client of one Rollproof server, with a method for each action and each query.
 *
 * A request fails with `Refusal` if the server rejects it, `NoAnswer` if no response arrives,
 * `Blocked` if a proxy responds instead, and `ProofError` if the response fails verification.
 */
export class Client extends ClientOperations {
  #context;

  /**
   * @param {string | URL} url The server's base URL.
   * @param {ClientOptions} [options]
   * @throws {TypeError} If `url` or `options.signingKey` is invalid, or an option is unknown.
   */
  constructor(url, options = {}) {
    super();
    checkOptionNames(options, ...CLIENT_OPTIONS, ...RETRY_OPTIONS);
    const transport = new Transport(url, options);
    const { signingKey, store } = options;
    /** @type {ThrowingKey | Promise<ThrowingKey> | undefined} */
    let key = signingKey == null ? undefined : throwingKey(signingKey);
    this.#context = {
      transport,
      pendingStore: new PendingRequestStore(transport.url, store),
      verifier: new ResponseVerifier(transport, options),
      getSigningKey: async () => (key ??= loadOrCreateSigningKey(store)),
      isKeyShared: Boolean(key),
    };
  }

  /** The API key of this client and its sessions. It may be reassigned at any time. */
  get apiKey() {
    return this.#context.transport.apiKey;
  }

  set apiKey(key) {
    this.#context.transport.apiKey = key;
  }

  /**
   * Send `operation` with `args` unchanged, and return the response. The request is retried but not
   * verified, so use this for queries, including a plug-in's.
   *
   * @param {string} operation
   * @param {Json} [args]
   * @param {CallOptions} [options]
   * @returns {Promise<any>}
   */
  async call(operation, args = {}, options = {}) {
    checkOptionNames(options, "token", "signal");
    return this.#context.transport.call(operation, args, options);
  }

  /**
   * Run the action named `operation` on `input` without a session, and return the verified result.
   * It may be a plug-in's action.
   *
   * @param {string} operation
   * @param {Json} input
   * @param {ActionOptions} [options]
   * @returns {Promise<Result>}
   */
  async act(operation, input, options = {}) {
    checkOptionNames(options, "dice", "requestId");
    const { transport, pendingStore, verifier } = this.#context;
    const request = pendingStore.buildRequest(operation, { input, ...options });
    request.args.requestId ??= request.key;
    if (verifier.isEnabled && !options.dice) {
      const requestIdHash = await digestOf(request.args.requestId);
      request.commitment = String(await transport.call("commitment", { requestIdHash }));
    }
    return this.#startRequest(request);
  }

  /**
   * Open a session as its owner. Save the result's `id` and `token`, which cannot be recovered.
   *
   * @param {OpenSessionInput} [input]
   * @param {JoinOptions} [options]
   * @returns {Promise<Session>}
   */
  async openSession(input = {}, options = {}) {
    checkOptionNames(options, ...JOIN_OPTIONS);
    const args = { input: { ...input, ownerToken: input.ownerToken ?? generateOwnerToken() } };
    const request = this.#context.pendingStore.buildRequest("openSession", args);
    return this.#startRequest(request, options);
  }

  /**
   * Join session `id` with any of its tokens, and resend the pending requests of that `token`.
   *
   * @param {string} id
   * @param {string} token
   * @param {JoinOptions} [options]
   * @returns {Promise<Session>}
   */
  async joinSession(id, token, options = {}) {
    checkOptionNames(options, ...JOIN_OPTIONS);
    const { transport, pendingStore } = this.#context;
    const snapshot = await transport.call("session", { id }, { token }).catch(async (error) => {
      if (!hasErrorCode(error, "SESSION_NOT_FOUND")) throw error;
      // A rotation whose response was lost may have replaced the token.
      const requests = await pendingStore.listRequests();
      const rotation = requests.find(({ replaces }) => replaces === token);
      if (!rotation) throw error;
      token = rotation.args.input.ownerToken;
      return transport.call("session", { id }, { token });
    });
    return Session.join(this.#context, { ...snapshot, id }, token, options);
  }

  /**
   * Replace a token of session `id`. The API key must be an admin key of the name that opened it.
   *
   * @param {string} id
   * @param {RotationInput} input
   * @param {RequestIdOptions} [options]
   * @returns {Promise<Result<RotationPayload>>}
   */
  async rotateToken(id, input, options = {}) {
    checkOptionNames(options, "requestId");
    const args = { input: addOwnerToken(input), session: { id }, ...options };
    const request = this.#context.pendingStore.buildRequest("rotateToken", args);
    request.args.requestId ??= request.key;
    return this.#startRequest(request);
  }

  /**
   * Delete session `id`. This requires an admin key, or the owner token as `options.token`.
   *
   * @param {string} id
   * @param {CallOptions} [options]
   */
  deleteSession(id, options) {
    return deleteSession(this.#context.transport, id, options);
  }

  /** Return this client's pending requests, except those that a `Session` sent. */
  async pending() {
    return (await this.#context.pendingStore.listRequests()).filter((request) => !request.place);
  }

  /**
   * Resend each request in `pending()` under its original id, and return each result or error.
   * The result of `openSession` is a `Session`.
   *
   * @param {JoinOptions} [options] The options for such a session.
   */
  async settle(options = {}) {
    /** @type {Settled[]} */
    const settlements = [];
    for (const request of await this.pending()) {
      const resend = () => this.#sendRequest(request, options, true);
      settlements.push(await this.#context.pendingStore.settleRequest(request, resend));
    }
    return settlements;
  }

  /**
   * Store and send `request`, and return its verified result.
   *
   * @param {Pending} request
   * @param {JoinOptions} [options]
   */
  async #startRequest(request, options = {}) {
    const { pendingStore } = this.#context;
    // A retry continues the stored request, whose commitment predates the first attempt.
    const candidates = request.hasCallerId ? await this.pending() : [];
    const original = candidates.find((candidate) => isRetryOf(request, candidate));
    if (original) {
      return pendingStore.trackRequest(original, () => this.#sendRequest(original, options, true));
    }
    return pendingStore.trackRequest(request, async () => {
      await pendingStore.saveRequest(request);
      return this.#sendRequest(request, options, false);
    });
  }

  /**
   * @param {Pending} request
   * @param {JoinOptions} options
   * @param {boolean} resent Whether an earlier attempt may have executed.
   */
  async #sendRequest(request, options, resent) {
    const { transport, verifier } = this.#context;
    const response = await transport.call(request.operation, request.args, { resent });
    const result = await verifier.verifyResponse(request, response);
    if (request.operation !== "openSession") {
      return { ...result, commitment: request.commitment ?? null };
    }
    const snapshot = { ...result.session, id: result.claims.session?.id };
    const { ownerToken } = request.args.input;
    const joinPromise = Session.join(this.#context, snapshot, ownerToken, options, result.receipt);
    const session = await joinPromise.catch((cause) => {
      // The session exists, so the request that holds its token must stay in the store.
      if (!hasErrorCode(cause, "RATE_LIMITED", "UNAUTHENTICATED")) throw cause;
      throw new NoAnswer(`The session is open, but could not be read: ${cause.message}`, { cause });
    });
    session.viewerToken = result.viewerToken;
    return session;
  }
}

/**
 * Return the signing key in `store`, creating it if necessary. Without a store, a browser uses
 * `localStorage` if it is accessible.
 *
 * @param {Store} [store]
 * @returns {Promise<ThrowingKey>}
 */
async function loadOrCreateSigningKey(store) {
  const loadKey = async (/** @type {Store} */ keyStore) => {
    const key = SIGNING_KEY_RECORD;
    const record = [...(await keyStore.values())].find((candidate) => candidate.key === key);
    const secret = record?.secret ?? newSigningKey();
    if (!record) await keyStore.set(key, /** @type {Pending} */ ({ key, secret }));
    return throwingKey(secret);
  };
  if (store) return loadKey(store);
  try {
    return await loadKey("document" in globalThis ? webStore(localStorage) : new Map());
  } catch {
    return loadKey(new Map());
  }
}
