import { join, relative } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { linesOf } from "../../../host/diff.ts";
import { makePrivateFolder, PRIVATE_FILE, smallText, statsOf, writeAtomic } from "../../../host/files.ts";
import { gitFolderOf } from "../../../host/git-layout.ts";
import { checkoutFor, entriesIn, type Git, usersGit } from "../../../host/git-query.ts";
import { sha256 } from "../../../host/hash.ts";
import { mergeBytes } from "../../../host/merge.ts";
import { openScratch } from "../../../host/scratch.ts";
import type { FileChange, FileDiff, FileState } from "../../../kernel/change.ts";
import type { Choice, Ui } from "../../../kernel/extension.ts";
import type { FeatureHost } from "../../../kernel/feature.ts";
import { textOf } from "../../../kernel/message.ts";
import { messageOf } from "../../../util/errors.ts";
import { escapeControls, oneLine } from "../../../util/escape.ts";
import { objectOf, parseJson } from "../../../util/json.ts";
import { firstFew, plural } from "../../../util/words.ts";
import { touchesFile } from "../change-index.ts";
import type { TimeSlicer } from "../disk.ts";
import type { UndoJournal } from "../journal.ts";
import { describe } from "../patch.ts";
import { View } from "../restore/plan.ts";
import { sameState } from "../state.ts";
import type { Store } from "../store/store.ts";
import { linesIn } from "./edits.ts";
import { type Share, sharesOf } from "./share.ts";
import { agentSteps, type Step } from "./steps.ts";

const FILES_NAMED = 12;
const MOST_PATCH_CHARACTERS = 40_000;
const RECENT = 8;
const UNFINISHED = {
  MERGE_HEAD: "merge",
  CHERRY_PICK_HEAD: "cherry-pick",
  REVERT_HEAD: "revert",
  "rebase-merge": "rebase",
};
const WRITER = `Write the git commit message for this change: a subject of at most 72 characters, in the style of the recent ones, then a blank line and a short body only if the reason is not obvious. Answer with the message alone.`;

/** In the session's folder, with its format's version in its name. */
const COMMITTED = "committed-1.json";

/**
 * One file's part in the commit, from HEAD's version. Without `own`, the agent's lines cannot be had apart from the
 * user's. `index` is what the index should hold afterwards, where the user has staged something of their own. It is
 * `blocked` if that could not be kept. `until` is the time of the agent's last step.
 */
type Part = { path: string; own?: FileChange; index?: FileState; blocked?: boolean; until: string };

/** Commits the agent's lines alone. The files, and what the user has staged, stay as they are. */
export async function commit(
  host: FeatureHost,
  journal: UndoJournal,
  given: string,
  ui: Ui,
  signal: AbortSignal,
): Promise<void> {
  const git = usersGit({ ...host.paths, env: host.shell.env() }, host.workspace, signal);
  const look = (): Promise<Part[]> => journal.withStore((store, slicer) => partsOf(host, git, store, slicer));
  const found = await look();
  if (found.length === 0) return ui.say("Nothing to commit: git already has, or ignores, all that the agent changed.");
  const [blocked, parts] = [found.filter(({ blocked }) => blocked), found.filter(({ blocked }) => !blocked)];
  if (blocked.length > 0) {
    const advice = "Commit or unstage that first.";
    ui.say(`Left out, because it would replace what you have staged: ${namesOf(blocked)}. ${advice}`, "warning");
  }
  if (parts.length === 0) return;

  const [own, mixed] = [parts.flatMap((part) => part.own ?? []), parts.filter((part) => !part.own)];
  const { files } = await journal.withStore((store, slicer) =>
    describe(own, store, { slicer, budget: MOST_PATCH_CHARACTERS }),
  );
  let message = given || (await propose(host, git, files, signal));
  const choices: Choice<"own" | "all" | "reword" | undefined>[] = [];
  if (own.length > 0) {
    ui.say(`The agent's lines in ${namesOf(own)}`);
    choices.push({ label: `Yes, commit ${plural(own.length, "file")}`, value: "own" });
  }
  if (mixed.length > 0) {
    ui.say(`In ${namesOf(mixed)}, your edits and the agent's cannot be told apart.`, "warning");
    const detail = `with your edits in ${namesOf(mixed)}`;
    choices.push({ label: `Commit ${plural(parts.length, "file")}`, detail, value: "all" });
  }
  if (ui.ask) choices.push({ label: "Write another message", value: "reword" });
  choices.push({ label: "No", value: undefined });
  let choice: string | undefined = "reword";
  while (choice === "reword") {
    const lines = escapeControls(message).split("\n");
    ui.print((paint) => lines.map((line) => paint("bold", line)));
    choice = await ui.confirm("Commit with this message?", choices, signal);
    if (choice === "reword") message = (await ui.ask?.("The commit message", { signal })) || message;
  }
  if (!choice) return ui.say("Nothing was committed.");
  // The user may have staged or committed something while the question was open.
  if (!isDeepStrictEqual(await look(), found))
    throw new Error("Nothing was committed, because these files have changed in git meanwhile. Run /commit again.");
  await write(host, journal, git, choice === "all" ? parts : parts.filter((part) => part.own), message);
  const made = String(await git(["log", "-1", "--no-show-signature", "--format=%h %s"])).trim();
  ui.say(`Committed ${made}`);
  host.main.tell(`The user committed your changes: ${made}`);
}

function namesOf(files: readonly { path: string }[]): string {
  const paths = files.map(({ path }) => path);
  return firstFew(paths, FILES_NAMED);
}

/**
 * By hash and path, the time of the last step in each version that `/commit` made. Such a version lacks the user's
 * lines, so it may never have been in the file.
 */
function committed({ main }: FeatureHost): Record<string, unknown> {
  return objectOf(parseJson(smallText(join(main.session.sharedDir, COMMITTED))));
}

async function partsOf(host: FeatureHost, git: Git, store: Store, slicer: TimeSlicer): Promise<Part[]> {
  const { workspace, paths, main } = host;
  const checkout = checkoutFor("/commit", paths);
  for (const [name, what] of Object.entries(UNFINISHED)) {
    if (statsOf(join(gitFolderOf(checkout), name)))
      throw new Error(`A ${what} is under way. Finish it with git ${what} --continue first.`);
  }
  // Git's own list has no ignored file, and none of another repository.
  const listed = entriesIn(await git(["status", "--porcelain", "-z", "--untracked-files=all", "--no-renames", "."]));
  const status = new Map(listed.map((entry) => [relative(workspace, join(checkout, entry.slice(3))), entry.charAt(0)]));
  const byPath = new Map<string, Step[]>();
  for (const step of agentSteps(main.session.records()).filter(touchesFile)) {
    if (status.has(step.path)) byPath.get(step.path)?.push(step) ?? byPath.set(step.path, [step]);
  }
  const [view, times] = [new View(workspace, store), committed(host)];
  const parts: Part[] = [];
  for (const [path, steps] of byPath) {
    const stored = (where: string): Promise<Buffer | null> =>
      git(["cat-file", "--filters", `${where}:./${path}`]).catch(() => null);
    const head = /[?A]/.test(status.get(path) ?? "") ? null : await stored("HEAD");
    const hash = head && sha256(head);
    // What led to HEAD's version has been committed already.
    const last = steps.findLastIndex(
      ({ before, after, at }, index) =>
        at === times[`${hash} ${path}`] ||
        hasHash(steps[index + 1]?.before, hash) ||
        (hasHash(after, hash) && !hasHash(before, hash)),
    );
    const [share] = await sharesOf(steps.slice(last + 1), view, store, slicer);
    if (!share) continue;
    const own = applied(share, head, store);
    if (own && sameState(own.before, own.after)) continue;
    const part = { path, until: steps.at(-1)?.at ?? "" };
    const isStaged = /[^ ?]/.test(status.get(path) ?? "");
    const staged = isStaged ? await stored("") : null;
    // What the user has staged may exist nowhere else.
    const stagedHash = staged && sha256(staged);
    const isOnlyCopy =
      staged && ![view.at(path), ...steps.map(({ after }) => after)].some((one) => hasHash(one, stagedHash));
    const index = own && isStaged ? applied(share, staged, store)?.after : undefined;
    const keepsStaged =
      index !== undefined && (!isOnlyCopy || [share.before, index].every((one) => one?.kind === "file"));
    if (own && (!isStaged || keepsStaged)) parts.push({ ...part, own: { path, ...own }, index });
    else parts.push({ ...part, blocked: Boolean(isOnlyCopy) });
  }
  return parts;
}

function hasHash(state: FileState | undefined, hash: string | null): boolean {
  return state?.kind === "file" && state.hash === hash;
}

/** The agent's share, as a change to the version that git has. Undefined if it does not come apart from the user's. */
function applied(share: Share, version: Buffer | null, store: Store): Omit<FileChange, "path"> | undefined {
  const { before, after, mixed } = share;
  const mode = [before, after].find((state) => state?.kind === "file")?.mode ?? 0;
  const stateOf = (bytes: Buffer, mode: number): FileState => ({ kind: "file", hash: store.put(bytes), mode });
  const stored = version && stateOf(version, mode);
  if (mixed || after?.kind === "unsaved") return undefined;
  if (after?.kind !== "file") return { before: stored, after: after?.kind === "link" ? after : null };
  if (before?.kind !== "file" || sameState(before, stored)) return { before: stored, after };
  const [base, wanted] = [before, after].map(({ hash }) => store.read(hash));
  const merged = base && wanted && mergeBytes(version ?? Buffer.alloc(0), base, wanted, true);
  if (!Buffer.isBuffer(merged)) return undefined;
  // Where git has a part of the agent's work already, a merge can put it in twice.
  const [inGit, inFile] = [stored, after].map((state) => tally(linesIn(state, store)));
  const repeats = [...tally(linesOf(merged.toString("latin1")))].some(
    ([line, count]) => /\w/.test(line) && count > Math.max(inGit?.get(line) ?? 0, inFile?.get(line) ?? 0),
  );
  return repeats ? undefined : { before: stored, after: stateOf(merged, after.mode) };
}

function tally(lines: readonly string[]): Map<string, number> {
  const counts = new Map<string, number>();
  for (const line of lines) counts.set(line, (counts.get(line) ?? 0) + 1);
  return counts;
}

async function propose(host: FeatureHost, git: Git, files: readonly FileDiff[], signal: AbortSignal): Promise<string> {
  const { main, policy, workspace } = host;
  const subjects = await git(["log", `-${RECENT}`, "--no-show-signature", "--format=%s"]).catch(() => "");
  const prompts = main.session.records().flatMap((entry) => (entry.type === "turn_start" ? entry.title : []));
  const patches = files.map(
    ({ path, change, patch }) => (policy.mayRead(join(workspace, path)) && patch) || `${path}: ${change}\n`,
  );
  const diff = patches.join("").slice(0, Math.min(MOST_PATCH_CHARACTERS, main.model().contextWindow)).toWellFormed();
  const text = `Recent subjects:\n${subjects}\nThe latest requests:\n${prompts.slice(-RECENT).join("\n")}\n\nThe change:\n${diff}`;
  const reply = await main.askAside(WRITER, text, signal).then(textOf, (error: unknown) => {
    signal.throwIfAborted();
    main.warn(`The model wrote no message. ${messageOf(error)}`);
    return "";
  });
  return escapeControls(reply.replace(/^```.*$/gm, "")).trim() || oneLine(prompts.at(-1) ?? "", 72);
}

/** It commits from an index of its own, so that a hook which refuses leaves everything as it was. */
async function write(
  host: FeatureHost,
  journal: UndoJournal,
  git: Git,
  parts: readonly Part[],
  message: string,
): Promise<void> {
  async function stage(path: string, state: FileState | undefined, env = {}): Promise<unknown> {
    if (state === null) return git(["update-index", "--force-remove", "--", path], { env });
    if (state?.kind !== "file") return git(["update-index", "--add", "--remove", "--replace", "--", path], { env });
    const input = await journal.readImage(state.hash);
    if (!input) throw new Error(`The copy of ${path} has just been pruned. Try again.`);
    const blob = String(await git(["hash-object", "-w", "--stdin", `--path=${path}`], { input })).trim();
    const inGit = trustsModes ? "" : String(await git(["ls-files", "--stage", "--", `:(literal)${path}`], { env }));
    const isProgram = trustsModes ? state.mode & 0o100 : inGit.startsWith("100755");
    const entry = `${isProgram ? "100755" : "100644"},${blob},${prefix}${path}`;
    return git(["update-index", "--add", "--replace", "--cacheinfo", entry], { env });
  }

  const prefix = String(await git(["rev-parse", "--show-prefix"])).replace(/\n$/, "");
  // On some disks, such as Windows' under WSL, every file looks like a program.
  const trustsModes = String(await git(["config", "--type=bool", "--default=true", "core.fileMode"])) === "true\n";
  const scratch = openScratch(host.paths);
  const env = { GIT_INDEX_FILE: join(scratch.path, "index") };
  try {
    const hasHead = await git(["rev-parse", "--verify", "HEAD"]).catch(() => false);
    await git(["read-tree", hasHead ? "HEAD" : "--empty"], { env });
    for (const { path, own } of parts) await stage(path, own?.after, env);
    await git(["commit", "--quiet", "--file=-"], { env, input: message });
  } finally {
    scratch.close();
  }
  const input = parts.map(({ path }) => `:(literal)${path}`).join("\0");
  await git(["reset", "--quiet", "--pathspec-from-file=-", "--pathspec-file-nul"], { input });
  for (const { path, index } of parts) if (index !== undefined) await stage(path, index);
  const times = committed(host);
  for (const { path, own, until } of parts) if (own?.after?.kind === "file") times[`${own.after.hash} ${path}`] = until;
  makePrivateFolder(host.main.session.sharedDir);
  writeAtomic(join(host.main.session.sharedDir, COMMITTED), JSON.stringify(times), PRIVATE_FILE);
}
