import { call } from "../../../lib/api.js";
import { h } from "../../../lib/dom.js";
import { count, prose, time } from "../../../lib/format.js";
import { href, navigate } from "../../../lib/router.js";
import { actionButton } from "../../../ui/actions.js";
import { button } from "../../../ui/button.js";
import { badge, card, facts, notice, pageHeader } from "../../../ui/layout.js";
import { ownerName } from "../../../ui/owners.js";
import { emptyState } from "../../../ui/states.js";
import { isUnderWay, isUnfinished, statusBadge } from "../../../ui/status.js";
import { PAGE, paged } from "../../../ui/table.js";
import { APPROVAL, approvalPanel } from "../../agents/parts/approval.js";
import { editJob, scheduleName } from "./job-form.js";

const JOB = `query($id: ID!) { scheduledJob(id: $id) {
  id name prompt cron timeZone paused pauseReason nextRunAt agent { id name } endUser { ref } } }`;
const HISTORY = `query($id: ID!, ${PAGE.variables}) { scheduledJob(id: $id) { history(${PAGE.arguments}) { ${PAGE.info}
  nodes { status dueAt startedAt skippedTimes output errorMessage run { id pendingApprovals { ${APPROVAL} } } } } } }`;

const PAUSES = {
  OWNER_LOST_ACCESS: "It was paused because its owner lost access.",
  NAMES_ERASED_PERSON: "It was paused because it names someone who was erased. Edit the name out, or delete the job.",
};

function entry(jobRun, then) {
  const { status, dueAt, startedAt, skippedTimes, output, errorMessage, run } = jobRun;
  const mayStop = run && isUnfinished(jobRun);
  return h(
    "li",
    h(".memory", [
      h(".row", [
        statusBadge(status),
        h(
          "small",
          time(startedAt),
          !dueAt && " · run by hand",
          skippedTimes > 0 && ` · ${count(skippedTimes, "later time")} skipped`,
        ),
        mayStop && actionButton("Stop", { kind: "small", mutation: "runCancel", input: { id: run.id }, then }),
      ]),
      output && h("p.text", output),
      errorMessage && h("p.muted", prose(errorMessage)),
      run?.pendingApprovals.map((approval) => approvalPanel(approval, { ondecided: then })),
    ]),
  );
}

export async function jobPage({ id, signal }) {
  const job = await call(JOB, { id }, { signal });
  const input = { id };
  const history = paged({
    query: HISTORY,
    variables: input,
    connection: (root) => root.history,
    pageSize: 10,
    isChanging: isUnderWay,
    draw(runs) {
      if (!runs.length)
        return emptyState({ icon: "clock", title: "It has not run yet", description: "Run it now to try it out." });
      return h(
        "ul.entries",
        runs.map((run) => entry(run, () => history.reload())),
      );
    },
  });
  return [
    pageHeader({
      title: job.name,
      badges: job.paused && badge("Paused", "warn"),
      back: { href: href("data/schedules"), label: "Scheduled jobs" },
      actions: [
        actionButton("Run now", {
          kind: "primary",
          mutation: "scheduledJobRunNow",
          input: { id, wait: false },
          then: () => history.reset(),
        }),
        actionButton(job.paused ? "Resume" : "Pause", {
          mutation: job.paused ? "scheduledJobResume" : "scheduledJobPause",
          input,
        }),
        button("Edit", { onclick: () => editJob(job) }),
        actionButton("Delete", {
          icon: "trash",
          mutation: "scheduledJobDelete",
          input,
          ask: {
            title: "Delete this job?",
            description: "Its history and output go for good. Facts that it saved stay.",
          },
          done: "The job has been deleted.",
          then: () => navigate(href("data/schedules")),
        }),
      ],
    }),
    PAUSES[job.pauseReason] && notice("warn", null, PAUSES[job.pauseReason]),
    card(
      {},
      facts({
        Prompt: h("p.text", job.prompt),
        Schedule: h("span", scheduleName(job.cron), ` (${job.timeZone})`),
        "Next run": time(job.nextRunAt),
        Agent: job.agent?.name,
        Whose: ownerName(job.endUser?.ref),
      }),
    ),
    card({ title: "History" }, history),
  ];
}
