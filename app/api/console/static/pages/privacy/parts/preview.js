// A preview, from its search to what is done with it.

import { isPassing } from "../../../lib/api.js";
import { fill, h } from "../../../lib/dom.js";
import { count, number, time } from "../../../lib/format.js";
import { button } from "../../../ui/button.js";
import { card, notice, stat } from "../../../ui/layout.js";
import { emptyState, errorState } from "../../../ui/states.js";
import { table } from "../../../ui/table.js";
import { Choices, entitiesCard, identifiersCard } from "./choices.js";
import { withProgress } from "./progress.js";
import { recordsCard } from "./records.js";
import { storeCounts } from "./stores.js";
import { owner } from "./subject.js";

export const PREVIEW = `token expiresAt total othersAffected entityCount keptIds stillInUseIds
  stores { store count } warnings { message } others { endUserRef records }
  identifiers { identifier kind count countIsExact used explanation origins }
  entities { entityId name kind aliases endUserRef match used }`;

/**
 * An element with `search()`, which throws what the search does.
 * `find({ choices, progressKey })` resolves to a preview. The `purpose` is an erasure or an export: it has
 * `summary(preview)` and `action(preview, searchAgain)`, and may have a `review` of the records.
 */
export function previewPanel(find, purpose) {
  const element = h(".stack", { tabindex: -1 });
  let choices = new Choices(() => decide());
  let decide;

  async function search(message) {
    const meter = card({ title: "Searching" });
    fill(element, meter);
    try {
      const preview = await withProgress(meter, (progressKey) => find({ choices: choices.send(), progressKey }));
      const decision = h(".card.decision");
      decide = () => fill(decision, choices.arePending ? pending() : ready(preview));
      decide();
      fill(element, message && notice("warn", null, message), findings(preview, choices, purpose), decision);
      element.focus({ preventScroll: true });
      const { top } = element.getBoundingClientRect();
      if (top < 0 || top > innerHeight / 3) element.scrollIntoView(); // else the heading, with the name, stays in view
    } catch (error) {
      fill(element);
      throw error;
    }
  }

  const searchAgain = (message) =>
    search(message).catch((error) => error.name === "AbortError" || fill(element, failed(error)));

  const failed = (error) =>
    card(
      {},
      errorState(error, () => {
        if (!isPassing(error)) choices = new Choices(() => decide()); // they may be what the server refused
        return searchAgain();
      }),
    );

  const pending = () => [
    h("p", "Your ticks have changed, so these figures are out of date."),
    button("Update the preview", { kind: "primary", onclick: () => searchAgain() }),
  ];

  const ready = (preview) => [
    h("p", purpose.summary(preview), " ", h("span.muted", "This preview lasts until ", time(preview.expiresAt), ".")),
    button("Search again", { onclick: () => searchAgain() }),
    purpose.action(preview, searchAgain),
  ];

  return Object.assign(element, { search, searchAgain });
}

function findings(preview, choices, { review }) {
  const { total, warnings, stores } = preview;
  return [
    total > 0 &&
      h(".stats", [
        stat({ label: "Records", value: number(total), note: `of ${count(stores.length, "kind")}` }),
        stat({
          label: "Other people affected",
          value: number(preview.othersAffected),
          note: "End users and members",
          tone: preview.othersAffected > 0 && "warn",
        }),
        !review && kept(preview),
      ]),
    warnings.length > 0 &&
      notice(
        "warn",
        "Look at these first",
        h(
          "ul.findings",
          warnings.map(({ message }) => h("li", message)),
        ),
      ),
    !total && card({}, emptyState({ icon: "search", title: "Nothing was found", description: NOTHING })),
    identifiersCard(preview, choices),
    entitiesCard(preview, choices),
    total > 0 && [
      h(".columns", card({ title: "Records by kind" }, storeCounts("Records by kind", stores)), othersCard(preview)),
      recordsCard(preview, review),
    ],
  ];
}

const NOTHING = "Names match as whole words. Try other spellings, nicknames, and the surname first.";

const kept = ({ keptIds, stillInUseIds }) =>
  stat({
    label: "Found, but kept",
    value: number(keptIds.length + stillInUseIds.length),
    note: "Accounts, requests, and files in use",
  });

const othersCard = ({ others, othersAffected }) =>
  card(
    {
      title: "Who else is affected",
      description: others.length > 0 && [
        othersAffected > others.length && `The ${number(others.length)} with the most records. `,
        "If one of them is the person, search again with that ref.",
      ],
    },
    table({
      label: "Who else is affected",
      rows: others,
      columns: [
        { title: "End user or member", cell: (row) => owner(row.endUserRef) },
        { title: "Records", kind: "number", cell: (row) => number(row.records) },
      ],
      empty: { icon: "people", title: "Nobody else" },
    }),
  );
