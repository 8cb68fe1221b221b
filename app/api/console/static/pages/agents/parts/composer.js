import { upload } from "../../../lib/api.js";
import { fill, h } from "../../../lib/dom.js";
import { prose } from "../../../lib/format.js";
import { href } from "../../../lib/router.js";
import { viewer } from "../../../lib/viewer.js";
import { button, whileBusy } from "../../../ui/button.js";
import { textAreaField } from "../../../ui/fields.js";
import { notice } from "../../../ui/layout.js";
import { isFault } from "../../../ui/toast.js";
import { fileButton } from "../../../ui/uploader.js";

const noModel = () => [
  "The model that this needs has not been set up. ",
  viewer.may.administer ? h("a", { href: href("inference/models") }, "Set it up") : "Ask an admin.",
];

/**
 * Where a message is written. `send(text, files)` gets the attachments once they are uploaded to `scope()`. If it
 * throws, the draft stays. `offerStop(action)` puts Stop in the place of Send, until it is called with nothing.
 */
export function composer({ scope, send }) {
  const draft = textAreaField({
    label: "Message",
    rows: 2,
    placeholder: "Enter sends. Shift+Enter starts a new line.",
    onkeydown,
  });
  const problem = h(".problem", { role: "alert" });
  const chips = h(".row");
  const submit = button("Send", { kind: "primary", type: "submit" });
  const stopper = h("span");
  /** Each `file` has its `chip`, and what it was `stored` as, so that a second try does not store it again. */
  const attached = new Set();

  function attach(files) {
    for (const file of files) {
      const onclick = () => (detach(attachment), draft.control.focus());
      const chip = button(file.name, { kind: "small", icon: "close", "aria-label": `Remove ${file.name}`, onclick });
      const attachment = { file, chip };
      attached.add(attachment);
      chips.append(chip);
    }
  }

  function detach(attachment) {
    attached.delete(attachment);
    attachment.chip.remove();
  }

  /** Files may be attached and removed meanwhile. */
  async function deliver() {
    const [text, where] = [draft.read(), scope()];
    for (const each of attached) {
      if (each.stored?.agentId === where.agentId) continue;
      each.stored = (await upload("fileUpload", { scope: where, file: each.file }, "file { id name agentId }")).file;
    }
    const sent = [...attached];
    const files = sent.map(({ stored }) => stored);
    await send(text, files);
    if (draft.read() === text) draft.control.value = "";
    sent.forEach(detach);
  }

  function onsubmit(event) {
    event.preventDefault();
    if (!draft.read() || submit.hidden) return;
    fill(problem);
    whileBusy(submit, deliver).catch((error) => {
      if (isFault(error)) reportError(error);
      fill(problem, notice("bad", null, error.code === "MODEL_NOT_BOUND" ? noModel() : prose(error.message)));
    });
    draft.control.focus();
  }

  function onkeydown(event) {
    if (event.key === "Enter" && !event.shiftKey && !event.isComposing) onsubmit(event);
  }

  const element = h("form.composer", { onsubmit }, problem, draft, [
    h(".row", fileButton("Attach", attach, { icon: "file" }), chips, stopper, submit),
  ]);
  return Object.assign(element, {
    focus: () => draft.control.focus(),
    say(text) {
      draft.control.value = text;
      element.requestSubmit();
    },
    offerStop(onclick) {
      submit.hidden = Boolean(onclick);
      fill(stopper, onclick && button("Stop", { onclick }));
    },
  });
}
