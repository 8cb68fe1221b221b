import { call } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { ago, bytes, count, number, percent, prose, words } from "../../lib/format.js";
import { actionButton } from "../../ui/actions.js";
import { button } from "../../ui/button.js";
import { infoDialog } from "../../ui/dialog.js";
import { checkField, textField } from "../../ui/fields.js";
import { filters, valuesIn } from "../../ui/form.js";
import { card, pageHeader, progress } from "../../ui/layout.js";
import { OWNER, ownerColumn, ownerFields } from "../../ui/owners.js";
import { scopePicker } from "../../ui/scope.js";
import { isUnderWay, statusBadge } from "../../ui/status.js";
import { PAGE, pagedTable, table } from "../../ui/table.js";
import { uploader } from "../../ui/uploader.js";
import { tally } from "./parts/tally.js";

const COUNTS = ["imported", "unchanged", "skipped", "failed", "suppressed"];
const IMPORTS = `query(${OWNER.variables}, ${PAGE.variables}) { imports(${OWNER.arguments}, ${PAGE.arguments}) {
  ${PAGE.info} nodes { id status progress ${COUNTS.join(" ")} messages error size createdAt endUserRef } } }`;
const PROBLEMS = "query($id: ID!) { import(id: $id) { problems { reason message record sourceId } } }";

const outcome = (row) => [
  row.status === "RUNNING" && h(".meter", progress("Import", row.progress), h("small", percent(row.progress))),
  tally(row, COUNTS),
  h("small", bytes(row.size), row.messages > 0 && ` · ${count(row.messages, "message")}`),
  row.error && h("small", prose(row.error)),
];

async function showProblems({ id }) {
  const { problems } = await call(PROBLEMS, { id });
  const description = "The first 100 for each reason. Items about an erased person are not listed.";
  await infoDialog({ title: "What was left out", description, wide: true }, [
    table({
      label: "Problems",
      rows: problems,
      columns: [
        { title: "Item", cell: (row) => [number(row.record), row.sourceId && h("small.text", row.sourceId)] },
        { title: "Reason", cell: (row) => words(row.reason) },
        { title: "Detail", kind: "wide", cell: (row) => prose(row.message) },
      ],
    }),
  ]);
}

function actions(row, then) {
  const shared = { kind: "small", input: { id: row.id }, then };
  const ask = {
    title: "Undo this import?",
    description:
      "The messages and memories that it added are deleted for good, with the facts learned from those alone.",
  };
  return [
    row.failed + row.skipped > 0 && button("Problems", { kind: "small", onclick: () => showProblems(row) }),
    ["QUEUED", "RUNNING"].includes(row.status) &&
      actionButton("Cancel", { ...shared, mutation: "importCancel", done: "Cancelled. What it had added stays." }),
    ["COMPLETED", "FAILED", "CANCELLED"].includes(row.status) &&
      row.imported > 0 &&
      actionButton("Undo", { ...shared, mutation: "importUndo", ask }),
  ];
}

export default async function importsPage({ signal }) {
  const [scope, owners] = await Promise.all([scopePicker({ signal }), ownerFields(signal)]);
  const options = h(".columns", [
    checkField({
      name: "learn",
      label: "Learn facts from the conversations",
      hint: "This needs a chat model, and calls it for every exchange.",
    }),
    textField({
      name: "sourceUserId",
      label: "Only this user in the file",
      hint: "For a file that holds several people’s memories.",
    }),
  ]);
  const search = filters(owners, () => list.reset());

  const list = pagedTable({
    label: "Imports",
    query: IMPORTS,
    variables: () => valuesIn(search),
    isChanging: isUnderWay,
    columns: [
      { title: "Started", cell: (row) => ago(row.createdAt) },
      ...ownerColumn(),
      { title: "Status", cell: (row) => statusBadge(row.status) },
      { title: "Items", kind: "wide", cell: outcome },
      { title: "Actions", kind: "actions", cell: (row) => actions(row, () => list.reload()) },
    ],
    empty: { title: "No imports", description: "Each one appears here with its progress, and can be undone." },
  });

  return [
    pageHeader({
      title: "Imports",
      description:
        "Bring in chat history or memories. Importing again adds only what is new, and erased people stay out.",
    }),
    card(
      { title: "New import" },
      scope,
      h("details", h("summary", "Options"), options),
      uploader({
        title: "Drop an export here",
        hint: "A ChatGPT or Claude export, memories from mem0, or JSON Lines.",
        mutation: "importCreate",
        selection: "import { id }",
        input: () => ({ scope: scope.read(), ...valuesIn(options) }),
        onsent: () => list.reset(),
      }),
    ),
    search,
    card({}, list),
  ];
}
