import type { AgentStatus } from "../../../agent/agent.ts";
import type { Mode } from "../../../kernel/approval.ts";
import { oneLine } from "../../../util/escape.ts";
import { formatCost } from "../../../util/figures.ts";
import { tokensInUse } from "../../agent-handle.ts";
import { dotted, widthOf } from "../screen/layout.ts";
import { bold, cyan, dim, green, magenta, red, type Style } from "../screen/style.ts";

const MODE_STYLES: Readonly<Record<Mode, Style>> = { plan: magenta, ask: cyan, auto: green, yolo: red };
const NEARLY_FULL = 80;

/** Mode, model, context used and cost. On a narrow screen the words shorten, and no figure is dropped. */
export function footer(status: AgentStatus, width: number): string {
  const { mode, model, usage, costUsd } = status;
  const percent = Math.round((100 * tokensInUse(status)) / status.contextWindow);
  const row = (label: string, word: string): string =>
    `  ${dotted([
      MODE_STYLES[mode](mode),
      dim(label),
      (percent >= NEARLY_FULL ? bold : dim)(`${percent}% ${word}`),
      // Whether the model has a price shows only once it has been used.
      costUsd !== null && usage.input > 0 && dim(formatCost(costUsd)),
    ])}`;
  const name = model.slice(model.lastIndexOf("/") + 1);
  const full = row(oneLine(name, width), "context");
  if (widthOf(full) <= width) return full;
  return row(oneLine(name, Math.max(4, width - widthOf(row("", "ctx")) - 3)), "ctx");
}
