import { h } from "../../lib/dom.js";
import { number } from "../../lib/format.js";
import { href } from "../../lib/router.js";
import { change } from "../../ui/actions.js";
import { button } from "../../ui/button.js";
import { confirm, formDialog } from "../../ui/dialog.js";
import { choiceField, textField } from "../../ui/fields.js";
import { card, pageHeader } from "../../ui/layout.js";
import { memberOptions } from "../../ui/scope.js";
import { PAGE, pagedTable } from "../../ui/table.js";

const TEAMS = `query(${PAGE.variables}) { memberTeams(${PAGE.arguments}) {
  ${PAGE.info} nodes { id name members { id name } } } }`;

const NAMES_SHOWN = 8;
const FATES = [
  ["KEEP_FOR_ORGANIZATION", "Keep it for the organization", "Every member will be able to read it."],
  ["DELETE", "Delete it", "Its facts and its graph go for good."],
];

const fieldsOf = async (name, value) => [
  textField({ name: "name", label: "Name", required: true, value: name }),
  choiceField({ name: "memberIds", label: "Members", multiple: true, options: await memberOptions(), value }),
];

const create = async () =>
  formDialog({
    title: "New team",
    fields: await fieldsOf(),
    submitLabel: "Create",
    submit: (input) => change("memberTeamCreate", input, "The team has been created."),
  });

async function edit(team) {
  const before = team.members.map(({ id }) => id);
  const without = (ids, others) => ids.filter((id) => !others.includes(id));
  return formDialog({
    title: "Edit the team",
    description: "Someone who is taken out loses the team’s memory at once. What they added stays.",
    fields: await fieldsOf(team.name, before),
    submit({ name, memberIds }) {
      const changes = { addMemberIds: without(memberIds, before), removeMemberIds: without(before, memberIds) };
      return change("memberTeamUpdate", { id: team.id, name, ...changes }, "The team has been saved.");
    },
  });
}

const remove = ({ id, name }) =>
  confirm({
    title: `Delete ${name}?`,
    description: "Neither choice can be undone.",
    fields: choiceField({ name: "memory", label: "The team’s memory", options: FATES, required: true }),
    label: "Delete the team",
    action: ({ memory }) => change("memberTeamDelete", { id, memory }, "The team has been deleted."),
  });

function people({ members }) {
  if (!members.length) return h("span.muted", "Nobody");
  const link = ({ id, name }, place) => [place > 0 && ", ", h("a", { href: href("organization/members", id) }, name)];
  const others = members.length - NAMES_SHOWN;
  return [members.slice(0, NAMES_SHOWN).map(link), others > 0 && ` and ${number(others)} more`];
}

const action = (label, act, team) =>
  button(label, { kind: "small", "aria-label": `${label} ${team.name}`, onclick: () => act(team) });

export default () => [
  pageHeader({
    title: "Teams",
    description: "Each team has a memory that only its members read. An admin reads it only by joining.",
    actions: button("New team", { kind: "primary", icon: "plus", onclick: create }),
  }),
  card(
    {},
    pagedTable({
      label: "Teams",
      query: TEAMS,
      columns: [
        { title: "Name", cell: (team) => h("strong", team.name) },
        { title: "Members", kind: "wide", cell: people },
        {
          title: "Actions",
          kind: "actions",
          cell: (team) => [action("Edit", edit, team), action("Delete", remove, team)],
        },
      ],
      empty: { icon: "people", title: "No teams yet", description: "Create one for people who should share a memory." },
    }),
  ),
];
