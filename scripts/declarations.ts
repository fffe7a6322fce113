import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";

/** The declaration files that the SDK's entry point reaches, by path. Internal modules' types stay unpublished. */
export function publicDeclarations(): Map<string, string> {
  const all = mkdtempSync(join(tmpdir(), "zencode-types-"));
  try {
    execFileSync("node_modules/.bin/tsc", ["-p", "scripts/tsconfig.declarations.json", "--outDir", all], {
      stdio: "inherit",
    });
    const reached = new Map([["sdk/index.d.ts", ""]]);
    for (const file of reached.keys()) {
      const text = readFileSync(join(all, file), "utf8");
      reached.set(file, text.replace(/(from "\.[^"]+)\.ts"/g, '$1.js"'));
      for (const [, module = ""] of text.matchAll(/from "([^"]+)"/g)) {
        if (!module.startsWith(".")) throw new Error(`${file} makes the types of ${module} part of the SDK.`);
        const imported = join(dirname(file), module.replace(/\.ts$/, ".d.ts"));
        if (!reached.has(imported)) reached.set(imported, "");
      }
    }
    return reached;
  } finally {
    rmSync(all, { recursive: true, force: true });
  }
}

export function emitDeclarations(folder: string): void {
  for (const [file, text] of publicDeclarations()) {
    mkdirSync(dirname(join(folder, file)), { recursive: true });
    writeFileSync(join(folder, file), text);
  }
}

/** All the published declarations as one text, without comments, for noticing a change to them. */
export function apiSurface(): string {
  const files = [...publicDeclarations()].sort(([a], [b]) => (a < b ? -1 : 1));
  return files.map(([file, text]) => `// ${file}\n${text.replace(/^ *\/\*\*.*?\*\/\n/gms, "")}`).join("\n");
}
