import { randomUUID } from "node:crypto";
import {
  type AuthOptions,
  type AuthProvider,
  auth,
  computeScopeUnion,
  extractWWWAuthenticateParams,
  type OAuthClientProvider,
  type OAuthDiscoveryState,
  UnauthorizedError,
} from "@modelcontextprotocol/client";
import type { RemoteConfig } from "./config.ts";
import { type Login, LoginStore } from "./login-store.ts";
import type { LoginOptions, ServerNeeds } from "./types.ts";
import type { Variables } from "./variables.ts";

const REQUEST_TIMEOUT_MS = 20_000;
/** The library tells grants apart by whether there is such an address. A refresh never uses it. */
const UNUSED_REDIRECT = "http://127.0.0.1/callback";

type Challenge = { scope?: string; resourceMetadataUrl?: URL };

/** A server's OAuth credentials. Requests use and refresh them, and only `logIn` ever involves a browser. */
export class Credentials implements AuthProvider {
  readonly #config: RemoteConfig & { variables: Variables };
  readonly #needs: ServerNeeds;
  readonly #store: LoginStore;
  #lastSent: string | undefined;

  constructor(config: RemoteConfig & { variables: Variables }, needs: ServerNeeds) {
    this.#config = config;
    this.#needs = needs;
    this.#store = new LoginStore(needs.paths, config.url);
  }

  async token(): Promise<string | undefined> {
    const token = this.#store.read().tokens?.access_token;
    if (token && token !== this.#lastSent) this.#config.variables.addSecret(token);
    this.#lastSent = token;
    return token;
  }

  async onUnauthorized({ response }: { response: Response }): Promise<void> {
    const refused = this.#lastSent;
    await this.#store.update(async (stored) => {
      const login = challenged(stored, extractWWWAuthenticateParams(response));
      // If the token is no longer the one that was refused, another process has refreshed it.
      if (login.tokens?.refresh_token && login.tokens.access_token === refused) {
        const provider = { ...this.#provider(login, UNUSED_REDIRECT), redirectToAuthorization: (): void => {} };
        await auth(provider, this.#options(login)); // it drops tokens that are refused, and keeps them through an outage
      }
      return login;
    });
    const token = this.#store.read().tokens?.access_token;
    if (!token || token === refused) throw new UnauthorizedError();
  }

  /** Notes that the server wants more than was granted. */
  askNextTime(challenge: Challenge): Promise<void> {
    return this.#store.update((login) => challenged(login, challenge));
  }

  /** The stored login is replaced only once the new one has worked. */
  async logIn({ visit, signal }: LoginOptions): Promise<void> {
    const state = randomUUID();
    const { awaitRedirect } = await import("./redirect.ts");
    const redirect = await awaitRedirect(this.#config.oauth.callbackPort ?? 0, state, signal);
    try {
      // The client is registered afresh, since its redirect address has a new port.
      const { scope, resourceMetadataUrl, tokens } = this.#store.read();
      const login: Login = { scope: scope && computeScopeUnion(tokens?.scope, scope), resourceMetadataUrl };
      const provider: OAuthClientProvider = {
        ...this.#provider(login, redirect.url),
        state: () => state,
        redirectToAuthorization(url) {
          if (!/^https?:$/.test(url.protocol)) throw new Error("Its login page is not an http(s) address.");
          visit(url.href);
        },
      };
      await auth(provider, this.#options(login, signal));
      await auth(provider, { ...this.#options(login, signal), ...(await redirect.answer) });
      await this.#store.update(() => (this.#config.oauth.clientId ? { ...login, client: undefined } : login));
    } finally {
      redirect.close();
    }
  }

  logOut(): boolean {
    return this.#store.forget();
  }

  #options({ scope, resourceMetadataUrl }: Login, signal?: AbortSignal): AuthOptions {
    const limit = (): AbortSignal =>
      AbortSignal.any([AbortSignal.timeout(REQUEST_TIMEOUT_MS), ...(signal ? [signal] : [])]);
    return {
      serverUrl: this.#config.url,
      scope: computeScopeUnion(this.#config.oauth.scope, scope),
      resourceMetadataUrl: resourceMetadataUrl ? new URL(resourceMetadataUrl) : undefined,
      fetchFn: (url, init) => this.#needs.fetch(url, { ...init, signal: limit() }),
    };
  }

  /** The library's view of `login`, which it changes in place. */
  #provider(login: Login, redirectUrl: string): Omit<OAuthClientProvider, "redirectToAuthorization"> {
    const { clientId, clientSecret } = this.#config.oauth;
    let verifier = "";
    let discovered: OAuthDiscoveryState | undefined;
    return {
      redirectUrl,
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

function challenged(login: Login, { scope, resourceMetadataUrl }: Challenge): Login {
  return {
    ...login,
    scope: computeScopeUnion(login.scope, scope),
    resourceMetadataUrl: resourceMetadataUrl?.href ?? login.resourceMetadataUrl,
  };
}
