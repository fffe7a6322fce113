import { homedir } from "node:os";
import { resolve } from "node:path";
import { version } from "../../../package.json";
import type { AgentOptions } from "../../agent/api.ts";
import { escapeControls } from "../../util/escape.ts";
import { stdout } from "../../util/print.ts";
import { bold, dim, PROMPT_MARK } from "./screen/style.ts";
import { releaseTerminal, takeTerminal } from "./screen/terminal.ts";

/** Shows the prompt before anything else loads. What is typed meanwhile waits in the terminal, and is not lost. */
export async function runTui(options: AgentOptions, firstPrompt: string, picksSession: boolean): Promise<number> {
  const folder = `${resolve(options.cwd ?? ".")}/`.replace(`${homedir()}/`, (home, at) => (at === 0 ? "~/" : home));
  takeTerminal();
  stdout().write(
    `\r\n  ${bold("ZenCode")} ${dim(`${version} · ${escapeControls(folder.slice(0, -1))}`)}\r\n\r\n${PROMPT_MARK}`,
  );
  try {
    return await (await import("./app.ts")).runApp(options, firstPrompt, picksSession);
  } finally {
    releaseTerminal();
  }
}
