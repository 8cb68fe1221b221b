// The GraphQL client. The session is a cookie that scripts cannot read, and that counts only beside this header.

const ENDPOINT = "graphql";
const SESSION_HEADER = { "X-Forgetwell-Console": "1" };

/** Fires `ended` when the server no longer accepts the session, or another tab has replaced it. */
export const sessionEvents = new EventTarget();

// All tabs share the cookie. One that was not told would show one organization, and change another.
const otherTabs = new BroadcastChannel("session");
otherTabs.onmessage = () => sessionEvents.dispatchEvent(new Event("ended"));

/** After signing in or out. */
export function restartAllTabs() {
  otherTabs.postMessage(null);
  location.reload();
}

export class ApiError extends Error {
  constructor({ message, extensions = {} }) {
    super(message);
    this.code = extensions.code;
    this.extensions = extensions;
  }
}

/** The request itself was sound, and may succeed if it is sent again. */
export const isPassing = (error) => ["RATE_LIMITED", "UNAVAILABLE"].includes(error.code);

export const unreachable = () =>
  new ApiError({
    message: "The server could not be reached. Check your connection, and try again.",
    extensions: { code: "UNAVAILABLE" },
  });

/** A path that the API returned, as a whole URL that also holds under a proxy's prefix. */
export const serverUrl = (path) => new URL(`.${path}`, location).href;

function dataOf(answer) {
  if (!answer?.data && !answer?.errors) throw unreachable();
  if (!answer.errors) return answer.data;
  const error = new ApiError(answer.errors[0]);
  if (error.code === "UNAUTHENTICATED") sessionEvents.dispatchEvent(new Event("ended"));
  throw error;
}

const onlyField = (data) => Object.values(data)[0];
const readAnswer = (response) => response.json().catch(() => null);

async function post(query, variables, { signal, accept = "application/json", keyless = false } = {}) {
  const headers = { "Content-Type": "application/json", Accept: accept, ...(keyless ? {} : SESSION_HEADER) };
  try {
    return await fetch(ENDPOINT, { method: "POST", headers, body: JSON.stringify({ query, variables }), signal });
  } catch (error) {
    throw signal?.aborted ? error : unreachable();
  }
}

/** The answer's `data`. Throws an `ApiError`. Options: `signal`, and `keyless` to leave the session out. */
export const request = async (query, variables, options) =>
  dataOf(await readAnswer(await post(query, variables, options)));

/** The value of an operation's one root field. */
export const call = async (query, variables, options) => onlyField(await request(query, variables, options));

const mutation = (name, selection) =>
  `mutation($input: ${name[0].toUpperCase()}${name.slice(1)}Input!) { ${name}(input: $input) { ${selection} } }`;

/** `mutate("agentCreate", { name }, "agent { id }")` returns the payload. */
export const mutate = (name, input, selection = "__typename", options = {}) =>
  call(mutation(name, selection), { input }, options);

/** Every node of a short list. The query takes `$after`, and selects `nodes` and `PAGE.info`. */
export async function allNodes(query, variables, options) {
  const nodes = [];
  for (let after = null, more = true; more;) {
    const page = await call(query, { ...variables, after }, options);
    nodes.push(...page.nodes);
    ({ hasNextPage: more, endCursor: after } = page.pageInfo);
  }
  return nodes;
}

/** As `mutate`, with a File as `input.file`. `onProgress` gets the fraction sent, which `fetch` cannot tell. */
export async function upload(name, { file, ...input }, selection, { onProgress, signal } = {}) {
  const body = new FormData();
  const operation = { query: mutation(name, selection), variables: { input: { ...input, file: null } } };
  body.append("operations", JSON.stringify(operation));
  body.append("map", JSON.stringify({ 0: ["variables.input.file"] }));
  body.append("0", file);
  signal?.throwIfAborted();
  const xhr = Object.assign(new XMLHttpRequest(), { responseType: "json" });
  xhr.open("POST", ENDPOINT);
  for (const header of Object.entries(SESSION_HEADER)) xhr.setRequestHeader(...header);
  xhr.upload.addEventListener("progress", (event) => onProgress?.(event.loaded / event.total));
  signal?.addEventListener("abort", () => xhr.abort());
  await new Promise((resolve) => {
    xhr.addEventListener("loadend", resolve);
    xhr.send(body);
  });
  signal?.throwIfAborted();
  return onlyField(dataOf(xhr.response));
}

/** `for await (const event of subscribe(query, variables, { signal }))`. Throws if the stream breaks off. */
export async function* subscribe(query, variables, { signal } = {}) {
  const response = await post(query, variables, { signal, accept: "text/event-stream" });
  if (!response.ok) dataOf(await readAnswer(response));
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  try {
    for (let pending = ""; ;) {
      const { value } = await reader.read().catch(() => ({}));
      signal?.throwIfAborted();
      if (value === undefined) throw unreachable();
      const events = (pending + value).split("\n\n");
      pending = events.pop();
      for (const [kind, data] of events.map((event) => event.split("\n"))) {
        if (kind === "event: complete") return;
        if (kind === "event: next") yield onlyField(dataOf(JSON.parse(data.slice("data:".length))));
      }
    }
  } finally {
    reader.cancel().catch(() => {});
  }
}
