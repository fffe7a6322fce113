import { join, relative } from "node:path";
import { entriesOf, isHugeFolder, isProgram, safePath, smallText } from "../../host/files.ts";
import { checkoutOf, gitFolderOf } from "../../host/git-layout.ts";
import { entriesIn, queryGit } from "../../host/git-query.ts";
import type { Paths } from "../../host/paths.ts";
import { within } from "../../host/within.ts";
import type { FeatureHost } from "../../kernel/feature.ts";
import { firstFew } from "../../util/words.ts";

const CHANGES_NAMED = 20;
const ENTRIES_NAMED = 40;
const ENTRIES_READ = 500;
const NAME_LENGTH = 120;
const TOOLCHAIN = "node npm pnpm yarn bun python3 python uv go cargo java mvn dotnet ruby php gcc make cmake docker gh";
/** Under WSL, these folders are slow to look in, and hold only Windows programs. */
const WINDOWS_DRIVE = /^\/mnt\/[a-z]\//;
const STATUS = [
  ...["-c", "core.preloadIndex=false"], // with its twenty threads, git would take a small machine from the first request
  "status",
  "--ignore-submodules=all", // a submodule has a config of its own, whose filters are not disabled
  ...["--porcelain", "-z", "--no-renames", "-unormal", "--", "."],
];

export interface Snapshot {
  text: string;
  /** The uncommitted files, once, if git has found some since `text` was written. */
  takeLate(): string | undefined;
}

/** A `git status` that has been started. `rows` stays undefined if git cannot say. */
export interface Status {
  rows?: string[];
  ended: Promise<unknown>;
  stop(): void;
}

export function startStatus(paths: Paths): Status {
  const stopping = new AbortController();
  const status: Status = { ended: ask().catch(() => {}), stop: () => stopping.abort() };
  async function ask(): Promise<void> {
    if (!checkoutOf(paths.workspace)) return;
    const { signal } = stopping;
    const output = await queryGit(paths, {
      folder: paths.workspace,
      args: STATUS,
      readsFiles: true,
      background: true,
      signal,
    });
    if (typeof output !== "string") status.rows = entriesIn(output);
  }
  return status;
}

/** Only git's work grows with the repository, so only that can miss the deadline. No other program is run. */
export async function takeSnapshot(host: FeatureHost, status: Status, deadline: number): Promise<Snapshot> {
  const { paths, services } = host;
  const checkout = checkoutOf(paths.workspace);
  const facts = {
    Mode: host.mode(),
    "Top level": topLevel(host),
    "On PATH": toolchain(paths),
    "Likely test command": services.checker?.current().command ?? (await services.checker?.suggest({ quick: true })),
    "Git branch": checkout ? branchOf(checkout) : "none, as this is not a repository",
  };
  await within(status.ended, deadline - performance.now());
  const listed = (): string | undefined =>
    checkout && status.rows && firstFew(changesIn(host, checkout, status.rows), CHANGES_NAMED);
  const inTime = listed();
  let isTold = inTime !== undefined;
  return {
    text: written({ ...facts, Uncommitted: inTime === "" ? "nothing" : inTime }),
    takeLate() {
      const late = isTold ? undefined : listed();
      isTold ||= late !== undefined;
      return late && written({ Uncommitted: late });
    },
  };
}

function written(facts: Readonly<Record<string, string | undefined>>): string {
  const lines = Object.entries(facts).flatMap(([name, value]) => (value ? `${name}: ${value}` : []));
  return ["<workspace_at_start>", ...lines, "</workspace_at_start>"].join("\n");
}

/** A name must not be able to pass for a line of ours. */
function shown(name: string): string {
  const short = name.length > NAME_LENGTH ? `…${name.slice(-NAME_LENGTH)}` : name;
  return /[^\w./@+-]/.test(short) ? JSON.stringify(short) : short;
}

function topLevel({ workspace, policy }: FeatureHost): string | undefined {
  if (isHugeFolder(workspace)) return undefined;
  const entries = entriesOf(workspace);
  if (entries.length >= ENTRIES_READ) return `${ENTRIES_READ} entries or more`;
  const rank = (name: string): number => (name.startsWith(".") ? 2 : name.endsWith("/") ? 0 : 1);
  const names = entries
    .filter(({ name }) => name !== ".git" && !policy.guards(join(workspace, name)))
    .map((entry) => (entry.isDirectory() ? `${entry.name}/` : entry.name))
    .sort((a, b) => rank(a) - rank(b) || (a < b ? -1 : 1));
  return firstFew(names.map(shown), ENTRIES_NAMED) || "empty";
}

function toolchain(paths: Paths): string {
  const folders = [...new Set(safePath(paths))].filter((folder) => !WINDOWS_DRIVE.test(folder));
  return TOOLCHAIN.split(" ")
    .filter((name) => folders.some((folder) => isProgram(`${folder}/${name}`)))
    .join(", ");
}

function branchOf(checkout: string): string | undefined {
  const head = smallText(join(gitFolderOf(checkout), "HEAD")).trim();
  if (/^[0-9a-f]{40,64}$/.test(head)) return `none, detached at ${head.slice(0, 12)}`;
  // With reftables, the file names a branch that begins with a dot, as no real one can.
  const name = /^ref: refs\/heads\/([^.].*)$/.exec(head)?.[1];
  return name && shown(name);
}

/** Each as git's status letters and a path from the workspace. */
function changesIn({ workspace, policy }: FeatureHost, checkout: string, rows: readonly string[]): string[] {
  return rows.flatMap((row, at) => {
    if (at >= ENTRIES_READ) return "…"; // so far down that it is only counted
    const path = join(checkout, row.slice(3));
    const name = (relative(workspace, path) || ".") + (row.endsWith("/") ? "/" : "");
    return policy.guards(path) ? [] : `${row.slice(0, 2).trim()} ${shown(name)}`;
  });
}
