import { h } from "../../lib/dom.js";
import { ago } from "../../lib/format.js";
import { href } from "../../lib/router.js";
import { actionButton } from "../../ui/actions.js";
import { selectField } from "../../ui/fields.js";
import { filters, valuesIn } from "../../ui/form.js";
import { card, pageHeader } from "../../ui/layout.js";
import { FROM_END, newestTable, reversed } from "../../ui/newest.js";
import { ownerColumn, ownerName, whoseFields } from "../../ui/owners.js";
import { emptyState } from "../../ui/states.js";
import { PAGE, paged } from "../../ui/table.js";
import { tabs } from "../../ui/tabs.js";
import { APPROVAL, approvalPanel } from "./parts/approval.js";
import { toolTitle } from "./parts/tools.js";

const approvalsQuery = (
  paging,
) => `query($status: ApprovalStatus, $endUserRef: String, $personal: Boolean, ${paging.variables}) {
  approvals(status: $status, endUserRef: $endUserRef, personal: $personal, ${paging.arguments}) {
    ${paging.info} nodes { ${APPROVAL} createdAt run { agent { name } conversation { id endUserRef } } } } }`;
const STANDING = `query(${FROM_END.variables}) { standingApprovals(${FROM_END.arguments}) {
  ${FROM_END.info} nodes { id tool createdAt agent { name } endUser { ref } } } }`;

export default function approvalsPage() {
  return [
    pageHeader({
      title: "Approvals",
      description:
        "An agent waits here before it uses a tool that asks first. Approving runs exactly what is shown, once.",
    }),
    tabs("Approvals", [
      { title: "Waiting", draw: waiting },
      { title: "Past", draw: past },
      { title: "Standing", draw: standing },
    ]),
  ];
}

const about = ({ run, createdAt }) => [
  run?.agent?.name,
  run?.conversation && [
    " · ",
    h("a", { href: href("agents/conversations", run.conversation.id) }, ownerName(run.conversation.endUserRef)),
  ],
  " · ",
  ago(createdAt),
];

function approvals({ fields, fixed, empty, ...source }) {
  const search = filters([fields, whoseFields()], () => list.reset());
  const ondecided = () => (list.focus(), list.reload());
  const list = paged({
    ...source,
    variables: () => ({ ...fixed, ...valuesIn(search) }),
    pageSize: 10,
    draw: (nodes) =>
      nodes.length
        ? nodes.map((node) => approvalPanel(node, { about: about(node), ondecided }))
        : card({}, emptyState({ icon: "done", ...empty })),
  });
  return [search, list];
}

const waiting = () =>
  approvals({
    query: approvalsQuery(PAGE),
    fixed: { status: "PENDING" },
    empty: { title: "Nothing is waiting", description: "Calls that need a decision appear here, the oldest first." },
  });

const past = () =>
  approvals({
    query: approvalsQuery(FROM_END),
    connection: reversed,
    fields: selectField({
      name: "status",
      label: "Outcome",
      options: [
        ["APPROVED", "Approved"],
        ["DENIED", "Denied"],
        ["EXPIRED", "Expired"],
      ],
    }),
    empty: { title: "None with this outcome" },
  });

function standing() {
  const revoke = ({ id }) =>
    actionButton("Revoke", {
      kind: "small",
      mutation: "standingApprovalRevoke",
      input: { id },
      done: "That tool will ask again.",
      then: () => list.reload(),
    });
  const list = newestTable({
    label: "Standing approvals",
    query: STANDING,
    columns: [
      { title: "Tool", cell: (row) => toolTitle(row.tool) },
      { title: "Agent", cell: (row) => row.agent?.name },
      ...ownerColumn((row) => row.endUser?.ref),
      { title: "Given", cell: (row) => ago(row.createdAt) },
      { title: "Actions", kind: "actions", cell: revoke },
    ],
    empty: {
      icon: "done",
      title: "No standing approvals",
      description: "“Approve from now on” gives one, for one person, agent and tool.",
    },
  });
  return card({}, list);
}
