import type { Choice } from "../../kernel/extension.ts";
import { oneLine } from "../../util/escape.ts";
import { clip, padded, widthOf } from "./screen/layout.ts";
import { bold, cyan, dim } from "./screen/style.ts";

/** A list with at most one choice selected. */
export class Menu<T> {
  readonly choices: readonly Choice<T>[];
  index: number | undefined;

  constructor(choices: readonly Choice<T>[], index?: number) {
    this.choices = choices;
    this.index = index;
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
