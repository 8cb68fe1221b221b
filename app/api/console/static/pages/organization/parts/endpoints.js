// What can be done to a webhook endpoint.

import { mutate } from "../../../lib/api.js";
import { h } from "../../../lib/dom.js";
import { href, navigate, refresh } from "../../../lib/router.js";
import { change } from "../../../ui/actions.js";
import { confirm, copyable, formDialog, infoDialog } from "../../../ui/dialog.js";
import { choiceField, selectField, textField } from "../../../ui/fields.js";
import { notice } from "../../../ui/layout.js";
import { clientOptions } from "../../../ui/scope.js";

export const WEBHOOKS_PATH = "organization/webhooks";

const EVENTS = [
  ["RUN_ENDED", "Run ended", "An end user’s run completed, failed or was cancelled."],
  ["APPROVAL_NEEDED", "Approval needed", "An end user’s run is waiting for a decision."],
  ["ERASURE_COMPLETED", "Erasure completed", "So that your own systems can erase the person too."],
  ["ROUTE_VIOLATED", "Route violated", "A model call was served outside its verified route."],
];
const GRACE_PERIODS = [
  [24, "For a day"],
  [168, "For a week"],
  [0, "No longer: it has leaked"],
];

const fieldsOf = ({ url, events }) => [
  textField({ name: "url", label: "URL", type: "url", required: true, placeholder: "https://", value: url }),
  choiceField({ name: "events", label: "Events", multiple: true, options: EVENTS, value: events }),
];

const showSecrets = ({ secret, refKey }) =>
  infoDialog({ title: "The endpoint’s secrets", label: "Done", kind: "primary" }, [
    h("p", h("strong", "Signing secret. "), "Your receiver checks each request with it."),
    copyable(secret),
    h("p", h("strong", "Ref key. "), "It tells your receiver which of your users was erased."),
    copyable(refKey),
    notice("warn", null, "Copy them now. The signing secret is shown only this once."),
  ]);

export async function addEndpoint() {
  const options = [[null, "All clients"], ...(await clientOptions())];
  const created = await formDialog({
    title: "New endpoint",
    fields: [fieldsOf({}), selectField({ name: "apiClientId", label: "Events of", options })],
    submitLabel: "Create",
    submit: (input) => mutate("webhookEndpointCreate", input, "secret refKey endpoint { id }"),
  });
  if (!created) return;
  await showSecrets(created);
  navigate(href(WEBHOOKS_PATH, created.endpoint.id));
}

const update = (id, changes) => change("webhookEndpointUpdate", { id, ...changes }, "The endpoint has been saved.");

export const editEndpoint = (endpoint) =>
  formDialog({ title: "Edit the endpoint", fields: fieldsOf(endpoint), submit: (input) => update(endpoint.id, input) });

export const toggleEndpoint = ({ id, enabled }) =>
  enabled
    ? confirm({
        title: "Turn this endpoint off?",
        description: "It will never hear of what happens while it is off, erasures included. Pending deliveries wait.",
        label: "Turn off",
        action: () => update(id, { enabled: false }),
      })
    : update(id, { enabled: true });

export async function rotateSecret({ id }) {
  const rotated = await formDialog({
    title: "Replace the signing secret",
    description: "While both secrets work, each request carries a signature for each.",
    fields: selectField({ name: "graceHours", label: "The old secret works", options: GRACE_PERIODS }),
    submitLabel: "Replace",
    submit: (input) => mutate("webhookSecretRotate", { id, ...input }, "secret refKey"),
  });
  if (!rotated) return;
  await showSecrets(rotated);
  refresh();
}

export const deleteEndpoint = ({ id }) =>
  confirm({
    title: "Delete this endpoint?",
    description: "Its log and its pending deliveries go with it. This cannot be undone.",
    label: "Delete",
    action: () =>
      change("webhookEndpointDelete", { id }, "The endpoint has been deleted.", () => navigate(href(WEBHOOKS_PATH))),
  });
