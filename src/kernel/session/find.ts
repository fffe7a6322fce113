import { dirname, join } from "node:path";
import type { Place } from "../../host/place.ts";
import { ConfigError } from "../../util/errors.ts";
import { idsIn, logPath, namesIn } from "./ids.ts";
import { headerOf, sessionsIn } from "./list.ts";

/** The id of the session that `wanted` names: `latest`, an id, or the start of one. */
export function findSession(place: Place, wanted: string): string {
  const start = wanted.trim().toLowerCase();
  if (start === "") throw new ConfigError("The session id is empty.");
  if (start === "latest") {
    const [latest] = sessionsIn(place);
    if (!latest) throw new ConfigError(`There is no session in ${place.workspace} yet. Each folder has its own.`);
    return latest.id;
  }
  const [id, ...others] = matches(place.projectDir, start);
  if (id === undefined) {
    const hint = elsewhere(place, start) ?? '"zencode sessions" lists them.';
    throw new ConfigError(`There is no session "${wanted}" in ${place.workspace}. ${hint}`);
  }
  if (others.length > 0) {
    throw new ConfigError(`"${wanted}" is the start of more than one session: ${[id, ...others].join(", ")}.`);
  }
  return id;
}

function matches(projectDir: string, start: string): string[] {
  return idsIn(projectDir, "sessions").filter((id) => id.startsWith(start));
}

function elsewhere(place: Place, start: string): string | undefined {
  const projects = dirname(place.projectDir);
  for (const projectDir of namesIn(projects).map((name) => join(projects, name))) {
    for (const id of matches(projectDir, start)) {
      const header = headerOf(logPath(projectDir, "sessions", id));
      if (header) return `Session ${id} belongs to ${header.workspace}: go there, or name that folder with -C.`;
    }
  }
  return undefined;
}
