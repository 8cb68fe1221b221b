import { call, mutate } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { count, number, time, words } from "../../lib/format.js";
import { button } from "../../ui/button.js";
import { confirm, formDialog } from "../../ui/dialog.js";
import { selectField } from "../../ui/fields.js";
import { invalid } from "../../ui/form.js";
import { badge, card, notice, pageHeader } from "../../ui/layout.js";
import { view } from "../../ui/states.js";
import { PAGE, pagedTable, table } from "../../ui/table.js";
import { toast } from "../../ui/toast.js";
import { storeCounts } from "./parts/stores.js";

const RULES = "{ retentionRules { type days defaultDays allowedDays } }";
const REMOVAL = `query($type: RetentionType!, $days: Int!) {
  retentionPreview(type: $type, days: $days) { total stores { store count } } }`;
const SWEEPS = `query(${PAGE.variables}) { retentionSweeps(${PAGE.arguments}) {
  ${PAGE.info} nodes { startedAt endedAt removed { type total } } } }`;

const WHAT_GOES = {
  CONVERSATIONS: "Threads with their messages and runs. Learned facts and files stay.",
  CHAT_RUNS: "Finished runs with their messages and replies. The thread stays.",
  CHAT_PROGRESS: "Finished runs’ steps, tool calls and approvals. The reply stays.",
  SYNC_EVENTS: "What connections synced, unless history or the graph rests on it. Learned facts stay.",
  JOB_RUNS: "Scheduled jobs’ finished runs, with their output. Each job’s latest run stays.",
  KEPT_EXCHANGES: "What facts were learned from. The facts stay.",
  MEMORIES: "Memories of every kind, with their history. Conversations and files stay.",
  REQUEST_LOGS: "Usage records and activity. Daily totals stay.",
  AUDIT_LOG: "Audit events, and the records of sweeps. Receipts stay.",
};

const period = (days) => (days ? count(days, "day") : "Until deleted");

async function removal(type, days, signal) {
  if (!days) return notice("info", null, "Sweeps will remove none of these.");
  const { total, stores } = await call(REMOVAL, { type, days }, { signal });
  if (!total) return notice("info", null, "Nothing is that old yet. Records will go as they reach that age.");
  return [
    notice("warn", `The next sweep would remove ${count(total, "record")}`, "They cannot be put back."),
    storeCounts("What would be removed", stores),
  ];
}

function choose({ type, days, defaultDays, allowedDays }) {
  const options = [...allowedDays, null].map((each) => [
    each,
    `${period(each)}${each === defaultDays ? " (default)" : ""}`,
  ]);
  const choice = selectField({
    name: "days",
    label: "Keep for",
    options,
    value: days,
    onchange: () => effect.reload(),
  });
  const effect = view((signal) => removal(type, choice.read(), signal));
  return formDialog({
    title: words(type),
    description: WHAT_GOES[type],
    fields: [choice, h("div", { "aria-live": "polite" }, effect)],
    async submit(input) {
      if (effect.ariaBusy) throw invalid("Wait to see what this would remove, and then save.");
      await mutate("retentionRuleSet", { type, ...input });
      toast("The period has been saved.");
    },
  });
}

function rulesTable() {
  const change = (rule) =>
    button("Change", {
      kind: "small",
      "aria-label": `Change ${words(rule.type).toLowerCase()}`,
      onclick: async () => (await choose(rule)) && rules.reload(),
    });
  const rules = view(async (signal) =>
    table({
      label: "Periods",
      rows: await call(RULES, {}, { signal }),
      columns: [
        { title: "Records", cell: (rule) => [h("strong", words(rule.type)), h("small", WHAT_GOES[rule.type])] },
        { title: "Kept for", cell: (rule) => badge(period(rule.days), rule.days ? "info" : "neutral") },
        { title: "Actions", kind: "actions", cell: change },
      ],
    }),
  );
  return rules;
}

function sweepsTable() {
  const removed = (sweep) =>
    sweep.removed.filter(({ total }) => total).map(({ type, total }) => `${words(type)}: ${number(total)}`);
  return pagedTable({
    label: "Sweeps",
    query: SWEEPS,
    pageSize: 7,
    isChanging: (sweep) => !sweep.endedAt,
    columns: [
      { title: "Started", cell: (sweep) => time(sweep.startedAt) },
      { title: "Status", cell: (sweep) => (sweep.endedAt ? badge("Done", "good") : badge("Running", "info")) },
      { title: "Removed", kind: "wide", cell: (sweep) => removed(sweep).join(", ") || "Nothing" },
    ],
    empty: { icon: "clock", title: "No sweep has run yet", description: "One starts each night." },
  });
}

export default function retentionPage() {
  const sweeps = sweepsTable();
  const sweepNow = () =>
    confirm({
      title: "Sweep now?",
      description: "All that is older than its period will be removed, and cannot be put back.",
      label: "Sweep",
      async action() {
        await call("mutation { retentionSweepStart { sweep { id } } }");
        sweeps.reset();
      },
    });
  return [
    pageHeader({
      title: "Retention",
      description: "How long each kind of record is kept. A sweep removes what is older each night, with no receipt.",
    }),
    card({}, rulesTable()),
    card({ title: "Sweeps", actions: button("Sweep now", { kind: "small", onclick: sweepNow }) }, sweeps),
  ];
}
