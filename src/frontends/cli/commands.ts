import type { Program, Subcommands } from "../../kernel/feature.ts";

/** Each is loaded only when it is run. */
const OWN: Subcommands = {
  sessions: {
    summary: "list this folder's sessions",
    load: async () => (await import("./sessions.ts")).sessions,
  },
  inspect: {
    summary: "write a session as one web page",
    load: async () => (await import("../../apps/inspect/index.ts")).inspect,
  },
  models: {
    summary: "list models, and which have a key",
    load: async () => (await import("./models.ts")).models,
  },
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
  acp: { summary: "serve an editor, such as Zed", load: async () => (await import("./acp.ts")).acp },
  completion: {
    summary: "print completion for bash, zsh or fish",
    load: async () => (await import("./completion.ts")).completion,
  },
};

export async function openProgram(): Promise<Program> {
  const { loadFeatures, openProject } = await import("../../agent/project.ts");
  const added = Object.values(await loadFeatures()).map(({ subcommands }) => subcommands);
  const commands: Subcommands = Object.assign({}, ...added, OWN);
  return { commands, openProject, help: async () => (await import("./help.ts")).helpFor(commands) };
}
