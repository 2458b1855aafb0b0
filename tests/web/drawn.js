// The checker page's verdicts without a browser. This runs beside the files that a server serves.

import { createRequire } from "node:module";

const { parseHTML } = createRequire(process.env.WORKSPACE)("linkedom");
globalThis.document = parseHTML("<html></html>").document;
globalThis.location = new URL(process.env.SERVER);

const from = (name) => import(`./static/${name}.js`);
const [{ check }, { Host }, { foundIn, heldIn }, { drawVerdict }, { el }] = await Promise.all(
  ["checker/check", "checker/host", "checker/pasted", "checker/verdict", "shared/dom"].map(from),
);

const drawings = [];

/** Gives a number for `texts`. */
export async function draw({ text, holds = "", keys = "" }) {
  let verdict;
  try {
    const asked = { holds: heldIn(holds), ownKeys: keys, expected: {} };
    verdict = await check(foundIn(text), asked, new Host(new AbortController().signal, () => {}));
  } catch (error) {
    if (!error.verdict) throw error;
    verdict = error.verdict;
  }
  return drawings.push(el("div", {}, el("main", {}, drawVerdict(verdict)))) - 1;
}

export function texts(number, selector) {
  const found = [...drawings[number].querySelectorAll(selector)].map((it) => it.cloneNode(true));
  // What is folded away is not shown.
  for (const each of found) each.querySelector("details")?.remove();
  return found.map((each) => each.textContent.replaceAll("\xa0", " "));
}
