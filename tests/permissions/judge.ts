import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { locate } from "../../src/host/paths.ts";
import { openPolicy } from "../../src/permissions/policy.ts";
import { flagsFor } from "../../src/permissions/verdict.ts";

/** The real policy over a real folder. It only judges, so these tables can hold commands that must never run. */
export async function policyFor(p, permissions = {}, { mode = "auto", sandbox = true, features = {} } = {}) {
  const warnings: string[] = [];
  const policy = await openPolicy({
    isOffered: () => false,
    hasCommands: false,
    paths: locate(p.dir, p.env),
    settings: { permissions, features },
    shell: {
      tempDir: join(p.root, "scratch"),
      outputDir: join(p.root, "output"),
      sandbox: async () => ({ available: sandbox }),
    },
    typed: undefined,
    mode: () => mode,
    warn: (text) => warnings.push(text),
  });
  const judge = (...effects) => policy.judge(effects, mode, new AbortController().signal);
  const command = (target: string, access?: "network" | "full") =>
    judge(
      { type: "exec", target, sandboxed: sandbox && mode !== "yolo" && access !== "full" },
      ...(access === "network" ? [{ type: "network", target: "*" }] : []),
    );
  /** Those of the commands that are not judged as `decision`, so that a failure names them all. */
  async function otherThan(decision: string, commands: string[], access?: "network" | "full") {
    const verdicts = await Promise.all(commands.map((one) => command(one, access)));
    return commands.filter((_, index) => verdicts[index].decision !== decision);
  }
  return { policy, warnings, judge, command, otherThan };
}

/** What a real shell makes of a flag string. */
export function splitFlags(flags: string) {
  return execFileSync("sh", ["-c", `printf '%s\\0' ${flags}`], { encoding: "utf8", env: {} })
    .split("\0")
    .slice(0, -1);
}

export function rulesOffered(verdict) {
  return splitFlags(flagsFor(verdict) ?? "").filter((word) => word !== "--allow");
}

export const lines = (text: TemplateStringsArray) =>
  text.raw[0]
    .trim()
    .split(/\n\s*/)
    .map((line) => line.replaceAll("⏎", "\n").replaceAll("ˋ", "`").replaceAll("＄", "$"));
