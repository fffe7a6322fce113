import type { AgentStatus } from "../../agent/agent.ts";
import type { Mode } from "../../kernel/approval.ts";
import type { AgentEvent } from "../../kernel/event.ts";
import { oneLine } from "../../util/escape.ts";
import { formatBytes, formatCost } from "../../util/figures.ts";
import { plural } from "../../util/words.ts";
import { tokensInUse } from "../agent-handle.ts";
import { describeActivity } from "../describe.ts";
import { clip, dotted, paragraph, widthOf } from "./screen/layout.ts";
import { bold, cyan, dim, green, magenta, plain, red, type Style, yellow } from "./screen/style.ts";

const SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏";
export const TICK_MS = 100;
/** Work that ends sooner than this never shows a spinner. */
const QUIET_MS = 200;

const MODE_STYLES: Readonly<Record<Mode, Style>> = { plan: magenta, ask: cyan, auto: green, yolo: red };
const NEARLY_FULL = 80;

/** The row that says what is being waited for. */
export class Activity {
  readonly #start = Date.now();
  /** What each attempt did last, by its number. */
  readonly #attempts: string[] = [];
  #doing: string;
  #retry: { reason: string; attempt: number; at: number } | undefined;

  constructor(doing: string) {
    this.#doing = doing;
  }

  note(event: AgentEvent): void {
    const attempt = event.type === "activity" && event.attempt;
    if (event.type === "retry") this.#retry = { ...event, at: Date.now() + event.delayMs };
    else if (attempt) [this.#doing, this.#attempts[attempt]] = ["Working", doing(event)];
    else if (event.agent !== undefined) this.#doing = event.type === "activity" ? doing(event) : "Working";
    else if (event.type !== "notice") {
      [this.#doing, this.#retry] = [doing(event), undefined];
      this.#attempts.length = 0;
    }
  }

  rows(width: number, runsCommand = false): string[] {
    const now = Date.now();
    if (now - this.#start < QUIET_MS) return [];
    const spinner = cyan(SPINNER.charAt(Math.floor(now / TICK_MS) % SPINNER.length));
    const retry = this.#retry && this.#retry.at > now ? this.#retry : undefined;
    const label = retry ? `Retry ${retry.attempt} in ${Math.ceil((retry.at - now) / 1000)}s` : this.#doing;
    const facts = dotted([
      !retry && dim(elapsedSince(this.#start)),
      dim("Esc stops"),
      runsCommand && width >= 60 && dim("Ctrl+B backgrounds"),
    ]);
    return [
      "",
      ...this.#attempts.flatMap((text) => `${cyan("●")} ${text}`),
      ...(retry ? paragraph(oneLine(retry.reason, 2 * width), width, plain, yellow("! ")) : []),
      `${spinner} ${dotted([clip(label, width - widthOf(facts) - 5), facts])}`,
    ];
  }
}

/** In whole seconds, so that the row which shows it seldom changes. */
export function elapsedSince(start: number): string {
  const seconds = Math.floor((Date.now() - start) / 1000);
  return seconds < 60 ? `${seconds}s` : `${Math.floor(seconds / 60)}m ${seconds % 60}s`;
}

function doing(event: AgentEvent): string {
  if (event.type === "activity") return describeActivity(event);
  if (event.type === "call_delta") return `Preparing ${oneLine(event.name, 40)} (${formatBytes(event.chars)})`;
  return event.type === "reasoning_delta" ? "Thinking" : "Working";
}

/** Mode, model, context used, cost and running jobs. On a narrow screen the model's name gives way to the figures. */
export function footer(status: AgentStatus, jobs: number, width: number): string {
  const { mode, model, usage, costUsd } = status;
  const percent = Math.round((100 * tokensInUse(status)) / status.contextWindow);
  const figures = dotted([
    (percent >= NEARLY_FULL ? bold : dim)(`${percent}% context`),
    // Whether the model has a price shows only once it has been used.
    costUsd !== null && usage.input > 0 && dim(formatCost(costUsd)),
    jobs > 0 && cyan(plural(jobs, "job")),
  ]);
  const name = oneLine(model.slice(model.lastIndexOf("/") + 1), Math.max(2, width - widthOf(mode + figures) - 8));
  return `  ${dotted([MODE_STYLES[mode](mode), dim(name), figures])}`;
}
