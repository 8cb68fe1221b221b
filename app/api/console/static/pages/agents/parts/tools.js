// A tool's name, its arguments, and the levels of approval that it can have.

import { h } from "../../../lib/dom.js";
import { compound, selectField } from "../../../ui/fields.js";
import { facts } from "../../../ui/layout.js";

const INTENTS = {
  memory_save: "Save a fact",
  memory_forget: "Delete a memory",
  file_write: "Write a file",
  memory_search: "Search memory",
  run_search: "Search earlier runs",
  file_read: "Read files",
};
const LEVELS = { AUTOMATIC: "Automatic", ASK: "Ask", ALWAYS_ASK: "Always ask", OFF: "Off" };

export const toolTitle = (tool) => (Object.hasOwn(INTENTS, tool) ? INTENTS[tool] : tool);
export const levelName = (level) => LEVELS[level];

/** In full, since it is exactly what will run. */
export function toolArguments(given) {
  const shown = (value) => h("span.text", typeof value === "string" ? value : JSON.stringify(value, null, 2));
  if (given?.constructor !== Object) return shown(given);
  return facts(Object.fromEntries(Object.entries(given).map(([name, value]) => [name, shown(value)])));
}

/** Reads as `[{ name, approval }]`. Each tool has those, and may have a `hint`. */
export function levelsField(tools) {
  const selects = tools.map(({ name, approval, hint }) =>
    selectField({ name, label: toolTitle(name), hint, options: Object.entries(LEVELS), value: approval }),
  );
  const guide = "Automatic never asks. Ask can be given a standing approval. Always ask cannot.";
  return compound(h("fieldset", h("legend", "Tools"), h("small", guide), h(".levels", selects)), "tools", () =>
    selects.map((select) => ({ name: select.name, approval: select.read() })),
  );
}
