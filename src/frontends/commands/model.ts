// `/model`, `/thinking`, and the first run, which offers the same ways to get a model.

import type { Choice } from "../../kernel/extension.ts";
import { providerOf, THINKING_LEVELS } from "../../kernel/model.ts";
import { nearestEffort } from "../../models/catalogue.ts";
import { checkedUrl } from "../../models/connection.ts";
import type { LocalServer } from "../../models/local-servers.ts";
import { type Provider, providerNamed } from "../../models/providers.ts";
import { NoKeyError, NoModelError } from "../../models/resolve.ts";
import { ConfigError, messageOf } from "../../util/errors.ts";
import { formatBytes, formatTokens } from "../../util/figures.ts";
import { oneOf } from "../../util/flags.ts";
import { holdsWords } from "../../util/words.ts";
import { type ModelInfo, type Models, openModels, type Stored } from "../models.ts";
import type { FrontEnd } from "./ui.ts";

type Chosen = { model: string; baseUrl?: string; addedKey?: boolean };
type Context = FrontEnd & { models: Models; signal: AbortSignal };
/** A way to get a model. It resolves to undefined if the user backs out. It may run before any agent is open. */
type Source = (context: Context) => Promise<Chosen | undefined>;

const SOURCES: readonly Choice<Source>[] = [
  { label: "Paste an API key", detail: "Gemini, Kimi, Claude, OpenAI and 30 more", value: fromKey },
  { label: "Sign in with ChatGPT", detail: "uses your plan", value: fromAccount("chatgpt") },
  { label: "Sign in with OpenRouter", detail: "hundreds of models, paid by use", value: fromAccount("openrouter") },
  { label: "Find a local server", detail: "Ollama, llama.cpp, vLLM, LM Studio", value: fromLocalServer },
  { label: "Enter a server's address", detail: "any Chat Completions server", value: fromAddress },
  { label: "Run a model on this machine", detail: "no key; downloads it first", value: fromEmbedded },
];

export async function switchModel(front: FrontEnd, id: string, signal: AbortSignal): Promise<void> {
  const { handle, ui } = front;
  const models = await openModels(handle.options);
  const context = { ...front, models, signal };
  const chosen = await (id ? findModel(context, id) : pickModel(context));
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

export async function switchThinking({ handle, ui }: FrontEnd, typed: string): Promise<void> {
  const models = await openModels(handle.options);
  const { model } = handle.agent.status();
  const efforts = (await models.ready()).find(({ id }) => id === model)?.reasoning?.efforts;
  if (efforts?.length === 0) return ui.say(`${model} does not think, so it has no level to set.`);
  const choices = THINKING_LEVELS.map((value) => {
    const nearest = (efforts && nearestEffort(value, efforts)) ?? value;
    return { label: value, detail: nearest === value ? undefined : `on this model, ${nearest}`, value };
  });
  const selected = handle.options.thinking ?? models.project.settings.thinking;
  const thinking = typed
    ? oneOf("The level", typed, THINKING_LEVELS)
    : await ui.pick("Thinking", choices, { selected });
  if (!thinking) return;
  await handle.configure({ thinking });
  const detail = choices.find(({ value }) => value === thinking)?.detail;
  ui.say(`Thinking: ${thinking}${detail ? ` (${detail})` : ""}.`);
}

/** Opens the agent after `failure`, if all that it lacked was a model. Otherwise, or on backing out, throws that. */
export async function firstRun(front: FrontEnd, failure: unknown, signal: AbortSignal): Promise<void> {
  if (!(failure instanceof NoModelError)) throw failure;
  const { handle, ui } = front;
  const models = await openModels(handle.options);
  // With no model named, the chooser says all that the error would.
  if (failure instanceof NoKeyError) ui.say(failure.message, "warning");
  function other(model: string): Choice<Source> | undefined {
    const provider = models.providers.find(({ name, ownIds }) => name === providerOf(model) || ownIds?.test(model));
    if (!provider || /\s/.test(model)) return undefined;
    const lacksKey = provider.kind === "vendor" && !models.keys.find(provider);
    const value: Source = async (context) => (!lacksKey || (await addKey(context, provider)) ? { model } : undefined);
    return { label: model, detail: "as typed", value };
  }
  while (!handle.isOpen) {
    const source = await ui.pick("ZenCode needs a model. How do you want to start?", SOURCES, { search: true, other });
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

/** Of versions of one model, such as those that `sonnet` finds, it takes the newest. Otherwise the user chooses. */
async function findModel({ handle, ui, models }: Context, typed: string): Promise<Chosen | undefined> {
  const [prefix = "", ...rest] = typed.toLowerCase().split("/");
  const isProvider = prefix === "local" || models.providers.some(({ name }) => name.toLowerCase() === prefix);
  if (isProvider || rest.length > 0) return { model: typed };
  const all = (await models.ready()).filter(({ id }) => holdsWords(id, typed));
  if (all.length === 0 && !models.providers.some(({ ownIds }) => ownIds?.test(typed)))
    throw new ConfigError(`No model that you have a key for matches "${typed}". /model lists them, and adds a key.`);
  const narrowed = (among: ModelInfo[], test: (id: string) => boolean): ModelInfo[] =>
    among.some(({ id }) => test(id)) ? among.filter(({ id }) => test(id)) : among;
  const current = providerOf(handle.agent.status().model);
  const exact = narrowed(all, (id) => id.toLowerCase().endsWith(`/${prefix}`));
  const own = narrowed(exact, (id) => id.startsWith(`${current}/`));
  const ending = narrowed(own, (id) => id.toLowerCase().endsWith(prefix));
  const found = narrowed(ending, (id) => !id.endsWith("-latest"));
  found.sort((a, b) => b.id.localeCompare(a.id, "en", { numeric: true }));
  const isOneKind = new Set(found.map(({ id }) => id.replace(/[\d.-]/g, ""))).size <= 1;
  const newest = models.providers.find(({ name }) => name === providerOf(found[0]?.id));
  if (isOneKind && (!newest?.onlyIfNamed || newest.name === current)) return { model: found[0]?.id ?? typed };
  const choices = found.map((info) => ({ label: info.id, detail: factsOf(info), value: { model: info.id } }));
  return ui.pick("Which model?", choices, { search: true });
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
  const vendors = context.models.providers.filter(({ kind, keyVariables }) => kind === "vendor" && keyVariables[0]);
  const choices = vendors.map((value) => ({ label: value.label, detail: value.keyPage, value }));
  const provider = await context.ui.pick("Whose key?", choices, { search: true });
  return provider && addKey(context, provider, false);
}

function fromAccount(name: string): Source {
  return (context) => addKey(context, providerNamed(name, context.models.providers));
}

async function addKey(
  context: Context,
  provider: Provider,
  signsIn = Boolean(provider.loginUrl),
): Promise<Chosen | undefined> {
  const { ui, models } = context;
  const key = signsIn ? undefined : await workingKey(context, provider);
  const stored = signsIn ? await signIn(context, provider) : key && (await models.storeKey(provider.name, key));
  if (!stored) return undefined;
  ui.say(`The ${signsIn ? "sign-in" : "key"} is stored in ${stored.path}, which only you can read.`);
  if (stored.overriddenBy) ui.say(`The key from ${stored.overriddenBy} comes first, so that one is used.`, "warning");
  return { model: [provider.name, provider.defaultModel].filter(Boolean).join("/"), addedKey: true };
}

async function signIn({ ui, models, signal }: Context, { name, label }: Provider): Promise<Stored | undefined> {
  function visit(url: string): void {
    ui.say(
      `Sign in to ${label} in your browser. If none opens, use this address, or run zencode login ${name}:\n${url}`,
    );
    models.showInBrowser(url);
  }
  async function paste(withdrawn: AbortSignal): Promise<string> {
    const question = "Waiting for the browser. If it is on another machine, paste the address that it ends at";
    const address = await ui.ask?.(question, { secret: true, signal: withdrawn });
    if (address === undefined) throw new Error("You did not sign in.");
    return address || paste(withdrawn);
  }
  return models.signIn(name, { visit, paste, signal }).catch((error: unknown) => {
    signal.throwIfAborted();
    ui.say(messageOf(error), "warning");
    return undefined;
  });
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
  const { name, weightsBytes, runtimeBytes } = embeddedOffer(handle.options);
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
    const chosen = await pickServed(context, servers.slice(0, 1), `${address} gave no list of models.`);
    if (servers[0]?.models.length) return chosen;
    const id = await context.ui.ask?.("The model's id, if that address is right");
    return id ? { model: `openai-compatible/${id}`, baseUrl: checkedUrl(address, "That") } : undefined;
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
