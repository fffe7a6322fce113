import { basename, dirname } from "node:path";
import { checkoutOf } from "../../host/git-layout.ts";
import { absolutePath, isInProject, type Paths, shownPath } from "../../host/paths.ts";
import { isCredential, isEnvFile } from "../../host/protected-paths.ts";
import { ripgrep } from "../../host/ripgrep.ts";
import type { SecretFile } from "../../host/sandbox/substitutes.ts";
import { variablesIn } from "../../host/secrets.ts";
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

/** `named` are in the command's text. `likely` are those that the code which it runs may load. */
export type WantedSecrets = { named: string[]; likely: string[] };

/** Works out which hidden files and variables a command needs, from its text or from its complaints. */
export class SecretNeeds {
  readonly #host: FeatureHost;
  #inSource: Promise<string[]> | undefined;

  constructor(host: FeatureHost) {
    this.#host = host;
  }

  async of(command: string, needs: Needs): Promise<WantedSecrets> {
    const { paths, keys } = this.#host;
    const hidden = await this.#envFiles();
    const checkouts = needs.runsIn.map(checkoutOf);
    // A file with nothing but provider keys in it is there for ZenCode.
    const isTheApps = (path: string): boolean =>
      checkouts.includes(checkoutOf(dirname(path))) &&
      !OFF_LIMITS_FILE.test(basename(path)) &&
      Object.keys(variablesIn(path)).some((name) => !keys.variables.includes(name));
    // Git cannot check out over local changes that it is not shown.
    const loaded = hidden.filter(({ path, copy }) => (copy && needs.git === "checkout") || isTheApps(path));
    const files = needs.envFiles.filter((path) => !isInProject(paths, path) || hidden.some((one) => one.path === path));
    const variables = this.#variables().filter((name) => new RegExp(`\\$\\{?${name}\\b`).test(command));
    const inSource = checkouts.length > 0 ? await this.#variablesInSource() : [];
    return {
      named: [...files.map((path) => shownPath(paths.workspace, path)), ...variables],
      likely: [...loaded.map(({ path }) => shownPath(paths.workspace, path)), ...inSource].slice(0, MAX_OFFERED),
    };
  }

  /** The secrets that this output complains of, apart from those that the command had. */
  async missedIn(output: string, had: readonly string[]): Promise<string[]> {
    const { workspace } = this.#host.paths;
    const words = new Set(output.match(/[\w.-]*\w/g));
    const hadFile = had.some((name) => isEnvFile(basename(name)));
    // Loaders pass over a file that they cannot read, so the app names only the variable.
    const setsOne = (path: string): boolean =>
      !hadFile &&
      !OFF_LIMITS_FILE.test(basename(path)) &&
      Object.keys(variablesIn(path)).some((name) => name.includes("_") && words.has(name));
    const files = (await this.#envFiles()).filter(({ path }) => words.has(basename(path)) || setsOne(path));
    const names = [
      ...files.map(({ path }) => shownPath(workspace, path)),
      ...this.#variables().filter((name) => words.has(name)),
    ];
    return names.filter((name) => !had.includes(name)).slice(0, MAX_OFFERED);
  }

  async #envFiles(): Promise<SecretFile[]> {
    return (await this.#host.shell.secretFiles()).filter(({ path }) => isEnvFile(basename(path)));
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
  const variables = variablesIn(absolutePath(paths, secret));
  return Object.entries(variables).flatMap(([name, value]) => {
    const [, scheme = "", given] = LOCAL_SERVICE.exec(value) ?? [];
    const isLocal = /^(localhost|127\.0\.0\.1|)$/.test(variables[name.replace(/PORT$/, "HOST")] ?? "");
    const port = SERVICE_PORT.test(name) && isLocal ? value : (given ?? USUAL_PORTS.get(scheme) ?? "");
    return /^[1-9]\d*$/.test(port) && Number(port) <= 65_535 ? [port] : [];
  });
}
