const PLACEHOLDER = "Bearer PASTE_YOUR_KEY";
const HEADERS = JSON.stringify({ Authorization: PLACEHOLDER }, null, 2);

const EXAMPLES = [
  `# Paste your client key under Headers, below,
# then press the play button. Other tabs use
# the same key until you give them another.
mutation Remember {
  observe(
    input: {
      scope: { endUserRef: "ada" }
      conversationKey: "first-chat"
      messages: [
        { text: "I'm allergic to peanuts." }
        { text: "We move to Lisbon in May." }
      ]
    }
  ) {
    messages {
      id
      text
    }
  }
}
`,
  `# Finds memories by meaning, best first.
query Recall {
  recall(
    scope: { endUserRef: "ada" }
    query: "What food should we avoid?"
    limit: 3
  ) {
    hits {
      score
      memory {
        text
        occurredAt
      }
    }
  }
}
`,
  `query Conversations {
  conversations(endUserRef: "ada", first: 10) {
    nodes {
      id
      messages(first: 20) {
        nodes {
          role
          text
        }
      }
    }
  }
}
`,
  `# Shows what erasing her would delete, and
# deletes nothing. It needs the admin key.
query PreviewErasure {
  erasurePreview(subject: { endUserRef: "ada" }) {
    total
    othersAffected
    stores {
      store
      count
    }
  }
}
`,
];

// GraphiQL would keep tabs, history and headers in localStorage, where no erasure reaches.
const items = new Map();
const storage = {
  getItem: (key) => items.get(key) ?? null,
  setItem: (key, value) => items.set(key, value),
  removeItem: (key) => items.delete(key),
  clear: () => items.clear(),
  get length() {
    return items.size;
  },
};

// Until a key is pasted none is sent, which is enough to read the schema.
let lastAuthorization = "";

async function fetcher(operation, options) {
  const headers = new Headers(options?.headers);
  if (headers.get("Authorization") === PLACEHOLDER) headers.set("Authorization", lastAuthorization);
  lastAuthorization = headers.get("Authorization") ?? lastAuthorization;
  headers.set("Content-Type", "application/json");
  headers.set("Accept", "application/json, text/event-stream");
  const hangUp = new AbortController();
  const response = await fetch(location.pathname, {
    method: "POST",
    headers,
    body: JSON.stringify(operation),
    signal: hangUp.signal,
  });
  if (!response.headers.get("Content-Type")?.startsWith("text/event-stream")) return response.json();
  return {
    subscribe(observer) {
      relay(response, observer).catch((error) => hangUp.signal.aborted || observer.error(error));
      return { unsubscribe: () => hangUp.abort() };
    },
  };
}

async function relay(response, observer) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  for (let read = await reader.read(); !read.done; read = await reader.read()) {
    const lines = (unfinished + read.value).split("\n");
    unfinished = lines.pop();
    for (const line of lines) if (line.startsWith("data: ")) observer.next(JSON.parse(line.slice("data: ".length)));
  }
  observer.complete();
}

const editor = React.createElement(
  GraphiQL,
  {
    fetcher,
    storage,
    defaultTabs: EXAMPLES.map((query) => ({ query, headers: HEADERS })),
    defaultHeaders: HEADERS,
    defaultEditorToolsVisibility: "headers",
    shouldPersistHeaders: false,
  },
  React.createElement(GraphiQL.Logo, null, "Forgetwell"),
);
ReactDOM.createRoot(document.getElementById("graphiql")).render(editor);
