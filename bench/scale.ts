// Ten times the usual size, through the built command. It needs 3 GB of disk.
import { rmSync } from "node:fs";
import { join, resolve } from "node:path";
import { KEY } from "../tests/support/terminal.ts";
import type { Agent } from "./support/agents.ts";
import { type Case, fillFile, GB, MB, runCases } from "./support/cases.ts";
import { type Figures, insist, median } from "./support/figures.ts";
import { run, type Step, turn } from "./support/headless.ts";
import { answerMs, sit } from "./support/interactive.ts";
import { startModel } from "./support/model.ts";
import { newsIn } from "./support/protocols.ts";
import { endsOf, type Files, modulePath, modules, newStage, put, type Stage } from "./support/stage.ts";

const STEPS = 2000;
const FILES = 100_000;
const READING_COMMANDS = 30;
const WRITING_COMMANDS = 8;
const AGENTS = 200;
const SNAPSHOT_RUNS = 15;
const SKILLS = 250;
const LINE = "A synthetic line of a very long log, with nothing much in it.\n";

const step = (name: string, input: object, ...expect: string[]): Step => ({ call: { name, input }, expect });

/** One turn, with the time of each step under its label. */
async function labelled(title: string, agent: Agent, stage: Stage, steps: Record<string, Step>): Promise<Figures> {
  const { firstRequestMs, stepMs, peakMb } = await turn(agent, stage, Object.values(steps), { args: ["--mode=auto"] });
  const times = Object.keys(steps).map((label, at) => [`${title}: ${label}, ms`, stepMs[at]]);
  return {
    [`${title}: first request, ms`]: firstRequestMs,
    ...Object.fromEntries(times),
    [`${title}: peak MB`]: peakMb,
  };
}

const steps: Case = () => {
  const stage = newStage(modules(STEPS, 4096));
  return async (agent) => {
    const reads = Array.from({ length: STEPS }, (_, at) => ({ call: agent.read(modulePath(at)), expect: endsOf(at) }));
    const options = { args: ["--context-window=200000"], tokens: (bytes: number) => bytes >> 2 };
    const { stepMs, cpuMs, peakMb } = await turn(agent, stage, reads, options);
    return {
      "2,000 reads: a step of the first 500, ms": median(stepMs.slice(0, 500)),
      "2,000 reads: a step of the last 500, ms": median(stepMs.slice(-500)),
      "2,000 reads: CPU ms": cpuMs,
      "2,000 reads: peak MB": peakMb,
    };
  };
};

const repository: Case = () => {
  const stage = newStage(modules(FILES, 200), { packed: true });
  const last = `module${FILES - 1}`;
  return async (agent) => {
    const figures = await labelled("100,000 files", agent, stage, {
      list: step("list_files", {}, "src/"),
      "list by glob": step("list_files", { glob: `${last}.*` }, `${last}.ts`),
      search: step("search", { pattern: `module ${FILES - 1} ends` }, `${last}.ts`),
    });
    return sit(agent, stage, {}, async ({ terminal, promptMs }) => {
      await terminal.see("% context");
      const completion = await answerMs(terminal, `@${last}`, `${last}.ts`);
      return { ...figures, "100,000 files: prompt, ms": promptMs, "100,000 files: first @ completion, ms": completion };
    });
  };
};

/** In the sandbox, with undo on. The model answers at once, so nothing is copied while it thinks. */
const commandsIn =
  (title: string, packed: boolean): Case =>
  () => {
    const stage = newStage(modules(FILES, 200), { packed });
    const times = (count: number, ending: string): Step[] =>
      Array.from({ length: count }, (_, at) =>
        step("bash", { command: `printf %s- step ${at}${ending}` }, `step-${at}-`),
      );
    const script = [...times(READING_COMMANDS, ""), ...times(WRITING_COMMANDS, " | tee step.txt")];
    return async (agent) => {
      rmSync(join(stage.home, ".local"), { recursive: true, force: true });
      const { stepMs, peakMb } = await turn(agent, stage, script, { args: ["--mode=auto"] });
      const [reading, writing] = [stepMs.slice(0, READING_COMMANDS), stepMs.slice(READING_COMMANDS)];
      const firstAndLater = (kind: string, [first = Number.NaN, ...later]: number[]): Figures => ({
        [`${title}: the first command that ${kind}, ms`]: first,
        [`${title}: a later one that ${kind}, ms`]: median(later),
      });
      return {
        ...firstAndLater("reads", reading),
        ...firstAndLater("writes", writing),
        [`${title}: peak MB with commands`]: peakMb,
      };
    };
  };

const commands = commandsIn("100,000 files", true);
const loose = commandsIn("100,000 files and loose objects", false);

/** What the snapshot adds to the time until the first request, as the difference between medians of runs in turn. */
const snapshot: Case = () => {
  const flat = Array.from({ length: FILES / 2 }, (_, at) => [`file${at}.txt`, ""] as const);
  const stages = {
    "100 files": newStage(modules(100, 200)),
    "50,000 files": newStage(modules(FILES / 2, 200)),
    "50,000 files in one folder": newStage(flat),
  };
  return async (agent) => {
    const figures: Figures = {};
    for (const [title, stage] of Object.entries(stages)) {
      const times = { on: [] as number[], off: [] as number[] };
      for (let round = 0; round < 2 * SNAPSHOT_RUNS; round++) {
        const isOn = round % 2 === 0;
        put(stage.home, [[".config/zencode/config.jsonc", JSON.stringify({ features: { snapshot: isOn } })]]);
        let isSent = false;
        const onRequest = (_: unknown, bytes: Buffer): void => {
          isSent = bytes.includes("<workspace_at_start>");
        };
        times[isOn ? "on" : "off"].push((await turn(agent, stage, [], { onRequest })).firstRequestMs);
        insist(isSent === isOn, `The snapshot was ${isSent ? "sent" : "not sent"}.`);
      }
      figures[`snapshot of ${title}: added ms`] = median(times.on) - median(times.off);
    }
    return figures;
  };
};

const file: Case = () => {
  const stage = newStage();
  const lines = fillFile(join(stage.cwd, "huge.log"), LINE, GB) + fillFile(join(stage.cwd, "huge.log"), "Last.\n", 1);
  return (agent) =>
    labelled("1 GB file", agent, stage, {
      "read its start": step("read_file", { path: "huge.log" }, "A synthetic line"),
      "read its end": step("read_file", { path: "huge.log", offset: lines }, "Last."),
      search: step("search", { path: "huge.log", pattern: "Last" }, "Last."),
    });
};

const output: Case = () => (agent) =>
  labelled("1 GB of output", agent, newStage(), {
    command: step("bash", { command: `yes '${LINE.trim()}' | head -c ${GB}; echo dne eht | rev` }, "the end"),
  });

const paste: Case = () => async (agent) => {
  const text = LINE.repeat((10 * MB) / LINE.length);
  const script = (_: unknown, bytes: Buffer): string =>
    bytes.length > text.length ? "All of it came." : "It was cut.";
  return sit(agent, newStage(), { script, args: ["--context-window=10000000"] }, async ({ terminal, meter }) => {
    await terminal.see("% context");
    const shown = await answerMs(terminal, `${KEY.paste(text)}qxj`, "qxj");
    const sent = await answerMs(terminal, KEY.enter, "All of it came.");
    meter.residentMb();
    return { "10 MB paste: taken, ms": shown, "10 MB paste: answered, ms": sent, "10 MB paste: peak MB": meter.peakMb };
  });
};

/** Each agent has a folder of its own, in which it writes a file and then reads it with a command. */
const CROWD = `
  import { mkdirSync } from "node:fs";
  import { createAgent } from ${JSON.stringify(resolve("dist/index.js"))};
  const [count, baseUrl] = process.argv.slice(2);
  const texts = await Promise.all(Array.from({ length: Number(count) }, async (_, at) => {
    mkdirSync(String(at));
    const agent = await createAgent({ model: "openai-compatible/scripted", baseUrl, cwd: String(at), mode: "yolo" });
    const { text } = await agent.send("Go ahead.").result;
    await agent.close();
    return text;
  }));
  console.log(texts.filter((text) => text === "Read back.").length);`;

const crowd: Case = () => async (agent) => {
  const figures: Figures = {};
  // The SDK is a part of the npm build only.
  for (const count of agent.name === "binary" ? [] : [AGENTS / 10, AGENTS]) {
    const { home, cwd, env } = newStage();
    put(home, [["crowd.mjs", CROWD]]);
    const model = await startModel((body) => {
      const news = newsIn(body);
      if (news.includes("Go ahead.")) return { name: "write_file", input: { path: "note", content: "etirw\n" } };
      return news.includes("note") ? agent.shell("rev note") : news.includes("write") ? "Read back." : news;
    });
    const command = [agent.command[0] ?? "", join(home, "crowd.mjs"), String(count), `${model.url}/v1`];
    const { output, ms, peakMb } = await run({ command, cwd, env }).finally(model.close);
    insist(output === `${count}\n`, `Not all ${count} agents did the work: ${output}`);
    Object.assign(figures, { [`${count} SDK agents: ms`]: ms, [`${count} SDK agents: peak MB`]: peakMb });
  }
  return figures;
};

/** Of ten, one has a folded description and nested fields, as in real plugins. */
function* skills(root: string): Files {
  for (let at = 0; at < SKILLS; at++) {
    const words = "Use it for synthetic work of this kind. ".repeat(5);
    const fields = at % 10 ? `description: ${words}` : `description: >\n  ${words}\nmetadata:\n  tags: [a, b]`;
    yield [`${root}/skills/skill-${at}/SKILL.md`, `---\nname: skill-${at}\n${fields}\n---\n${LINE.repeat(120)}`];
  }
}

const plugin: Case = () => {
  const [bare, stage] = [newStage(), newStage()];
  const installed = { plugins: { "kit@shop": [{ installPath: join(stage.home, "kit") }] } };
  put(stage.home, [
    [".claude/settings.json", JSON.stringify({ enabledPlugins: { "kit@shop": true } })],
    [".claude/plugins/installed_plugins.json", JSON.stringify(installed)],
    ...skills("kit"),
  ]);
  return async (agent) => {
    const [without, added]: [number[], number[]] = [[], []];
    for (let round = 0; round < 21; round++) {
      const { firstRequestMs } = await turn(agent, bare, []);
      without.push(firstRequestMs);
      added.push((await turn(agent, stage, [])).firstRequestMs - firstRequestMs);
    }
    return { "No set-up: first request, ms": median(without), "A plugin with 250 skills: adds, ms": median(added) };
  };
};

await runCases({ steps, repository, commands, loose, snapshot, plugin, file, output, paste, crowd });
