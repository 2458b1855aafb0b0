// Generates request ids and owner tokens.

import { toHex } from "../verify/bytes.js";

/** Return 192 random bits in hex. `crypto.randomUUID` is unavailable to a page on plain HTTP. */
export const randomId = () => toHex(crypto.getRandomValues(new Uint8Array(24)));

/** Return a random owner token. */
export const generateOwnerToken = () => `owner_${randomId()}`;
