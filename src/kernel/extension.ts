// The one interface. Users' extensions get these types, and built-in features the wider ones in feature.ts.

import type { Paint } from "../util/paint.ts";
import type { Mode } from "./approval.ts";
import type { FileDiff } from "./change.ts";
import type { CustomTool } from "./custom-tool.ts";
import type { Progress } from "./event.ts";
import type { Call, Display, Message, Reply, Result, UserMessage } from "./message.ts";
import type { TurnResult } from "./outcome.ts";
import type { Ending, Prompt, Wrapper } from "./seam.ts";
import type { Effect, Output } from "./tool.ts";

/** The default export of a user's extension. It is called once for each session. */
export type Extension = (host: ExtensionHost) => Parts | Promise<Parts>;

/**
 * What a feature adds. In the list of features, the first is the outermost:
 *
 *     turn:  finish > [turn] > expand > [answer] > toolLoop
 *     ask:   log context > [ask] > budget > [request] > the model
 *     act:   resolve > schedule > truncate > [call] > plan > [review] > permit > log intent > [run] > the tool
 *
 * The parts that take a loop are made again for each subagent.
 */
export interface Parts<L = Loop, T = CustomTool, P = Proposal> {
  /** Of two tools with one name, the outer is used. Give the same objects each time: a change loses the cache. */
  tools?(loop: L): readonly T[];
  /** Sections of the system prompt. One that changes later is told to the model in a message. */
  prompt?(): readonly string[] | Promise<readonly string[]>;
  /** Slash commands, which every front end offers. */
  commands?(): readonly Command[] | Promise<readonly Command[]>;
  /** Round one prompt, as the user typed it. */
  turn?: Wrapper<Prompt, Ending>;
  /** Round the tool loop. Call `next` again to send the model back to work. */
  answer?: Wrapper<UserMessage, Reply>;
  /** Round one step. It has no input: to change the request, add to the log with `loop.tell`. */
  ask?(loop: L): Wrapper<void, Reply>;
  /** Round a call, before it is planned, so that what it rewrites is still judged. */
  call?(loop: L): Wrapper<Call, Result>;
  /** A vote on a call. The strictest wins, a throw is a deny, and no vote lifts a deny or an ask rule. */
  review?(planned: P, loop: L): Opinion | undefined | Promise<Opinion | undefined>;
  /** Round an action that has been allowed. `proceed` takes nothing, so what runs is what was judged. */
  run?(loop: L): (planned: P, proceed: () => Promise<Output>, signal: AbortSignal) => Promise<Output>;
  /** Sees the result of every turn, failed ones too, just before it is logged. */
  turnEnd?(result: Readonly<TurnResult>): void | Promise<void>;
  close?(): void | Promise<void>;
}

export interface ExtensionHost extends Host {
  /** A folder for this extension and this project alone. Whoever needs it creates it. */
  readonly dataDir: string;
}

export interface Host {
  readonly workspace: string;
  readonly main: Loop;
  mode(): Mode;
  /** Does work of the feature's own through the `run` wrappers, so that undo covers these effects. Nobody is asked. */
  perform<T>(id: string, effects: readonly Effect[], work: () => Promise<T>, signal: AbortSignal): Promise<T>;
}

/** One conversation: the main one, or a subagent's. */
export interface Loop {
  messages(): readonly Message[];
  model(): { readonly id: string; readonly contextWindow: number };
  /** Adds a message for the model. It waits until the calls that are running have their results. */
  tell(text: string, options?: Pick<UserMessage, "keep" | "kind">): void;
  /** These two are for the user. */
  emit(progress: Progress): void;
  warn(text: string): void;
  /** One exchange with no tools, which is retried and paid for, but neither shown nor added to the history. */
  askAside(system: string, text: string, signal: AbortSignal): Promise<Reply>;
}

/** A call, and what it will do. */
export type Proposal = { call: Call; action: { title: string; effects: readonly Effect[]; preview?: Display } };

export type Opinion = { decision: "deny" | "ask" | "skip-question"; reason: string };

export type Command = PromptCommand | ActionCommand;

export interface CommandInfo {
  /** Without the slash. */
  name: string;
  summary: string;
  /** What may follow the name, such as `[path]`. A command without this refuses an argument. */
  takes?: string;
}

/** It stands for a prompt, so it works wherever a prompt can be sent. */
export interface PromptCommand extends CommandInfo {
  expand(argument: string, signal: AbortSignal): string | Promise<string>;
}

export interface ActionCommand extends CommandInfo {
  /** It leaves the files and the history alone, so it can run in the middle of a turn. Any other command waits for the turn to end. */
  anytime?: boolean;
  /** What it throws is shown as an error. */
  run(argument: string, ui: Ui, signal: AbortSignal): void | Promise<void>;
}

export interface Choice<T> {
  label: string;
  detail?: string;
  value: T;
}

/** What every front end can do for a command. A question resolves to undefined when it gets no answer. */
export interface Ui {
  /** Any text. It is made safe to show. */
  say(text: string, level?: "info" | "warning" | "error"): void;
  /** A report in lines. `paint` colours a piece where there is colour, and `write` must escape what it did not write. */
  print(write: (paint: Paint) => readonly string[]): void;
  showDiff(files: readonly FileDiff[]): void;
  /** Only on a screen. `takeBack` gets a file and one of its hunks, if it has several, and throws if it cannot. */
  browseDiff?(
    files: readonly FileDiff[],
    takeBack: (file: FileDiff, hunk: string | undefined) => Promise<void>,
    signal: AbortSignal,
  ): Promise<void>;
  /** Only where what is typed can be hidden. */
  ask?(title: string, options?: { secret?: boolean; signal?: AbortSignal }): Promise<string | undefined>;
  pick<T>(title: string, choices: readonly Choice<T>[]): Promise<T | undefined>;
  /** For a question that the user did not expect, or whose answer must be deliberate. */
  confirm<T>(title: string, choices: readonly Choice<T>[], signal?: AbortSignal): Promise<T | undefined>;
}
