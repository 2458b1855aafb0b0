// Following a log's characters and players, for the checker and for the client.

import { BOOKKEEPING } from "./bookkeeping.js";
import {
  asShown,
  markStated,
  places,
  rolesAt,
  same,
  sameCharacter,
  statesOf,
  statesOfBy,
} from "./characters.js";
import {
  callOf,
  isChance,
  isCharacter,
  isRenewal,
  isSealed,
  isUnopened,
  throwOf,
} from "./claims.js";
import { isObject, own, pick, without } from "./json.js";
import { fail, quote } from "./report.js";
import { checkAnswers, Throws } from "./throws.js";

const OWNER = "owner";
const HOST = "host";
const OPEN_TO_PLAYERS = ["registerKey", "endTurn", "addNote", "refuseAction"];

const REVERTIBLE = 100;
const MOST_CHARACTERS = 200;
const MOST_ENTRIES = 2 ** 20;

/** A log's characters and players. The limits on a session bound its size, whatever is sealed. */
export class Story {
  length = 0;
  closed = false;
  opening = {};
  characters = new Map();
  /** The characters that the last entry changed, as it left them. */
  changed = [];
  players = new Map();
  throws = new Throws();
  turn = null;
  /** For a character whom an unopened entry left hidden, the states that were shown since. */
  unknown = new Map();
  /** For each entry that a revert can reach, its characters' states before and after it. */
  revertible = new Map();
  unopenedBits = new Uint8Array(MOST_ENTRIES / 8);
  firstUnopened = Infinity;
  /** The cause of each, by sequence. */
  renewals = new Map();
  unopened = 0;
  reverts = 0;
  corrections = 0;
  onOthers = 0;
  givenFaces = 0;
  /** A live reader has had entries before they were revealed, and does not go back. */
  isLive = false;
  /** The last entry that it has not followed, and whose revert is the host's word. */
  trusted = -1;

  /** Take the host's word for a session as the API gives it. `opening` is entry 0's input. */
  resume({ sequence, closed, characters, players, turn, ...keysAndCalls }, opening) {
    Object.assign(this, { length: sequence + 1, trusted: sequence, closed, opening, turn });
    this.throws.resume(keysAndCalls);
    for (const player of players) this.players.set(player.name, player);
    for (const character of characters) {
      const states = Object.values(statesOf(character));
      states.forEach(markStated);
      this.characters.set(character.id, character);
      if (character.hidden && !states.some(Boolean)) this.unknown.set(character.id, new Set());
    }
  }

  get seeded() {
    return this.opening.seed != null;
  }

  /**
   * Take the next entry, whose signature, dice and place have been checked. `id` is its receipt's.
   * For a throw, it gives the commitment that was met.
   */
  async follow(claims, id) {
    if ((claims.operation === "openSession") !== (this.length === 0)) {
      fail("CHAIN", "A log has one opening, and that comes first.");
    }
    if (this.closed) fail("CHAIN", "The session was already closed.");
    const { actor } = claims.session;
    this.changed = [];
    if (isRenewal(claims) && actor !== HOST) fail("STATE", "Only the host renews a seed.");
    const player = actor === OWNER || isRenewal(claims) ? null : this.players.get(actor);
    if (player === undefined) fail("STATE", `Its actor, ${quote(actor)}, is no player.`);
    const thrown = throwOf(claims);
    const commitment = thrown && (await this.throws.check(claims));
    const call = this.throws.calls.get(thrown?.call);
    if (thrown && !(call && claims.operation === "refuseCall")) {
      const isAction = isUnopened(claims)
        ? claims.reverts == null
        : !BOOKKEEPING.has(claims.operation) || (!call && claims.operation === "refuseAction");
      if (!isAction) fail("THROW", "Only an action is thrown.");
      if (call) checkAnswers(call, claims, this);
    }
    // A call's action is the owner's, whoever throws it.
    this.play(claims, call ? null : player);
    if (thrown) this.throws.spend(thrown, actor);
    this.throws.commit(claims, id);
    this.checkCommits(claims);
    this.revertible.delete(this.length - REVERTIBLE);
    this.length++;
    return commitment;
  }

  play(claims, player) {
    if (isUnopened(claims)) return this.takeOnTrust(claims, player);
    const { operation } = claims;
    const keep = BOOKKEEPING.get(operation);
    if (player && !(keep ? OPEN_TO_PLAYERS : player.operations).includes(operation)) {
      fail("STATE", `${quote(player.name)} may not use ${quote(operation)}.`);
    }
    const changed = keep ? keep(this, claims, player) : this.act(claims, player);
    if (isSealed(claims)) this.checkSeal(claims, changed);
    this.checkSource(claims);
  }

  checkSource({ dice: { source }, rolls }) {
    const allowed =
      source === "FACES" ? this.opening.allowFaces === true : isChance(source) !== this.seeded;
    if (!allowed) fail("SOURCE", `The opening does not allow it ${source} dice.`);
    if (source === "FACES" && rolls.length) this.givenFaces++;
  }

  checkCommits({ session }) {
    if ((session.nextCommitment == null) !== this.seeded) {
      fail("COMMITMENT", "Only an unseeded session commits, and it always does.");
    }
  }

  /** Each input state must be where the log had reached. The outcome then takes its place. */
  act(claims, player) {
    const all = [...places(claims.input, claims.outcome)];
    for (const { by } of all.map(({ input }) => input).filter(({ by }) => by != null)) {
      if (!owns(player, this.character(by).id)) {
        fail("STATE", `${quote(player.name)} may not act with ${quote(by)}.`);
      }
    }
    const [seated, undo] = [new Set(), []];
    for (const place of all) {
      const { input, outcome } = place;
      for (const [key, role] of statesOfBy(input)) this.checkState(input.by, role, place, key);
      const id = input.character;
      const taken = rolesAt(place, this.characters.get(id));
      // A state that is only read does not come back. No receipt without `systems` has one.
      const isRead = (role) => claims.systems && !own(outcome, role);
      for (const role of taken.filter(isRead)) this.checkState(id, role, place);
      const roles = taken.filter((role) => !isRead(role));
      if (id == null && !roles.length) continue;
      this.checkControls(player, this.character(id).id);
      if (seated.has(id)) fail("STATE", `${quote(id)} takes part twice.`);
      seated.add(id);
      if (roles.length) undo.push(this.move(place, roles, claims));
    }
    const changed = undo.map(({ id, after }) => this.store({ ...this.character(id), ...after }));
    const hides = changed.some((character) => character.hidden);
    if (player && claims.dice.source === "FACES" && (!player.faces || hides)) {
      fail("SOURCE", `${quote(player.name)} may not give its faces.`);
    }
    if ([...seated].some((id) => !owns(player, id))) this.onOthers++;
    this.revertible.set(this.length, undo);
    return changed;
  }

  checkState(id, role, { input, path }, key = role) {
    this.learn(id, { [role]: input[key] });
    if (!isObject(input[key]) || !same(input[key], own(this.character(id), role))) {
      fail("STATE", `${path}.${key} is not what the log had reached.`);
    }
  }

  move(place, roles, { systems = {} }) {
    const { input, outcome, path } = place;
    const id = input.character;
    const [before, after] = [pick(input, roles), pick(outcome, roles)];
    for (const role of roles) {
      this.checkState(id, role, place);
      // A field left out here could come back with its default in the next input. With `systems`
      // that is what leaving it out means, and a replay tests it.
      const kept = Object.keys(systems).length ? [] : Object.keys(before[role]);
      if (!isObject(after[role]) || kept.some((field) => !(field in after[role]))) {
        fail("STATE", `Its outcome lacks the whole new state for ${path}.${role}.`);
      }
    }
    return { id, before, after };
  }

  checkControls(player, id) {
    if (!owns(player, id) && !player.targetsAnyone) {
      fail("STATE", `${quote(player.name)} may not act with or on ${quote(id)}.`);
    }
  }

  takeOnTrust(claims, player) {
    const { characters, reverts, call } = claims;
    if (this.length >= MOST_ENTRIES)
      fail("SEQUENCE", "No host seals an entry this far into a log.");
    if (!characters.every(isCharacter)) fail("STATE", "One of its characters is malformed.");
    if (call) {
      const doesMore = characters.length || claims.throw || reverts != null;
      if (player || doesMore) fail("STATE", "No call could be made so.");
      this.throws.open(this.length, callOf(claims));
    } else if (reverts != null) {
      if (player) fail("STATE", `${quote(player.name)} may not use "revertEntry".`);
      this.revert(reverts, characters);
    }
    const undo = characters.map((shown) => {
      const { id } = shown;
      const mayJoin = shown.hidden && !player && this.characters.size < MOST_CHARACTERS;
      const old = mayJoin ? this.characters.get(id) : this.character(id);
      this.checkControls(player, id);
      if (shown.hidden) this.unknown.set(id, new Set());
      else this.checkStillShown(shown);
      const now = this.store(shown.hidden ? shown : this.whole(shown));
      const roles = Object.keys(statesOf(now)).filter((role) => !same(own(old, role), now[role]));
      const isSeen = !shown.hidden && roles.every((role) => own(old, role));
      if (!isSeen) return { id, before: null, after: {} };
      return { id, before: pick(old, roles), after: pick(now, roles) };
    });
    if (reverts == null && !call) this.revertible.set(this.length, undo);
    this.unopenedBits[this.length >> 3] |= 1 << (this.length & 7);
    this.firstUnopened = Math.min(this.firstUnopened, this.length);
    this.unopened++;
  }

  /** Only an open entry shows a character, or gives one who is shown a state or takes it away. */
  checkStillShown(shown) {
    this.learn(shown.id, statesOf(shown));
    const old = this.character(shown.id);
    const isKept = ([role, state]) => (own(old, role) ? isObject(state) : state === null);
    if (old.hidden || !Object.entries(statesOf(shown)).every(isKept)) {
      fail("STATE", `No sealed entry could leave ${quote(shown.id)} so.`);
    }
  }

  checkSeal(claims, changed) {
    const { characters, reverts, operation, input } = claims;
    if (!changed) fail("STATE", `No ${quote(operation)} may be sealed.`);
    const reverted = operation === "revertEntry" ? input.sequence : null;
    const isTold = (told, did, fields) =>
      same(told && pick(told, fields), did && pick(did, fields));
    const isTrue =
      same(reverts, reverted) &&
      isTold(claims.call, callOf(claims), ["thrower", "key", "ask"]) &&
      isTold(claims.throw, throwOf(claims), ["key", "signature", "call", "callId"]);
    if (!isTrue || !this.tells(characters, changed.map(asShown), true)) {
      fail("STATE", "What it told the table is not what it did.");
    }
  }

  /** Whether characters as a receipt shows them are these. In public, a hidden one has no state. */
  tells(shown, characters, inPublic = false) {
    const meant = (each) => (inPublic && each.hidden ? each : this.whole(each));
    return (
      shown.length === characters.length &&
      shown.every((each, at) => isCharacter(each) && sameCharacter(meant(each), characters[at]))
    );
  }

  checkRevealed(sequences, through) {
    const isUnopened = (sequence) => (this.unopenedBits[sequence >> 3] >> (sequence & 7)) & 1;
    const withheld =
      this.firstUnopened <= through ? this.firstUnopened : sequences.find(isUnopened);
    if (withheld === undefined || this.isLive) return;
    fail(
      "DISCLOSURE",
      `It reveals entry ${withheld}, which comes without its disclosure.` +
        " If you saved that entry before the reveal, export the log again.",
    );
  }

  /** Gives what the action did. A `before` of null is the host's word: nobody has seen it. */
  revert(sequence, shown) {
    const unseen = sequence <= this.trusted && shown?.map((it) => ({ id: it?.id, after: {} }));
    const undo = this.revertible.get(sequence) ?? unseen;
    if (!undo) {
      const reach = `among the last ${REVERTIBLE} entries`;
      fail("STATE", `Entry ${quote(sequence)} is no action ${reach}, or is already reverted.`);
    }
    this.revertible.delete(sequence);
    this.reverts++;
    return undo;
  }

  /**
   * Record how to revert an entry that leaves the character `id` as `after`, or removes them.
   * `fields` are those that a correction sets. An entry that adds a character is not recorded.
   */
  recordEdit(id, after, fields) {
    const before = this.characters.get(id);
    if (!before) return;
    const names = fields ?? Object.keys({ ...before, ...after });
    const select = (character) =>
      Object.fromEntries(names.map((name) => [name, own(character, name) ?? null]));
    const knownRoles = this.unknown.has(id) ? new Set(this.unknown.get(id)) : null;
    const edit = { before: select(before), after: after && select(after), knownRoles };
    this.revertible.set(this.length, [{ id, ...edit, isEdit: true, isWhole: !fields }]);
  }

  character(id) {
    return this.characters.get(id) ?? fail("STATE", `The session has no character ${quote(id)}.`);
  }

  store(character) {
    const { id, hidden } = character;
    if (hidden && [...this.players.values()].some((player) => owns(player, id))) {
      fail("STATE", `A player has ${quote(id)}, so it cannot be hidden.`);
    }
    this.characters.set(id, character);
    this.changed.push(character);
    return character;
  }

  /** A state that is left out is untouched: the host may have lacked its system. */
  whole(shown) {
    return { ...statesOf(this.characters.get(shown.id) ?? {}), ...shown };
  }

  /** Take an entry's word for those of a character's states that are unknown. */
  learn(id, states) {
    const known = this.unknown.get(id);
    if (!known) return;
    this.characters.set(id, { ...this.character(id), ...without(states, [...known]) });
    for (const role of Object.keys(states)) known.add(role);
  }
}

/** The owner, who is no player, has every character. */
const owns = (player, id) => !player || player.characters.includes(id);
