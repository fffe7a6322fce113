import type { Choice } from "../../../kernel/extension.ts";
import { formatTokens } from "../../../util/figures.ts";
import type { ModelInfo, Models } from "../../models.ts";
import type { CommandContext, SlashCommand } from "./command.ts";
import { type ChosenModel, MODEL_SOURCES, type ModelSource } from "./model-sources.ts";

export const model: SlashCommand = {
  name: "model",
  takes: "[provider/id]",
  summary: "Choose a model, or add a key",
  async run(context, argument) {
    const models = await (await import("../../models.ts")).openModels(context.options);
    const chosen: ChosenModel | undefined = argument ? { model: argument } : await pickModel(context, models);
    if (!chosen) return;
    const { addedKey, ...changes } = chosen;
    // An agent reads its keys, and learns to hide them from the model, only as it opens.
    if (addedKey)
      await context.switchSession({ resume: context.agent.turns().length > 0 ? context.agent.sessionId : undefined });
    await context.configure(changes);
    const { model } = context.agent.status();
    // A server is no use without its address. A vendor's --base-url was given for this run only.
    const isServer = (await models.providers()).some(({ name, needsKey }) => !needsKey && model.startsWith(`${name}/`));
    await models.remember({ model, baseUrl: isServer ? context.options.baseUrl : undefined });
    context.say(`Using ${model}, now and by default.`);
  },
};

async function pickModel(context: CommandContext, models: Models): Promise<ChosenModel | undefined> {
  const current = context.agent.status().model;
  const ready = (await models.providers())
    .filter(({ hasKey, needsKey }) => hasKey || !needsKey)
    .flatMap((provider) => provider.models)
    .filter(({ id }) => id !== current);
  const choices: Choice<string | ModelSource>[] = [
    { label: current, detail: "in use", value: current },
    ...ready.map((info) => ({ label: info.id, detail: factsOf(info), value: info.id })),
    ...MODEL_SOURCES,
  ];
  const other = (typed: string): Choice<string> | undefined =>
    /^\S+\/\S+$/.test(typed) ? { label: typed, detail: "as typed", value: typed } : undefined;
  const picked = await context.pick("Model", choices, { search: true, other });
  if (typeof picked === "function") return picked(context, models);
  return picked && picked !== current ? { model: picked } : undefined;
}

function factsOf({ contextWindow, price }: ModelInfo): string {
  const window = contextWindow && `${formatTokens(contextWindow)} context`;
  return [window, price && `$${price.input} in, $${price.output} out`].filter(Boolean).join(" · ");
}
