import { basename, join } from "node:path";
import { statsOf } from "../../host/files.ts";
import { filesUnder } from "../../host/walk.ts";
import type { FeatureHost, FeatureLoop } from "../../kernel/feature.ts";
import {
  AGENT_ORIGIN,
  type Call,
  type JsonObject,
  type Message,
  NO_USAGE,
  type Reply,
  type Result,
  textOf,
  textPart,
  type UserMessage,
  userMessage,
} from "../../kernel/message.ts";
import type { Seam } from "../../kernel/seam.ts";
import { LimitError } from "../../util/errors.ts";
import { firstFailure, testCommandIn } from "./tests.ts";

/** How many changes may fail the tests in one turn. */
const TRIES = 3;
/** For the files that are read in one step. A CPU takes about a minute over this much. */
const READ_BYTES = 8000;
const LISTED_LINES = 40;

const PASSED = "The tests pass.";
/** Asked to find the fault, a small model makes one up and writes the same code again. */
const FAILED =
  "The tests still fail. Do not reuse that code. Write it again from scratch, in a completely different and simpler way.";
const UNSAVED =
  "No file has changed. If I asked you to create or change files, write them now. If not, give your answer again.";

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
    const due = await (last < 0 ? this.#opening(turn, signal) : this.#following(turn, results, signal));
    const parts = due.filter(({ name }) => this.#loop.tools().some((tool) => tool.name === name));
    if (parts.length === 0) return undefined;
    return { role: "assistant", origin: AGENT_ORIGIN, parts, stop: "end", usage: NO_USAGE, costUsd: 0 };
  }

  /** Sends the model back once if it has only talked about the work. Failing tests are never reported as done. */
  async finish(reply: Reply, answer: Seam<UserMessage, Reply>, signal: AbortSignal): Promise<Reply> {
    const isFailing = (): boolean => this.#testRuns(this.#turn()).at(-1)?.status === "error";
    const hasChanged = (): boolean => this.#turn().some(isChange);
    const isUndone = isFailing() || (!hasChanged() && textOf(reply).includes("```"));
    if (!isUndone || this.#host.mode() === "plan") return reply;
    const again = await answer(userMessage("agent", hasChanged() ? FAILED : UNSAVED), signal);
    if (hasChanged() && isFailing()) throw new LimitError("The model stopped with the tests still failing.");
    return again;
  }

  /** A small model reads slowly, and loses its way in a long result. */
  shortened(result: Result): Result {
    if (!this.#made.has(result.callId) || result.name === "read_file") return result;
    const text = textOf(result).replaceAll(`${this.#host.workspace}/`, "");
    const lines = text.split("\n");
    const listing = [...lines.slice(0, LISTED_LINES), ...(lines.length > LISTED_LINES ? ["…"] : [])].join("\n");
    return { ...result, content: [textPart(result.name === "bash" ? firstFailure(text) : listing)] };
  }

  async #opening(turn: readonly Message[], signal: AbortSignal): Promise<Call[]> {
    const isFirstTurn = this.#loop.messages().every(({ role }) => role === "user");
    const prompt = promptOf(turn);
    const reads = await this.#reads(prompt, turn, signal);
    // Where no file is named, the failure is all that the model has to go on.
    const command = reads.length > 0 ? undefined : testCommandIn(prompt);
    return [
      ...(isFirstTurn ? [this.#call("list_files", {})] : []),
      ...reads,
      ...(command ? [this.#call("bash", { command })] : []),
    ];
  }

  async #following(turn: readonly Message[], results: readonly Result[], signal: AbortSignal): Promise<Call[]> {
    const [run] = this.#testRuns(results);
    const firstChange = turn.findIndex(isChange);
    if (run && firstChange >= 0 && (run.status === "ok" || run.status === "error")) {
      const isLastTry = this.#testRuns(turn.slice(firstChange)).length >= TRIES;
      if (run.status === "error" && isLastTry) throw new LimitError(`The tests still fail after ${TRIES} tries.`);
      this.#loop.tell(run.status === "ok" ? PASSED : FAILED);
    }
    // Such as a write that was refused because the file had not been read.
    const refusals = results.filter((result) => result.status === "error" && result.name !== "bash");
    const reads = await this.#reads(refusals.map(textOf).join("\n"), turn, signal);
    if (!results.some(isChange)) return reads;
    const command = testCommandIn(promptOf(turn)) ?? (await this.#host.services.checker?.suggest());
    return [...reads, ...(command ? [this.#call("bash", { command })] : [])];
  }

  /** Of the files that `text` names, by path or by a name that only one has, as many as fit. */
  async #reads(text: string, turn: readonly Message[], signal: AbortSignal): Promise<Call[]> {
    if (!text) return [];
    const { paths, workspace } = this.#host;
    const { files } = await filesUnder(paths, workspace, signal, (path) => mentions(text, basename(path)));
    const isOnly = (path: string): boolean => files.filter((other) => basename(other) === basename(path)).length === 1;
    const asked = new Set(turn.flatMap(callsIn).map(({ name, input }) => name + input));
    let room = READ_BYTES;
    return files
      .filter((path) => (mentions(text, path) || isOnly(path)) && !asked.has(`read_file${JSON.stringify({ path })}`))
      .filter((path) => {
        const size = statsOf(join(workspace, path))?.size ?? Infinity;
        if (size > room) return false;
        room -= size;
        return true;
      })
      .map((path) => this.#call("read_file", { path }));
  }

  #call(name: string, input: JsonObject): Call {
    const id = `z${crypto.randomUUID().slice(0, 8)}`;
    this.#made.add(id);
    return { type: "call", id, name, input: JSON.stringify(input) };
  }

  #turn(): readonly Message[] {
    const messages = this.#loop.messages();
    const start = messages.findLastIndex((message) => message.role === "user" && message.source === "person");
    return messages.slice(Math.max(0, start));
  }

  #testRuns(messages: readonly Message[]): Result[] {
    return messages.filter(
      (one): one is Result => one.role === "tool" && one.name === "bash" && this.#made.has(one.callId),
    );
  }
}

function promptOf([first]: readonly Message[]): string {
  return first ? textOf(first) : "";
}

function callsIn(message: Message): Call[] {
  return message.role === "assistant" ? message.parts.filter((part) => part.type === "call") : [];
}

function isChange(message: Message): boolean {
  return (
    message.role === "tool" && message.status === "ok" && /^(write_file|edit_file|apply_patch)$/.test(message.name)
  );
}

function mentions(text: string, name: string): boolean {
  if (!text.includes(name)) return false;
  return text.split(name).some((before, at, pieces) => {
    const after = pieces[at + 1];
    return after !== undefined && !/[\w.-]$/.test(before.slice(-1)) && !/^\.?[\w-]/.test(after);
  });
}
