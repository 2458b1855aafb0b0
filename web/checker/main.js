// The checker's form: pasting, dropping, and links from a table.

import { RollproofError } from "../client/index.js";
import { unpasted } from "../verify/index.js";
import { byId, el, fill } from "../shared/dom.js";
import { linkTo, readFragment } from "../shared/fragment.js";
import { urlOf } from "../shared/server.js";
import { check } from "./check.js";
import { CannotCheck, neutral, trouble } from "./headlines.js";
import { Host } from "./host.js";
import { decodeFile, foundIn, heldIn } from "./pasted.js";
import { freshReceipt, withChangedDie } from "./sample.js";
import { drawVerdict } from "./verdict.js";

const EXPECTATIONS = ["commitment", "requestId", "sessionId"];

const form = byId("checker");
const fields = form.elements;
const given = (name) => fields[name].value.trim();
let running = new AbortController();
/** The link to a table whose log is being checked, until something else is given. */
let table = null;

/** A verdict must never stand beside a text that it is not about. */
function forget() {
  running.abort();
  running = new AbortController();
  show();
  byId("tamper").hidden = true;
  return running.signal;
}

function show(status, details) {
  fill(byId("status"), status);
  fill(byId("details"), details);
}

/** `prepare` may fill the form first. */
async function run(prepare) {
  const signal = forget();
  const showProgress = (words) => signal.aborted || show(el("p", { class: "hint" }, words));
  showProgress("Checking…");
  let verdict;
  try {
    await prepare?.(signal);
    verdict = await checkForm(new Host(signal, showProgress));
  } catch (error) {
    if (signal.aborted) return;
    verdict = verdictOn(error);
  }
  if (signal.aborted) return;
  show(...drawVerdict(verdict));
  const [{ claims } = {}, another] = verdict.entries ?? [];
  byId("tamper").hidden = !claims?.rolls?.length || Boolean(another || claims._sd);
  byId("status").scrollIntoView({ block: "nearest" });
}

function verdictOn(error) {
  if (error instanceof CannotCheck) return error.verdict;
  if (error instanceof RollproofError) return neutral("Nothing was checked", trouble(error));
  reportError(error);
  return neutral("Nothing was checked", "This page has failed. Use `rollproof verify`.");
}

async function checkForm(host) {
  const holds = heldIn(given("holds"));
  const expected = Object.fromEntries(EXPECTATIONS.filter(given).map((it) => [it, given(it)]));
  const myKeys = (given("myKeys") || table?.myKeys)?.split(",").filter((key) => key.trim());
  if (myKeys?.length) expected.myKeys = myKeys;
  if (table) expected.sessionId ??= table.table;
  if (table?.holds) holds.push({ token: table.holds });
  const asked = { ownKeys: given("keys"), holds, expected, isTable: Boolean(table) };
  return check(foundIn(await (table ? host.log(table) : textToCheck())), asked, host);
}

async function textToCheck() {
  const [file] = fields.file.files;
  if (!file) return fields.receipts.value;
  try {
    return decodeFile(await file.arrayBuffer());
  } catch {
    throw new CannotCheck(`${file.name} could not be read`, "If it has changed, choose it again.");
  }
}

/** The address no longer leads to what is checked, and a table's token must not stay in it. */
function leaveLink(nextTable = null) {
  if (location.hash) history.replaceState(null, "", location.pathname + location.search);
  table = nextTable;
  byId("table").hidden = !table;
}

function setText(text) {
  fields.file.value = "";
  fields.receipts.value = text;
}

/** A link's expectations stay in the link, so that they go when it does. */
function setLink(text) {
  for (const name of [...EXPECTATIONS, "holds", "myKeys"]) fields[name].value = "";
  setText(text);
}

function runOnFile() {
  leaveLink();
  fields.receipts.value = "";
  run();
}

function runOnAddress() {
  const link = readFragment();
  if (link.table || link.token) {
    leaveLink({ table: "", ...link, token: link.token?.replace(/[^!-~]/g, "") });
    setLink("");
  } else if (link.receipt) {
    [table, byId("table").hidden] = [null, true];
    setLink(linkTo("verify", { ...link, receipt: unpasted(link.receipt) }));
  } else return;
  run();
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  run();
});
form.addEventListener("input", ({ target, inputType }) => {
  if (target === fields.file) return;
  forget();
  if (target !== fields.receipts) return;
  leaveLink();
  fields.file.value = "";
  if (inputType === "insertFromPaste") run();
});
fields.file.addEventListener("change", runOnFile);

addEventListener(
  "dragover",
  (event) => event.dataTransfer.types.includes("Files") && event.preventDefault(),
);
addEventListener("drop", (event) => {
  if (!event.dataTransfer.files.length) return;
  event.preventDefault();
  fields.file.files = event.dataTransfer.files;
  runOnFile();
});

byId("sample").addEventListener("click", () =>
  run(async (signal) => {
    const receipt = await freshReceipt();
    signal.throwIfAborted();
    leaveLink();
    setLink(receipt);
  }),
);
byId("tamper").addEventListener("click", () => {
  byId("sample").focus();
  run(async () => {
    setText(withChangedDie(foundIn(await textToCheck())[0].token));
    leaveLink();
  });
});

addEventListener("hashchange", runOnAddress);
// On a slow connection, a file can be chosen before this module has arrived.
if (fields.file.files.length) runOnFile();
else runOnAddress();

for (const link of document.querySelectorAll("a[data-on-host]")) {
  link.href = urlOf(link.getAttribute("href"));
}
