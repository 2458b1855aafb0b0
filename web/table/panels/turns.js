// The order of turns, and who is up.

import { byId, el, fill } from "../../shared/dom.js";
import { openTurnOrderDialog } from "../dialogs/turn-order.js";
import { whenChanged } from "../forms/fields.js";

export function turnsPanel(table) {
  const { session } = table;
  const endTurn = () =>
    table.send("endTurn", { character: session.turn.character }).catch((it) => table.report(it));
  byId("end-turn").addEventListener("click", () => table.sending || endTurn());
  byId("set-turns").addEventListener("click", () => openTurnOrderDialog(table));

  const show = whenChanged(
    () =>
      session.turn && { ...session.turn, names: session.turn.order.map((id) => table.nameOf(id)) },
    (turn) => {
      byId("turns").hidden = !turn;
      if (!turn) return;
      const up = turn.order.indexOf(turn.character);
      fill(byId("round"), `Round ${turn.round}: ${turn.names[up]} is up`);
      const item = (name, at) => el("li", { "aria-current": at === up && "step" }, name);
      fill(byId("order"), turn.names.map(item));
    },
  );
  return () => {
    show();
    const isMine = table.me.characters.includes(session.turn?.character);
    byId("end-turn").hidden = !isMine || Boolean(table.obstacle);
    byId("set-turns").hidden = !table.canRun;
  };
}
