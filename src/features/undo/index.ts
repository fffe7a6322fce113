import type { Host } from "../../kernel/extension.ts";
import type { Feature, FeatureLoop } from "../../kernel/feature.ts";
import type { Reply } from "../../kernel/message.ts";
import type { Wrapper } from "../../kernel/seam.ts";
import { openJournal, type UndoJournal } from "./journal.ts";

export default {
  open(host) {
    const { session, emit } = host.main;
    const journal = openJournal({ ...host, session, emit });
    return {
      async review({ call, action }) {
        if (action.onlyReads || host.isCopy || host.mode() === "plan" || host.mode() === "yolo") return undefined;
        const reason = await journal.review(call.id, action.effects);
        return reason === undefined ? undefined : { decision: "ask", reason };
      },
      run:
        () =>
        ({ call, action }, proceed, signal) =>
          action.onlyReads ? proceed() : journal.track(call.id, action.effects, proceed, signal, action),
      ask: (loop) => scanBetweenCalls(host, loop, journal),
      report: () => ({ changedFiles: journal.changedFiles(session.turn()), lost: journal.lost(session.turn()) }),
      commands: async () => (await import("./commands.ts")).commandsFor(journal, host),
      services: { journal },
      close: journal.close,
    };
  },
  settings: () => import("./settings.ts"),
  subcommands: {
    diff: {
      summary: "show what the last turn, or all of them, changed",
      load: async () => (await import("./subcommands.ts")).diff,
    },
    blame: {
      summary: "say which turn wrote each line of a file",
      load: async () => (await import("./authors/blame.ts")).blame,
    },
    undo: { summary: "take back the last turn's changes", load: async () => (await import("./subcommands.ts")).undo },
    redo: { summary: "bring back what was undone", load: async () => (await import("./subcommands.ts")).redo },
  },
  patches: async (paths) => (await import("./patch.ts")).patches(paths),
  prune: async (paths, say) => (await import("./store/prune.ts")).sweep(paths, say),
} satisfies Feature;

/** Looks at every file once a turn while the model thinks, so that no command need wait, and at what jobs wrote. */
function scanBetweenCalls(host: Host, loop: FeatureLoop, journal: UndoJournal): Wrapper<void, Reply> {
  return (next) => async (_, signal) => {
    const mayRunCommands = host.mode() !== "plan" && loop.tools().some(({ name }) => name === "bash");
    const cancelScan = mayRunCommands ? journal.scanAhead() : undefined;
    let goesOn = false;
    try {
      const reply = await next(undefined, signal);
      goesOn = reply.parts.some(({ type }) => type === "call");
      return reply;
    } finally {
      cancelScan?.();
      // Otherwise the next command's own scan does it.
      if (!goesOn) await journal.trackJobs();
    }
  };
}
