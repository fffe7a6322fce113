import type { Call, CallStatus, Content, Display, JsonObject } from "./message.ts";

export interface ToolSpec {
  name: string;
  description: string;
  /** A JSON Schema whose root is an object. */
  parameters: JsonObject;
}

/** What a call will do. Permissions and undo work from these alone, and know no tool by name. */
export type Effect =
  /** `target` is a real, absolute path. `via` is the absolute path as it was given, before links were followed. */
  | { type: "read" | "write"; target: string; via?: string }
  /** `target` is a shell command. */
  | { type: "exec"; target: string; sandboxed: boolean }
  /** `target` is a host, or `*` for any. With `proxied`, a sandboxed command connects to it. */
  | { type: "network"; target: string; private?: boolean; proxied?: boolean }
  /** For a command. `target` is a port on this machine's loopback. */
  | { type: "port"; target: string }
  /** For a command. `target` is a variable's name, or a file's path from the workspace. */
  | { type: "secret"; target: string }
  /** `target` is `SERVER/TOOL`. */
  | { type: "mcp"; target: string; readOnly: boolean }
  /** `target` names a tool that an SDK user defined. */
  | { type: "external"; target: string; readOnly: boolean };

export interface Output {
  content: string | readonly Content[];
  /** `ok` if absent. */
  status?: CallStatus;
  display?: Display;
}

export interface Live {
  callId: string;
  signal: AbortSignal;
  /** Shows output while the call runs. */
  progress(text: string): void;
  /** Asks for an effect that planning could not foresee. Resolves to the refusal, or to undefined if it is allowed. */
  request(title: string, effects: readonly Effect[]): Promise<string | undefined>;
}

export interface Action {
  title: string;
  effects: readonly Effect[];
  preview?: Display;
  /** Each file's new bytes, or undefined for a deletion, by which undo knows its work after a crash. */
  content?: readonly (Uint8Array | undefined)[];
  /** The running command that it waits for. Undo takes what changes meanwhile for this call's work. */
  awaits?: string;
  /** Its command is sure to change no file, so undo need not look. */
  onlyReads?: boolean;
  run(live: Live): Promise<Output>;
}

export type ToolInput = { name: string; input: JsonObject };

/** Other agents' arguments. Lists are separated by spaces, and letter case, `_` and `-` do not count. */
export interface Spellings {
  /** The other names for each argument, at any depth. One that the schema lacks is for `repair`. */
  names: Readonly<Record<string, string>>;
  /** Arguments that can be left out without changing what the call does. */
  harmless?: string;
  /** Its one required argument may come alone, as text that is not JSON. */
  bareText?: true;
  /** Any other argument is refused, although some calls only read. */
  strict?: true;
}

export interface Tool<Input = never> extends ToolSpec {
  /** Read-only calls overlap; any other runs alone. A function gets the input before it is validated. */
  readOnly?: boolean | ((input: JsonObject) => boolean);
  /** It is not built in, even if it has a built-in tool's name. */
  custom?: true;
  /** Offered even in a small window. */
  essential?: true;
  /** For a tool that only passes a call on: the one that it means, if there is such a one. */
  standsFor?(input: JsonObject): { name: string; input: JsonObject } | undefined;
  /** Left out of requests while the tool of this name is there to find it, or to do its work. It can still be called. */
  foundBy?: string;
  /** With these, an argument that it does not know is refused, or named in the result if the call only reads. */
  spellings?: Spellings;
  /** Puts another agent's way of asking into the schema's shape. Names have been mended by then, and types not yet. */
  repair?(input: JsonObject, calledAs: string): JsonObject;
  /** Its own input for a call to another tool that it does in that tool's place, such as a shell command of its name. */
  takesOver?(call: ToolInput): JsonObject | undefined;
  /** It does the work of these tools, and is there only if they all are. Hooks see a call as its `steps`. */
  madeOf?: { tools: readonly string[]; steps(input: Input): Promise<ToolInput[]> };
  /** Works out what the call will do, and changes nothing. What it throws goes back to the model. */
  plan(input: Input, signal: AbortSignal): Promise<Action>;
}

export interface Planned {
  call: Call;
  action: Action;
  /** It is a feature's own work, such as a check, and no call of the model's. */
  internal?: true;
}
