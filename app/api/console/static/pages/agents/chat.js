import { mutate, request } from "../../lib/api.js";
import { fill, h } from "../../lib/dom.js";
import { href, navigate } from "../../lib/router.js";
import { button } from "../../ui/button.js";
import { selectField } from "../../ui/fields.js";
import { filters, invalid } from "../../ui/form.js";
import { card, pageHeader } from "../../ui/layout.js";
import { agentOptions } from "../../ui/scope.js";
import { emptyState, errorState } from "../../ui/states.js";
import { isUnfinished } from "../../ui/status.js";
import { suggestions } from "../memory/parts/suggestions.js";
import { composer } from "./parts/composer.js";
import { bubble, downloadButton, MESSAGE, message } from "./parts/messages.js";
import { follow } from "./parts/reply.js";

const THREAD = `query($id: ID!) {
  conversation(id: $id) { key agentId endUserRef messages(last: 50) { pageInfo { hasPreviousPage } nodes { ${MESSAGE} } } }
  runs(conversationId: $id, last: 1) { nodes { id status } } }`;
const NEAR_END_PX = 80;

const newKey = () => `console:${crypto.getRandomValues(new BigUint64Array(1))[0].toString(36)}`;

export default async function chatPage({ id, state, signal }) {
  const [agents, { conversation, runs } = {}] = await Promise.all([
    agentOptions(signal),
    id && request(THREAD, { id }, { signal }),
  ]);
  if (conversation && (conversation.endUserRef || !conversation.key)) {
    throw invalid("Only a chat of your own can be continued here.");
  }
  const conversationKey = conversation?.key ?? newKey();
  const agent = selectField({
    label: "Agent",
    options: agents,
    value: conversation?.agentId ?? state?.agentId,
    disabled: Boolean(id),
  });
  const scope = () => ({ agentId: agent.read() });
  const log = h(".transcript", { role: "log", "aria-label": "Messages", tabindex: 0 });
  const writing = composer({ scope, send });
  const toEnd = () => log.scrollTo(0, log.scrollHeight);
  const speakers = () => ({ USER: "You", ASSISTANT: agent.control.selectedOptions[0].text });

  function welcome() {
    const description = "The agent answers from your own memory, your teams’ and the organization’s.";
    const action = suggestions(scope(), writing.say, signal);
    fill(log, emptyState({ icon: "chat", title: "Start a chat", description, action }));
  }

  /** Follows the text down, unless the reader has scrolled back. */
  function around(change) {
    const wasAtEnd = log.scrollHeight - log.scrollTop - log.clientHeight < NEAR_END_PX;
    change();
    if (wasAtEnd) toEnd();
  }

  async function watch(runId) {
    const reply = h(".reply", { "aria-busy": true });
    log.append(bubble({ role: "ASSISTANT", speaker: speakers().ASSISTANT }, reply));
    toEnd();
    writing.offerStop(() => mutate("runCancel", { id: runId }).then(writing.focus));
    try {
      await follow(runId, reply, { signal, around, ondecided: writing.focus });
    } catch (error) {
      if (!signal.aborted) fill(reply, errorState(error));
    }
    reply.ariaBusy = null;
    writing.offerStop();
  }

  async function send(text, files) {
    const input = { scope: scope(), message: text, conversationKey, threadHistory: true, wait: false };
    const { run } = await mutate(
      "runCreate",
      { ...input, fileIds: files.map(({ id }) => id) },
      "run { id conversation { id } }",
    );
    if (signal.aborted) return;
    if (!agent.control.disabled) fill(log);
    agent.control.disabled = true;
    history.replaceState(null, "", href("agents/chat", run.conversation.id));
    const attachments =
      files.length > 0 &&
      h(
        ".row",
        files.map((file) => downloadButton(file, file.name)),
      );
    log.append(bubble({ role: "USER", speaker: "You" }, [h("p.text", text), attachments]));
    watch(run.id);
  }

  if (conversation) {
    const { nodes, pageInfo } = conversation.messages;
    fill(log, [
      pageInfo.hasPreviousPage && h("a", { href: href("agents/conversations", id) }, "Read the earlier messages"),
      nodes.map((said) => message({ ...said, speaker: said.speaker ?? speakers()[said.role] })),
    ]);
    requestAnimationFrame(toEnd);
    const [last] = runs.nodes;
    if (isUnfinished(last)) watch(last.id);
  } else welcome();

  const again = () => navigate(href("agents/chat"), scope());
  return [
    pageHeader({ title: "Chat", actions: button("New chat", { icon: "plus", onclick: again }) }),
    agents.length > 1 && filters(agent, welcome),
    card({}, log, writing),
  ];
}
