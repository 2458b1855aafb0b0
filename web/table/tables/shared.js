// Playing together in a session. The client keeps the characters and follows the feed.

import { NoAnswer } from "../../client/index.js";
import { Queue, throwOf } from "../../client/parts.js";
import { withKey } from "../../shared/server.js";
import { namesAt } from "../../shared/stored.js";
import { BAD_LINK, objection } from "../forms/refusals.js";
import { lastSeen, rememberTable } from "./known.js";
import { History } from "./history.js";
import { ENTRIES_SHOWN, Table } from "./table.js";
import { Throwers } from "./throwers.js";

const FITS_A_HEADER = /^[!-~]+$/;
const THROW_MILLISECONDS = 3_000;
const FORKED =
  "This table's log is no longer the one that this browser saw: an entry is gone or was replaced." +
  " Ask the game master whether a backup was restored.";
const MOST_NAMES = 500;
const GIVE_TOKENS = ["invitePlayer", "rotateToken"];
const CONNECTIONS = { live: "Live", reconnecting: "Reconnecting", closed: "Closed" };

export class SharedTable extends Table {
  session = null;
  /** Why this link has stopped working. */
  failure = null;
  /** The sequences of the calls whose throw got no response. */
  unconfirmedThrows = new Set();
  /** While this page awaits a roll of its own, the log's last sequence before that roll. */
  #rollStartSequence = Infinity;
  #token;
  #history = new History();
  #reopenings = new Queue();
  #throwers;
  #ownAlerts = [];

  constructor(id = "", token = "") {
    super(`${id}.${token.slice(-6)}`);
    this.id = id;
    this.#token = token;
  }

  async sitDown() {
    // A chat may have cut the link short, and ended it with an ellipsis.
    if (![this.id, this.#token].every((part) => FITS_A_HEADER.test(part)))
      throw objection(BAD_LINK);
    const listeners = {
      onEntry: (entry) => this.#take(entry),
      onStatus: (status) => {
        if (status === "live") this.#retryThrows();
        this.#heard();
      },
      onAlert: () => this.changed(),
      onSettled: (settled) => this.settled(settled),
    };
    const session = await withKey(() => this.client.joinSession(this.id, this.#token, listeners));
    rememberTable(session);
    await this.#read(session, Math.max(session.sequence - ENTRIES_SHOWN, -1));
    await this.#checkLastSeen(session);
    this.#throwers = new Throwers(session);
    [this.unanswered = null] = await session.pending();
    this.session = session;
    this.players = session.players;
    this.characters = session.characters;
    // A browser has six connections to a host, so a tab that nobody sees gives up its feed.
    document.addEventListener("visibilitychange", () => this.#follow());
    this.#follow();
    this.changed();
  }

  async #read(session, after) {
    this.#history.add(...(await session.entries({ after, first: session.sequence - after })));
  }

  /** A host could otherwise show another log after each reload. */
  async #checkLastSeen(session) {
    const seen = lastSeen(this.id).get();
    if (seen) {
      const range = { after: seen.sequence - 1, first: 1 };
      const entry = this.#history.at(seen.sequence) ?? (await session.entries(range))[0];
      if (entry?.receipt.id !== seen.id) this.#ownAlerts.push({ message: FORKED });
    }
    this.#noteSeen(this.#history.at(session.sequence));
  }

  #noteSeen({ sequence, receipt }) {
    lastSeen(this.id).set({ sequence, id: receipt.id });
  }

  async #follow() {
    if (document.hidden || this.failure) return this.session.leave();
    try {
      await withKey(() => this.session.follow());
    } catch (error) {
      this.failure = error;
      this.changed();
    }
  }

  #take(entry) {
    this.#history.add(entry);
    if (this.session) this.#noteSeen(entry);
    if (entry.answers !== null) this.#throwers?.answered(throwOf(entry.claims));
    // It may be the very entry that we are waiting for.
    if (this.unanswered && this.session && !this.sending) this.sendAgain();
    this.#heard();
  }

  #heard() {
    this.changed();
    // One at a time, or a slow answer could seal what a later one has opened.
    this.#reopenings.run(() => this.#reopen());
  }

  /** The feed does not send an entry again when it is revealed. */
  async #reopen() {
    const first = this.#history.firstToReopen();
    if (first === undefined || !this.session) return;
    try {
      await this.#read(this.session, first - 1);
      this.changed();
    } catch (error) {
      if (!(error instanceof NoAnswer)) this.report(error);
    }
  }

  changed() {
    if (!this.session) return;
    this.#noteNames();
    const entry = this.unanswered && this.entryFor(this.unanswered);
    // The feed has told what became of it. Only an answer has a token, though.
    if (entry && !GIVE_TOKENS.includes(entry.operation)) this.settled({ result: entry });
    else super.changed();
  }

  #noteNames() {
    const kept = namesAt(this.id).get();
    const names = [...new Map([...kept, ...this.party.map(({ id, name }) => [id, name])])];
    if (`${names}` !== `${kept}`) namesAt(this.id).set(names.slice(-MOST_NAMES));
  }

  entryFor({ args: { requestId } }) {
    return this.#history.find((it) => it.requestId === requestId && it.actor === this.me.name);
  }

  lookUp(query, args) {
    const { id, token } = this.session;
    return withKey(() => this.client.call(query, { ...args, session: { id } }, { token }));
  }

  /** Whether there are entries before those that are shown. */
  get hasEarlier() {
    return this.#history.first > 0;
  }

  get mayHaveSecrets() {
    return this.#history.mayHaveSecrets;
  }

  async readEarlier() {
    const { first } = this.#history;
    const after = Math.max(first - ENTRIES_SHOWN, 0) - 1;
    const range = { after, first: first - after - 1 };
    const entries = await this.busyWith(() => withKey(() => this.session.entries(range)));
    this.#history.addEarlier(entries);
    this.changed();
  }

  get name() {
    return this.session.name ?? "A shared table";
  }

  get me() {
    return this.session.me;
  }

  get entries() {
    return this.#history.entries({ sessionId: this.id }, (id) => this.characters.get(id)?.name);
  }

  get alerts() {
    return [...this.#ownAlerts, ...this.session.alerts];
  }

  claimsAt(sequence) {
    return this.#history.at(sequence)?.claims;
  }

  get isUnseeded() {
    return this.session.opening.claims.input.seed == null;
  }

  get allowsFaces() {
    return this.session.opening.claims.input.allowFaces === true;
  }

  get connection() {
    return this.failure ? "Disconnected" : (CONNECTIONS[this.session.status] ?? "Connecting");
  }

  /** Why nothing can be done from this browser, or null. */
  get obstacle() {
    if (this.failure) return "This link no longer works";
    if (this.session.status === "closed") return "The table is closed";
    return this.me.role === "VIEWER" ? "Viewers only watch" : null;
  }

  argumentsFor(action, input) {
    return { input, session: { id: this.id } };
  }

  odds(action, input) {
    return withKey(() => this.session.odds(action.odds.query, input));
  }

  /** `check` is called on the very states that the action will meet. */
  act({ operation }, input, { check, ...options }) {
    if (!check) return this.#roll(operation, input, options);
    const checked = () => {
      check();
      return input;
    };
    return this.sendOnCurrent(operation, checked, options);
  }

  /**
   * The game master's open calls that a player's device should have thrown by itself, each with
   * the `operation` and `input` that it will play, if its entry is loaded.
   */
  get pendingRolls() {
    if (!this.canRun) return [];
    return [...this.session.calls.values()]
      .filter(({ ask, sequence }) => !ask && sequence <= this.#rollStartSequence)
      .map(({ sequence, thrower }) => {
        const { operation, input } = this.claimsAt(sequence)?.input ?? {};
        return { sequence, thrower, operation, input };
      });
  }

  /** The game master's is thrown by a connected player. On a timeout the result is the open call. */
  async #roll(operation, input, options) {
    const mayCall = this.isOwner && !options.dice && !this.unanswered;
    // If nobody can say who is connected, the roll is marked as having no thrower.
    const asking = () => withKey(() => this.#throwers.callFor(input)).catch(() => undefined);
    const call = mayCall ? await this.busyWith(asking) : undefined;
    this.#rollStartSequence = this.session.sequence;
    try {
      const result = await this.send(operation, input, { ...options, call });
      return result.call ? await this.#waitForThrow(result) : result;
    } finally {
      this.#rollStartSequence = Infinity;
      this.changed();
    }
  }

  async #waitForThrow(result) {
    const { call } = result;
    const signal = AbortSignal.timeout(THROW_MILLISECONDS);
    const waiting = () => this.session.waitFor(call.sequence, { signal }).catch(() => null);
    const ending = await this.busyWith(waiting);
    if (!ending) this.#throwers.wasLate(call);
    if (ending?.operation === "refuseCall") throw objection(ending.outcome.message);
    return ending ?? result;
  }

  /** Throw the call at `sequence`. A repeated throw is idempotent. */
  async throw(sequence) {
    try {
      await this.busyWith(() => withKey(() => this.session.throwDice(sequence)));
    } catch (error) {
      if (!(error instanceof NoAnswer)) return this.report(error);
      this.unconfirmedThrows.add(sequence);
      this.changed();
    }
  }

  #retryThrows() {
    for (const sequence of this.unconfirmedThrows) {
      if (this.session.calls.has(sequence)) this.throw(sequence);
      else this.unconfirmedThrows.delete(sequence);
    }
  }

  async send(operation, input, options) {
    const result = await this.write(() => this.session.act(operation, input, options));
    if (result.turnedAway) {
      this.#history.turnedAway.set(result.receipt.id, result.turnedAway);
      this.changed();
    }
    return result;
  }

  /** For an input that is made from the table's state: if that moves on, it is made afresh. */
  async sendOnCurrent(operation, made, options) {
    const { session } = this;
    for (;;) {
      try {
        return await this.write(() =>
          session.act(operation, made(), { ...options, expectedSequence: session.sequence }),
        );
      } catch (error) {
        if (error.code !== "STALE_SEQUENCE") throw error;
        await session.refresh();
      }
    }
  }

  setCharacter(made) {
    return this.sendOnCurrent("setCharacter", made);
  }

  correct(character, changes, reason) {
    return this.sendOnCurrent("correctCharacter", () => ({ ...changes(), character, reason }));
  }

  remove(character) {
    return this.send("removeCharacter", { character });
  }

  settle() {
    return this.session.settle();
  }
}
