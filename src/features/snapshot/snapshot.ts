import { delimiter, join, relative } from "node:path";
import { entriesOf, findProgram, smallText, statsOf } from "../../host/files.ts";
import { checkoutOf, gitFolderOf } from "../../host/git-layout.ts";
import { filtersOf, queryGit } from "../../host/git-query.ts";
import type { Paths } from "../../host/paths.ts";
import { within } from "../../host/within.ts";
import type { FeatureHost } from "../../kernel/feature.ts";
import { firstFew } from "../../util/words.ts";

const CHANGES_NAMED = 20;
const ENTRIES_NAMED = 40;
const ENTRIES_READ = 500;
/** A folder's own size grows with its entries. This is a few thousand of them. */
const HUGE_FOLDER_BYTES = 128_000;
const NAME_LENGTH = 120;
const TOOLCHAIN = "node npm pnpm yarn bun python3 python uv go cargo java mvn dotnet ruby php gcc make cmake docker gh";
/** Under WSL, these folders are slow to look in, and hold only Windows programs. */
const WINDOWS_DRIVE = /^\/mnt\/[a-z]\//;

export interface Snapshot {
  text: string;
  /** The uncommitted files, once, if git has found some since `text` was written. */
  takeLate(): string | undefined;
  /** Gives up on git. */
  stop(): void;
}

/** Only git's work grows with the repository, so only that can miss the deadline. No other program is run. */
export async function takeSnapshot(host: FeatureHost, deadline: number): Promise<Snapshot> {
  const { paths, services } = host;
  const checkout = checkoutOf(paths.workspace);
  const stopping = new AbortController();
  let changes: string[] | undefined;
  const asking = changesIn(host, checkout, stopping.signal).then(
    (found) => {
      changes = found;
    },
    () => {},
  );
  const facts = {
    Mode: host.mode(),
    "Top level": topLevel(host),
    "On PATH": toolchain(paths),
    "Likely test command": services.checker?.current().command ?? (await services.checker?.suggest()),
    "Git branch": checkout ? branchOf(checkout) : "none, as this is not a repository",
  };
  await within(asking, deadline - performance.now());

  function takeChanges(): string | undefined {
    const listed = changes && firstFew(changes, CHANGES_NAMED);
    changes = undefined;
    return listed;
  }
  const listed = takeChanges();
  return {
    text: written({ ...facts, Uncommitted: listed === "" ? "nothing" : listed }),
    takeLate: () => (changes?.length ? written({ Uncommitted: takeChanges() }) : undefined),
    stop: () => stopping.abort(),
  };
}

function written(facts: Readonly<Record<string, string | undefined>>): string {
  const lines = Object.entries(facts).flatMap(([name, value]) => (value ? `${name}: ${value}` : []));
  return ["<workspace_at_start>", ...lines, "</workspace_at_start>"].join("\n");
}

/** A name must not be able to pass for a line of ours. */
function shown(name: string): string {
  const short = name.length > NAME_LENGTH ? `…${name.slice(-NAME_LENGTH)}` : name;
  return /[\s\p{C},"<]/u.test(short) ? JSON.stringify(short) : short;
}

function topLevel({ workspace, policy }: FeatureHost): string | undefined {
  if ((statsOf(workspace)?.size ?? 0) > HUGE_FOLDER_BYTES) return undefined;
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
  const folders = new Set(paths.env.PATH?.split(delimiter).filter((folder) => !WINDOWS_DRIVE.test(folder)));
  const quick = { ...paths, env: { PATH: [...folders].join(delimiter) } };
  return TOOLCHAIN.split(" ")
    .filter((name) => findProgram(quick, name))
    .join(", ");
}

function branchOf(checkout: string): string | undefined {
  const head = smallText(join(gitFolderOf(checkout), "HEAD")).trim();
  if (/^[0-9a-f]{40,64}$/.test(head)) return `none, detached at ${head.slice(0, 12)}`;
  // With reftables, the file names a branch that begins with a dot, as no real one can.
  const name = /^ref: refs\/heads\/([^.].*)$/.exec(head)?.[1];
  return name && shown(name);
}

/** Each as git's status letters and a path from the workspace. Undefined if git cannot say. */
async function changesIn(
  { paths, workspace, policy }: FeatureHost,
  checkout: string | undefined,
  signal: AbortSignal,
): Promise<string[] | undefined> {
  const filters = checkout && (await filtersOf(paths, workspace, signal));
  if (!checkout || !filters) return undefined;
  // With its twenty threads, git would take a small machine from the first request.
  const disabled = [...filters, "core.preloadIndex"];
  // A submodule has a config of its own, whose filters are not disabled.
  const args = ["status", "--porcelain", "-z", "--no-renames", "--ignore-submodules=all", "-unormal", "--", "."];
  const output = await queryGit(paths, { folder: workspace, args, disabled, background: true, signal });
  if (typeof output === "string") return undefined;
  const rows = String(output).split("\0").slice(0, -1);
  return rows.flatMap((row, at) => {
    if (at >= ENTRIES_READ) return "…"; // so far down that it is only counted
    const path = join(checkout, row.slice(3));
    const name = (relative(workspace, path) || ".") + (row.endsWith("/") ? "/" : "");
    return policy.guards(path) ? [] : `${row.slice(0, 2).trim()} ${shown(name)}`;
  });
}
