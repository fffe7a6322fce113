import { resolve } from "node:path";
import { main } from "./frontends/cli/main.ts";
import { codeOf, messageOf } from "./util/errors.ts";
import { EXIT } from "./util/exit.ts";
import { printError, watchOutput } from "./util/print.ts";

const [, , script = ""] = process.argv;
// When a library forks a script, as the embedded model's runtime does, the binary is started in Node's place.
if (process.versions.bun && /\.[cm]?[jt]s$/.test(script) && process.send) {
  process.argv.splice(1, 1);
  void import(resolve(script));
} else void run();

async function run(): Promise<void> {
  const written = watchOutput();
  const status = await main(process.argv.slice(2));
  const failure = await written("stdout");
  // A reader that leaves early, such as `head`, is no failure. Having no room for the output is.
  const isLost = /^(ENOSPC|EDQUOT|EFBIG)$/.test(codeOf(failure) ?? "");
  if (isLost) printError(`zencode: The output could not be written: ${messageOf(failure)}`);
  await written("stderr");
  // An idle connection or an open stdin would otherwise keep the process alive.
  process.exit(isLost ? EXIT.failed : status);
}
