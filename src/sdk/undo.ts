// For front ends that undo without opening an agent, and so need no model or key.
import type { AgentOptions } from "../agent/api.ts";
import { type Journal, openJournal } from "../features/undo/journal.ts";
import { locate } from "../host/paths.ts";
import { sessionsIn } from "../kernel/session/list.ts";
import { openSession, readSession } from "../kernel/session/session.ts";
import { loadSettings } from "../settings/load.ts";

export interface ChangesOptions extends Pick<AgentOptions, "cwd" | "env" | "trust"> {
  /** A session's id or the start of one. By default the workspace's latest. */
  session?: string;
  /** Only for `diff` and dry runs. It works while the session is open elsewhere. */
  readOnly: boolean;
  onNotice(text: string): void;
}

export interface SessionChanges extends Pick<Journal, "diff" | "undo" | "redo" | "close"> {
  /** Whether it was taken for being the latest of several. */
  readonly hasOlder: boolean;
  /** The start of that turn's prompt. */
  titleOf(turn: number): string | undefined;
}

/** Undefined if the workspace has no session. */
export async function openChanges(options: ChangesOptions): Promise<SessionChanges | undefined> {
  const { readOnly, onNotice } = options;
  const paths = locate(options.cwd, options.env);
  const [latest, older] = options.session === undefined ? sessionsIn(paths) : [];
  const id = options.session ?? latest?.id;
  if (id === undefined) return undefined;
  const { settings } = await loadSettings(paths, {}, options.trust ?? false);
  const session = readOnly
    ? readSession(paths, id)
    : await openSession(paths, { resume: id }, { onEntry() {}, onNotice });
  const { diff, undo, redo, close } = openJournal({ paths, settings, session, readOnly });
  return {
    diff,
    undo,
    redo,
    close: () => close().finally(() => session.close()),
    hasOlder: older !== undefined,
    titleOf: (turn) =>
      session
        .records()
        .flatMap((entry) => (entry.type === "turn_start" && entry.turn === turn ? [entry.title] : []))[0],
  };
}
