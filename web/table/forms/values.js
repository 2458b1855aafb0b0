// A form's values, in the shape of the API's input. A named fieldset is an object, or a list.

const updates = new WeakMap();
const resizers = new WeakMap();
const resetValues = new WeakMap();

/** The named fields and fieldsets that belong to `box` itself. */
function partsOf(box) {
  return [...box.querySelectorAll("[name]")].filter((part) => {
    const owner = part.parentElement.closest("[name]");
    return owner === box || !box.contains(owner);
  });
}

const partsInUse = (box) => partsOf(box).filter((part) => !part.matches(":disabled"));

/** What is left empty or switched off is left out. */
export function valuesOf(box) {
  const pairs = partsInUse(box).map((part) => [part.name, valueOf(part)]);
  return Object.fromEntries(pairs.filter(([, value]) => value !== undefined));
}

function valueOf(part) {
  if (part.matches(".list")) return partsOf(part).map(valuesOf);
  if (part.matches(".ticks")) return [...part.querySelectorAll(":checked")].map((it) => it.value);
  if (part.matches("fieldset")) {
    const values = valuesOf(part);
    return Object.keys(values).length ? values : undefined;
  }
  if (part.type === "checkbox") return part.checked;
  if (part.type === "number") return part.value ? part.valueAsNumber : undefined;
  // A choice may be a character's id, which is matched exactly.
  return (part.matches("select") ? part.value : part.value.trim()) || undefined;
}

/** With `replaces`, an optional field that `values` lacks is emptied, as `valuesOf` read it. */
export function setValues(box, values, { replaces = false } = {}) {
  for (const part of partsOf(box)) {
    const value = values[part.name] ?? (replaces ? getEmptyValue(part) : values[part.name]);
    if (value === undefined) continue;
    if (part.matches(".list")) {
      resizers.get(part)(value.length);
      partsOf(part).forEach((row, at) => setValues(row, value[at] ?? {}, { replaces }));
    } else if (part.matches("fieldset")) setValues(part, value, { replaces });
    else part[part.type === "checkbox" ? "checked" : "value"] = value;
  }
}

/** A required field is absent from a form's values only if it was disabled, and keeps its value. */
function getEmptyValue(part) {
  if (part.matches(".list")) return [];
  if (part.matches("fieldset")) return {};
  return part.required ? undefined : "";
}

export function resizable(list, resize) {
  resizers.set(list, resize);
  return list;
}

/** The field that a refusal's path names. Steps that the form has no part for are passed over. */
export function fieldAt(form, path) {
  const step = (box, name) =>
    (box.matches(".list") ? partsOf(box)[name] : partsInUse(box).find((it) => it.name === name)) ??
    box;
  const reached = path.reduce(step, form);
  if (reached.name === path.at(-1)) return reached;
  return [...reached.querySelectorAll("[name]:enabled")].find((it) => it.name === path.at(-1));
}

/** A field's name on the page: its label, without the explanation. */
export function labelOf(field) {
  const label = field.labels?.[0] ?? field.querySelector(":scope > legend");
  const words = [...(label?.childNodes ?? [])].find((node) => node instanceof Text);
  return words?.data.split(/[:,]/)[0];
}

/** `update` gets the values around the element, whenever they or the table may have changed. */
export function live(element, update) {
  updates.set(element, update);
  element.dataset.live = "";
  return element;
}

export function refresh(form) {
  for (const element of form.querySelectorAll("[data-live]")) {
    updates.get(element)(valuesOf(element.parentElement.closest("[name], form")));
  }
}

/** The values that differ from those that the form began with. One that is gone is undefined. */
export function edited(values, initial = {}) {
  const differs = ([name, value]) => JSON.stringify(value) !== JSON.stringify(initial[name]);
  const emptied = Object.keys(initial).map((name) => [name, undefined]);
  const all = { ...Object.fromEntries(emptied), ...values };
  return Object.fromEntries(Object.entries(all).filter(differs));
}

/** A risk that was taken once must not be taken again unasked. */
export function clearOnce(box) {
  for (const flag of box.querySelectorAll("[data-once]")) flag.checked = flag.defaultChecked;
  setValues(box, resetValues.get(box) ?? {});
  resetValues.delete(box);
}

/** Have the next `clearOnce(box)` also set `values`. */
export function scheduleReset(box, values) {
  resetValues.set(box, values);
}
