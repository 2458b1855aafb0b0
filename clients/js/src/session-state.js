// A session's characters, players and calls in the API's format. They are derived from the
// verifier's projection of the log, `Story`.

import { callOf } from "../verify/claims.js";
import { Story } from "../verify/story.js";
import { filled } from "./comparison.js";
import { ProofError, Refusal, toProofError } from "./errors.js";
import { SHAPES } from "./schema.js";

/** @import { Call, Entry, Json } from "../results.js" */
/** @import { Player, Session, SessionCharacter } from "../schema.js" */

const METADATA_FIELDS = ["id", "name", "hidden"];
const MAX_RETAINED_CALL_RESULTS = 1_000;

/** @param {string} field A field of a character. */
const isStateField = (field) => !METADATA_FIELDS.includes(field);

/** The state of a session as one actor sees it. */
export class SessionState {
  /** The character fields that hold game state. A plug-in's are added when a character has them. */
  stateFields = new Set(Object.keys(SHAPES.SessionCharacter).filter(isStateField));
  /** @type {Map<string, SessionCharacter>} */
  characters = new Map();
  /** @type {Map<string, Player>} */
  players = new Map();
  /** @type {Map<number, Call>} */
  calls = new Map();
  /** @type {Map<number, Entry>} The entry that ended each recent call, by the call's sequence. */
  callResults = new Map();
  /** The sequence of the server's unverified snapshot, or -1 if the state is built from entry 0. */
  snapshotSequence = -1;
  #projection = new Story();
  #allowsFaces;

  /**
   * @param {Session} snapshot The result of the `session` query.
   * @param {Entry} openingEntry
   * @param {boolean} readsFullLog Whether every entry will be applied, instead of the snapshot.
   */
  constructor(snapshot, { claims: { input = {} } }, readsFullLog) {
    this.me = snapshot.me;
    this.#allowsFaces = input.allowFaces === true;
    this.#projection.isLive = true;
    if (readsFullLog) return;
    this.snapshotSequence = snapshot.sequence;
    this.#projection.resume(snapshot, input);
    this.#copyFromProjection(snapshot.characters);
  }

  /** The turn order and the active character, or null. */
  get turn() {
    return this.#projection.turn;
  }

  /** The registered public keys by actor. */
  get keys() {
    return this.#projection.throws.keys;
  }

  /** This actor's registered public keys, least recently used first. */
  get actorKeys() {
    return this.keys.get(this.me.name) ?? [];
  }

  /**
   * Return the call at `sequence`.
   *
   * @param {number} sequence
   * @throws {Refusal} With CALL_NOT_FOUND, if that entry is not an open call.
   */
  getOpenCall(sequence) {
    const call = this.calls.get(sequence);
    if (call) return call;
    const message = `Entry ${sequence} is not an open call. It may have been thrown or cancelled.`;
    throw new Refusal([{ code: "CALL_NOT_FOUND", message, field: ["input", "call"], needs: null }]);
  }

  /**
   * Replace a call from the snapshot with the verified one in `entry`.
   *
   * @param {Entry} entry
   * @throws {ProofError} If their id, thrower or key differs.
   */
  restoreCall({ sequence, receipt, claims }) {
    const [snapshotCall, call] = [this.#projection.throws.calls.get(sequence), callOf(claims)];
    if (!snapshotCall) return;
    const { id, thrower, key } = snapshotCall;
    if (id !== receipt.id || thrower !== call?.thrower || key !== call.key) {
      const message = `Entry ${sequence} differs from the call that the server listed.`;
      throw new ProofError("THROW", message, receipt.token);
    }
    Object.assign(snapshotCall, call);
    this.#copyFromProjection([]);
  }

  /**
   * Update the state with `entry`, unless the snapshot already includes it.
   *
   * @param {Entry} entry
   * @throws {ProofError} If `entry` is inconsistent with the state.
   */
  async applyEntry(entry) {
    const projection = this.#projection;
    try {
      if (entry.sequence < projection.length) return projection.checkCommits(entry.claims);
      await projection.follow(entry.claims, entry.receipt.id);
    } catch (error) {
      throw toProofError(error, entry);
    }
    for (const call of this.calls.keys()) {
      if (!projection.throws.calls.has(call)) this.callResults.set(call, entry);
    }
    for (const call of this.callResults.keys()) {
      if (this.callResults.size <= MAX_RETAINED_CALL_RESULTS) break;
      this.callResults.delete(call);
    }
    this.#copyFromProjection(projection.changed);
  }

  /** @param {Json[]} changedCharacters */
  #copyFromProjection(changedCharacters) {
    const { characters, players, throws } = this.#projection;
    for (const character of changedCharacters) {
      for (const field in character) if (isStateField(field)) this.stateFields.add(field);
      const view = this.#buildCharacterView(filled(character, "SessionCharacter"));
      this.characters.set(character.id, view);
    }
    for (const id of this.characters.keys()) if (!characters.has(id)) this.characters.delete(id);
    this.players.clear();
    for (const [name, player] of players) this.players.set(name, filled(player, "Player"));
    this.calls.clear();
    for (const [sequence, call] of throws.calls) {
      const commitment = throws.commitments.get(`call:${sequence}`) ?? "";
      this.calls.set(sequence, { sequence, commitment, ...call });
    }
    const commitment = throws.commitments.get(`actor:${this.me.name}`) ?? null;
    this.me = { ...this.me, ...this.#getPermissions(), commitment };
  }

  /**
   * Return `character` with null for each state that it lacks or that is hidden from this actor.
   *
   * @param {Json} character
   */
  #buildCharacterView(character) {
    const nullStates = Object.fromEntries([...this.stateFields].map((field) => [field, null]));
    const isMasked = character.hidden && this.me.role !== "OWNER";
    const view = { ...nullStates, ...character, ...(isMasked && nullStates) };
    return /** @type {SessionCharacter} */ (view);
  }

  #getPermissions() {
    if (this.me.role === "OWNER") return { characters: [...this.characters.keys()] };
    const player = this.players.get(this.me.name);
    if (!player) return {};
    const { characters, operations, targetsAnyone, faces } = player;
    return { characters, operations, targetsAnyone, faces: faces && this.#allowsFaces };
  }
}
