import { href, navigate } from "../../lib/router.js";
import { button } from "../../ui/button.js";
import { selectField } from "../../ui/fields.js";
import { filters, valuesIn } from "../../ui/form.js";
import { card, pageHeader } from "../../ui/layout.js";
import { PAGE, pagedTable } from "../../ui/table.js";
import { register } from "./parts/request-dialogs.js";
import { REQUEST, REQUEST_COLUMNS } from "./parts/request-list.js";
import { requestPage } from "./parts/request.js";
import { subjectFilters, subjectIn } from "./parts/subject.js";

const REQUESTS = `query($subject: SubjectInput, $state: PrivacyRequestState, $overdue: Boolean, ${PAGE.variables}) {
  privacyRequests(subject: $subject, state: $state, overdue: $overdue, ${PAGE.arguments}) {
    ${PAGE.info} nodes { ${REQUEST} } } }`;

const OVERDUE = { overdue: true };
const SHOWN = [
  [{}, "All"],
  [{ state: "OPEN" }, "Open"],
  [OVERDUE, "Overdue"],
  [{ state: "COMPLETED" }, "Completed"],
  [{ state: "REFUSED" }, "Refused"],
  [{ state: "WITHDRAWN" }, "Withdrawn"],
];

async function registerAndOpen() {
  const created = await register();
  if (created) navigate(href("privacy/requests", created.request.id));
}

export default function requestsPage(route) {
  if (route.id) return requestPage(route);
  const shown = selectField({
    name: "shown",
    label: "Status",
    options: SHOWN,
    value: route.query.has("overdue") && OVERDUE,
  });
  const search = filters([shown, subjectFilters()], () => list.reset());
  const list = pagedTable({
    label: "Requests",
    query: REQUESTS,
    variables: () => ({ ...shown.read(), subject: subjectIn(valuesIn(search)) }),
    columns: Object.values(REQUEST_COLUMNS),
    empty: { title: "No requests", description: "Register one when a person asks for their data, or for its erasure." },
  });
  return [
    pageHeader({
      title: "Requests",
      description: "Each person’s request for access or erasure, from its arrival to its answer.",
      actions: button("Register a request", { kind: "primary", icon: "plus", onclick: registerAndOpen }),
    }),
    search,
    card({}, list),
  ];
}
