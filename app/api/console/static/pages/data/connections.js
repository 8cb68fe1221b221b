import { h } from "../../lib/dom.js";
import { ago } from "../../lib/format.js";
import { href } from "../../lib/router.js";
import { button } from "../../ui/button.js";
import { card, pageHeader } from "../../ui/layout.js";
import { statusBadge } from "../../ui/status.js";
import { PAGE, pagedTable } from "../../ui/table.js";
import { spaceName } from "../memory/parts/summary.js";
import { addConnection } from "./parts/connection-form.js";
import { connectionPage } from "./parts/connection.js";
import { health } from "./parts/health.js";

const CONNECTIONS = `query(${PAGE.variables}) { connections(${PAGE.arguments}) { ${PAGE.info}
  nodes { id name url personal health pausedAt space { kind team { name } } lastSync { status startedAt } } } }`;

export default function connectionsPage(route) {
  if (route.id) return connectionPage(route);
  return [
    pageHeader({
      title: "Connections",
      description:
        "Remote MCP servers, such as a CRM or a help desk. Sync their data into memory, or lend their tools to agents.",
      actions: button("Add a connection", { kind: "primary", icon: "plus", onclick: addConnection }),
    }),
    card(
      {},
      pagedTable({
        label: "Connections",
        query: CONNECTIONS,
        columns: [
          {
            title: "Name",
            cell: (row) => [
              h("a.text", { href: href("data/connections", row.id) }, row.name),
              h("small.text", row.url),
            ],
          },
          { title: "Whose", cell: (row) => (row.personal ? "Yours" : "The organization’s") },
          { title: "Health", cell: health },
          { title: "Syncs into", cell: (row) => row.space && spaceName(row.space) },
          {
            title: "Last sync",
            cell: ({ lastSync: sync }) =>
              sync ? [statusBadge(sync.status), h("small", ago(sync.startedAt))] : "None yet",
          },
        ],
        empty: { title: "No connections", description: "You need the server’s URL, and a token or an account there." },
      }),
    ),
  ];
}
