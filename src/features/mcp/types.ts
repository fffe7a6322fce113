import type { Paths } from "../../host/paths.ts";
import type { Shell } from "../../host/shell.ts";
import type { JsonObject } from "../../kernel/message.ts";
import type { ToolSpec } from "../../kernel/tool.ts";

export type ServerState = "starting" | "ready" | "failed" | "needs_login" | "disabled";

/** Nothing here holds a secret. The text is the server's own, so make it inert before showing it. */
export interface ServerStatus {
  name: string;
  state: ServerState;
  /** Its command or address as it is written in settings, with variables unexpanded. */
  target: string;
  /** Whether it is reached over HTTP, and so may have a login. */
  remote: boolean;
  /** By the server's own names. */
  tools: readonly string[];
  prompts: readonly string[];
  leftOut: readonly { name: string; reason: string }[];
  /** What went wrong, with the remedy if there is one. */
  error?: string;
}

/** What it takes to reach a server. */
export interface ServerNeeds {
  paths: Paths;
  shell: Pick<Shell, "spawn" | "env">;
  fetch: typeof fetch;
  maskKeys(text: string): string;
  whyUnusable(tool: ToolSpec): string | undefined;
  isPortable(tool: ToolSpec): boolean;
  /** Rejects if the schema itself is at fault. */
  schemaProblems(tool: ToolSpec, input: JsonObject): Promise<string | undefined>;
  warn(text: string): void;
}

/** Stores an image for the model, or throws the reason why it cannot be shown. */
export type KeepImage = (bytes: Buffer) => { mime: string; blob: string };

export interface LoginOptions {
  /** Gets the address at which the user must log in. */
  visit(url: string): void;
  signal?: AbortSignal;
}
