// Modal dialogs. Each is made when it opens, so it starts from the table as it then is.

import { el, fill, onSubmit } from "../../shared/dom.js";
import { markField, refusalNotice } from "../forms/refusals.js";
import { refresh, valuesOf } from "../forms/values.js";
import { unansweredNotice } from "../panels/dock.js";
import { notePlace, returnToPlace } from "./focus.js";

const ONCE_SENT = "Sending… Closing this does not take back what is already sent.";

/** Gives the open `dialog`, and `show`, which brings it back. `update` follows the table. */
export function modal(table, title, content, update = () => {}) {
  const unanswered = el("div", { role: "alert" });
  const dialog = el("dialog", { "aria-label": title }, el("h2", {}, title), content, unanswered);
  const showUnanswered = unansweredNotice(table, unanswered);
  const follow = () => {
    showUnanswered();
    update();
  };
  const show = () => {
    notePlace();
    document.body.append(dialog);
    table.addEventListener("change", follow);
    follow();
    dialog.showModal();
  };
  dialog.addEventListener("close", () => {
    if (dialog.open) return; // It was brought back before this event came.
    table.removeEventListener("change", follow);
    dialog.remove();
    returnToPlace();
  });
  show();
  return { dialog, show };
}

/**
 * Enter presses the button for `submit(values, initial, signal)`. If that is refused, the dialog
 * stays, or comes back, with all that was typed. The signal aborts when the dialog is closed, to
 * stop the steps that are not yet sent. Without `submit` the dialog only tells something.
 * If `submit` makes several entries, `describeProgress()` returns the text that says which of
 * them were made before an error, or nothing if none was.
 */
export function formDialog(table, { title, fields, button, submit, others, describeProgress }) {
  const refusal = el("div", { role: "alert" });
  const cancel = el("button", { type: "button", onclick: () => dialog.close() });
  const sending = el("p", { class: "hint", hidden: true }, ONCE_SENT);
  const showBusy = (isBusy) => {
    fill(cancel, isBusy ? "Close" : submit ? "Cancel" : "Done");
    sending.hidden = !isBusy;
  };
  showBusy(false);
  const form = el(
    "form",
    { oninput: () => refresh(form) },
    el("div", { class: "fields" }, fields),
    refusal,
    el(
      "div",
      { class: "row wrap buttons" },
      submit && el("button", { class: "primary" }, button),
      cancel,
      others,
      sending,
    ),
  );
  const { dialog, show } = modal(table, title, form, () => refresh(form));
  const initial = valuesOf(form);

  onSubmit(form, async () => {
    const closed = new AbortController();
    dialog.addEventListener("close", () => closed.abort(), { signal: closed.signal });
    fill(refusal);
    showBusy(true);
    try {
      await submit?.(valuesOf(form), initial, closed.signal);
      dialog.close();
    } catch (error) {
      if (error === closed.signal.reason) return;
      if (!dialog.open) show();
      fill(refusal, refusalNotice(error, { form, table, progress: describeProgress?.() }));
      markField(form, error);
      refusal.scrollIntoView({ block: "nearest" });
    } finally {
      showBusy(false);
    }
  });
  return dialog;
}
