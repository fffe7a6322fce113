import { existsSync } from "node:fs";
import { dirname } from "node:path";
import { isInside } from "../../host/paths.ts";
import type { FeatureHost } from "../../kernel/feature.ts";
import { textPart } from "../../kernel/message.ts";
import type { Effect, Output } from "../../kernel/tool.ts";
import { messageOf } from "../../util/errors.ts";
import type { Checker } from "./checker.ts";
import { Finder, type Language, languageIdOf, languagesOf, sourceText } from "./languages.ts";

/** How long an edit's result waits: for a server's first check, and for each later one. */
const LIMITS = { coldMs: 20_000, warmMs: 4_000 };
const SLOW_MS = 1000;

/** `checker` resolves to undefined if the server could not be started. */
type Started = { checker: Promise<Checker | undefined>; finder: Finder; stamp: string };
/** `before` is undefined for a new file. */
type Write = { language: Language; path: string; before: string | undefined };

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
  async run(files: readonly Effect[], proceed: () => Promise<Output>, signal: AbortSignal): Promise<Output> {
    const writes: Write[] = [];
    for (const { type, target: path } of files) {
      const language = this.#languages.find((one) => languageIdOf(one, path));
      if (!language || !isInside(this.#host.workspace, path)) continue;
      void this.#checkerFor(language, path)?.then((checker) => checker?.warm(path).catch(() => {}));
      if (type !== "write") continue;
      const before = sourceText(path);
      if (before !== undefined || !existsSync(path)) writes.push({ language, path, before });
    }
    const output = await proceed();
    if ((output.status ?? "ok") !== "ok") return output;
    let { content, display } = output;
    for (const write of writes) {
      const errors = await this.#check(write, signal).catch((error) => this.#failed(write.language, error));
      if (!errors) continue;
      content = typeof content === "string" ? `${content}\n\n${errors}` : [...content, textPart(errors)];
      if (display?.type === "diff") display = { ...display, warning: `${display.warning ?? ""}${errors}\n` };
    }
    return { ...output, content, display };
  }

  /** Resolves to the text for the model, if there are new errors. */
  async #check({ language, path, before }: Write, signal: AbortSignal): Promise<string | undefined> {
    const { name, wanted } = language;
    const after = sourceText(path);
    if (after === undefined || after === before) return undefined;
    const starting = this.#checkerFor(language, path);
    if (!starting) {
      this.#sayOnce(
        `${name} missing`,
        `Edits to ${name} files are not checked for errors. That needs ${wanted}.`,
        "info",
      );
    }
    const checker = await starting;
    if (!checker) return undefined;

    const limit = checker.isWarm ? this.#limits.warmMs : this.#limits.coldMs;
    const slow = setTimeout(() => this.#host.main.emit({ type: "activity", text: "Checking for new errors" }), SLOW_MS);
    const report = await checker.check({ path, before, after }, limit, signal).finally(() => clearTimeout(slow));
    if (signal.aborted) return undefined;
    const { failure } = checker.server;
    if (failure) this.#sayOnce(`${name} failed`, `The ${name} language server ${failure}. Edits go on unchecked.`);
    else if (report === undefined) {
      const text = `The ${name} language server gave no answer within ${limit / 1000} s. Edits are checked only when it does.`;
      this.#sayOnce(`${name} slow`, text);
    }
    return report;
  }

  /** Starts the server in the background, and again after packages have changed. Undefined if none is installed. */
  #checkerFor(language: Language, path: string): Started["checker"] | undefined {
    const host = this.#host;
    const known = this.#started.get(language);
    const finder = known?.finder ?? new Finder(host.paths, dirname(path));
    const stamp = finder.packagesStamp(language);
    if (known?.stamp === stamp) return known.checker;
    void known?.checker.then((old) => old?.server.end("was replaced"));
    this.#started.delete(language);
    const launch = language.launch(finder, host.shell.tempDir);
    if (!launch) return undefined;
    const checker = import("./checker.ts")
      .then(({ startChecker }) => startChecker(host, language, launch))
      .catch((error) => this.#failed(language, error));
    this.#started.set(language, { checker, finder, stamp });
    return checker;
  }

  #failed({ name }: Language, error: unknown): undefined {
    this.#sayOnce(`${name} failed`, `The ${name} language server cannot be used: ${messageOf(error)}`);
  }

  #sayOnce(topic: string, text: string, level: "info" | "warning" = "warning"): void {
    if (!this.#said.has(topic)) this.#host.main.emit({ type: "notice", level, text });
    this.#said.add(topic);
  }
}
