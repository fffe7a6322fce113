import { messageOf } from "../util/errors.ts";
import type { Connection } from "./connection.ts";
import { withoutKeys } from "./errors.ts";
import type { Provider } from "./providers.ts";

const KEY_CHECK_MS = 25_000;

/** `unreachable` says nothing about the key: the provider could not be asked, or gave no clear answer. */
export interface KeyCheck {
  status: "accepted" | "refused" | "unreachable";
  message: string;
}

/** Tries the key on a request that costs nothing. */
export async function checkKey(connection: Connection, signal?: AbortSignal): Promise<KeyCheck> {
  const { provider, baseUrl, key, headers, fetch } = connection;
  const limit = AbortSignal.timeout(KEY_CHECK_MS);
  const either = signal ? AbortSignal.any([signal, limit]) : limit;
  async function ask(sent: Connection["headers"]): Promise<{ ok: boolean; status: number; body: string }> {
    const response = await fetch(baseUrl + freePage(provider), { headers: sent, signal: either });
    return { ok: response.ok, status: response.status, body: await response.text() };
  }
  try {
    const { ok, status, body } = await ask(headers);
    if (ok && provider.later && (await ask({ "user-agent": "zencode" })).ok) {
      const message = `${provider.label} lists its models for anyone, so the key could not be checked.`;
      return { status: "unreachable", message };
    }
    // An empty balance or a rate limit belongs to an account, so the key was recognised.
    if (ok || status === 402 || status === 429)
      return { status: "accepted", message: `${provider.label} accepted the key.` };
    // Google answers 400 or 403. So do vendors that refuse a whole region, whatever the key.
    if (status === 401 || ((status === 400 || status === 403) && /api.?key/i.test(body))) {
      const where = provider.keyPage ? ` Copy it again from ${provider.keyPage}` : "";
      return { status: "refused", message: `${provider.label} refused the key.${where}` };
    }
    return { status: "unreachable", message: `${baseUrl} answered HTTP ${status}, so the key could not be checked.` };
  } catch (error) {
    signal?.throwIfAborted();
    const message = limit.aborted ? `${baseUrl} did not answer.` : messageOf(error);
    return { status: "unreachable", message: withoutKeys(message, key ? [key.value] : []) };
  }
}

function freePage({ name, protocol }: Provider): string {
  if (name === "openrouter") return "/key"; // its list of models is public
  if (protocol === "gemini") return "/v1beta/models?pageSize=1";
  return protocol === "anthropic" ? "/v1/models?limit=1" : "/models";
}
