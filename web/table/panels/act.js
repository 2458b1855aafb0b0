// Choosing who acts and how, and taking the action.

import { seats } from "../../client/parts.js";
import { byId, fill, onSubmit } from "../../shared/dom.js";
import { withOwnDice } from "../dialogs/own-dice.js";
import { markField, refusalNotice } from "../forms/refusals.js";
import { clearOnce, refresh, valuesOf } from "../forms/values.js";
import { ActionChoice } from "./action-choice.js";
import { buttonNote, keepManner, mannerFields, spendSeed } from "./manner.js";
import { oddsPanel } from "./odds.js";
import { remedyButtons } from "./remedies.js";
import { showAnswer, showRequest } from "./request.js";

// As in board.css.
const PHONE = matchMedia("(max-width: 46rem)");
const LEAST_SEEN = 160;

export function actPanel(table) {
  const form = byId("action");
  const choice = new ActionChoice(table, show);
  const showOdds = oddsPanel(table, notice);
  let refused = null;
  let isActing = false;
  let isAway = false;

  /** What would be sent now, and the states that it would meet. */
  function question() {
    const { action, scene } = choice;
    if (!action) return { key: "" };
    const values = valuesOf(choice.fields);
    const input = action.input(values, scene);
    const isHidden = ({ id }) => table.characters.get(id)?.hidden;
    const screened = !table.isOwner && action.statesIn(input).some(isHidden);
    const key = JSON.stringify([action.name, input, table.statesIn(action, input)]);
    return { action, scene, values, input, screened, key };
  }

  /** The pending roll that a press would repeat: the same action, with the same characters. */
  function findPendingRoll({ action, input }) {
    const isSame = (roll) =>
      roll.operation === action?.operation &&
      roll.input &&
      serializeCharacters(roll.input) === serializeCharacters(input);
    return table.pendingRolls?.find(isSame);
  }

  function notice(error, asked) {
    return refusalNotice(error, { form, table }, remedyButtons(error, asked, choice));
  }

  function show() {
    choice.update();
    refresh(form);
    const asked = question();
    if (asked.key !== refused) fill(byId("refusal"));
    if (table.trouble) {
      fill(byId("refusal"), refusalNotice(table.trouble, { table }));
      [refused, table.trouble] = [asked.key, null];
    }

    const manner = valuesOf(byId("manner"));
    const obstacle = table.obstacle ?? choice.obstacle;
    const pendingRoll = findPendingRoll(asked);
    const waiting = table.unanswered
      ? "Waiting for an answer"
      : pendingRoll && !isAway && `Waiting for ${pendingRoll.thrower}`;
    const words = () => (isAway ? "Go to the form" : [asked.action.button, buttonNote(manner)]);
    fill(byId("act"), obstacle ?? (waiting || words()));
    // A button that is truly disabled loses the focus.
    byId("act").setAttribute("aria-disabled", Boolean(obstacle || waiting || isActing));
    for (const card of document.querySelectorAll(".for-action")) card.hidden = !!table.obstacle;
    if (table.obstacle) return;
    showOdds(asked, choice.fields.querySelector("input:invalid, select:invalid"));
    showRequest(table, asked, { dice: seedOf(manner), secret: manner.secret || undefined });
  }

  async function act() {
    if (table.obstacle || choice.obstacle || table.unanswered) return;
    const asked = question();
    if (findPendingRoll(asked)) return;
    const manner = valuesOf(byId("manner"));
    const send = (options) =>
      table.act(asked.action, asked.input, { secret: manner.secret || undefined, ...options });
    const { fields } = choice;
    fill(byId("refusal"));
    isActing = true;
    try {
      const result = await (manner.source === "own"
        ? withOwnDice(table, asked, send)
        : send({ dice: seedOf(manner) }));
      if (!result) return;
      showAnswer(result);
      clearOnce(fields);
      if (manner.seed) spendSeed(byId("manner"));
    } catch (error) {
      refused = question().key;
      fill(byId("refusal"), notice(error, asked));
      byId("news").scrollTo(0, 0);
      if (choice.fields === fields) markField(form, error);
    } finally {
      isActing = false;
      show();
    }
  }

  fill(
    byId("manner"),
    mannerFields(table, () => question().screened),
  );
  form.addEventListener("input", ({ target }) => {
    if (target.closest("#manner")) keepManner(valuesOf(byId("manner")));
    // These two have listeners of their own, which run after this one.
    if (!target.closest("#actor, #actions")) show();
  });
  onSubmit(form, act);
  // On a phone the button is always in view, and must not act on a form that is not.
  const look = () => {
    const was = isAway;
    isAway = isOutOfSight(form);
    if (isAway !== was) show();
  };
  for (const change of ["scroll", "resize"]) addEventListener(change, look, { passive: true });
  new ResizeObserver(look).observe(byId("board"));
  byId("act").addEventListener("click", (event) => {
    if (!isOutOfSight(form)) return;
    event.preventDefault();
    form.scrollIntoView();
  });
  return show;
}

function isOutOfSight(form) {
  if (!PHONE.matches || form.hidden) return false;
  const [{ top, bottom, height }, dock] = [form, byId("dock")].map((it) =>
    it.getBoundingClientRect(),
  );
  const room = Math.min(dock.top, innerHeight);
  return Math.min(bottom, room) - Math.max(top, 0) < Math.min(height, room, LEAST_SEEN) - 1;
}

function serializeCharacters(input) {
  return JSON.stringify([input.by, [...seats(input)].map(([seat]) => seat.character).sort()]);
}

const seedOf = ({ seed }) => seed && { seed };
