import { call, mutate } from "../../../lib/api.js";
import { time } from "../../../lib/format.js";
import { href, navigate, refresh } from "../../../lib/router.js";
import { actionButton } from "../../../ui/actions.js";
import { button } from "../../../ui/button.js";
import { formDialog } from "../../../ui/dialog.js";
import { checkField, textField } from "../../../ui/fields.js";
import { card, pageHeader } from "../../../ui/layout.js";
import { emptyState } from "../../../ui/states.js";
import { PAGE, paged } from "../../../ui/table.js";
import { MESSAGE, message } from "./messages.js";

const CONVERSATION = "query($id: ID!) { conversation(id: $id) { key title endUserRef createdAt } }";
const MESSAGES = `query($id: ID!, ${PAGE.variables}) {
  conversation(id: $id) { messages(${PAGE.arguments}) { ${PAGE.info} nodes { ${MESSAGE} } } } }`;

export async function conversationPage({ id, signal }) {
  const { key, title, endUserRef, createdAt } = await call(CONVERSATION, { id }, { signal });

  const deleteMessage = (said) =>
    actionButton("Delete", {
      kind: "quiet small",
      "aria-label": "Delete this message",
      mutation: "messageDelete",
      input: { id: said.id },
      ask: {
        title: "Delete this message?",
        description: "Its memory goes too, and each fact that has no other source. This cannot be undone.",
      },
      then: () => messages.reload(),
    });

  const messages = paged({
    query: MESSAGES,
    variables: { id },
    connection: (root) => root.messages,
    pageSize: 50,
    draw: (nodes) =>
      nodes.length
        ? nodes.map((said) => message(said, deleteMessage(said)))
        : emptyState({ icon: "chat", title: "No messages" }),
  });

  const rename = () =>
    formDialog({
      title: "Rename this conversation",
      fields: textField({ name: "title", label: "Title", value: title }),
      submit: (values) => mutate("conversationUpdate", { id, ...values }).then(refresh),
    });

  return [
    pageHeader({
      title: title ?? "Conversation",
      description: [endUserRef ? `${endUserRef}’s` : "Yours", ", started ", time(createdAt)],
      back: { href: href("agents/conversations"), label: "Conversations" },
      actions: [
        key && !endUserRef && button("Continue", { kind: "primary", icon: "chat", href: href("agents/chat", id) }),
        button("Rename", { onclick: rename }),
        actionButton("Delete", {
          icon: "trash",
          mutation: "conversationDelete",
          input: { id },
          ask: {
            title: "Delete this conversation?",
            description: "Its messages, their memories and its runs go for good. Files stay.",
            fields: checkField({ name: "forgetFacts", label: "Also delete facts that have no other source" }),
          },
          done: "The conversation has been deleted.",
          then: () => navigate(href("agents/conversations")),
        }),
      ],
    }),
    card({}, messages),
  ];
}
