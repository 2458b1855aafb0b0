// A client's view of a session's log. Each entry is verified, and applied once and in order.

import { throwOf } from "../verify/claims.js";
import { callMadeBy, changesOf } from "./claims.js";
import { filled } from "./comparison.js";
import { Forked, ProofError } from "./errors.js";
import { Queue } from "./queue.js";
import { OPERATIONS } from "./schema.js";
import { sleep } from "./transport.js";

/** @import { Entry, Proof } from "../results.js" */
/** @import { UnverifiedEntry } from "./subscription.js" */
/** @import { ResponseVerifier } from "./verification.js" */
/** @typedef {UnverifiedEntry[]} Page */

/**
 * @typedef {object} ChainHead The end of the hash chain after one entry.
 * @property {number} sequence
 * @property {string | null} id The entry's receipt id.
 * @property {string | null} [commitment] The commitment to the next entry's seed.
 */

const MAX_RETAINED_IDS = 1_000;
const PAGE_SIZE = 200;
/** @type {ChainHead} */
const EMPTY_CHAIN = { sequence: -1, id: null };

/**
 * @param {Entry} entry
 * @returns {ChainHead}
 */
const getChainHead = ({ sequence, receipt, claims }) => ({
  sequence,
  id: receipt.id,
  commitment: claims.session?.nextCommitment ?? null,
});

/** Its methods throw `ProofError` for an invalid entry, and `Forked` for a conflicting one. */
export class VerifiedLog {
  /** The last entry that was applied. */
  head = EMPTY_CHAIN;
  /** @type {Set<string>} The character fields that hold game state. */
  stateFields = new Set();
  /** @type {(entry: Entry) => Promise<void>} Runs before `head` advances. Throws to reject it. */
  beforeAppend = async () => {};
  /** @type {(entry: Entry) => void} Runs after `head` advances. */
  afterAppend = () => {};
  /** @type {Map<number, string | null>} Recent receipt ids by sequence. */
  #receiptIds = new Map();
  #queue = new Queue();
  /** @type {Set<() => void>} */
  #waiters = new Set();
  #sessionId;
  #verifier;
  #fetchPage;

  /**
   * @param {string} sessionId
   * @param {ResponseVerifier} verifier
   * @param {(after: number, first: number, signal?: AbortSignal) => Promise<Page>} fetchPage
   */
  constructor(sessionId, verifier, fetchPage) {
    this.#sessionId = sessionId;
    this.#verifier = verifier;
    this.#fetchPage = fetchPage;
  }

  /**
   * Move `head` to `entry`, without verifying or applying it.
   *
   * @param {Entry} entry
   */
  setHead(entry) {
    this.head = getChainHead(entry);
    this.#receiptIds.set(entry.sequence, entry.receipt.id);
    this.#receiptIds.delete(entry.sequence - MAX_RETAINED_IDS);
  }

  /**
   * Return the entry at `sequence`. Its receipt is verified, but not its link in the chain.
   *
   * @param {number} sequence
   */
  async fetchEntry(sequence) {
    const [unverified] = await this.#fetchPage(sequence - 1, 1);
    const entry = unverified && (await this.#verifyEntry(unverified));
    if (entry?.sequence !== sequence) throw new Forked(sequence);
    return entry;
  }

  /**
   * Return up to `maxCount` consecutive entries after sequence `after`, without applying them.
   * They must form a chain, and match the entries that were applied.
   *
   * @param {number} after
   * @param {number} maxCount
   */
  async fetchEntries(after, maxCount) {
    /** @type {Entry[]} */
    const entries = [];
    while (entries.length < maxCount) {
      const pageSize = Math.min(maxCount - entries.length, PAGE_SIZE);
      const page = await this.#fetchPage(after + entries.length, pageSize);
      if (!page.length) break;
      for (const unverified of page) {
        const previous = entries.at(-1);
        const entry = await this.#verifyEntry(unverified, previous && getChainHead(previous));
        const expectedSequence = after + 1 + entries.length;
        if (entry.sequence !== expectedSequence) throw buildSequenceError(entry, expectedSequence);
        entries.push(entry);
      }
    }
    return entries;
  }

  /**
   * Verify and apply an entry from a response, page or subscription, unless it was already applied.
   *
   * @param {UnverifiedEntry} unverified
   * @param {Entry} [verified] The same entry, if its receipt and seed are already verified.
   * @returns {Promise<boolean>} False if earlier entries are missing, so that it was not applied.
   */
  applyEntry(unverified, verified) {
    return this.#queue.run(async () => {
      if (unverified.receipt?.id === this.head.id) return true;
      const entry = verified ?? (await this.#verifyEntry(unverified, this.head));
      this.#checkChainContinuity(entry, this.head);
      if (entry.sequence !== this.head.sequence + 1) return entry.sequence <= this.head.sequence;
      await this.beforeAppend(entry);
      this.setHead(entry);
      this.afterAppend(entry);
      for (const notify of this.#waiters) notify();
      return true;
    });
  }

  /**
   * Like `applyEntry`, but throw `ProofError` if earlier entries are missing.
   *
   * @param {UnverifiedEntry} unverified
   */
  async applyNextEntry(unverified) {
    if (await this.applyEntry(unverified)) return;
    throw buildSequenceError(await this.#verifyEntry(unverified), this.head.sequence + 1);
  }

  /**
   * Wait until `predicate`, which is tested after each entry, is true or `timeout` expires.
   *
   * @param {() => boolean} predicate
   * @param {number} timeout In milliseconds.
   */
  async waitUntil(predicate, timeout) {
    const controller = new AbortController();
    const checkPredicate = () => predicate() && controller.abort();
    this.#waiters.add(checkPredicate);
    checkPredicate();
    await sleep(timeout, controller.signal);
    this.#waiters.delete(checkPredicate);
  }

  /**
   * Fetch and apply every entry after `head`, which the server must still have unchanged.
   *
   * @param {{minSequence?: number, signal?: AbortSignal}} [options] `minSequence` is a sequence
   *   that the log is known to have reached. It saves the request for an empty page, which is
   *   otherwise the only evidence of the log's end.
   */
  async fetchNewEntries({ minSequence, signal } = {}) {
    const { id } = this.head;
    let { sequence } = this.head;
    let page = await this.#fetchPage(id ? sequence - 1 : sequence, PAGE_SIZE, signal);
    if (id && page.shift()?.receipt.id !== id) throw new Forked(sequence);
    for (;;) {
      for (const unverified of page) {
        await this.applyNextEntry(unverified);
        sequence++;
      }
      const isPartialPage = page.length < PAGE_SIZE - 1;
      if (minSequence !== undefined && sequence >= minSequence && isPartialPage) return;
      page = await this.#fetchPage(sequence, PAGE_SIZE, signal);
      if (page.length) continue;
      if (minSequence !== undefined && sequence < minSequence) throw new Forked(minSequence);
      return;
    }
  }

  /**
   * @param {UnverifiedEntry} unverified
   * @param {ChainHead} [previous] If the entry follows it, its link and seed are verified too.
   */
  async #verifyEntry(unverified, previous) {
    const sessionId = this.#sessionId;
    const proof = await this.#verifier.verifyReceipt(unverified.receipt, { sessionId });
    const entry = this.buildEntry(unverified, proof);
    this.#checkChainContinuity(entry, previous);
    if (previous?.sequence === entry.sequence - 1) {
      await this.#verifier.verifySeed(entry, previous.commitment);
    }
    return entry;
  }

  /**
   * @param {Entry} entry
   * @param {ChainHead} [previous]
   */
  #checkChainContinuity({ sequence, receipt, claims }, previous) {
    if ((this.#receiptIds.get(sequence) ?? receipt.id) !== receipt.id) {
      throw new Forked(sequence, receipt.token);
    }
    if (previous?.sequence === sequence - 1 && (claims.session?.previous ?? null) !== previous.id) {
      throw new Forked(previous.sequence, receipt.token);
    }
  }

  /**
   * Return an entry with the summary and receipt of `unverified`, and the rest from `proof`.
   *
   * @param {UnverifiedEntry} unverified
   * @param {Proof} proof
   * @returns {Entry}
   */
  buildEntry({ summary, receipt: { id, token } }, { claims, proved, notProved }) {
    const { operation, session, notice = null } = claims;
    if (!session) throw new ProofError("SESSION", "The receipt has no session claim.", token);
    return {
      sequence: session.sequence,
      operation: operation ?? "sealed",
      actor: session.actor,
      requestId: claims.requestId ?? null,
      at: new Date(claims.iat * 1000).toISOString().replace(".000", ""),
      summary: operation ? summary : (notice ?? ""),
      rolls: claims.rolls ?? [],
      outcome: filled(claims.outcome ?? null, OPERATIONS[operation ?? ""]?.outcome),
      changed: changesOf(claims, this.stateFields).map((change) => change.id),
      sealed: !operation,
      notice,
      call: callMadeBy(claims, id),
      answers: throwOf(claims)?.call ?? null,
      receipt: { id, token, sequence: session.sequence },
      claims,
      proved,
      notProved,
    };
  }
}

/**
 * @param {Entry} entry
 * @param {number} expectedSequence
 */
function buildSequenceError({ sequence, receipt }, expectedSequence) {
  const message = `Entry ${sequence} arrived out of order: expected entry ${expectedSequence}.`;
  return new ProofError("SEQUENCE", message, receipt.token);
}
