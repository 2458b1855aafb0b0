// Decodes and reads a receipt's claims, without verifying them.

import { callOf } from "../verify/claims.js";
import { filled, isObject } from "./comparison.js";
import { OPERATIONS } from "./schema.js";

/** @import { Claims, Json } from "../results.js" */
/** @import { SessionCall } from "../schema.js" */

/** @param {string} segment JSON in base64url. */
function decodeSegment(segment) {
  const binary = atob(segment.replaceAll("-", "+").replaceAll("_", "/"));
  const bytes = Uint8Array.from(binary, (character) => character.charCodeAt(0));
  return JSON.parse(new TextDecoder().decode(bytes));
}

/**
 * Return the unverified claims of the receipt `token`, merged with those of its disclosure.
 *
 * @param {string} token
 * @returns {Claims}
 */
export function claimsOf(token) {
  const [jws, disclosure] = token.split("~");
  return { ...decodeSegment(jws.split(".")[1]), ...(disclosure && decodeSegment(disclosure)[2]) };
}

/**
 * Yield each character slot of an action: an object in `input` that has a `character`, paired with
 * the object at the same path in `outcome`.
 *
 * @param {Json} input
 * @param {Json} [outcome]
 * @returns {Generator<[Json, Json | undefined]>}
 */
export function* seats(input, outcome) {
  if (input.character != null) yield [input, outcome];
  for (const [field, value] of Object.entries(input)) {
    if (isObject(value) && value.character != null) yield* seats(value, outcome?.[field]);
    if (!Array.isArray(value) || !value.every(isObject)) continue;
    for (const [index, item] of value.entries()) yield* seats(item, outcome?.[field]?.[index]);
  }
}

/**
 * Return each character that an entry changes, with its new fields and an action's old state.
 *
 * @param {Claims} claims
 * @param {Set<string>} stateFields The character fields that hold game state, such as "caster".
 * @returns {{id: string, after: Json, before?: Json}[]}
 */
export function changesOf({ operation, input, outcome, characters }, stateFields) {
  if (!operation || !input || !outcome || !isAction(operation)) {
    const changed = outcome ? (outcome.characters ?? outcome.character ?? []) : (characters ?? []);
    return [changed]
      .flat()
      .map((character) => ({ id: character.id, after: filled(character, "SessionCharacter") }));
  }
  return [...seats(input, filled(outcome, OPERATIONS[operation]?.outcome))].flatMap(
    ([before, after]) => {
      const field = [...stateFields].find((name) => isObject(before[name]) && after?.[name]);
      if (!field) return [];
      const id = before.character;
      return [{ id, before: { [field]: before[field] }, after: { [field]: after?.[field] } }];
    },
  );
}

/**
 * Return the call that an entry opens, in the API's format, or null if it opens none.
 *
 * @param {Claims} claims
 * @param {string} id The id of the entry's receipt.
 * @returns {SessionCall | null}
 */
export function callMadeBy(claims, id) {
  const [call, sequence] = [callOf(claims), claims.session?.sequence ?? 0];
  const commitment = claims.commitments?.[`call:${sequence}`] ?? "";
  return call && { sequence, id, commitment, thrower: call.thrower, key: call.key, ask: call.ask };
}

/**
 * Return true if `operation` is an action. A name that the schema lacks is a plug-in's action.
 *
 * @param {string} operation
 */
export const isAction = (operation) => (OPERATIONS[operation]?.kind ?? "action") === "action";
