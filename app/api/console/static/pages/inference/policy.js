import { call } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { ago, count, time } from "../../lib/format.js";
import { href, refresh } from "../../lib/router.js";
import { change } from "../../ui/actions.js";
import { button } from "../../ui/button.js";
import { checkField } from "../../ui/fields.js";
import { form, invalid } from "../../ui/form.js";
import { badge, card, facts, notice, pageHeader } from "../../ui/layout.js";
import { view } from "../../ui/states.js";
import { table } from "../../ui/table.js";
import {
  MODELS,
  MODEL_COLUMN,
  enforcement,
  isRefused,
  lacksEvidence,
  modelsIn,
  stateBadge,
  stateColumn,
} from "./parts/standing.js";

const REPORT = `{ inferencePrivacy { enforced lastRouteViolationAt ${MODELS}
  policy { requireVerifiedZdr denyDataCollection updatedAt } evidence { source observedAt stale }
  routeAttribution { lastObservedAt lastUnattributedAt } } }`;
const PREVIEW = `query($requireVerifiedZdr: Boolean!, $denyDataCollection: Boolean!) {
  inferencePolicyPreview(requireVerifiedZdr: $requireVerifiedZdr, denyDataCollection: $denyDataCollection) { ${MODELS} } }`;

const switchesOf = (policy) => ({
  requireVerifiedZdr: Boolean(policy?.requireVerifiedZdr),
  denyDataCollection: Boolean(policy?.requireVerifiedZdr || policy?.denyDataCollection),
});
const strictness = (switches) => Object.values(switches).filter(Boolean).length;

function alarms(report) {
  const refused = modelsIn(report).filter(isRefused);
  return [
    report.lastRouteViolationAt &&
      notice("bad", "A call was served outside its verified route", [
        "The latest was on ",
        time(report.lastRouteViolationAt),
        ". Its text had already left. Erasure receipts name the provider that got it.",
      ]),
    refused.length > 0 &&
      notice("warn", `The policy refuses ${count(refused.length, "model")}`, [
        "A refused model is sent nothing, so what needs it does not work. ",
        h("a", { href: href("inference/models") }, "Change models"),
      ]),
  ];
}

async function consequences(report, switches, signal) {
  const before = modelsIn(report);
  const was = (row) => before.find(({ title, model }) => title === row.title && model === row.model) ?? row;
  const rows = modelsIn(await call(PREVIEW, switches, { signal }));
  const stopping = rows.filter((row) => isRefused(row) && !isRefused(was(row)));
  const loss = (row) => h("li", `${row.serves} (${row.model})`);
  return [
    stopping.length
      ? notice("bad", "This would stop working", h("ul", stopping.map(loss)))
      : notice("good", null, "Nothing would stop working."),
    strictness(switches) < strictness(switchesOf(report.policy)) &&
      notice("warn", "This loosens the policy", "From the next call on, text may go to providers that keep it."),
    table({
      label: "Models under the new policy",
      rows,
      columns: [MODEL_COLUMN, { title: "Now", cell: (row) => stateBadge(was(row)) }, stateColumn("Once saved")],
    }),
  ];
}

function policyForm(report) {
  const saved = switchesOf(report.policy);
  const deny = checkField({
    role: "switch",
    label: "Deny data collection",
    hint: "Use only local models, and OpenRouter providers that do not train on text. They may still keep it.",
    checked: saved.denyDataCollection,
  });
  const zdr = checkField({
    role: "switch",
    label: "Require verified zero data retention",
    hint: "Use only local models, and OpenRouter endpoints that are listed as keeping nothing. Includes the above.",
    checked: saved.requireVerifiedZdr,
  });
  const chosen = () => switchesOf({ requireVerifiedZdr: zdr.read(), denyDataCollection: deny.read() });
  const isChanged = () => strictness(chosen()) !== strictness(saved);
  const effect = view((signal) =>
    isChanged()
      ? consequences(report, chosen(), signal)
      : table({ label: "Models", rows: modelsIn(report), columns: [MODEL_COLUMN, stateColumn("Status")] }),
  );
  const element = form({
    fields: [deny, zdr, h("div", { "aria-live": "polite" }, effect)],
    submitLabel: "Save the policy",
    actions: button("Discard", { onclick: refresh }),
    submit() {
      if (effect.ariaBusy) throw invalid("Wait to see what this would stop, and then save.");
      return change("inferencePolicySet", chosen(), "The policy has been saved.");
    },
  });

  function arrange() {
    deny.control.checked = chosen().denyDataCollection;
    deny.control.disabled = zdr.read();
    element.querySelector(".form-actions").hidden = !isChanged();
  }

  element.addEventListener("change", () => {
    arrange();
    effect.reload();
  });
  arrange();
  return element;
}

function evidenceCard(report) {
  const { evidence, policy } = report;
  const fetchNow = () => change("inferencePolicySet", switchesOf(policy), "OpenRouter has been asked for its list.");
  return card(
    {
      title: "Evidence",
      description: "OpenRouter’s list of zero-retention endpoints. It is fetched hourly, and trusted for 6 hours.",
      actions: modelsIn(report).some(lacksEvidence) && button("Fetch now", { kind: "small", onclick: fetchNow }),
    },
    evidence
      ? facts({
          Status: evidence.stale ? badge("Out of date", "warn") : badge("Fresh", "good"),
          Confirmed: ago(evidence.observedAt),
          Source: h("code", evidence.source),
        })
      : h("p", "None yet. It is fetched once zero retention is required of a model on OpenRouter."),
  );
}

const routesCard = ({ lastRouteViolationAt, routeAttribution }) =>
  card(
    { title: "Route checks", description: "Each reply on a verified route is checked for who served it." },
    facts({
      "Last checked": ago(routeAttribution.lastObservedAt) ?? "Never",
      "Last with no name": ago(routeAttribution.lastUnattributedAt) ?? "Never",
      "Last violation": ago(lastRouteViolationAt) ?? "Never",
    }),
  );

export default async function policyPage({ signal }) {
  const report = await call(REPORT, {}, { signal });
  const { policy } = report;
  return [
    pageHeader({
      title: "Inference policy",
      badges: badge(...enforcement(report)),
      description: "Where your text may go. Every model call is checked against this before it leaves.",
    }),
    alarms(report),
    card(
      {
        title: "Restrictions",
        description: [
          policy && ["Last set ", ago(policy.updatedAt), ". "],
          "You see what a change does before you save it.",
        ],
      },
      policyForm(report),
    ),
    h(".columns", evidenceCard(report), routesCard(report)),
  ];
}
