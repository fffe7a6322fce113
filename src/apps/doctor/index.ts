import { version } from "../../../package.json";
import { AGENT_FLAGS, agentOptionsFrom } from "../../frontends/cli/flags.ts";
import type { Subcommand } from "../../kernel/feature.ts";
import type { Finding } from "../../settings/findings.ts";
import { spelledOut } from "../../util/escape.ts";
import { EXIT } from "../../util/exit.ts";
import { FOLDER_FLAGS } from "../../util/flags.ts";
import { type Paint, stdoutPaint } from "../../util/paint.ts";
import { plural } from "../../util/words.ts";
import { examine, type Section } from "./examine.ts";

const FLAGS = { ...FOLDER_FLAGS, model: AGENT_FLAGS.model, "base-url": AGENT_FLAGS["base-url"] } as const;
const MARKS = { ok: ["green", "✓"], note: ["dim", "·"], warning: ["yellow", "!"], error: ["red", "✗"] } as const;
const TOPIC_WIDTH = 18;

export const doctor: Subcommand<typeof FLAGS> = {
  about: `Checks what ZenCode would use in this folder, and says how to mend each problem. It shows no key, sends nothing to a
model's vendor and starts nothing untrusted. The exit status is 1 if something stops ZenCode from working.`,
  flags: FLAGS,
  async run({ values }) {
    const paint = stdoutPaint();
    const print = (text: string): boolean => process.stdout.write(`${text}\n`);
    const sections = await examine(agentOptionsFrom(values));
    const engine = process.versions.bun ? `Bun ${process.versions.bun}` : `Node ${process.versions.node}`;
    print(`ZenCode ${version}, on ${engine}, ${process.platform} ${process.arch}\n`);
    const all: Finding[] = [];
    for await (const section of sections) {
      all.push(...section.findings);
      for (const line of linesOf(section, paint)) print(line);
    }
    const count = (level: Finding["level"]): number => all.filter((finding) => finding.level === level).length;
    const [errors, warnings] = [count("error"), count("warning")];
    const verdict = errors > 0 ? `ZenCode cannot work here: ${plural(errors, "problem")} to mend` : "ZenCode is ready";
    print(`\n${verdict}${warnings > 0 ? `, with ${plural(warnings, "warning")}` : ""}.`);
    return errors > 0 ? EXIT.failed : EXIT.done;
  },
};

function linesOf({ topic, findings }: Section, paint: Paint): string[] {
  const indent = " ".repeat(TOPIC_WIDTH + 2);
  const shown = (text: string): string => spelledOut(text).replaceAll("\n", `\n${indent}`);
  return findings.flatMap(({ level, text, remedy }, index) => {
    const [style, mark] = MARKS[level];
    const lead = paint("bold", (index === 0 ? topic : "").padEnd(TOPIC_WIDTH));
    return [`${lead}${paint(style, mark)} ${shown(text)}`, ...(remedy ? [`${indent}→ ${shown(remedy)}`] : [])];
  });
}
