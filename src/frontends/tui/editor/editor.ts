import type { CommandInfo } from "../../../kernel/extension.ts";
import type { Attachment } from "../../../kernel/seam.ts";
import { hideKeys } from "../../../util/key-shapes.ts";
import { mentionsIn } from "../../../util/mentions.ts";
import { sizeInWords } from "../../../util/words.ts";
import { Menu, VERTICAL } from "../menu.ts";
import { type Input, keyOf } from "../screen/keyboard.ts";
import type { Frame } from "../screen/screen.ts";
import { dim, PROMPT_MARK } from "../screen/style.ts";
import { commandChoices, fileChoices, unfinishedWord } from "./completion.ts";
import { Draft } from "./draft.ts";
import { caretAfterMove, viewDraft } from "./draft-view.ts";
import type { History } from "./history.ts";

const NEW_LINE_KEYS = ["alt+enter", "shift+enter", "ctrl+enter", "ctrl+j"];

/** `typed` has labels where `text` has long pastes. */
export type Submission = { text: string; typed: string };

interface Sources {
  commands(): readonly CommandInfo[];
  files(): Promise<readonly string[]>;
  redraw(): void;
}

/** The prompt: a draft with history, and the menu that `/` and `@` open under it. */
export class Editor {
  readonly draft = new Draft();
  readonly history: History;
  menu: Menu<string> | undefined;
  readonly #sources: Sources;
  /** By label. They outlast the draft, since a prompt may come back to it. */
  readonly #images = new Map<string, Attachment>();
  /** What the menu completes. */
  #word = "";
  #files: readonly string[] | undefined;

  constructor(history: History, sources: Sources) {
    this.history = history;
    this.#sources = sources;
  }

  /** Returns what is to be sent, if the input sends it. */
  handle(input: Input, width: number): Submission | undefined {
    const key = keyOf(input);
    const by = VERTICAL[key];
    if (key === "enter") return this.#enter();
    if (by && this.menu) this.menu.move(by);
    else if (by) this.#moveVertically(by, width);
    else if (key === "tab" && this.menu) this.complete();
    else {
      if (NEW_LINE_KEYS.includes(key)) this.draft.insert("\n");
      else this.draft.handle(input);
      this.#openMenu(unfinishedWord(this.draft.before));
    }
    return undefined;
  }

  /** Whether the key would move within the draft, or work its open menu. */
  needs(key: string, width: number): boolean {
    const by = VERTICAL[key];
    if (this.menu) return by !== undefined || key === "escape";
    return by !== undefined && caretAfterMove(this.draft, by, width) !== undefined;
  }

  /** Takes the menu's choice and closes it. False if that added nothing to what was typed. */
  complete(): boolean {
    const [word, chosen] = [this.#word, this.menu?.selected?.value];
    if (chosen) this.draft.insert(`${chosen} `, -word.length);
    this.closeMenu();
    return chosen !== undefined && chosen !== word;
  }

  closeMenu(): void {
    this.#openMenu("");
  }

  /** For when files or commands have arrived. */
  refreshMenu(): void {
    this.#openMenu(this.#word);
    this.#sources.redraw();
  }

  /** Up brings back the draft that this replaces. */
  replace(text: string): void {
    if (this.draft.text) this.history.keep(this.draft.value);
    this.set(text);
  }

  set(text: string): void {
    this.draft.value = text;
    this.closeMenu();
  }

  /** Puts text that was not delivered in front of whatever has been typed since. */
  giveBack(text: string): void {
    this.set([text, this.draft.value].filter(Boolean).join("\n"));
  }

  addImage(image: Exclude<Attachment, string>): void {
    const label = `[Image ${this.#images.size + 1}: ${sizeInWords(image.bytes.length)}]`;
    this.#images.set(label, image);
    this.draft.insert(`${label} `);
    this.closeMenu();
    this.#sources.redraw();
  }

  /** Only an `@` in what was `typed` attaches a file: one in a long paste was not meant to. */
  attachmentsOf({ typed }: Submission): Attachment[] {
    return [
      ...mentionsIn(typed),
      ...[...this.#images].flatMap(([label, image]) => (typed.includes(label) ? image : [])),
    ];
  }

  view(width: number, height: number, placeholder: string): Frame {
    const { text, caret } = this.draft;
    if (!text) return { rows: [PROMPT_MARK + dim(placeholder)], caret: { row: 0, column: 2 } };
    return viewDraft(hideKeys(text), caret, PROMPT_MARK, width, height);
  }

  #enter(): Submission | undefined {
    const { draft } = this;
    if (draft.before.endsWith("\\")) {
      draft.insert("\n", -1);
      return undefined;
    }
    // A command that Enter completes runs at once, where a path is only part of a sentence.
    const isCommand = this.#word.startsWith("/");
    if (this.complete() && !isCommand) return undefined;
    const [text, typed] = [draft.value.trim(), draft.text.trim()];
    this.set("");
    if (!text) return undefined;
    this.history.add(text);
    return { text, typed };
  }

  #moveVertically(by: -1 | 1, width: number): void {
    const { draft } = this;
    const caret = caretAfterMove(draft, by, width);
    const recalled = caret === undefined ? this.history.step(by, draft.value) : undefined;
    draft.caret = caret ?? draft.caret;
    if (recalled !== undefined) this.set(recalled);
  }

  #openMenu(word: string): void {
    const isMention = word.startsWith("@");
    // The list of files is let go after each use: it can be large, and the next one should be fresh.
    if (!isMention) this.#files = undefined;
    else if (!this.#files) void this.#loadFiles();
    const choices = isMention ? fileChoices(word, this.#files ?? []) : commandChoices(word, this.#sources.commands());
    const selected = word === this.#word ? this.menu?.selected?.value : undefined;
    [this.#word, this.menu] = [word, word && choices.length > 0 ? new Menu(choices, selected) : undefined];
  }

  async #loadFiles(): Promise<void> {
    this.#files = [];
    this.#files = await this.#sources.files();
    this.refreshMenu();
  }
}
