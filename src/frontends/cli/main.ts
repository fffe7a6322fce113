import { isatty } from "node:tty";
import { version } from "../../../package.json";
import { optimiseEarly, refuseWindows } from "../../host/platform.ts";
import { ConfigError, messageOf } from "../../util/errors.ts";
import { EXIT } from "../../util/exit.ts";
import { parseFlags } from "../../util/flags.ts";
import { printError, stderr, stdout } from "../../util/print.ts";
import { likelyMeant } from "../../util/words.ts";
import { helpFor, openProgram, usageOf } from "./commands.ts";
import { agentOptionsFrom, firstWordOf, MAIN_FLAGS } from "./flags.ts";

/** Picks a front end, loads only that one, and resolves to the exit status. */
export async function main(args: readonly string[]): Promise<number> {
  try {
    refuseWindows();
    return (await runCommand(args)) ?? (await runAgent(args));
  } catch (error) {
    printError(`zencode: ${messageOf(error)}`);
    return error instanceof ConfigError ? EXIT.usage : EXIT.failed;
  }
}

async function runCommand(args: readonly string[]): Promise<number | undefined> {
  const first = firstWordOf(args);
  if (!first) return undefined;
  const program = await openProgram();
  const command = Object.hasOwn(program.commands, first.value) && (await program.commands[first.value]?.load());
  if (!command) return args.length === 1 ? refuseTypo(first.value, Object.keys(program.commands)) : undefined;
  const name = first.value;
  const advice = `${command.flagHint ?? ""} See zencode ${name} --help.`.trimStart();
  const parsed = parseFlags(args.toSpliced(first.index, 1), { ...command.flags, help: MAIN_FLAGS.help }, advice);
  if ("help" in parsed.values) return print(usageOf(name, command));
  const [argument] = parsed.positionals;
  if (argument !== undefined && !command.takes) {
    const folder = "cwd" in command.flags ? `For another folder, use zencode ${name} -C ${argument}.` : advice;
    throw new ConfigError(`zencode ${name} takes no argument, such as "${argument}". ${folder}`);
  }
  optimiseEarly();
  return command.run(parsed, program);
}

/** A lone word that is nearly a command would otherwise be sent as a prompt, and paid for. */
function refuseTypo(word: string, commands: readonly string[]): undefined {
  const meant = /^(resume|continue)$/.test(word) ? `--${word}` : likelyMeant(word, commands, 1);
  if (!meant) return;
  throw new ConfigError(
    `There is no command "${word}". Did you mean zencode ${meant}? To send it as a prompt, use zencode -- ${word}.`,
  );
}

/** `workspace` is that of the worktree, once it has been made. */
async function runAgent(args: readonly string[], workspace?: string): Promise<number> {
  // Alone, these two words are far more often meant as commands than as prompts that cost money.
  const meant = args.length === 1 && /^(help|version)$/.test(args[0] ?? "") ? [`--${args[0]}`] : args;
  const { rest, picksSession } = withoutBareResume(withPromptsLast(meant));
  const { values, positionals } = parseFlags(rest, MAIN_FLAGS, "See zencode --help.");
  if (values.version) return print(version);
  if (values.help) return print(helpFor((await openProgram()).commands));
  if (values.worktree && !workspace) {
    const worktree = await (await import("./worktree.ts")).enterWorktree(values.cwd, values.worktree, printError);
    return runAgent(args, worktree.workspace).finally(worktree.leave);
  }
  let options = agentOptionsFrom(values, workspace);
  if (options.session?.resume && !picksSession)
    options = await (await import("../session-model.ts")).withSessionModel(options);
  if (values.trace) options.onEvent = (await import("../trace.ts")).tracer((line) => stderr().write(line));
  const prompt = positionals.join(" ").trim();
  const format = values["output-format"];

  if (values.plain && (values.print || format))
    throw new ConfigError("--plain cannot be used with -p or --output-format.");
  if (values["keep-alive"] && !values.print) throw new ConfigError("--keep-alive goes only with -p.");
  const isHeadless = !values.plain && (values.print || format || !isatty(0));
  const isPlain = values.plain || !isatty(1) || (process.env.TERM ?? "dumb") === "dumb";
  if (picksSession && (isHeadless || isPlain))
    throw new ConfigError("--resume needs a session's id or name here. zencode sessions lists them.");
  if (isHeadless)
    return (await import("../headless.ts")).runHeadless(options, prompt, format ?? "text", values["keep-alive"]);
  if (isPlain) return (await import("../plain.ts")).runPlain(options, prompt);
  if (values.trace && isatty(2))
    throw new ConfigError("--trace would write over this screen. Add 2> trace.log, or use --plain or -p.");
  return (await import("../tui/index.ts")).runTui(options, prompt, picksSession);
}

/** With no id, `--resume` asks which session. The parser knows no flag whose value may be left out. */
function withoutBareResume(args: readonly string[]): { rest: readonly string[]; picksSession: boolean } {
  const flags = args.includes("--") ? args.slice(0, args.indexOf("--")) : args;
  const at = flags.findIndex((arg, index) => /^(-r|--resume)$/.test(arg) && (flags[index + 1] ?? "-").startsWith("-"));
  return { rest: at < 0 ? args : args.toSpliced(at, 1), picksSession: at >= 0 };
}

/** A prompt such as "- fix the list" starts like a flag, but no flag has a space in its name. */
function withPromptsLast(args: readonly string[]): readonly string[] {
  const isProse = (arg: string): boolean => /^-[^=]*\s/.test(arg);
  if (args.includes("--") || !args.some(isProse)) return args;
  return [...args.filter((arg) => !isProse(arg)), "--", ...args.filter(isProse)];
}

function print(text: string): number {
  stdout().write(`${text.trimEnd()}\n`);
  return EXIT.done;
}
