import { call, mutate } from "../../../lib/api.js";
import { h } from "../../../lib/dom.js";
import { href, navigate } from "../../../lib/router.js";
import { viewer } from "../../../lib/viewer.js";
import { change } from "../../../ui/actions.js";
import { button } from "../../../ui/button.js";
import { confirm } from "../../../ui/dialog.js";
import { checkField, textAreaField, textField } from "../../../ui/fields.js";
import { form } from "../../../ui/form.js";
import { badge, card, facts, pageHeader } from "../../../ui/layout.js";
import { table } from "../../../ui/table.js";
import { storeCounts } from "../../privacy/parts/stores.js";
import { levelName, levelsField, toolTitle } from "./tools.js";

const AGENT = `query($id: ID!) { agent(id: $id) { id name isDefault memorySharing instructions model learnsFromRuns
  tools { name approval } connectionTools { name approval connection { id name } } } }`;
const DELETION = "query($id: ID!) { agentDeletePreview(id: $id) { token stores { store count } } }";

export const SHARING = { PER_END_USER: "Private to each person", SHARED: "Shared" };

export const identityFields = ({ name, instructions } = {}) => [
  textField({ name: "name", label: "Name", value: name, required: true }),
  textAreaField({
    name: "instructions",
    label: "Instructions",
    value: instructions,
    rows: 5,
    hint: "The start of its system prompt.",
  }),
];

export async function agentPage({ id, signal }) {
  const agent = await call(AGENT, { id }, { signal });
  const chat = () => navigate(href("agents/chat"), { agentId: id });
  return [
    pageHeader({
      title: agent.name,
      badges: [agent.isDefault && badge("Default"), badge(SHARING[agent.memorySharing], "info")],
      back: { href: href("agents/agents"), label: "Agents" },
      actions: [
        button("Chat", { icon: "chat", onclick: chat }),
        viewer.may.erase && !agent.isDefault && button("Delete", { icon: "trash", onclick: () => remove(agent) }),
      ],
    }),
    card({ title: "Settings" }, viewer.may.administer ? settings(agent) : summary(agent)),
    card(
      { title: "Tools from connections" },
      table({
        label: "Tools from connections",
        rows: agent.connectionTools,
        columns: [
          { title: "Tool", cell: (row) => row.name },
          {
            title: "Connection",
            cell: ({ connection }) =>
              connection && h("a", { href: href("data/connections", connection.id) }, connection.name),
          },
          { title: "Approval", cell: (row) => levelName(row.approval) },
        ],
        empty: { title: "None", description: "Lend it some on a connection’s page." },
      }),
    ),
  ];
}

const summary = ({ instructions, model, learnsFromRuns, tools }) =>
  facts({
    Instructions: instructions && h("p.text", instructions),
    Model: model ?? "The organization’s",
    "Learns from runs": learnsFromRuns ? "Yes" : "No",
    ...Object.fromEntries(tools.map(({ name, approval }) => [toolTitle(name), levelName(approval)])),
  });

const settings = (agent) =>
  form({
    fields: [
      identityFields(agent),
      textField({
        name: "model",
        label: "Model",
        value: agent.model,
        hint: "Another model at the organization’s chat provider. Leave it empty for the usual one.",
      }),
      checkField({
        name: "learnsFromRuns",
        label: "Learn from runs",
        role: "switch",
        checked: agent.learnsFromRuns,
        hint: "What people say to it becomes recallable, and facts are learned from it.",
      }),
      levelsField(agent.tools),
    ],
    submit: (values) => change("agentUpdate", { id: agent.id, ...values }, "The agent has been saved."),
  });

async function remove({ id, name }) {
  const { token, stores } = await call(DELETION, { id });
  await confirm({
    title: `Delete ${name}?`,
    description: "Everyone’s threads, memories, files and jobs with this agent go for good. You get a receipt.",
    label: "Delete",
    word: "ERASE",
    fields: storeCounts("What goes with it", stores),
    async action(values) {
      const { receipt } = await mutate("erasureExecute", { ...values, previewToken: token }, "receipt { id }");
      navigate(href("privacy/receipts", receipt.id));
    },
  });
}
