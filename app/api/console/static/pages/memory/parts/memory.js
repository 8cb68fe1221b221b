// One memory: where it came from, and what it replaced.

import { call, mutate } from "../../../lib/api.js";
import { h } from "../../../lib/dom.js";
import { time, words } from "../../../lib/format.js";
import { href, navigate, refresh } from "../../../lib/router.js";
import { actionButton } from "../../../ui/actions.js";
import { button } from "../../../ui/button.js";
import { formDialog } from "../../../ui/dialog.js";
import { dateField, linesField, textAreaField } from "../../../ui/fields.js";
import { card, facts, pageHeader } from "../../../ui/layout.js";
import { kindBadges, mayChange, memoryLink, period, spaceName, SUMMARY } from "./summary.js";

const VERSION = "id text validFrom validTo";
const ITEM = "title sourceId connection { id name }";
const MESSAGE = "text speaker role occurredAt conversation { id title }";
const MEMORY = `query($id: ID!) { memory(id: $id) { ${SUMMARY} createdAt retiredAt metadata
  sourceMessage { ${MESSAGE} } file { name } syncEvent { ${ITEM} }
  sources(first: 50) { page message { ${MESSAGE} } file { name } syncedItem { ${ITEM} } }
  supersededBy { ${VERSION} } history(first: 50) { ${VERSION} } entities(includeHistory: true) { id name } } }`;

const tagsField = (value) => linesField({ name: "tags", label: "Tags", hint: "One to a line.", value, rows: 2 });

export const factFields = () => [
  textAreaField({ name: "text", label: "Fact", required: true }),
  dateField({ name: "validFrom", label: "True since", hint: "Leave it empty for now." }),
  tagsField(),
];

export async function memoryPage({ id, signal }) {
  const memory = await call(MEMORY, { id }, { signal });
  const isFact = memory.kind === "FACT";
  const entityLink = ({ id, name }) => h("a", { href: href("memory/graph", id) }, name ?? "Unnamed");
  return [
    pageHeader({
      title: "Memory",
      badges: kindBadges(memory),
      back: { href: href("memory/memories"), label: "Memories" },
      actions: mayChange(memory) && [editButton(memory), isFact && timeButtons(memory), deleteButton(memory)],
    }),
    card({}, [
      h("p.text.lead", memory.text),
      facts({
        True: isFact && period(memory),
        "Said by": memory.speaker,
        "Refers to": time(memory.occurredAt),
        "Known since": time(memory.createdAt),
        "End known since": time(memory.retiredAt),
        Space: spaceName(memory.space),
        "Added by": memory.author?.name,
        Tags: memory.tags.join(", "),
        About: memory.entities.length > 0 && h(".row", memory.entities.map(entityLink)),
        Metadata: memory.metadata && h("pre", JSON.stringify(memory.metadata, null, 2)),
      }),
    ]),
    h(".columns", card({ title: "Sources" }, sources(memory)), isFact && card({ title: "History" }, history(memory))),
  ];
}

function sources({ kind, sources, sourceMessage, file, page, syncEvent }) {
  const all = kind === "FACT" ? sources : [{ message: sourceMessage, file, page, syncedItem: syncEvent }];
  if (!all.length) return h("p.muted", "It was added directly, with no source.");
  return h(
    "ul.entries",
    all.map((each) => h("li", h(".memory", source(each)))),
  );
}

function source({ message, file, page, syncedItem: item }) {
  if (message) {
    const { text, speaker, role, occurredAt, conversation } = message;
    const link = h(
      "a",
      { href: href("agents/conversations", conversation.id) },
      conversation.title ?? "a conversation",
    );
    return [h("p.text", text), h("small", speaker ?? words(role), " in ", link, ", ", time(occurredAt))];
  }
  if (file) return [h("p.text", file.name), h("small", page ? `A file, page ${page}` : "A file")];
  if (!item) return h("p.muted", "A source that you may not read.");
  const { title, sourceId, connection } = item;
  const from = connection && [" from ", h("a", { href: href("data/connections", connection.id) }, connection.name)];
  return [h("p.text", title ?? sourceId), h("small", "Synced", from)];
}

function history(memory) {
  const versions = [memory.supersededBy, memory, ...memory.history].filter(Boolean);
  if (versions.length === 1) return h("p.muted", "It has replaced no fact, and none has replaced it.");
  const entry = (version) =>
    h("li", { "aria-current": version === memory }, [
      version === memory ? h("strong.text.clamp", version.text) : memoryLink(version),
      h("small", period(version)),
    ]);
  return h("ol.versions", versions.map(entry));
}

function editButton({ id, kind, text, tags }) {
  const hint = "A correction keeps no history, and removes what the graph drew from the old wording.";
  const onclick = () =>
    formDialog({
      title: "Edit this memory",
      fields: [
        kind === "FACT" && textAreaField({ name: "text", label: "Fact", value: text, hint, required: true }),
        tagsField(tags),
      ],
      async submit(values) {
        await mutate("memoryUpdate", { id, tags: values.tags, text: values.text === text ? undefined : values.text });
        refresh();
      },
    });
  return button("Edit", { onclick });
}

const timeButtons = ({ id, validTo }) =>
  validTo
    ? actionButton("Reinstate", { mutation: "memoryReinstate", input: { id }, done: "It is current again." })
    : actionButton("End", {
        mutation: "memoryEnd",
        input: { id },
        ask: {
          title: "End this fact?",
          description: "It becomes history, which recall leaves out. You can reinstate it.",
          kind: "primary",
          fields: dateField({ name: "at", label: "No longer true from", hint: "Leave it empty for now." }),
        },
      });

const deleteButton = ({ id, history, syncEvent }) =>
  actionButton("Delete", {
    icon: "trash",
    mutation: "memoryDelete",
    input: { id },
    ask: {
      title: "Delete this memory?",
      description: [
        "This cannot be undone. ",
        syncEvent ? "Every version of the synced item goes with it, and syncs leave it out." : "Its sources stay.",
        history.length > 0 && " The fact that it replaced may become current again.",
      ],
    },
    done: "The memory has been deleted.",
    then: () => navigate(href("memory/memories")),
  });
