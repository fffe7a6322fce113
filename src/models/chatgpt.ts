// The tokens of a ChatGPT sign-in: how they are got and renewed.
import { randomUUID } from "node:crypto";
import * as oauth from "oauth4webapi";
import { makePrivateFolder, PRIVATE_FILE, writeAtomic } from "../host/files.ts";
import { asStandardFetch, isLoopback } from "../host/http.ts";
import { withLock } from "../host/lock.ts";
import type { Paths } from "../host/paths.ts";
import { ModelError, messageOf } from "../util/errors.ts";
import { objectOf, parseJson } from "../util/json.ts";
import { classify } from "./errors.ts";
import { openFetch } from "./fetch.ts";
import { LOGIN_FORMAT, type Login, loginFile, readLogin, type Tokens } from "./login.ts";

export const RESOURCE = "https://api.openai.com/v1";
export const PLAN_SCOPE = "chatgpt.tokens.use.direct";
/** Less than other processes wait for the lock. */
const TOKEN_MS = 20_000;
const RENEW_EARLY_MS = 180_000;
const ASSUMED_SECONDS = 3600;

/** Under a lock, since a refresh token works only once, and other processes share it. */
export function updateLogin(paths: Paths, change: (login: Login) => Promise<Tokens | undefined>): Promise<Login> {
  makePrivateFolder(paths.dataDir);
  return withLock(`${loginFile(paths)}.lock`, async () => {
    const stored = readLogin(paths);
    const before = stored ?? { installation: randomUUID() };
    const login = { installation: before.installation, tokens: await change(before) };
    if (!stored || login.tokens !== stored.tokens) {
      writeAtomic(loginFile(paths), `${JSON.stringify({ format: LOGIN_FORMAT, ...login }, null, 2)}\n`, PRIVATE_FILE);
    }
    return login;
  });
}

/** Tokens that are not about to expire, and were not `refused`. It takes no signal: a renewal cut short loses the login. */
export async function freshTokens(paths: Paths, refused?: string): Promise<Tokens> {
  const isGood = ({ access, expiresAt }: Tokens): boolean =>
    access !== refused && expiresAt - RENEW_EARLY_MS > Date.now();
  const stored = readLogin(paths)?.tokens;
  if (stored && isGood(stored)) return stored;
  const { tokens } = await updateLogin(paths, async ({ tokens: held }) => {
    // Another process may have renewed them while this one waited for the lock.
    if (!held || isGood(held)) return held;
    return requestTokens(paths, held, "refresh_token", { refresh_token: held.refresh });
  });
  if (!tokens) throw new ModelError("auth", "You have signed out of ChatGPT.");
  return tokens;
}

export async function requestTokens(
  { env }: Paths,
  { server, clientId }: Pick<Tokens, "server" | "clientId">,
  grant: string,
  parameters: Readonly<Record<string, string>>,
): Promise<Tokens> {
  const issuer = { issuer: server, token_endpoint: `${server}/api/accounts/oauth/token` };
  const client = { client_id: clientId };
  const fields = { ...parameters, resource: RESOURCE };
  const response = await oauth
    .genericTokenEndpointRequest(issuer, client, oauth.None(), grant, fields, {
      headers: { "user-agent": "zencode" },
      signal: AbortSignal.timeout(TOKEN_MS),
      [oauth.customFetch]: asStandardFetch(openFetch(env)),
      [oauth.allowInsecureRequests]: isLoopback(server),
    })
    .catch((error: unknown) => {
      throw error instanceof ModelError ? error : new ModelError("transient", `${server}: ${messageOf(error)}`);
    });
  // Nothing here depends on who the user is, so the ID token is neither checked nor kept.
  const { id_token: _, ...body } = objectOf(parseJson(await response.text()));
  if (!response.ok) {
    const { kind, message } = classify(body.error_description ?? body, response);
    throw new ModelError(kind === "invalid" ? "auth" : kind, `ChatGPT gave no token: ${message}`);
  }
  const given = await oauth.processGenericTokenEndpointResponse(issuer, client, Response.json(body));
  const { access_token: access, refresh_token: refresh = parameters.refresh_token, scope = PLAN_SCOPE } = given;
  if (!refresh || !scope.split(" ").includes(PLAN_SCOPE)) {
    throw new ModelError(
      "auth",
      "ChatGPT did not let ZenCode use your plan. Allow that when you sign in, or use an API key.",
    );
  }
  return { server, clientId, access, refresh, expiresAt: Date.now() + (given.expires_in ?? ASSUMED_SECONDS) * 1000 };
}
