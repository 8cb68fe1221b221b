// One member's page, before and after they leave.

import { call } from "../../../lib/api.js";
import { h } from "../../../lib/dom.js";
import { time, words } from "../../../lib/format.js";
import { href } from "../../../lib/router.js";
import { change } from "../../../ui/actions.js";
import { button } from "../../../ui/button.js";
import { confirm } from "../../../ui/dialog.js";
import { badge, card, facts, pageHeader } from "../../../ui/layout.js";
import { view } from "../../../ui/states.js";
import { table } from "../../../ui/table.js";
import { MEMBERS_PATH, editMember, invite, isViewer, roleOf, signInBadge, teamNames } from "./accounts.js";
import { keysCard } from "./keys.js";
import { LEFT_BEHIND, leftBehindCard } from "./left-behind.js";

const RECEIPTS = `query($id: ID!) { erasureReceipts(subject: { memberId: $id }, first: 50) {
  nodes { id kind sequence executedAt claims leaver { canPutBack } } } }`;
const ACTING = `query($id: ID!) { erasureReceipt(id: $id) { leaver { ${LEFT_BEHIND} } } }`;

const OUTCOMES = {
  HAND_TO_TEAM: "Removed, and their memory handed to a team",
  KEEP_FOR_ORGANIZATION: "Removed, and their memory kept for the organization",
  ERASE: "Removed, and their personal data erased",
};

const outcome = ({ claims: { leaver } }) =>
  leaver?.putBack ? "The handover was put back" : (OUTCOMES[leaver?.choice] ?? "Their data was erased");

const putBack = (receipt) =>
  confirm({
    title: "Put this handover back?",
    description:
      "What moved returns to their personal memory, except what has been deleted since. They become a member again, " +
      "with no keys, teams or permissions.",
    kind: "primary",
    label: "Put back",
    action: () => change("handoverPutBack", { receiptId: receipt.id }, "The handover has been put back."),
  });

const RECEIPT_COLUMNS = [
  {
    title: "Receipt",
    cell: ({ id, kind, sequence }) => h("a", { href: href("privacy/receipts", id) }, `${words(kind)} no. ${sequence}`),
  },
  { title: "What happened", cell: outcome },
  { title: "When", cell: (receipt) => time(receipt.executedAt) },
  {
    title: "Actions",
    kind: "actions",
    cell: (receipt) =>
      receipt.leaver?.canPutBack && button("Put back", { kind: "small", onclick: () => putBack(receipt) }),
  },
];

async function history({ id, removedAt }, signal) {
  const { nodes: rows } = await call(RECEIPTS, { id }, { signal });
  const removal = removedAt && rows.find(({ leaver }) => leaver);
  return [
    rows.length > 0 && card({ title: "Receipts" }, table({ label: "Receipts", rows, columns: RECEIPT_COLUMNS })),
    removal && leftBehindCard((await call(ACTING, { id: removal.id }, { signal })).leaver.leftBehind),
  ];
}

function actions(member) {
  const leaving = href(MEMBERS_PATH, member.id, "remove");
  if (member.removedAt) return button("Erase what they left", { icon: "trash", href: leaving });
  return [
    button("Edit", { onclick: () => editMember(member) }),
    button(member.passwordSetAt ? "Reset password" : "Invitation link", { onclick: () => invite(member) }),
    !isViewer(member) && button("Remove", { icon: "trash", href: leaving }),
  ];
}

export function memberPage(member) {
  const isPresent = !member.removedAt;
  const role = roleOf(member);
  return [
    pageHeader({
      back: { href: href(MEMBERS_PATH), label: "Members" },
      title: member.name,
      badges: isPresent ? badge(role.label, "info") : badge("Has left"),
      actions: actions(member),
    }),
    card(
      {},
      facts({
        "Email address": member.email,
        Teams: isPresent && teamNames(member),
        "Sign-in": isPresent && signInBadge(member),
        Joined: time(member.createdAt),
        Left: time(member.removedAt),
        "Data erased": time(member.erasedAt),
      }),
    ),
    isPresent && keysCard({ memberId: member.id }, "Whoever holds one acts as this member, and reads their memory."),
    view((signal) => history(member, signal)),
  ];
}
