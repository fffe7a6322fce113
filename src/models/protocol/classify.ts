import type { JsonObject } from "../../kernel/message.ts";
import { ModelError, type ModelFault } from "../../util/errors.ts";
import { isObject, listOf, objectOf, parseJson, stringOf } from "../../util/json.ts";

const MESSAGE_CHARS = 1000;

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
export function classify(body: unknown, response?: Pick<Response, "status" | "headers">): ModelError {
  const outer: unknown = Array.isArray(body) ? body[0] : body;
  const inner = isObject(outer) ? (outer.error ?? outer) : outer;
  const error = isObject(inner) ? inner : { message: stringOf(inner) };
  const refusal = refusalOf(error, response?.status);
  const kind = obeyRetryHeader(kindOf(refusal), response?.headers.get("x-should-retry"));
  const said = refusal.message.replace(/\s+/g, " ").trim().slice(0, MESSAGE_CHARS).toWellFormed();
  const message = `${said || "The server gave no reason."}${response ? ` (HTTP ${response.status})` : ""}`;
  if (kind === "overflow") return new ModelError(kind, message, { contextWindow: windowOf(error, refusal.message) });
  return new ModelError(kind, message, { retryAfterMs: waitOf(refusal, response?.headers) });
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
  if (status === 402 || /insufficient_quota|current_quota|credit_balance|(spend|usage)_limit|PerDay/.test(tags)) {
    return "quota";
  }
  if (/overloaded/.test(tags)) return "transient";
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

function windowOf(error: JsonObject, message: string): number | undefined {
  const named = error.n_ctx ?? WINDOW_NAMED.map((pattern) => pattern.exec(message)?.[1]).find(Boolean);
  return Number(named) || undefined;
}

function waitOf({ message, details }: Refusal, headers: Headers | undefined): number | undefined {
  const after = headers?.get("retry-after") || undefined;
  const said = /(?:retry|try again) (?:in|after) ([\d.]+) ?(ms|s)/i.exec(message);
  const hints = [
    Number(headers?.get("retry-after-ms") || undefined),
    Number(after) * 1000,
    Date.parse(after ?? "") - Date.now(),
    ...details.map(({ retryDelay }) => Number.parseFloat(stringOf(retryDelay)) * 1000),
    Number(said?.[1]) * (said?.[2] === "ms" ? 1 : 1000),
  ];
  const wait = hints.find(Number.isFinite);
  return wait === undefined ? undefined : Math.max(0, Math.round(wait));
}
