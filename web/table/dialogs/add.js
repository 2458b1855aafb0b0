// Adding to the party. Nothing here can replace a character: each gets a new id.

import { randomId } from "../../client/parts.js";
import { number, text, wide } from "../forms/fields.js";
import { STATES } from "../systems/index.js";
import { formDialog } from "./dialog.js";
import {
  checkFree,
  freshStates,
  hiddenField,
  isTaken,
  nameField,
  systemFields,
  wants,
} from "./sheet.js";

const MOST_MONSTERS = 20;

/** A receipt has only ids, so they are readable. One who left must not come back as another. */
const newId = (name) => `${[...name].slice(0, 90).join("")}#${randomId().slice(0, 4)}`;

export function addCharacter(table) {
  formDialog(table, {
    title: "Add a character",
    fields: [nameField(), hiddenField(table, false), systemFields(table, {})],
    button: "Add",
    async submit(values, _, signal) {
      const { name, hidden } = values;
      const systems = STATES.filter((system) => wants(values, system));
      const states = await freshStates(table, systems, values);
      await table.setCharacter(() => {
        signal.throwIfAborted();
        checkFree(table, name);
        return { id: newId(name), name, hidden, ...states };
      });
    },
  });
}

export function addMonster(table) {
  const addedNames = []; // So that a second try, after a refusal half way, adds only the others.
  const printed = { maxlength: 256 };
  formDialog(table, {
    title: "Add a monster",
    fields: [
      nameField(),
      text("hitDice", "Hit Dice, as printed", "", {
        ...printed,
        required: true,
        placeholder: "4+1",
      }),
      number("count", "How many", 1, 1, MOST_MONSTERS),
      wide(text("damage", "Damage, as printed", "", { ...printed, placeholder: "1d4/1d4/2d6" })),
      hiddenField(table, true),
    ],
    button: "Add",
    async submit({ name, count, hidden, ...block }, _, signal) {
      const { combatant, attacks } = await table.ask("newMonster", block);
      while (addedNames.length < count) {
        let free;
        await table.setCharacter(() => {
          signal.throwIfAborted();
          free = numbered(table, name, count);
          const kept = attacks.length > 0 && { attacks: { items: attacks } };
          return { id: newId(free), name: free, hidden, combatant, ...kept };
        });
        addedNames.push(free);
      }
    },
    describeProgress: () =>
      addedNames.length > 0 && `Already added: ${addedNames.join(", ")}. “How many” includes them.`,
  });
}

function numbered(table, name, count) {
  const isFirst = !isTaken(table, name);
  if (isFirst && count === 1 && !isTaken(table, `${name} 1`)) return name;
  let next = isFirst ? 1 : 2;
  while (isTaken(table, `${name} ${next}`)) next++;
  return `${name} ${next}`;
}
