// Signing in through a browser, with the vendors that let any client do so.
import { randomUUID } from "node:crypto";
import * as oauth from "oauth4webapi";
import { isLoopback } from "../host/http.ts";
import type { Paths } from "../host/paths.ts";
import { codeIn, type Redirect, withRedirect } from "../host/redirect.ts";
import { codeOf } from "../util/errors.ts";
import { objectOf, parseJson, stringOf } from "../util/json.ts";
import { PLAN_SCOPE, RESOURCE, requestTokens, updateLogin } from "./chatgpt.ts";
import { checkedUrl } from "./connection.ts";
import { classify } from "./errors.ts";
import { openFetch } from "./fetch.ts";
import { storeKey } from "./keys.ts";
import type { Provider } from "./providers.ts";

/** OpenAI redirects to no other. */
const CHATGPT_PORT = 1455;
const EXCHANGE_MS = 30_000;

export interface Visitor {
  /** Has the user open this address. */
  visit(url: string): void;
  /** Where the browser ended up, from a user whose browser is on another machine. `signal` withdraws the question. */
  paste?(signal: AbortSignal): Promise<string>;
  signal: AbortSignal;
}

/** What was stored before stays until this has worked. */
export async function signIn({ name, loginUrl = "" }: Provider, paths: Paths, visitor: Visitor): Promise<void> {
  const server = checkedUrl(paths.env.ZENCODE_LOGIN_URL || loginUrl, "ZENCODE_LOGIN_URL");
  const verifier = oauth.generateRandomCodeVerifier();
  const pkce = { code_challenge: await oauth.calculatePKCECodeChallenge(verifier), code_challenge_method: "S256" };
  const authorize: Authorize = (redirect, path, query) => {
    visitor.visit(`${server}${path}?${new URLSearchParams({ ...query, ...pkce })}`);
    return answerTo(redirect, query.state ?? null, visitor);
  };
  await (name === "chatgpt" ? toChatGpt : toOpenRouter)({ paths, server, verifier, authorize });
}

type Authorize = (redirect: Redirect, path: string, query: Record<string, string>) => Promise<URLSearchParams>;
type Flow = { paths: Paths; server: string; verifier: string; authorize: Authorize };

async function toChatGpt({ paths, server, verifier, authorize }: Flow): Promise<void> {
  const { installation } = await updateLogin(paths, async ({ tokens }) => tokens);
  // A test's own server takes any port.
  await withRedirect(isLoopback(server) ? 0 : CHATGPT_PORT, "/auth/callback", async (redirect) => {
    const answer = await authorize(redirect, "/api/accounts/authorize", {
      client_id: "dynamic_agent_client",
      agent_name_hint: "ZenCode",
      ext_agent_host_id: `urn:uuid:${installation}`,
      response_type: "code",
      redirect_uri: redirect.url,
      resource: RESOURCE,
      scope: `openid profile email offline_access resource.invoke ${PLAN_SCOPE}`,
      state: oauth.generateRandomState(),
      nonce: oauth.generateRandomNonce(),
    });
    const grant = { code: codeIn(answer), code_verifier: verifier, redirect_uri: redirect.url };
    const clientId = answer.get("client_id");
    if (!clientId) throw new Error("ChatGPT's answer has no client_id, so the login cannot be finished.");
    await updateLogin(paths, () => requestTokens(paths, { server, clientId }, "authorization_code", grant));
  }).catch((error: unknown) => {
    if (codeOf(error) !== "EADDRINUSE") throw error;
    throw new Error(
      `Port ${CHATGPT_PORT} is in use, perhaps by another login to ChatGPT. End that one, and try again.`,
    );
  });
}

/** OpenRouter returns no `state`, so a path that nobody can guess does that job. It gives a key that lasts. */
async function toOpenRouter({ paths, server, verifier, authorize }: Flow): Promise<void> {
  const answer = await withRedirect(0, `/${randomUUID()}`, (redirect) =>
    authorize(redirect, "/auth", { callback_url: redirect.url }),
  );
  const response = await openFetch(paths.env)(`${server}/api/v1/auth/keys`, {
    method: "POST",
    headers: { "content-type": "application/json", "user-agent": "zencode" },
    body: JSON.stringify({ code: codeIn(answer), code_verifier: verifier, code_challenge_method: "S256" }),
    signal: AbortSignal.timeout(EXCHANGE_MS),
  });
  const body = objectOf(parseJson(await response.text()));
  if (!response.ok || !stringOf(body.key))
    throw new Error(`OpenRouter gave no key: ${classify(body, response).message}`);
  await storeKey(paths, "openrouter", stringOf(body.key));
}

async function answerTo(redirect: Redirect, state: string | null, visitor: Visitor): Promise<URLSearchParams> {
  const answered = new AbortController();
  const signal = AbortSignal.any([visitor.signal, answered.signal]);
  const pasted = visitor.paste?.(signal).then((text) => {
    const [address, query] = text.trim().split("?");
    const answer = new URLSearchParams(query);
    if (address === redirect.url && answer.get("state") === state) return answer;
    throw new Error(`That is not this login's address, which starts with ${redirect.url}? Sign in again.`);
  });
  return Promise.race([redirect.arrival(state, signal), ...(pasted ? [pasted] : [])]).finally(() => answered.abort());
}
