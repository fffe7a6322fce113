import type { AgentEvent } from "../../../kernel/event.ts";
import { plural } from "../../../util/words.ts";
import { clip, dotted } from "../screen/layout.ts";
import { cyan, dim } from "../screen/style.ts";
import { elapsedSince } from "../status/activity.ts";
import { callHeading, headed } from "./heading.ts";
import { appendOutput, lastLines, outputLines, outputRows } from "./output.ts";

export interface RunningCall {
  heading: string;
  start: number;
  output: string;
  /** A subagent's calls: how many so far, and the latest. */
  steps: number;
  step?: string;
}

const CALLS_SHOWN = 4;
const TAIL_ROWS = 4;

/** The calls that have started and have no result yet. */
export class RunningCalls {
  readonly #calls = new Map<string, RunningCall>();

  note(event: AgentEvent): void {
    const parent = event.agent === undefined ? undefined : this.#calls.get(event.agent);
    if (parent && event.type === "call_start") {
      parent.steps++;
      parent.step = callHeading(event.name, event.title);
    }
    if (event.agent !== undefined) return;
    if (event.type === "call_start") {
      const heading = callHeading(event.name, event.title);
      this.#calls.set(event.callId, { heading, start: Date.now(), output: "", steps: 0 });
    }
    const call = event.type === "call_output" && this.#calls.get(event.callId);
    if (call) call.output = appendOutput(call.output, event.text);
  }

  has(callId: string): boolean {
    return this.#calls.has(callId);
  }

  finish(callId: string): RunningCall | undefined {
    const call = this.#calls.get(callId);
    this.#calls.delete(callId);
    return call;
  }

  clear(): void {
    this.#calls.clear();
  }

  /** Everything that a running call has printed so far. */
  whole(): string[] | undefined {
    const call = [...this.#calls.values()].findLast(({ output }) => output);
    return call && [call.heading, ...outputLines(call.output)].map((line) => `  ${line}`);
  }

  rows(width: number): string[] {
    const calls = [...this.#calls.values()];
    const rows = calls
      .slice(0, CALLS_SHOWN)
      .flatMap(({ heading, start, output, steps, step }) => [
        ...headed(cyan("●"), heading, dim(elapsedSince(start)), width),
        ...(step ? [clip(`  ${dim("└")} ${dotted([dim(plural(steps, "step")), step])}`, width)] : []),
        ...outputRows(lastLines(output, calls.length > 1 ? 1 : TAIL_ROWS), width),
      ]);
    return calls.length > CALLS_SHOWN ? [...rows, dim(`  and ${calls.length - CALLS_SHOWN} more`)] : rows;
  }
}
