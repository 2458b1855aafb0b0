// Settings for the normalized caches of Apollo and urql, which by default key an object by its type
// and `id`. That is wrong for characters: an id is unique only within a session, and an entry or a
// payload holds a past state. A receipt's sealed and open forms also share one id.

import { POSSIBLE_TYPES } from "./schema.js";

/** The argument for `new InMemoryCache(apolloCache)`. */
export const apolloCache = {
  possibleTypes: POSSIBLE_TYPES,
  typePolicies: {
    SessionCharacter: { keyFields: /** @type {false} */ (false) },
    Receipt: { keyFields: /** @type {false} */ (false) },
    Session: { fields: { me: { merge: true }, characters: { merge: mergeById } } },
  },
};

/**
 * Return the `incoming` characters, each with the `existing` fields that another query selected.
 *
 * @param {readonly any[] | undefined} existing
 * @param {readonly any[]} incoming
 */
function mergeById(existing, incoming) {
  return incoming.map((character) => ({
    ...existing?.find(({ id }) => id && id === character.id),
    ...character,
  }));
}

/** The argument for Graphcache's `cacheExchange`. It keys sessions, and embeds all other types. */
export const urqlCache = {
  /** @type {Record<string, (data: any) => string | null>} */
  keys: new Proxy(
    {},
    { get: (_, type) => (/** @type {any} */ data) => (type === "Session" && data.id) || null },
  ),
};
