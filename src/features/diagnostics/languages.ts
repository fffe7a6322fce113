import { extname, join } from "node:path";
import type { Env } from "../../host/paths.ts";
import type { JsonObject } from "../../kernel/message.ts";
import type { Settings } from "../../settings/schema.ts";

/** How to start one server and talk to it. */
export interface Launch {
  argv: readonly string[];
  env?: Env;
  /** Its `initializationOptions`. */
  options?: JsonObject;
  /** The answers to `workspace/configuration`, by section. */
  configuration?: JsonObject;
  /** `tsserver` gives errors on request only through a command. `rust-analyzer` gives none until it has loaded. */
  dialect?: "tsserver" | "rust-analyzer";
}

export interface Finder {
  /** The project's own copy, or else the one on PATH. */
  program(name: string): string | undefined;
  /** The major version of the TypeScript that this `tsc` belongs to, or NaN. */
  typescriptVersion(tsc: string): number;
  /** The interpreter of the project's virtual environment. */
  python(): string | undefined;
  tempDir: string;
}

export interface Language {
  name: string;
  /** The protocol's name for the language of each extension. */
  ids: Readonly<Record<string, string>>;
  /** What to install. */
  wanted: string;
  /** When one of these changes, packages were probably installed, and the server starts afresh. */
  manifests: readonly string[];
  launch(find: Finder): Launch | undefined;
}

const NO_TYPE_DOWNLOADS = {
  disableAutomaticTypeAcquisition: true,
  tsserver: { automaticTypeAcquisition: { enabled: false } },
};

const typescript: Language = {
  name: "typescript",
  ids: {
    ...{ ".ts": "typescript", ".mts": "typescript", ".cts": "typescript", ".tsx": "typescriptreact" },
    ...{ ".js": "javascript", ".mjs": "javascript", ".cjs": "javascript", ".jsx": "javascriptreact" },
  },
  wanted: "TypeScript 7, or typescript-language-server for an older TypeScript",
  manifests: ["node_modules", "package-lock.json", "pnpm-lock.yaml", "yarn.lock", "bun.lock"],
  launch(find) {
    const env = { npm_config_offline: "true" };
    const tsc = find.program("tsc");
    if (tsc && find.typescriptVersion(tsc) >= 7) {
      const configuration = { typescript: NO_TYPE_DOWNLOADS, "js/ts": NO_TYPE_DOWNLOADS };
      return { argv: [tsc, "--lsp", "--stdio"], env, configuration };
    }
    const server = find.program("typescript-language-server");
    const options = { disableAutomaticTypingAcquisition: true, tsserver: { useSyntaxServer: "never" } };
    return server ? { argv: [server, "--stdio"], env, options, dialect: "tsserver" } : undefined;
  },
};

const python: Language = {
  name: "python",
  ids: { ".py": "python", ".pyi": "python" },
  wanted: "basedpyright, or pyright and Node",
  manifests: ["uv.lock", "poetry.lock"],
  launch(find) {
    // Without Node, the pyright that pip installs would download one.
    const server =
      find.program("basedpyright-langserver") ?? (find.program("node") && find.program("pyright-langserver"));
    const env = { npm_config_offline: "true", PYRIGHT_PYTHON_IGNORE_WARNINGS: "1" };
    const configuration = { python: { pythonPath: find.python() } };
    return server ? { argv: [server, "--stdio"], env, configuration } : undefined;
  },
};

const go: Language = {
  name: "go",
  ids: { ".go": "go" },
  wanted: "gopls",
  manifests: ["go.mod", "go.sum"],
  launch(find) {
    const server = find.program("gopls");
    const env = { GOTOOLCHAIN: "local", GOPROXY: "off" };
    return server ? { argv: [server], env, options: { pullDiagnostics: true } } : undefined;
  },
};

const rust: Language = {
  name: "rust",
  ids: { ".rs": "rust" },
  wanted: "rust-analyzer",
  manifests: ["Cargo.toml", "Cargo.lock"],
  launch(find) {
    const server = find.program("rust-analyzer");
    const env = { RUSTUP_AUTO_INSTALL: "0", CARGO_NET_OFFLINE: "true", CARGO_TARGET_DIR: join(find.tempDir, "target") };
    // `cargo check` would end long after the edit that started it.
    const options = { checkOnSave: false, cachePriming: { enable: false } };
    const configuration = { "rust-analyzer": options };
    return server ? { argv: [server], env, options, configuration, dialect: "rust-analyzer" } : undefined;
  },
};

const BUILT_IN = [typescript, python, go, rust];

/** Those from settings come first, so they win an extension. */
export function languagesOf({ languageServers = {} }: Settings): Language[] {
  const entries = Object.entries(languageServers).map(([name, entry]) => ({ name: name.toLowerCase(), entry }));
  const configured = entries.flatMap(({ name, entry }): Language[] => {
    if (!entry) return [];
    const replaced = BUILT_IN.find((language) => language.name === name);
    const [program = "", ...args] = entry.command;
    const extensions = entry.extensions?.map((given) =>
      given
        .trim()
        .toLowerCase()
        .replace(/^\*?\.?/, "."),
    );
    const ids = (extensions ?? Object.keys(replaced?.ids ?? {})).map((extension) => [
      extension,
      entry.languageId ?? replaced?.ids[extension] ?? name,
    ]);
    function launch(find: Finder): Launch | undefined {
      const found = find.program(program);
      return found ? { argv: [found, ...args] } : undefined;
    }
    return [{ name, ids: Object.fromEntries(ids), wanted: program, manifests: replaced?.manifests ?? [], launch }];
  });
  return [...configured, ...BUILT_IN.filter((language) => !entries.some(({ name }) => name === language.name))];
}

export function languageIdOf(language: Language, path: string): string | undefined {
  return language.ids[extname(path).toLowerCase()];
}
