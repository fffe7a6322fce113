import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";

const ENTRIES = ["index.d.ts", "experimental.d.ts"];

// TypeScript 7 has no compiler API to ask, but it prints declarations in one regular form.
const COMMENT = /\/\*\*(?:(?!\*\/).)*\*\//gs;
const LINK = /^(?:import|export)(?: type)? \{([^}]*)\}(?: from "([^"]+)")?;\n/gm;
const HEAD = new RegExp(
  `^(${COMMENT.source}\n)?(export )?(?:declare )?(?:type|interface|function|const|class) (\\w+)`,
  "gms",
);
/** A word, unless it is the name of a field, a method or a parameter. */
const REFERENCE = /\b\w+\b(?!\??[:(])/g;

type Declaration = { name: string; comment: string; code: string };
/** `imports` gives the module that each name comes from. */
type Module = { declared: Map<string, Declaration>; imports: Map<string, string>; exports: string[] };

/** Each entry point's types as one text: what it exports, and then, unexported, only what those refer to. */
function publicDeclarations(): string[] {
  const folder = mkdtempSync(join(tmpdir(), "zencode-types-"));
  try {
    execFileSync("node_modules/.bin/tsc", ["-p", "scripts/tsconfig.declarations.json", "--outDir", folder], {
      stdio: "inherit",
    });
    return ENTRIES.map((entry) => reachedFrom(join(folder, entry)));
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}

function reachedFrom(entry: string): string {
  const modules = new Map<string, Module>();
  const reached = new Map<string, Declaration>();

  function reach(file: string, name: string): void {
    const module = modules.get(file) ?? parse(file);
    modules.set(file, module);
    const source = module.imports.get(name);
    if (source && !source.startsWith(".")) throw new Error(`${name} makes the types of ${source} part of the SDK.`);
    if (source) reach(join(dirname(file), source.replace(/\.ts$/, ".d.ts")), name);
    const found = module.declared.get(name);
    if (!found || reached.get(name) === found) return;
    if (reached.has(name)) throw new Error(`The SDK reaches two types named ${name}.`);
    if (found.code.includes("import(")) throw new Error(`${name} needs a type annotation to be part of the SDK.`);
    reached.set(name, found);
    for (const [word] of found.code
      .replace(COMMENT, "")
      .replace(/"[^"]*"/g, "")
      .matchAll(REFERENCE))
      reach(file, word);
  }

  const { exports } = parse(entry);
  for (const name of exports) reach(entry, name);
  // By name, so that moving a type to another file changes nothing here.
  const sorted = [...reached.values()].sort((a, b) => (a.name < b.name ? -1 : 1));
  return [
    ...sorted.filter(({ name }) => exports.includes(name)).map(({ comment, code }) => `${comment}export ${code}`),
    ...sorted.filter(({ name }) => !exports.includes(name)).map(({ comment, code }) => comment + code),
    // Without this, a declaration file exports all that it declares.
    "export {};\n",
  ].join("\n");
}

function parse(file: string): Module {
  const module: Module = { declared: new Map(), imports: new Map(), exports: [] };
  const text = readFileSync(file, "utf8").replace(LINK, (line, list: string, source?: string) => {
    const names = list.replace(/\btype /g, "").match(/\w+/g) ?? [];
    if (source) for (const name of names) module.imports.set(name, source);
    if (line.startsWith("export")) module.exports.push(...names);
    return "";
  });
  const heads = [...text.matchAll(HEAD)];
  for (const [at, { index, 1: comment = "", 2: exported = "", 3: name = "" }] of heads.entries()) {
    const code = text.slice(index + comment.length + exported.length, heads[at + 1]?.index);
    module.declared.set(name, { name, comment, code });
    if (exported) module.exports.push(name);
  }
  return module;
}

export function emitDeclarations(folder: string): void {
  mkdirSync(folder, { recursive: true });
  for (const [at, text] of publicDeclarations().entries()) writeFileSync(join(folder, ENTRIES[at] ?? ""), text);
}

/** The published declarations without their comments, for noticing a change to them. */
export function apiSurface(): string {
  const [sdk = ""] = publicDeclarations();
  return sdk.replace(new RegExp(`^ *${COMMENT.source}\n`, "gms"), "");
}
