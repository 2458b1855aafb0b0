// Makes token rotation and session deletion safe to retry, for an owner or an admin key.

import { hasErrorCode } from "./errors.js";
import { generateOwnerToken } from "./ids.js";

/** @import { CallOptions, Json } from "../results.js" */
/** @import { Transport } from "./transport.js" */

/**
 * Return the `input` of `rotateToken`, with an `ownerToken` if it rotates the owner token.
 * The client generates it, because a retry cannot recover a token that the server generated.
 *
 * @param {Json} input
 */
export function addOwnerToken(input) {
  const isOwner = String(input.role).trim().toUpperCase() === "OWNER";
  return isOwner ? { ...input, ownerToken: input.ownerToken ?? generateOwnerToken() } : input;
}

/**
 * Delete session `id`. SESSION_NOT_FOUND is a success if an earlier attempt may have executed.
 *
 * @param {Transport} transport
 * @param {string} id
 * @param {CallOptions} [options]
 */
export async function deleteSession(transport, id, options) {
  await transport.call("deleteSession", { session: { id } }, options).catch((error) => {
    if (!hasErrorCode(error, "SESSION_NOT_FOUND") || !error.resent) throw error;
  });
}
