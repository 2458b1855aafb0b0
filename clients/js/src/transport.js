// HTTP requests to one server: credentials, timeouts, retries, and parsing of error responses.

import { Blocked, hasErrorCode, NoAnswer, Refusal, RollproofError } from "./errors.js";

/** @import { CallOptions, ClientOptions, Json } from "../results.js" */
/**
 * Set `resent` if an earlier attempt of the request may have executed.
 * @typedef {CallOptions & {resent?: boolean}} SendOptions
 */

const REDIRECT_STATUSES = [301, 302, 303, 307, 308];
const MAX_BACKOFF_DELAY = 5_000;
const DEFAULT_RETRY_TIMEOUT = 30_000;
/** Applies only when no finite `retryTimeout` bounds the wait. */
const MAX_RETRY_AFTER = 120_000;

/**
 * Return `url` normalized. It may hold a token or a password, so no error echoes it.
 *
 * @param {string} url
 * @throws {TypeError} If `url` is not an HTTP or HTTPS base URL.
 */
function parseBaseUrl(url) {
  if (/#.*token=/.test(url)) {
    throw new TypeError(
      "url must be the server's base URL, got a session link. Pass its id and token to join().",
    );
  }
  if (/[#?]/.test(url)) {
    throw new TypeError("url must be the server's base URL, without a query or a fragment.");
  }
  if (!/^https?:\/\//i.test(url) || !URL.canParse(url)) {
    throw new TypeError("url must be a valid URL that starts with http:// or https://.");
  }
  const { href, username, password } = new URL(url);
  if (username || password) {
    throw new TypeError("url must not include a user name or password, which fetch rejects.");
  }
  return href.replace(/\/+$/, "");
}

/** Sends requests to one server, and retries them. All durations are in milliseconds. */
export class Transport {
  /**
   * @param {string | URL} url The server's base URL.
   * @param {ClientOptions} options
   * @throws {TypeError} If `url` is not an HTTP or HTTPS base URL.
   */
  constructor(url, { apiKey, timeout = 10_000, retryTimeout, attempts, silence = 35_000, fetch }) {
    this.url = parseBaseUrl(String(url));
    this.apiKey = apiKey;
    this.timeout = timeout;
    this.retryTimeout = retryTimeout ?? (attempts == null ? DEFAULT_RETRY_TIMEOUT : Infinity);
    this.attempts = attempts ?? Infinity;
    this.subscriptionIdleTimeout = silence;
    this.fetch = fetch ?? globalThis.fetch.bind(globalThis);
  }

  /**
   * POST `args` to the REST route of `operation`, and return the parsed response. See `send`.
   *
   * @param {string} operation
   * @param {Json} args
   * @param {SendOptions} [options]
   */
  call(operation, args, options) {
    const path = `/v1/${operation.replace(/[A-Z]/g, "-$&").toLowerCase()}`;
    return this.send(path, { method: "POST", body: serializeArguments(args) }, JSON.parse, options);
  }

  /**
   * Send `request` to `path`, retrying transient failures, and return the parsed response body.
   *
   * @template T
   * @param {string} path
   * @param {RequestInit} request
   * @param {(body: string) => T} parseBody If it throws, the attempt counts as having no response.
   * @param {SendOptions} [options]
   * @returns {Promise<T>}
   * @throws {NoAnswer} If the request may have executed. Otherwise `Refusal` or `Blocked`.
   */
  async send(path, request, parseBody, { token, signal, resent = false } = {}) {
    const headers = this.buildHeaders(token);
    const deadline = Date.now() + this.retryTimeout;
    let mayHaveExecuted = resent;
    for (let attempt = 1; ; attempt++) {
      signal?.throwIfAborted();
      const timer = new AbortTimer(this.timeout, signal);
      /** @type {Response | undefined} */
      let response;
      let failure;
      try {
        response = await this.fetchOnce(path, { ...request, headers }, timer);
        const body = await this.readText(response, timer);
        if (response.ok) return parseBody(body);
        failure = parseErrorResponse(response, body);
      } catch (error) {
        signal?.throwIfAborted();
        [response, failure] = [undefined, error];
      } finally {
        timer.abort();
      }

      const status = response?.status;
      const delay = parseRetryAfter(response) ?? getBackoffDelay(attempt);
      const isBlocked = failure instanceof Blocked;
      mayHaveExecuted ||= !isBlocked && (!status || status >= 500);
      const maxDelay = deadline === Infinity ? MAX_RETRY_AFTER : deadline - Date.now();
      if (isBlocked || !isRetryable(status) || attempt >= this.attempts || delay > maxDelay) {
        // These failures precede the server's handling of the request, so they do not show whether
        // an earlier attempt executed.
        const isInconclusive =
          isRetryable(status) ||
          hasErrorCode(failure, "UNAUTHENTICATED") ||
          !(failure instanceof Refusal);
        if (failure instanceof Refusal) failure.resent = mayHaveExecuted;
        if (!(mayHaveExecuted && isInconclusive)) throw failure;
        const { message } = /** @type {Error} */ (failure);
        throw new NoAnswer(`No response from ${this.url}: ${message}`, { cause: failure });
      }
      await sleep(delay, signal);
    }
  }

  /**
   * Send `request` to `path` once, and return the response with its body unread.
   *
   * @param {string} path
   * @param {RequestInit} request
   * @param {AbortTimer} timer
   * @throws {Blocked} On a redirect, since following it could drop or leak the body or the token.
   */
  async fetchOnce(path, request, { signal }) {
    const [{ fetch }, url] = [this, this.url + path];
    const response = await fetch(url, { ...request, redirect: "manual", signal });
    const isRedirect = REDIRECT_STATUSES.includes(response.status);
    let location = isRedirect ? response.headers.get("Location") : null;
    if (response.type === "opaqueredirect") {
      // A browser exposes the target only by following it, so probe with no body or credentials.
      const probe = await fetch(url, { credentials: "omit", signal }).catch(() => null);
      location = probe?.redirected ? probe.url : null;
    } else if (location === null) return response;
    const target = location === null ? "an address that the browser hides" : new URL(location, url);
    throw new Blocked(
      `${url} redirects to ${target}. If the server has moved, use its new address.`,
    );
  }

  /**
   * Return the body of `response`. The timeout applies to each chunk, and not to the whole body.
   *
   * @param {Response} response
   * @param {AbortTimer} timer The timer that was passed to `fetchOnce`.
   */
  async readText(response, timer) {
    timer.reset(this.timeout);
    // React Native has no streams.
    if (!response.body) return response.text();
    let text = "";
    for await (const chunk of readChunks(response.body, timer, this.timeout)) text += chunk;
    return text;
  }

  /**
   * Return a request's headers, with the API key and the session `token` if they are set.
   *
   * @param {string} [token]
   */
  buildHeaders(token) {
    return new Headers({
      "Content-Type": "application/json",
      ...(token && { Authorization: `Bearer ${token.trim()}` }),
      ...(this.apiKey && { "X-API-Key": this.apiKey.trim() }),
    });
  }
}

/**
 * Yield the decoded chunks of `stream`, and reset `timer` to `idleTimeout` after each.
 *
 * @param {ReadableStream<Uint8Array>} stream
 * @param {AbortTimer} timer The timer whose signal aborts the stream's request.
 * @param {number} idleTimeout
 */
export async function* readChunks(stream, timer, idleTimeout) {
  const [reader, decoder] = [stream.getReader(), new TextDecoder()];
  for (;;) {
    const { done, value } = await reader.read();
    if (done) return;
    timer.reset(idleTimeout);
    yield decoder.decode(value, { stream: true });
  }
}

/**
 * Return true if `status` is 408, 429 or 5xx, or is undefined because no complete response arrived.
 *
 * @param {number} [status]
 */
export const isRetryable = (status) => !status || status >= 500 || status === 408 || status === 429;

/**
 * Return `args` as JSON.
 *
 * @param {unknown} args
 * @throws {Refusal} If a number is not finite. It would become null, which means an omitted field.
 */
export function serializeArguments(args) {
  return JSON.stringify(args, (field, value) => {
    if (typeof value !== "number" || Number.isFinite(value)) return value;
    const message = `${field} is ${value}: expected an integer.`;
    throw new Refusal([{ code: "INVALID_INPUT", message, field: [field], needs: null }]);
  });
}

/**
 * Return the error for a failed `response`: `Refusal` if `body` is a Rollproof error response,
 * otherwise `RollproofError` if the status is retryable, otherwise `Blocked`.
 *
 * @param {Response} response
 * @param {string} body
 */
export function parseErrorResponse({ status, url }, body) {
  try {
    const { errors } = JSON.parse(body);
    if (typeof errors[0].message === "string") return refusalOf(errors);
  } catch {
    // The body is from another server, such as a proxy.
  }
  const message = `${url} returned status ${status} with a body that is not a Rollproof response.`;
  if (isRetryable(status)) return new RollproofError(message);
  return new Blocked(`${message} Check the URL, and any proxy in front of the server.`);
}

/**
 * Return a `Refusal` for the `errors` of a REST or GraphQL response.
 *
 * @param {Json[]} errors
 */
export function refusalOf(errors) {
  return new Refusal(
    errors.map(({ code, field, message, needs = null, extensions }) => ({
      code: code ?? extensions?.reason ?? "INVALID_INPUT",
      field: field ?? extensions?.field ?? [],
      message,
      needs,
    })),
  );
}

/**
 * Return the delay that the `Retry-After` header of `response` requests, or null.
 *
 * @param {Response} [response]
 */
function parseRetryAfter(response) {
  const header = response?.headers.get("Retry-After") ?? "";
  const delay = /^\d+$/.test(header) ? Number(header) * 1000 : Date.parse(header) - Date.now();
  return delay > 0 ? delay : null;
}

/**
 * Return an exponential delay after `failureCount` failures. Jitter spreads out clients' retries.
 *
 * @param {number} failureCount
 */
export function getBackoffDelay(failureCount) {
  return Math.min(100 * 2 ** failureCount, MAX_BACKOFF_DELAY) * (0.5 + Math.random() / 2);
}

/**
 * Resolve after `milliseconds`, or as soon as `signal` aborts.
 *
 * @param {number} milliseconds
 * @param {AbortSignal} [signal]
 */
export async function sleep(milliseconds, signal) {
  if (signal?.aborted) return;
  const timer = new AbortTimer(milliseconds, signal);
  await new Promise((resolve) => timer.signal.addEventListener("abort", resolve));
}

/** A resettable timeout. Its `signal` aborts when it expires, or when a parent signal aborts. */
export class AbortTimer {
  #controller = new AbortController();
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  #timeoutId;
  #parentSignal;
  signal = this.#controller.signal;

  /**
   * @param {number} milliseconds
   * @param {AbortSignal} [parentSignal]
   */
  constructor(milliseconds, parentSignal) {
    this.#parentSignal = parentSignal;
    parentSignal?.addEventListener("abort", this.abort);
    this.reset(milliseconds);
  }

  /**
   * Restart the timer, to expire after `milliseconds`.
   *
   * @param {number} milliseconds
   */
  reset(milliseconds) {
    clearTimeout(this.#timeoutId);
    this.#timeoutId = setTimeout(this.abort, milliseconds);
  }

  /** Abort `signal`, and release the timer and the listener on the parent signal. */
  abort = () => {
    clearTimeout(this.#timeoutId);
    this.#parentSignal?.removeEventListener("abort", this.abort);
    this.#controller.abort(new Error("The request timed out."));
  };
}
