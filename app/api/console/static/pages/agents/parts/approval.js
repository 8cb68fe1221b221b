import { call, mutate } from "../../../lib/api.js";
import { h } from "../../../lib/dom.js";
import { ago } from "../../../lib/format.js";
import { button } from "../../../ui/button.js";
import { view } from "../../../ui/states.js";
import { statusBadge } from "../../../ui/status.js";
import { toast } from "../../../ui/toast.js";
import { toolArguments, toolTitle } from "./tools.js";

export const APPROVAL = "id tool arguments status expiresAt";

/** The call holds only an id, and nobody can approve that unseen. */
const memoryToForget = (id) =>
  view(async (signal) => {
    const { text } = await call("query($id: ID!) { memory(id: $id) { text } }", { id: String(id) }, { signal });
    return h("blockquote.text", text);
  });

/** What an agent asks to do, and the buttons that decide it. `about` says who asks. */
export function approvalPanel({ id, tool, arguments: given, status, expiresAt }, { about, ondecided } = {}) {
  const isPending = status === "PENDING";
  const isForgetting = tool === "memory_forget";

  const decide = (approve, standing) => async () => {
    const input = { id, approve, standing, wait: false };
    const { standingApproval } = await mutate("approvalDecide", input, "standingApproval { id }");
    if (standing) toast(standingApproval ? "This tool will not ask again." : "Approved once: this tool always asks.");
    element.replaceWith(approvalPanel({ tool, arguments: given, status: approve ? "APPROVED" : "DENIED" }, { about }));
    ondecided?.();
  };

  const element = h(
    ".approval",
    { class: isPending && "pending", role: "group", "aria-label": `Approval: ${toolTitle(tool)}` },
    [
      h(".row", h("strong.text", toolTitle(tool)), statusBadge(status), about && h("small", about)),
      isForgetting && isPending ? memoryToForget(given?.id) : toolArguments(given),
      isPending &&
        h(".row", [
          button("Approve", { kind: "primary small", onclick: decide(true, false) }),
          !isForgetting && button("Approve from now on", { kind: "small", onclick: decide(true, true) }),
          button("Deny", { kind: "small", onclick: decide(false, false) }),
          expiresAt && h("small", "Expires ", ago(expiresAt)),
        ]),
    ],
  );
  return element;
}
