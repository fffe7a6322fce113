// What is read from the workspace itself, and not from the journal.

import { join } from "node:path";
import { setImmediate } from "node:timers/promises";
import { entriesOf, isHugeFolder, namesIn, realOrSame, smallText, statsOf } from "../../host/files.ts";
import { isCache } from "../../host/generated.ts";
import { objectOf, parseJson, stringOf } from "../../util/json.ts";

export const MAKEFILES: readonly string[] = ["GNUmakefile", "makefile", "Makefile"];
const MOST_ENTRIES = 300_000;
const FOLDERS_BETWEEN_PAUSES = 100;

export function plainText(text: string): string {
  return text.replace(/^\ufeff/, "").replaceAll("\r\n", "\n");
}

/** Empty if there is no such file. */
export function textIn(workspace: string, path: string): string {
  return plainText(smallText(realOrSame(join(workspace, path))));
}

export function scriptsIn(manifest: string): Record<string, string> {
  const scripts = objectOf(objectOf(parseJson(manifest)).scripts);
  return Object.fromEntries(Object.entries(scripts).map(([name, script]) => [name, stringOf(script)]));
}

/** The command that most likely checks this project. It only reads. */
export function detectCheck(workspace: string, { quick = false } = {}): string | undefined {
  const has = (...names: string[]): boolean => names.some((name) => statsOf(`${workspace}/${name}`));
  const read = (name: string): string => (has(name) ? textIn(workspace, name) : "");

  const manifest = read("package.json");
  const script = scriptsIn(manifest).test;
  if (script?.trim() && !script.includes("no test specified")) {
    const named = /"packageManager"\s*:\s*"(npm|pnpm|yarn)@/.exec(manifest)?.[1];
    return `${named ?? (has("pnpm-lock.yaml") ? "pnpm" : has("yarn.lock") ? "yarn" : "npm")} test`;
  }
  if (has("Cargo.toml")) return "cargo test";
  if (has("go.mod")) return "go test ./...";
  if (has("pom.xml")) return has("mvnw") ? "./mvnw -q test" : "mvn -q test";
  if (has("gradlew")) return "./gradlew test";

  const namesPytest = ["pyproject.toml", "setup.cfg", "tox.ini"].some((name) => /\bpytest\b/.test(read(name)));
  const hasPythonTests = (folder: string): boolean =>
    !(quick && isHugeFolder(join(workspace, folder))) &&
    namesIn(join(workspace, folder)).some((name) => /^test_.*\.py$|_test\.py$/.test(name));
  const target = /^(test|check)\s*:(?!=)/m.exec(MAKEFILES.map(read).find(Boolean) ?? "")?.[1];
  if (namesPytest || has("pytest.ini", "conftest.py") || (!target && ["tests", "test", ""].some(hasPythonTests))) {
    const environment = [".venv", "venv"].find((name) => has(`${name}/bin/python`));
    return environment ? `${environment}/bin/python -m pytest` : "pytest";
  }
  return target && `make ${target}`;
}

/** Whether anything but a cache has been written in these folders since `time`. With too much to look through, yes. */
export async function touchedSince(workspace: string, roots: readonly string[], time: number): Promise<boolean> {
  const isNew = (path: string): boolean => (statsOf(path)?.ctimeMs ?? time) >= time;
  const folders = roots.map((root) => join(workspace, root));
  let count = 0;
  for (const [index, folder] of folders.entries()) {
    if (index % FOLDERS_BETWEEN_PAUSES === 0) await setImmediate();
    const entries = entriesOf(folder);
    count += entries.length;
    if (count > MOST_ENTRIES) return true;
    // A folder's time moves when a name in it goes, but also when a cache comes.
    if (isNew(folder) && !entries.some(({ name }) => isCache(name) && isNew(join(folder, name)))) return true;
    for (const entry of entries.filter(({ name }) => name !== ".git" && !isCache(name))) {
      if (entry.isDirectory()) folders.push(join(folder, entry.name));
      else if (isNew(join(folder, entry.name))) return true;
    }
  }
  return false;
}
