import { basename, dirname, join, resolve } from "node:path";
import { realOrSame, smallText, statsOf } from "../../host/files.ts";
import { checkoutOf, commonFolderOf, gitFolderOf } from "../../host/git-layout.ts";
import { absolutePath, isInProject, isInside, type Paths, withHome } from "../../host/paths.ts";
import { isEnvFile } from "../../host/protected-paths.ts";
import { deletesRepository, namedFiles } from "./files.ts";
import { gitFolder } from "./hazards.ts";
import { type Part, parseCommand } from "./parse.ts";
import { joined, normalized, operandsOf, programOf } from "./words.ts";

/** What a command plainly needs of the sandbox. It is a guess from the text, so nothing here grants anything. */
export interface Needs {
  /** `surely`: the sandbox would fail it, or leave it half done. `likely`: it pushes, which mostly takes a login. */
  fullAccess: "surely" | "likely" | undefined;
  /** Git may write its config, or check files out as well. */
  git: "config" | "checkout" | undefined;
  /** All of it is programs that open no connection. */
  isOffline: boolean;
  /** The folders in which it runs a project's own code, which may load that project's `.env`. */
  runsIn: readonly string[];
  /** The absolute paths of the env files that it names. */
  envFiles: readonly string[];
}

const OFFLINE =
  /^(cd|pwd|echo|printf|true|false|exit|test|\[|ls|tree|cat|head|tail|wc|nl|sort|uniq|cut|tr|diff|grep|rg|find|sed|jq|stat|file|du|which|mkdir|touch|rm|mv|cp|ln|chmod|tee|git (status|diff|log|show|blame|grep|add))( |$)/;
const RUNNER =
  /^(npm|npx|pnpm|yarn|bunx?|deno|node|tsx|vite(st)?|jest|python[\d.]*|pytest|uv|poetry|pipenv|flask|uvicorn|alembic|ruby|bundle|rails|rake|rspec|php|composer|go|cargo|make|just|mvn|gradle|dotnet|mix|dotenv)$/;
const SCRIPT = /^[^/=][^=]*\//;
const SHELL_SCRIPT = /^(ba|z)?sh (-[eux]+ )*[^-]/;
const MANAGES =
  /^\S+ (-m pip|pip|i|install|ci|add|remove|uninstall|update|sync|lock|get|mod|fetch|ls|view|outdated|audit|-[vV]|(--)?version|--help)( |$)/;
const CHECKS_OUT =
  /^git (switch|checkout|restore|reset|stash|pull|merge|rebase|cherry-pick|revert|am|bisect|sparse-checkout)( |$)|^gh pr checkout /;
const CONFIGURES = /^git (config|branch|remote|push|fetch|submodule|worktree|init|lfs)( |$)/;
const SSH_URL = /^(ssh|git\+ssh):\/\/|^[^/:]+:(?!\/\/)/;

/** `writable` is the setting `sandbox.writable`. */
export function needsOf(source: string, paths: Paths, writable: readonly string[] = []): Needs {
  const parsed = parseCommand(source, paths);
  const { parts, unclear } = parsed;
  const { read, write } = namedFiles(parsed, paths.home);
  const opened = writable.map((path) => realOrSame(absolutePath(paths, path)));
  const widened = { ...paths, addedDirs: [...paths.addedDirs, ...opened] };
  const texts = parts.map(({ words }) => joined(normalized(words)));
  const some = (pattern: RegExp): boolean => texts.some((text) => pattern.test(text));
  const access = parts.map((part) => (deletesRepository(part, paths) ? "surely" : gitAccess(part, widened)));
  function runs({ words }: Part, index: number): boolean {
    const text = texts[index] ?? "";
    const isScript = SCRIPT.test(words[0]?.text ?? "") || SHELL_SCRIPT.test(text);
    return (isScript || RUNNER.test(programOf(words))) && !MANAGES.test(text);
  }
  return {
    fullAccess: access.includes("surely") ? "surely" : access.find(Boolean),
    git: some(CHECKS_OUT) ? "checkout" : some(CONFIGURES) ? "config" : undefined,
    isOffline: !unclear && texts.every((text) => OFFLINE.test(text)),
    runsIn: parts.filter(runs).flatMap(({ folders }) => folders),
    envFiles: [...read, ...write]
      .filter((path) => isEnvFile(basename(path)) && statsOf(realOrSame(path))?.isFile())
      .map((path) => join(realOrSame(dirname(path)), basename(path))),
  };
}

/** The sandbox has no SSH keys or logins, and writes no repository or work tree outside the project. */
function gitAccess(part: Part, paths: Paths): Needs["fullAccess"] {
  const [program, ...args] = normalized(part.words);
  if (program?.text !== "git") return undefined;
  const [subcommand = "", first, second] = operandsOf(args, "-b -B -o --branch --depth --reason").map(
    ({ text }) => text,
  );
  const folder = gitFolder(part, part.folders[0] ?? paths.workspace, paths.home);
  const isClosed = (given: string): boolean => {
    const path = resolve(folder, withHome(paths.home, given.replace(/^file:\/\//, "")));
    // A plain path in /tmp is in the sandbox's own.
    return !isInProject(paths, realOrSame(path)) && !(given.startsWith("/") && isPrivateTemp(path, paths));
  };
  if (subcommand === "worktree") {
    return first === "move" || (second && /^(add|remove)$/.test(first ?? "") && isClosed(second))
      ? "surely"
      : undefined;
  }
  if (!/^(push|fetch|pull|clone|ls-remote)$/.test(subcommand)) return undefined;
  const url = remoteUrl(folder, first);
  if (SSH_URL.test(url)) return "surely";
  if (subcommand !== "push" || url === "") return undefined;
  if (/^(?!file:)\w+:\/\//.test(url)) return "likely";
  return isClosed(url) ? "surely" : undefined;
}

function isPrivateTemp(path: string, { workspace }: Paths): boolean {
  return isInside("/tmp", path) && !isInside(path.split("/", 3).join("/"), workspace);
}

/** With no name, that of origin, or else of the first remote. What names no remote is a URL itself. */
function remoteUrl(folder: string, name: string | undefined): string {
  const checkout = checkoutOf(folder);
  const config = checkout ? smallText(join(commonFolderOf(gitFolderOf(checkout)), "config")) : "";
  const remotes = [...config.matchAll(/^\[remote "(.+)"\][^[]*?^\s*url\s*=\s*"?(.+?)"?\r?$/gm)];
  const named = remotes.find(([, remote]) => remote === (name ?? "origin"))?.[2];
  return named ?? name ?? remotes[0]?.[2] ?? "";
}
