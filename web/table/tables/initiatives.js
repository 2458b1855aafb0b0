// @ts-check
// Initiative numbers. A session stores only the order, so they come from the log and this browser.

import { stored } from "../../shared/stored.js";

/** @import { Entry } from "rollproof-client/types" */
/** @typedef {Map<string, number>} Initiatives Numbers by character id. */
/** @typedef {{id: string, entries: (Entry & {reverted: boolean})[]}} Table */
/** @import { SharedTable } from "./shared.js" */

const INITIATIVE_LABEL = /\b(init|initiatives?)\b/i;

/**
 * Load earlier entries back to the one that set the running order. The table must have an order.
 *
 * @param {SharedTable} table
 */
export async function loadEntriesSinceOrder(table) {
  while (table.hasEarlier && !table.entries.some(isSetTurns)) await table.readEarlier();
}

/** @param {string} sessionId */
const getStorage = (sessionId) => stored("localStorage", `initiatives.${sessionId}`);

/**
 * Store the numbers that a `setTurns` entry was sorted by.
 *
 * @param {string} sessionId
 * @param {number} sequence The entry's sequence.
 * @param {[string, number][]} initiatives Pairs of character id and number.
 */
export function saveInitiatives(sessionId, sequence, initiatives) {
  getStorage(sessionId).set({ sequence, initiatives });
}

/**
 * Return the initiatives that were rolled since the order was last set.
 *
 * @param {Table} table
 * @returns {Initiatives}
 */
export function getNewRolls({ entries }) {
  return collectRolls(entries.slice(entries.findLastIndex(isSetTurns) + 1));
}

/**
 * Return numbers that sort into `order`, and the ids of the characters whose number is estimated.
 *
 * @param {Table} table
 * @param {string[]} order The running turn order.
 * @returns {{initiatives: Initiatives, estimatedIds: string[]}}
 */
export function getRunningInitiatives(table, order) {
  const known = getKnownInitiatives(table);
  const numbers = order.flatMap((id) => known.get(id) ?? []);
  const isSorted = numbers.every((number, index) => index === 0 || number <= numbers[index - 1]);
  if (!numbers.length || !isSorted) {
    const initiatives = new Map(order.map((id, index) => [id, order.length - index]));
    return { initiatives, estimatedIds: order };
  }
  // An unknown number ties with its neighbour's, and a tie keeps the running order.
  let [previous] = numbers;
  return {
    initiatives: new Map(order.map((id) => [id, (previous = known.get(id) ?? previous)])),
    estimatedIds: order.filter((id) => !known.has(id)),
  };
}

/**
 * Return the numbers that this browser saved for the running order, or else this fight's rolls.
 *
 * @param {Table} table
 * @returns {Initiatives}
 */
function getKnownInitiatives({ id, entries }) {
  const saved = getStorage(id).get();
  const lastIndex = entries.findLastIndex(isSetTurns);
  if (saved && (lastIndex < 0 || entries[lastIndex].sequence === saved.sequence)) {
    return new Map(saved.initiatives);
  }
  const endIndex = entries.findLastIndex(
    (entry) => isSetTurns(entry) && !entry.claims.outcome?.turn,
  );
  return collectRolls(entries.slice(endIndex + 1, lastIndex + 1));
}

/** @param {Entry} entry */
const isSetTurns = ({ operation }) => operation === "setTurns";

/**
 * Return each character's last roll in `entries` whose label says initiative.
 *
 * @param {Table["entries"]} entries
 * @returns {Initiatives}
 */
function collectRolls(entries) {
  const rolls = entries.filter(
    ({ operation, claims, reverted }) =>
      operation === "rollDice" && !reverted && INITIATIVE_LABEL.test(claims.input?.label ?? ""),
  );
  return new Map(rolls.map(({ claims }) => [claims.input?.character, claims.outcome?.total]));
}
