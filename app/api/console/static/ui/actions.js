import { mutate } from "../lib/api.js";
import { refresh } from "../lib/router.js";
import { button } from "./button.js";
import { confirm } from "./dialog.js";
import { toast } from "./toast.js";

/** Sends a mutation, says `done` and calls `then`, which by default draws the page again. */
export async function change(mutation, input, done, then = refresh) {
  await mutate(mutation, input);
  if (done) toast(done);
  then();
}

/**
 * A button that makes one `change`. With `ask`, which is as for `confirm`, it asks first, and the values of any
 * fields there join the input. Other options go to the button.
 */
export function actionButton(label, { mutation, input, ask, done, then, ...options }) {
  const action = (values) => change(mutation, { ...input, ...values }, done, then);
  return button(label, { ...options, onclick: () => (ask ? confirm({ label, action, ...ask }) : action()) });
}
