import { call, request } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { ago, count, money, number, words } from "../lib/format.js";
import { href } from "../lib/router.js";
import { mayOpen, viewer } from "../lib/viewer.js";
import { PAGES } from "../pages.js";
import { button } from "../ui/button.js";
import { icon } from "../ui/icons.js";
import { card, notice, pageHeader, stat } from "../ui/layout.js";
import { view } from "../ui/states.js";
import { table } from "../ui/table.js";
import { enforcement } from "./inference/parts/standing.js";
import { REQUEST, REQUEST_COLUMNS } from "./privacy/parts/request-list.js";

const FIGURES = `query($erase: Boolean!, $administer: Boolean!) {
  approvals(status: PENDING, first: 1) { totalCount }
  open: privacyRequests(state: OPEN, first: 1) @include(if: $erase) { totalCount }
  overdue: privacyRequests(overdue: true, first: 1) @include(if: $erase) { totalCount }
  erasureReceipts(kind: ERASURE, first: 1) @include(if: $erase) { totalCount nodes { executedAt } }
  spending @include(if: $administer) { spent monthlyCap capReached }
  inferencePrivacy @include(if: $administer) {
    enforced lastRouteViolationAt policy { requireVerifiedZdr denyDataCollection } } }`;
const OLDEST_OPEN = `{ privacyRequests(state: OPEN, last: 6) { nodes { ${REQUEST} } } }`;
const EVENTS = "{ auditEvents(first: 6) { nodes { action occurredAt member { name } } } }";

const STARTS = [
  ["privacy/erase", "shield", "See all that is held about a person, and erase it."],
  ["memory/recall", "layers", "Ask memory a question, and see why each hit ranked."],
  ["agents/chat", "chat", "Talk to an agent that remembers."],
  ["data/imports", "inbox", "Bring in past conversations."],
];

async function figures(signal) {
  const { approvals, open, overdue, erasureReceipts, spending, inferencePrivacy } = await request(FIGURES, viewer.may, {
    signal,
  });
  const late = overdue?.totalCount;
  const lastErasure = erasureReceipts?.nodes[0];
  return [
    late > 0 &&
      notice(
        "bad",
        null,
        h("a", { href: href("privacy/requests?overdue") }, count(late, "request is", "requests are"), " overdue."),
      ),
    spending?.capReached &&
      notice("bad", null, "This month’s spending cap has been reached, so paid model calls are refused."),
    h(".stats", [
      open &&
        stat({
          label: "Open requests",
          value: number(open.totalCount),
          note: `${number(late)} overdue`,
          href: href("privacy/requests"),
        }),
      erasureReceipts &&
        stat({
          label: "Erasures",
          value: number(erasureReceipts.totalCount),
          note: lastErasure ? ["Latest ", ago(lastErasure.executedAt)] : "None yet",
          href: href("privacy/receipts"),
        }),
      stat({
        label: "Approvals",
        value: number(approvals.totalCount),
        note: "Waiting for a decision",
        href: href("agents/approvals"),
      }),
      inferencePrivacy && policyStat(inferencePrivacy),
      spending &&
        stat({
          label: "Spent this month",
          value: money(spending.spent),
          note: spending.monthlyCap === null ? "No cap" : `Cap of ${money(spending.monthlyCap)}`,
          href: href("organization/usage"),
        }),
    ]),
  ];
}

function policyStat({ lastRouteViolationAt, ...report }) {
  const [value, tone] = enforcement(report);
  const note = lastRouteViolationAt ? ["Route violated ", ago(lastRouteViolationAt)] : "No route violations";
  return stat({ label: "Inference policy", value, tone, note, href: href("inference/policy") });
}

const listCard = ({ title, path, query, order = (rows) => rows, ...options }) =>
  card(
    { title, actions: button("See all", { kind: "small", href: href(path), "aria-label": `See all: ${title}` }) },
    view(async (signal) => table({ label: title, rows: order((await call(query, {}, { signal })).nodes), ...options })),
  );

const openRequests = () =>
  listCard({
    title: "Requests to answer",
    path: "privacy/requests",
    query: OLDEST_OPEN,
    order: (rows) => rows.toSorted((one, other) => one.dueOn.localeCompare(other.dueOn)),
    columns: [REQUEST_COLUMNS.person, REQUEST_COLUMNS.kind, REQUEST_COLUMNS.status],
    empty: { icon: "done", title: "No open requests" },
  });

const recentEvents = () =>
  listCard({
    title: "Recent activity",
    path: "organization/audit",
    query: EVENTS,
    columns: [
      { title: "What", cell: (event) => words(event.action) },
      { title: "Who", cell: (event) => event.member?.name ?? h("span.muted", "No member") },
      { title: "When", cell: (event) => ago(event.occurredAt) },
    ],
    empty: { title: "Nothing has happened lately" },
  });

function start([path, name, description]) {
  const page = PAGES.find((each) => each.path === path);
  return (
    mayOpen(page) && h("a.stat", { href: href(path) }, h("h2.row", icon(name), page.title), h("small", description))
  );
}

export default () => [
  pageHeader({ title: "Overview", description: viewer.organization.name }),
  view(figures),
  viewer.may.erase && h(".columns", openRequests(), viewer.may.administer && recentEvents()),
  h(".stats", STARTS.map(start)),
];
