// What kind of error a server sent, and what the user can do about it.
import type { Answer } from "../host/http.ts";
import type { JsonObject } from "../kernel/message.ts";
import { ModelError, type ModelFault, messageOf } from "../util/errors.ts";
import { isObject, listOf, objectOf, parseJson, stringOf } from "../util/json.ts";
import { sentence } from "../util/words.ts";
import type { Connection } from "./connection.ts";
import { ReachError } from "./fetch.ts";

const MESSAGE_CHARS = 1000;
/** Anything shorter is a placeholder, and would match ordinary words. */
const SHORTEST_KEY = 4;

const OVERFLOW = new RegExp(
  [
    "input token count.*exceeds the maximum",
    "exceeded model token limit",
    "input token length too long",
    "prompt (is )?too long",
    "exceeds the (available )?context (window|size)",
    "maximum context length",
    "(greater|longer) than the (model's )?context length",
    "exceed context limit",
    "maximum prompt length",
    "input is too long",
    "range of input length",
    "reduce the length of the messages",
    "prompt exceeds max length",
    "context window exceeds limit",
  ].join("|"),
  "i",
);

const WINDOW_NAMED = [
  /tokens allowed \(?(\d+)/i,
  /token limit: (\d+)/i,
  /> (\d+) maximum/i,
  /maximum (?:context|prompt) length is (\d+)/i,
  /context size \((\d+)/i,
];

/** What the vendors' error bodies have in common. */
interface Refusal {
  status: number | undefined;
  message: string;
  /** Every machine-readable field, joined. */
  tags: string;
  details: readonly JsonObject[];
}

/** Types an error body, from a response or (with no `response`) from an event in a stream. */
export function classify(body: unknown, response?: Pick<Answer, "status" | "headers">): ModelError {
  const outer: unknown = Array.isArray(body) ? body[0] : body;
  const inner = isObject(outer) ? (outer.error ?? outer) : outer;
  const error = isObject(inner) ? inner : { message: stringOf(inner) };
  const refusal = refusalOf(error, response?.status);
  const kind = obeyRetryHeader(kindOf(refusal), response?.headers.get("x-should-retry"));
  const said = refusal.message.replace(/\s+/g, " ").trim().slice(0, MESSAGE_CHARS).toWellFormed();
  const message = `${said || "The server gave no reason."}${response ? ` (HTTP ${response.status})` : ""}`;
  if (kind !== "overflow")
    return new ModelError(kind, message, { retryAfterMs: waitOf(refusal, error, response?.headers) });
  const window = error.n_ctx ?? WINDOW_NAMED.map((pattern) => pattern.exec(refusal.message)?.[1]).find(Boolean);
  return new ModelError(kind, message, { contextWindow: Number(window) || undefined });
}

function refusalOf(error: JsonObject, status: number | undefined): Refusal {
  const details = (isObject(error.details) ? [error.details] : listOf(error.details)).map(objectOf);
  const quotaIds = details.flatMap(({ violations }) => listOf(violations).map((entry) => objectOf(entry).quotaId));
  const reasons = details.flatMap(({ reason, error_code }) => [reason, error_code]);
  // OpenRouter passes on the upstream error as text.
  const raw = stringOf(objectOf(error.metadata).raw);
  const upstream = stringOf(objectOf(objectOf(parseJson(raw)).error).message) || raw;
  const own = stringOf(error.message ?? error.detail) || (error.message === "" ? "" : JSON.stringify(error));
  const code = Number(error.code);
  return {
    status: status ?? (code >= 400 && code < 600 ? code : undefined),
    message: upstream ? `${own}: ${upstream}` : own,
    tags: [error.type, error.code, error.status, ...reasons, ...quotaIds].map(stringOf).join(" "),
    details,
  };
}

/** Fields come first: Gemini's per-minute limit and OpenAI's empty balance are both a 429 with the same words. */
function kindOf({ status, message, tags }: Refusal): ModelFault {
  // 1308 is Z.AI's code for a plan that is used up.
  if (
    status === 402 ||
    /insufficient_quota|current_quota|credit_balance|(spend|usage)_limit|PerDay|\b1308\b/.test(tags)
  ) {
    return "quota";
  }
  if (/overloaded|subscription_sharing_\w+_unavailable/.test(tags)) return "transient";
  if (status === 429 || /rate_limit|slow_down|RESOURCE_EXHAUSTED/.test(tags)) {
    return /\blimit: 0\b(?!\.\d)|\bTPD\b/.test(message) ? "quota" : "rate_limit";
  }
  if (status === 413 || /context_length_exceeded|exceed_context_size|request_too_large/.test(tags)) return "overflow";
  if (OVERFLOW.test(message)) return "overflow";
  if (/credit balance is too low|API usage limits/i.test(message)) return "quota";
  if (status === 403 && /moderation|flagged/i.test(message)) return "invalid";
  if (status === 401 || status === 403 || /API_KEY_INVALID|authentication|invalid_api_key/.test(tags)) return "auth";
  if (/model_not_found/.test(tags) || (status === 404 && /\bmodels?\b/i.test(message))) return "unknown_model";
  if (/not a valid model|model not exist|invalid model\b/i.test(message)) return "unknown_model";
  if (/--jinja/.test(message)) return "invalid";
  if (status === undefined) return /invalid|content_filter|policy/i.test(tags) ? "invalid" : "transient";
  return status >= 500 || status === 408 || status === 409 ? "transient" : "invalid";
}

function obeyRetryHeader(kind: ModelFault, shouldRetry: string | null | undefined): ModelFault {
  if (shouldRetry === "true" && kind === "invalid") return "transient";
  if (shouldRetry === "false" && kind === "transient") return "invalid";
  if (shouldRetry === "false" && kind === "rate_limit") return "quota";
  return kind;
}

function waitOf(
  { message, details }: Refusal,
  error: JsonObject,
  headers: Answer["headers"] | undefined,
): number | undefined {
  const after = headers?.get("retry-after") || undefined;
  const said = /(?:retry|try again) (?:in|after) ([\d.]+) ?(ms|s)/i.exec(message);
  const hints = [
    Number(error.resets_at ?? undefined) * 1000 - Date.now(),
    Number(error.resets_in_seconds ?? undefined) * 1000,
    Number(headers?.get("retry-after-ms") || undefined),
    Number(after) * 1000,
    Date.parse(after ?? "") - Date.now(),
    ...details.map(({ retryDelay }) => Number.parseFloat(stringOf(retryDelay)) * 1000),
    Number(said?.[1]) * (said?.[2] === "ms" ? 1 : 1000),
  ];
  const wait = hints.find(Number.isFinite);
  return wait === undefined ? undefined : Math.max(0, Math.round(wait));
}

export function withoutKeys(text: string, keys: readonly string[]): string {
  return keys
    .filter((key) => key.length >= SHORTEST_KEY)
    .sort((a, b) => b.length - a.length)
    .reduce((masked, key) => masked.replaceAll(key, "[key]"), text);
}

/** The error as a person should see it: with what to do, and with no key. */
export function explained(error: unknown, connection: Connection, model: string, keys: readonly string[]): ModelError {
  const fault = error instanceof ModelError ? error : new ModelError("invalid", messageOf(error));
  const said = withoutKeys(fault.message, keys).trimEnd();
  const remedy = fault instanceof ReachError ? undefined : remedyFor(fault, connection, model);
  return new ModelError(fault.kind, remedy ? `${sentence(said)} ${remedy}` : said, fault.details);
}

function remedyFor({ kind, details }: ModelError, connection: Connection, model: string): string | undefined {
  if (kind === "auth") return keyRemedy(connection);
  if (kind === "unknown_model") return modelRemedy(connection, model);
  if (kind === "invalid") return pathRemedy(connection);
  if (kind !== "quota") return undefined;
  if (connection.provider.plan) return planRemedy(connection, details.retryAfterMs);
  return `Add credit to your ${connection.provider.name} account or wait for its quota to renew, or choose another provider with --model.`;
}

function planRemedy({ provider: { name, label } }: Connection, waitMs: number | undefined): string {
  const time =
    waitMs && new Date(Date.now() + waitMs).toLocaleString("en", { dateStyle: "medium", timeStyle: "short" });
  const page = name === "chatgpt" ? "https://chatgpt.com/settings/usage" : "your account's page";
  const when = time ? `It resets on ${time}.` : `See ${page} for when it resets.`;
  return `Your ${label} allowance is used up. ${when} Until then, choose another provider with --model.`;
}

function keyRemedy({ provider, key, baseUrl }: Connection): string {
  const { name, keyVariables, keyPage, twinUrl, loginUrl } = provider;
  const [variable] = keyVariables;
  if (loginUrl && !variable) return `Sign in again with zencode login ${name}.`;
  if (!key)
    return `No key was sent. ${variable ? `Set ${variable}.` : `Name its variable in providers.${name}.apiKeyEnv.`}`;
  const host = twinUrl
    ? ` A ${name} key works at only one of its .cn and .ai hosts, so check any base URL that you set.`
    : "";
  const replace = keyPage ? `, or get a new one at ${keyPage}` : ` against ${baseUrl}`;
  return `${host} Check the key ${key.renew ? "from" : "in"} ${key.source}${replace}`.trimStart();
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
