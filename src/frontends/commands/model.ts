// `/model`, and the first run, which offers the same ways to get a model.

import type { Choice } from "../../kernel/extension.ts";
import type { Provider } from "../../models/providers.ts";
import { type LocalServer, NoKeyError, NoModelError } from "../../models/resolve.ts";
import { ConfigError, messageOf } from "../../util/errors.ts";
import { formatBytes, formatTokens } from "../../util/figures.ts";
import { type ModelInfo, type Models, openModels } from "../models.ts";
import type { FrontEnd } from "./ui.ts";

type Chosen = { model: string; baseUrl?: string; addedKey?: boolean };
type Context = FrontEnd & { models: Models; signal: AbortSignal };
/** A way to get a model. It resolves to undefined if the user backs out. It may run before any agent is open. */
type Source = (context: Context) => Promise<Chosen | undefined>;

const SOURCES: readonly Choice<Source>[] = [
  { label: "Paste an API key", detail: "Gemini, Kimi, Claude, OpenAI and more", value: fromKey },
  { label: "Find a local server", detail: "Ollama, llama.cpp, vLLM, LM Studio", value: fromLocalServer },
  { label: "Enter a server's address", detail: "any Chat Completions server", value: fromAddress },
  { label: "Run a model on this machine", detail: "no key; downloads it first", value: fromEmbedded },
];

export async function switchModel(front: FrontEnd, id: string, signal: AbortSignal): Promise<void> {
  const { handle, ui } = front;
  const models = await openModels(handle.options);
  const chosen: Chosen | undefined = id ? { model: id } : await pickModel({ ...front, models, signal });
  if (!chosen) return;
  const { addedKey, ...changes } = chosen;
  // An agent reads its keys, and learns to hide them from the model, only as it opens.
  if (addedKey) await handle.switchTo({ resume: handle.resumableId() });
  await handle.configure(changes);
  const { model } = handle.agent.status();
  // A server is no use without its address. A vendor's --base-url was given for this run only.
  await models.remember({ model, baseUrl: models.isOnServer(model) ? handle.options.baseUrl : undefined });
  ui.say(`Using ${model}, now and by default.`);
}

/** Opens the agent after `failure`, if all that it lacked was a model. Otherwise, or on backing out, throws that. */
export async function firstRun(front: FrontEnd, failure: unknown, signal: AbortSignal): Promise<void> {
  if (!(failure instanceof NoModelError)) throw failure;
  const { handle, ui } = front;
  const models = await openModels(handle.options);
  // With no model named, the chooser says all that the error would.
  if (failure instanceof NoKeyError) ui.say(failure.message, "warning");
  while (!handle.isOpen) {
    const source = await ui.pick("ZenCode needs a model. How do you want to start?", SOURCES);
    if (!source) throw failure;
    const chosen = await source({ ...front, models, signal }).catch((error) => {
      throw signal.aborted ? failure : error;
    });
    if (!chosen) continue;
    await models.remember(chosen);
    handle.options = { ...handle.options, model: chosen.model, baseUrl: chosen.baseUrl };
    await handle.open().catch((error) => {
      if (!(error instanceof ConfigError)) throw error;
      ui.say(error.message, "warning");
    });
  }
  ui.say(`Using ${handle.agent.status().model}, now and by default. /model changes it.`);
}

async function pickModel(context: Context): Promise<Chosen | undefined> {
  const { handle, ui, models } = context;
  const current = handle.agent.status().model;
  const others = (await models.ready()).filter(({ id }) => id !== current);
  const choices: Choice<string | Source>[] = [
    { label: current, detail: "in use", value: current },
    ...others.map((info) => ({ label: info.id, detail: factsOf(info), value: info.id })),
    ...(ui.ask ? SOURCES : []),
  ];
  const other = (typed: string): Choice<string> | undefined =>
    /^\S+\/\S+$/.test(typed) ? { label: typed, detail: "as typed", value: typed } : undefined;
  const picked = await ui.pick("Model", choices, { search: true, other });
  if (typeof picked === "function") return picked(context);
  return picked && picked !== current ? { model: picked } : undefined;
}

function factsOf({ contextWindow, price }: ModelInfo): string {
  const window = contextWindow && `${formatTokens(contextWindow)} context`;
  return [window, price && `$${price.input} in, $${price.output} out`].filter(Boolean).join(" · ");
}

async function fromKey(context: Context): Promise<Chosen | undefined> {
  const { ui, models } = context;
  const vendors = models.providers.filter(({ kind }) => kind === "vendor");
  const choices = vendors.map((value) => ({ label: value.label, detail: value.keyPage, value }));
  const provider = await ui.pick("Whose key?", choices);
  const key = provider && (await workingKey(context, provider));
  if (!provider || !key) return undefined;
  const { path, overriddenBy } = await models.storeKey(provider.name, key);
  ui.say(`The key is stored in ${path}, which only you can read.`);
  if (overriddenBy) ui.say(`The key from ${overriddenBy} comes first, so that one is used.`, "warning");
  return { model: [provider.name, provider.defaultModel].filter(Boolean).join("/"), addedKey: true };
}

async function workingKey({ ui, models, signal }: Context, provider: Provider): Promise<string | undefined> {
  while (true) {
    const pasted = await ui.ask?.(`Paste your ${provider.label} key`, { secret: true });
    if (pasted === undefined) return undefined;
    const { status, message } = await models.checkKey(provider.name, pasted, signal);
    ui.say(message, status === "accepted" ? "info" : "warning");
    if (status === "accepted") return pasted;
    if (status === "refused") continue;
    const keep = await ui.pick("Keep the key without checking it?", [
      { label: "No, try again", value: false },
      { label: "Yes", value: true },
    ]);
    if (keep) return pasted;
  }
}

async function fromEmbedded({ handle, ui }: Context): Promise<Chosen | undefined> {
  const { embeddedOffer } = await import("../../models/embedded/provide.ts");
  const { name, weightsBytes, runtimeBytes, unavailable } = embeddedOffer(handle.options);
  if (unavailable) {
    ui.say(unavailable, "warning");
    return undefined;
  }
  const downloads = [
    weightsBytes > 0 && `${name} (about ${formatBytes(weightsBytes)})`,
    runtimeBytes > 0 && `the runtime (about ${formatBytes(runtimeBytes)})`,
  ].filter(Boolean);
  if (downloads.length === 0) return { model: "local" };
  return ui.pick(`Your first message will download ${downloads.join(" and ")}. Go ahead?`, [
    { label: "Yes", value: { model: "local" } },
    { label: "No", value: undefined },
  ]);
}

async function fromLocalServer(context: Context): Promise<Chosen | undefined> {
  return pickServed(context, await context.models.localServers(), "No server with a model answers on the usual ports.");
}

async function fromAddress(context: Context): Promise<Chosen | undefined> {
  const typed = await context.ui.ask?.("The server's address, such as http://localhost:8080/v1");
  if (!typed) return undefined;
  const address = typed.includes("://") ? typed : `http://${typed}`;
  try {
    // People often give only the host and port.
    const servers = await context.models.localServers(
      new URL(address).pathname === "/" ? [new URL("/v1", address).href, address] : [address],
    );
    return await pickServed(context, servers.slice(0, 1), `${address} gave no list of models.`);
  } catch (error) {
    context.ui.say(messageOf(error), "warning");
    return undefined;
  }
}

async function pickServed({ ui }: Context, servers: LocalServer[], ifNone: string): Promise<Chosen | undefined> {
  const choices = servers.flatMap(({ label, baseUrl, models }) =>
    models.map((model) => ({ label: model.slice(model.indexOf("/") + 1), detail: label, value: { model, baseUrl } })),
  );
  if (choices.length === 0) ui.say(ifNone, "warning");
  return choices.length > 1 ? ui.pick("Which model?", choices, { search: true }) : choices[0]?.value;
}
