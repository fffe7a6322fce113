// Which files are checked, and by which program. It only looks at files, and runs nothing.

import { existsSync } from "node:fs";
import { dirname, extname, join } from "node:path";
import { entriesOf, findProgram, realOrSame, smallText, statsOf } from "../../host/files.ts";
import { ancestors, checkoutOf } from "../../host/git-layout.ts";
import { absolutePath, type Env, isInside, type Paths } from "../../host/paths.ts";
import type { JsonObject } from "../../kernel/message.ts";
import { type Finding, shortPath } from "../../settings/findings.ts";
import type { Project } from "../../settings/load.ts";
import type { Settings } from "../../settings/schema.ts";
import type { LanguageServer } from "./settings.ts";

/** How to start one server and talk to it. */
export interface Launch {
  argv: readonly string[];
  env?: Env;
  /** Its `initializationOptions`. */
  options?: JsonObject;
  /** The answers to `workspace/configuration`, by section. */
  configuration?: JsonObject;
  /** It gives errors on request only through a command. */
  isTsserver?: true;
}

export interface Language {
  name: string;
  /** The protocol's name for the language of each extension. */
  ids: Readonly<Record<string, string>>;
  /** What to install. */
  wanted: string;
  /** The servers that would do, the best first, each under its program's name. */
  servers(find: Finder, tempDir: string): Launch[];
}

const VIRTUAL_ENVS = [".venv", "venv"];
const PROGRAM_FOLDERS = ["node_modules/.bin", ...VIRTUAL_ENVS.map((name) => `${name}/bin`)];
/** When one of these changes, packages were probably installed, and servers start afresh. */
const MANIFESTS =
  "node_modules package-lock.json pnpm-lock.yaml yarn.lock bun.lock uv.lock poetry.lock go.mod go.sum Cargo.toml Cargo.lock";

const NO_TYPE_DOWNLOADS = {
  disableAutomaticTypeAcquisition: true,
  tsserver: { automaticTypeAcquisition: { enabled: false } },
};

const BUILT_IN: readonly Language[] = [
  {
    name: "typescript",
    ids: {
      ...{ ".ts": "typescript", ".mts": "typescript", ".cts": "typescript", ".tsx": "typescriptreact" },
      ...{ ".js": "javascript", ".mjs": "javascript", ".cjs": "javascript", ".jsx": "javascriptreact" },
    },
    wanted: "TypeScript 7, or typescript-language-server for an older TypeScript",
    servers(find) {
      const configuration = { typescript: NO_TYPE_DOWNLOADS, "js/ts": NO_TYPE_DOWNLOADS };
      if (typescriptVersion(find.program("tsc")) >= 7) return [{ argv: ["tsc", "--lsp", "--stdio"], configuration }];
      const options = { disableAutomaticTypingAcquisition: true, tsserver: { useSyntaxServer: "never" } };
      return [{ argv: ["typescript-language-server", "--stdio"], options, isTsserver: true }];
    },
  },
  {
    name: "python",
    ids: { ".py": "python", ".pyi": "python" },
    wanted: "basedpyright, or pyright and Node",
    servers(find) {
      // Without Node, the pyright that pip installs would download one.
      const names = find.program("node") ? ["basedpyright", "pyright"] : ["basedpyright"];
      const pythonPath = find.inProject(VIRTUAL_ENVS.map((name) => `${name}/bin/python`));
      return names.map((name) => ({
        argv: [`${name}-langserver`, "--stdio"],
        configuration: { python: { pythonPath } },
      }));
    },
  },
  {
    name: "go",
    ids: { ".go": "go" },
    wanted: "gopls",
    servers: () => [
      { argv: ["gopls"], env: { GOTOOLCHAIN: "local", GOPROXY: "off" }, options: { pullDiagnostics: true } },
    ],
  },
  {
    name: "rust",
    ids: { ".rs": "rust" },
    wanted: "rust-analyzer",
    servers(_find, tempDir) {
      const env = { RUSTUP_AUTO_INSTALL: "0", CARGO_NET_OFFLINE: "true", CARGO_TARGET_DIR: join(tempDir, "target") };
      // `cargo check` would end long after the edit that started it.
      const options = { checkOnSave: false, cachePriming: { enable: false } };
      return [{ argv: ["rust-analyzer"], env, options, configuration: { "rust-analyzer": options } }];
    },
  },
];

/** Those from settings come first, so they win an extension. */
export function languagesOf({ languageServers = {} }: Settings): Language[] {
  const entries = Object.entries(languageServers).map(([name, entry]) => ({ name: name.toLowerCase(), entry }));
  const configured = entries.flatMap(({ name, entry }) => (entry ? configuredLanguage(name, entry) : []));
  return [...configured, ...BUILT_IN.filter((language) => !entries.some(({ name }) => name === language.name))];
}

function configuredLanguage(name: string, { command, extensions, languageId }: LanguageServer): Language {
  const replaced = BUILT_IN.find((language) => language.name === name);
  const ids = (extensions ?? Object.keys(replaced?.ids ?? {})).map((given) => {
    const extension = `.${given.trim().replace(/^\*?\.?/, "")}`.toLowerCase();
    return [extension, languageId ?? replaced?.ids[extension] ?? name];
  });
  return { name, ids: Object.fromEntries(ids), wanted: command[0] ?? "", servers: () => [{ argv: command }] };
}

export function languageIdOf(language: Language, path: string): string | undefined {
  return language.ids[extname(path).toLowerCase()];
}

/** Undefined for what is not checked: a file that is absent, over 1 MB, or not text. */
export function sourceText(path: string): string | undefined {
  const text = smallText(path);
  const isWhole = text !== "" || statsOf(path)?.size === 0;
  return isWhole && !text.includes("\0") ? text.replace(/^\uFEFF/, "") : undefined;
}

/** Looks from one folder up to the top of the repository, where a monorepo keeps its packages. */
export class Finder {
  readonly #paths: Paths;
  readonly #folders: readonly string[];

  constructor(paths: Paths, folder: string) {
    const top = checkoutOf(paths.workspace) ?? paths.workspace;
    this.#paths = paths;
    this.#folders = ancestors(folder).filter((above) => isInside(top, above));
  }

  inProject(wanted: readonly string[]): string | undefined {
    return this.#candidates(wanted).find(existsSync);
  }

  /** The project's own copy, or else the one on PATH. */
  program(name: string): string | undefined {
    if (!name.includes("/")) {
      return this.inProject(PROGRAM_FOLDERS.map((bin) => join(bin, name))) ?? findProgram(this.#paths, name);
    }
    const path = absolutePath(this.#paths, name);
    return existsSync(path) ? path : undefined;
  }

  /** The first of the language's servers that is installed. */
  launch(language: Language, tempDir: string): Launch | undefined {
    return language.servers(this, tempDir).flatMap(({ argv: [name = "", ...args], ...launch }) => {
      const program = this.program(name);
      return program ? [{ ...launch, argv: [program, ...args] }] : [];
    })[0];
  }

  /** Changes when packages are installed, which undo does not record and so no server is told of. */
  packagesStamp(): string {
    const libraries = this.#candidates(VIRTUAL_ENVS.map((venv) => `${venv}/lib`));
    const sites = libraries.flatMap((lib) => entriesOf(lib).map((entry) => join(lib, entry.name, "site-packages")));
    return [...this.#candidates(MANIFESTS.split(" ")), ...sites].map((path) => statsOf(path)?.mtimeMs).join();
  }

  #candidates(wanted: readonly string[]): string[] {
    return this.#folders.flatMap((folder) => wanted.map((path) => join(folder, path)));
  }
}

/** The major version of the TypeScript that this `tsc` belongs to, or NaN. */
function typescriptVersion(tsc: string | undefined): number {
  if (!tsc) return Number.NaN;
  // npm links to the package's own file, and pnpm writes a script beside the package.
  const homes = [join(dirname(tsc), "../typescript"), join(dirname(realOrSame(tsc)), "..")];
  const manifest = homes.map((home) => smallText(join(home, "package.json"))).find(Boolean);
  return Number(/"version":\s*"(\d+)/.exec(manifest ?? "")?.[1]);
}

export function checkLanguageServers({ paths, settings, trusted }: Project): Finding[] {
  const finder = new Finder(paths, paths.workspace);
  const configured = Object.keys(settings.languageServers ?? {}).map((name) => name.toLowerCase());
  return languagesOf(settings).map((language): Finding => {
    const { name, wanted } = language;
    const program = finder.launch(language, paths.projectDir)?.argv[0];
    if (program && trusted) return { level: "ok", text: `${name}: ${shortPath(paths, program)}` };
    if (program) return { level: "note", text: `${name}: ${shortPath(paths, program)}, once you run zencode trust` };
    if (!configured.includes(name)) return { level: "note", text: `${name}: none; it would use ${wanted}` };
    const remedy = 'Install it, or mend its command under "languageServers" in settings.';
    return { level: "warning", text: `${name}: ${wanted} was not found.`, remedy };
  });
}
