// The key that a server may ask for. It is kept for this tab only, and never put in a link.

import { el } from "./dom.js";
import { stored } from "./stored.js";

const kept = stored("sessionStorage", "apiKey", null);
let asking = null;

export const { get: apiKey, set: remember } = kept;

/** Resolves to whether there is a new key to try. Calls that are refused together ask once. */
export async function askForKey(refusedKey) {
  if (apiKey() !== refusedKey) return true;
  asking ??= prompt().finally(() => (asking = null));
  return asking;
}

function prompt() {
  const field = el("input", {
    type: "password",
    required: true,
    pattern: "[ -~]+",
    autocomplete: "off",
  });
  const dialog = el(
    "dialog",
    { "aria-label": "This server needs an API key" },
    el(
      "form",
      { method: "dialog" },
      el("h2", {}, "This server needs an API key"),
      el("p", {}, apiKey() ? "It did not accept the last one." : "Ask whoever runs it for one."),
      el("label", {}, "API key", field),
      el(
        "div",
        { class: "row" },
        el("button", { class: "primary", value: "use" }, "Use this key"),
        el("button", { type: "button", onclick: () => dialog.close() }, "Cancel"),
      ),
    ),
  );
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => {
      const given = dialog.returnValue === "use";
      if (given) remember(field.value.trim());
      dialog.remove();
      resolve(given);
    });
  });
}
