import { posix } from "node:path";
import { MAKEFILES, makefileIn, type Read, scriptsIn } from "./project-files.ts";
import { isReadableTest } from "./test-file.ts";

const MOST_COMMANDS = 200;
const INTERPRETER = /^(node|tsx|ts-node|bun|deno|python[\d.]*|ruby|perl|(ba|z|da)?sh|source|\.)$/;
const LAUNCHER = /^(\w+=.*|env|npx|exec|time|timeout|\d+[smh]?|nice|xvfb-run|uv|poetry|run|cross-env|then|do|if|!)$/;
const INLINE_SHELL = /\b(ba|z|da)?sh\s+-\w*c\s/g;
const FOLDER_FLAG = /\s(?:-C|-w|--prefix|--workspace|--dir|--directory|--cwd)[=\s]+(?!(?:run|test)\b)([^\s"']+)/;
const CHECK_LIKE = /check|test|verify|lint|(^|\/)(ci|scripts?|tools)[/.]|\.(ba)?sh$|^[^.]*$/i;

/** For each file that the command runs, directly or through scripts and make targets, the text of it that is run. */
export function partsRun(command: string, read: Read): Map<string, string> {
  const parts = new Map<string, string>();
  const seen = new Set<string>();
  const queue = [{ text: command, folder: "." }];

  function reach(folder: string, file: string, name: string, text: string | undefined, follow = true): void {
    const path = posix.join(folder, file);
    if (!text || seen.has(`${path}\0${name}`) || seen.size >= MOST_COMMANDS) return;
    seen.add(`${path}\0${name}`);
    parts.set(path, `${parts.get(path) ?? ""}\n${text}`);
    if (follow) queue.push({ text, folder });
  }

  for (let { text, folder } of queue) {
    for (const line of text.replace(INLINE_SHELL, "").split(/[\n;&|()]+/)) {
      const words = line.split(/[\s"']+/).filter(Boolean);
      const [first = "", ...rest] = words.slice(words.findIndex((word) => !LAUNCHER.test(word)));
      const program = first.replace(/^[@-]+/, "");
      const name = posix.basename(program);
      const operands = rest.filter((word) => !word.startsWith("-"));
      const isRunner =
        /^(npm|pnpm|yarn|run-[sp]|npm-run-all)$/.test(name) || rest[0] === (name === "bun" ? "run" : "--run");
      const isMake = name === "make" || name === "MAKE";
      const at = posix.join(folder, ((isRunner || isMake) && FOLDER_FLAG.exec(line)?.[1]) || ".");
      const here: Read = (path) => read(posix.join(at, path));
      if (name === "cd") folder = posix.join(folder, operands[0] ?? ".");
      else if (isRunner) {
        const scripts = scriptsIn(here("package.json"));
        for (const script of operands.map((word) => (word === "t" ? "test" : word))) {
          for (const key of [`pre${script}`, script, `post${script}`]) {
            if (Object.hasOwn(scripts, key)) reach(at, "package.json", key, scripts[key]);
          }
        }
      } else if (isMake) {
        const targets = operands.filter((word) => posix.join(folder, word) !== at);
        reach(at, MAKEFILES.find(here) ?? "Makefile", line, recipesFor(makefileIn(here), targets));
      } else if (name === "tsc") reach(folder, "tsconfig.json", "", here("tsconfig.json"), false);
      else {
        const runsFile = INTERPRETER.test(name) && !rest.some((word) => /^(--check|-[cem])$/.test(word));
        const named = runsFile ? operands[0] : program.includes("/") ? program : undefined;
        const file = named && posix.normalize(named);
        // A test is judged case by case, and a program that is merely run may be the very thing to fix.
        if (!file || !CHECK_LIKE.test(file) || isReadableTest(file, here(file))) continue;
        reach(folder, file, "", here(file), /\.(ba)?sh$|(^|\/)[^./]+$/.test(file));
      }
    }
  }
  return parts;
}

/** The commands of these targets and of what they depend on, and the variables that those use. */
function recipesFor(makefile: string, targets: readonly string[]): string {
  const rules = [...makefile.matchAll(/^([^\s:=#.][^:=\n]*):(?!=)(.*)((?:\n(?:\t.*|$))*)/gm)];
  const wanted = new Set(targets.length > 0 ? targets : rules[0]?.[1]?.split(/\s+/));
  const recipes: string[] = [];
  for (const target of wanted) {
    for (const [, names = "", needs = "", recipe = ""] of rules) {
      if (!names.split(/\s+/).includes(target)) continue;
      recipes.push(needs, recipe);
      for (const need of needs.split(/\s+/).filter(Boolean)) wanted.add(need);
    }
  }
  const text = recipes.join("\n");
  const variables = [...makefile.matchAll(/^(?:(\w+)\s*[:?+]?=|\.IGNORE\b).*/gm)].filter(
    ([, name]) => !name || name === "SHELL" || text.includes(`(${name})`) || text.includes(`{${name}}`),
  );
  return [text, ...variables.map(([line]) => line)].join("\n").trim();
}
