// The table of subcommands, and the help that follows from it and from the flags.

import type { Program, Subcommand, Subcommands } from "../../kernel/feature.ts";
import { type Flags, spellingsOf } from "../../util/flags.ts";
import { FLAG_GROUPS } from "./flags.ts";

const HELP_COLUMN = 25;

/** Each is loaded only when it is run. */
const OWN: Subcommands = {
  sessions: {
    summary: "list this folder's sessions",
    load: async () => (await import("../../apps/sessions/index.ts")).sessions,
  },
  export: {
    summary: "print a session as Markdown or ATIF",
    load: async () => (await import("../../apps/sessions/export.ts")).exportSession,
  },
  inspect: {
    summary: "write a session as one web page",
    load: async () => (await import("../../apps/inspect/index.ts")).inspect,
  },
  review: { summary: "have a model review your changes", load: async () => (await import("./review.ts")).review },
  models: { summary: "list models, and which have a key", load: async () => (await import("./models.ts")).models },
  login: { summary: "sign in, or store a key", load: async () => (await import("./login.ts")).login },
  logout: { summary: "remove a sign-in or a key", load: async () => (await import("./login.ts")).logout },
  eval: {
    summary: "measure models on a folder of tasks",
    load: async () => (await import("../../apps/eval/index.ts")).evaluate,
  },
  trust: {
    summary: "let this folder's settings take effect",
    load: async () => (await import("./trust.ts")).trust,
  },
  doctor: {
    summary: "check the set-up, and say how to mend it",
    load: async () => (await import("../../apps/doctor/index.ts")).doctor,
  },
  acp: { summary: "serve an editor, such as Zed", load: async () => (await import("../acp/server.ts")).serveEditor },
  completion: {
    summary: "print completion for bash, zsh or fish",
    load: async () => (await import("./completion.ts")).completion,
  },
};

export async function openProgram(): Promise<Program> {
  const { loadFeatures, openProject } = await import("../../agent/project.ts");
  const added = Object.values(await loadFeatures()).map(({ subcommands }) => subcommands);
  return { commands: Object.assign({}, ...added, OWN), openProject };
}

export function helpFor(commands: Subcommands): string {
  const summaries = Object.entries(commands).map(([name, { summary }]) => helpLine(name, summary));
  return [
    "ZenCode, a coding agent for the terminal.",
    "Usage: zencode [PROMPT] [OPTIONS]\n       zencode -p PROMPT [OPTIONS]\n       zencode COMMAND [--help]",
    `Commands:\n${summaries.join("\n")}`,
    ...Object.entries(FLAG_GROUPS).map(([heading, flags]) => `${heading}:\n${flagLines(flags)}`),
    "Exit status: 0 done, 1 failed, 2 wrong usage or no model, 3 checks fail, 4 limit, 130 or 143 interrupted.",
  ].join("\n\n");
}

export function usageOf(name: string, { takes = [""], about, flags }: Subcommand): string {
  const forms = takes.map((form) => `zencode ${name} ${form}`.trimEnd());
  return [`Usage: ${forms.join("\n       ")}`, about, flagLines(flags)].join("\n\n");
}

function flagLines(flags: Flags): string {
  const lines = Object.entries(flags).map(([name, flag]) => {
    const meaning = flag.choices ? `${flag.help}: ${flag.choices.join(", ")}` : flag.help;
    return helpLine(`${spellingsOf(name, flag).join(", ")} ${flag.value ?? ""}`, meaning);
  });
  return lines.join("\n");
}

function helpLine(term: string, meaning: string): string {
  return `  ${term.padEnd(HELP_COLUMN)} ${meaning}`;
}
