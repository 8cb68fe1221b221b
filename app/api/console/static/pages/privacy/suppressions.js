import { h } from "../../lib/dom.js";
import { time } from "../../lib/format.js";
import { href } from "../../lib/router.js";
import { change } from "../../ui/actions.js";
import { button } from "../../ui/button.js";
import { confirm } from "../../ui/dialog.js";
import { checkField } from "../../ui/fields.js";
import { filters, valuesIn } from "../../ui/form.js";
import { badge, card, pageHeader } from "../../ui/layout.js";
import { PAGE, pagedTable } from "../../ui/table.js";
import { subjectFilters, subjectIn } from "./parts/subject.js";

const SUPPRESSIONS = `query($subject: SubjectInput, $includeLifted: Boolean!, ${PAGE.variables}) {
  suppressions(subject: $subject, includeLifted: $includeLifted, ${PAGE.arguments}) {
    ${PAGE.info} nodes { id kind createdAt liftedAt receiptId } } }`;

const KINDS = { NAME: "A name", ADDRESS: "An email address", PHONE: "A phone number", REF: "An end user’s ref" };

export default function suppressionsPage() {
  const search = filters([subjectFilters(), checkField({ name: "includeLifted", label: "Show lifted ones" })], () =>
    list.reset(),
  );

  const lift = ({ id }) =>
    confirm({
      title: "Lift this suppression?",
      description: "Imports and syncs will be able to bring this person in again. Nothing that was erased comes back.",
      label: "Lift",
      action: () => change("suppressionLift", { id }, "The suppression has been lifted.", () => list.reload()),
    });

  const list = pagedTable({
    label: "Suppressions",
    query: SUPPRESSIONS,
    variables() {
      const { includeLifted, ...who } = valuesIn(search);
      return { subject: subjectIn(who), includeLifted };
    },
    columns: [
      { title: "Keeps out", cell: (row) => KINDS[row.kind] },
      { title: "Status", cell: (row) => (row.liftedAt ? badge("Lifted") : badge("In force", "good")) },
      { title: "Since", cell: (row) => time(row.createdAt) },
      { title: "From", cell: (row) => h("a", { href: href("privacy/receipts", row.receiptId) }, "Receipt") },
      {
        title: "Actions",
        kind: "actions",
        cell: (row) => !row.liftedAt && button("Lift", { kind: "small", onclick: () => lift(row) }),
      },
    ],
    empty: {
      icon: "shield",
      title: "No suppressions",
      description: "An erasure leaves one for each name, address and ref that it used.",
    },
  });

  return [
    pageHeader({
      title: "Suppressions",
      description:
        "These keep imports and syncs from bringing an erased person back. Each holds only a keyed hash, so the " +
        "list cannot say who it is. Type a name to find theirs.",
    }),
    search,
    card({}, list),
  ];
}
