import type { Paths } from "../../host/paths.ts";
import type { Shell } from "../../host/shell.ts";
import type { FileChange, Journal } from "../../kernel/change.ts";
import type { Progress } from "../../kernel/event.ts";
import type { Session } from "../../kernel/session/session.ts";
import type { Action, Effect } from "../../kernel/tool.ts";
import type { Settings } from "../../settings/schema.ts";
import { ChangeIndex, lossesIn, netChanges, touchesFile } from "./change-index.ts";
import type { TimeSlicer } from "./disk.ts";
import type { Reach, Recorder } from "./record/recorder.ts";
import type { Reverter } from "./restore/reverter.ts";
import type { Store } from "./store/store.ts";
import type { StoreSession } from "./store/store-session.ts";

/** A model that answers sooner than this, and runs no command, costs no scan at all. */
const SCAN_AHEAD_DELAY_MS = 400;

export interface UndoJournal extends Journal {
  /** Why the user should be asked before this call. If there is no reason, it fails sooner than run uncovered. */
  review(callId: string, effects: readonly Effect[]): Promise<string | undefined>;
  /** Runs `work` and records what it changed in the workspace, also when it fails. */
  track<T>(
    callId: string,
    effects: readonly Effect[],
    work: () => Promise<T>,
    signal: AbortSignal,
    hints?: Pick<Action, "content" | "awaits">,
  ): Promise<T>;
  /** Records what has changed beside this turn's background jobs since the last call. It never rejects. */
  trackJobs(): Promise<void>;
  /** Has this turn's first scan start soon, in the background, unless the returned function is called before it does. */
  scanAhead(): () => void;
  /** The files and links among that turn's changes. */
  changedFiles(turn: number): string[];
  /** The paths that this turn changed and undo cannot bring back. */
  lost(turn: number): string[];
  /** `diff` with more to it than the SDK gets. */
  show: Reverter["diff"];
  takeBack: Reverter["takeBack"];
  withStore<T>(work: (store: Store, slicer: TimeSlicer) => Promise<T>): Promise<T>;
  /** Stops any scan at its next pause. */
  close(): Promise<void>;
}

export interface JournalContext {
  paths: Paths;
  settings: Settings;
  session: Session;
  shell?: Pick<Shell, "jobs">;
  emit?(progress: Progress): void;
  /** The session was opened for reading, so only `diff` and dry runs are possible. */
  readOnly?: boolean;
  /** The workspace is a throw-away copy, in which nobody else works. */
  isCopy?: boolean;
}

/** What such an effect writes can be learnt only by looking. An MCP server's word that it only reads is not taken. */
function isOpaque(effect: Effect): boolean {
  return effect.type === "exec" || effect.type === "mcp" || (effect.type === "external" && !effect.readOnly);
}

/** Undefined if these effects can change nothing. */
function reachOf(effects: readonly Effect[], awaits?: string): Reach | undefined {
  const targets = effects.filter(({ type }) => type === "write").map(({ target }) => target);
  const commands = [...effects.filter(isOpaque).map(({ target }) => target), ...(awaits ? [awaits] : [])];
  const sources = effects.filter(({ type }) => type === "exec").map(({ target }) => target);
  return targets.length + commands.length > 0 ? { targets, commands, sources } : undefined;
}

/** It loads and reads nothing until something may change. */
export function openJournal(context: JournalContext): UndoJournal {
  const { session } = context;
  const changeIndex = new ChangeIndex(() => session.records());
  const closing = new AbortController();
  let stored: Promise<StoreSession> | undefined;
  let opened: Promise<Recorder> | undefined;
  let scannedTurn: number | undefined;
  let timer: NodeJS.Timeout | undefined;

  function storeSession(): Promise<StoreSession> {
    stored ??= import("./store/store-session.ts").then(
      ({ StoreSession }) => new StoreSession(context, changeIndex, closing.signal),
    );
    return stored;
  }

  /** It brings in the shell's parser, which a diff or an undo can do without. */
  function recorder(): Promise<Recorder> {
    opened ??= Promise.all([import("./record/recorder.ts"), storeSession()]).then(
      ([{ Recorder }, open]) => new Recorder(context, changeIndex, open),
    );
    return opened;
  }

  async function withStore<T>(work: (store: Store, slicer: TimeSlicer) => Promise<T>): Promise<T> {
    const open = await storeSession();
    return open.use((slicer) => work(open.store, slicer));
  }

  async function revert<T>(work: (reverter: Reverter) => Promise<T>): Promise<T> {
    const [{ Reverter }, open] = await Promise.all([import("./restore/reverter.ts"), storeSession()]);
    return open.use((slicer) => work(new Reverter(context, changeIndex, open, slicer)));
  }

  const changes = (turn: number): FileChange[] => netChanges(changeIndex.of(turn)?.edits ?? new Map());

  return {
    async review(callId, effects) {
      const reach = reachOf(effects);
      return reach && (await recorder()).review(callId, reach);
    },
    async track(callId, effects, work, signal, { content, awaits } = {}) {
      const reach = reachOf(effects, awaits);
      if (!reach) return work();
      if (reach.commands.length > 0) scannedTurn = session.turn();
      return (await recorder()).track(callId, { ...reach, content }, work, signal);
    },
    trackJobs: async () => opened?.then((open) => open.trackJobs()).catch(() => {}),
    scanAhead() {
      const start = (): void => {
        if (scannedTurn === session.turn() || closing.signal.aborted) return;
        scannedTurn = session.turn();
        // If it fails, the first command's own scan fails too, and reports it.
        recorder()
          .then((open) => open.scan())
          .catch(() => {});
      };
      if (scannedTurn !== session.turn()) timer ??= setTimeout(start, SCAN_AHEAD_DELAY_MS).unref();
      return () => {
        clearTimeout(timer);
        timer = undefined;
      };
    },
    changes,
    changedFiles: (turn) =>
      changes(turn)
        .filter(touchesFile)
        .map(({ path }) => path.toWellFormed()),
    lost(turn) {
      const inTurn = changeIndex.of(turn);
      const lost = inTurn ? lossesIn(inTurn) : [];
      return [...new Set(lost.map(({ path }) => path.toWellFormed()))].sort();
    },
    fingerprint: async () => (await (await recorder()).scan().catch(() => undefined))?.fingerprint(),
    readImage: (hash) => withStore(async (store) => store.read(hash)),
    async skippedFolders() {
      const nodes = (await (await recorder()).scan())?.nodes() ?? [];
      return nodes.filter(({ skipped }) => skipped === "generated" || skipped === "other").map(({ path }) => path);
    },
    async diff({ turn, paths }) {
      const { changes: _, ...diff } = await revert((reverter) => reverter.diff({ turn, paths }));
      return { ...diff, files: diff.files.map(({ omitted: _, ...file }) => file) };
    },
    show: (options) => revert((reverter) => reverter.diff(options)),
    takeBack: (change, hunk, turn) => revert((reverter) => reverter.takeBack(change, hunk, turn)),
    withStore,
    undo: (options) => revert((reverter) => reverter.reverse("undo", options)),
    redo: (options) => revert((reverter) => reverter.reverse("redo", options)),
    undoSince: (turn, { dryRun }) => revert((reverter) => reverter.undoSince(turn, dryRun)),
    async close() {
      clearTimeout(timer);
      closing.abort();
      await opened;
      await (await stored)?.close();
    },
  };
}
