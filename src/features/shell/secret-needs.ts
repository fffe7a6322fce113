import { basename } from "node:path";
import { type Paths, shownPath } from "../../host/paths.ts";
import { isCredential, isEnvFile } from "../../host/protected-paths.ts";
import { ripgrep } from "../../host/ripgrep.ts";
import { pathOfSecret, variablesIn } from "../../host/secrets.ts";
import type { FeatureHost } from "../../kernel/feature.ts";
import type { Needs } from "../../permissions/commands/needs.ts";

/** A test run should not get these along with the app's own, so they are offered only to a command that names them. */
const OFF_LIMITS_FILE = /prod|stag|\.(bak|backup|old|orig)$/i;
const OFF_LIMITS_VARIABLE = /^(AWS|GH|GITHUB|GITLAB|HF|VAULT)_/;
const MAX_OFFERED = 12;
const SEARCH_MS = 2000;

const LOCAL_SERVICE =
  /^(?:jdbc:)?(?!https?:|wss?:)([a-z]+)[\w+]*:\/\/(?:.*@)?(?:localhost|127\.0\.0\.1|\[::1\])(?::(\d{1,5}))?(?:[/?]|$)/;
const SERVICE_PORT = /^(DB|DATABASE|PG|POSTGRES|MYSQL|REDIS|MONGO(DB)?)_?PORT$/;
const USUAL_PORTS: ReadonlyMap<string, string> = new Map(
  Object.entries({
    postgres: "5432",
    postgresql: "5432",
    mysql: "3306",
    redis: "6379",
    mongodb: "27017",
    amqp: "5672",
  }),
);

/** Works out which hidden files and variables a command plainly needs, so that the user is asked before it fails. */
export class SecretNeeds {
  readonly #host: FeatureHost;
  /** Those that a command's output has complained of. */
  readonly #missed = new Set<string>();
  #inSource: Promise<string[]> | undefined;

  constructor(host: FeatureHost) {
    this.#host = host;
  }

  async of(command: string, needs: Needs): Promise<string[]> {
    const { paths, keys, shell } = this.#host;
    // A file with nothing but provider keys in it is there for ZenCode.
    const isTheApps = (path: string): boolean =>
      !OFF_LIMITS_FILE.test(basename(path)) &&
      Object.keys(variablesIn(path)).some((name) => !keys.variables.includes(name));
    const files = (await shell.secretFiles()).filter(({ path, copy }) => {
      if (!isEnvFile(basename(path))) return false;
      // Git cannot check out over local changes that it is not shown.
      return needs.reads.includes(path) || (copy && needs.git === "checkout") || (needs.runsProject && isTheApps(path));
    });
    const named = this.#variables().filter((name) => new RegExp(`\\$\\{?${name}\\b`).test(command));
    const loaded = needs.runsProject ? await this.#variablesInSource() : [];
    const missed = needs.isOffline ? [] : this.#missed;
    const all = [...files.map(({ path }) => shownPath(paths.workspace, path)), ...named, ...missed, ...loaded];
    return [...new Set(all)].slice(0, MAX_OFFERED);
  }

  /** The secrets that this output names, apart from those that the command had. The next command asks for them. */
  async missedIn(output: string, had: readonly string[]): Promise<string[]> {
    const { paths, shell } = this.#host;
    const files = (await shell.secretFiles()).map(({ path }) => path).filter((path) => isEnvFile(basename(path)));
    const words = new Set(output.match(/[\w.-]*\w/g));
    const names = [
      ...files.filter((path) => words.has(basename(path))).map((path) => shownPath(paths.workspace, path)),
      ...this.#variables().filter((name) => words.has(name)),
    ];
    const missed = names.filter((name) => !had.includes(name));
    for (const name of missed) this.#missed.add(name);
    return missed;
  }

  #variables(): string[] {
    const { paths, keys } = this.#host;
    const names = Object.keys(paths.env).filter((name) => isCredential(name) || keys.variables.includes(name));
    return names.filter((name) => paths.env[name] && /^\w+$/.test(name));
  }

  #variablesInSource(): Promise<string[]> {
    const { paths, keys } = this.#host;
    const names = this.#variables().filter((name) => !OFF_LIMITS_VARIABLE.test(name) && !keys.variables.includes(name));
    this.#inSource ??= wordsInSource(paths, names);
    return this.#inSource;
  }
}

async function wordsInSource(paths: Paths, words: readonly string[]): Promise<string[]> {
  const found = new Set<string>();
  if (words.length === 0) return [];
  const options = [
    "--only-matching",
    "--no-filename",
    "--word-regexp",
    "--glob=!*.md",
    "--glob=!.github",
    "--max-filesize=1M",
  ];
  const args = [...options, ...words.flatMap((word) => ["-e", word]), "."];
  const onRecord = (word: string): boolean => found.add(word).size < words.length;
  await ripgrep(
    paths,
    { folder: paths.workspace, args, separator: "\n", onRecord },
    AbortSignal.timeout(SEARCH_MS),
  ).catch(() => {});
  return words.filter((word) => found.has(word));
}

/** The ports of the databases and the like that an env file places on this machine. */
export function servicePortsIn(paths: Paths, secret: string): string[] {
  const variables = variablesIn(pathOfSecret(paths, secret));
  return Object.entries(variables).flatMap(([name, value]) => {
    const [, scheme = "", given] = LOCAL_SERVICE.exec(value) ?? [];
    const isLocal = /^(localhost|127\.0\.0\.1|)$/.test(variables[name.replace(/PORT$/, "HOST")] ?? "");
    const port = SERVICE_PORT.test(name) && isLocal ? value : (given ?? USUAL_PORTS.get(scheme) ?? "");
    return /^[1-9]\d*$/.test(port) && Number(port) <= 65_535 ? [port] : [];
  });
}
