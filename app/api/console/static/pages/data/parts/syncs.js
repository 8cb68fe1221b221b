// What a connection's syncs have done.

import { call } from "../../../lib/api.js";
import { h } from "../../../lib/dom.js";
import { ago, count, prose, time, words } from "../../../lib/format.js";
import { actionButton } from "../../../ui/actions.js";
import { button } from "../../../ui/button.js";
import { infoDialog } from "../../../ui/dialog.js";
import { badge, card, notice } from "../../../ui/layout.js";
import { view } from "../../../ui/states.js";
import { isUnderWay, statusBadge } from "../../../ui/status.js";
import { PAGE, pagedTable, table } from "../../../ui/table.js";
import { tally } from "./tally.js";

const COUNTS = ["added", "changed", "unchanged", "suppressed", "withheld", "unreadable", "gone"];
const listOf = (field, selection) => `query($id: ID!, ${PAGE.variables}) {
  ${field}(connectionId: $id, ${PAGE.arguments}) { ${PAGE.info} nodes { ${selection} } } }`;
const SUPPRESSED = "query($id: ID!) { suppressedItems(connectionId: $id) { source sourceId title } }";

export function syncs({ id, mayManage, pausedAt, sources }) {
  const list = pagedTable({
    label: "Syncs",
    query: listOf("syncs", `status problem startedAt ${COUNTS.join(" ")}`),
    variables: { id },
    pageSize: 10,
    isChanging: isUnderWay,
    columns: [
      { title: "Started", cell: (row) => time(row.startedAt) },
      { title: "Status", cell: (row) => statusBadge(row.status) },
      {
        title: "Items",
        kind: "wide",
        cell: (row) => [tally(row, COUNTS), row.problem && h("small", prose(row.problem))],
      },
    ],
    empty: { icon: "clock", title: "No recent syncs", description: "A connection with sources syncs every hour." },
  });
  const actions =
    mayManage &&
    !pausedAt &&
    sources.length > 0 &&
    actionButton("Sync now", { kind: "small", mutation: "connectionSync", input: { id }, then: () => list.reset() });
  return card({ title: "Syncs", actions }, list);
}

const item = ({ title, sourceId, data }) =>
  h(
    "details",
    h("summary.text", title ?? sourceId ?? "Untitled"),
    h("pre", typeof data === "string" ? data : JSON.stringify(data, null, 2)),
  );

export const syncedItems = ({ id }) =>
  card(
    {},
    pagedTable({
      label: "Synced items",
      query: listOf("syncEvents", "kind title sourceId data recordedAt endedAt superseded"),
      variables: { id },
      columns: [
        { title: "Item", kind: "wide", cell: item },
        {
          title: "Version",
          cell: (row) =>
            row.superseded ? badge("Superseded") : row.endedAt ? badge("Ended") : badge(words(row.kind), "info"),
        },
        { title: "Recorded", cell: (row) => ago(row.recordedAt) },
      ],
      empty: {
        title: "Nothing has been synced",
        description: "Each version of an item appears here, if you may read its space.",
      },
    }),
  );

export function suppressedNotice({ id, suppressedCount, mayManage }) {
  const columns = [
    { title: "Source", cell: (row) => row.source },
    { title: "Id", cell: (row) => row.sourceId },
    { title: "Title", kind: "wide", cell: (row) => row.title },
  ];
  const description = "They are read from the server now, and not kept. Delete them there.";
  const onclick = () =>
    infoDialog({ title: "Items that name an erased person", description, wide: true }, [
      view(async (signal) =>
        table({
          label: "Items",
          columns,
          rows: await call(SUPPRESSED, { id }, { signal }),
          empty: { title: "None are left" },
        }),
      ),
    ]);
  const text = `The server still holds ${count(suppressedCount, "item")} about someone who was erased, which syncs leave out.`;
  return (
    suppressedCount > 0 &&
    notice("warn", null, h(".row", text, mayManage && button("List them", { kind: "small", onclick })))
  );
}
