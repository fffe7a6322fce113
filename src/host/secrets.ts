import { basename, dirname, join } from "node:path";
import dotenv from "dotenv";
import { entriesOf, realOrSame, smallText } from "./files.ts";
import { MIN_KEY_LENGTH } from "./mask.ts";
import { absolutePath, type Paths } from "./paths.ts";
import { isCredential, isEnvFile } from "./protected-paths.ts";

// What is in the secrets that commands may be shown. A secret's name is a variable's, or a path from the workspace.

const SECRET_VARIABLE = /KEY(?!CLOAK)|SECRET|TOKEN|PASS|PWD|CREDENTIAL|PRIVATE|SALT|DSN|(_PW|AUTH)$/i;
/** Such as `PRIVATE_KEY_PATH`, which only speaks of a secret. */
const ABOUT_SECRET = /_(PATH|FILE|DIR|PREFIX|NAME|TYPE|HEADER|ALGORITHM)$/i;
const PUBLIC_VARIABLE = /(^|_)(NAME|HOST|USER|ENV|DB|DATABASE|REGION|MODEL|DIR|PATH|BUCKET|EMAIL|FROM)$|PUBLIC_/i;
/** To mask one of these would hide the same word in the project's source. */
const ORDINARY =
  /^(true|false|null|none|\d{1,6}|postgres(ql)?|password|changeme|secret|root|test(ing)?|dev(elopment)?)$/i;
const RANDOM_RUN = /[A-Za-z\d]{16}|[A-Za-z]\d+[A-Za-z]+\d/;
const LONG_WORD = /^[^\s./]{16,}$/;
const TOKEN = /[\w+/.~-]{16,}/g;
/** As `env`, Node, JSON and Python print a variable. */
const SEPARATORS = ["=", ": ", '": ', '":', "': "];
const QUOTES = ["", '"', "'"];

/** The secrets that a project has in plain sight: its top env files, and the credentials in the environment. */
export function secretsAtHand({ workspace, env }: Paths): string[] {
  const files = entriesOf(workspace).filter((entry) => !entry.isDirectory() && isEnvFile(entry.name));
  return [...files.map(({ name }) => name), ...Object.keys(env).filter(isCredential)];
}

export function variablesIn(envFile: string): Record<string, string> {
  return dotenv.parse(smallText(realOrSame(envFile)));
}

/** The texts to mask once commands can read this secret. */
export function valuesOf(paths: Paths, name: string): string[] {
  const exported = paths.env[name];
  if (exported) return ORDINARY.test(exported) ? [] : spellings(name, exported, []);
  const path = absolutePath(paths, name);
  if (!isEnvFile(basename(path))) return tokensIn(smallText(realOrSame(path)));
  // What the template has is no secret.
  const published = Object.values(variablesIn(join(dirname(path), ".env.example")));
  const entries = Object.entries(variablesIn(path));
  const secrets = entries.filter(([variable, value]) => isSecretValue(variable, value));
  // A password for development is often the name of the project, its database or its user, which must stay readable.
  const names = entries.flatMap(([variable, value]) => (isSecretValue(variable, value) ? [] : value));
  const common = [...names, basename(paths.workspace)];
  return secrets.flatMap(([variable, value]) =>
    !value || ORDINARY.test(value) || published.includes(value) ? [] : spellings(variable, value, common),
  );
}

function isSecretValue(variable: string, value: string): boolean {
  if (passwordIn(value)) return true;
  if (/^\w+:\/\//.test(value)) return RANDOM_RUN.test(value) || SECRET_VARIABLE.test(value.split("?")[1] ?? "");
  if (SECRET_VARIABLE.test(variable) && !ABOUT_SECRET.test(variable)) return true;
  return !PUBLIC_VARIABLE.test(variable) && (RANDOM_RUN.test(value) || LONG_WORD.test(value));
}

/** A value that is too short or too common to mask wherever it stands is masked beside its name, or in its URL. */
function spellings(variable: string, value: string, common: readonly string[]): string[] {
  const standsOut = (text: string): boolean => text.length >= MIN_KEY_LENGTH && !common.includes(text);
  if (!standsOut(value)) {
    return SEPARATORS.flatMap((between) => QUOTES.map((quote) => variable + between + quote + value + quote));
  }
  // Programs also print a URL's password by itself, and a key of several lines with other line ends.
  const password = passwordIn(value);
  const passwords = password && !ORDINARY.test(password) ? [password, `:${password}@`].filter(standsOut) : [];
  return [
    value,
    encodeURIComponent(value.toWellFormed()),
    ...passwords,
    ...(value.includes("\n") ? tokensIn(value) : []),
  ];
}

function passwordIn(value: string): string | undefined {
  return /^[\w+:]+:\/\/[^/:@]*:(.+)@[^@]*$/.exec(value)?.[1];
}

function tokensIn(text: string): string[] {
  return (text.match(TOKEN) ?? []).filter((token) => RANDOM_RUN.test(token) || LONG_WORD.test(token));
}
