import type { AgentEvent } from "../../../kernel/event.ts";
import { oneLine } from "../../../util/escape.ts";
import { formatBytes } from "../../../util/figures.ts";
import { clip, dotted, paragraph, progressBar, widthOf } from "../screen/layout.ts";
import { cyan, dim, plain, yellow } from "../screen/style.ts";

const SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏";
export const TICK_MS = 100;
/** Work that ends sooner than this never shows a spinner. */
const QUIET_MS = 200;
const ATTEMPT = /^Attempt (\d+): /;

/** The row that says what is being waited for. */
export class Activity {
  readonly #start = Date.now();
  /** What each attempt did last, by its number. */
  readonly #attempts: string[] = [];
  #doing: string;
  #progress: string | undefined;
  #retry: { reason: string; attempt: number; at: number } | undefined;

  constructor(doing: string) {
    this.#doing = doing;
  }

  note(event: AgentEvent): void {
    const attempt = event.type === "activity" && ATTEMPT.exec(event.text);
    if (event.type === "retry") this.#retry = { ...event, at: Date.now() + event.delayMs };
    else if (attempt) [this.#doing, this.#attempts[Number(attempt[1])]] = ["Working", doing(event)];
    else if (event.agent !== undefined) this.#doing = event.type === "activity" ? doing(event) : "Working";
    else if (event.type !== "notice") {
      [this.#doing, this.#progress, this.#retry] = [doing(event), progressOf(event), undefined];
      this.#attempts.length = 0;
    }
  }

  rows(width: number): string[] {
    const now = Date.now();
    if (now - this.#start < QUIET_MS) return [];
    const spinner = cyan(SPINNER.charAt(Math.floor(now / TICK_MS) % SPINNER.length));
    const retry = this.#retry && this.#retry.at > now ? this.#retry : undefined;
    const label = retry ? `Retry ${retry.attempt} in ${Math.ceil((retry.at - now) / 1000)}s` : this.#doing;
    const facts = dotted([!retry && dim(elapsedSince(this.#start)), dim("Esc stops")]);
    return [
      "",
      ...this.#attempts.flatMap((text) => `${cyan("●")} ${text}`),
      ...(retry ? paragraph(oneLine(retry.reason, 2 * width), width, plain, yellow("! ")) : []),
      `${spinner} ${dotted([clip(label, width - widthOf(facts) - 5), facts])}`,
      ...(this.#progress ? [`  ${this.#progress}`] : []),
    ];
  }
}

/** In whole seconds, so that the row which shows it seldom changes. */
export function elapsedSince(start: number): string {
  const seconds = Math.floor((Date.now() - start) / 1000);
  return seconds < 60 ? `${seconds}s` : `${Math.floor(seconds / 60)}m ${seconds % 60}s`;
}

function doing(event: AgentEvent): string {
  if (event.type === "activity") return oneLine(event.text, 120);
  if (event.type === "call_delta") return `Preparing ${oneLine(event.name, 40)} (${formatBytes(event.chars)})`;
  return event.type === "reasoning_delta" ? "Thinking" : "Working";
}

function progressOf(event: AgentEvent): string | undefined {
  if (event.type !== "activity" || !event.total) return undefined;
  const { done = 0, total } = event;
  return `${progressBar(done / total, 16)} ${dim(`${formatBytes(done)} of ${formatBytes(total)}`)}`;
}
