import { resolve } from "node:path";
import type * as z from "zod/mini";
import { MASK, MIN_KEY_LENGTH } from "../../host/mask.ts";
import { type Env, type Paths, withHome } from "../../host/paths.ts";
import type { Json, JsonObject } from "../../kernel/message.ts";
import { problemsOf } from "../../settings/parse.ts";
import { isObject, objectOf } from "../../util/json.ts";
import { serverEntry } from "./settings.ts";

const CALL_TIMEOUT_MS = 600_000;
const REFERENCE = /\$\{(?:env:)?([A-Za-z_]\w*)(?::-([^{}]*))?\}/g;
const SECRET_NAME = /auth(?!or$|or_)|key|token|secret|passw|credential|cookie|(^|_)pat$/i;
const ADDRESS_WITH_PASSWORD = /^[^:/]+:\/\/[^/@:]*:[^/@]+@/;
/** Replacing anything shorter would garble a message and hide nothing. */
const MIN_HIDDEN_LENGTH = 4;

type Entry = z.infer<typeof serverEntry>;
type Table = Record<string, string>;
type OAuthConfig = { clientId?: string; clientSecret?: string; scope?: string; callbackPort: number };
export type LocalConfig = { type: "stdio"; command: string; args: string[]; env: Table; cwd: string };
/** `either` tries Streamable HTTP, and then the older SSE transport. */
export type RemoteConfig = { type: "http" | "sse" | "either"; url: URL; headers: Table; oauth: OAuthConfig };
export type ServerConfig = (LocalConfig | RemoteConfig) & { timeoutMs: number };

export function isDisabled(entry: unknown): boolean {
  const { disabled, enabled } = objectOf(entry);
  return disabled === true || enabled === false;
}

/** Gemini CLI writes `httpUrl`, and Windsurf `serverUrl`. */
function addressIn(entry: JsonObject): Json | undefined {
  return entry.url ?? entry.httpUrl ?? entry.serverUrl;
}

/** `target` is its command or address as it is written, with variables unexpanded. */
export function describeEntry(given: unknown): { target: string; remote: boolean } {
  const entry = objectOf(given);
  const address = addressIn(entry);
  const words = address === undefined ? [entry.command, entry.args].flat() : [address];
  // A password or a query may be a secret that was written out.
  const target = words.join(" ").replace(/(?<=:\/\/)[^\s/@]*@|(?<=:\/\/[^\s?]{1,2000}\?)\S+/g, "…");
  return { target: target.trim(), remote: address !== undefined };
}

/** Checks one entry and fills in its variables. What it throws says what to put right, and holds no value. */
export function resolveEntry(given: unknown, paths: Paths, variables: Variables): ServerConfig {
  if (!isObject(given)) throw new Error('Its entry must be an object with a "command" or a "url".');
  const { data: entry, error } = serverEntry.safeParse({
    ...given,
    url: addressIn(given),
    oauth: objectOf(given.oauth),
  });
  if (error) {
    const problems = error.issues.flatMap((issue) => problemsOf(serverEntry, issue));
    throw new Error(problems.map(({ path, message }) => `"${path.join(".")}" ${message}`).join(" "));
  }
  const type = typeOf(entry);
  const config = type === "stdio" ? localConfig(entry, variables, paths) : remoteConfig(entry, variables, type);
  return { ...config, timeoutMs: entry.timeout ?? CALL_TIMEOUT_MS };
}

function typeOf({ type, url, command }: Entry): ServerConfig["type"] {
  if (type === undefined) {
    if (url && command) throw new Error('Its entry needs a "command" or a "url", not both.');
    return url ? "either" : "stdio";
  }
  const named = /^(?:streamable[-_]?)?(stdio|http|sse)$/.exec(type.trim().toLowerCase());
  if (!named) throw new Error('"type" must be stdio, http or sse.');
  return named[1] as ServerConfig["type"];
}

function localConfig(entry: Entry, variables: Variables, { home, workspace }: Paths): LocalConfig {
  const command = variables.expand(entry.command ?? "").trim();
  if (!command) throw new Error(`Its entry needs a "command"${entry.type ? "" : ' or a "url"'}.`);
  return {
    type: "stdio",
    command: withHome(home, command),
    args: (entry.args ?? []).map((arg) => variables.expand(String(arg))),
    env: variables.expandAll(entry.env),
    cwd: resolve(workspace, withHome(home, variables.expand(entry.cwd ?? "."))),
  };
}

function remoteConfig(entry: Entry, variables: Variables, type: RemoteConfig["type"]): RemoteConfig {
  const address = variables.expand(entry.url ?? "").trim();
  if (!/^https?:\/\//i.test(address) || !URL.canParse(address)) throw new Error('"url" must be an http(s) address.');
  const headers = variables.expandAll(entry.headers);
  for (const [name, value] of Object.entries(headers)) {
    if (!/^[\w!#$%&'*+.^`|~-]+$/.test(name) || /[^\t\x20-\x7e\xa0-\xff]/.test(value.trim())) {
      throw new Error(`The header "${name}" has a character that HTTP does not allow.`);
    }
  }
  const { clientId, clientSecret, scope } = entry.oauth ?? {};
  const callbackPort = Number(entry.oauth?.callbackPort ?? 0);
  if (!Number.isInteger(callbackPort) || callbackPort < 0 || callbackPort > 65_535) {
    throw new Error('"oauth.callbackPort" must be a port.');
  }
  const oauth = { ...variables.expandAll({ clientId, clientSecret, scope }), callbackPort };
  return { type, url: new URL(address), headers, oauth };
}

type Known = { value: string; shownAs: string; isSecret: boolean };

/** Fills in `${VAR}` and `${VAR:-default}` for one server, and remembers the values so as to keep them out of sight. */
export class Variables {
  readonly #env: Env;
  readonly #known: Known[] = [];

  constructor(env: Env) {
    this.#env = env;
  }

  /** `key` is the header or variable that the text is the value of. */
  expand(text: string, key = ""): string {
    const expanded = text.replace(REFERENCE, (_, name: string, fallback: string | undefined) => {
      const value = Object.hasOwn(this.#env, name) ? this.#env[name] : undefined;
      if (!value && fallback !== undefined) return fallback;
      if (value === undefined) throw new Error(`The environment variable ${name} is not set.`);
      const isSecret = SECRET_NAME.test(name) || SECRET_NAME.test(key) || ADDRESS_WITH_PASSWORD.test(value);
      this.#remember(value, `\${${name}}`, isSecret);
      return value;
    });
    if (SECRET_NAME.test(key)) this.addSecret(expanded.replace(/^(Bearer|Basic) /i, ""));
    return expanded;
  }

  expandAll(table: JsonObject = {}): Table {
    const given = Object.entries(table).filter(([, value]) => value !== undefined);
    return Object.fromEntries(given.map(([key, value]) => [key, this.expand(String(value), key)]));
  }

  addSecret(value: string): void {
    this.#remember(value, MASK, true);
  }

  /** For an error: every expanded value goes back to its `${NAME}`. */
  hideAll(text: string): string {
    return replaced(text, this.#known);
  }

  /** For a result, in which a value such as a folder's path must stay usable. */
  hideSecrets(text: string): string {
    const secrets = this.#known.filter(({ value, isSecret }) => isSecret && value.length >= MIN_KEY_LENGTH);
    return replaced(text, secrets);
  }

  #remember(given: string, shownAs: string, isSecret: boolean): void {
    const plain = given.trim().toWellFormed();
    if (plain.length < MIN_HIDDEN_LENGTH) return;
    for (const value of new Set([plain, encodeURIComponent(plain), JSON.stringify(plain).slice(1, -1)])) {
      const isNew = !this.#known.some((known) => known.value === value && known.isSecret === isSecret);
      if (isNew) this.#known.push({ value, shownAs, isSecret });
    }
    this.#known.sort((a, b) => b.value.length - a.value.length); // in case one holds another
  }
}

function replaced(text: string, known: readonly Known[]): string {
  return known.reduce((result, { value, shownAs }) => result.replaceAll(value, () => shownAs), text);
}
