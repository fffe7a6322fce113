import { join } from "node:path";
import { entriesOf, statsOf } from "../../host/files.ts";
import { makefileIn, scriptsIn, textIn } from "./project-files.ts";

/** The command that most likely checks this project. It only reads. */
export function detectCheck(workspace: string): string | undefined {
  const has = (...names: string[]): boolean => names.some((name) => statsOf(join(workspace, name)));
  const read = (name: string): string => textIn(workspace, name);

  const manifest = read("package.json");
  const script = scriptsIn(manifest).test;
  if (script?.trim() && !script.includes("no test specified")) {
    const named = /"packageManager"\s*:\s*"(npm|pnpm|yarn)@/.exec(manifest)?.[1];
    return `${named ?? (has("pnpm-lock.yaml") ? "pnpm" : has("yarn.lock") ? "yarn" : "npm")} test`;
  }
  if (has("Cargo.toml")) return "cargo test";
  if (has("go.mod")) return "go test ./...";
  if (has("pom.xml")) return has("mvnw") ? "./mvnw -q test" : "mvn -q test";

  const namesPytest = ["pyproject.toml", "setup.cfg", "tox.ini"].some((name) => /\bpytest\b/.test(read(name)));
  const hasPythonTests = ["", "tests", "test"]
    .flatMap((folder) => entriesOf(join(workspace, folder)))
    .some(({ name }) => /^test_.*\.py$|_test\.py$/.test(name));
  const target = /^(test|check)\s*:(?!=)/m.exec(makefileIn(read))?.[1];
  if (namesPytest || has("pytest.ini", "conftest.py") || (hasPythonTests && !target)) {
    const environment = [".venv", "venv"].find((name) => has(`${name}/bin/python`));
    return environment ? `${environment}/bin/python -m pytest` : "pytest";
  }
  return target && `make ${target}`;
}
