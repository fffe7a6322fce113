import { hooksIn } from "../../features/hooks/config.ts";
import { startingInstructions } from "../../features/instructions/instructions.ts";
import { definitionsOf, type Kind } from "../../settings/definitions.ts";
import { type Check, type Finding, listOf, type Subject, shortPath } from "./finding.ts";

const HOMES: Readonly<Record<Kind, string>> = {
  skills: "skills/NAME/SKILL.md",
  commands: "commands/NAME.md",
  agents: "agents/NAME.md",
};

export function checkInstructions({ paths }: Subject): Finding[] {
  const skipped: string[] = [];
  const found = startingInstructions({ paths, warn: (text) => skipped.push(text), mayRead: () => true });
  const shown = found.map(({ path }) => shortPath(paths, path));
  return report(shown, skipped, "/init drafts an AGENTS.md");
}

export function checkDefinitions(kind: Kind): Check {
  return async ({ paths }) => {
    const skipped: string[] = [];
    const found = await definitionsOf(kind, { paths, warn: (text) => skipped.push(text) });
    const names = found.map(({ name }) => (kind === "commands" ? `/${name}` : name));
    return report(names, skipped, `they go in .agents/${HOMES[kind]}`);
  };
}

export function checkHooks({ settings }: Subject): Finding[] {
  const skipped: string[] = [];
  const events = hooksIn(settings.hooks, (text) => skipped.push(text)).map(({ event }) => event);
  const counts = [...new Set(events)].map((event) => `${event} (${events.filter((one) => one === event).length})`);
  return report(counts, skipped, 'they go under "hooks" in settings');
}

function report(names: readonly string[], skipped: readonly string[], hint: string): Finding[] {
  const warnings = skipped.map((text): Finding => ({ level: "warning", text, remedy: "Mend that, or remove it." }));
  if (names.length > 0) return [{ level: "ok", text: listOf(names) }, ...warnings];
  return warnings.length > 0 ? warnings : [{ level: "note", text: `none; ${hint}` }];
}
