import type { Direction } from "../../kernel/change.ts";
import type { ActionCommand, Host } from "../../kernel/extension.ts";
import type { Feature, FeatureLoop } from "../../kernel/feature.ts";
import type { Reply } from "../../kernel/message.ts";
import type { Wrapper } from "../../kernel/seam.ts";
import type { Session } from "../../kernel/session/session.ts";
import { describeGaps, describeReport } from "../../util/change-report.ts";
import { openJournal, type UndoJournal } from "./journal.ts";

export default {
  open(host) {
    const { session, emit } = host.main;
    const journal = openJournal({ ...host, session, emit });
    return {
      run:
        () =>
        ({ call, action }, proceed, signal) =>
          journal.track(call.id, action.effects, proceed, signal, action),
      ask: (loop) => scanBetweenCalls(host, loop, journal),
      report: () => ({ changedFiles: journal.changedFiles(session.turn()) }),
      commands: () => commandsFor(journal, session),
      services: { journal },
      close: journal.close,
    };
  },
  settings: () => import("./settings.ts"),
  subcommands: {
    diff: { summary: "show what the last turn changed", load: async () => (await import("./subcommands.ts")).diff },
    undo: { summary: "take back the last turn's changes", load: async () => (await import("./subcommands.ts")).undo },
    redo: { summary: "bring back what was undone", load: async () => (await import("./subcommands.ts")).redo },
  },
  patches: async (paths) => (await import("./subcommands.ts")).patches(paths),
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

function commandsFor(journal: UndoJournal, session: Session): ActionCommand[] {
  const reversal = (direction: Direction, summary: string): ActionCommand => ({
    name: direction,
    summary,
    async run(_, ui) {
      const report = await journal[direction]({});
      const title = session
        .records()
        .flatMap((entry) => (entry.type === "turn_start" && entry.turn === report.turn ? [entry.title] : []))[0];
      ui.print((paint) => describeReport(report, { direction, preview: false, title, paint }));
    },
  });
  const diff: ActionCommand = {
    name: "diff",
    summary: "Show what the last turn changed",
    async run(_, ui) {
      const { files, notCovered } = await journal.diff({});
      if (files.length === 0) ui.say("No turn has changed any file.");
      ui.showDiff(files);
      ui.print((paint) => describeGaps(notCovered, paint));
    },
  };
  return [
    diff,
    reversal("undo", "Take back the last turn's file changes"),
    reversal("redo", "Make the undone changes again"),
  ];
}
