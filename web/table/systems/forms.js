// Forms drawn from a type's description, and their values as the API takes them.

import { el } from "../../shared/dom.js";
import { choice, number, once, pick, text, tick, ticks, wide, wordsFor } from "../forms/fields.js";
import { group, list, more, when } from "../forms/groups.js";
import { objection } from "../forms/refusals.js";
import { fieldsOf, isRole, ofKind, stateName, typeOf } from "./described.js";
import { candidates } from "./targets.js";

const LONG_TITLE = 30;

/**
 * The fields of a type. A scene has the `table` and the `actor`. A `stored` state fills them in.
 * Unless it is `chosen`, a character that is no target is the actor, and needs no field.
 */
export function formOf(type, scene, { stored, chosen, without } = {}) {
  const shown = fieldsOf(type).filter((it) => it.hint.place !== "nowhere" && it !== without);
  const draw = (field) => {
    const value = stored ? stored[field.name] : (field.hint.initial ?? field.hint.default);
    const drawn = fieldFor(field, value, { ...scene, type, chosen, isStored: Boolean(stored) });
    const conditions = Object.entries(field.hint.when ?? {});
    const holds = (values) => conditions.every(([name, any]) => any.includes(values[name] ?? null));
    return drawn && conditions.length ? when(holds, drawn) : drawn;
  };
  const isFolded = ({ hint }) => hint.place === "folded";
  const folded = shown.filter(isFolded).map(draw).filter(Boolean);
  return [shown.filter((it) => !isFolded(it)).map(draw), folded.length > 0 && more("More", folded)];
}

function fieldFor(field, value, scene) {
  const { kind, name, title, isList } = field;
  if (kind === "TARGET" || (kind === "CHARACTER" && scene.chosen)) {
    const words = title === "Character" && kind === "TARGET" ? "Target" : title;
    return pick(name, words, () => candidates(scene, scene.type));
  }
  if (isList) return listFor(field, value ?? [], scene);
  if (kind === "PART") return isRole(field) ? roleFor(field, scene) : partFor(field, value, scene);
  const drawn = plainField(field, value, scene);
  return drawn && title.length > LONG_TITLE ? wide(drawn) : drawn;
}

function plainField(field, value, scene) {
  const { kind, name, title, least, most, hint } = field;
  const mayBeEmpty = field.nullable || (!field.required && hint.default === undefined);
  if (kind === "FLAG") {
    const box = tick(name, title, value === true);
    return hint.stays ? box : once(box);
  }
  if (kind === "CHOICE") return choice(name, title, value ?? "", choicesOf(field, mayBeEmpty));
  if (kind === "NUMBER") {
    const start = value ?? (mayBeEmpty ? null : Math.max(least ?? 0, 0));
    return number(name, title, start, least, most, mayBeEmpty && (hint.about ?? "None"));
  }
  if (kind !== "TEXT") return null;
  if (hint.among) return among(field, scene);
  const limits = { maxlength: most, required: !mayBeEmpty && least > 0, placeholder: hint.about };
  return text(name, title, value ?? "", limits);
}

function choicesOf({ choices, hint }, mayBeEmpty) {
  const pairs = choices.map((value) => [value, wordsFor(value)]);
  return { ...(mayBeEmpty && { "": "None" }), ...Object.fromEntries(pairs), ...hint.choices };
}

/** The names in a list of the character's state. A hidden character's must be typed. */
function among({ name, title, hint }, { table, actor }) {
  const itemsOf = ({ character = actor?.id } = {}) =>
    hint.among.split(".").reduce((part, step) => part?.[step], table.characters.get(character));
  const isUnseen = ({ character }) => !table.isOwner && table.characters.get(character)?.hidden;
  const offered = (values) =>
    (itemsOf(values) ?? []).map(({ name, ...rest }) => [
      name,
      `${name} (${Object.values(rest).map(wordsFor).join(", ")})`,
    ]);
  return [
    when((values) => !isUnseen(values), pick(name, title, offered, itemsOf()?.[0]?.name)),
    when(isUnseen, text(name, title, "", { required: true })),
  ];
}

/** The actor has the first role that is no target, if the input names nobody else who acts. */
export function leadOf(type) {
  if (ofKind(type, "CHARACTER")) return null;
  const acts = (it) => isRole(it) && it.required && !it.isList && ofKind(it.type, "CHARACTER");
  return fieldsOf(type).find(acts);
}

function roleFor(field, scene) {
  const { name, title, type, nullable } = field;
  if (!scene.chosen && field === leadOf(scene.type)) return group(name, formOf(type, scene));
  const who = ofKind(type, "CHARACTER", "TARGET");
  const others = () => candidates(scene, type, scene.actor?.id);
  const menu = pick(who.name, title, others, "", nullable ? "None" : undefined);
  const rest = formOf(type, scene, { chosen: true, without: who });
  return group(
    name,
    menu,
    when(({ character }) => character, rest),
  );
}

/** An optional part is switched on by its first choice, if its hint has words for none. */
function partFor({ name, title, type, nullable }, value, scene) {
  const stored = scene.isStored && value;
  const [first] = fieldsOf(type);
  if (nullable && first?.hint.choices?.[""]) {
    const start = value ? (value[first.name] ?? first.hint.initial) : "";
    const menu = choice(first.name, first.title, start, choicesOf(first, true));
    const rest = formOf(type, scene, { stored, without: first });
    return group(
      name,
      menu,
      when((values) => values[first.name], rest),
    );
  }
  const fields = group(name, formOf(type, scene, { stored }));
  if (!nullable) return [el("p", { class: "hint" }, title), fields];
  return [tick(`with-${name}`, title, Boolean(value)), when((it) => it[`with-${name}`], fields)];
}

function listFor(field, items, scene) {
  const { name, title, type, kind, least, most } = field;
  if (kind === "CHOICE") return ticks(name, title, () => Object.entries(choicesOf(field)), items);
  const noun = type ? typeOf(type).title.toLowerCase() : "value";
  const one = { ...field, name: "value", title, required: true, least: null, most: null, hint: {} };
  const row = (item) => {
    if (!type) return plainField(one, item.value, scene);
    const isGiven = Object.keys(item).length > 0;
    const was = scene.isStored && item.name;
    return [
      formOf(type, scene, { stored: isGiven && item, chosen: true }),
      was && el("input", { type: "hidden", name: "was", value: was }),
    ];
  };
  const rows = type ? [...items] : items.map((value) => ({ value }));
  while (rows.length < least) rows.push({});
  return list(name, { title, noun, row, items: rows, least: least ?? 0, most: most ?? Infinity });
}

/** A form's values without what only the form needs. */
export function cleaned(type, values = {}) {
  const valueOf = (field) => {
    const value = values[field.name];
    if (field.kind !== "PART") {
      return field.isList && field.kind !== "CHOICE" ? value?.map((it) => it.value) : value;
    }
    if (field.isList) return value?.map((item) => cleaned(field.type, item));
    const isGiven = value || values[`with-${field.name}`] || (field.required && !field.nullable);
    return isGiven ? cleaned(field.type, value) : undefined;
  };
  const pairs = fieldsOf(type).map((field) => [field.name, valueOf(field)]);
  return Object.fromEntries(pairs.filter(([, value]) => value !== undefined));
}

export function inputOf(type, values, { actor }) {
  const input = cleaned(type, values);
  const lead = ofKind(type, "CHARACTER") ? input : input[leadOf(type)?.name];
  if (lead) lead.character = actor?.id;
  if (ofKind(type, "BY")) input.by = actor?.id;
  return input;
}

/** The state that the actor needs for an action, if any. */
export function stateOfActor(type) {
  const lead = ofKind(type, "CHARACTER") ? type : leadOf(type)?.type;
  const state = lead && ofKind(lead, "STATE");
  return state ? stateName(state.type) : undefined;
}

/** Whether there is someone for each role that must be filled. A trap needs no attacker. */
export function canBeCast(type, scene) {
  const { table, actor } = scene;
  const state = stateOfActor(type);
  if (state ? !actor?.[state] : ofKind(type, "BY") && !actor && !table.isOwner) return false;
  if (ofKind(type, "TARGET") && !candidates(scene, type).length) return false;
  const roles = fieldsOf(type).filter((it) => isRole(it) && it.required && it !== leadOf(type));
  return roles.every((role) => candidates(scene, role.type, !role.isList && actor?.id).length);
}

/** The correction for a form's `changes`. It keeps what happened to a list's items meanwhile. */
export function mergedChanges(type, changes, initial, current) {
  for (const { name, title, nullable, hint } of fieldsOf(type)) {
    if (nullable && !hint.when && name in changes && changes[name] === undefined) {
      throw objection(`A correction cannot empty “${title}”. Take the whole state away first.`);
    }
  }
  const [merged, removals] = [{ ...changes }, {}];
  for (const [name, rows] of Object.entries(changes)) {
    if (!Array.isArray(rows) || !initial[name]?.some((row) => row.was)) continue;
    merged[name] = mergedRows(rows, initial[name], current[name]);
    // The server merges by name, so a deleted or renamed item must be removed explicitly.
    const keptNames = new Set(merged[name].map((row) => row.name));
    const removedNames = current[name].map((item) => item.name).filter((it) => !keptNames.has(it));
    if (removedNames.length) removals[getRemovalField(name)] = removedNames;
  }
  const whole = cleaned(type, merged);
  const isChanged = ([name]) => name in changes || `with-${name}` in changes;
  return { ...Object.fromEntries(Object.entries(whole).filter(isChanged)), ...removals };
}

/** The correction field that removes items from the list `name`, such as `removeValues`. */
const getRemovalField = (name) => `remove${name[0].toUpperCase()}${name.slice(1)}`;

function mergedRows(rows, initial, current) {
  const among = (some, name) => some.find((each) => (each.was ?? each.name.trim()) === name);
  const asNow = (row) => {
    const [then, now] = [among(initial, row.was), among(current, row.was)];
    const isEdited = ([key, value]) => JSON.stringify(value) !== JSON.stringify(then[key]);
    if (!then) return row;
    const edits = Object.entries(row).filter(isEdited);
    if (now) return { ...now, ...Object.fromEntries(edits) };
    return edits.length ? row : [];
  };
  const isNew = ({ name }) => !among([...initial, ...rows], name.trim());
  return [...rows.flatMap(asNow), ...current.filter(isNew)];
}
