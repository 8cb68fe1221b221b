import { upload } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { bytes, prose } from "../lib/format.js";
import { button } from "./button.js";
import { icon } from "./icons.js";
import { notice, progress } from "./layout.js";
import { isFault, toastError } from "./toast.js";

/** A button that opens the browser's file chooser. */
export function fileButton(label, onfiles, options) {
  const input = h("input", { type: "file", multiple: true, hidden: true });
  input.addEventListener("change", (event) => {
    event.stopPropagation();
    onfiles([...input.files]);
    input.value = "";
  });
  return [button(label, { ...options, onclick: () => input.click() }), input];
}

/**
 * Takes files that are dropped or chosen, and sends them one after another, even if the page is left.
 * `input()` gives the rest of the mutation's input, which must have a `scope`. `onsent` gets each payload.
 */
export function uploader({ title, hint, mutation, selection, input, onsent }) {
  const transfers = h(".stack.transfers", { "aria-live": "polite" });
  let queue = Promise.resolve();

  function take(files) {
    const given = input();
    for (const old of transfers.querySelectorAll(":scope > .notice")) old.remove();
    if (!given.scope) return transfers.append(notice("warn", null, "Give the end user’s ref first."));
    for (const file of files) enqueue(file, given);
  }

  function enqueue(file, given) {
    const stopping = new AbortController();
    const bar = progress(`Uploading ${file.name}`, 0);
    const row = h(".transfer", h("span.text", file.name, " ", h("small", bytes(file.size))), bar, [
      button("Stop", { kind: "small", onclick: () => (stopping.abort(), row.remove()) }),
    ]);
    const options = { signal: stopping.signal, onProgress: (share) => (bar.value = share) };
    transfers.append(row);
    queue = queue.then(async () => {
      try {
        onsent(await upload(mutation, { ...given, file }, selection, options));
        row.remove();
      } catch (error) {
        if (isFault(error) || !row.isConnected) toastError(error);
        row.replaceWith(notice("bad", `${file.name} was not taken`, prose(error.message)));
      }
    });
  }

  const hover = (isOver) => (event) => {
    event.preventDefault();
    zone.classList.toggle("over", isOver);
    if (event.type === "drop") take([...event.dataTransfer.files]);
  };
  const zone = h(".state.dropzone", { ondragover: hover(true), ondragleave: hover(false), ondrop: hover(false) }, [
    icon("upload"),
    h("strong", title),
    h("p.muted", hint),
    fileButton("Choose files", take),
  ]);
  return [zone, transfers];
}
