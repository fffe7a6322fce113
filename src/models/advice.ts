import { ModelError, type ModelFault, messageOf } from "../util/errors.ts";
import { sentence } from "../util/words.ts";
import type { Connection } from "./connection.ts";
import { ReachError } from "./fetch.ts";

/** Anything shorter is a placeholder, and would match ordinary words. */
const SHORTEST_KEY = 4;

export function withoutKeys(text: string, keys: readonly string[]): string {
  return keys
    .filter((key) => key.length >= SHORTEST_KEY)
    .sort((a, b) => b.length - a.length)
    .reduce((masked, key) => masked.replaceAll(key, "[key]"), text);
}

/** The error as a person should see it: with what to do, with no key, and without its causes, which may hold one. */
export function explained(error: unknown, connection: Connection, model: string, keys: readonly string[]): ModelError {
  const fault = error instanceof ModelError ? error : new ModelError("invalid", messageOf(error));
  const said = withoutKeys(fault.message, keys).trimEnd();
  const remedy = fault instanceof ReachError ? undefined : remedyFor(fault.kind, connection, model);
  const message = remedy ? `${sentence(said)} ${remedy}` : said;
  return new ModelError(fault.kind, message, { ...fault.details, cause: undefined });
}

function remedyFor(kind: ModelFault, connection: Connection, model: string): string | undefined {
  if (kind === "auth") return keyRemedy(connection);
  if (kind === "unknown_model") return modelRemedy(connection, model);
  if (kind === "invalid") return pathRemedy(connection);
  if (kind !== "quota") return undefined;
  return `Add credit to your ${connection.provider.name} account or wait for its quota to renew, or choose another provider with --model.`;
}

function keyRemedy({ provider, key, baseUrl }: Connection): string {
  const { name, keyVariables, keyPage, twinUrl } = provider;
  const [variable] = keyVariables;
  if (!key)
    return `No key was sent. ${variable ? `Set ${variable}.` : `Name its variable in providers.${name}.apiKeyEnv.`}`;
  const host = twinUrl
    ? ` A ${name} key works at only one of its .cn and .ai hosts, so check any base URL that you set.`
    : "";
  const replace = keyPage ? `, or get a new one at ${keyPage}` : ` against ${baseUrl}`;
  return `${host} Check the key in ${key.source}${replace}`.trimStart();
}

function modelRemedy(connection: Connection, model: string): string {
  const { provider, baseUrl } = connection;
  const { name, kind, defaultModel } = provider;
  if (name === "ollama") return `Run "ollama pull ${model}", or choose one that "ollama list" shows.`;
  if (kind === "server")
    return pathRemedy(connection) ?? `Check the id "${model}" against the list at ${baseUrl}/models`;
  if (model === defaultModel)
    return `Check the base URL, or choose another model: "zencode models ${name}" lists them.`;
  return `${model} may be retired or misspelt. Use --model ${name}/${defaultModel}, or another from "zencode models ${name}".`;
}

function pathRemedy({ provider, baseUrl }: Connection): string | undefined {
  const lacksPath = provider.kind === "server" && provider.protocol === "chat" && new URL(baseUrl).pathname === "/";
  return lacksPath ? `Most servers' base URL ends in /v1: try ${baseUrl}/v1` : undefined;
}
