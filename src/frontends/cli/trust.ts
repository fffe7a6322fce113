import { folderTrust } from "../../agent/project.ts";
import type { Subcommand } from "../../kernel/feature.ts";
import { ConfigError } from "../../util/errors.ts";
import { spelledOut } from "../../util/escape.ts";
import { EXIT } from "../../util/exit.ts";
import { FOLDER_FLAGS, parseFlags } from "../../util/flags.ts";

const FLAGS = {
  cwd: FOLDER_FLAGS.cwd,
  revoke: { type: "boolean" },
  "dry-run": { type: "boolean" },
  yes: { type: "boolean", short: "y" },
} as const;

export const trust: Subcommand = {
  usage: `Usage: zencode trust [-C DIR] [--dry-run] [--revoke]

Lets this folder's settings run programs, loosen rules and name endpoints, until they change.

  --dry-run   show what would be trusted
  --revoke    stop trusting the folder`,

  async run(args) {
    const { values, positionals } = parseFlags(args, FLAGS);
    if (positionals.length > 0)
      throw new ConfigError(`To trust another folder, use zencode trust -C ${positionals[0]}.`);
    const folder = await folderTrust({ cwd: values.cwd });
    const print = (...lines: string[]): boolean => process.stdout.write(`${spelledOut(lines.join("\n"))}\n`);
    if (values.revoke) {
      if (!values["dry-run"]) folder.revoke();
      print(`${values["dry-run"] ? "Would stop trusting" : "No longer trusting"} ${folder.workspace}.`);
      return EXIT.done;
    }
    if (!values["dry-run"]) folder.grant();
    print(
      `${values["dry-run"] ? "Would trust" : "Trusted"} ${folder.workspace}. This allows:`,
      ...folder.guarded.map((line) => `  ${line}`),
      "  language servers, which run the project's code",
    );
    return EXIT.done;
  },
};
