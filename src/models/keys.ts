import { statSync } from "node:fs";
import { join } from "node:path";
import { makePrivateFolder, PRIVATE_FILE, readTypedFile, writeAtomic } from "../host/files.ts";
import { withLock } from "../host/lock.ts";
import type { Env, Paths } from "../host/paths.ts";
import { answerOn } from "../settings/offers.ts";
import type { Settings } from "../settings/schema.ts";
import { ConfigError, ModelError, messageOf } from "../util/errors.ts";
import { isObject, objectOf, parseJson } from "../util/json.ts";
import { loginFile, readLogin, type Tokens } from "./login.ts";
import { PRESETS, type Provider, providersOf, VARIABLE_REFERENCE } from "./providers.ts";

const MAX_DOTENV_MB = 1;
const MAX_VALUE_LENGTH = 16_384;
const DOTENV_REFERENCE = /\$\{(\w+)(?::?-([^{}]*))?\}|^\$([A-Z_][A-Z\d_]*)$/g;
/** Of the file of stored keys. */
const FORMAT = 1;
const COMMAND_KEY_MS = 300_000;
const SECRET_HEADER = /auth|key|token|secret|cookie/i;

export interface Key {
  value: string;
  /** Where it was found, in words for a message. */
  source: string;
  variable?: string;
  /** For a key that expires, in place of `value`: gives one that is good now, and is not the one that was refused. */
  renew?(refused?: string, signal?: AbortSignal | null): Promise<string>;
}

export interface Keys {
  /** The names of the variables that hold provider keys. */
  readonly variables: readonly string[];
  /** All that must be masked: every key that was found, used or not, and what `hide` was given. */
  values(): readonly string[];
  /** The keys alone, which are kept from the programs that ZenCode starts. */
  own(): readonly string[];
  hide(values: readonly string[]): void;
  /** From its command, else the environment, else a `.env`, else what is stored. */
  find(provider: Provider): Key | undefined;
  /** Takes note of a key that an SDK user passed in, or that is now in use. */
  given(value: string): Key;
  /** The `.env` that sets this variable, if one does. */
  fileThatSets(variable: string): string | undefined;
}

interface KeyOptions {
  paths: Paths;
  settings: Settings;
  /** A key that an SDK user passed in. */
  apiKey?: string | undefined;
  warn(text: string): void;
}

export async function loadKeys({ paths, settings, apiKey, warn }: KeyOptions): Promise<Keys> {
  const providers = providersOf(settings);
  const inHeaders = providers
    .flatMap(({ headers }) => Object.entries(headers ?? {}))
    .flatMap(([header, text]) => (SECRET_HEADER.test(header) ? text.replace(/^(Bearer|Basic) /i, "") : []));
  const referenced = [...inHeaders.join(" ").matchAll(VARIABLE_REFERENCE)].flatMap(([, variable]) => variable ?? []);
  // Those of the presets stay secret even when settings name another variable in their place.
  const named = [...PRESETS, ...providers].flatMap(({ keyVariables, later }) => (later ? [] : keyVariables));
  const variables = [...new Set([...named, ...referenced])];
  const files: { path: string; env: Env }[] = [];
  let stored = new Map<string, string>();
  // One source that cannot be read must not stop a run whose key is in another.
  for (const path of new Set([join(paths.workspace, ".env"), join(paths.startDir, ".env")])) {
    try {
      files.push({ path, env: await readDotenv(path, paths.env) });
    } catch (error) {
      warn(`No keys were read from ${path}: ${messageOf(error)}`);
    }
  }
  try {
    stored = readStoredKeys(paths);
  } catch (error) {
    warn(`No stored keys were read: ${messageOf(error)}`);
  }

  const keysIn = (names: readonly string[]): Key[] =>
    [{ path: undefined, env: paths.env }, ...files].flatMap(({ path, env }) =>
      names.flatMap((variable) => {
        const value = env[variable]?.trim();
        return value ? [{ value, variable, source: path ? `${variable} in ${path}` : variable }] : [];
      }),
    );
  const isWanted = ({ source, variable }: Key): boolean => source === variable || answerOn(paths, source) !== false;
  const writtenOut = inHeaders.filter((text) => !text.includes("${"));
  const secrets = new Set([...keysIn(variables).map(({ value }) => value), ...stored.values(), ...writtenOut]);
  // Until it is used here, such a key as HF_TOKEN is the project's, whose programs may be given it.
  const hidden = new Set(
    keysIn(providers.flatMap(({ keyVariables, later }) => (later ? keyVariables : []))).map(({ value }) => value),
  );
  const keep = (value: string): void => void secrets.add(value);
  const login = loginKey(paths, keep);
  if (apiKey) secrets.add(apiKey.trim());

  return {
    variables,
    values: () => [...secrets, ...hidden].filter(Boolean),
    own: () => [...secrets].filter(Boolean),
    hide(values) {
      for (const value of values) hidden.add(value);
    },
    find({ name, keyVariables, apiKeyCommand, cloud, loginUrl }) {
      if (apiKeyCommand) return commandKey(apiKeyCommand, `providers.${name}.apiKeyCommand`, paths, keep);
      if (name === "chatgpt" && loginUrl) return login;
      const value = stored.get(name);
      const key = keysIn(keyVariables).find(isWanted) ?? (value ? { value, source: keyFile(paths) } : undefined);
      if (key || !cloud?.keyCommand || !cloud.baseUrl(paths.env)) return key;
      return commandKey(cloud.keyCommand, `"${cloud.keyCommand}"`, paths, keep);
    },
    given(value) {
      secrets.add(value.trim());
      return { value: value.trim(), source: "the apiKey option" };
    },
    fileThatSets: (variable) => files.find(({ env }) => env[variable])?.path,
  };
}

/** `keep` is given each token, so that it is masked. */
function loginKey(paths: Paths, keep: (secret: string) => void): Key | undefined {
  function use({ access, refresh }: Tokens): string {
    [access, refresh].forEach(keep);
    return access;
  }
  const tokens = readLogin(paths)?.tokens;
  const renew: Key["renew"] = async (refused) => use(await (await import("./chatgpt.ts")).freshTokens(paths, refused));
  return tokens && { value: use(tokens), source: loginFile(paths), renew };
}

/** The command is not run until a request needs its key. */
function commandKey(command: string, source: string, paths: Paths, keep: (secret: string) => void): Key {
  let last = { value: "", until: 0 };
  async function renew(refused?: string, signal?: AbortSignal | null): Promise<string> {
    if (last.value !== refused && last.until > Date.now()) return last.value;
    try {
      const value = (await (await import("../host/command-output.ts")).outputOf(command, paths, { signal })).trim();
      if (!/^[\x21-\x7e]+$/.test(value)) throw new Error("it must print a key and nothing else.");
      keep(value);
      last = { value, until: Date.now() + COMMAND_KEY_MS };
      return value;
    } catch (error) {
      throw new ModelError("invalid", `No key came from ${source}: ${messageOf(error)}`);
    }
  }
  return { value: "", source, renew };
}

async function readDotenv(path: string, exported: Env): Promise<Env> {
  // A folder of this name is usually a Python environment, and a pipe would block.
  const stats = statSync(path, { throwIfNoEntry: false });
  if (!stats?.isFile()) return {};
  if (stats.size > MAX_DOTENV_MB * 2 ** 20) throw new Error(`it is over ${MAX_DOTENV_MB} MB.`);
  const text = readTypedFile(path) ?? "";
  if (text.includes("\0")) throw new Error("it is not UTF-8 text. Save it as UTF-8.");
  const env: Record<string, string> = (await import("dotenv")).default.parse(text);
  // As in a shell, Docker Compose and most frameworks, a value may refer to another variable.
  for (const [name, value] of Object.entries(env)) {
    const lookUp = (other: string): string | undefined => exported[other] || (other === name ? "" : env[other]);
    env[name] = value
      .replace(DOTENV_REFERENCE, (_, other, fallback = "", bare) => lookUp(other ?? bare) || fallback)
      .slice(0, MAX_VALUE_LENGTH);
  }
  return env;
}

/** An HTTP client would refuse such a key with an error that quotes it. */
export function checkSendable({ value, source }: Key): void {
  const at = value.search(/[^\x21-\x7e]/);
  if (at < 0) return;
  const code = value.codePointAt(at)?.toString(16).toUpperCase().padStart(4, "0");
  throw new ConfigError(
    `The key from ${source} cannot be sent: character ${at + 1} is U+${code}, and a key has no spaces, line breaks or characters outside ASCII. Copy it again.`,
  );
}

export function keyFile({ dataDir }: Paths): string {
  return join(dataDir, "keys.json");
}

/** By provider name. */
export function readStoredKeys(paths: Paths): Map<string, string> {
  const text = readTypedFile(keyFile(paths));
  if (!text?.trim()) return new Map();
  // A syntax error is not passed on, since it quotes the text round it, which here is a key.
  const { format, keys } = objectOf(parseJson(text));
  if (format !== FORMAT || !isObject(keys) || Object.values(keys).some((key) => typeof key !== "string")) {
    throw new ConfigError(`${keyFile(paths)} is damaged, or is from a newer ZenCode. Mend it or delete it.`);
  }
  return new Map(Object.entries(keys as Record<string, string>));
}

/** With no key, it removes the one that was there. */
export async function storeKey(paths: Paths, provider: string, key: string | undefined): Promise<void> {
  makePrivateFolder(paths.dataDir);
  return withLock(join(paths.dataDir, "keys.lock"), () => {
    const keys = { ...Object.fromEntries(readStoredKeys(paths)), [provider]: key };
    writeAtomic(keyFile(paths), `${JSON.stringify({ format: FORMAT, keys }, null, 2)}\n`, PRIVATE_FILE);
  });
}
