// From a receipt's text to its claims.

import { BOOKKEEPING } from "./bookkeeping.js";
import { digestOf, fromBase64url, toBase64url, utf8 } from "./bytes.js";
import { places } from "./characters.js";
import { CLAIMS, isSealed, SEAL, throwOf } from "./claims.js";
import { isObject, isText, isWhole, own, readJson, without } from "./json.js";
import { sha256 } from "./platform.js";
import { fail, quote } from "./report.js";
import { signedPayload } from "./signatures.js";

/** The latest version of the entries that manage a session. */
const SESSIONS_VERSION = 4;
/** Later versions add nothing to a sealed receipt's public claims. */
const MAX_PUBLIC_SESSIONS_VERSION = 3;
/** The only operations whose receipts can need version 4. */
const FOURTH_VERSION = ["correctCharacter", "revertEntry", "refuseAction"];
const THIRD_VERSION = [
  ...["renewSeed", "registerKey", "makeCall", "cancelCall", "refuseCall"],
  ...["setTurns", "endTurn", "addNote", "setHouseRules"],
];
const OTHER_VERSIONS = "It states other versions than those of what it holds.";
const DISCLOSED = ["rules", "systems", "operation", "input", "dice", "rolls", "outcome"];

/** A receipt's id: the SHA-256 of its signed part, so a sealed one has one id for every reader. */
export async function receiptId(token) {
  return digestOf(token.split("~", 1)[0]);
}

/** A receipt without the spaces, line breaks and quotes that it picks up on its travels. */
export function unpasted(token) {
  return token.replace(/\s+/g, "").replace(/^["'`‘’“”]+|["'`‘’“”]+$/g, "");
}

/** Whether text was lost or added, as in copying. Someone who edits a receipt keeps its form. */
export function isDamaged(token) {
  const [signed, ...disclosed] = token.split("~", 4);
  const [header, payload, signature, ...surplus] = signed.split(".").map(fromBase64url);
  if (signature?.length !== 64 || surplus.length || disclosed.at(-1)) return true;
  const parts = [header, payload, ...disclosed.filter(Boolean).map(fromBase64url)];
  const values = parts.map((part) => part && readJson(part));
  return values.includes(null) || (!disclosed.length && own(values[1], "_sd") !== null);
}

/** A receipt's claims, with those of its disclosure if it has one. */
export async function readReceipt(token, keys) {
  const [signed, ...rest] = token.split("~", 4);
  const payload = await signedPayload(signed, keys);
  if (isWhole(payload.v) && payload.v !== 1 && !([2, 3].includes(payload.v) && payload.session)) {
    fail(
      "VERSION",
      `The receipt has "v": ${payload.v}, which this checker does not know.`,
      "UNKNOWN_VERSION",
    );
  }
  checkSessionsVersion(payload);
  if (!isSealed(payload)) {
    if (rest.length) fail("FORMAT", "The receipt is not sealed, so no ~ may follow it.");
    return checked(payload);
  }

  checkShape(payload, SEAL);
  const seal = without(payload, ["systems"]);
  if (["sealed", ...DISCLOSED].some((name) => name in seal)) {
    fail("FORMAT", "A sealed receipt has a claim in public that belongs in its disclosure.");
  }
  if (payload.systems?.sessions > MAX_PUBLIC_SESSIONS_VERSION) fail("VERSION", OTHER_VERSIONS);
  if (rest.length === 1 && !rest[0]) {
    if ((payload.v === 3) !== needsThrows(payload)) fail("VERSION", OTHER_VERSIONS);
    return payload;
  }
  if (rest.length !== 2 || !rest[0] || rest[1]) {
    fail("FORMAT", "A sealed receipt ends in ~, or in ~, its disclosure and ~.");
  }
  return checked({ ...seal, ...(await disclosed(rest[0], seal)) });
}

async function disclosed(disclosure, { _sd: [digest] }) {
  if (toBase64url(await sha256(utf8(disclosure))) !== digest) {
    fail("DISCLOSURE", "It is not the one that the host signed: edited or swapped.");
  }
  const parts = readJson(fromBase64url(disclosure));
  const [salt, name, claims] = Array.isArray(parts) && parts.length === 3 ? parts : [];
  if (!isText(salt) || name !== "sealed" || !isObject(claims)) {
    fail("FORMAT", 'A disclosure is a list of a salt, "sealed" and claims.');
  }
  return Object.fromEntries(Object.entries(claims).filter(([key]) => DISCLOSED.includes(key)));
}

function checked(claims) {
  checkSessionsVersion(claims);
  checkShape(claims, CLAIMS);
  checkVersions(claims);
  return claims;
}

function checkShape(claims, tests) {
  const malformed = Object.keys(tests).find((name) => !tests[name](claims[name]));
  if (malformed) fail("FORMAT", `In the payload, ${malformed} is missing or malformed.`);
}

function checkSessionsVersion({ systems }) {
  if (isWhole(systems?.sessions) && systems.sessions > SESSIONS_VERSION) {
    const needs = `The receipt needs version ${systems.sessions} of "sessions"`;
    fail("VERSION", `${needs}, and this checker has ${SESSIONS_VERSION}.`, "UNKNOWN_VERSION");
  }
}

/** A receipt states the versions that it needs, so that no older checker passes it unchecked. */
function checkVersions(claims) {
  const { v, rules, systems = {}, operation, input, rolls, session } = claims;
  const manages = BOOKKEEPING.has(operation);
  if (manages && (rolls.length || !session)) {
    fail("VERSION", `${quote(operation)} is no action, so it has no dice and needs a session.`);
  }
  if (!session) return needsThrows(claims) && fail("VERSION", OTHER_VERSIONS);
  const isNew = Object.keys(systems).length > 0;
  if (manages && rules === 4 && !FOURTH_VERSION.includes(operation)) {
    fail("VERSION", OTHER_VERSIONS);
  }
  const fits = manages
    ? rules === (systems.sessions ?? 1) && rules >= sessionsVersionOf(claims)
    : isNew || (rules === 1 && [...places(input)].every((place) => place.input.by == null));
  const format = needsThrows(claims) ? 3 : isNew || isSealed(claims) ? 2 : 1;
  if (!fits || v !== format) fail("VERSION", OTHER_VERSIONS);
}

const needsThrows = (claims) =>
  Boolean(throwOf(claims) || Object.keys(claims.commitments ?? {})[0]);

function sessionsVersionOf({ operation, input, outcome }) {
  if (operation === "refuseAction") return 4;
  if (THIRD_VERSION.includes(operation)) return 3;
  const isSecond =
    ["revealEntries", "revertEntry", "rotateToken"].includes(operation) ||
    [input.hidden, input.targetsAnyone, input.faces, input.reveal].some(Boolean) ||
    (operation === "correctCharacter" && (input.hidden != null || outcome.character?.hidden));
  return isSecond ? 2 : 1;
}
