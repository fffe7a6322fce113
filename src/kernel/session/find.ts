import { dirname, join } from "node:path";
import type { Paths } from "../../host/paths.ts";
import { ConfigError } from "../../util/errors.ts";
import { idsIn, logPath, namesIn } from "./ids.ts";
import { headerOf, sessionsIn } from "./list.ts";

/** The id of the session that `wanted` names: `latest`, an id, or the start of one. */
export function findSession(paths: Paths, wanted: string): string {
  const start = wanted.trim().toLowerCase();
  if (start === "") throw new ConfigError("The session id is empty.");
  if (start === "latest") {
    const [latest] = sessionsIn(paths);
    if (!latest) throw new ConfigError(`There is no session in ${paths.workspace} yet. Each folder has its own.`);
    return latest.id;
  }
  const [id, ...others] = matches(paths.projectDir, start);
  if (id === undefined) {
    const hint = elsewhere(paths, start) ?? '"zencode sessions" lists them.';
    throw new ConfigError(`There is no session "${wanted}" in ${paths.workspace}. ${hint}`);
  }
  if (others.length > 0) {
    throw new ConfigError(`"${wanted}" is the start of more than one session: ${[id, ...others].join(", ")}.`);
  }
  return id;
}

function matches(projectDir: string, start: string): string[] {
  return idsIn(projectDir, "sessions").filter((id) => id.startsWith(start));
}

function elsewhere(paths: Paths, start: string): string | undefined {
  const projects = dirname(paths.projectDir);
  for (const projectDir of namesIn(projects).map((name) => join(projects, name))) {
    for (const id of matches(projectDir, start)) {
      const header = headerOf(logPath(projectDir, "sessions", id));
      if (header) return `Session ${id} belongs to ${header.workspace}: go there, or name that folder with -C.`;
    }
  }
  return undefined;
}
