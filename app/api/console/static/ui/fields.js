// A field is an element with `name`, `control`, `read()` and `showError(message)`. Other options go to its control.

import { fill, h, uniqueId } from "../lib/dom.js";

function field({ name, label, hint, ...props }, makeControl, read, { isTick = false } = {}) {
  const id = uniqueId();
  const control = makeControl({ id, "aria-describedby": `${id}-hint ${id}-error`, ...props });
  const caption = h("label", { for: id }, label);
  const error = h("p.error", { id: `${id}-error` });
  const element = h(".field", { class: isTick && "tick" }, [
    isTick ? [control, caption] : [caption, control],
    h("p.hint", { id: `${id}-hint` }, hint),
    error,
  ]);
  return Object.assign(element, {
    name,
    control,
    read: () => read(control),
    showError(message) {
      fill(error, message);
      control.ariaInvalid = message ? "true" : null;
    },
  });
}

// Autocomplete and some spell checkers would keep, or send away, a name that is typed here.
const PRIVATE = { autocomplete: "off", spellcheck: "false" };
const trimmed = (control) => control.value.trim() || null;
const input = (defaults) => (props) => h("input", { ...PRIVATE, ...defaults, ...props });

/** Null when blank. `type` may be "email", "url" and so on. */
export const textField = (options) => field(options, input({ type: "text" }), trimmed);

/** Without `max`, a browser takes years of six digits, which the server does not. */
export const dateField = (options) => textField({ type: "date", max: "9998-12-31", ...options });

/** Browsers ignore `autocomplete="off"` here, and would put the member's own password in place of a token. */
export const passwordField = (options) =>
  field(options, input({ type: "password", autocomplete: "new-password" }), (control) => control.value);

export const numberField = (options) =>
  field(options, input({ type: "number" }), (control) => (control.value === "" ? null : control.valueAsNumber));

const textArea = (props) => h("textarea", { ...PRIVATE, rows: 3, ...props });

export const textAreaField = (options) => field(options, textArea, trimmed);

/** A list, typed one to a line. */
export const linesField = ({ value = [], ...options }) =>
  field({ ...options, value: value.join("\n") }, textArea, (control) =>
    control.value
      .split("\n")
      .map((line) => line.trim())
      .filter(Boolean),
  );

/** `role: "switch"` draws it as a switch. */
export const checkField = (options) =>
  field(options, input({ type: "checkbox" }), (control) => control.checked, { isTick: true });

/** `options` are `[value, label]`, with values of any type. */
export function selectField({ options, value, ...rest }) {
  const choices = options.map(([each, label]) => h("option", { selected: each === value }, label));
  return field(
    rest,
    (props) => h("select", props, choices),
    (control) => options[control.selectedIndex]?.[0] ?? null,
  );
}

/**
 * Radio buttons, or with `multiple` tick boxes that read as a list. `options` are `[value, label, hint]`.
 * The first radio button is chosen to begin with, unless the choice is `required` of the person.
 */
export function choiceField({ name, label, options, value, multiple = false, required = false, onchange }) {
  const group = uniqueId();
  const control = input({ type: multiple ? "checkbox" : "radio", name: group, required: required && !multiple });
  const isChosen = (each) =>
    multiple ? value?.includes(each) : each === (required ? value : (value ?? options[0][0]));
  const ticks = options.map(([each, label, hint]) =>
    field({ label, hint, checked: isChosen(each) }, control, (box) => (box.checked ? [each] : []), { isTick: true }),
  );
  const chosen = () => ticks.flatMap((tick) => tick.read());
  return compound(h("fieldset", { onchange }, h("legend", label), ticks), name, () =>
    multiple ? chosen() : chosen()[0],
  );
}

/** Makes one field of an element that holds several controls. */
export function compound(element, name, read) {
  element.classList.add("compound");
  return Object.assign(element, { name, read });
}
