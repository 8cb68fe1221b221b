import { call, mutate } from "../../../lib/api.js";
import { fill, h } from "../../../lib/dom.js";
import { viewer } from "../../../lib/viewer.js";
import { button } from "../../../ui/button.js";
import { formDialog } from "../../../ui/dialog.js";
import { checkField, selectField } from "../../../ui/fields.js";
import { badge, card } from "../../../ui/layout.js";
import { agentOptions } from "../../../ui/scope.js";
import { view } from "../../../ui/states.js";
import { table } from "../../../ui/table.js";
import { levelName, levelsField } from "../../agents/parts/tools.js";

const LENT =
  "query($id: ID!) { connection(id: $id) { agentTools { name readOnly approval forEndUsers agent { id name } } } }";

export const remoteTools = (id) =>
  call("query($id: ID!) { remoteTools(connectionId: $id) { name description readOnly } }", { id });

const effect = ({ readOnly }) => (readOnly ? "Only reads" : "May change things");

export function lentTools(connection) {
  const { id, mayManage } = connection;
  const lent = async (signal) => (await call(LENT, { id }, { signal })).agentTools;
  const choose = async () => (await chooseTools(connection, lent)) && list.reload();
  const list = view(async (signal) =>
    table({
      label: "Agents’ tools",
      rows: await lent(signal),
      columns: [
        { title: "Agent", cell: (row) => row.agent?.name },
        { title: "Tool", cell: (row) => row.name },
        { title: "The server says it", cell: (row) => badge(effect(row), row.readOnly ? "neutral" : "warn") },
        { title: "Approval", cell: (row) => levelName(row.approval) },
        {
          title: "In the runs of",
          cell: (row) => (row.forEndUsers ? "Members and end users" : connection.personal ? "You" : "Members"),
        },
      ],
      empty: { title: "No agent has its tools", description: "An agent can call only those that are lent to it." },
    }),
  );
  return card(
    { title: "Tools lent to agents", actions: mayManage && button("Choose tools", { kind: "small", onclick: choose }) },
    list,
  );
}

async function chooseTools({ id, personal }, lent) {
  const [agents, offered, all] = await Promise.all([agentOptions(), remoteTools(id), lent()]);
  const agent = selectField({ name: "agentId", label: "Agent", options: agents, onchange: arrange });
  const choices = h(".stack");

  function arrange() {
    const has = all.filter((tool) => tool.agent?.id === agent.read());
    const level = ({ name }) => has.find((tool) => tool.name === name)?.approval ?? "OFF";
    const hint = (tool) => h("span.clamp", `${effect(tool)}. `, tool.description);
    fill(choices, [
      levelsField(offered.map((tool) => ({ name: tool.name, approval: level(tool), hint: hint(tool) }))),
      !offered.length && h("p.muted", "The server offers no tools."),
      viewer.may.administer &&
        !personal &&
        checkField({
          name: "forEndUsers",
          label: "Also in end users’ runs",
          hint: "They can then read whatever these tools can, and approve their own calls.",
          checked: has.some((tool) => tool.forEndUsers),
        }),
    ]);
  }

  arrange();
  return formDialog({
    title: "Choose an agent’s tools",
    wide: true,
    fields: [agent, choices],
    submit: ({ tools, ...values }) =>
      mutate("connectionToolsSet", {
        ...values,
        connectionId: id,
        tools: tools.filter(({ approval }) => approval !== "OFF"),
      }),
  });
}
