import type { Subcommands } from "../../kernel/feature.ts";

export function helpFor(subcommands: Subcommands): string {
  const commands = Object.entries(subcommands).map(([name, { summary }]) => `  ${name.padEnd(26)}${summary}`);
  return `ZenCode, a coding agent for the terminal.

Usage:
  zencode [PROMPT]          start a conversation
  zencode -p PROMPT         (or --print) do one turn and exit; piped input is appended
  zencode --plain           a conversation in plain lines
  zencode COMMAND [--help]

Commands:
${commands.join("\n")}

Model:
  -m, --model PROVIDER/ID   by default from settings, else the first provider with a key
  --base-url URL            the provider's address
  --context-window N        its window, in tokens
  --thinking LEVEL          off, minimal, low, medium, high or max

Permissions:
  -C, --cwd DIR             the workspace
  --mode MODE               plan, ask, auto (the default) or yolo
  --allow RULE, --deny RULE such as 'bash(git commit *)' or 'read(.env*)'; repeatable
  --trust                   trust this folder's settings for this run

Sessions:
  -c, --continue            go on with this folder's latest session
  -r, --resume ID           go on with that session
  --fork                    go on in a copy of it

Results and limits:
  --output-format FORMAT    text (the default), json or stream-json
  --trace                   a line on stderr for each request, reply, call and result
  --verify CMD              the turn is done only when CMD passes
  --attempts N              try N times at once, in copies, and apply the best that passes; -m may repeat
  --max-steps N             stop after N model replies in a turn
  --max-cost USD            stop once this much is spent

  -e, --extension FILE      load an extension; repeatable
  -h, --help                show this
  -v, --version             show the version

Exit status: 0 done, 1 failed, 2 wrong usage or no model, 3 checks fail, 4 limit, 130 or 143 interrupted.
`;
}
