/** A subcommand. `run` gets the arguments without its own name, and resolves to the exit status. */
export interface Command {
  usage: string;
  run(args: readonly string[], program: Program): Promise<number>;
}

/** For a command that describes the others, and so could not import them without a cycle. */
export interface Program {
  commands: typeof COMMANDS;
  help(): Promise<string>;
}

/** Each is loaded only when it is run. */
export const COMMANDS: Readonly<Record<string, { summary: string; load(): Promise<Command> }>> = {
  sessions: {
    summary: "list this folder's sessions",
    load: async () => (await import("../commands/sessions.ts")).sessions,
  },
  diff: {
    summary: "show what the last turn changed",
    load: async () => (await import("../../features/undo/subcommands.ts")).diff,
  },
  undo: {
    summary: "take back the last turn's changes",
    load: async () => (await import("../../features/undo/subcommands.ts")).undo,
  },
  redo: {
    summary: "bring back what was undone",
    load: async () => (await import("../../features/undo/subcommands.ts")).redo,
  },
  inspect: {
    summary: "write a session as one web page",
    load: async () => (await import("../../apps/inspect/index.ts")).inspect,
  },
  models: {
    summary: "list models, and which have a key",
    load: async () => (await import("../commands/models.ts")).models,
  },
  mcp: {
    summary: "add, list and remove MCP servers",
    load: async () => (await import("../../features/mcp/subcommand.ts")).mcp,
  },
  eval: {
    summary: "measure models on a folder of tasks",
    load: async () => (await import("../../apps/eval/index.ts")).evaluate,
  },
  trust: {
    summary: "let this folder's settings take effect",
    load: async () => (await import("../commands/trust.ts")).trust,
  },
  doctor: {
    summary: "check the set-up, and say how to mend it",
    load: async () => (await import("../../apps/doctor/index.ts")).doctor,
  },
  acp: { summary: "serve an editor, such as Zed", load: async () => (await import("../commands/acp.ts")).acp },
  completion: {
    summary: "print completion for bash, zsh or fish",
    load: async () => (await import("../commands/completion.ts")).completion,
  },
};
