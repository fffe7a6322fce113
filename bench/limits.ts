// Input far past each stated limit. It must be refused, or cut, with a reason, and without the memory to hold it.
import { linkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { KEY } from "../tests/support/terminal.ts";
import { launchOf } from "./support/agents.ts";
import { type Case, fillFile, GB, MB, runCases } from "./support/cases.ts";
import { type Figures, insist, shown } from "./support/figures.ts";
import { run, turn } from "./support/headless.ts";
import { answerMs, sit } from "./support/interactive.ts";
import { startModel } from "./support/model.ts";
import { newStage, type Stage } from "./support/stage.ts";

const CAP_MB = 256;
const LINE = "A synthetic line, of which there are far too many.\n";

const { home } = newStage();
const [huge, image] = [join(home, "huge"), join(home, "image")];
fillFile(huge, LINE, GB);
writeFileSync(image, "\x89PNG\r\n\x1a\n", "latin1");
fillFile(image, "\0", 300 * MB);

function stageWith(name: string, source = huge): Stage {
  const stage = newStage();
  linkSync(source, join(stage.cwd, name));
  return stage;
}

function cost(title: string, { ms, peakMb }: { ms: number; peakMb: number }): Figures {
  insist(peakMb <= CAP_MB, `It took ${shown(peakMb)} MB.`);
  return { [title]: `${shown(ms)} ms, ${peakMb > 0 ? `${shown(peakMb)} MB` : "too brief to sample"}` };
}

/** A call whose result must give the reason. */
function call(title: string, name: string, input: object, reason: string): Case {
  return () => async (agent) => {
    const stage = stageWith("huge.txt");
    linkSync(image, join(stage.cwd, "huge.png"));
    return cost(title, await turn(agent, stage, [{ call: { name, input }, expect: [reason] }], { capMb: CAP_MB }));
  };
}

/** A run with the huge file under this name, which must print the reason. */
function start(title: string, name: string, reason: RegExp, options: { prompt?: string; input?: string } = {}): Case {
  return () => async (agent) => {
    const model = await startModel(() => "Hello.");
    const launch = launchOf(agent, stageWith(name), model.url, ["-p", options.prompt ?? "Hello."]);
    const result = await run(launch, { capMb: CAP_MB, input: options.input }).finally(model.close);
    insist(
      result.status !== null && reason.test(result.output),
      `Exit ${result.status}: ${result.output.slice(0, 500)}`,
    );
    return cost(title, result);
  };
}

const paste: Case = () => (agent) =>
  sit(agent, newStage(), {}, async ({ terminal, meter }) => {
    await terminal.see("% context");
    const ms = await answerMs(terminal, `${KEY.paste(LINE.repeat((100 * MB) / LINE.length))}qxj`, "qxj");
    meter.residentMb();
    insist(terminal.text().includes("16 MB"), `No limit was named, at ${shown(meter.peakMb)} MB: ${terminal.screen()}`);
    return cost("A paste of 100 MB", { ms, peakMb: meter.peakMb });
  });

const edits = (count: number): object[] => Array(count).fill({ old_text: "A", new_text: "B" });

await runCases({
  stdin: start("1 GB piped in", "unused", /limited to 16 MB/, { input: huge }),
  mention: start("A 1 GB file attached with @", "huge.txt", /Hello/, { prompt: "See @huge.txt" }),
  instructions: start("A 1 GB AGENTS.md", "AGENTS.md", /AGENTS\.md/),
  keys: start("A 1 GB .env", ".env", /\.env/),
  servers: start("A 1 GB .mcp.json", ".mcp.json", /\.mcp\.json/),
  edit: call("Editing a 1 GB file", "edit_file", { path: "huge.txt", edits: edits(1) }, "32 MB"),
  edits: call("100,000 edits in one call", "edit_file", { path: "huge.txt", edits: edits(100_000) }, "1000"),
  image: call("A 300 MB image", "read_file", { path: "huge.png" }, "3.5 MB"),
  pattern: call("A search pattern of 1 MB", "search", { pattern: "a".repeat(MB) }, "10000"),
  command: call("A command of 1 MB", "bash", { command: "true; ".repeat(MB / 6) }, "128 kB"),
  paste,
});
