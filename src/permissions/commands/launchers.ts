import { UNKNOWN_TEXT, UNKNOWN_WORDS } from "../wildcard.ts";
import { joined, normalized, optionsIn, programOf, splitOptions, type Word } from "./words.ts";

/** What a program such as `env` or `bash -c` runs in its turn. */
export interface Launch {
  commands?: Word[][];
  script?: string;
  /** It runs what it is fed. */
  readsScript?: boolean;
  /** Which needs an allow rule: what it runs (`nice`), both (`sudo`), or only the launcher (`uv run`). */
  judged: "inner" | "both" | "outer";
}

/** How to find the command: after the options, of which these take a value, and after this many operands. */
type Shape = [judged: Launch["judged"], valued: string, operands?: number];

const LAUNCHERS: ReadonlyMap<string, Shape> = new Map(
  Object.entries<Shape>({
    builtin: ["inner", ""],
    command: ["inner", ""],
    env: ["inner", "-u -C -a --unset --chdir --argv0"],
    exec: ["inner", "-a"],
    ionice: ["inner", "-c -n --class --classdata"],
    nice: ["inner", "-n --adjustment"],
    nohup: ["inner", ""],
    setsid: ["inner", ""],
    stdbuf: ["inner", "-i -o -e --input --output --error"],
    time: ["inner", "-f -o --format --output"],
    timeout: ["inner", "-k -s --kill-after --signal", 1],
    xargs: ["inner", "-a -d -E -I -L -n -P -s --arg-file --delimiter --max-args --max-procs --max-chars"],
    busybox: ["both", ""],
    caffeinate: ["both", "-t -w"],
    chroot: ["both", "--userspec --groups", 1],
    doas: ["both", "-u -C"],
    flock: ["both", "-w -E --timeout --conflict-exit-code", 1],
    strace: ["both", "-e -o -p -s -u -E -P"],
    sudo: ["both", "-u -g -p -C -D -R -T -U -r -t --user --group --prompt --chdir --chroot --role --type"],
    taskset: ["both", "", 1],
    unbuffer: ["both", ""],
    watch: ["both", "-n --interval"],
    bunx: ["outer", "-p --package"],
    npx: ["outer", "-p -w --package --workspace"],
    uvx: ["outer", "-p --from --with --python"],
    "bundle exec": ["outer", ""],
    "npm exec": ["outer", "-w --package --workspace"],
    "pipenv run": ["outer", ""],
    "pnpm exec": ["outer", ""],
    "poetry run": ["outer", ""],
    "uv run": ["outer", "-p --with --python --project --directory --extra --group --package"],
    "yarn exec": ["outer", ""],
  }),
);

const SHELL = /^(ba|da|z|k|mk|a|fi)?sh$/;
const STDIN = /^(-|\/dev\/stdin|\/(dev|proc\/self)\/fd\/\d+)$/;

export function launchOf(words: readonly Word[]): Launch | undefined {
  const program = programOf(words);
  const args = words.slice(1);
  if (SHELL.test(program)) return shellLaunch(args);
  switch (program) {
    case "eval":
      return { judged: "inner", script: joined(splitOptions(args, "").rest) };
    case "trap":
      return { judged: "inner", script: splitOptions(args, "").rest[0]?.text.replace(/^-$/, "") ?? "" };
    case "source":
    case ".":
      return scriptFile(args[0]);
    case "find":
      return { judged: "both", commands: findCommands(args) };
    case "alias":
      return { judged: "both", script: args.map(({ text }) => `${text.replace(/^[^=]*=?/, "")} "$@"`).join("\n") };
    case "su":
    case "script":
    case "flock":
    case "env": {
      const launch = scriptOption(program, args);
      if (launch) return launch;
    }
  }
  const [, subcommand, ...after] = normalized(words);
  const shape = LAUNCHERS.get(program) ?? LAUNCHERS.get(`${program} ${subcommand?.text}`);
  return shape && shapedLaunch(program, LAUNCHERS.has(program) ? args : after, shape);
}

function shapedLaunch(program: string, args: readonly Word[], [judged, valued, operands]: Shape): Launch | undefined {
  const { options, rest } = splitOptions(args, valued);
  const command = rest.slice(operands ?? (program === "env" && rest[0]?.text === "-" ? 1 : 0));
  // An unquoted variable among the launcher's own words could hold the command itself.
  if (joined(args.slice(0, args.length - command.length)).includes(UNKNOWN_WORDS)) {
    return { judged, commands: [command, [{ text: UNKNOWN_WORDS }]] };
  }
  const onlyLooks = program === "command" && options.some(({ text }) => /^-p?[vV]/.test(text));
  if (command.length === 0 || onlyLooks) return undefined;
  if (program === "watch") return { judged, script: joined(command) };
  return { judged, commands: [program === "xargs" ? withInput(command, options) : command] };
}

function shellLaunch(args: readonly Word[]): Launch | undefined {
  const { options, rest } = splitOptions(args, "-o -O --rcfile --init-file");
  const given = optionsIn(options.map(({ text }) => text));
  if (given.has("--version") || given.has("--help") || given.has("-n")) return undefined;
  const judged = given.has("--rcfile") || given.has("--init-file") ? "both" : "inner";
  if (given.has("-c")) return { judged, script: rest[0]?.text ?? UNKNOWN_WORDS };
  return given.has("-s") || !rest[0] ? { judged, readsScript: true } : scriptFile(rest[0]);
}

/** A script with a name is a program like any other, and is not looked into. */
function scriptFile(file: Word | undefined): Launch | undefined {
  if (file && STDIN.test(file.text)) return { judged: "both", readsScript: true };
  const unnamed = file?.text === UNKNOWN_TEXT || file?.text === UNKNOWN_WORDS;
  return unnamed && !file.glob ? { judged: "both", script: UNKNOWN_WORDS } : undefined;
}

/** `su -c SCRIPT` and `env -S SCRIPT`. */
function scriptOption(program: string, args: readonly Word[]): Launch | undefined {
  const option = program === "env" ? /^(-[iv]*S|--s[a-z-]*=?)/ : /^(-[a-z]*c$|--command=?)/;
  const own = program === "env" ? splitOptions(args, "-u -C").options : program === "flock" ? args.slice(0, 4) : args;
  const at = own.findIndex(({ text }) => option.test(text));
  if (at < 0 || (program === "flock" && at !== splitOptions(args, "-w -E").options.length + 1)) return undefined;
  return {
    judged: "both",
    script: joined(args.slice(at))
      .replace(/^-[a-z]*c /, "")
      .replace(option, ""),
  };
}

function withInput(command: readonly Word[], options: readonly Word[]): Word[] {
  const found = /(?:^| )(?:-[0rt]*I ?(\S+)|(?:-i|--replace=?)(\S*))/.exec(joined(options));
  if (!found) return [...command, { text: UNKNOWN_WORDS }];
  return command.map((word) => filled(word, found[1] || found[2] || "{}"));
}

function findCommands(args: readonly Word[]): Word[][] {
  const commands: Word[][] = [];
  let current: Word[] | undefined;
  for (const [index, word] of args.entries()) {
    if (word.text === ";" || (word.text === "+" && args[index - 1]?.text === "{}")) current = undefined;
    else if (current) current.push(filled(word, "{}"));
    else if (/^-(exec|ok)(dir)?$/.test(word.text)) {
      current = [];
      commands.push(current);
    }
  }
  return commands;
}

function filled(word: Word, placeholder: string): Word {
  return word.text.includes(placeholder) ? { text: word.text.replaceAll(placeholder, UNKNOWN_TEXT) } : word;
}
