import { type AgentOptions, createAgent } from "../../index.ts";
import type { AgentEvent } from "../../kernel/event.ts";
import { escapeControls } from "../../util/escape.ts";
import { EXIT, stopOn } from "../../util/exit.ts";
import { Lines } from "../../util/lines.ts";
import { mentionsIn } from "../../util/mentions.ts";
import { describeEvent, describeOutcome } from "../text/describe.ts";
import { progressShower } from "../text/progress.ts";
import { askInLine } from "./question.ts";

/** A conversation in plain lines. It ends with the input, and its exit status is the last turn's. */
export async function runPlain(options: AgentOptions, firstPrompt: string): Promise<number> {
  let midLine = false;
  function endLine(): void {
    if (midLine) process.stdout.write("\n");
    midLine = false;
  }
  const showsProgress = progressShower((text) => process.stdout.write(text));
  function onEvent(event: AgentEvent): void {
    if (showsProgress(event)) return;
    if (event.type === "text_delta" && !event.agent) {
      process.stdout.write(escapeControls(event.text));
      midLine = !event.text.endsWith("\n");
      return;
    }
    const lines =
      event.type === "turn_end" && !event.agent ? describeOutcome(event.result, event.ms) : [describeEvent(event)];
    if (event.type === "message" || lines[0] !== undefined) endLine();
    options.onEvent?.(event);
    if (lines[0] !== undefined) process.stdout.write(`${lines.join("\n")}\n`);
  }

  const lines = new Lines(process.stdin);
  const agent = await createAgent({
    ...options,
    onEvent,
    approve: (request, { signal }) => askInLine(lines, request, signal),
  });

  // Ctrl+C stops whatever is being waited for: the turn, or else the prompt.
  const stop = stopOn("SIGTERM", "SIGHUP");
  let waiting = new AbortController();
  const interrupt = (): void => waiting.abort();
  process.on("SIGINT", interrupt);
  stop.signal.addEventListener("abort", interrupt);

  let status = EXIT.done;
  let prompt: string | undefined = firstPrompt;
  while (prompt !== undefined && !/^\/(quit|exit)$/.test(prompt)) {
    if (prompt) {
      const result = await agent.send(prompt, { signal: waiting.signal, attachments: mentionsIn(prompt) }).result;
      status = result.status === "aborted" ? EXIT.done : EXIT[result.status];
    }
    if (stop.signal.aborted) break;
    waiting = new AbortController();
    process.stdout.write("› ");
    prompt = (await lines.take(waiting.signal))?.trim();
    if (!process.stdin.isTTY || prompt === undefined) process.stdout.write("\n");
    if (waiting.signal.aborted) status = EXIT.aborted;
  }
  await agent.close();
  return stop.exitStatus() ?? status;
}
