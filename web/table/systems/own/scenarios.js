// Scenarios and megaspells, with Play, Energy and Mind.

import { choice, number, once, pick, text, tick, wide } from "../../forms/fields.js";
import { group, list, more, when } from "../../forms/groups.js";
import { targets } from "../targets.js";

const KINDS = ["COMBAT", "DEFEND", "ESCAPE", "PHYSICAL", "CONFRONT", "SOCIAL", "STUDY", "MAGIC"];
const POOLS = { "": "That of the kind", ENERGY: "Energy", MIND: "Mind" };
const BOTCHES = { HIGHEST_COMPLETED: "The highest d10 so far", ALL_COMPLETED: "Every d10 so far" };
const CHECKS = {
  roll: "Roll for it",
  passed: "It succeeds",
  failed: "It fails",
  open: "Undecided",
};
const MOST_HAND_OVERS = 3;

const factor = ({ name = "" }) => [
  text("name", "Factor", name, { required: true }),
  number("rating", "Rating", 10, -1000, 1000),
  more(
    "Pool and skill",
    wide(choice("pool", "Pool", "", POOLS)),
    group(
      "skill",
      text("name", "Skill, used if better", ""),
      number("rating", "Skill's rating", null, -1000, 1000, "None"),
    ),
  ),
];

const factors = (items) =>
  list("factors", {
    title: "Factors, at a d10 each",
    noun: "factor",
    row: factor,
    items,
    least: items.length,
    most: 20,
  });

function teamFields({ table, actor }, ...others) {
  const teammates = () => targets(table, "adventurer", actor.id);
  const row = () => [wide(pick("character", "Assistant", teammates)), factors([{}])];
  return [
    when(
      ({ assistants }) => teammates().length || assistants?.length,
      list("assistants", { title: "Assistants", noun: "assistant", row, most: 10 }),
    ),
    more(
      "More",
      others,
      wide(number("energyLossOnFailure", "Energy lost on a failure", 0, 0, 100)),
      once(tick("riskPlay", "Risk a collapse, when low on Play")),
    ),
  ];
}

const scenario = {
  fields: (scene) => [
    choice("kind", "Kind", "COMBAT", KINDS),
    text("label", "What for", "", { placeholder: "The bridge" }),
    choice("decided", "Success", "roll", CHECKS),
    when(({ decided }) => decided === "roll", number("chance", "Base chance, %", 40, -1000, 1000)),
    factors([{ name: "Strength" }]),
    teamFields(scene),
  ],
  input: ({ decided, chance, ...values }, { actor }) => ({
    character: actor.id,
    ...values,
    check: { roll: { chance }, passed: { passed: true }, failed: { passed: false } }[decided],
  }),
};

const spell = ({ name = "" }) => [
  text("name", "Cast", name, { required: true }),
  group("check", number("chance", "Chance, %", 80, -1000, 1000, "It passes")),
];

const megaspell = {
  name: "Megaspell",
  button: "Chain the casts",
  fields: (scene) => [
    list("megaspell", {
      title: "Casts",
      noun: "cast",
      row: spell,
      items: [{ name: "Spark" }, { name: "Gust" }],
      least: 1,
      most: 20,
    }),
    factors([]),
    teamFields(scene, wide(choice("botchCost", "A botch costs", "HIGHEST_COMPLETED", BOTCHES))),
  ],
  input: (values, { actor }) => ({ character: actor.id, kind: "MAGIC", ...values }),
};

export const scenarios = (drawn) => [scenario, megaspell].map((own) => ({ ...drawn, ...own }));

/** The same scenario, led by a fresher teammate, with the tired one assisting this once. */
export function handOvers({ table, actor }, values) {
  const { assistants = [] } = values;
  const handOver = (lead) => {
    const asAssistant = assistants.find(({ character }) => character === lead.id);
    // Whoever brings no factor has nothing to assist with.
    const tired = values.factors.length ? [{ character: actor.id, factors: values.factors }] : [];
    return {
      words: `Hand over to ${table.nameOf(lead.id)}`,
      actor: lead.id,
      values: {
        ...values,
        factors: asAssistant?.factors ?? [],
        assistants: [...tired, ...assistants.filter((each) => each !== asAssistant)],
        riskPlay: false,
      },
      replaces: true,
      resetValues: { assistants: [] },
    };
  };
  return table.mine
    .filter(({ adventurer, hidden }) => !hidden && adventurer?.play > actor.adventurer.play)
    .filter(({ adventurer }) => !adventurer.incapacitated && !adventurer.restPoints)
    .slice(0, MOST_HAND_OVERS)
    .map(handOver);
}
