// @ts-check
// The dialog that sets the turn order, or changes it in a running fight.

import { el } from "../../shared/dom.js";
import { hint, number, tick } from "../forms/fields.js";
import { objection } from "../forms/refusals.js";
import {
  getNewRolls,
  getRunningInitiatives,
  loadEntriesSinceOrder,
  saveInitiatives,
} from "../tables/initiatives.js";
import { formDialog } from "./dialog.js";

/** @import { Session } from "rollproof-client" */
/** @import { SessionCharacter, SessionTurn } from "rollproof-client/types" */
/** @import { SharedTable } from "../tables/shared.js" */

const MAX_INITIATIVE = 1e6;

let isLoading = false;

/**
 * Open the dialog, with the running order's numbers and any newer initiative rolls filled in.
 *
 * @param {SharedTable} table
 */
export async function openTurnOrderDialog(table) {
  if (isLoading) return;
  const session = /** @type {Session} */ (/** @type {unknown} */ (table.session));
  if (session.turn) {
    isLoading = true;
    await loadEntriesSinceOrder(table).catch((error) => table.report(error));
    isLoading = false;
  }
  /** @type {SessionCharacter[]} */
  const party = table.party;
  const runningOrder = session.turn?.order ?? [];
  const newRolls = getNewRolls(table);
  const running = getRunningInitiatives(table, runningOrder);
  const initiatives = new Map([...running.initiatives, ...newRolls]);
  const estimatedNames = running.estimatedIds
    .filter((id) => !newRolls.has(id))
    .map((id) => table.nameOf(id));
  const isFullReroll = runningOrder.every((id) => newRolls.has(id));
  /** @type {(character: SessionCharacter, index: number) => HTMLElement} */
  const renderField = ({ id }, index) =>
    number(
      `initiative${index}`,
      table.nameOf(id),
      initiatives.get(id) ?? "",
      -MAX_INITIATIVE,
      MAX_INITIATIVE,
      "Not in it",
    );
  const endTurns = () =>
    table
      .send("setTurns", { order: [] })
      .catch((error) => table.report(error))
      .then(() => dialog.close());

  const dialog = formDialog(table, {
    title: "Turn order",
    fields: [
      hint("The highest goes first. Rolls that are labelled “Initiative” are filled in."),
      estimatedNames.length > 0 &&
        hint(
          `This browser does not know the initiative of ${estimatedNames.join(", ")}.`,
          " Their numbers only keep the present order, so check where a new roll belongs.",
        ),
      party.map(renderField),
      session.turn && tick("restarts", "Start again at round 1, with the highest", isFullReroll),
    ],
    button: "Set the order",
    describeProgress: undefined,
    others:
      session.turn &&
      el("button", { type: "button", class: "apart", onclick: endTurns }, "End the turns"),
    /** @param {Record<string, any>} values */
    async submit(values) {
      /** @param {string} id */
      const getTieBreaker = (id) =>
        runningOrder.includes(id) ? runningOrder.indexOf(id) : runningOrder.length;
      const sorted = party
        .map(
          ({ id }, index) => /** @type {[string, number]} */ ([id, values[`initiative${index}`]]),
        )
        .filter(([, initiative]) => initiative != null)
        .sort((a, b) => b[1] - a[1] || getTieBreaker(a[0]) - getTieBreaker(b[0]));
      if (!sorted.length) throw objection("Give at least one character a number.");
      const order = sorted.map(([id]) => id);
      const { receipt } = await table.sendOnCurrent("setTurns", () => ({
        order,
        ...(session.turn && !values.restarts && continueTurn(session.turn, order)),
      }));
      /** @param {[string, number]} pair */
      const isEstimate = ([id, initiative]) =>
        running.estimatedIds.includes(id) &&
        !newRolls.has(id) &&
        initiative === initiatives.get(id);
      saveInitiatives(
        table.id,
        receipt.sequence,
        sorted.filter((pair) => !isEstimate(pair)),
      );
    },
  });
}

/**
 * Return who is up, and in which round, once `order` replaces the order of `turn`.
 * If `order` omits the character who is up, the turn passes to the next one that it includes.
 *
 * @param {SessionTurn} turn
 * @param {string[]} order
 * @returns {{character: string, round: number}}
 */
function continueTurn({ order: oldOrder, character, round }, order) {
  const next = oldOrder.slice(oldOrder.indexOf(character)).find((id) => order.includes(id));
  return next ? { character: next, round } : { character: order[0], round: round + 1 };
}
