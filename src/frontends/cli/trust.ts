import { trustQuestions } from "../../agent/project.ts";
import type { Subcommand } from "../../kernel/feature.ts";
import { spelledOut } from "../../util/escape.ts";
import { EXIT } from "../../util/exit.ts";
import { FOLDER_FLAGS } from "../../util/flags.ts";
import { print, printError } from "../../util/print.ts";

const FLAGS = {
  cwd: FOLDER_FLAGS.cwd,
  home: { help: "your set-ups for other agents in the home folder, in place of this folder" },
  "dry-run": { help: "show what would be trusted" },
  revoke: { help: "stop trusting the folder" },
  yes: { short: "y", help: "not needed: it does not ask" },
} as const;

export const trust: Subcommand<typeof FLAGS> = {
  about: "Lets this folder's settings run programs, loosen rules and name endpoints, until they change.",
  flags: FLAGS,
  async run({ values }) {
    const folder = (await trustQuestions({ cwd: values.cwd }))[values.home ? "home" : "workspace"];
    const name = spelledOut(values.home ? `the set-ups for other agents in ${folder.folder}` : folder.folder);
    if (values.revoke) {
      if (!values["dry-run"]) folder.revoke();
      print(`${values["dry-run"] ? "Would stop trusting" : "No longer trusting"} ${name}.`);
      return EXIT.done;
    }
    for (const fault of folder.faults) printError(`zencode: ${spelledOut(fault)}`);
    if (!values["dry-run"]) folder.grant();
    print(`${values["dry-run"] ? "Would trust" : "Trusted"} ${name}. This allows:`);
    for (const line of folder.guarded) print(`  ${spelledOut(line)}`);
    if (!values.home) print("  language servers, which run the project's code");
    return EXIT.done;
  },
};
