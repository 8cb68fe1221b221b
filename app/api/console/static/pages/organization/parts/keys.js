import { mutate } from "../../../lib/api.js";
import { h } from "../../../lib/dom.js";
import { time } from "../../../lib/format.js";
import { change } from "../../../ui/actions.js";
import { button } from "../../../ui/button.js";
import { confirm, formDialog, showSecret } from "../../../ui/dialog.js";
import { textField } from "../../../ui/fields.js";
import { badge, card } from "../../../ui/layout.js";
import { PAGE, pagedTable } from "../../../ui/table.js";

const KEYS = `query($apiClientId: ID, $memberId: ID, ${PAGE.variables}) {
  apiKeys(apiClientId: $apiClientId, memberId: $memberId, ${PAGE.arguments}) {
    ${PAGE.info} nodes { id name hint createdAt revokedAt } } }`;

export const showKey = (secret) =>
  showSecret({ title: "The new key", description: "Programs send it as a bearer token.", secret });

/** `owner` is `{ apiClientId }` or `{ memberId }`. */
export function keysCard(owner, description) {
  async function create() {
    const created = await formDialog({
      title: "New key",
      description,
      fields: textField({ name: "name", label: "Name", hint: "Where it will be used. Optional." }),
      submitLabel: "Create",
      submit: (input) => mutate("apiKeyCreate", { ...owner, ...input }, "key"),
    });
    if (!created) return;
    list.reload();
    await showKey(created.key);
  }

  const revoke = ({ id, name, hint }) =>
    confirm({
      title: `Revoke ${name ?? `the key that ends in ${hint}`}?`,
      description: "Whatever uses this key stops at once. This cannot be undone.",
      label: "Revoke",
      action: () => change("apiKeyRevoke", { id }, "The key has been revoked.", () => list.reload()),
    });

  const list = pagedTable({
    label: "Keys",
    query: KEYS,
    variables: owner,
    columns: [
      { title: "Name", cell: (key) => key.name ?? h("span.muted", "No name") },
      { title: "Ends in", cell: (key) => h("code", key.hint) },
      { title: "Status", cell: (key) => (key.revokedAt ? badge("Revoked") : badge("Active", "good")) },
      { title: "Created", cell: (key) => time(key.createdAt) },
      {
        title: "Actions",
        kind: "actions",
        cell: (key) => !key.revokedAt && button("Revoke", { kind: "small", onclick: () => revoke(key) }),
      },
    ],
    empty: { icon: "lock", title: "No keys" },
  });
  const actions = button("New key", { kind: "small", icon: "plus", onclick: create });
  return card({ title: "Keys", description, actions }, list);
}
