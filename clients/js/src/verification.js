// Verifies a receipt with the server's keys, and compares it with the request and the response.

import { throwOf } from "../verify/claims.js";
import { places, statesOfBy } from "../verify/characters.js";
import { checkSeed } from "../verify/dice.js";
import { receiptId, UNKNOWN_HOLDER, verifyLog, verifyReceipt } from "../verify/index.js";
import { callMadeBy, changesOf, claimsOf, isAction, seats } from "./claims.js";
import { findDifferences, isServerFilled, normalizeInput } from "./comparison.js";
import { ProofError, toProofError } from "./errors.js";
import { OPERATIONS } from "./schema.js";

/** @import { Claims, ClientOptions, Entry, Json, Jwks, Pending, Proof } from "../results.js" */
/** @import { Expected, Report } from "../verify/index.js" */
/** @import { Differences } from "./comparison.js" */
/** @import { Transport } from "./transport.js" */

const VERIFICATION_DISABLED_TEXT = "Anything: this client was made with `prove: false`.";
const DICE_NOT_CHOSEN_PATTERN = /^(That t|T)he host could not pick the dice/;

/** Verifies the receipts of one server, and caches its public keys. */
export class ResponseVerifier {
  #transport;
  #pinnedKeys;
  /** @type {Jwks | undefined} */
  #keys;

  /**
   * @param {Transport} transport
   * @param {ClientOptions} options
   */
  constructor(transport, { keys, prove = true }) {
    this.#transport = transport;
    this.#pinnedKeys = this.#keys = keys;
    this.isEnabled = prove;
  }

  /**
   * Return the report of `verify`. Unless the keys are pinned, fetch them if the signer is unknown,
   * since the server may have rotated its key.
   *
   * @param {(keys: Jwks) => Promise<Report>} verify
   */
  async #verifyWithKeys(verify) {
    const report = this.#keys && (await verify(this.#keys));
    if (report && (this.#pinnedKeys || report.codes[0]?.cause !== "UNKNOWN_KEY")) return report;
    const request = /** @type {const} */ ({ cache: "no-cache" });
    // An unverified request must stay pending, so `resent` makes a failure here a `NoAnswer`.
    const options = { resent: true };
    this.#keys = await this.#transport.send("/.well-known/jwks.json", request, JSON.parse, options);
    return verify(/** @type {Jwks} */ (this.#keys));
  }

  /**
   * Return the verification report for `log`, which has one receipt per line.
   *
   * @param {string} log
   * @param {Expected & {holds?: string[], myKeys?: string[]}} expected
   */
  verifyLog(log, expected) {
    return this.#verifyWithKeys((keys) => verifyLog(log, keys, expected));
  }

  /**
   * Return the claims of `receipt` and what they prove.
   *
   * @param {{id: string, token: string} | null | undefined} receipt
   * @param {Expected} expected
   * @returns {Promise<Proof>}
   * @throws {ProofError} If `receipt` is missing or invalid, or does not match `expected`.
   */
  async verifyReceipt(receipt, expected) {
    const token = receipt?.token;
    if (typeof token !== "string") throw new ProofError("FORMAT", "The response has no receipt.");
    if (!this.isEnabled) {
      return { proved: [], notProved: [VERIFICATION_DISABLED_TEXT], claims: claimsOf(token) };
    }

    // A sealed receipt without its disclosure has no seed to compare with a commitment.
    if (/^[^~]*~$/.test(token)) expected = { ...expected, commitment: null };
    const report = await this.#verifyWithKeys((keys) => verifyReceipt(token, keys, expected));
    if (!report.valid) throw new ProofError(report.failed[0], report.problems.join(" "), token);
    if (receipt?.id !== (await receiptId(token.split("~")[0]))) {
      throw new ProofError("ANSWER", "receipt.id is not the hash of receipt.token.", token);
    }
    return { proved: report.proved, notProved: report.notProved, claims: claimsOf(token) };
  }

  /**
   * Throw `ProofError` if the seed of `entry` does not match `commitment`.
   *
   * @param {Entry} entry
   * @param {string | null | undefined} commitment The previous entry's `nextCommitment`.
   */
  async verifySeed(entry, commitment = null) {
    if (!this.isEnabled || entry.sealed) return;
    await checkSeed(entry.claims, commitment).catch((error) => {
      throw toProofError(error, entry);
    });
  }

  /**
   * Verify that the receipt in `response` is valid, and matches both `request` and `response`.
   *
   * @param {Pending} request
   * @param {Json} response
   * @param {Set<string>} [stateFields] In a session, the character fields that hold game state.
   * @returns {Promise<any>} The response's fields, with its proof, `committed` and `turnedAway`.
   * @throws {ProofError} If any check fails.
   */
  async verifyResponse(request, response, stateFields = new Set()) {
    const { args, commitment, signed } = request;
    const expected = { commitment, requestId: args.requestId, sessionId: args.session?.id };
    const proof = await this.verifyReceipt(response?.receipt, expected);
    const { claims } = proof;
    // A retry may return an older entry, which the rejections under this commitment did not affect.
    const hasSentSignature = throwOf(claims)?.signature === args.signature;
    const rejectedCount = hasSentSignature ? (signed?.rejectedCount ?? 0) : 0;
    const turnedAway = (request.turnedAway ?? 0) + rejectedCount;
    const result = /** @type {Json & Proof} */ ({
      ...response,
      ...proof,
      turnedAway,
      committed: false,
    });
    delete result.errors;
    if (!this.isEnabled) return result;
    try {
      const { mismatched, unverified } = compareWithRequest(request, claims, stateFields);
      await this.#checkServerFilled(request.operation, mismatched);
      const unverifiedPaths = [...mismatched, ...unverified, ...checkResponse(response, claims)];
      if (claims.session && response.characters) {
        checkCharacters(response.characters, claims, stateFields);
      }
      addRequestProof(result, unverifiedPaths);
      const isOwnThrow = Boolean(signed) && throwOf(claims)?.key === signed?.key;
      if (isOwnThrow) result.notProved = result.notProved.filter((line) => line !== UNKNOWN_HOLDER);
      if (turnedAway) retractDiceProof(result, turnedAway);
      // The server may guess a caller's id, so only this client's signature commits such a roll.
      const isUnpredictable = isOwnThrow || !request.hasCallerId;
      result.committed =
        isUnpredictable && result.proved.some((line) => DICE_NOT_CHOSEN_PATTERN.test(line));
    } catch (error) {
      if (error instanceof ProofError) error.token = response.receipt.token;
      throw error;
    }
    return result;
  }

  /**
   * Throw `ProofError` unless each of `paths` is a plug-in's field that the server may fill in or
   * normalize. Only the server can list those fields, so the caller reports them as not proved.
   *
   * @param {string} operation
   * @param {string[]} paths The paths at which the receipt's input differs from the request's.
   */
  async #checkServerFilled(operation, paths) {
    const mayHavePluginFields = !OPERATIONS[operation] || !isAction(operation);
    if (paths.length && mayHavePluginFields) {
      const ruleSystems = await this.#transport.call("ruleSystems", {}, { resent: true });
      const pluginAction = OPERATIONS[operation] ? "" : operation;
      paths = paths.filter((path) => !isServerFilled(ruleSystems, pluginAction, path));
    }
    if (!paths.length) return;
    throw new ProofError("INPUT", `The receipt differs from the request at ${paths.join(", ")}.`);
  }
}

/**
 * Return the input paths at which `claims` differ from `request`.
 *
 * @param {Pending} request
 * @param {Claims} claims
 * @param {Set<string>} stateFields
 * @returns {Differences}
 * @throws {ProofError} If the actor, sealing, signer, operation, call or dice source differs.
 */
function compareWithRequest(request, claims, stateFields) {
  const { operation, args, commitment, signed, hasCallerId, hides: hasHiddenCharacter } = request;
  const actor = request.place?.actor;
  // Under a caller's id, another process may have made the entry, with its own key or with none.
  const allowsOtherKey = hasCallerId && request.isUnseeded && !args.dice;
  if (request.place && claims.session?.actor !== actor) {
    const message = `The receipt's actor is ${claims.session?.actor}: expected ${actor}.`;
    throw new ProofError("INPUT", message);
  }
  if (args.secret === true && !claims.notice) {
    throw new ProofError("INPUT", "The request has secret: true, but its receipt is not sealed.");
  }
  if (signed && !allowsOtherKey && throwOf(claims)?.key !== signed.key) {
    throw new ProofError("SOURCE", "The receipt's dice are not from your signature.");
  }
  if (!claims.operation) {
    const mayBeSealed = hasHiddenCharacter || claims.characters?.some(({ hidden }) => hidden);
    if (actor === "owner" || !mayBeSealed) {
      const message = "The receipt is sealed from you, but the action has no hidden character.";
      throw new ProofError("ANSWER", message);
    }
    return { mismatched: [], unverified: [] };
  }
  if (args.call) checkCall(args, claims);
  const recorded = /** @type {Json} */ (args.call ? claims.input : claims);
  if (recorded.operation !== operation) {
    const message = `The receipt's operation is ${recorded.operation}: expected ${operation}.`;
    throw new ProofError("INPUT", message);
  }
  if (isAction(operation) && !args.call) {
    if (allowsOtherKey) checkRandomSource(claims);
    else if (!signed) checkDiceSource(args, commitment, claims);
  }

  const type = OPERATIONS[operation]?.input;
  const receiptInput = structuredClone(recorded.input ?? {});
  const requestInput = normalizeInput(args.input ?? {}, type, receiptInput);
  // Tokens and metadata are never signed, and only the server knows whether an admin key was used.
  delete requestInput.ownerToken;
  if (operation === "openSession") delete requestInput.metadata;
  delete receiptInput.byAdmin;
  // If `hidden` is omitted, the server signs its current value.
  if (operation === "setCharacter") requestInput.hidden ??= receiptInput.hidden;
  if (request.place && isAction(operation)) {
    // The server adds the stored states, which `SessionState` compares with its own.
    for (const [slot] of seats(receiptInput)) for (const field of stateFields) delete slot[field];
    for (const { input } of places(receiptInput)) {
      for (const [key] of statesOfBy(input)) delete input[key];
    }
  }
  return findDifferences(requestInput, receiptInput, type, "input");
}

/**
 * Throw `ProofError` unless `claims` open the call in `args.call`.
 *
 * @param {Json} args
 * @param {Claims} claims
 */
function checkCall({ call }, { operation, input = {} }) {
  const expected = normalizeInput({ ask: false, key: input.key, ...call }, undefined, input);
  const isMatch = Object.keys(expected).every((field) => expected[field] === input[field]);
  if (operation === "makeCall" && isMatch) return;
  throw new ProofError("INPUT", "The receipt does not match the request's `call` option.");
}

/**
 * Throw `ProofError` unless the dice in `claims` have the source that `args.dice` requests.
 * A receipt with a seed or faces that the server chose would pass every other check.
 *
 * @param {Json} args
 * @param {string | null | undefined} commitment
 * @param {Claims} claims
 */
function checkDiceSource({ dice: requested }, commitment, { dice, rolls, session }) {
  let isMatch;
  if (requested?.seed != null) {
    isMatch = dice?.source === "SEED" && dice.seed === String(requested.seed);
  } else if (requested?.faces) {
    const faces = rolls?.map((roll) => roll.face);
    isMatch = dice?.source === "FACES" && `${faces}` === `${requested.faces.map(Number)}`;
  } else {
    isMatch = dice?.source === (session && !commitment ? "SEED" : "SERVER");
  }
  if (isMatch) return;
  const message = `The receipt's dice, with source ${dice?.source}, are not those requested.`;
  throw new ProofError("SOURCE", message);
}

/**
 * Throw `ProofError` unless the dice in `claims` derive from the server's seed, signed or not.
 *
 * @param {Claims} claims
 */
function checkRandomSource({ dice }) {
  if (dice?.source === "SERVER" || dice?.source === "THROW") return;
  const message = `Expected the dice source SERVER or THROW, but the receipt has ${dice?.source}.`;
  throw new ProofError("SOURCE", message);
}

/**
 * Compare `response` with `claims`, and return the paths of the fields that cannot be verified.
 *
 * @param {Json} response
 * @param {Claims} claims
 * @throws {ProofError} If a field differs.
 */
function checkResponse(response, claims) {
  const { operation, outcome = {}, rolls = [], notice, session } = claims;
  // The response to `openSession` has a receipt, but none of the other fields.
  if (operation === "openSession") return [];
  const expected = {
    rolls,
    sealed: !operation,
    notice,
    call: callMadeBy(claims, response.receipt.id),
    receipt: { ...response.receipt, sequence: session?.sequence },
    ...(!operation && { summary: notice }),
  };
  const actual = Object.fromEntries(Object.keys(expected).map((name) => [name, response[name]]));
  const envelopeDiff = findDifferences(actual, expected, undefined, "response");
  const outcomeDiff = findDifferences(
    response.outcome,
    operation && !expected.call ? outcome : null,
    OPERATIONS[operation ?? ""]?.outcome,
    "response.outcome",
  );
  // A field that only the response has may be a default. One that only the receipt has was removed.
  const isMissing = (/** @type {string} */ path) =>
    path.split(".").reduce((value, key) => value?.[key], /** @type {Json} */ ({ response })) ==
    null;
  const paths = [
    ...envelopeDiff.mismatched,
    ...envelopeDiff.unverified,
    ...outcomeDiff.mismatched,
    ...outcomeDiff.unverified.filter(isMissing),
  ];
  if (paths.length) throw buildResponseError(paths);
  return outcomeDiff.unverified;
}

/**
 * Throw `ProofError` unless the response's `characters` are the ones that `claims` change.
 *
 * @param {Json[]} characters
 * @param {Claims} claims
 * @param {Set<string>} stateFields
 */
function checkCharacters(characters, claims, stateFields) {
  const changes = changesOf(claims, stateFields);
  const matchesReceipt = (/** @type {Json} */ character) => {
    const after = changes.find(({ id }) => id === character.id)?.after;
    // A revealed receipt has the states of a hidden character, which the response masks.
    const isMasked = character.hidden && claims.session?.actor !== "owner";
    const expected = { ...character, ...(!isMasked && after) };
    return after && !findDifferences(character, expected, "SessionCharacter", "").mismatched.length;
  };
  if (characters.length !== changes.length || !characters.every(matchesReceipt)) {
    throw buildResponseError(["response.characters"]);
  }
}

/** @param {string[]} paths */
function buildResponseError(paths) {
  return new ProofError("ANSWER", `The receipt does not match ${paths.join(", ")}.`);
}

/**
 * Add to `proof` what the comparison with the request and the response established.
 *
 * @param {Proof} proof
 * @param {string[]} unverifiedPaths
 */
function addRequestProof({ proved, notProved, claims }, unverifiedPaths) {
  if (!claims.operation) {
    proved.push("The receipt is for your request id, and the answer is what it says.");
    notProved.push(
      "That it is for the input that you sent, or that the host could not pick the dice:" +
        " it is sealed from you until the game master reveals it.",
    );
    return;
  }
  proved.push("The receipt is for the input that you sent, and the answer is what it says.");
  notProved.push("That the summary is fair: it is not signed.");
  if (unverifiedPaths.length) {
    const paths = unverifiedPaths.join(", ");
    notProved.push(
      `That the host filled these in rightly, which this client cannot tell: ${paths}.`,
    );
  }
}

/**
 * Move the claim that the server could not choose the dice to `proof.notProved`. The verifier sees
 * only the receipt, which does not show the rejected attempts.
 *
 * @param {Proof} proof
 * @param {number} rejectedCount
 */
function retractDiceProof(proof, rejectedCount) {
  const isOtherClaim = (/** @type {string} */ line) => !DICE_NOT_CHOSEN_PATTERN.test(line);
  proof.proved = proof.proved.filter(isOtherClaim);
  proof.notProved = [
    `That the host could not pick the dice: it turned this roll away ${rejectedCount}` +
      ` time${rejectedCount === 1 ? "" : "s"} under an earlier seed or request id, when it could` +
      " see how the dice would fall.",
    ...proof.notProved.filter(isOtherClaim),
  ];
}
