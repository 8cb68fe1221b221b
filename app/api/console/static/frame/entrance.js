// The two screens before a session: signing in, and setting a password with an invitation.

import { call, isPassing, mutate, restartAllTabs } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { lastOrganization } from "../lib/preferences.js";
import { currentRoute } from "../lib/router.js";
import { button } from "../ui/button.js";
import { passwordField, textField } from "../ui/fields.js";
import { form } from "../ui/form.js";
import { brand } from "./brand.js";
import { newPasswordFields, requireSame } from "./password.js";

const INVITATION = "query($secret: String!) { invitation(secret: $secret) { organizationName name email } }";

function show(title, description, ...content) {
  document.title = `${title} · Forgetwell`;
  const heading = h("header", h("h1", title), h("p.muted", description));
  fill(document.body, h("main.entrance", brand(), h(".card", heading, content)));
  document.querySelector("input:not([readonly])")?.focus();
}

async function enter(mutation, input) {
  const { organizationId } = await mutate(mutation, input, "organizationId", { keyless: true });
  lastOrganization.set(organizationId);
  restartAllTabs();
}

const emailField = (options) =>
  textField({
    name: "email",
    label: "Email",
    inputmode: "email",
    autocomplete: "username",
    required: true,
    ...options,
  });

export function showSignIn() {
  const organization = textField({
    name: "organizationId",
    label: "Organization ID",
    hint: "Leave it empty for the server’s first organization. An admin can tell you yours.",
    placeholder: "org_…",
    value: currentRoute().query.get("organization") ?? lastOrganization.get(),
  });
  const choice = h("details", h("summary", "Choose an organization"), organization);
  const fields = [
    emailField(),
    passwordField({ name: "password", label: "Password", autocomplete: "current-password", required: true }),
    choice,
  ];
  const submit = (input) =>
    enter("signIn", input).catch((error) => {
      choice.open ||= Boolean(input.organizationId); // the remembered one may be the mistake, as after the demo
      throw error;
    });
  show(
    "Sign in",
    "New here, or forgot your password? Ask an admin for a link.",
    form({ fields, submitLabel: "Sign in", submit }),
  );
}

export async function showInvitation(secret = "") {
  let invited;
  try {
    invited = await call(INVITATION, { secret }, { keyless: true });
  } catch (error) {
    if (isPassing(error)) {
      // The secret has left the address, so a reload would lose it.
      const again = button("Try again", { onclick: () => showInvitation(secret) });
      return show("This link could not be checked", error.message, again);
    }
    return show(
      "This link does not work",
      error.message,
      button("Go to sign-in", { onclick: () => location.reload() }),
    );
  }
  const hint = !invited.email && "You will sign in with it.";
  const fields = [
    emailField({ value: invited.email, readonly: Boolean(invited.email), hint }),
    newPasswordFields("password"),
  ];
  function submit({ email, password, again }) {
    requireSame(password, again);
    return enter("invitationAccept", { secret, email, password });
  }
  show(
    "Set your password",
    `For ${invited.name} at ${invited.organizationName}.`,
    form({ fields, submitLabel: "Set password and sign in", submit }),
  );
}
