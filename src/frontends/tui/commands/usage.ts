import { formatCost, formatTokens } from "../../../util/figures.ts";
import { definitions, padded } from "../screen/layout.ts";
import { blue, cyan, dim, green, magenta, yellow } from "../screen/style.ts";
import { tokensInUse } from "../status/footer.ts";
import type { SlashCommand } from "./command.ts";

/** Each part has a pattern as well as a colour, so that the bar reads without colour. */
const PARTS = [
  { key: "system", label: "Instructions", cell: magenta("█") },
  { key: "tools", label: "Tools", cell: blue("▓") },
  { key: "user", label: "Your messages", cell: cyan("▒") },
  { key: "replies", label: "Replies", cell: green("▚") },
  { key: "results", label: "Tool results", cell: yellow("▄") },
] as const;
const FREE = dim("·");

const context: SlashCommand = {
  name: "context",
  summary: "Show what fills the context window",
  anytime: true,
  run({ agent, print, width }) {
    const status = agent.status();
    const [used, window] = [tokensInUse(status), status.contextWindow];
    const cells = Math.max(PARTS.length, Math.min(60, width - 4));
    const filled = PARTS.flatMap(({ key, cell }) =>
      Array<string>(Math.ceil((cells * status.context[key]) / Math.max(used, window))).fill(cell),
    );
    const row = (cell: string, label: string, tokens: number): string =>
      `  ${cell} ${padded(label, 14)}${formatTokens(tokens).padStart(6)}`;
    print([
      `  About ${formatTokens(used)} of ${formatTokens(window)} tokens (${Math.round((100 * used) / window)}%)`,
      `  ${Array.from({ length: cells }, (_, index) => filled[index] ?? FREE).join("")}`,
      ...PARTS.map(({ key, label, cell }) => row(cell, label, status.context[key])),
      row(FREE, "Free", Math.max(0, window - used)),
    ]);
  },
};

const cost: SlashCommand = {
  name: "cost",
  summary: "Show this session's tokens and cost",
  anytime: true,
  run({ agent, print, width }) {
    const { usage, costUsd } = agent.status();
    const cached = usage.input > 0 ? ` (${Math.round((100 * usage.cached) / usage.input)}% cached)` : "";
    const pairs = [
      ["Input", `${formatTokens(usage.input)} tokens${cached}`],
      ["Output", `${formatTokens(usage.output)} tokens`],
      ["Cost", costUsd === null ? "unknown: the model has no price" : formatCost(costUsd)],
    ] as const;
    print(definitions(pairs, width));
  },
};

export const USAGE_COMMANDS: readonly SlashCommand[] = [context, cost];
