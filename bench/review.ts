// blame and diff --all on a session of 1,000 turns, each of which changes one line of a file of 1,000.
import { openJournal } from "../src/features/undo/journal.ts";
import { locate } from "../src/host/paths.ts";
import { NO_USAGE, resultOf, textPart, userMessage } from "../src/kernel/message.ts";
import { openSession } from "../src/kernel/session/session.ts";
import { plural } from "../src/util/words.ts";
import { type Case, runCases } from "./support/cases.ts";
import { type Figures, insist, median } from "./support/figures.ts";
import { type Run, run } from "./support/headless.ts";
import { newStage, put, type Stage } from "./support/stage.ts";

const TURNS = 1000;
const LINES = 1000;
const USER_EDITS_EVERY = 11;
const RUNS = 7;

async function longSession(files: number): Promise<Stage> {
  const text = Array.from({ length: LINES }, (_, at) => `export const total${at} = items.reduce(add, ${at});\n`);
  const texts = Array.from({ length: files }, () => [...text]);
  const stage = newStage(texts.map((lines, at) => [`app${at}.ts`, lines.join("")]));
  const paths = locate(stage.cwd, stage.env);
  const session = await openSession(paths, {}, { onEntry() {}, onNotice() {} });
  const journal = openJournal({ paths, settings: {}, session });
  const reply = { role: "assistant", stop: "end", usage: NO_USAGE, costUsd: 0, origin: "scripted" } as const;
  for (let turn = 1; turn <= TURNS; turn++) {
    const [name, lines = []] = [`app${turn % files}.ts`, texts[turn % files]];
    const write = async (): Promise<void> => put(stage.cwd, [[name, lines.join("")]]);
    if (turn % USER_EDITS_EVERY === 0) lines.push(`// the user's note ${turn}\n`);
    await write();
    const call = { type: "call", id: `call${turn}`, name: "edit_file", input: "{}".padEnd(300) } as const;
    session.append({ type: "turn_start", title: `Prompt ${turn}` });
    session.append({ type: "message", message: userMessage("person", `Prompt ${turn}`) });
    session.append({ type: "message", message: { ...reply, parts: [call] } });
    lines[(turn * 37) % LINES] = `export const changed${turn} = ${turn};\n`;
    await journal.track(
      call.id,
      [{ type: "write", target: `${stage.cwd}/${name}` }],
      write,
      new AbortController().signal,
    );
    session.append({ type: "message", message: resultOf(call, "ok", "Edited.".padEnd(1000)) });
    session.append({ type: "message", message: { ...reply, parts: [textPart("Done.".padEnd(500))] } });
  }
  await journal.close();
  session.close();
  return stage;
}

const turnsIn =
  (files: number): Case =>
  () => {
    const made = longSession(files);
    return async (agent) => {
      const { cwd, env } = await made;
      const figures: Figures = {};
      for (const [command, wanted] of [
        ["sessions", "Prompt 1"],
        ["blame app0.ts", "turn 780  Prompt 780"],
        ["diff --all", "+export const changed777 "],
      ] as const) {
        const runs: Run[] = [];
        while (runs.length < RUNS)
          runs.push(await run({ command: [...agent.command, ...command.split(" ")], cwd, env }));
        const isRight = runs.every(({ output }) => output.includes(wanted) && !output.includes("+// the user's"));
        insist(isRight, `${command} printed: ${runs[0]?.output.slice(0, 500)}`);
        figures[`${plural(files, "file")}: ${command}, ms`] = median(runs.map(({ ms }) => ms));
        figures[`${plural(files, "file")}: ${command}, CPU ms`] = median(runs.map(({ cpuMs }) => cpuMs));
      }
      return figures;
    };
  };

await runCases({ spread: turnsIn(20), single: turnsIn(1) });
