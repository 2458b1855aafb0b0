// The rule systems, drawn from the server's description. The rules themselves stay on the server.
//
// A module in own/ may put hand-made parts in the place of those that are drawn:
//   states     by name, any of the parts that `stateOf` makes, and `create(values, table)`
//   actions    by operation, a function from the drawn action to those to offer
//   remedies   for a refusal's code, `(scene, values)` gives the ways forward: each has its `words`,
//              and the `action`, `actor` and `values` to go to, as `ActionChoice.go` takes them
//   example    a character to begin solo play with
// An action may also have `start(scene)`, the values to begin with, and `drawnFrom(scene)`, which
// has its form drawn anew when it changes. A scene is the `table` and the `actor`, if there is one.

import { hint } from "../forms/fields.js";
import { PAGE_NAMES } from "../forms/refusals.js";
import { oddsOf } from "./charts.js";
import { isRole, learnTypes, statesTaken, typeOf } from "./described.js";
import { canBeCast, cleaned, formOf, inputOf, mergedChanges, stateOfActor } from "./forms.js";
import { gaugeOf } from "./gauges.js";
import playEnergyMind from "./own/play-energy-mind.js";
import powerDie from "./own/power-die.js";
import usageDice from "./own/usage-dice.js";

const OWN = [powerDie, usageDice, playEnergyMind];
const own = (part) => Object.assign({}, ...OWN.map((each) => each[part]));

export const EXAMPLES = OWN.map(({ example }) => example);
export const REMEDIES = own("remedies");
/** These three are filled by `loadSystems`. */
export const [STATES, ACTIONS, HOUSE_RULES] = [[], [], []];

export async function loadSystems(table) {
  if (ACTIONS.length) return;
  const { systems, types } = await table.ask("ruleSystems");
  learnTypes(types);
  STATES.push(...systems.flatMap(({ states }) => states.map(stateOf)));
  HOUSE_RULES.push(...systems.flatMap(({ houseRules }) => houseRules));
  const actions = systems.flatMap((system) =>
    system.actions.flatMap((it) => actionsOf(it, system)),
  );
  for (const action of actions) {
    const isShared = actions.some((other) => other !== action && other.name === action.name);
    ACTIONS.push(isShared ? { ...action, name: `${action.name} (${action.system})` } : action);
  }
  // Anyone can make a roll that takes no state, so those come last.
  const rank = ({ isPlain, operation }) => (operation === "rollDice" ? 1 : 2 * isPlain);
  ACTIONS.sort((a, b) => rank(a) - rank(b));
  for (const { operation, name } of ACTIONS.toReversed()) PAGE_NAMES.set(operation, name);
}

function stateOf({ name: state, type }) {
  return {
    state,
    name: typeOf(type).title,
    about: typeOf(type).about,
    fields: (table, stored) => formOf(type, { table }, { stored }),
    create: (values) => cleaned(type, values),
    merge: (...given) => mergedChanges(type, ...given),
    gauge: (stored) => gaugeOf(type, stored),
    ...own("states")[state],
  };
}

function actionsOf(described, system) {
  const { name: operation, title, button, about, input: type, outcome, odds, answer } = described;
  const takesState = (field) => ["STATE", "TARGET"].includes(field.kind) || isRole(field);
  const drawn = {
    operation,
    type,
    outcome,
    name: title,
    button,
    system: system.title,
    state: stateOfActor(type),
    isPlain: !typeOf(type).fields.some(takesState),
    offered: (scene) => canBeCast(type, scene),
    fields: (scene) => [about && hint(about), formOf(type, scene)],
    input: (values, scene) => inputOf(type, values, scene),
    statesIn: (input) => statesTaken(type, input),
    odds: odds && { query: odds, draw: (told) => oddsOf(answer, told) },
  };
  return own("actions")[operation]?.(drawn) ?? drawn;
}
