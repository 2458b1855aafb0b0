// The last entries of a session's log, each with what later ones have done to it.

import { changesOf, isAction } from "../../client/parts.js";
import { fatesOf } from "../../shared/fates.js";
import { STATES } from "../systems/index.js";
import { retold } from "./retelling.js";
import { ENTRIES_SHOWN } from "./table.js";

const REVERTIBLE = 100;
const CHARACTER_EDITS = ["setCharacter", "correctCharacter", "removeCharacter"];

export class History {
  /** How often each of this page's own rolls was, by its receipt's id. No receipt shows that. */
  turnedAway = new Map();
  #kept = [];
  #most = ENTRIES_SHOWN;

  /** Entries may come again, and a sealed one may come back open. */
  add(...entries) {
    const all = new Map([...this.#kept, ...entries].map((entry) => [entry.sequence, entry]));
    this.#kept = [...all.values()].sort((a, b) => a.sequence - b.sequence).slice(-this.#most);
  }

  addEarlier(entries) {
    this.#most += entries.length;
    this.add(...entries);
  }

  get first() {
    return this.#kept[0].sequence;
  }

  /** Of the entries before those that are kept, it cannot tell unless they were all revealed. */
  get mayHaveSecrets() {
    const revealsEarlier = ({ operation, outcome }) =>
      operation === "revealEntries" && outcome.through >= this.first - 1;
    const isUnsure = this.first > 0 && !this.#kept.some(revealsEarlier);
    return isUnsure || this.#all().some(({ secret }) => secret);
  }

  find(test) {
    return this.#kept.findLast(test);
  }

  at(sequence) {
    return this.#kept.find((entry) => entry.sequence === sequence);
  }

  /** The first entry that we hold sealed though it has been revealed. */
  firstToReopen() {
    return this.#all().find(({ sealed, revealed }) => sealed && revealed)?.sequence;
  }

  /**
   * Oldest first, without keys and the calls that ask nobody, which are no part of the evening.
   * `expected` is what the checker should expect of each receipt.
   */
  entries(expected, nameOf) {
    const isTold = ({ operation, call }) => operation !== "registerKey" && (!call || call.ask);
    const [before, states] = [new Map(), new Set(STATES.map(({ state }) => state))];
    // Of a character whom no loaded entry mentions, only the server can tell whether they joined.
    const isJoin = ({ operation, claims: { input } }) =>
      operation === "setCharacter" &&
      (before.has(input.id) ? before.get(input.id) === null : this.first === 0);
    const told = (entry) => {
      const words = retold(entry, before, nameOf);
      const revertible = entry.revertible && !isJoin(entry);
      if (entry.operation === "removeCharacter") {
        before.set(entry.claims.input.character, null);
      }
      for (const { id, after } of changesOf(entry.claims, states)) {
        before.set(id, { ...before.get(id), ...after });
      }
      return { ...entry, ...words, revertible, expected, time: entry.claims.iat };
    };
    return this.#all().map(told).filter(isTold);
  }

  #all() {
    const fateOf = fatesOf(this.#kept);
    const last = this.#kept.at(-1)?.sequence;
    return this.#kept.map((entry) => {
      const { sequence, operation, notice, claims } = entry;
      const { isRevealed, revertedIn } = fateOf(claims);
      const inReach = last - sequence < REVERTIBLE;
      return {
        ...entry,
        turnedAway: this.turnedAway.get(entry.receipt.id),
        source: claims.dice?.source,
        revealed: notice !== null && isRevealed,
        secret: notice !== null && !isRevealed,
        reverted: Boolean(revertedIn),
        revertible:
          (isAction(operation) || CHARACTER_EDITS.includes(operation)) && inReach && !revertedIn,
      };
    });
  }
}
