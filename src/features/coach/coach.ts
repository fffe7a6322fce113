import { outputLimit } from "../../host/output.ts";
import type { FeatureHost, FeatureLoop } from "../../kernel/feature.ts";
import {
  AGENT_ORIGIN,
  type Call,
  callsIn,
  currentTurn,
  type JsonObject,
  type Message,
  NO_USAGE,
  type Reply,
  type Result,
  resultOf,
  textOf,
  textPart,
  type UserMessage,
  userMessage,
} from "../../kernel/message.ts";
import type { Seam } from "../../kernel/seam.ts";
import { pathOf } from "../../models/text/prompt.ts";
import { LimitError } from "../../util/errors.ts";
import { objectOf, parseJson, stringOf } from "../../util/json.ts";
import { filesNamedIn, replacedUnseen, withNamedPath } from "./files.ts";
import { firstFailure, testCommandIn } from "./tests.ts";

/** How many changes in a row may fail the tests that the prompt names. */
const TRIES = 3;
/** For the files that are read in one step. A CPU takes about a minute over this much. */
const READ_BYTES = 8000;
const LISTED_LINES = 40;

/** Only for such a prompt is the model kept from answering. For any other, code in an answer may be what was wanted. */
const ASKS_FOR_CHANGE =
  /\b(create|write|fix|implement|add|change|make|rename|update|remove|set)\b|创建|修改|修复|实现|添加/i;

const ACT = "Make the change now.";
const PASSED = "The tests pass. Go on, if I asked for more.";
const SAVED = "That is saved. If it is all that I asked for, answer with what you changed. If not, do the rest.";
const FINISHED = "The work is done. Say in one sentence what you changed.";
const UNCHANGED = "That is the same as before, so nothing has changed. Make the change that I asked for.";
/** Tests that the prompt does not name may have been failing all along. */
const MAY_HAVE_FAILED =
  "The tests fail. If your change is the cause, mend it. If not, go on, and say so in your answer.";

/**
 * Takes the steps that need no judgement: it lists the folder, reads the files that are named, and runs the tests.
 * They are ordinary calls, so they are permitted, shown and logged as the model's own are.
 */
export class Coach {
  readonly #host: FeatureHost;
  readonly #loop: FeatureLoop;
  readonly #made = new Set<string>();

  constructor(host: FeatureHost, loop: FeatureLoop) {
    this.#host = host;
    this.#loop = loop;
  }

  /** Calls to make in the model's place, if any are due. */
  async step(signal: AbortSignal): Promise<Reply | undefined> {
    const turn = this.#turn();
    const last = turn.findLastIndex(({ role }) => role === "assistant");
    const results = turn.slice(last + 1).filter((message) => message.role === "tool");
    if (turn.some(isChange)) await this.#judge(this.#testRuns(results).at(-1), signal);
    const due = await (last < 0 ? this.#opening(signal) : this.#following(results, signal));
    const parts = due.filter(({ name }) => this.#loop.tools().some((tool) => tool.name === name));
    if (parts.length === 0) return undefined;
    return { role: "assistant", origin: AGENT_ORIGIN, parts, stop: "end", usage: NO_USAGE, costUsd: 0 };
  }

  /** Sends the model back once if it has only talked about the work. A failure of the named tests is never "done". */
  async finish(reply: Reply, answer: Seam<UserMessage, Reply>, signal: AbortSignal): Promise<Reply> {
    const hasChanged = (): boolean => this.#turn().some(isChange);
    const isUndone = this.#isFailing() || (!hasChanged() && textOf(reply).includes("```"));
    if (!isUndone || !this.#wantsChange()) return reply;
    const { text, kind } = hasChanged()
      ? adviceAfter(this.#turn())
      : { text: `No file has changed. ${ACT}`, kind: "act" };
    const again = await answer({ ...userMessage("agent", text), kind }, signal);
    if (hasChanged() && this.#isFailing()) throw new LimitError("The model stopped with the tests still failing.");
    return again;
  }

  /** Keeps a small model from replacing text that it cannot see, and from losing its way in a long result. */
  async call(asked: Call, run: Seam<Call, Result>, signal: AbortSignal): Promise<Result> {
    const call = withNamedPath(asked, this.#prompt(), this.#host.workspace);
    const unseen = replacedUnseen(call, this.#loop.messages(), this.#host.workspace);
    if (unseen) {
      return resultOf(
        call,
        "error",
        `Not written: you have not seen all of ${unseen}. Read it, or use edit_file.`,
        "failed",
      );
    }
    const result = await run(call, signal);
    if (!this.#made.has(call.id) || call.name === "read_file") return result;
    const text = textOf(result).replaceAll(`${this.#host.workspace}/`, "");
    const lines = text.split("\n");
    const listing = [...lines.slice(0, LISTED_LINES), ...(lines.length > LISTED_LINES ? ["…"] : [])].join("\n");
    return { ...result, content: [textPart(call.name === "bash" ? firstFailure(text) : listing)] };
  }

  async #opening(signal: AbortSignal): Promise<Call[]> {
    const isFirstTurn = this.#loop.messages().every(({ role }) => role === "user");
    if (this.#wantsChange()) this.#loop.tell(ACT, { kind: "act" });
    const reads = await this.#reads(this.#prompt(), signal);
    // Where no file is named, the failure is all that the model has to go on.
    const command = reads.length > 0 ? undefined : testCommandIn(this.#prompt());
    return [
      ...(isFirstTurn ? [this.#make("list_files", {})] : []),
      ...reads,
      ...(command ? [this.#make("bash", { command })] : []),
    ];
  }

  async #following(results: readonly Result[], signal: AbortSignal): Promise<Call[]> {
    // Such as a write that was refused because the file had not been read.
    const refusals = results.filter(({ status, name }) => status === "error" && name !== "bash");
    const reads = await this.#reads(refusals.map(textOf).join("\n"), signal);
    if (!results.some(isChange)) return reads;
    const named = testCommandIn(this.#prompt());
    const hasPassed = this.#testRuns(this.#turn()).at(-1)?.status === "ok";
    // A small model that has nothing left to do writes its last file again, and one that is lost writes back what it read.
    if (!results.some(hasDiff) && (!named || hasPassed)) {
      if (this.#turn().some(hasDiff)) this.#loop.tell(FINISHED, { kind: "finish" });
      else this.#loop.tell(UNCHANGED, { kind: "redo" });
      return reads;
    }
    const command = named ?? (await this.#host.services.checker?.suggest());
    if (!command) this.#loop.tell(SAVED);
    return [...reads, ...(command ? [this.#make("bash", { command })] : [])];
  }

  async #judge(run: Result | undefined, signal: AbortSignal): Promise<void> {
    const turn = this.#turn();
    if (run?.status === "ok") {
      const changed = turn.flatMap(callsIn).filter(isEdit).map(pathOf);
      const named = await filesNamedIn(this.#prompt(), READ_BYTES, this.#host, signal);
      const isFinished = testCommandIn(this.#prompt()) && named.every((path) => changed.includes(path));
      this.#loop.tell(isFinished ? FINISHED : PASSED, isFinished ? { kind: "finish" } : {});
    }
    if (run?.status !== "error") return;
    const recent = this.#testRuns(turn.slice(turn.findIndex(isChange))).slice(-TRIES);
    if (this.#isFailing() && recent.filter(({ status }) => status === "error").length === TRIES) {
      throw new LimitError(`The tests still fail after ${TRIES} tries.`);
    }
    const { text, kind } = this.#isFailing() ? adviceAfter(turn) : { text: MAY_HAVE_FAILED, kind: undefined };
    this.#loop.tell(text, { kind });
  }

  /** Whether the last run of the tests that the prompt names failed. 127 means that there is no such program. */
  #isFailing(): boolean {
    const { status, display } = this.#testRuns(this.#turn()).at(-1) ?? {};
    const isMissing = display?.type === "command" && display.exitCode === 127;
    return status === "error" && !isMissing && testCommandIn(this.#prompt()) !== undefined;
  }

  async #reads(text: string, signal: AbortSignal): Promise<Call[]> {
    const room = Math.min(READ_BYTES, outputLimit(this.#loop.model().contextWindow));
    const asked = new Set(
      this.#turn()
        .flatMap(callsIn)
        .map(({ name, input }) => name + input),
    );
    const paths = await filesNamedIn(text, room, this.#host, signal);
    return paths.map((path) => this.#make("read_file", { path })).filter(({ name, input }) => !asked.has(name + input));
  }

  #make(name: string, input: JsonObject): Call {
    const id = `z${crypto.randomUUID().slice(0, 8)}`;
    this.#made.add(id);
    return { type: "call", id, name, input: JSON.stringify(input) };
  }

  #turn(): readonly Message[] {
    return currentTurn(this.#loop.messages());
  }

  /** What the user typed, without what is attached to it. */
  #prompt(): string {
    const [first] = this.#turn();
    return (first?.role === "user" && first.content.find((part) => part.type === "text")?.text) || "";
  }

  #wantsChange(): boolean {
    const prompt = this.#prompt();
    const canWrite = this.#host.mode() !== "plan" && this.#loop.tools().some(isEdit);
    return (
      canWrite && !/[?？]\s*$/.test(prompt) && (ASKS_FOR_CHANGE.test(prompt) || testCommandIn(prompt) !== undefined)
    );
  }

  #testRuns(messages: readonly Message[]): Result[] {
    const results = messages.filter((message) => message.role === "tool");
    return results.filter(({ name, callId }) => name === "bash" && this.#made.has(callId));
  }
}

/**
 * A small model can mend code that it has just written. In other code it makes a fault up, or finds none, and writes
 * much the same again, so it does better to start afresh.
 */
function adviceAfter(turn: readonly Message[]): { text: string; kind: string } {
  const call = turn.flatMap(callsIn).findLast(isEdit);
  const result = turn.findLast((message) => message.role === "tool" && message.callId === call?.id);
  const patch = result?.role === "tool" && result.display?.type === "diff" ? result.display.patch : "";
  const added = patch.match(/^\+(?!\+\+ ).*\S/gm)?.length ?? 0;
  const lines = stringOf(objectOf(parseJson(call?.input ?? "")).content).match(/^.*\S/gm)?.length ?? Infinity;
  const wrong = `The tests are right, so the code in ${pathOf(call) || "the file"} is wrong.`;
  const isFirst = !turn.some((message) => message.role === "user" && /^(mend|redo)$/.test(message.kind ?? ""));
  if (isFirst && added * 2 >= lines) {
    return { text: `${wrong} Change it to give exactly what the test expects, with no comments.`, kind: "mend" };
  }
  // Asked twice in the same words, it writes the same twice.
  const way = isFirst
    ? "the shortest and most standard way"
    : "a clear and careful way, with plain loops and conditions";
  const afresh = `Discard it, and write it from scratch in ${way}, with no comments.`;
  return { text: `${wrong} ${afresh} Keep the same function names and parameters.`, kind: "redo" };
}

function isEdit({ name }: { name: string }): boolean {
  return ["write_file", "edit_file", "apply_patch"].includes(name);
}

function isChange(message: Message): boolean {
  return message.role === "tool" && message.status === "ok" && isEdit(message);
}

function hasDiff(message: Message): boolean {
  return message.role === "tool" && message.display?.type === "diff" && message.display.patch.includes("\n@@");
}
