import { escapeControls, oneLine } from "../../util/escape.ts";
import { plural } from "../../util/words.ts";
import type { CheckedServer } from "./manage.ts";

const MARKS = { ready: "✓", starting: "…", failed: "✗", needs_login: "!", disabled: "-", untrusted: "-" };

/** Such as `ready, 13 tools`. */
export function serverSummary({ state, tools, prompts }: CheckedServer): string {
  if (state !== "ready") return state === "needs_login" ? "needs a login" : state;
  return `ready, ${plural(tools.length, "tool")}${prompts.length > 0 ? `, ${plural(prompts.length, "prompt")}` : ""}`;
}

export function serverLines(server: CheckedServer): string[] {
  const { name, state, target, error, leftOut } = server;
  const details = [
    oneLine(target, 200),
    ...escapeControls(error ?? "").split("\n"),
    ...leftOut.map((item) => oneLine(`Left out: ${item.name} (${item.reason})`, 200)),
  ];
  return [
    `${MARKS[state]} ${oneLine(name, 60)}: ${serverSummary(server)}`,
    ...details.filter(Boolean).map((line) => `  ${line}`),
  ];
}
