// Detects server misbehaviour that leaves the log valid, and that only this client can notice.

import { throwOf } from "../verify/claims.js";
import { fingerprint } from "../verify/throwing.js";

/** @import { Alert, Entry } from "../results.js" */
/** @import { SessionState } from "./session-state.js" */

const MAX_ALERTS = 100;

/** Compares each new entry with what this client sent, and collects alerts for the player. */
export class AlertMonitor {
  /** @type {Alert[]} */
  alerts = [];
  /** @type {Set<number>} The open calls that this client threw, whose dice the server knows. */
  thrownCalls = new Set();
  /**
   * The last signed request with a generated id that the server rejected.
   * @type {{commitment?: string, requestId: string} | null}
   */
  rejectedRequest = null;
  #state;
  #publicKey;
  #onAlert;

  /**
   * @param {SessionState} state
   * @param {string} publicKey This client's public key.
   * @param {(alert: Alert, isNew: boolean) => void} onAlert
   */
  constructor(state, publicKey, onAlert) {
    this.#state = state;
    this.#publicKey = publicKey;
    this.#onAlert = onAlert;
  }

  /**
   * Record and report `alert`, unless it is a duplicate.
   *
   * @param {Alert} alert
   * @param {boolean} isNew False if its cause predates joining.
   */
  addAlert(alert, isNew = true) {
    if (this.alerts.some(({ message }) => message === alert.message)) return;
    this.alerts = [...this.alerts, alert].slice(-MAX_ALERTS);
    this.#onAlert(alert, isNew);
  }

  /**
   * Add an alert at `sequence` for each other key that is registered to this actor.
   *
   * @param {number} sequence
   * @param {boolean} isNew False if the keys predate joining.
   */
  async checkKeys(sequence, isNew = true) {
    for (const key of this.#state.actorKeys.filter((actorKey) => actorKey !== this.#publicKey)) {
      const keyName = await fingerprint(key);
      const message = `The key ${keyName} can roll in your name. Is it another device of yours?`;
      this.addAlert({ code: "OTHER_KEY", message, sequence, key }, isNew);
    }
  }

  /**
   * Add any alerts for `entry`, which must already be applied to the session state.
   *
   * @param {Entry} entry
   */
  async checkEntry(entry) {
    const { sequence, operation, claims } = entry;
    if (entry.actor === this.#state.me.name) {
      if (operation === "registerKey") await this.checkKeys(sequence);
      const message = this.#detectImpersonation(entry);
      if (message) this.addAlert({ code: "NOT_YOURS", message, sequence });
    }
    for (const call of this.thrownCalls) {
      const isOpen = this.#state.calls.has(call) && !claims.commitments?.[`call:${call}`];
      if (isOpen) continue;
      this.thrownCalls.delete(call);
      if (entry.answers === call && operation !== "refuseCall") continue;
      const message =
        `You threw the call in entry ${call}, so the host could see its dice.` +
        ` Entry ${sequence} drops that roll.`;
      this.addAlert({ code: "CALL_DROPPED", message, sequence });
    }
  }

  /**
   * Return an alert message if `entry` was reported as rejected, or is an unsigned roll.
   *
   * @param {Entry} entry
   */
  #detectImpersonation({ sequence, requestId, sealed, rolls, claims }) {
    if (requestId === this.rejectedRequest?.requestId) {
      this.rejectedRequest = null;
      return `Entry ${sequence} is an action of yours that the host said it had refused.`;
    }
    const isRoll = sealed || (rolls.length > 0 && claims.dice?.source === "SERVER");
    if (!isRoll || throwOf(claims) || !this.#state.actorKeys.includes(this.#publicKey)) return null;
    return `Entry ${sequence} is an unsigned roll in your name. Did you make it?`;
  }
}
