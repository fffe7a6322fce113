export const GIT_CONFIGS: readonly string[] = ["config", "config.worktree"];

/** By section, the keys that everyday commands write. None names a program, or a file to read more keys from. */
const HARMLESS: ReadonlyMap<string, RegExp> = new Map(
  Object.entries({
    core: /^(repositoryformatversion|filemode|bare|logallrefupdates|ignorecase|precomposeunicode|symlinks|autocrlf|eol|quotepath|worktree|sparsecheckout(cone)?)$/,
    extensions: /^(objectformat|refstorage|worktreeconfig|relativeworktrees|partialclone)$/,
    user: /^(name|email)$/,
    init: /^defaultbranch$/,
    remote: /^(url|pushurl|fetch|tagopt|prune|promisor|partialclonefilter|pushdefault|gh-resolved)$/,
    branch: /^(?!mergeoptions$)/,
    submodule: /^(url|active|branch)$/,
    commit: /^gpgsign$/,
    pull: /^(rebase|ff)$/,
    push: /^(default|autosetupremote)$/,
    fetch: /^prune$/,
    rebase: /^(autostash|autosquash)$/,
    merge: /^(ff|conflictstyle)$/,
    rerere: /^enabled$/,
    index: /^sparse$/,
    advice: /^/,
    gc: /^auto$/,
    lfs: /^(repositoryformatversion|access)$/,
  }),
);

/** `old` is the config before the command. `isSafePlace` judges a URL or path that git would fetch from or push to. */
export type ConfigHistory = { old: string; isSafePlace(place: string): boolean };

/**
 * A git config with only the lines that are plainly harmless, or that it had before. Anything else that is not
 * understood is left out. With no history, it is a new repository's.
 */
export function harmlessConfig(text: string, history?: ConfigHistory): string {
  const had = new Set(linesOf(history?.old ?? "").map(({ header, line }) => `${header}\n${line}`));
  const keeps = ({ header, line }: Line): boolean => {
    if (line === "" || had.has(`${header}\n${line}`)) return true;
    const keys = HARMLESS.get(/^\s*\[(\w+)( "[^"\\]*")?\]\s*$/.exec(header)?.[1]?.toLowerCase() ?? "");
    if (!keys || line === header) return keys !== undefined;
    // A backslash could join the next line to this one, and `ext::` makes a URL a command.
    const [, name = "", value = ""] = /^[ \t]*([\w-]+) = (?!"?\w+::)([^\\\r]*)$/.exec(line) ?? [];
    const key = name.toLowerCase();
    if (!key || !keys.test(key)) return false;
    if (!history) return true;
    // A repository that a command can write may have hooks, and another work tree is anywhere.
    const isPlace = key.endsWith("url") || (/remote$|^pushdefault$/.test(key) && !/^([\w-]+|\.)$/.test(value));
    return key !== "worktree" && (!isPlace || history.isSafePlace(value.replaceAll('"', "").trim()));
  };
  const kept = linesOf(text).filter(keeps);
  return kept.map(({ line }) => line).join("\n");
}

type Line = { header: string; line: string };

function linesOf(text: string): Line[] {
  let header = "";
  return text.split(/(?<!\\\r?)\n/).map((line) => {
    if (line.trimStart().startsWith("[")) header = line;
    return { header, line };
  });
}
