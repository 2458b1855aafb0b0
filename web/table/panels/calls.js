// The rolls that are still owed, and for a player the button that throws theirs.

import { seats } from "../../client/parts.js";
import { byId, el } from "../../shared/dom.js";
import { askForRoll } from "../dialogs/ask.js";
import { formDialog } from "../dialogs/dialog.js";
import { hint, text, wide } from "../forms/fields.js";
import { objection, PAGE_NAMES } from "../forms/refusals.js";
import { keyedList } from "./keyed.js";

const UNCONFIRMED =
  "The server has not answered, so this may or may not have been rolled." +
  " Pressing again is safe: it will count only once.";

export function callsPanel(table) {
  const bySequence = ({ sequence }) => sequence;
  const showOwed = keyedList(byId("calls"), bySequence, (call) => owed(table, call));
  const showAsked = keyedList(byId("asked"), bySequence, (call) => button(table, call));
  const showPending = keyedList(byId("pending-rolls"), bySequence, (call) =>
    renderPendingRoll(table, call),
  );
  byId("ask").addEventListener("click", () => askForRoll(table));

  return () => {
    const { session, me, canRun, obstacle } = table;
    const calls = [...session.calls.values()].map(({ sequence, thrower, key, ask }) => ({
      sequence,
      thrower,
      ask,
      canRun,
      what: wordsFor(table, table.claimsAt(sequence)?.input),
      isUnconfirmed: table.unconfirmedThrows.has(sequence),
      isMine: thrower === me.name,
      isHere: thrower === me.name && key === session.publicKey && !obstacle,
    }));
    showAsked(calls.filter(({ ask, isHere }) => ask && isHere));
    showOwed(calls.filter(({ ask, isHere }) => (ask ? !isHere : !canRun)));
    showPending(table.pendingRolls.map((roll) => ({ ...roll, what: wordsFor(table, roll) })));
    byId("ask").hidden = !canRun || !table.isUnseeded;
  };
}

/** A call that is sealed from this reader has no input. */
function wordsFor(table, { operation, input } = {}) {
  if (!input) return "a sealed roll";
  const { label, notation, against, by } = input;
  const names = [...seats(input)].map(([{ character }]) => table.nameOf(character)).join(", ");
  return [
    label && `${label}:`,
    notation ?? PAGE_NAMES.get(operation) ?? operation,
    against != null && `against ${against}`,
    by && `by ${table.nameOf(by)}`,
    names && `${by ? "on" : "for"} ${names}`,
  ]
    .filter(Boolean)
    .join(" ");
}

function button(table, { sequence, what, isUnconfirmed }) {
  const onclick = () => table.throw(sequence);
  const asks = el("small", {}, isUnconfirmed ? UNCONFIRMED : "The game master asks you to roll");
  return el("button", { class: "primary", onclick }, asks, " ", what);
}

function owed(table, call) {
  const { thrower, what, ask, isMine, isHere, canRun } = call;
  const who = isMine ? (isHere ? "this device" : "your other device") : thrower;
  return el(
    "li",
    { class: !ask && "prompt" },
    el("span", {}, "Waiting for ", el("b", {}, who), ` · ${what}`),
    canRun && renderCancelButton(table, call),
  );
}

function renderPendingRoll(table, call) {
  const { thrower, what } = call;
  const message = ` is not rolled yet. It will be, as soon as ${thrower}'s device answers.`;
  return el(
    "div",
    { class: "notice" },
    el("p", {}, el("b", {}, what), message),
    renderCancelButton(table, call, `${thrower}'s device did not answer`),
  );
}

function renderCancelButton(table, call, defaultReason = "") {
  const attributes = {
    class: "small",
    "aria-label": `Cancel the call to ${call.thrower}`,
    onclick: () => cancel(table, call, defaultReason),
  };
  return el("button", attributes, "Cancel");
}

function cancel(table, { sequence, thrower }, defaultReason) {
  formDialog(table, {
    title: `Cancel the call to ${thrower}?`,
    fields: [
      hint("Nothing is rolled. Every check of the log will say that this call was cancelled."),
      wide(
        text("reason", "Reason, for the log", defaultReason, { required: true, maxlength: 256 }),
      ),
    ],
    button: "Cancel the call",
    async submit({ reason }) {
      try {
        await table.send("cancelCall", { call: sequence, reason });
      } catch (error) {
        if (error.code !== "CALL_NOT_FOUND") throw error;
        const ending = await table.session.waitFor(sequence).catch(() => null);
        if (ending?.answers !== sequence || ending.operation === "refuseCall") throw error;
        throw objection(
          `It was rolled before it could be cancelled: see entry ${ending.sequence}.`,
        );
      }
    },
  });
}
