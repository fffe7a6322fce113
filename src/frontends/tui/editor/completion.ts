import type { Choice } from "../../../kernel/extension.ts";
import { Menu } from "../menu.ts";
import type { Draft } from "./draft.ts";

export interface CompletionSources {
  commands(): readonly { name: string; summary: string }[];
  files(): Promise<readonly string[]>;
  /** Files or commands have arrived, and the menu may have changed. */
  changed(): void;
}

const FILES_OFFERED = 30;

/** The menu that `/` and `@` open under the draft. Each choice's value is the text that it puts in. */
export class Completion {
  menu: Menu<string> | undefined;
  readonly #draft: Draft;
  readonly #sources: CompletionSources;
  #word = "";
  #files: FileMatcher | "loading" | undefined;

  constructor(draft: Draft, sources: CompletionSources) {
    this.#draft = draft;
    this.#sources = sources;
  }

  /** Whether taking the selected choice would change what is typed. */
  get adds(): boolean {
    return this.menu?.selected !== undefined && this.menu.selected.value !== this.#word;
  }

  get isCommand(): boolean {
    return this.#word.startsWith("/");
  }

  update(): void {
    const before = this.#draft.text.slice(0, this.#draft.caret);
    const word =
      (/^\/[\p{L}\p{N}_:.-]*$/u.exec(before) ?? /(?<=^|[\s(])@(?:"[^"\n]*|[^\s"]*)$/.exec(before))?.[0] ?? "";
    if (!word) this.close();
    else if (word !== this.#word) this.#offer(word);
  }

  commandsChanged(): void {
    if (!this.isCommand) return;
    const selected = this.menu?.selected?.value;
    this.#offer(this.#word);
    if (this.menu)
      this.menu.index = Math.max(
        0,
        this.menu.choices.findIndex(({ value }) => value === selected),
      );
    this.#sources.changed();
  }

  accept(): void {
    const { caret } = this.#draft;
    const chosen = this.menu?.selected;
    if (chosen) this.#draft.replace(caret - this.#word.length, caret, `${chosen.value} `);
    this.close();
  }

  /** The list of files is let go too: it can be large, and the next one should be fresh. */
  close(): void {
    [this.menu, this.#word, this.#files] = [undefined, "", undefined];
  }

  #offer(word: string): void {
    this.#word = word;
    const choices = this.isCommand ? this.#commands(word.slice(1)) : this.#paths(word.replace(/^@"?/, ""));
    this.menu = choices.length > 0 ? new Menu(choices, 0) : undefined;
  }

  #commands(typed: string): Choice<string>[] {
    return this.#sources
      .commands()
      .filter(({ name }) => name.toLowerCase().startsWith(typed.toLowerCase()))
      .sort((a, b) => Number(b.name === typed) - Number(a.name === typed))
      .map(({ name, summary }) => ({ label: `/${name}`, detail: summary, value: `/${name}` }));
  }

  #paths(typed: string): Choice<string>[] {
    if (this.#files instanceof FileMatcher)
      return this.#files.best(typed, FILES_OFFERED).map((path) => ({ label: path, value: mentionOf(path) }));
    if (!this.#files) void this.#loadFiles();
    return [];
  }

  async #loadFiles(): Promise<void> {
    this.#files = "loading";
    const paths = await this.#sources.files();
    if (this.#files !== "loading") return;
    this.#files = new FileMatcher(paths);
    this.#offer(this.#word);
    this.#sources.changed();
  }
}

/** Without quotes, a space or a mark of punctuation could end the mention. */
function mentionOf(path: string): string {
  return /^[\p{L}\p{N}_./@+-]+$/u.test(path) && !path.endsWith(".") ? `@${path}` : `@"${path}"`;
}

/** Finds paths by a few of their letters. One pass and no sorting of the whole list, so a huge repository stays quick. */
export class FileMatcher {
  readonly #paths: readonly string[];
  readonly #lowered: readonly string[];

  constructor(paths: readonly string[]) {
    this.#paths = paths;
    this.#lowered = paths.map((path) => path.toLowerCase());
  }

  best(query: string, count: number): string[] {
    const wanted = query.toLowerCase().replace(/^\.\//, "");
    const best: { index: number; cost: number }[] = [];
    this.#lowered.forEach((path, index) => {
      const cost = mismatch(path, wanted) * 10_000 + path.length;
      if (cost >= (best[count - 1]?.cost ?? Number.POSITIVE_INFINITY)) return;
      best.splice(best.findLastIndex((other) => other.cost <= cost) + 1, 0, { index, cost });
      best.length = Math.min(best.length, count);
    });
    return best.flatMap(({ index }) => this.#paths[index] ?? []);
  }
}

/** Best is the start of the file's name, then any part of the name, of the path, and last the letters in order. */
function mismatch(path: string, wanted: string): number {
  if (path === wanted || !wanted) return 0;
  if (path.includes(wanted)) {
    const name = path.lastIndexOf("/") + 1;
    if (path.startsWith(wanted, name)) return 1;
    return path.includes(wanted, name) ? 2 : 3;
  }
  let at = 0;
  for (let index = 0; index < wanted.length; index++) {
    at = path.indexOf(wanted.charAt(index), at) + 1;
    if (at === 0) return Number.POSITIVE_INFINITY;
  }
  return 4;
}
