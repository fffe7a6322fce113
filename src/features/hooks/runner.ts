import type { Paths } from "../../host/paths.ts";
import type { Shell } from "../../host/shell.ts";
import type { Mode } from "../../kernel/approval.ts";
import type { Progress } from "../../kernel/event.ts";
import type { JsonObject } from "../../kernel/message.ts";
import type { Session } from "../../kernel/session/session.ts";
import type { Settings } from "../../settings/schema.ts";
import { type Answer, answerOf } from "./answer.ts";
import { type Hook, type HookEvent, hooksIn } from "./config.ts";
import { execute } from "./execute.ts";

const SLOW_MS = 1000;
const COMMAND_SHOWN = 80;
const CLAUDE_MODES = { plan: "plan", ask: "default", auto: "acceptEdits", yolo: "bypassPermissions" };

export interface HookNeeds {
  paths: Paths;
  settings: Settings;
  shell: Shell;
  session: Pick<Session, "id" | "dir">;
  mode(): Mode;
  /** Hides provider keys. */
  mask<T>(value: T): T;
  emit(progress: Progress): void;
}

/** What the hooks of one event said together. The most careful opinion wins. */
export type Outcome = Pick<Answer, "block" | "halt" | "context" | "permission"> & { updates: JsonObject[] };

export class HookRunner {
  readonly #needs: HookNeeds;
  readonly #hooks: readonly Hook[];

  constructor(needs: HookNeeds) {
    this.#needs = needs;
    this.#hooks = hooksIn(needs.settings.hooks, (text) => needs.emit({ type: "notice", level: "warning", text }));
  }

  /** The hooks of an event that match any of the names. A command that is listed twice runs once. */
  matching(event: HookEvent, names: readonly string[] = [""]): Hook[] {
    const found = this.#hooks.filter((hook) => hook.event === event && names.some(hook.matches));
    return [...new Map(found.map((hook) => [hook.command, hook])).values()];
  }

  /** Runs them side by side, and tells the user what is for the user. */
  async run(hooks: readonly Hook[], fields: JsonObject, signal: AbortSignal): Promise<Outcome> {
    const answers = await Promise.all(hooks.map((hook) => this.#ask(hook, fields, signal)));
    const all = (name: "block" | "halt" | "context"): string | undefined =>
      answers.flatMap((answer) => answer[name] ?? []).join("\n") || undefined;
    const permissions = answers.flatMap(({ permission }) => permission ?? []);
    return {
      block: all("block"),
      halt: all("halt"),
      context: all("context"),
      permission: permissions.find(({ decision }) => decision === "ask") ?? permissions[0],
      updates: answers.flatMap(({ updatedInput }) => (updatedInput ? [updatedInput] : [])),
    };
  }

  async #ask(hook: Hook, fields: JsonObject, signal: AbortSignal): Promise<Answer> {
    const { paths, session, mode, mask, emit } = this.#needs;
    const input = {
      session_id: session.id,
      transcript_path: `${session.dir}.jsonl`,
      cwd: paths.workspace,
      hook_event_name: hook.event,
      permission_mode: CLAUDE_MODES[mode()],
      ...fields,
    };
    const slow = setTimeout(() => emit({ type: "activity", text: `Running a ${hook.event} hook` }), SLOW_MS);
    const running = execute(this.#needs, hook, `${JSON.stringify(mask(input))}\n`, signal);
    // Masked twice: before a cut can split a key, and after JSON's escapes are read.
    const answer = mask(answerOf(hook.event, mask(await running.finally(() => clearTimeout(slow)))));
    if (answer.message) emit({ type: "notice", level: "info", text: answer.message });
    if (answer.fault) {
      const text = `The ${hook.event} hook \`${mask(hook.command).slice(0, COMMAND_SHOWN)}\` ${answer.fault}`;
      emit({ type: "notice", level: "warning", text });
    }
    return answer;
  }
}
