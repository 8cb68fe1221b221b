// What leavers set up that goes on acting.

import { h } from "../../../lib/dom.js";
import { change } from "../../../ui/actions.js";
import { button } from "../../../ui/button.js";
import { confirm, formDialog } from "../../../ui/dialog.js";
import { selectField } from "../../../ui/fields.js";
import { card } from "../../../ui/layout.js";
import { memberOptions } from "../../../ui/scope.js";
import { table } from "../../../ui/table.js";
import { storeName } from "../../privacy/parts/stores.js";

export const LEFT_BEHIND = "leftBehind { recordId store label keeper { name } }";

const KINDS = {
  api_keys: ["Client key", "The key is revoked, and whatever uses it stops at once. This cannot be undone."],
  provider_bindings: ["Model", "The model is removed with its key, and what needs it may stop."],
  webhook_endpoints: ["Webhook", "The endpoint is turned off, and gets no more events."],
  scheduled_jobs: ["Scheduled job", "The job is paused."],
  connections: ["Connection", "The connection is paused."],
};

export const kindOf = ({ store }) => KINDS[store]?.[0] ?? storeName(store);
export const labelOf = ({ store, label }) => (store === "api_keys" ? `…${label}` : label);
const idsOf = (things) => things.map(({ recordId }) => recordId);

const reassign = async (things) =>
  formDialog({
    title: "Choose a new keeper",
    description: "Any secret stays the same, and the leaver may have seen it.",
    fields: selectField({ name: "memberId", label: "Keeper", options: await memberOptions() }),
    submitLabel: "Reassign",
    submit: (input) => change("leftBehindReassign", { ids: idsOf(things), ...input }, "The keeper has been changed."),
  });

const stop = (thing) =>
  confirm({
    title: `Stop this ${kindOf(thing).toLowerCase()}?`,
    description: KINDS[thing.store]?.[1],
    label: "Stop",
    action: () => change("leftBehindStop", { ids: idsOf([thing]) }, "It has been stopped."),
  });

const actions = (thing) => [
  button("Reassign", { kind: "small", "aria-label": `Reassign ${thing.label}`, onclick: () => reassign([thing]) }),
  button("Stop", { kind: "small", "aria-label": `Stop ${thing.label}`, onclick: () => stop(thing) }),
];

export const leftBehindCard = (things) =>
  things.length > 0 &&
  card(
    {
      title: "Left acting",
      description: "Set up by someone who has left, and still working. Give each a new keeper, or stop it.",
      actions: things.length > 1 && button("Reassign all", { kind: "small", onclick: () => reassign(things) }),
    },
    table({
      label: "Left acting",
      rows: things,
      columns: [
        { title: "What", kind: "wide", cell: (thing) => [h("strong", kindOf(thing)), h("small", labelOf(thing))] },
        { title: "Left by", cell: (thing) => thing.keeper?.name },
        { title: "Actions", kind: "actions", cell: actions },
      ],
    }),
  );
