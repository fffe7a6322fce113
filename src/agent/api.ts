import type { Approver, Mode } from "../kernel/approval.ts";
import type { DiffOptions, TurnDiff, UndoOptions, UndoReport } from "../kernel/change.ts";
import type { CustomTool } from "../kernel/custom-tool.ts";
import type { AgentEvent, Entry } from "../kernel/event.ts";
import type { Thinking } from "../kernel/model.ts";
import type { TurnResult } from "../kernel/outcome.ts";

export interface AgentOptions {
  /** `PROVIDER/ID`. By default the one in settings, else that of the first provider that has a key. */
  model?: string;
  baseUrl?: string;
  /** For the provider that `model` names. By default it comes from the environment or `.env`. */
  apiKey?: string;
  contextWindow?: number;
  thinking?: Thinking;
  /** The workspace. By default the current folder. */
  cwd?: string;
  /** Used in place of `process.env`. */
  env?: Readonly<Record<string, string | undefined>>;
  /** Used in place of ZenCode's own system prompt and the instructions and skills that it finds. */
  systemPrompt?: string;
  /** Added to the system prompt. */
  instructions?: string;
  /** Offered beside the built-in tools. One with a built-in tool's name replaces it. */
  tools?: readonly CustomTool[];
  /** The names of the built-in tools to offer. By default all of them, or fewer in a small window. */
  builtinTools?: readonly string[];
  /** MCP servers by name, added to those in settings. The first turn waits up to five seconds for them. */
  mcpServers?: Readonly<Record<string, McpServer>>;
  mode?: Mode;
  /** Rules such as `bash(git commit *)`, added to those in settings. */
  permissions?: { allow?: readonly string[]; ask?: readonly string[]; deny?: readonly string[] };
  /** Answers questions. Without it, a call that needs a yes is denied. */
  approve?: Approver;
  /** Trusts the workspace's own settings for this agent. */
  trust?: boolean;
  /** `resume` is a session's id, or `latest`. With `fork`, the agent goes on in a copy of it. */
  session?: { resume?: string; fork?: boolean };
  /** A command that must pass before a turn counts as done. */
  verify?: string;
  /**
   * Tries each turn this many times at once, in copies of the workspace, and applies the best try that passes the check.
   * `model` may then list several, with commas between.
   */
  attempts?: number;
  /** Model replies allowed in one turn. */
  maxSteps?: number;
  /** US dollars allowed while this agent is open. */
  maxCost?: number;
  /** Gets every event, also those between turns. What it throws is ignored. */
  onEvent?: (event: AgentEvent) => void;
}

/** As in `.mcp.json`. `type` is stdio, http or sse, and by default follows from `command` or `url`. */
export type McpServer = { type?: string; timeout?: number; disabled?: boolean } & (
  | { command: string; args?: readonly string[]; env?: Readonly<Record<string, string>>; cwd?: string }
  | { url: string; headers?: Readonly<Record<string, string>> }
);

/** What the command line can give beyond the published options. */
export interface CommandOptions extends AgentOptions {
  /** The absolute paths of `-e`. */
  extensions?: readonly string[];
  /** The absolute paths of `--add-dir`. */
  addedDirs?: readonly string[];
  /** What `--worktree` and `-C` said, when `cwd` is a worktree that may be removed on leaving. */
  worktree?: { name: string; from?: string };
}

export interface SendOptions {
  /** Files to show the model with the prompt, by path, or images as bytes. */
  attachments?: readonly (string | { mime: string; bytes: Uint8Array })[];
  signal?: AbortSignal;
}

/** The turn runs whether or not its events are read. They can be read once. */
export interface Turn extends AsyncIterable<AgentEvent> {
  /** Never rejects: a failure is a status. */
  readonly result: Promise<TurnResult>;
}

export type Reconfiguration = Pick<
  AgentOptions,
  "model" | "baseUrl" | "apiKey" | "contextWindow" | "thinking" | "mode"
>;

/** Methods that touch the history or the files wait until the turns sent before them have ended. */
export interface Agent {
  readonly sessionId: string;
  send(prompt: string, options?: SendOptions): Turn;
  /** Gives the running turn a message at its next step. Resolves to false if the turn ended first, or a hook must judge it. */
  steer(text: string): Promise<boolean>;
  /** The session's log so far. */
  entries(): Iterable<Entry>;
  /** Takes effect at the next step. */
  configure(changes: Reconfiguration): Promise<void>;
  compact(options?: { focus?: string; signal?: AbortSignal }): Promise<void>;
  diff(options?: DiffOptions): Promise<TurnDiff>;
  undo(options?: UndoOptions): Promise<UndoReport>;
  redo(options?: UndoOptions): Promise<UndoReport>;
  /** Stops the running turn and every child process, and lets go of the session. */
  close(): Promise<void>;
}
