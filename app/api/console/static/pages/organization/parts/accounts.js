// Adding and changing members, and what is said of them in lists.

import { mutate, serverUrl } from "../../../lib/api.js";
import { h } from "../../../lib/dom.js";
import { time } from "../../../lib/format.js";
import { href, navigate } from "../../../lib/router.js";
import { viewer } from "../../../lib/viewer.js";
import { change } from "../../../ui/actions.js";
import { formDialog, showSecret } from "../../../ui/dialog.js";
import { choiceField, textField } from "../../../ui/fields.js";
import { badge } from "../../../ui/layout.js";

export const MEMBERS_PATH = "organization/members";
export const MEMBER = "name email isAdmin mayErase createdAt removedAt erasedAt passwordSetAt teams { id name }";

const ROLES = {
  member: { label: "Member", may: "Uses their own memory, their teams’ and the organization’s." },
  officer: { label: "Privacy officer", may: "Also finds, exports and erases anyone’s data, and handles requests." },
  admin: { label: "Admin", may: "Also reads end users’ data, and manages members, keys, models and settings." },
};

const roleKey = ({ isAdmin, mayErase }) => (isAdmin ? "admin" : mayErase ? "officer" : "member");
export const roleOf = (member) => ROLES[roleKey(member)];
const inputOf = ({ role, ...rest }) => ({ ...rest, isAdmin: role === "admin", mayErase: role !== "member" });

export const isViewer = ({ id }) => id === viewer.member.id;
export const teamNames = ({ teams }) => teams.map(({ name }) => name).join(", ") || h("span.muted", "None");
export const signInBadge = ({ passwordSetAt }) =>
  passwordSetAt ? badge("Password set", "good") : badge("No password");

const fieldsOf = (member) => [
  textField({ name: "name", label: "Name", required: true, value: member.name }),
  textField({ name: "email", label: "Email address", type: "email", value: member.email }),
  choiceField({
    name: "role",
    label: "Permissions",
    options: Object.entries(ROLES).map(([key, { label, may }]) => [key, label, may]),
    value: roleKey(member),
  }),
];

export async function invite({ id }) {
  const { path, expiresAt } = await mutate("invitationCreate", { memberId: id }, "path expiresAt");
  await showSecret({
    title: "Send them this link",
    description: ["It sets their password. It works once, until ", time(expiresAt), ", and replaces any earlier link."],
    secret: serverUrl(path),
  });
}

export async function addMember() {
  const created = await formDialog({
    title: "Invite a member",
    description: "You get a link to send them. The server sends no email.",
    fields: fieldsOf({}),
    submitLabel: "Invite",
    submit: (values) => mutate("memberCreate", inputOf(values), "member { id }"),
  });
  if (!created) return;
  try {
    await invite(created.member);
  } finally {
    navigate(href(MEMBERS_PATH, created.member.id));
  }
}

export const editMember = (member) =>
  formDialog({
    title: "Edit the member",
    description: isViewer(member) && "If you stop being an admin, only another admin can make you one again.",
    fields: fieldsOf(member),
    async submit(values) {
      const input = { id: member.id, ...inputOf(values) };
      if (!isViewer(member)) return change("memberUpdate", input, "The member has been saved.");
      await mutate("memberUpdate", input);
      location.reload(); // the frame shows their name, and only the pages that they may use
    },
  });
