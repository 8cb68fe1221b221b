import { h, uniqueId } from "../lib/dom.js";
import { onNavigate } from "../lib/router.js";
import { button } from "./button.js";
import { textField } from "./fields.js";
import { form, invalid } from "./form.js";
import { notice } from "./layout.js";
import { toast, toasts } from "./toast.js";

onNavigate(() => document.querySelectorAll("dialog").forEach((open) => open.close()));

/** All that is outside the top modal is dimmed, and hidden from screen readers. */
const raiseToasts = () => ([...document.querySelectorAll("dialog[open]")].at(-1) ?? document.body).append(toasts);

/** A modal with what `content(close)` returns. Resolves to what `close` is given, or undefined if it is dismissed. */
export function dialog({ title, description, wide = false }, content) {
  return new Promise((resolve) => {
    const id = uniqueId();
    let result;
    const close = (value) => {
      result = value;
      element.close();
    };
    const onclose = () => {
      raiseToasts();
      element.remove();
      resolve(result);
    };
    // Work that has been sent cannot be taken back, so its dialog stays to say how it went.
    const oncancel = (event) => element.querySelector("[type=submit][aria-busy]") && event.preventDefault();
    const onkeydown = (event) => event.key === "Escape" && oncancel(event); // a second `cancel` cannot be prevented
    const element = h("dialog", { class: wide && "wide", "aria-labelledby": id, onclose, oncancel, onkeydown }, [
      h("header", h("h2", { id }, title), description && h("p.muted", description)),
      content(close),
    ]);
    document.body.append(element);
    element.showModal();
    raiseToasts();
  });
}

/** A `form` in a dialog. Resolves to what `submit` returned (true for nothing), or undefined if it is cancelled. */
export const formDialog = ({ title, description, wide, submit, ...options }) =>
  dialog({ title, description, wide }, (close) => {
    const cancel = button("Cancel", { onclick: () => close() });
    async function send(values) {
      cancel.disabled = true;
      try {
        close((await submit(values)) ?? true);
      } finally {
        cancel.disabled = false;
      }
    }
    return form({ ...options, submit: send, actions: cancel });
  });

/** Asks before `action(values)`. With `word`, that must be typed first. */
export const confirm = ({ label, action, word, fields, kind = "danger", ...heading }) =>
  formDialog({
    ...heading,
    kind,
    submitLabel: label,
    fields: [fields, word && textField({ name: "confirm", label: `Type ${word} to confirm`, required: true })],
    submit(values) {
      if (word && values.confirm !== word) throw invalid(`Type ${word} exactly, in capitals, to go on.`);
      return action(values);
    },
  });

/** A modal that is only read. */
export const infoDialog = ({ label = "Close", kind, ...heading }, ...content) =>
  dialog(heading, (close) => [content, h(".row.form-actions", button(label, { kind, onclick: () => close() }))]);

/** Text that is selected by one click, with a button that copies it. */
export function copyable(text) {
  const code = h("code", text);
  async function onclick() {
    getSelection().selectAllChildren(code);
    if (!navigator.clipboard) return; // over plain HTTP, the selection is all that can be offered
    await navigator.clipboard.writeText(text);
    toast("Copied.");
  }
  return h(".copyable", code, button("Copy", { kind: "small", icon: "copy", onclick }));
}

/** For a key or a link that the server will not show again. */
export const showSecret = ({ secret, ...heading }) =>
  infoDialog({ ...heading, label: "Done", kind: "primary" }, [
    copyable(secret),
    notice("warn", null, "Copy it now. It is shown only this once."),
  ]);
