import { h } from "../../lib/dom.js";
import { ago } from "../../lib/format.js";
import { href } from "../../lib/router.js";
import { button } from "../../ui/button.js";
import { filters, valuesIn } from "../../ui/form.js";
import { badge, card, pageHeader } from "../../ui/layout.js";
import { OWNER, ownerColumn, ownerFields } from "../../ui/owners.js";
import { statusBadge } from "../../ui/status.js";
import { PAGE, pagedTable } from "../../ui/table.js";
import { createJob, scheduleName } from "./parts/job-form.js";
import { jobPage } from "./parts/job.js";

const JOBS = `query(${OWNER.variables}, ${PAGE.variables}) { scheduledJobs(${OWNER.arguments}, ${PAGE.arguments}) {
  ${PAGE.info} nodes { id name cron timeZone paused nextRunAt agent { name } endUser { ref } latestRun { status startedAt } } } }`;

export default async function schedulesPage(route) {
  if (route.id) return jobPage(route);
  const search = filters(await ownerFields(route.signal), () => list.reset());
  const list = pagedTable({
    label: "Scheduled jobs",
    query: JOBS,
    variables: () => valuesIn(search),
    columns: [
      {
        title: "Job",
        cell: (row) => [h("a.text", { href: href("data/schedules", row.id) }, row.name), h("small", row.agent?.name)],
      },
      ...ownerColumn((row) => row.endUser?.ref),
      { title: "Schedule", cell: (row) => [scheduleName(row.cron), h("small", row.timeZone)] },
      { title: "Next run", cell: (row) => (row.paused ? badge("Paused", "warn") : ago(row.nextRunAt)) },
      {
        title: "Last run",
        cell: ({ latestRun: run }) => (run ? [statusBadge(run.status), h("small", ago(run.startedAt))] : "None yet"),
      },
    ],
    empty: {
      icon: "clock",
      title: "No scheduled jobs",
      description: "Have an agent write a morning brief, or review the week.",
    },
  });
  return [
    pageHeader({
      title: "Scheduled jobs",
      description: "A job gives an agent the same prompt on a schedule, and keeps each reply.",
      actions: button("New job", { kind: "primary", icon: "plus", onclick: createJob }),
    }),
    search,
    card({}, list),
  ];
}
