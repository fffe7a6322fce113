import { validateHeaderName, validateHeaderValue } from "node:http";
import { resolve } from "node:path";
import * as z from "zod/mini";
import { MASK, MIN_KEY_LENGTH } from "../../host/mask.ts";
import { type Env, type Paths, withHome } from "../../host/paths.ts";
import type { Json, JsonObject } from "../../kernel/message.ts";
import { IN_WORDS, problemsOf } from "../../settings/parse.ts";
import { isObject, objectOf } from "../../util/json.ts";
import { serverEntry } from "./settings.ts";

const CALL_TIMEOUT_MS = 600_000;
const REFERENCE = /\$\{(?:env:)?([A-Za-z_]\w*)(?::-([^{}]*))?\}/g;
const SECRET_NAME = /auth(?!or$|or_)|key|token|secret|passw|credential|cookie|(^|_)pat$/i;
const ADDRESS_WITH_PASSWORD = /^[^:/]+:\/\/[^/@:]*:[^/@]+@/;
/** Replacing anything shorter would garble a message and hide nothing. */
const MIN_HIDDEN_LENGTH = 4;

const LOCAL = z.pick(serverEntry, { command: true, args: true, env: true, cwd: true, timeout: true });
const REMOTE = z.pick(serverEntry, { url: true, headers: true, oauth: true, timeout: true });

type Table = Record<string, string>;
export type LocalConfig = { type: "stdio"; command: string; args: string[]; env: Table; cwd: string };
/** `either` tries Streamable HTTP, and then the older SSE transport. */
export type RemoteConfig = { type: "http" | "sse" | "either"; url: URL; headers: Table; oauth: Table };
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
export function resolveEntry(given: unknown, { home, workspace }: Paths, variables: Variables): ServerConfig {
  if (!isObject(given)) throw new Error('Its entry must be an object with a "command" or a "url".');
  // Other programs write null for what is not set, and leave the keys of another transport in place.
  const entry = withoutNulls({ ...given, url: addressIn(given), oauth: withoutNulls(given.oauth) });
  const type = typeOf(entry);
  if (type === "stdio") {
    const { command = "", args = [], env, cwd = ".", timeout = CALL_TIMEOUT_MS } = checked(LOCAL, entry);
    const program = variables.expand(command).trim();
    if (!program) throw new Error(`Its entry needs a "command"${entry.type ? "" : ' or a "url"'}.`);
    return {
      type,
      command: withHome(home, program),
      args: args.map((arg) => variables.expand(String(arg))),
      env: variables.expandAll(env),
      cwd: resolve(workspace, withHome(home, variables.expand(String(cwd)))),
      timeoutMs: timeout,
    };
  }
  const { url = "", oauth = {}, timeout = CALL_TIMEOUT_MS, ...rest } = checked(REMOTE, entry);
  const address = variables.expand(url).trim();
  if (!/^https?:\/\//i.test(address) || !URL.canParse(address)) throw new Error('"url" must be an http(s) address.');
  const headers = variables.expandAll(rest.headers);
  for (const [name, value] of Object.entries(headers)) {
    validateHeaderName(name);
    validateHeaderValue(name, value.trim());
  }
  const { clientId, clientSecret, clientMetadataUrl, scope, callbackPort } = oauth;
  const login = variables.expandAll({ clientId, clientSecret, clientMetadataUrl, scope, callbackPort });
  return { type, url: new URL(address), headers, oauth: login, timeoutMs: timeout };
}

function withoutNulls(value: unknown): JsonObject {
  return Object.fromEntries(Object.entries(objectOf(value)).filter(([, field]) => field != null));
}

function typeOf({ type, url, command }: JsonObject): ServerConfig["type"] {
  if (type === undefined && url && command) throw new Error('Its entry needs a "command" or a "url", not both.');
  if (type === undefined) return url ? "either" : "stdio";
  const named = /^(?:streamable[-_]?)?(stdio|http|sse)$/.exec(String(type).trim().toLowerCase());
  if (!named) throw new Error('"type" must be stdio, http or sse.');
  return named[1] as ServerConfig["type"];
}

function checked<T>(schema: z.ZodMiniType<T>, entry: JsonObject): T {
  const { data, error } = schema.safeParse(entry, IN_WORDS);
  if (!error) return data;
  const problems = error.issues.flatMap(problemsOf);
  throw new Error(problems.map(({ path, message }) => `"${path.join(".")}" ${message}`).join(" "));
}

/** Fills in `${VAR}` and `${VAR:-default}` for one server, and remembers the values so as to keep them out of sight. */
export class Variables {
  readonly #env: Env;
  /** From each value to what is shown in its place. */
  readonly #all = new Map<string, string>();
  readonly #secrets = new Map<string, string>();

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
      this.hide(value, `\${${name}}`, isSecret);
      return value;
    });
    if (SECRET_NAME.test(key)) this.hide(expanded.replace(/^(Bearer|Basic) /i, ""));
    return expanded;
  }

  expandAll(table: JsonObject | undefined): Table {
    const given = Object.entries(withoutNulls(table));
    return Object.fromEntries(given.map(([key, value]) => [key, this.expand(String(value), key)]));
  }

  hide(given: string, shownAs = MASK, isSecret = true): void {
    const plain = given.trim().toWellFormed();
    if (plain.length < MIN_HIDDEN_LENGTH) return;
    for (const value of [plain, encodeURIComponent(plain), JSON.stringify(plain).slice(1, -1)]) {
      if (!this.#all.has(value)) this.#all.set(value, shownAs);
      if (isSecret && value.length >= MIN_KEY_LENGTH) this.#secrets.set(value, this.#all.get(value) ?? shownAs);
    }
  }

  /** For an error: every expanded value goes back to its `${NAME}`. */
  hideAll(text: string): string {
    return replaced(text, this.#all);
  }

  /** For a result, in which a value such as a folder's path must stay usable. */
  hideSecrets(text: string): string {
    return replaced(text, this.#secrets);
  }
}

function replaced(text: string, known: ReadonlyMap<string, string>): string {
  const longestFirst = [...known].sort(([a], [b]) => b.length - a.length); // in case one holds another
  return longestFirst.reduce((result, [value, shownAs]) => result.replaceAll(value, () => shownAs), text);
}
