// Setting up a character who is in play. Only what was edited is sent, and it is applied to the
// character as they are when it arrives, so a wound taken meanwhile stays.

import { el } from "../../shared/dom.js";
import { hint, text, wide } from "../forms/fields.js";
import { objection } from "../forms/refusals.js";
import { edited } from "../forms/values.js";
import { STATES } from "../systems/index.js";
import { formDialog } from "./dialog.js";
import { checkFree, freshStates, hiddenField, nameField, systemFields, wants } from "./sheet.js";

export function setUp(table, id) {
  const character = table.characters.get(id);
  const onclick = () => remove(table, character, dialog);
  const dialog = formDialog(table, {
    title: `Set up ${table.nameOf(id)}`,
    fields: [
      nameField(character.name ?? id),
      hiddenField(table, character.hidden),
      systemFields(table, character),
      table.id && wide(text("reason", "Reason, for the log", "", { maxlength: 256 })),
    ],
    button: "Save",
    others: el("button", { type: "button", class: "apart", onclick }, "Remove"),
    submit: (...given) => save(table, id, ...given),
  });
}

async function save(table, id, values, initial, signal) {
  const current = () => {
    if (table.characters.has(id)) return table.characters.get(id);
    throw objection("This character has left the table, so there is nothing to set up.");
  };
  const { name, hidden } = edited(values, initial);
  const corrected = STATES.filter((system) => wants(values, system) && wants(initial, system))
    .map((system) => [system, edited(values[system.state] ?? {}, initial[system.state])])
    .filter(([, changes]) => Object.keys(changes).length);
  const merged = ([{ state, merge }, changes]) => [
    state,
    merge(changes, initial[state], current()[state] ?? initial[state]),
  ];
  if (name) checkFree(table, name, id);
  if (hidden) checkUnplayed(table, id);
  if (table.id && corrected.length && !values.reason) {
    throw objection("Give a reason for the correction. Everyone can read it in the log.", "reason");
  }

  const toggled = STATES.filter(
    (system) =>
      wants(values, system) !== wants(initial, system) &&
      wants(values, system) !== Boolean(current()[system.state]),
  );
  const added = toggled.filter((system) => wants(values, system));
  const removed = toggled.filter((system) => !wants(values, system));
  const addedStates = await freshStates(table, added, values);
  const changes = () => ({ name, ...addedStates, ...Object.fromEntries(corrected.map(merged)) });
  // A correction cannot remove a whole state. For that a copy replaces the character.
  if (removed.length) {
    const removedStates = Object.fromEntries(removed.map(({ state }) => [state, null]));
    const copy = () => ({ ...current(), ...removedStates, ...(hidden && { hidden }) });
    // There may be two steps, and the second must not be refused when the first is done.
    await table.ask("correctedCharacter", { input: { character: copy(), ...changes() } });
    signal.throwIfAborted();
    await table.setCharacter(copy);
  }
  const changesVisibility = (hidden ?? current().hidden) !== current().hidden;
  if (!corrected.length && !added.length && !name && !changesVisibility) return;
  if (!removed.length) signal.throwIfAborted();
  await table.correct(id, () => ({ ...changes(), hidden }), values.reason ?? "Set up");
}

function checkUnplayed(table, id) {
  const [player] = table.playersOf(id);
  if (!player) return;
  const fix = "Take them from that player first, with Change.";
  throw objection(
    `${player.name} plays ${table.nameOf(id)}, who cannot be hidden. ${fix}`,
    "hidden",
  );
}

function remove(table, character, sheet) {
  formDialog(table, {
    title: `Remove ${table.nameOf(character.id)}?`,
    fields: hint(
      "They leave the party, and their numbers go with them. ",
      table.id ? "Revert, in the log, brings them back." : "The log stays as it is.",
    ),
    button: "Remove them",
    async submit() {
      await table.remove(character.id);
      sheet.close();
    },
  });
}
