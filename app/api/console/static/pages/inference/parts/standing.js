// How each model stands with a policy, in words.

import { h } from "../../../lib/dom.js";
import { count } from "../../../lib/format.js";
import { badge } from "../../../ui/layout.js";

const STATUS = "capability provider model baseUrl credentialScope evidenceState prices { input output }";
export const MODELS = `capabilities { ${STATUS} } agentModels { model agentIds status { ${STATUS} } }`;

const CAPABILITIES = {
  CHAT: { title: "Chat", serves: "Agents’ replies, scheduled jobs and the learning of facts" },
  VISION: { title: "Vision", serves: "The reading of images" },
  EMBEDDINGS: { title: "Embeddings", serves: "Recall by meaning" },
};

export const PROVIDERS = {
  OPENROUTER: "OpenRouter",
  OPENAI: "OpenAI",
  ANTHROPIC: "Anthropic",
  GOOGLE: "Google",
  OPENAI_COMPATIBLE: "An OpenAI-compatible server",
  LOCAL: "This server",
};

const refused = (why) => ({ label: "Refused", tone: "bad", why });
const STATES = {
  VERIFIED: {
    label: "Zero retention",
    tone: "good",
    why: "Text goes only to endpoints that are listed as keeping none.",
  },
  LOCAL: { label: "Local", tone: "good", why: "Text stays in this server, or in one that is self-hosted." },
  UNBOUND: { label: "No model", tone: "neutral", why: "Nothing is sent." },
  NOT_REQUIRED: { label: "Not verified", tone: "warn", why: "Text is sent, and the provider may keep it." },
  PROVIDER_UNCONSTRAINABLE: refused(
    "This provider cannot be held to a policy. Use a self-hosted server, or a plainly named model on OpenRouter.",
  ),
  MODEL_NO_ZDR_ENDPOINT: refused("OpenRouter lists no zero-retention endpoint for this model. Use another."),
  EVIDENCE_STALE: refused("OpenRouter’s list was last confirmed over 6 hours ago."),
  NO_EVIDENCE: refused("OpenRouter’s list could not be fetched. Check the model’s key."),
};

/** The label and the tone of the policy as a whole. */
export function enforcement({ enforced, policy }) {
  if (enforced) return ["Enforced", "good"];
  return policy?.requireVerifiedZdr || policy?.denyDataCollection ? ["Not met", "warn"] : ["Off"];
}

export const stateOf = (status) => STATES[status.evidenceState];
export const isRefused = (status) => stateOf(status).tone === "bad";
export const stateBadge = (status) => badge(stateOf(status).label, stateOf(status).tone);
export const lacksEvidence = (status) => ["EVIDENCE_STALE", "NO_EVIDENCE"].includes(status.evidenceState);

export const agentModelsIn = (report) =>
  report.agentModels.map(({ model, agentIds, status }) => ({
    ...status,
    model,
    agentIds,
    title: "An agent’s own",
    serves: `The replies of ${count(agentIds.length, "agent")}`,
  }));

/** Each capability's status, and then each agent's model's, with its `title` and what it `serves`. */
export const modelsIn = (report) => [
  ...report.capabilities.map((status) => ({ ...status, ...CAPABILITIES[status.capability] })),
  ...agentModelsIn(report),
];

export const MODEL_COLUMN = {
  title: "Model",
  cell: (row) => [h("strong", row.title), row.model && h("small", row.model)],
};

export const stateColumn = (title) => ({
  title,
  kind: "wide",
  cell: (row) => [stateBadge(row), h("small", stateOf(row).why)],
});
