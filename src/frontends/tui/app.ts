import { once } from "node:events";
import type { AgentOptions, CommandOptions } from "../../agent/api.ts";
import { escapeControls, oneLine, shellWord, spelledOut } from "../../util/escape.ts";
import { EXIT, stopOn } from "../../util/exit.ts";
import { plural } from "../../util/words.ts";
import type { AgentHandle } from "../agent-handle.ts";
import { pickSession } from "../commands/built-in.ts";
import type { FrontEnd } from "../commands/ui.ts";
import { handleInput } from "./controls.ts";
import { Conversation } from "./conversation.ts";
import { Editor } from "./editor/editor.ts";
import { History } from "./editor/history.ts";
import { Keyboard } from "./screen/keyboard.ts";
import { dim } from "./screen/style.ts";
import { hasTerminal } from "./screen/terminal.ts";
import { View } from "./view.ts";

/** Wires the parts together, and resolves to the exit status when the user leaves. */
export async function runApp(options: AgentOptions, firstPrompt: string, picksSession: boolean): Promise<number> {
  const editor = new Editor(new History(options), {
    commands: () => conversation.commands.all,
    // With no list, `@` completes nothing, and a path typed in full is still attached.
    files: () => started.then(() => handle.agent.files(AbortSignal.timeout(20_000))).catch(() => []),
    redraw: () => view.screen.refresh(),
  });
  const view: View = new View(editor);
  /** Its reason is the exit status, or why no agent could be opened. */
  const leaving = new AbortController();
  const quit = (): void => leaving.abort(EXIT.done);
  const conversation: Conversation = new Conversation(view, options, quit);
  const { handle } = conversation;

  const keyboard = new Keyboard((input) => leaving.signal.aborted || handleInput(conversation, input), view.showError);
  process.stdin.setEncoding("utf8").on("data", (chunk: string) => {
    keyboard.feed(chunk);
    view.screen.flush();
  });
  process.stdin.on("end", quit);
  const stop = stopOn("SIGTERM", "SIGHUP");
  // Without the terminal, it is a Ctrl+C that was meant for the external editor.
  process.on("SIGINT", () => hasTerminal() && leaving.abort(EXIT.aborted));
  stop.signal.addEventListener("abort", quit);
  view.screen.draw();

  leaving.signal.addEventListener("abort", () => conversation.interrupt());
  const open = (signal: AbortSignal): Promise<void> =>
    start(conversation.front, picksSession, signal).catch((error) => leaving.abort(error));
  const started: Promise<void> = conversation.work(open, "Starting");
  if (firstPrompt) conversation.submit(firstPrompt);
  try {
    await once(leaving.signal, "abort");
    if (typeof leaving.signal.reason !== "number") throw leaving.signal.reason;
    const resume = resumeCommand(handle);
    const jobs = handle.runningJobs.map(({ command }) => oneLine(command, 40));
    await handle.close();
    if (jobs.length > 0) view.ui.say(`Stopped ${plural(jobs.length, "job")}: ${jobs.join(", ")}`);
    if (resume) view.transcript.block([`  ${dim("To go on:")} ${resume}`]);
    return stop.exitStatus() ?? leaving.signal.reason;
  } finally {
    view.screen.clear();
  }
}

/** Opens the first agent, after asking whatever must be asked. */
async function start(front: Required<FrontEnd>, picksSession: boolean, signal: AbortSignal): Promise<void> {
  const { handle } = front;
  if (!handle.options.trust) await offerTrust(front);
  if (picksSession) {
    const resume = await pickSession(front);
    if (!resume) return front.quit();
    const { withSessionModel } = await import("../session-model.ts");
    handle.options = await withSessionModel({ ...handle.options, session: { ...handle.options.session, resume } });
  }
  await handle.open().catch(async (error) => (await import("../commands/model.ts")).firstRun(front, error, signal));
  await front.replay();
}

async function offerTrust({ handle, ui }: FrontEnd): Promise<void> {
  const { workspace, home, keys } = await (await import("../../agent/project.ts")).trustQuestions(handle.options, true);
  const since = workspace.state === "changed" ? " They have changed since you trusted it." : "";
  const powers = "can run programs, loosen rules or name servers.";
  for (const [trust, warning, title] of [
    [home, `What you have set up for other agents ${powers}`, "Use these in ZenCode too, in every folder?"],
    [workspace, `This folder's settings ${powers}${since}`, "Trust this folder's settings?"],
    [keys, "This project has a key that may be meant for its own code.", "May ZenCode use it for the model?"],
  ] as const) {
    if (trust.guarded.length === 0) continue;
    ui.say(warning, "warning");
    ui.print(() => trust.guarded.map(spelledOut));
    const granted = await ui.confirm(title, [
      { label: "Yes", detail: "until they change", value: true },
      { label: "No", detail: "go on without them", value: false },
    ]);
    if (granted) trust.grant();
    if (granted === false) trust.decline();
  }
}

/** The command that opens this session again, in the same folder. The session knows its model. */
function resumeCommand(handle: AgentHandle): string | undefined {
  const id = handle.resumableId();
  if (!id) return undefined;
  const { cwd, worktree }: CommandOptions = handle.options;
  const folder = worktree ? worktree.from : cwd;
  const where = [...(folder ? ["-C", folder] : []), ...(worktree ? ["-w", worktree.name] : [])];
  return escapeControls(["zencode", "--resume", id, ...where].map(shellWord).join(" "));
}
