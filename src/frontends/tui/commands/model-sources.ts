import type { Choice } from "../../../kernel/extension.ts";
import { messageOf } from "../../../util/errors.ts";
import { formatBytes } from "../../../util/figures.ts";
import type { LocalServer, Models, ProviderInfo } from "../../models.ts";
import type { CommandContext } from "./command.ts";

export type ChosenModel = { model: string; baseUrl?: string; addedKey?: boolean };

/** A way to get a model. It resolves to undefined if the user backs out. It may run before any agent is open. */
export type ModelSource = (context: CommandContext, models: Models) => Promise<ChosenModel | undefined>;

/** What the first run offers, and /model after the models that are ready. */
export const MODEL_SOURCES: readonly Choice<ModelSource>[] = [
  { label: "Paste an API key", detail: "Gemini, Kimi, Claude, OpenAI and more", value: fromKey },
  { label: "Find a local server", detail: "Ollama, llama.cpp, vLLM, LM Studio", value: fromLocalServer },
  { label: "Enter a server's address", detail: "any Chat Completions server", value: fromAddress },
  { label: "Run a model on this machine", detail: "no key; downloads it first", value: fromEmbedded },
];

async function fromKey(context: CommandContext, models: Models): Promise<ChosenModel | undefined> {
  const vendors = (await models.providers()).filter(({ needsKey }) => needsKey);
  const choices = vendors.map((value) => ({ label: value.label, detail: value.keyPage, value }));
  const provider = await context.pick("Whose key?", choices);
  const key = provider && (await workingKey(context, models, provider));
  if (!provider || !key) return undefined;
  const { path, overriddenBy } = await models.storeKey(provider.name, key);
  context.say(`The key is stored in ${path}, which only you can read.`);
  if (overriddenBy) context.say(`The key from ${overriddenBy} comes first, so that one is used.`, "warning");
  return { model: provider.defaultModel ?? provider.name, addedKey: true };
}

async function workingKey(
  context: CommandContext,
  models: Models,
  provider: ProviderInfo,
): Promise<string | undefined> {
  while (true) {
    const pasted = await context.ask(`Paste your ${provider.label} key`, { secret: true });
    if (pasted === undefined) return undefined;
    const { status, message } = await models.checkKey(provider.name, pasted, context.signal);
    context.say(message, status === "accepted" ? "info" : "warning");
    if (status === "accepted") return pasted;
    if (status === "refused") continue;
    const keep = await context.pick("Keep the key without checking it?", [
      { label: "No, try again", value: false },
      { label: "Yes", value: true },
    ]);
    if (keep) return pasted;
  }
}

async function fromEmbedded({ options, say, pick }: CommandContext): Promise<ChosenModel | undefined> {
  const { name, weightsBytes, runtimeBytes, unavailable } = (
    await import("../../../models/embedded/offer.ts")
  ).embeddedOffer(options);
  if (unavailable) {
    say(unavailable, "warning");
    return undefined;
  }
  const downloads = [
    weightsBytes > 0 && `${name} (about ${formatBytes(weightsBytes)})`,
    runtimeBytes > 0 && `the runtime (about ${formatBytes(runtimeBytes)})`,
  ].filter(Boolean);
  if (downloads.length === 0) return { model: "local" };
  const agreed = await pick(`Your first message will download ${downloads.join(" and ")}. Go ahead?`, [
    { label: "Yes", value: true },
    { label: "No", value: false },
  ]);
  return agreed ? { model: "local" } : undefined;
}

async function fromLocalServer(context: CommandContext, models: Models): Promise<ChosenModel | undefined> {
  return pickServed(context, await models.localServers(), "No server with a model answers on the usual ports.");
}

async function fromAddress(context: CommandContext, models: Models): Promise<ChosenModel | undefined> {
  const typed = await context.ask("The server's address, such as http://localhost:8080/v1");
  if (!typed) return undefined;
  const address = typed.includes("://") ? typed : `http://${typed}`;
  try {
    // People often give only the host and port.
    const servers = await models.localServers(
      new URL(address).pathname === "/" ? [new URL("/v1", address).href, address] : [address],
    );
    return await pickServed(context, servers.slice(0, 1), `${address} gave no list of models.`);
  } catch (error) {
    context.say(messageOf(error), "warning");
    return undefined;
  }
}

async function pickServed(
  { pick, say }: CommandContext,
  servers: readonly LocalServer[],
  ifNone: string,
): Promise<ChosenModel | undefined> {
  const choices = servers.flatMap(({ label, baseUrl, models }) =>
    models.map((model) => ({ label: model.slice(model.indexOf("/") + 1), detail: label, value: { model, baseUrl } })),
  );
  if (choices.length === 0) say(ifNone, "warning");
  return choices.length > 1 ? pick("Which model?", choices, { search: true }) : choices[0]?.value;
}
