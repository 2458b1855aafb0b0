// One connection of a subscription to a session's entries, over server-sent events.

import { hasErrorCode, NoAnswer } from "./errors.js";
import { AbortTimer, isRetryable, parseErrorResponse, readChunks, refusalOf } from "./transport.js";

/** @import { Transport } from "./transport.js" */
/** @typedef {{summary: string, receipt: {id: string, token: string}}} UnverifiedEntry */

// Every other field of an entry, including a plug-in's, is read from the signed receipt.
const QUERY = `subscription ($id: ID!, $after: Int, $publicKey: String) {
  sessionEntries(id: $id, after: $after, publicKey: $publicKey) { summary receipt { id token } }
}`;
const RETRYABLE_CODES = ["STORE_UNAVAILABLE", "RATE_LIMITED", "LIMIT_EXCEEDED", "INTERNAL_ERROR"];

/**
 * Yield the entries that `variables` select, until the connection closes or `signal` aborts.
 *
 * @param {Transport} transport
 * @param {{id: string, after: number, publicKey?: string}} variables
 * @param {string} token A token of the session.
 * @param {AbortSignal} signal
 * @returns {AsyncGenerator<UnverifiedEntry>}
 * @throws {NoAnswer} If the failure is transient. Otherwise `Refusal` or `Blocked`.
 */
export async function* subscribeToEntries(transport, variables, token, signal) {
  signal.throwIfAborted();
  const timer = new AbortTimer(transport.timeout, signal);
  const headers = transport.buildHeaders(token);
  headers.set("Accept", "text/event-stream");
  const request = { method: "POST", headers, body: JSON.stringify({ query: QUERY, variables }) };
  try {
    const response = await transport
      .fetchOnce("/graphql", request, timer)
      .catch(throwConnectionLost);
    const isEventStream = response.headers.get("Content-Type")?.startsWith("text/event-stream");
    if (!response.ok || !response.body || !isEventStream) {
      const body = await transport.readText(response, timer).catch(throwConnectionLost);
      const error = parseErrorResponse(response, body);
      if (isRetryable(response.status)) throwConnectionLost(error);
      throw error;
    }
    const chunks = readChunks(response.body, timer, transport.subscriptionIdleTimeout);
    for await (const line of splitLines(chunks)) {
      if (!line.startsWith("data: {")) continue;
      const { data, errors } = JSON.parse(line.slice("data:".length));
      if (errors) {
        const error = refusalOf(errors);
        if (hasErrorCode(error, ...RETRYABLE_CODES)) throwConnectionLost(error);
        throw error;
      }
      yield data.sessionEntries;
    }
  } finally {
    timer.abort();
  }
}

/**
 * Yield each complete line in `chunks`. Throw `NoAnswer` if reading fails.
 *
 * @param {AsyncIterable<string>} chunks
 */
async function* splitLines(chunks) {
  let partialLine = "";
  try {
    for await (const chunk of chunks) {
      const lines = (partialLine + chunk).split("\n");
      partialLine = lines.pop() ?? "";
      yield* lines;
    }
  } catch (error) {
    throwConnectionLost(error);
  }
}

/**
 * @param {unknown} cause
 * @returns {never}
 */
function throwConnectionLost(cause) {
  throw new NoAnswer("The subscription's connection was lost.", { cause });
}
