import type { AgentOptions } from "../agent/api.ts";
import type { Approval, ApprovalRequest } from "../kernel/approval.ts";
import type { AgentEvent } from "../kernel/event.ts";
import type { TurnStatus } from "../kernel/outcome.ts";
import { messageOf } from "../util/errors.ts";
import { escapeControls, spelledOut } from "../util/escape.ts";
import { EXIT, stopOn } from "../util/exit.ts";
import { Lines } from "../util/lines.ts";
import { mentionsIn } from "../util/mentions.ts";
import { stdout } from "../util/print.ts";
import { AgentHandle } from "./agent-handle.ts";
import { CommandTable } from "./commands/table.ts";
import { textUi } from "./commands/ui.ts";
import { describeOutcome, eventDescriber, Steps, wholeCommand } from "./describe.ts";

const APPROVAL = /^(?:(y|yes)|(a|always)|no?(?:[\s,:]+(.*))?|)$/i;

/** A conversation in plain lines. It ends with the input, and its exit status is the last turn's. */
export async function runPlain(options: AgentOptions, firstPrompt: string): Promise<number> {
  let lastTurn: TurnStatus = "done";
  let midLine = false;
  const describe = eventDescriber();
  const steps = new Steps();
  function onEvent(event: AgentEvent): void {
    steps.note(event);
    if (event.type === "text_delta" && !event.agent) {
      write(escapeControls(event.text));
      midLine = !event.text.endsWith("\n");
      return;
    }
    const endsTurn = event.type === "turn_end" && !event.agent;
    if (endsTurn) lastTurn = event.result.status; // a command, such as /verify, may run a turn too
    const text = endsTurn ? describeOutcome(event.result, event.ms, steps).join("\n") : describe(event);
    if (midLine && (event.type === "message" || text !== undefined)) {
      write("\n");
      midLine = false;
    }
    options.onEvent?.(event);
    if (text !== undefined) write(`${text}\n`);
  }

  const lines = new Lines(process.stdin);
  const handle = new AgentHandle(
    { ...options, onEvent, approve: (request, { signal }) => askApproval(lines, request, signal) },
    { askUser: (question, choices, signal) => askQuestion(lines, question, choices, signal) },
  );
  await handle.open();

  // Ctrl+C stops whatever is being waited for: the turn, or else the prompt.
  const stop = stopOn("SIGTERM", "SIGHUP");
  let waiting = new AbortController();
  const interrupt = (): void => waiting.abort();
  process.on("SIGINT", interrupt);
  stop.signal.addEventListener("abort", interrupt);

  const leaving = new AbortController();
  const ui = textUi(
    (text) => write(`${text}\n`),
    (title, labels) => askChoice(lines, title, labels, waiting.signal),
  );
  const commands = new CommandTable({ handle, ui, quit: () => leaving.abort() });
  async function carryOut(text: string, signal: AbortSignal): Promise<void> {
    try {
      const action = await commands.actionFor(text);
      if (action) await action(signal);
      else lastTurn = (await handle.agent.send(text, { signal, attachments: mentionsIn(text) }).result).status;
    } catch (error) {
      if (signal.aborted) ui.say("Interrupted.");
      else ui.say(messageOf(error), "error");
    }
  }
  const exitStatus = (): number => (lastTurn === "aborted" ? EXIT.done : EXIT[lastTurn]);

  let line: string | undefined = firstPrompt;
  while (line !== undefined) {
    if (line) await carryOut(line, waiting.signal);
    if (stop.signal.aborted || leaving.signal.aborted) break;
    waiting = new AbortController();
    line = await readLine(lines, "› ", waiting.signal);
  }
  await handle.close();
  return stop.exitStatus() ?? (waiting.signal.aborted ? EXIT.aborted : exitStatus());
}

async function askApproval(lines: Lines, request: ApprovalRequest, signal: AbortSignal): Promise<Approval> {
  const { title, reason, preview, always } = request;
  const question = [
    `? ${preview?.type === "command" ? wholeCommand(preview.command) : title}`,
    preview?.type === "diff" && preview.patch.replaceAll("\r\n", "\n").trimEnd(),
    `  ${reason}`,
    always && `  Always would allow ${always.rules.join(" and ")} ${always.scope}.`,
    `  Allow? ${always ? "y = once, a = always" : "y = yes"}, n [reason] = no: `,
  ];
  const [, yes, forever, why] = await ask(lines, question.filter(Boolean).join("\n"), APPROVAL, signal);
  if (forever && always) return { decision: "always" };
  return yes || forever ? { decision: "once" } : { decision: "deny", reason: why };
}

async function askQuestion(
  lines: Lines,
  question: string,
  options: readonly string[],
  signal: AbortSignal,
): Promise<string> {
  const rows = [`? ${question}`, ...options.map((option, index) => `  ${index + 1}. ${option}`)];
  const prompt = `  ${options.length > 0 ? "A number, your own answer" : "Your answer"}, or nothing to skip: `;
  const indented = rows.map((row) => row.replace(/\r?\n/g, "\n    "));
  const [answer = ""] = await ask(lines, [...indented, prompt].join("\n"), /.*/s, signal);
  return options.find((_, index) => answer === String(index + 1)) ?? answer;
}

async function askChoice(
  lines: Lines,
  title: string,
  labels: readonly string[],
  signal: AbortSignal,
): Promise<number | undefined> {
  const numbered = labels.map((label, index) => `  ${index + 1}. ${label}`);
  let question = [`? ${title}`, ...numbered, "  A number, or nothing to cancel: "].join("\n");
  while (true) {
    const [number] = await ask(lines, question, /^\d*$/, signal);
    if (!number) return undefined;
    if (labels[Number(number) - 1] !== undefined) return Number(number) - 1;
    question = `  A number from 1 to ${labels.length}: `;
  }
}

/** Only a whole line of the given form is an answer, and gives its match. Any other stays the next prompt. */
async function ask(lines: Lines, question: string, form: RegExp, signal: AbortSignal): Promise<string[]> {
  // In a terminal, what was typed before the question was not meant for it. In a pipe, order is all there is.
  const typedAhead = process.stdin.isTTY ? lines.unread.length : 0;
  const line = (await readLine(lines, spelledOut(question), signal, typedAhead)) ?? "";
  const answer = form.exec(line);
  if (!answer) lines.unread.splice(typedAhead, 0, line);
  return answer ?? [];
}

async function readLine(lines: Lines, prompt: string, signal: AbortSignal, skip = 0): Promise<string | undefined> {
  write(prompt);
  const line = await lines.take(signal, skip);
  if (!process.stdin.isTTY || line === undefined) write("\n");
  return line?.trim();
}

function write(text: string): void {
  stdout().write(text);
}
