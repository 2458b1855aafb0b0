// What a reader who has the entries before it can say of an entry, beyond its summary.

import { isObject } from "../../client/parts.js";
import { wordsFor } from "../forms/fields.js";
import { PAGE_NAMES, reworded } from "../forms/refusals.js";

const MOST_CHANGES = 8;

/** `before` has the characters as the entries that are shown left them. */
export function retold({ operation, sequence, outcome, claims }, before, nameOf) {
  if (operation === "invitePlayer" && outcome.player.since < sequence) {
    const { name, characters, targetsAnyone, faces } = outcome.player;
    const plays = characters.map((id) => nameOf(id) ?? id).join(" and ") || "no character";
    const rights = `${targetsAnyone ? "may" : "may not"} act on others`;
    return { summary: `${name} now plays ${plays}, ${rights}${faces ? ", with real dice" : ""}.` };
  }
  if (operation === "refuseAction") {
    const action = PAGE_NAMES.get(claims.input.operation) ?? claims.input.operation;
    return { summary: `${claims.session.actor}'s ${action} has no effect. ${reworded(outcome)}` };
  }
  if (operation !== "correctCharacter") return {};
  const after = outcome.character;
  const old = before.get(after.id);
  const changes = Object.keys(claims.input)
    .filter((name) => isObject(after[name]))
    .flatMap((name) => differences(old?.[name], after[name], claims.input[name]));
  const more = changes.length > MOST_CHANGES ? ["…"] : [];
  return { detail: [...changes.slice(0, MOST_CHANGES), ...more].join(", ") };
}

/** Without the state before, only the fields that were given can be told. */
function differences(old, now, given) {
  const [was, is] = [old && flat(old), flat(now)];
  const names = old ? Object.keys({ ...was, ...is }) : listCorrectedNames(given, now);
  const said = (value) => (value == null ? "none" : (YES_OR_NO[value] ?? wordsFor(value)));
  return names
    .filter((name) => (was?.[name] ?? null) !== (is[name] ?? null))
    .map((name) => `${name} ${was ? `from ${said(was[name])} ` : ""}to ${said(is[name])}`);
}

/** The names of the values that `changes` sets, and of the items that it removes from `state`. */
function listCorrectedNames(changes, state) {
  return Object.entries(changes).flatMap(([field, value]) =>
    field.startsWith("remove") && !(field in state) ? value : Object.keys(flat({ [field]: value })),
  );
}

const YES_OR_NO = { __proto__: null, true: "yes", false: "no" };

/** A state's values by their words. An item that has a name goes by that. */
function flat(state) {
  const inWords = (part) =>
    typeof part === "object" && part ? Object.values(part).map(inWords).join(" ") : part;
  const pairs = Object.entries(state).flatMap(([field, value]) => {
    if (Array.isArray(value) && value.every((item) => item?.name)) {
      return value.map(({ name, ...rest }) => [name, inWords(rest)]);
    }
    return [[field.replace(/[A-Z]/g, " $&").toLowerCase(), inWords(value)]];
  });
  return Object.fromEntries(pairs);
}
