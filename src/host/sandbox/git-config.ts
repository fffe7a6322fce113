/** The keys that git writes when it makes a repository, and those that people set next. None names a program. */
const HARMLESS: ReadonlyMap<string, RegExp> = new Map(
  Object.entries({
    core: /^(repositoryformatversion|filemode|bare|logallrefupdates|ignorecase|precomposeunicode|symlinks|autocrlf|eol|worktree|sparsecheckout(cone)?)$/,
    extensions: /^(objectformat|refstorage|worktreeconfig|relativeworktrees|partialclone)$/,
    user: /^(name|email)$/,
    init: /^defaultbranch$/,
    remote: /^(url|pushurl|fetch|tagopt|promisor|partialclonefilter)$/,
    branch: /^(remote|merge|rebase)$/,
    submodule: /^(url|active)$/,
    commit: /^gpgsign$/,
    pull: /^(rebase|ff)$/,
    gc: /^auto$/,
    lfs: /^repositoryformatversion$/,
  }),
);

/** A git config with only the lines that are plainly harmless. Anything that is not understood is left out. */
export function harmlessConfig(text: string): string {
  let keys: RegExp | undefined;
  const lines = text.split("\n").filter((line) => {
    if (line.trimStart().startsWith("[")) {
      keys = HARMLESS.get(/^\[(\w+)( "[^"\\]*")?\]$/.exec(line)?.[1]?.toLowerCase() ?? "");
      return keys !== undefined;
    }
    // A backslash could join the next line to this one, and `ext::` makes a URL a command.
    const key = /^[ \t]*(\w+) = (?!"?ext::)[^\\\r]*$/.exec(line)?.[1];
    return line === "" || (key !== undefined && keys?.test(key.toLowerCase()));
  });
  return lines.join("\n");
}
