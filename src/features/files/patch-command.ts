// The shell commands in which models send a patch.

const PROGRAM = "apply_?patch";
const WORD = String.raw`(?:'[^']*'|"(?:[^"\\]|\\[\s\S])*"|\\[\s\S]|[^\s'"\\;&|<>$])+`;
const CD = new RegExp(String.raw`^cd\s+(?:--\s+)?(${WORD})\s*(?:&&|;|\n|\|\| exit;)\s*`);
const HEREDOC = new RegExp(
  String.raw`^(?:${PROGRAM}\s*|cat\s*(?=.*\|\s*${PROGRAM}))<<\s*(['"]?)(\w+)\1(?: *\| *${PROGRAM})? *\r?\n([\s\S]*)\n\2$`,
);
const ARGUMENT = new RegExp(String.raw`^${PROGRAM}\s+(${WORD})$`);
const ANYWHERE = new RegExp(String.raw`(?:^|[;&|])\s*${PROGRAM}\s*(?:<<|['"]\*\*\*)`, "m");

/** The patch that a shell command applies, with its paths taken from the workspace. Undefined for any other command. */
export function patchInCommand(command: string): string | undefined {
  if (!command.includes("*** Begin Patch")) return undefined;
  let [folder, rest] = [".", command.trim()];
  for (let cd = CD.exec(rest); cd; cd = CD.exec(rest)) {
    [folder, rest] = [within(folder, unquoted(cd[1] ?? "")), rest.slice(cd[0].length)];
  }
  const argument = ARGUMENT.exec(rest)?.[1];
  const patch = argument ? unquoted(argument) : HEREDOC.exec(rest)?.[3];
  // In the text of another command's heredoc, the name is only mentioned.
  if (patch === undefined && ANYWHERE.test(rest.replace(/<<[\s\S]*/, "<<"))) {
    throw new Error("Not run: apply_patch cannot be joined to other commands. Send it alone.");
  }
  return patch && inFolder(folder, patch);
}

export function inFolder(folder: string, patch: string): string {
  const header = /^(\*\*\* (?:(?:Add|Update|Delete) File|Move to): *)(.+)/gm;
  return patch.replace(header, (_line, start: string, path: string) => start + within(folder, path));
}

function within(folder: string, path: string): string {
  return folder === "." || folder === "" || /^~?\//.test(path) ? path : `${folder}/${path}`;
}

function unquoted(word: string): string {
  return word.replace(
    /'([^']*)'|"((?:[^"\\]|\\[\s\S])*)"|\\([\s\S])/g,
    (_all, single?: string, double?: string, bare?: string) =>
      single ?? bare ?? double?.replace(/\\([$`"\\])/g, "$1") ?? "",
  );
}
