import type { Choice } from "../../kernel/extension.ts";
import { oneLine } from "../../util/escape.ts";
import { clip, padded, widthOf } from "./screen/layout.ts";
import { bold, cyan, dim } from "./screen/style.ts";

export const VERTICAL: Readonly<Record<string, -1 | 1>> = { up: -1, "ctrl+p": -1, down: 1, "ctrl+n": 1 };

/** A list with at most one choice selected. */
export class Menu<T> {
  readonly choices: readonly Choice<T>[];
  index: number | undefined;

  constructor(choices: readonly Choice<T>[], selected?: T) {
    this.choices = choices;
    const index = selected === undefined ? 0 : choices.findIndex(({ value }) => value === selected);
    this.index = Math.max(0, index);
  }

  get selected(): Choice<T> | undefined {
    return this.index === undefined ? undefined : this.choices[this.index];
  }

  move(by: -1 | 1): void {
    const count = this.choices.length;
    if (count > 0) this.index = ((this.index ?? (by > 0 ? -1 : 0)) + by + count) % count;
  }

  rows(width: number, height: number): string[] {
    const count = this.choices.length;
    const room = count > height ? Math.max(1, height - 1) : count;
    const first = Math.max(0, Math.min((this.index ?? 0) - Math.floor(room / 2), count - room));
    const visible = this.choices.slice(first, first + room);
    const labels = visible.map(({ label, detail }) =>
      clip(oneLine(label, width), detail ? Math.max(24, Math.floor(width * 0.6)) : width),
    );
    const column = Math.max(...labels.map(widthOf)) + 2;
    const rows = labels.map((label, offset) => {
      const detail = oneLine(visible[offset]?.detail ?? "", width);
      const text = detail ? padded(label, column) : label;
      return (first + offset === this.index ? bold(cyan(`▸ ${text}`)) : `  ${text}`) + dim(detail);
    });
    return count > room ? [...rows, dim(`  ${(this.index ?? 0) + 1} of ${count}`)] : rows;
  }
}
