// A run as it happens: its text, its tool calls and its approvals.

import { isPassing, subscribe } from "../../../lib/api.js";
import { fill, h } from "../../../lib/dom.js";
import { prose } from "../../../lib/format.js";
import { badge, notice } from "../../../ui/layout.js";
import { APPROVAL, approvalPanel } from "./approval.js";
import { downloadButton } from "./messages.js";
import { toolArguments, toolTitle } from "./tools.js";

const CALL = "toolCall { position tool arguments succeeded note }";
const END = "run { errorMessage writtenFiles { id name } }";
const EVENTS = `subscription($runId: ID!, $after: String) { runEvents(runId: $runId, after: $after) {
  __typename cursor
  ... on TextDelta { step text } ... on ApprovalNeeded { approval { ${APPROVAL} } }
  ... on ToolCalled { ${CALL} } ... on ToolEnded { ${CALL} }
  ... on RunCompleted { ${END} } ... on RunFailed { ${END} } } }`;
const MAX_RETRIES = 5;

/** A stream that breaks off, or is turned away for now, is taken up at its last cursor. */
async function* events(runId, signal) {
  for (let after = null, retries = 0; ;) {
    try {
      for await (const event of subscribe(EVENTS, { runId, after }, { signal })) {
        [after, retries] = [event.cursor, 0];
        yield event;
      }
      return;
    } catch (error) {
      if (!isPassing(error) || ++retries > MAX_RETRIES) throw error;
      await new Promise((resolve) => setTimeout(resolve, retries * 1_000));
    }
  }
}

const toolCall = ({ tool, arguments: given, succeeded, note }) => [
  h(
    "summary",
    "Tool: ",
    toolTitle(tool),
    " ",
    succeeded !== null && (succeeded ? badge("Done", "good") : badge("Not done")),
  ),
  toolArguments(given),
  note && h("small.text", note),
];

/** Draws a run into `element` until it ends. `around(draw)` is given each change to make. */
export async function follow(runId, element, { signal, around, ondecided }) {
  const parts = new Map();
  const part = (key, selector) => parts.get(key) ?? parts.set(key, element.appendChild(h(selector))).get(key);
  const showCall = (event) => fill(part(`call ${event.toolCall.position}`, "details.tool"), toolCall(event.toolCall));
  const end =
    (tone) =>
    ({ run }) =>
      fill(part("end", ".row"), [
        run.writtenFiles.map((file) => downloadButton(file, file.name)),
        run.errorMessage && notice(tone, null, prose(run.errorMessage)),
      ]);
  const draw = {
    TextDelta: ({ step, text }) => part(`text ${step}`, "p.text").append(text),
    ToolCalled: showCall,
    ToolEnded: showCall,
    ApprovalNeeded: ({ approval }) => element.append(approvalPanel(approval, { ondecided })),
    RunCompleted: end("warn"),
    RunFailed: end("bad"),
    RunCancelled: () => element.append(h("p.muted", "Stopped.")),
  };
  for await (const event of events(runId, signal)) around(() => draw[event.__typename](event));
  // These were decided on another page, or ended with the run.
  for (const approval of element.querySelectorAll(".approval.pending")) approval.remove();
}
