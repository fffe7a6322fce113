import type { ToolInput } from "../../kernel/tool.ts";

// OpenAI's patch format.

/** `anchors` are lines to pass on the way, such as a class and then a method. `atEnd` ties it to the file's end. */
export type Hunk = { anchors: string[]; old: string[]; fresh: string[]; atEnd: boolean };
/** An added file's lines are the new lines of its hunks. */
export type Section = { kind: "Add" | "Update" | "Delete"; path: string; moveTo?: string; hunks: Hunk[] };

export function parsePatch(patch: string): Section[] {
  const lines = patch.toWellFormed().split(/\r?\n/);
  const first = lines.findIndex((line) => line.trim() === "*** Begin Patch");
  const last = lines.findLastIndex((line) => line.trim() === "*** End Patch");
  if (first === -1 || last < first) {
    throw new Error('Not run: a patch starts with the line "*** Begin Patch" and ends with "*** End Patch".');
  }
  const sections: Section[] = [];
  for (let at = first + 1; at < last; at++) {
    const line = lines[at] ?? "";
    const [, kind, path = ""] = /^\*\*\* (Add|Update|Delete) File: *(.*\S)/.exec(line) ?? [];
    const section = sections.at(-1);
    // An empty line is one whose sign was left out, unless it only sets two parts of the patch apart.
    const isPadding = line === "" && /^(@@|\*\*\*)/.test(lines.slice(at, last + 1).find(Boolean) ?? "");
    if (kind) sections.push({ kind: kind as Section["kind"], path, hunks: [] });
    else if (isPadding || /^(\*\*\* (Begin|End) Patch|\\ No newline)/.test(line)) continue;
    else if (!section || !addLine(section, line)) {
      const expected = { Add: 'start with "+"', Update: 'start with " ", "-", "+" or "@@"' }[String(section?.kind)];
      const wanted = expected ?? 'be "*** Add File: PATH", "*** Update File: PATH" or "*** Delete File: PATH"';
      throw new Error(`Not run: line ${at + 1} of the patch must ${wanted}. It is: ${line.slice(0, 120)}`);
    }
  }
  if (sections.length === 0) throw new Error("Not run: the patch names no file.");
  return sections;
}

/** False if the line does not belong in that section. */
function addLine(section: Section, line: string): boolean {
  const fitting = { Add: /^(\+|$)/, Update: /^([-+ ]|@@|\*\*\* (Move to: *\S|End of File)|$)/, Delete: /^-/ };
  if (!fitting[section.kind].test(line)) return false;
  if (line.startsWith("*** Move")) {
    section.moveTo = line.slice("*** Move to:".length).trim();
    return true;
  }
  let hunk = section.hunks.at(-1);
  if (!hunk || (line.startsWith("@@") && hunk.old.length + hunk.fresh.length > 0)) {
    hunk = { anchors: [], old: [], fresh: [], atEnd: false };
    section.hunks.push(hunk);
  }
  if (line.startsWith("@@")) {
    // The line numbers of a unified diff are seldom right when a model writes them.
    const anchor = line.replace(/^@@( -[\d,]+ \+[\d,]+ @@)?|@@\s*$/g, "").trim();
    if (anchor) hunk.anchors.push(anchor);
  } else if (line.startsWith("***")) {
    hunk.atEnd = true;
  } else {
    if (line[0] !== "+") hunk.old.push(line.slice(1));
    if (line[0] !== "-") hunk.fresh.push(line.slice(1));
  }
  return true;
}

export function joined(lines: readonly string[]): string {
  return lines.map((line) => `${line}\n`).join("");
}

/** The writes and edits that a patch amounts to, for hooks that know only those. A deleted file is written empty. */
export function stepsOf(patch: string): ToolInput[] {
  return parsePatch(patch).flatMap(({ kind, path, moveTo, hunks }): ToolInput[] => {
    const content = joined(hunks.flatMap(({ fresh }) => fresh));
    if (kind !== "Update") return [{ name: "write_file", input: { path, content } }];
    const edits = hunks.map(({ old, fresh }) => ({ old_text: joined(old), new_text: joined(fresh) }));
    const arrival = moveTo === undefined ? [] : [{ name: "write_file", input: { path: moveTo, content } }];
    return [{ name: "edit_file", input: { path, edits } }, ...arrival];
  });
}
