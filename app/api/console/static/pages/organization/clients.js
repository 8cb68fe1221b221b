import { mutate } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { time } from "../../lib/format.js";
import { href, navigate } from "../../lib/router.js";
import { change } from "../../ui/actions.js";
import { button } from "../../ui/button.js";
import { formDialog } from "../../ui/dialog.js";
import { linesField, textField } from "../../ui/fields.js";
import { card, facts, pageHeader } from "../../ui/layout.js";
import { PAGE, pagedTable } from "../../ui/table.js";
import { keysCard, showKey } from "./parts/keys.js";
import { getRecord } from "./parts/records.js";

const PATH = "organization/clients";
const CLIENT = "name allowedOrigins createdAt";
const CLIENTS = `query(${PAGE.variables}) { apiClients(${PAGE.arguments}) { ${PAGE.info} nodes { id ${CLIENT} } } }`;

const nameField = (value) => textField({ name: "name", label: "Name", required: true, value });
const origins = ({ allowedOrigins }) =>
  allowedOrigins.length ? allowedOrigins.map((origin) => h("p", origin)) : h("span.muted", "None");

async function create() {
  const created = await formDialog({
    title: "New client",
    description: "It gets a first key, and end users that no other client can reach.",
    fields: nameField(),
    submitLabel: "Create",
    submit: (input) => mutate("apiClientCreate", input, "key apiClient { id }"),
  });
  if (!created) return;
  await showKey(created.key);
  navigate(href(PATH, created.apiClient.id));
}

const edit = ({ id, name, allowedOrigins }) =>
  formDialog({
    title: "Edit the client",
    fields: [
      nameField(name),
      linesField({
        name: "allowedOrigins",
        label: "Allowed origins",
        hint: "Sites whose pages may use this client’s end-user tokens, one to a line.",
        placeholder: "https://app.example.com",
        value: allowedOrigins,
      }),
    ],
    submit: (input) => change("apiClientUpdate", { id, ...input }, "The client has been saved."),
  });

const clientPage = (client) => [
  pageHeader({
    back: { href: href(PATH), label: "Clients and keys" },
    title: client.name,
    actions: button("Edit", { onclick: () => edit(client) }),
  }),
  card({}, facts({ Id: h("code", client.id), Created: time(client.createdAt), "Allowed origins": origins(client) })),
  keysCard({ apiClientId: client.id }, "A key reaches all of this client’s end users, so keep it on your servers."),
];

const listPage = () => [
  pageHeader({
    title: "Clients and keys",
    description: "A client is one of your applications. Open one for its keys. A member’s keys are on their own page.",
    actions: button("New client", { kind: "primary", icon: "plus", onclick: create }),
  }),
  card(
    {},
    pagedTable({
      label: "Clients",
      query: CLIENTS,
      columns: [
        { title: "Name", cell: (client) => h("a", { href: href(PATH, client.id) }, client.name) },
        { title: "Allowed origins", kind: "wide", cell: origins },
        { title: "Created", cell: (client) => time(client.createdAt) },
      ],
    }),
  ),
];

export default async ({ id, signal }) =>
  id ? clientPage(await getRecord("ApiClient", id, CLIENT, signal)) : listPage();
