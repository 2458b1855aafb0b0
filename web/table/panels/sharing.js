// At a shared table: who is there, and what can be done with the table as a whole.

import { fingerprint, NoAnswer } from "../../client/index.js";
import { byId, el, fill } from "../../shared/dom.js";
import { linkTo, openWithToken } from "../../shared/fragment.js";
import { withKey } from "../../shared/server.js";
import { formDialog } from "../dialogs/dialog.js";
import { loadHouseRules } from "../dialogs/house-rules.js";
import { showOwnLink, showPlayerLink, showViewerLink } from "../dialogs/links.js";
import { changePlayer, invite, revoke } from "../dialogs/players.js";
import { hint, text, tick, wide } from "../forms/fields.js";
import { objection } from "../forms/refusals.js";
import { forgetTable, ownKeys } from "../tables/known.js";
import { keyedList } from "./keyed.js";

const UNCONFIRMED_DELETION =
  "The server did not answer, so the table may or may not have been deleted. Try again.";

export function sharingPanel(table) {
  const { role, name } = table.me;
  const roles = { OWNER: "You are the game master.", VIEWER: "You are watching." };
  document.title = `${table.name} · Rollproof`;
  fill(byId("title"), table.name);
  fill(byId("subtitle"), roles[role] ?? `You play as ${name}.`);
  byId("together").hidden = false;
  byId("running").hidden = false;
  byId("own-key").hidden = role === "VIEWER";
  fill(byId("fingerprint"), table.session.fingerprint);

  const clicks = {
    invite,
    "add-note": addNote,
    "viewer-link": showViewerLink,
    "own-link": showOwnLink,
    "check-log": checkLog,
    "download-log": downloadLog,
    "house-rules": loadHouseRules,
    "close-table": close,
    "delete-table": erase,
    leave,
  };
  for (const [id, click] of Object.entries(clicks)) {
    byId(id).addEventListener("click", () => click(table));
  }

  const show = keyedList(
    byId("players"),
    ({ name }) => name,
    (player) => row(table, player),
  );
  return () => {
    const { canRun, isOwner, failure } = table;
    const plays = ({ characters }) => table.party.filter(({ id }) => characters.includes(id));
    const players = [...table.players.values()];
    show(
      players.map((it) => ({
        name: it.name,
        plays: plays(it).map(({ id }) => table.nameOf(id)),
        keys: table.session.keys.get(it.name)?.toSorted() ?? [],
        canRun,
      })),
    );
    byId("add-note").hidden = Boolean(table.obstacle);
    byId("no-players").hidden = players.length > 0;
    for (const id of ["invite", "house-rules", "close-table"]) byId(id).hidden = !canRun;
    byId("delete-table").hidden = !isOwner || !!failure;
    byId("viewer-link").hidden = byId("own-link").hidden = !isOwner || !!failure;
    byId("check-log").hidden = byId("download-log").hidden = table.session.status === "revoked";
  };
}

function row(table, { name, plays, keys, canRun }) {
  const shorts = el("p", { class: "byline" });
  Promise.all(keys.map(fingerprint)).then((all) =>
    fill(
      shorts,
      all.map((short) => el("span", {}, "Key ", el("code", {}, short))),
    ),
  );
  const button = (words, open) => {
    const about = { "aria-label": `${words}: ${name}`, onclick: () => open(table, name) };
    return el("button", { class: "plain", ...about }, words);
  };
  return el(
    "li",
    {},
    el("p", {}, el("b", {}, name), " ", el("small", {}, plays.join(", ") || "no character")),
    keys.length > 0 && shorts,
    canRun &&
      el(
        "p",
        { class: "byline" },
        button("Show link", showPlayerLink),
        button("Change", changePlayer),
        button("Revoke", revoke),
      ),
  );
}

function addNote(table) {
  formDialog(table, {
    title: "Add a note to the log",
    fields: [
      wide(text("text", "Note", "", { required: true, maxlength: 256 })),
      tick("secret", "In secret: it is fixed now, and can be revealed later"),
    ],
    button: "Add it",
    submit: ({ text, secret }) => table.send("addNote", { text }, { secret }),
  });
}

function checkLog({ id, session, entries, me }) {
  const known = [session.publicKey, ...ownKeys.get()];
  const mine = session.keys.get(me.name)?.filter((key) => known.includes(key));
  const expected = { holds: entries.at(-1).receipt.id, myKeys: mine?.join() || null };
  openWithToken("verify", { table: id, token: session.token, ...expected });
}

async function downloadLog(table) {
  try {
    const log = await withKey(() => table.session.exportLog());
    const href = URL.createObjectURL(new Blob([log], { type: "text/plain" }));
    el("a", { href, download: `rollproof-${table.id}.log` }).click();
    URL.revokeObjectURL(href);
  } catch (error) {
    table.report(error);
  }
}

function close(table) {
  formDialog(table, {
    title: "Close this table for good?",
    fields: [
      hint("Its log can still be read and checked. Nothing can be revealed once it is closed."),
      tick("reveal", "Reveal every sealed entry"),
    ],
    button: "Close it",
    submit: (closing) => table.send("closeSession", closing),
  });
}

function erase(table) {
  let isUnconfirmed = false;
  formDialog(table, {
    title: "Delete this table for good?",
    fields: hint("Its characters and its log are erased. To keep the log, download it first."),
    button: "Delete it",
    async submit() {
      try {
        await table.busyWith(() => withKey(() => table.session.deleteSession()));
      } catch (error) {
        if (error instanceof NoAnswer) {
          isUnconfirmed = true;
          throw objection(UNCONFIRMED_DELETION);
        }
        if (!isUnconfirmed || error.code !== "SESSION_NOT_FOUND") throw error;
      }
      forgetTable(table.session.token);
      location.assign(linkTo("./"));
    },
  });
}

function leave(table) {
  if (!table.canRun) return location.assign(linkTo("./"));
  showOwnLink(table, {
    title: "Leave the table?",
    button: "Leave",
    submit: () => location.assign(linkTo("./")),
  });
}
