// What a front end gives the slash commands.

import type { Choice, Ui } from "../../kernel/extension.ts";
import type { TurnInfo } from "../../kernel/outcome.ts";
import { describePatch } from "../../util/change-report.ts";
import { escapeControls, oneLine } from "../../util/escape.ts";
import { plain } from "../../util/paint.ts";
import { table } from "../../util/words.ts";
import type { AgentHandle } from "../agent-handle.ts";

export interface FrontEnd {
  readonly handle: AgentHandle;
  readonly ui: FrontEndUi;
  /** An editor has none. It chooses the session itself, so it gets no command that would change that. */
  quit?(): void;
  /** Shows the end of the conversation again. */
  replay?(): Promise<void>;
  /** Puts what was typed for that turn in the draft. */
  editPrompt?(turn: TurnInfo): void;
  /** For `/help`. */
  readonly keys?: Definitions;
}

export type Definitions = readonly (readonly [term: string, meaning: string])[];

/** What the built-in commands use beyond `Ui`. */
export interface FrontEndUi extends Ui {
  list(definitions: Definitions): void;
  pick<T>(title: string, choices: readonly Choice<T>[], options?: PickOptions<T>): Promise<T | undefined>;
}

export interface PickOptions<T> {
  /** Typing narrows the list. */
  search?: boolean;
  /** Offered last, for a search that names something which the list does not have. */
  other?(typed: string): Choice<T> | undefined;
  selected?: T;
}

const LEVEL_LABELS = { info: "", warning: "Warning: ", error: "Error: " };

/** For a front end that shows only text. `choose` resolves to the position of one of its labels. */
export function textUi(
  write: (text: string) => void,
  choose: (title: string, labels: readonly string[]) => Promise<number | undefined>,
): FrontEndUi {
  function print(lines: readonly string[]): void {
    if (lines.length > 0) write(lines.join("\n"));
  }
  async function pick<T>(title: string, choices: readonly Choice<T>[]): Promise<T | undefined> {
    const labels = choices.map(({ label, detail }) => oneLine(detail ? `${label} (${detail})` : label, 300));
    return choices[(await choose(escapeControls(title), labels)) ?? -1]?.value;
  }
  return {
    say: (text, level = "info") => write(LEVEL_LABELS[level] + escapeControls(text)),
    print: (lines) => print(lines(plain)),
    list: (definitions) => write(escapeControls(table(definitions))),
    showDiff: (files) => print(files.flatMap((file) => describePatch(file))),
    pick,
    confirm: pick,
  };
}
