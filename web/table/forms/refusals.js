// Why something came to nothing, in the page's words. The server words it for programmers.

import { NoAnswer, ProofError, Refusal, RollproofError } from "../../client/index.js";
import { SHAPES } from "../../client/parts.js";
import { el } from "../../shared/dom.js";
import { linkTo } from "../../shared/fragment.js";
import { fieldAt, labelOf } from "./values.js";

export const BAD_LINK =
  "This link does not open a table. It may have been cut short or withdrawn, or the table may be" +
  " gone. Ask the game master for a new link.";
const SENTENCES = {
  SESSION_NOT_FOUND: BAD_LINK,
  SESSION_CLOSED: "The game master has closed this table. Its log can still be read.",
  CHARACTER_NOT_FOUND: "That character has left the table. Choose another.",
  UNAUTHENTICATED: "This server needs an API key. Try again, and give one.",
  RATE_LIMITED: "The server is turning requests away just now. Wait a little, and try again.",
  STALE_SEQUENCE: "The table had moved on, so nothing was done. Do it again if it still stands.",
  CALL_NOT_FOUND: "That roll is no longer asked for.",
  FACES_MISMATCH: "Not all of your own dice were given, so nothing was done. Begin again.",
};
const WITHDRAWN =
  "The game master has withdrawn your link, or deleted the table. Ask them for a new link.";
const REPLACED = "This link no longer works: the table was deleted, or its key was changed.";
const NO_ANSWER =
  "The server did not answer, and nothing was changed. Check the connection and try again.";
const NO_ANSWER_PARTIAL =
  "The server did not answer, so the rest was not done. Check the connection and try again.";

/** What the page calls the API's operations and rights. The systems add their actions. */
export const PAGE_NAMES = new Map([
  ["setCharacter", "Set up"],
  ["correctCharacter", "Set up"],
  ["newMonster", "Add a monster"],
  ["targetsAnyone", "May act on others"],
]);
const FIELDS = new Set(Object.values(SHAPES).flatMap(Object.keys));

// A quotation, a field's path, a camelCase name, or the owner.
const API_WORDS = /"[^"]*"|\binput(?:\.\w+)+|\b[a-z]+(?:[A-Z][a-z]+)+\b|\bthe owner\b/g;

/** A refusal that the page makes itself. */
export function objection(message, ...field) {
  return new Refusal([{ code: "INVALID_INPUT", message, field, needs: null }]);
}

/** Anything but the client's errors is a bug of the page's, and is thrown on. */
export function refusalNotice(error, { form, table, progress } = {}, ...buttons) {
  if (!(error instanceof RollproofError)) throw error;
  if (form && error.field?.length) fieldAt(form, error.field)?.dispatchEvent(new Event("invalid"));
  return el(
    "div",
    { class: error instanceof ProofError ? "notice bad" : "notice" },
    progress && el("p", {}, el("b", {}, progress)),
    explained(error, form, table, Boolean(progress)).map((words) => el("p", {}, words)),
    buttons.flat().some(Boolean) && el("div", { class: "row wrap" }, buttons),
  );
}

/** Mark the field that a refusal is about, until the form is next edited. */
export function markField(form, error) {
  const field = error.field?.length && fieldAt(form, error.field);
  if (!field?.labels) return;
  field.setAttribute("aria-invalid", "true");
  form.addEventListener("input", () => field.removeAttribute("aria-invalid"), { once: true });
}

function explained(error, form, table, isPartial) {
  if (error instanceof NoAnswer) return [isPartial ? NO_ANSWER_PARTIAL : NO_ANSWER];
  if (error instanceof ProofError) {
    const href = linkTo("verify", { receipt: error.token });
    const evidence = error.token && el("a", { href, target: "_blank" }, "Keep this receipt");
    return [`The server's answer failed a check, so it is not used. ${error.message}`, evidence];
  }
  if (!(error instanceof Refusal)) return [error.message];
  if (error.name === "Revoked") return [table?.isOwner ? REPLACED : WITHDRAWN];
  const sentences = error.errors.map((it) => SENTENCES[it.code] ?? reworded(it, form, table));
  return [...new Set(sentences)];
}

export function reworded({ message }, form, table) {
  const label = (path) => {
    const field = form && fieldAt(form, path);
    field?.dispatchEvent(new Event("invalid")); // This opens its fold.
    const words = (field && labelOf(field)) ?? PAGE_NAMES.get(path.at(-1));
    return words && `“${words}”`;
  };
  const spaced = (name) => name.replace(/[A-Z]/g, " $&").toLowerCase();
  const pageWords = message.replace(API_WORDS, (word) => {
    if (word === "the owner") return "the game master";
    if (word.startsWith('"')) return table?.characters.get(word.slice(1, -1))?.name ?? word;
    const path = word.split(".");
    return label(path) ?? (path[1] || FIELDS.has(word) ? spaced(path.at(-1)) : word);
  });
  return pageWords === message ? message : pageWords[0].toUpperCase() + pageWords.slice(1);
}
