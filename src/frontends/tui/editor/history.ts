import { appendFileSync } from "node:fs";
import { dirname, join } from "node:path";
import type { AgentOptions } from "../../../agent/api.ts";
import { makePrivateFolder, orNothing, PRIVATE_FILE, readTypedFile, writeAtomic } from "../../../host/files.ts";
import { locate } from "../../../host/paths.ts";
import { objectOf, parseJson } from "../../../util/json.ts";
import { hideKeys } from "../../../util/key-shapes.ts";

const FORMAT = 1;
const KEPT = 1000;
/** A longer prompt is not stored, and can be recalled only until the next one. */
const LONGEST_STORED = 20_000;

/** Earlier prompts, and the place that Up and Down have reached in them. */
export class History {
  readonly #path: string;
  #loaded: string[] | undefined;
  #stepsBack = 0;
  #unsent = "";

  constructor({ cwd, env }: AgentOptions) {
    this.#path = join(locate(cwd, env).projectDir, "prompts.jsonl");
  }

  /** Oldest first. The file is read when it is first needed. */
  get #entries(): string[] {
    this.#loaded ??= readPrompts(this.#path);
    return this.#loaded;
  }

  add(text: string): void {
    const repeated = this.#entries.at(-1) === text;
    this.keep(text);
    if (repeated || text.length > LONGEST_STORED || hideKeys(text) !== text) return;
    orNothing(() => {
      makePrivateFolder(dirname(this.#path));
      appendFileSync(this.#path, `${JSON.stringify({ format: FORMAT, text })}\n`, { mode: PRIVATE_FILE });
    });
  }

  /** For this run only: a draft that was cleared, and never sent. */
  keep(text: string): void {
    const entries = this.#entries;
    const last = entries.at(-1) ?? "";
    if (last === text || last.length > LONGEST_STORED) entries.pop();
    if (entries.push(text) > KEPT) entries.shift();
    this.#stepsBack = 0;
  }

  /** The prompt before or after the one shown. Past the newest is what was being typed. */
  step(by: -1 | 1, shown: string): string | undefined {
    const stepsBack = this.#stepsBack - by;
    if (stepsBack < 0 || stepsBack > this.#entries.length) return undefined;
    if (this.#stepsBack === 0) this.#unsent = shown;
    this.#stepsBack = stepsBack;
    return stepsBack === 0 ? this.#unsent : this.#entries.at(-stepsBack);
  }

  newestFirst(): string[] {
    return [...new Set(this.#entries.toReversed())];
  }
}

/** Drops the older ones for good. History is a convenience, so a disk that refuses it stops nothing. */
function readPrompts(path: string): string[] {
  const lines = orNothing(() => readTypedFile(path)?.trimEnd().split("\n")) ?? [];
  const newest = lines.slice(-KEPT);
  if (lines.length > 2 * KEPT) orNothing(() => writeAtomic(path, `${newest.join("\n")}\n`, PRIVATE_FILE));
  return newest.flatMap((line) => {
    const { format, text } = objectOf(parseJson(line));
    return format === FORMAT && typeof text === "string" ? [text] : [];
  });
}
