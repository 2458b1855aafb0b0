// Compares requests and responses with a receipt's claims. A receipt fills in defaults, but omits
// nulls, and omits a field that a later release added while it has its default.

import { IMPLIED } from "./implied.js";
import { SHAPES } from "./schema.js";

/** @import { Json } from "../results.js" */

/**
 * @typedef {object} Differences
 * @property {string[]} mismatched The paths whose values differ.
 * @property {string[]} unverified The paths that only one side has, and whose default is unknown:
 *   a plug-in's field, a later release's, or one that house rules fill in.
 */

/**
 * Return true if `value` is a JSON object, and not an array or null.
 *
 * @param {unknown} value
 * @returns {value is Json}
 */
export const isObject = (value) =>
  typeof value === "object" && value !== null && !Array.isArray(value);

/**
 * Return the input `value` as the server parses it. REST accepts 8 for "D8", and `last_gasp` for
 * `lastGasp`.
 *
 * @param {any} value
 * @param {string | undefined} type Undefined for a plug-in's type: `receiptValue` implies it.
 * @param {any} receiptValue The value at the same path in the receipt.
 * @returns {any}
 */
export function normalizeInput(value, type, receiptValue) {
  value = expandShorthand(value, receiptValue);
  if (Array.isArray(value)) {
    return value.map((item, index) => normalizeInput(item, type, receiptValue?.[index]));
  }
  if (!isObject(value)) {
    return value === receiptValue ? value : coerceScalar(value, type, receiptValue);
  }
  /** @type {Json} */
  const normalized = {};
  for (const [key, fieldValue] of Object.entries(value)) {
    if (fieldValue === null || key === "__typename") continue;
    const field = key.replace(/_(.)/g, (_, letter) => letter.toUpperCase());
    const fieldType = SHAPES[type ?? ""]?.[field]?.[0];
    normalized[field] = normalizeInput(fieldValue, fieldType, receiptValue?.[field]);
  }
  return { ...normalized, ...computeImpliedFields(normalized, type ?? "") };
}

/**
 * Return the full form of a state whose only field is a list. `value` may be the bare list or, if
 * the items are name-value pairs, a flat or nested object.
 *
 * @param {any} value
 * @param {any} receiptValue
 */
function expandShorthand(value, receiptValue) {
  const [listField, ...otherFields] = isObject(receiptValue) ? Object.keys(receiptValue) : [];
  if (otherFields.length || !Array.isArray(receiptValue?.[listField])) return value;
  if (Array.isArray(value)) return { [listField]: value };
  if (!isObject(value) || Array.isArray(value[listField])) return value;
  /** @type {(node: any, path: string[]) => Json[]} */
  const flattenToPairs = (node, path) =>
    isObject(node)
      ? Object.entries(node).flatMap(([key, child]) => flattenToPairs(child, [...path, key]))
      : [{ name: path.join("."), value: node }].filter(() => node != null);
  const isWrapped = Object.keys(value).length === 1 && isObject(value[listField]);
  return { [listField]: flattenToPairs(isWrapped ? value[listField] : value, []) };
}

/**
 * Return the first rule by which the server fills in `field` whose condition `input` meets.
 *
 * @param {Json} input
 * @param {string} type
 * @param {string} field
 */
function findImpliedRule(input, type, field) {
  /** @param {[string, unknown]} condition */
  const isMet = ([name, value]) => (input[name] ?? null) === value;
  return IMPLIED[type]?.[field]?.find(({ when }) => Object.entries(when).every(isMet));
}

/**
 * Return the fields that the server derives from the other fields of `input`.
 *
 * @param {Json} input
 * @param {string} type
 */
function computeImpliedFields(input, type) {
  const entries = Object.keys(IMPLIED[type] ?? {}).map((field) => {
    const { value, like: sourceField } = findImpliedRule(input, type, field) ?? {};
    return [field, sourceField ? (input[sourceField] ?? SHAPES[type][sourceField][1]) : value];
  });
  return Object.fromEntries(entries.filter(([, value]) => value != null));
}

/**
 * Convert `value` to `type` as the server does. Without `type`, use that of `receiptValue`.
 *
 * @param {unknown} value
 * @param {string | undefined} type
 * @param {unknown} receiptValue
 */
function coerceScalar(value, type, receiptValue) {
  const text = String(value).trim();
  const targetType =
    type ?? { number: "Int", boolean: "Boolean" }[String(typeof receiptValue)] ?? "enum";
  if (targetType === "Int") return Number(text);
  if (targetType === "Boolean") return text.toLowerCase() === "true";
  if (targetType !== "enum" || String(value) === receiptValue || (!type && receiptValue == null)) {
    return type || receiptValue != null ? String(value) : value;
  }
  const enumName = text.toUpperCase().replace(/[\s\-\u2010-\u2015\u2212]+/g, "_");
  return enumName.replace(/^(?:1?D)?(\d+)$/, "D$1");
}

/**
 * Return a receipt's `value` with the defaults that it omits, as the API would return it.
 *
 * @param {any} value
 * @param {string} [type] The name of its type in the schema.
 * @returns {any}
 */
export function filled(value, type) {
  const fieldInfo = SHAPES[type ?? ""];
  if (Array.isArray(value)) return value.map((item) => filled(item, type));
  if (!fieldInfo || !isObject(value)) return value;
  const fields = Object.entries(fieldInfo).map(([field, [fieldType, defaultValue]]) => [
    field,
    filled(value[field] ?? defaultValue, fieldType),
  ]);
  return { ...value, ...Object.fromEntries(fields) };
}

/**
 * Return the paths at which `value` differs from `receiptValue`, after applying defaults.
 *
 * @param {any} value
 * @param {any} receiptValue
 * @param {string | undefined} type
 * @param {string} path The path of `value`, which prefixes each result.
 * @param {Differences} result The accumulator for recursive calls.
 */
export function findDifferences(
  value,
  receiptValue,
  type,
  path,
  result = { mismatched: [], unverified: [] },
) {
  if (Array.isArray(value) && Array.isArray(receiptValue) && value.length === receiptValue.length) {
    for (const [index, item] of value.entries()) {
      findDifferences(item, receiptValue[index], type, `${path}.${index}`, result);
    }
  } else if (isObject(value) && isObject(receiptValue)) {
    for (const field of Object.keys({ ...value, ...receiptValue })) {
      const [fieldType, defaultValue = null] = SHAPES[type ?? ""]?.[field] ?? [];
      const actual = value[field] ?? defaultValue;
      const expected = receiptValue[field] ?? defaultValue;
      const hasUnknownDefault = !fieldType || findImpliedRule(value, type ?? "", field);
      if (hasUnknownDefault && (actual === null) !== (expected === null)) {
        result.unverified.push(`${path}.${field}`);
      } else {
        findDifferences(actual, expected, fieldType, `${path}.${field}`, result);
      }
    }
  } else if (value !== receiptValue) {
    result.mismatched.push(path);
  }
  return result;
}

/**
 * Return true if a plug-in declares that the server may fill in or normalize the input at `path`.
 *
 * @param {import("../schema.js").RuleSystems} ruleSystems
 * @param {string} operation The plug-in's action, or "" for a built-in operation.
 * @param {string} path
 */
export function isServerFilled({ systems, types }, operation, path) {
  const states = systems.flatMap((system) => system.states);
  let type = systems
    .flatMap(({ actions }) => actions)
    .find(({ name }) => name === operation)?.input;
  for (const key of path.split(".").slice(1)) {
    const field = types.find(({ name }) => name === type)?.fields.find(({ name }) => name === key);
    if (field?.implied) return true;
    // The server's description is not trusted for a built-in state, whose type the client knows.
    const state = !(key in SHAPES.SessionCharacter) && states.find(({ name }) => name === key);
    type = field ? (field.type ?? undefined) : (type ?? (state ? state.type : undefined));
  }
  return false;
}
