import { mutate } from "../../../lib/api.js";
import { h } from "../../../lib/dom.js";
import { confirm, formDialog } from "../../../ui/dialog.js";
import { numberField, passwordField, selectField, textField } from "../../../ui/fields.js";
import { invalid } from "../../../ui/form.js";
import { notice } from "../../../ui/layout.js";
import { PROVIDERS } from "./standing.js";

const EFFECTS = {
  CHAT: "From then on, whatever is observed is sent to this model, to learn facts from. Set the policy first.",
  EMBEDDINGS: "A new model is sent every stored memory, in the background. Set the policy first.",
};

function pricesOf(input, output, capability) {
  if (input === null && output === null) return null;
  if (input === null || (output === null && capability !== "EMBEDDINGS"))
    throw invalid("Give both prices, or neither.");
  return { input, output: output ?? 0 };
}

export function bind({ capability, title, ...status }) {
  const own = status.credentialScope === "ORG" ? status : {};
  const unable = capability === "EMBEDDINGS" ? "ANTHROPIC" : "LOCAL";
  const provider = selectField({
    name: "provider",
    label: "Provider",
    hint: "Only OpenRouter and self-hosted servers can meet a policy.",
    options: Object.entries(PROVIDERS).filter(([each]) => each !== unable),
    value: own.provider,
    onchange() {
      url.control.value = ""; // a new provider's key must not go to the last one's URL
      arrange();
    },
  });
  const url = textField({
    name: "baseUrl",
    label: "Base URL",
    value: own.baseUrl,
  });
  const price = (name, label) => numberField({ name, label, min: 0, step: "any", value: own.prices?.[name] });
  const remote = h(".stack", [
    textField({ name: "model", label: "Model", value: own.model }),
    passwordField({
      name: "apiKey",
      label: "API key",
      hint: own.model ? "The stored key is never reused. Give it again." : "It is sealed, and cannot be read back.",
    }),
    url,
    h("fieldset", h("legend", "US dollars for a million tokens"), [
      h(".prices", price("input", "Input"), capability !== "EMBEDDINGS" && price("output", "Output")),
      h("small", "Needed under a spending cap, unless the model is on OpenRouter or self-hosted."),
    ]),
  ]);

  function arrange() {
    const chosen = provider.read();
    remote.hidden = chosen === "LOCAL";
    url.control.placeholder = chosen === "OPENAI_COMPATIBLE" ? "https://host/v1" : "The provider’s own";
  }

  arrange();
  return formDialog({
    title: `${title} model`,
    fields: [provider, remote, EFFECTS[capability] && notice("warn", null, EFFECTS[capability])],
    submit: ({ model, apiKey, input = null, output = null, ...rest }) =>
      mutate("providerBind", {
        ...rest,
        capability,
        model: model ?? "",
        apiKey: apiKey?.trim() || null,
        prices: pricesOf(input, output, capability),
      }),
  });
}

export const unbind = ({ capability, title, serves }) =>
  confirm({
    title: `Remove the ${title.toLowerCase()} model?`,
    description: `Its key is deleted. ${serves} will use the server’s default model, or stop if there is none.`,
    fields: capability === "EMBEDDINGS" && notice("warn", null, EFFECTS.EMBEDDINGS),
    label: "Remove",
    action: () => mutate("providerUnbind", { capability }),
  });
