import { resolve } from "node:path";
import { type Paths, withHome } from "../../host/paths.ts";
import { isObject } from "../../util/json.ts";
import { Variables } from "./variables.ts";

const CALL_TIMEOUT_MS = 600_000;
const MAX_TIMEOUT_MS = 86_400_000;

type Table = Record<string, string>;
export type Entry = Readonly<Record<string, unknown>>;
export type OAuthConfig = { clientId?: string; clientSecret?: string; scope?: string; callbackPort?: number };
export type LocalConfig = { type: "stdio"; command: string; args: string[]; env: Table; cwd: string };
/** `either` tries Streamable HTTP, and then the older SSE transport. */
export type RemoteConfig = { type: "http" | "sse" | "either"; url: URL; headers: Table; oauth: OAuthConfig };
export type ServerConfig = (LocalConfig | RemoteConfig) & { timeoutMs: number; variables: Variables };

export function isDisabled(entry: unknown): boolean {
  return isObject(entry) && (entry.disabled === true || entry.enabled === false);
}

/** Gemini CLI writes `httpUrl`, and Windsurf `serverUrl`. */
function addressIn(entry: Entry): unknown {
  return entry.url ?? entry.httpUrl ?? entry.serverUrl;
}

export function describeEntry(entry: unknown): { target: string; remote: boolean } {
  if (!isObject(entry)) return { target: "", remote: false };
  const address = addressIn(entry);
  const words = address === undefined ? [entry.command, entry.args].flat() : [address];
  // A password or a query may be a secret that was written out.
  const target = words.join(" ").replace(/(?<=:\/\/)[^\s/@]*@|(?<=:\/\/[^\s?]{1,2000}\?)\S+/g, "…");
  return { target: target.trim(), remote: address !== undefined };
}

/** Checks one entry and fills in its variables. What it throws says what to put right, and holds no value. */
export function resolveEntry(entry: unknown, paths: Paths): ServerConfig {
  if (!isObject(entry)) throw new Error('Its entry must be an object with a "command" or a "url".');
  const variables = new Variables(paths.env);
  const type = typeOf(entry);
  const timeoutMs = entry.timeout ?? CALL_TIMEOUT_MS;
  if (typeof timeoutMs !== "number" || !(timeoutMs >= 1000 && timeoutMs <= MAX_TIMEOUT_MS)) {
    throw new Error(`"timeout" must be from 1000 to ${MAX_TIMEOUT_MS} milliseconds.`);
  }
  const config = type === "stdio" ? local(entry, variables, paths) : remote(entry, variables, type);
  return { ...config, timeoutMs, variables };
}

function typeOf(entry: Entry): ServerConfig["type"] {
  const hasAddress = addressIn(entry) !== undefined;
  if (entry.type === undefined) {
    if (hasAddress !== (entry.command !== undefined)) return hasAddress ? "either" : "stdio";
    throw new Error(`Its entry needs a "command" or a "url"${hasAddress ? ", not both" : ""}.`);
  }
  const type = String(entry.type)
    .trim()
    .toLowerCase()
    .replace(/^streamable[-_]?/, "");
  if (type === "stdio" || type === "http" || type === "sse") return type;
  throw new Error('"type" must be stdio, http or sse.');
}

function local(entry: Entry, variables: Variables, { home, workspace }: Paths): LocalConfig {
  const { args = [], cwd = "." } = entry;
  if (!Array.isArray(args)) throw new Error('"args" must be a list.');
  const command = withHome(home, variables.expand(textAt("command", entry.command)).trim());
  if (!command) throw new Error('"command" is empty.');
  return {
    type: "stdio",
    command,
    args: args.map((arg, index) => variables.expand(textAt(`args.${index}`, arg))),
    env: tableAt("env", entry.env, variables),
    cwd: resolve(workspace, withHome(home, variables.expand(textAt("cwd", cwd)))),
  };
}

function remote(entry: Entry, variables: Variables, type: RemoteConfig["type"]): RemoteConfig {
  const address = variables.expand(textAt("url", addressIn(entry))).trim();
  if (!/^https?:\/\//i.test(address) || !URL.canParse(address)) throw new Error('"url" must be an http(s) address.');
  const headers = tableAt("headers", entry.headers, variables);
  for (const [name, value] of Object.entries(headers)) {
    if (!/^[\w!#$%&'*+.^`|~-]+$/.test(name) || /[^\t\x20-\x7e\xa0-\xff]/.test(value.trim())) {
      throw new Error(`The header "${name}" has a character that HTTP does not allow.`);
    }
  }
  const { clientId, clientSecret, scope, callbackPort } = isObject(entry.oauth) ? entry.oauth : {};
  const texts = Object.entries({ clientId, clientSecret, scope }).filter(([, value]) => value !== undefined);
  const port = Number(callbackPort ?? 0);
  if (!Number.isInteger(port) || port < 0 || port > 65_535) throw new Error('"oauth.callbackPort" must be a port.');
  const oauth = { ...tableAt("oauth", Object.fromEntries(texts), variables), callbackPort: port };
  return { type, url: new URL(address), headers, oauth };
}

/** A port or a switch is often written without quotes. */
function textAt(key: string, value: unknown): string {
  if (["string", "number", "boolean"].includes(typeof value) && !String(value).includes("\0")) return String(value);
  throw new Error(`"${key}" ${value === undefined ? "is missing" : "must be a string"}.`);
}

function tableAt(key: string, table: unknown, variables: Variables): Table {
  if (table === undefined) return {};
  if (!isObject(table)) throw new Error(`"${key}" must be an object.`);
  return Object.fromEntries(
    Object.entries(table).map(([name, value]) => [name, variables.expand(textAt(`${key}.${name}`, value), name)]),
  );
}
