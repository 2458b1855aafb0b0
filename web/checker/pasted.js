// Finding receipts in text as people pass it on: wrapped, quoted, linked, or in saved JSON.
// Whatever else the text holds is either an answer, to be compared, or in doubt.
// `rollproof verify` does the same in input/pasted.py, and one set of tests holds both.

import { isObject } from "../client/parts.js";
import { readsOneWay, unpasted } from "../verify/index.js";
import { tokenOf } from "./answers.js";
import { CannotCheck } from "./headlines.js";
import { expectedByLink, lessExpected } from "./links.js";

/** What a GraphQL response has around its answers. */
const ENVELOPES = ['["data"]', '["data","session"]', '["data","session","entries"]'];

const wrapped = (word) => [...word].map((letter) => `[${letter}]`).join("\\s*");
const START = new RegExp(wrapped("eyJhbGci"), "g");
const PAYLOAD = new RegExp(wrapped(".eyJ2Ijo"));
const RECEIPT = /^[\w-]+\.[\w-]+\.[\w-]{86}(?:~(?:W[\w-]+~|Wy[IJ][\w-]*)?)?/;
const QUOTING = /^(?:[^\S\n]*[>|])+ ?/gm;
const FENCE = /^```(?:json|text)?$/gm;
const INVISIBLE = /[\xad\u200b-\u200f\u2060\ufeff]|\\(?=[_~.-])/g;
const ADDRESS = /(?:https?:\/\/[\w.:/[\]-]{1,200})?#&*receipt=$/;
/** Anything but spaces and punctuation. */
const MEANING = /[^\s!-/:-@[-`{-~‘’“”]/;

const inDoubt = { doubt: { path: [] } };

/** A file's text, in UTF-8 or in the UTF-16 that PowerShell writes, with or without a BOM. */
export function decodeFile(buffer) {
  const [first, second] = new Uint8Array(buffer);
  let encoding = "utf-8";
  if (first === 0xff || second === 0) encoding = "utf-16le";
  if (first === 0xfe || first === 0) encoding = "utf-16be";
  return new TextDecoder(encoding).decode(buffer);
}

/**
 * Each receipt, as `{token, answer, doubt, expected}`. The token may be damaged, and
 * `expected` is what its link says. One that is repeated at once, as in a reply, counts once.
 */
export function foundIn(text) {
  const all = [{}];
  for (const found of inText(text.replace(/\r\n?/g, "\n").replaceAll("\x1a", ""))) {
    const last = all.at(-1);
    const isRepeat = found.token === last.token && !(last.answer && found.answer);
    if (last.token && found.token && !isRepeat) all.push(found);
    else {
      const expected = { ...last.expected, ...found.expected };
      all[all.length - 1] = { ...found, ...last, doubt: last.doubt ?? found.doubt, expected };
    }
  }
  return all.filter(({ token }) => token);
}

/** The same, and ids that have a line to themselves. */
export function heldIn(text) {
  const isId = (line) => /^[0-9a-f]{64}$/i.test(unpasted(line));
  const lines = text.split("\n");
  const ids = lines.filter(isId).map((line) => ({ token: unpasted(line) }));
  const held = [...foundIn(lines.filter((line) => !isId(line)).join("\n")), ...ids];
  if (held.length || !text.trim()) return held;
  throw new CannotCheck(
    "What you hold cannot be read",
    "Give whole receipts, or their ids one a line, or leave that field empty.",
  );
}

function inText(given) {
  const text = given.replace(FENCE, "");
  const documents = documentsIn(text);
  return documents ? documents.flatMap((document) => [...inJson(document)]) : inWords(text);
}

/** Null unless the whole text is JSON objects and lists, just as it stands. */
function documentsIn(text) {
  if (!/^\s*[{[]/.test(text)) return null;
  const sources = [];
  let [depth, done] = [0, 0];
  for (const { 0: part, index } of text.matchAll(/"[^"\\]*(?:\\[^][^"\\]*)*"?|[{}[\]]/g)) {
    depth += { "{": 1, "[": 1, "}": -1, "]": -1 }[part] ?? 0;
    if (!depth) sources.push(text.slice(done, (done = index + part.length)).trim());
  }
  try {
    const documents = sources.map((source) => JSON.parse(source));
    const isPlain = (source) => source[0] !== '"' && readsOneWay(source);
    return !text.slice(done).trim() && sources.every(isPlain) ? documents : null;
  } catch {
    return null;
  }
}

function* inJson(value, path = []) {
  const token = tokenOf(value);
  const parts = typeof value === "object" ? Object.entries(value ?? {}) : [];
  if (typeof token === "string" && /^eyJhbGci[\w.~-]*$/.test(token)) {
    yield { token, answer: { path, fields: value } };
    const inside = parts.flatMap(([, part]) => [...inJson(part, path)]);
    yield* inside.filter((found) => found.token && found.token !== token);
  } else if (isObject(value) && parts.length) {
    const names = path.filter((step) => typeof step === "string");
    for (const [key, part] of parts) {
      const isCall = path.at(-1) === "data" && tokenOf(part);
      const isKnown = isCall || ENVELOPES.includes(JSON.stringify([...names, key]));
      if (!isKnown) yield { doubt: { path: [...path, key] } };
      yield* inJson(part, [...path, key]);
    }
  } else if (parts.length) {
    for (const [index, part] of value.entries()) yield* inJson(part, [...path, index]);
  } else if (typeof value === "string" && value.search(START) >= 0) {
    for (const found of inWords(value)) yield { ...found, doubt: found.doubt && { path } };
  } else yield { doubt: { path } };
}

function* inWords(given) {
  const text = given
    .replace(INVISIBLE, "")
    .replace(QUOTING, "")
    .replaceAll("&amp;", "&")
    .replaceAll("\xa0", " ")
    .replace(/%\s*7\s*e/gi, "~");
  const starts = Array.from(text.matchAll(START), ({ index }) => index);
  let before = text.slice(0, starts[0]);
  let rest = before;
  yield* headless(before);
  for (const [index, start] of starts.entries()) {
    const [token, after] = receiptAt(text.slice(start, starts[index + 1]));
    const expected = expectedByLink(token, before.slice(-2_000).replaceAll("\n", ""), after);
    if (MEANING.test(lessExpected(rest, expected).replace(ADDRESS, ""))) yield inDoubt;
    yield { token, expected };
    yield* headless(after);
    [before, rest] = [after, lessExpected(after, expected)];
  }
  if (MEANING.test(rest)) yield inDoubt;
}

/** A receipt that has lost its beginning must not drop out of a log unnoticed. */
function* headless(text) {
  const [token] = text.match(PAYLOAD) ?? [];
  if (token) yield { token };
}

/** The receipt at the start of a text, and what follows it. A signature has a fixed length. */
function receiptAt(text) {
  const [run] = text.match(/^[\w.~\s-]*/);
  const squeezed = run.replace(/\s+/g, "");
  const [whole] = squeezed.match(RECEIPT) ?? [];
  if (!whole) return [squeezed, text.slice(run.length)];
  let left = whole.length;
  for (const { 0: word, index } of run.matchAll(/\S+/g)) {
    if (word.length >= left) {
      const goesOn = /[a-z\d]/i.test(word.charAt(left));
      return [squeezed.slice(0, whole.length + goesOn), text.slice(index + left)];
    }
    left -= word.length;
  }
}
