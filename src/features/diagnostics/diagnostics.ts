import { existsSync } from "node:fs";
import { dirname } from "node:path";
import { isInside, shownPath } from "../../host/paths.ts";
import type { FeatureHost } from "../../kernel/feature.ts";
import { textPart } from "../../kernel/message.ts";
import type { Effect, Output } from "../../kernel/tool.ts";
import { messageOf } from "../../util/errors.ts";
import type { Checker, Edit } from "./checker.ts";
import { Finder, type Language, languageIdOf, languagesOf, sourceText } from "./languages.ts";
import type { Problem } from "./server.ts";

/** How long an edit's result waits: for a server's first check, and for each later one. */
const LIMITS = { coldMs: 20_000, warmMs: 4_000 };
const SLOW_MS = 1000;
const SHOWN = 10;
const MESSAGE_LENGTH = 400;

/** `checker` resolves to undefined if the server could not be started. */
type Started = { checker: Promise<Checker | undefined>; finder: Finder; stamp: string };

/** A session's language servers, one for each language. They end with its shell. */
export class Diagnostics {
  readonly #host: FeatureHost;
  readonly #limits: typeof LIMITS;
  readonly #languages: readonly Language[];
  readonly #started = new Map<Language, Started>();
  readonly #said = new Set<string>();

  constructor(host: FeatureHost, limits = LIMITS) {
    this.#host = host;
    this.#limits = limits;
    this.#languages = languagesOf(host.settings);
    for (const { name, ids } of this.#languages) {
      if (Object.keys(ids).length === 0) host.main.warn(`languageServers.${name} needs "extensions", and is not used.`);
    }
  }

  /** Runs an action that reads or writes these files, and adds the errors that it caused to its output. */
  async run(effects: readonly Effect[], proceed: () => Promise<Output>, signal: AbortSignal): Promise<Output> {
    const files = effects.flatMap(({ type, target: path }) => {
      const language = this.#languages.find((one) => languageIdOf(one, path));
      return language && isInside(this.#host.workspace, path) ? [{ type, path, language }] : [];
    });
    const writes = files
      .filter(({ type }) => type === "write")
      .map((file) => ({ ...file, before: existsSync(file.path) ? sourceText(file.path) : "" }));
    for (const { language, path } of writes.length > 0 ? [] : files) {
      void this.#checkerFor(language, path)?.then((checker) => checker?.warm(path).catch(() => {}));
    }
    const output = await proceed();
    if ((output.status ?? "ok") !== "ok") return output;
    const problems: Problem[] = [];
    for (const { language, path, before } of writes) {
      const after = sourceText(path);
      if (before === undefined || after === undefined || after === before) continue;
      problems.push(...(await this.#check(language, { path, before, after }, signal)));
    }
    return problems.length > 0 ? withErrors(output, reportOf(problems, this.#host.workspace)) : output;
  }

  async #check(language: Language, edit: Edit, signal: AbortSignal): Promise<Problem[]> {
    const { name, wanted } = language;
    const starting = this.#checkerFor(language, edit.path);
    if (!starting) this.#sayOnce(`Edits to ${name} files are not checked for errors. That needs ${wanted}.`, "info");
    const checker = await starting;
    if (!checker) return [];

    const limit = checker.isWarm ? this.#limits.warmMs : this.#limits.coldMs;
    const slow = setTimeout(() => this.#host.main.emit({ type: "activity", text: "Checking for new errors" }), SLOW_MS);
    const found = await checker.check(edit, limit, signal).finally(() => clearTimeout(slow));
    const fault = checker.server.failure ?? (found || signal.aborted ? undefined : "is slow to answer");
    if (fault) this.#sayOnce(`The ${name} language server ${fault}. Until it answers, edits go on unchecked.`);
    return found ?? [];
  }

  /** Starts the server in the background, and again after packages have changed. Undefined if none is installed. */
  #checkerFor(language: Language, path: string): Started["checker"] | undefined {
    const host = this.#host;
    const known = this.#started.get(language);
    const finder = known?.finder ?? new Finder(host.paths, dirname(path));
    const stamp = finder.packagesStamp();
    if (known?.stamp === stamp) return known.checker;
    void known?.checker.then((old) => old?.server.end("was replaced"));
    this.#started.delete(language);
    const launch = finder.launch(language, host.shell.tempDir);
    if (!launch) return undefined;
    const checker = import("./checker.ts")
      .then(({ startChecker }) => startChecker(host, language, launch))
      .catch((error) => this.#sayOnce(`The ${language.name} language server cannot be used: ${messageOf(error)}`));
    this.#started.set(language, { checker, finder, stamp });
    return checker;
  }

  #sayOnce(text: string, level: "info" | "warning" = "warning"): undefined {
    if (!this.#said.has(text)) this.#host.main.emit({ type: "notice", level, text });
    this.#said.add(text);
  }
}

function reportOf(problems: readonly Problem[], workspace: string): string {
  const lines = problems.slice(0, SHOWN).map(({ path, line, column, message }) => {
    const text = message.slice(0, MESSAGE_LENGTH).replace(/\s+/g, " ");
    return `${shownPath(workspace, path)}:${line + 1}:${column + 1}: ${text}`;
  });
  const more = problems.length > SHOWN ? [`and ${problems.length - SHOWN} more`] : [];
  return [`New error${problems.length === 1 ? "" : "s"} after this edit:`, ...lines, ...more].join("\n");
}

function withErrors({ content, display, ...output }: Output, errors: string): Output {
  return {
    ...output,
    content: typeof content === "string" ? `${content}\n\n${errors}` : [...content, textPart(errors)],
    display: display?.type === "diff" ? { ...display, warning: `${errors}\n` } : display,
  };
}
