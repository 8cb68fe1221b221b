import { passwordField } from "../ui/fields.js";
import { invalid } from "../ui/form.js";

export const newPasswordFields = (name) => [
  passwordField({ name, label: "New password", required: true, hint: "A few unrelated words make a good one." }),
  passwordField({ name: "again", label: "Type it again", required: true }),
];

export function requireSame(password, again) {
  if (password !== again) throw invalid("The two passwords differ. Type the same one twice.");
}
