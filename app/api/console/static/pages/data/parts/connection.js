import { call } from "../../../lib/api.js";
import { h } from "../../../lib/dom.js";
import { ago, prose } from "../../../lib/format.js";
import { href, navigate } from "../../../lib/router.js";
import { actionButton } from "../../../ui/actions.js";
import { button } from "../../../ui/button.js";
import { checkField } from "../../../ui/fields.js";
import { card, facts, notice, pageHeader } from "../../../ui/layout.js";
import { tabs } from "../../../ui/tabs.js";
import { spaceName } from "../../memory/parts/summary.js";
import { authorize, editConnection } from "./connection-form.js";
import { health } from "./health.js";
import { lentTools } from "./lent-tools.js";
import { sources } from "./sources.js";
import { suppressedNotice, syncedItems, syncs } from "./syncs.js";

const CONNECTION = `query($id: ID!) { connection(id: $id) {
  id name url personal auth health problem checkedAt pausedAt mayManage nextSyncAt suppressedCount
  keeper { name } space { kind team { id name } } sources { name uriPrefixes tool whenGone } } }`;
const AUTHS = { NONE: "Nothing", BEARER: "A token", OAUTH: "OAuth" };

export async function connectionPage({ id, signal }) {
  const connection = await call(CONNECTION, { id }, { signal });
  const { name, url, personal, auth, problem, checkedAt, nextSyncAt, mayManage, keeper, space } = connection;
  return [
    pageHeader({
      title: name,
      badges: health(connection),
      back: { href: href("data/connections"), label: "Connections" },
      actions: mayManage && actions(connection),
    }),
    problem && notice("warn", null, prose(problem)),
    suppressedNotice(connection),
    card(
      {},
      facts({
        URL: url && h("code", url),
        Whose: personal ? "Yours" : `The organization’s${keeper ? `, kept by ${keeper.name}` : ""}`,
        "Signs in with": AUTHS[auth],
        "Last checked": ago(checkedAt),
        "Syncs into": space && spaceName(space),
        "Next sync": nextSyncAt && (new Date(nextSyncAt) > Date.now() ? ago(nextSyncAt) : "Due now"),
      }),
    ),
    tabs("Connection", [
      { title: "Syncing", draw: () => [mayManage && sources(connection), syncs(connection)] },
      { title: "Synced items", draw: () => syncedItems(connection) },
      { title: "Agents’ tools", draw: () => lentTools(connection) },
    ]),
  ];
}

function actions(connection) {
  const { id, name, auth, health, pausedAt } = connection;
  const input = { id };
  return [
    auth === "OAUTH" &&
      button("Authorize", { kind: health !== "HEALTHY" && "primary", onclick: () => authorize(connection) }),
    actionButton("Test", { mutation: "connectionTest", input }),
    actionButton(pausedAt ? "Resume" : "Pause", { mutation: pausedAt ? "connectionResume" : "connectionPause", input }),
    button("Edit", { onclick: () => editConnection(connection) }),
    actionButton("Remove", {
      icon: "trash",
      mutation: "connectionRemove",
      input,
      ask: {
        title: `Remove ${name}?`,
        description: "Its secrets are deleted, and agents lose its tools. Its token is not revoked at the server.",
        fields: checkField({
          name: "forget",
          label: "Also delete what it synced",
          hint: "With each fact that has no other source. This cannot be undone.",
        }),
      },
      done: "The connection has been removed.",
      then: () => navigate(href("data/connections")),
    }),
  ];
}
