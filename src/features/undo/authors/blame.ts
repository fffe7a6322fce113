import { isUtf8 } from "node:buffer";
import { readFileSync } from "node:fs";
import { dirname, relative } from "node:path";
import { orNothing, statsOf } from "../../../host/files.ts";
import { ancestors } from "../../../host/git-layout.ts";
import { locate, type Paths, realPath } from "../../../host/paths.ts";
import type { Entry } from "../../../kernel/event.ts";
import type { Subcommand } from "../../../kernel/feature.ts";
import { parseEntry, parseHeader } from "../../../kernel/session/format.ts";
import { linesOf } from "../../../kernel/session/log-file.ts";
import { idsIn, logPath } from "../../../kernel/session/store.ts";
import { ConfigError } from "../../../util/errors.ts";
import { oneLine, spelledOut } from "../../../util/escape.ts";
import { EXIT } from "../../../util/exit.ts";
import { FOLDER_FLAGS } from "../../../util/flags.ts";
import { stdoutPaint } from "../../../util/paint.ts";
import { stderr, stdout } from "../../../util/print.ts";
import { TimeSlicer } from "../disk.ts";
import { sameState } from "../state.ts";
import { Store } from "../store/store.ts";
import { editsBetween, NO_BYTES, textIn, withEdits } from "./edits.ts";
import { agentSteps, type Step } from "./steps.ts";

const FLAGS = { cwd: FOLDER_FLAGS.cwd } as const;
const PROMPT_WIDTH = 200;

type Author = { session: string; turn: number; prompt: string };
/** Without an author, no agent wrote it. */
type Line = { text: string; author: Author | undefined };
type Signed = Step & { author: Author; store: Pick<Store, "read"> };

export const blame: Subcommand<typeof FLAGS> = {
  takes: ["FILE"],
  about: "Shows each line of the file that an agent wrote, under its session, turn and prompt.",
  flags: FLAGS,
  async run({ values, positionals: [name, ...others] }) {
    if (name === undefined || others.length > 0)
      throw new ConfigError("Name one file, as in zencode blame src/app.ts.");
    const { workspace } = locate(values.cwd);
    const file = realPath(workspace, name);
    if (!statsOf(file)?.isFile()) throw new ConfigError(`There is no file ${name} in ${workspace}.`);
    const bytes = readFileSync(file);
    if (bytes.includes(0)) throw new ConfigError(`${name} is not text, so it has no lines.`);
    // Any folder above the file may have had sessions, and so may this one, with --add-dir.
    const folders = [...new Set([...ancestors(dirname(file)), workspace])];
    const steps = (await Promise.all(folders.map((folder) => stepsIn(locate(folder), file)))).flat();
    steps.sort((a, b) => (a.at < b.at ? -1 : Number(a.at > b.at)));
    const lines = trace(steps, bytes);
    if (lines.some(({ author }) => author)) stdout().write(listing(lines, isUtf8(bytes) ? "utf8" : "latin1"));
    else stderr().write(`No session on record wrote a line of ${spelledOut(name)}.\n`);
    return EXIT.done;
  },
};

/** What one workspace's sessions did to the file. Of a log, only the few lines that matter are parsed. */
async function stepsIn(paths: Paths, file: string): Promise<Signed[]> {
  const path = relative(paths.workspace, file);
  const store = new Store(paths.projectDir);
  // What is shown is the present file, so the many old versions are not worth hashing.
  const unchecked = { read: (hash: string) => store.readUnchecked(hash) };
  const steps = new Map<string, Signed>();
  const mention = `"path":${JSON.stringify(path)}`;
  for (const id of idsIn(paths.projectDir, "sessions")) {
    const entries: Entry[] = [];
    let began = "";
    for (const { text, number } of linesOf(logPath(paths.projectDir, "sessions", id))) {
      if (number === 1) began = orNothing(() => parseHeader(text).at) ?? "";
      const matters =
        text.startsWith('{"type":"turn_start"') || (/^\{"type":"(change|undo)"/.test(text) && text.includes(mention));
      const entry = matters && orNothing(() => parseEntry(text));
      if (entry) entries.push(entry);
    }
    const authors = new Map(
      entries.flatMap((entry) =>
        entry.type === "turn_start" ? [[entry.turn, { session: id, turn: entry.turn, prompt: entry.title }]] : [],
      ),
    );
    for (const step of agentSteps(entries)) {
      const author = step.path === path && authors.get(step.turn);
      const key = step.at + (step.after?.kind === "file" ? step.after.hash : "");
      // A fork repeats what its original did before the fork began.
      if (author && (step.at >= began || !steps.has(key))) steps.set(key, { ...step, author, store: unchecked });
    }
  }
  if (steps.size > 0) await store.refresh(new TimeSlicer()).catch(() => {});
  return [...steps.values()];
}

/** Follows each line from the oldest version to the present one, through whatever others did in between. */
function trace(steps: readonly Signed[], present: Buffer): Line[] {
  let lines: Line[] = [];
  let old = NO_BYTES;
  /** A line that comes back, as after an undo, a move or a change of branch, is still its author's. */
  const removed = new Map<string, Author | undefined>();

  function advance(fresh: Buffer, author?: Author, isReversal = false): void {
    const edits = editsBetween(lines, old, fresh);
    for (const line of edits.flatMap(({ from, to }) => lines.slice(from, to))) removed.set(line.text, line.author);
    // Anyone may type a brace or an empty line.
    const returning = (text: string): Author | undefined =>
      isReversal || /[\w\x80-\xff]/.test(text) ? removed.get(text) : undefined;
    lines = withEdits(lines, edits, ({ texts }) => texts.map((text) => ({ text, author: author ?? returning(text) })));
    old = fresh;
  }

  let last: Signed | undefined;
  for (const step of steps) {
    const before = last && sameState(last.after, step.before) ? old : textIn(step.before, step.store);
    const after = textIn(step.after, step.store);
    if (!before || !after) continue;
    if (before !== old) advance(before);
    advance(after, step.isReversal ? undefined : step.author, step.isReversal);
    last = step;
  }
  advance(present);
  return lines;
}

function listing(lines: readonly Line[], encoding: BufferEncoding): string {
  const paint = stdoutPaint();
  const digits = String(lines.length).length;
  let previous: Author | undefined;
  const rows = lines.flatMap(({ text, author }, index) => {
    if (!author) return [];
    const shown = spelledOut(Buffer.from(text.replace(/\r?\n$/, ""), "latin1").toString(encoding));
    const row = `  ${paint("dim", String(index + 1).padStart(digits))}  ${shown}\n`;
    if (author === previous) return [row];
    previous = author;
    return [
      `${paint("cyan", `${author.session} turn ${author.turn}`)}  ${paint("bold", oneLine(author.prompt, PROMPT_WIDTH))}\n`,
      row,
    ];
  });
  return rows.join("");
}
