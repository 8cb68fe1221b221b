// A memory as lists show it.

import { h } from "../../../lib/dom.js";
import { day, words } from "../../../lib/format.js";
import { href } from "../../../lib/router.js";
import { viewer } from "../../../lib/viewer.js";
import { selectField } from "../../../ui/fields.js";
import { badge } from "../../../ui/layout.js";

export const SUMMARY = `id kind text speaker occurredAt validFrom validTo learned tags page
  space { kind team { name } } author { id name }`;

const hasEnded = ({ validTo }) => Boolean(validTo) && new Date(validTo) <= Date.now();

export const mayChange = ({ space, author }) =>
  viewer.may.administer || !["TEAM", "ORGANIZATION"].includes(space.kind) || author?.id === viewer.member.id;

export const spaceName = ({ kind, team }) => (team ? `Team: ${team.name}` : words(kind));

export const kindField = () =>
  selectField({
    label: "Kind",
    options: [
      [null, "Any kind"],
      ["FACT", "Facts"],
      ["MESSAGE", "Messages"],
      ["PASSAGE", "Passages"],
    ],
  });

export const memoryLink = ({ id, text }) => h("a.text.clamp.memory-link", { href: href("memory/memories", id) }, text);

export const kindBadges = (memory) => [
  badge(memory.learned ? "Learned fact" : words(memory.kind), memory.kind === "FACT" ? "info" : "neutral"),
  hasEnded(memory) && badge("Ended", "warn"),
];

export const period = ({ validFrom, validTo, occurredAt }) =>
  validTo
    ? h("span", day(validFrom), " to ", day(validTo))
    : h("span", validFrom && "Since ", day(validFrom ?? occurredAt));

export const memorySummary = (memory) =>
  h(".memory", [
    memoryLink(memory),
    h("small.row", [
      kindBadges(memory),
      period(memory),
      [memory.speaker, memory.page && `Page ${memory.page}`, spaceName(memory.space)].map(
        (detail) => detail && h("span.detail", detail),
      ),
      memory.tags.map((tag) => h("span.detail", `#${tag}`)),
    ]),
  ]);

export const memoryList = (memories) =>
  h(
    "ul.entries",
    memories.map((memory) => h("li", memorySummary(memory))),
  );
