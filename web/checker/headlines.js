// The top of a verdict. Red is for what someone must have done, and green for a real roll alone.

import { callOf, throwOf } from "../client/parts.js";
import { isDamaged } from "../verify/index.js";
import { el } from "../shared/dom.js";
import { count } from "../shared/words.js";
import { isOpening } from "./links.js";

const LONGEST_KEY = 60;

/** The user's slip, or the browser's lack, which keeps a check from starting. */
export class CannotCheck extends Error {
  constructor(headline, next) {
    super(headline);
    this.verdict = neutral(headline, next);
  }
}

export const neutral = (headline, next) => ({ tone: "neutral", headline, next });

/** Why a request came to nothing, and what to do about it. */
export function trouble({ code, message }) {
  const known = {
    UNAUTHENTICATED: "The server needs an API key. Press Check to give one.",
    RATE_LIMITED: "The server's rate limit is used up. Press Check again later.",
    SESSION_NOT_FOUND:
      "The server has no table for that link: it was deleted, or the link was revoked or cut off." +
      " Ask the game master for a new one.",
  };
  if (code) return known[code] ?? `The server refused: ${message}`;
  return "The server did not answer. Check the connection, and press Check again.";
}

/** "SEED" or "FACES" if the caller settled an entry's dice. */
export const chosenDice = ({ dice, rolls }) =>
  rolls?.length > 0 && ["SEED", "FACES"].includes(dice.source) && dice.source;

/** Whether whoever hosts could have picked an entry's dice, for all that a log shows. */
const isUnthrown = ({ dice, rolls, session }) =>
  rolls?.length > 0 &&
  (dice.source === "SERVER" || (dice.source === "THROW" && session.actor === "owner"));

const isThrowOfACall = (claims) =>
  throwOf(claims)?.call != null && claims.operation !== "refuseCall";

const subjectOf = ({ isLog, found }) =>
  isLog ? "This log" : found?.length > 1 ? "One of these receipts" : "This receipt";

const NEEDS_ITS_LOG =
  "Only a session's log has its names and whole characters: check the log, with this answer as a" +
  " receipt that it must contain.";

/** It blames nobody. The field's name is the sender's text, so it is given apart. */
function ofDoubt({ path, differs, isHeld }) {
  const where = isHeld ? "In what you hold, " : "In what you gave, ";
  const honest =
    " Go by the receipt. Other words, an alias, another encoding, a limit on JSON's depth or" +
    " another release's wording do this to honest files too.";
  if (!path.length) {
    const what = "It is words, or JSON that is cut, wrapped or has a repeated key or a fraction.";
    return `${where}some text was not checked. ${what}${honest}`;
  }
  const field = path.map((step) => String(step).slice(0, LONGEST_KEY)).join(".");
  const finding = differs ? "differs from what was signed" : "was not checked";
  return [where, el("code", {}, el("bdi", {}, JSON.stringify(field))), ` ${finding}.${honest}`];
}

export function success(facts) {
  const { entries, isLog, ownKeys, isReplayed, whyNot, stoppedAt, doubt } = facts;
  const sealed = entries.filter(({ claims }) => !claims.operation).length;
  const chosen = entries.map(({ claims }) => chosenDice(claims)).filter(Boolean);
  const inLog = (holds) => (isLog ? entries.filter(({ claims }) => holds(claims)).length : 0);
  const unthrown = inLog(isUnthrown);
  const dropped = inLog(callOf) - inLog(isThrowOfACall);
  const isOne = !isLog && entries.length === 1;
  const subject = isLog || isOne ? subjectOf(facts) : `Each of these ${entries.length} receipts`;
  const place = !isLog && entries.find(({ claims }) => claims.session)?.claims.session;
  const lacksOpening = place && !entries.some(isOpening);
  const from = stoppedAt ? ` from entry ${stoppedAt} on` : "";
  const cautions = [
    doubt && ofDoubt(doubt),
    doubt && place && entries.some(({ answer }) => answer) && NEEDS_ITS_LOG,
    whyNot && `The server did not replay the rules${from}. ${whyNot}`,
    sealed &&
      `${isOne ? "It is" : count(sealed, "entry is", "entries are")} sealed, and this copy stays so.` +
        " After the game master's reveal, get a new link or log from the table.",
    place &&
      !isOne &&
      "A session's entries are among them, and others may have been left out." +
        (lacksOpening ? ` They begin at entry ${place.sequence}, and a log at entry 0.` : ""),
    unthrown &&
      `No player threw ${count(unthrown, "roll")}, so the host could have picked the dice.`,
    dropped && `${count(dropped, "call has", "calls have")} no roll in the log.`,
    ...["FACES", "SEED"].map((source) => {
      const number = chosen.filter((each) => each === source).length;
      const where = isOne ? "The sender" : `In ${count(number, "action")}, the sender`;
      const did = source === "SEED" ? "chose the dice's seed" : "gave the faces";
      return number && `${where} ${did}, so any result could have been picked.`;
    }),
  ].filter(Boolean);

  let finding = "checks out";
  if (sealed || whyNot) finding = "is only partly checked";
  if ((chosen.length || unthrown || dropped) && !whyNot && (isOne || !sealed)) {
    finding = `is genuine, but ${isOne ? "is no proof of a fair roll" : "not every roll is proved"}`;
  }
  if (doubt) {
    finding = `is genuine, but the text around it ${doubt.differs ? "differs" : "was not checked"}`;
  }
  const isOpen = isLog && entries.at(-1).claims.operation !== "closeSession";
  const checks = isLog ? "signatures, dice and chain" : `signature${sealed ? "" : " and dice"}`;
  const keys = ownKeys ? "your keys" : "this server's keys";
  const replay = isReplayed ? " The replay of the rules was the server's." : "";
  return {
    tone: cautions.length ? "warn" : "good",
    headline: `${subject} ${finding}`,
    basis: `Your browser checked the ${checks}, with ${keys}.${replay}`,
    cautions,
    next: isOpen && "It has no closing entry, so the session may have gone on.",
    entries,
    isLog,
  };
}

/** `entries` are those before the failure, and `entry` is the one at fault if it came later. */
export function failure({ problems, codes: [code] }, facts) {
  const { entries, entry, found, isLog, ownKeys, byServer } = facts;
  const harmless = !entry && excuse(code, facts);
  if (harmless) return { ...harmless, problems };
  const subject = subjectOf(facts);
  if (code.cause === "UNKNOWN_VERSION") {
    const next = "It may be from a later release, or of a rule system that this server lacks.";
    return { ...neutral(`${subject} cannot be checked here`, `${next} ${ITS_OWN_HOST}`), problems };
  }
  const number = (entry ? entries.indexOf(entry) : entries.length) + (isLog ? 0 : 1);
  const isPlaced = isLog ? byServer || entries.length < found.length : found.length > 1;
  const where = isPlaced ? ` in ${isLog ? "entry" : "receipt"} ${number}` : "";
  const basis = byServer
    ? `The server's replay of the rules found this${where}.`
    : `Your browser found this${where}, with ${ownKeys ? "your keys" : "this server's keys"}.`;
  if (code.check === "HELD") {
    const headline = "This log lacks a receipt that you hold";
    return { tone: "bad", headline, basis, problems, entries, isLog };
  }
  return { tone: "bad", headline: `${subject} does not check out`, basis, problems };
}

const ITS_OWN_HOST = "Check it on the page /verify of the host that it came from.";

/** A verdict for a failure that is no sign of cheating, if this is one. */
function excuse({ check, cause }, facts) {
  const { entries, found, isLog, isTable, ownKeys } = facts;
  if (cause === "NO_SUCH_KEY") {
    const next = "The log's own checks passed. Give the fingerprint as the table shows it.";
    return neutral("Your key is not in this log", next);
  }
  if (check === "HELD") {
    if (cause !== "UNRELATED") return null;
    const next = "The log's own checks passed. Give a receipt from this session, as you got it.";
    return neutral("What you hold is not a receipt of this log", next);
  }
  const token = found[entries.length]?.token;
  if (isTable || !token) return null;
  if (isDamaged(token)) {
    const sound = isLog && entries.length ? ` Entries 0 to ${entries.length - 1} are sound.` : "";
    const subject = isLog ? `Entry ${entries.length} of this log` : subjectOf(facts);
    const next =
      "It is cut off or garbled, as happens in copying, so it proves nothing either way.";
    return neutral(`${subject} cannot be read`, `${next}${sound} Get it again, whole.`);
  }
  if (cause === "UNKNOWN_KEY" && (ownKeys || !isLog || !entries.length)) {
    const next = ownKeys
      ? "If the host has changed its key since you saved yours, get them again."
      : `${ITS_OWN_HOST} If it is said to come from this one, do not trust it.`;
    const whose = ownKeys ? "signed with your keys" : "from this host";
    return neutral(`${subjectOf(facts)} is not ${whose}`, next);
  }
  const isOfNoLog = check === "SEQUENCE" || cause === "NO_SESSION";
  if (isLog && !entries.length && isOfNoLog && !found.some(isOpening)) {
    const next = "Give the session's whole log, or empty the fields under “What you expect of it”.";
    return neutral("This log lacks entry 0, its opening", next);
  }
  return null;
}
