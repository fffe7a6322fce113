import { version } from "../../../package.json";
import { overridesFrom } from "../../agent/options.ts";
import { enabledOf, loadFeatures, projectOf } from "../../agent/project.ts";
import { AGENT_FLAGS, agentOptionsFrom } from "../../frontends/cli/flags.ts";
import { maskAll } from "../../host/mask.ts";
import { locate } from "../../host/paths.ts";
import type { Feature, Subcommand } from "../../kernel/feature.ts";
import type { Finding } from "../../settings/findings.ts";
import { messageOf } from "../../util/errors.ts";
import { spelledOut } from "../../util/escape.ts";
import { EXIT } from "../../util/exit.ts";
import { FOLDER_FLAGS } from "../../util/flags.ts";
import { type Paint, stdoutPaint } from "../../util/paint.ts";
import { stdout } from "../../util/print.ts";
import { plural } from "../../util/words.ts";
import { checkKeys, checkModel, checkRipgrep, checkSandbox, checkStorage, checkTrust, readSettings } from "./checks.ts";
import { checkLive } from "./live.ts";

const FLAGS = {
  ...FOLDER_FLAGS,
  model: AGENT_FLAGS.model,
  "base-url": AGENT_FLAGS["base-url"],
  live: { help: "have the model make one small tool call, which costs a little" },
} as const;
const MARKS = { ok: ["green", "✓"], note: ["dim", "·"], warning: ["yellow", "!"], error: ["red", "✗"] } as const;
const TOPIC_WIDTH = 18;

export const doctor: Subcommand<typeof FLAGS> = {
  about: `Checks what ZenCode would use in this folder, and says how to mend each problem. It shows no key and starts nothing
untrusted. Only --live sends anything to a model's vendor. The exit status is 1 if something stops ZenCode from working.`,
  flags: FLAGS,
  async run({ values }) {
    const paint = stdoutPaint();
    const print = (text: string): boolean => stdout().write(`${text}\n`);
    const options = agentOptionsFrom(values);
    const [paths, features] = [locate(options.cwd, options.env), await loadFeatures()];
    const settings = await readSettings(paths, features, overridesFrom(options), options.trust ?? false);
    const project = await projectOf(paths, features, { ...settings.loaded, warnings: [] });
    const checks: NonNullable<Feature["doctor"]> = {
      Settings: () => settings.findings,
      Trust: checkTrust,
      Keys: checkKeys,
      Model: checkModel,
      ...(values.live && { "Live call": checkLive }),
      Storage: checkStorage,
      Sandbox: checkSandbox,
      ripgrep: checkRipgrep,
      ...Object.assign({}, ...enabledOf(features, project.settings).map((feature) => feature.doctor)),
    };

    const engine = process.versions.bun ? `Bun ${process.versions.bun}` : `Node ${process.versions.node}`;
    print(`ZenCode ${version}, on ${engine}, ${process.platform} ${process.arch}\n`);
    const all: Finding[] = [];
    for (const [topic, check] of Object.entries(checks)) {
      let findings: Finding[];
      try {
        findings = await check(project);
      } catch (error) {
        findings = [{ level: "error", text: messageOf(error) }];
      }
      all.push(...findings);
      for (const line of linesOf(topic, maskAll(findings, project.keys.values()), paint)) print(line);
    }
    const count = (level: Finding["level"]): number => all.filter((finding) => finding.level === level).length;
    const [errors, warnings] = [count("error"), count("warning")];
    const verdict = errors > 0 ? `ZenCode cannot work here: ${plural(errors, "problem")} to mend` : "ZenCode is ready";
    print(`\n${verdict}${warnings > 0 ? `, with ${plural(warnings, "warning")}` : ""}.`);
    return errors > 0 ? EXIT.failed : EXIT.done;
  },
};

function linesOf(topic: string, findings: readonly Finding[], paint: Paint): string[] {
  const indent = " ".repeat(TOPIC_WIDTH + 2);
  const shown = (text: string): string => spelledOut(text).replaceAll("\n", `\n${indent}`);
  return findings.flatMap(({ level, text, remedy }, index) => {
    const [style, mark] = MARKS[level];
    const lead = paint("bold", (index === 0 ? topic : "").padEnd(TOPIC_WIDTH));
    return [`${lead}${paint(style, mark)} ${shown(text)}`, ...(remedy ? [`${indent}→ ${shown(remedy)}`] : [])];
  });
}
