import { randomUUID } from "node:crypto";
import { rmSync } from "node:fs";
import { dirname, join } from "node:path";
import {
  type AuthOptions,
  type AuthProvider,
  auth,
  computeScopeUnion,
  extractWWWAuthenticateParams,
  type InsufficientScopeError,
  IssuerMismatchError,
  type OAuthClientProvider,
  type OAuthDiscoveryState,
  type StoredOAuthClientInformation,
  type StoredOAuthTokens,
  UnauthorizedError,
} from "@modelcontextprotocol/client";
import { makePrivateFolder, orNothing, PRIVATE_FILE, readTypedFile, writeAtomic } from "../../host/files.ts";
import { sha256 } from "../../host/hash.ts";
import { withLock } from "../../host/lock.ts";
import type { Paths } from "../../host/paths.ts";
import { codeIn, withRedirect } from "../../host/redirect.ts";
import type { RemoteConfig, Variables } from "./config.ts";

const FORMAT = 1;
const REQUEST_TIMEOUT_MS = 20_000;
/** The library tells grants apart by whether there is such an address. A refresh never uses it. */
const UNUSED_REDIRECT = "http://127.0.0.1/callback";

interface Login {
  client?: StoredOAuthClientInformation;
  tokens?: StoredOAuthTokens;
  /** What the server last asked for, which the next login requests. */
  scope?: string;
  resourceMetadataUrl?: string;
}

type Challenge = { scope?: string; resourceMetadataUrl?: URL };

/** A server's OAuth credentials. Requests use and refresh them, and only `logIn` ever involves a browser. */
export class Credentials implements AuthProvider {
  readonly #config: RemoteConfig;
  readonly #variables: Variables;
  readonly #fetch: typeof fetch;
  readonly #path: string;
  #lastSent: string | undefined;

  constructor(config: RemoteConfig, variables: Variables, { dataDir }: Paths, send: typeof fetch) {
    this.#config = config;
    this.#variables = variables;
    this.#fetch = send;
    // Kept by address, so that an entry which borrows a name cannot get another's token.
    this.#path = join(dataDir, "mcp-logins", `${sha256(config.url.href)}.json`);
  }

  async token(): Promise<string | undefined> {
    const token = this.#read().tokens?.access_token;
    if (token) this.#variables.hide(token);
    this.#lastSent = token;
    return token;
  }

  async onUnauthorized({ response }: { response: Response }): Promise<void> {
    const refused = this.#lastSent;
    await this.#update(async (stored) => {
      const login = withChallenge(stored, extractWWWAuthenticateParams(response));
      // If the token is no longer the one that was refused, another process has refreshed it.
      if (login.tokens?.refresh_token && login.tokens.access_token === refused) {
        const provider = this.#provider(login, UNUSED_REDIRECT, () => {});
        await authorize(provider, this.#options(login)); // it drops tokens that are refused, and keeps them through an outage
      }
      return login;
    });
    const token = this.#read().tokens?.access_token;
    if (!token || token === refused) throw new UnauthorizedError();
  }

  /** Notes that the server wants more than was granted. */
  askNextTime({ requiredScope: scope, resourceMetadataUrl }: InsufficientScopeError): Promise<void> {
    return this.#update((login) => withChallenge(login, { scope, resourceMetadataUrl }));
  }

  /** `visit` gets the address at which the user must log in. The stored login stays until the new one has worked. */
  async logIn(visit: (url: string) => void, signal?: AbortSignal): Promise<void> {
    await withRedirect(Number(this.#config.oauth.callbackPort ?? 0), "/callback", async (redirect) => {
      // The client is registered afresh, since its redirect address has a new port.
      const { scope, resourceMetadataUrl, tokens } = this.#read();
      const login: Login = { scope: scope && computeScopeUnion(tokens?.scope, scope), resourceMetadataUrl };
      const provider = this.#provider(login, redirect.url, (url) => {
        if (!/^https?:$/.test(url.protocol)) throw new Error("Its login page is not an http(s) address.");
        visit(url.href);
      });
      const state = randomUUID();
      provider.state = () => state;
      await authorize(provider, this.#options(login, signal));
      const query = await redirect.arrival(state, signal);
      const answer = { authorizationCode: codeIn(query), iss: query.get("iss") ?? undefined };
      await authorize(provider, { ...this.#options(login, signal), ...answer });
      await this.#update(() => login);
    });
  }

  /** False if there was no login. */
  logOut(): boolean {
    const { tokens } = this.#read();
    rmSync(this.#path, { force: true });
    return tokens !== undefined;
  }

  /** A file that cannot be understood counts as no login, which logging in again mends. */
  #read(): Login {
    const { format, ...login } = orNothing(() => JSON.parse(readTypedFile(this.#path) ?? "")) ?? {};
    return format === FORMAT ? login : {};
  }

  /** Under a lock, since a refresh token may work only once, and other processes share it. */
  #update(change: (login: Login) => Login | Promise<Login>): Promise<void> {
    makePrivateFolder(dirname(this.#path));
    return withLock(`${this.#path}.lock`, async () => {
      const changed = await change(this.#read());
      writeAtomic(this.#path, `${JSON.stringify({ format: FORMAT, ...changed }, null, 2)}\n`, PRIVATE_FILE);
    });
  }

  #options({ scope, resourceMetadataUrl }: Login, signal?: AbortSignal): AuthOptions {
    const limit = (): AbortSignal =>
      AbortSignal.any([AbortSignal.timeout(REQUEST_TIMEOUT_MS), ...(signal ? [signal] : [])]);
    return {
      serverUrl: this.#config.url,
      scope: computeScopeUnion(this.#config.oauth.scope, scope),
      resourceMetadataUrl: resourceMetadataUrl ? new URL(resourceMetadataUrl) : undefined,
      fetchFn: (url, init) => this.#fetch(url, { ...init, signal: limit() }),
    };
  }

  /** The library's view of `login`, which it changes in place. */
  #provider(login: Login, redirectUrl: string, visit: (url: URL) => void): OAuthClientProvider {
    const { clientId, clientSecret, clientMetadataUrl } = this.#config.oauth;
    let verifier = "";
    let discovered: OAuthDiscoveryState | undefined;
    return {
      redirectUrl,
      clientMetadataUrl,
      redirectToAuthorization: visit,
      sdkLogger: {},
      clientMetadata: {
        client_name: "ZenCode",
        redirect_uris: [redirectUrl],
        grant_types: ["authorization_code", "refresh_token"],
        response_types: ["code"],
        token_endpoint_auth_method: "none",
      },
      clientInformation: () => (clientId ? { client_id: clientId, client_secret: clientSecret } : login.client),
      saveClientInformation(client) {
        if (!clientId) login.client = client;
      },
      tokens: () => login.tokens,
      saveTokens(tokens) {
        login.tokens = tokens;
      },
      codeVerifier: () => verifier,
      saveCodeVerifier(given) {
        verifier = given;
      },
      discoveryState: () => discovered,
      saveDiscoveryState(given) {
        discovered = given;
      },
      invalidateCredentials(what) {
        if (what === "client" || what === "all") login.client = undefined;
        if (what === "tokens" || what === "all") login.tokens = undefined;
      },
    };
  }
}

/**
 * Under the 2025-03-26 protocol a server keeps its metadata at its root, whatever path its issuer has there. That one
 * mismatch is let through, since no other party is involved.
 */
async function authorize(provider: OAuthClientProvider, options: AuthOptions): Promise<void> {
  try {
    await auth(provider, options);
  } catch (error) {
    const root = new URL("/", options.serverUrl).href;
    const isOwn = error instanceof IssuerMismatchError && error.kind === "metadata" && error.expected === root;
    if (!isOwn || !error.received?.startsWith(root)) throw error;
    await auth(provider, { ...options, skipIssuerMetadataValidation: true });
  }
}

function withChallenge(login: Login, { scope, resourceMetadataUrl }: Challenge): Login {
  return {
    ...login,
    scope: computeScopeUnion(login.scope, scope),
    resourceMetadataUrl: resourceMetadataUrl?.href ?? login.resourceMetadataUrl,
  };
}
