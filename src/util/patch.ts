const NEXT_FILE =
  /(?<=\n)(?<!(?:^|\n)(?:diff --git|(?:new|deleted) file mode) .*\n)(?=diff --git |--- a?\/.*\n\+\+\+ b?\/)/;
const HEADER = /^--- (?:a\/)?(.*)\n\+\+\+ (?:b\/)?(.*)/m;

/** Each file's part of a diff that a call shows. `path` names the file only when there is just one. */
export function splitByFile({ path, patch }: { path: string; patch: string }): { path: string; patch: string }[] {
  const parts = patch.split(NEXT_FILE);
  if (parts.length === 1) return [{ path, patch }];
  return parts.map((part) => {
    const [, before = path, after = path] = HEADER.exec(part) ?? [];
    return { path: after === "/dev/null" ? before : after, patch: part };
  });
}
