// Who acts, with which action, and that action's fields.

import { byId, el, fill } from "../../shared/dom.js";
import { tabs, whenChanged } from "../forms/fields.js";
import { scheduleReset, setValues } from "../forms/values.js";
import { ACTIONS } from "../systems/index.js";

/** The actions that suit a scene, and that this browser may take. */
export function offeredIn(scene) {
  const { operations } = scene.table.me;
  return ACTIONS.filter((each) => operations.includes(each.operation) && each.offered(scene));
}

export class ActionChoice {
  /** The fields in view. */
  fields = el("fieldset");
  #table;
  #changed;
  #redraw;
  #chosen = new Map(); // Each character's last action,
  #forms = new Map(); // and what was typed for each.

  constructor(table, changed) {
    this.#table = table;
    this.#changed = changed;
    byId("actor").addEventListener("change", ({ target }) => table.choose(target.value));
    this.#redraw = [
      whenChanged(() => table.named(table.mine), offer),
      whenChanged(
        () => this.offered.map(({ name }) => name),
        (names) => tabs(byId("actions"), names, null, (action) => this.go({ action })),
      ),
    ];
  }

  get scene() {
    return { table: this.#table, actor: this.#table.actor };
  }

  /** Whether the chosen character has gone. Nobody else takes their place unasked. */
  get #isLost() {
    return Boolean(this.#table.actorId) && !this.#table.actor;
  }

  get offered() {
    return this.#isLost ? [] : offeredIn(this.scene);
  }

  /** Nor does another action take the place of one that is no longer offered. */
  get action() {
    const { offered } = this;
    const { actorId, actor } = this.#table;
    const suits = (it) => !it.isNeverFirst && (it.state ? actor?.[it.state] : it.isPlain);
    const first = offered.find(suits) ?? offered[0];
    if (!this.#chosen.get(actorId)) this.#chosen.set(actorId, first?.name);
    return offered.find(({ name }) => name === this.#chosen.get(actorId));
  }

  get obstacle() {
    if (this.#isLost) return "Choose who acts";
    if (this.action) return null;
    return this.offered.length ? "Choose an action" : "No action is open to you";
  }

  update() {
    this.#redraw.forEach((redraw) => redraw());
    const { action, scene } = this;
    // A value that the menu lacks leaves it blank.
    byId("actor").value = this.#table.actorId ?? "";
    for (const tab of byId("actions").elements) tab.checked = tab.value === action?.name;

    const key = JSON.stringify([scene.actor?.id, action?.name, action?.drawnFrom?.(scene)]);
    if (!this.#forms.has(key)) {
      const box = el("fieldset", { name: "input", class: "fields" }, action?.fields(scene));
      setValues(box, action?.start?.(scene) ?? {});
      this.#forms.set(key, box);
    }
    if (this.fields === this.#forms.get(key)) return;
    this.fields = this.#forms.get(key);
    fill(byId("action-fields"), this.fields);
  }

  /**
   * What is not given stays as it is, unless `values` `replaces` the whole form. `resetValues` are
   * set once the action has been taken.
   */
  go({ actor, action = this.action?.name, values = {}, replaces, resetValues }) {
    this.#chosen.set(actor ?? this.#table.actorId, action);
    if (actor !== undefined) this.#table.choose(actor);
    this.update();
    setValues(this.fields, values, { replaces });
    if (resetValues) scheduleReset(this.fields, resetValues);
    this.#changed();
  }
}

function offer(characters) {
  const option = ([value, words]) => el("option", { value }, words);
  fill(byId("actor"), [["", "No character"], ...characters].map(option));
}
