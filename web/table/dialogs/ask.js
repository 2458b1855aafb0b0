// Asking one player or all for a roll.

import { hint, number, text, tick, ticks } from "../forms/fields.js";
import { objection } from "../forms/refusals.js";
import { formDialog } from "./dialog.js";

/** Each character of each player who has a key, and each such player who has none. */
function rollers(table) {
  const players = [...table.players.values()].filter(({ name }) => table.session.keys.has(name));
  return players.flatMap(({ name, characters }) => {
    const played = characters.filter((id) => table.characters.has(id));
    if (!played.length) return [[JSON.stringify([name]), name]];
    return played.map((id) => [JSON.stringify([name, id]), `${name}, for ${table.nameOf(id)}`]);
  });
}

export function askForRoll(table) {
  const absent = [...table.players.keys()].filter((name) => !table.session.keys.has(name));
  const everyone = rollers(table).map(([value]) => value);
  const recipients = ticks(
    "who",
    "Who rolls",
    () => rollers(table),
    everyone,
    "Choose at least one.",
  );
  const getCheckedBoxes = () => [...recipients.querySelectorAll(":checked")];
  const getLabel = (box) => box.parentElement.textContent;
  const sentLabels = [];
  formDialog(table, {
    title: "Ask for a roll",
    fields: [
      text("label", "What for", "", { placeholder: "Initiative" }),
      text("notation", "Dice", "1d20", { required: true, maxlength: 256 }),
      number("against", "Target", "", -1000, 1000, "None"),
      recipients,
      absent.length > 0 && hint(`Yet to open their link: ${absent.join(", ")}.`),
      tick("secret", "In secret: they throw without seeing the roll"),
    ],
    button: "Ask",
    async submit({ who, secret, ...roll }, _, signal) {
      if (!who.length) throw objection("Nobody can be asked until a player has opened their link.");
      const labels = new Map(getCheckedBoxes().map((box) => [box.value, getLabel(box)]));
      for (const each of who) {
        signal.throwIfAborted();
        const [thrower, character] = JSON.parse(each);
        await table.send(
          "rollDice",
          { ...roll, character },
          { secret, call: { thrower, ask: true } },
        );
        sentLabels.push(`${labels.get(each)} (${roll.notation})`);
        // So that a second submission asks only the others.
        for (const box of getCheckedBoxes()) if (box.value === each) box.checked = false;
      }
    },
    describeProgress() {
      if (!sentLabels.length) return null;
      const remaining = getCheckedBoxes().map(getLabel).join("; ");
      return `Already asked: ${sentLabels.join("; ")}. Not asked: ${remaining}.`;
    },
  });
}
