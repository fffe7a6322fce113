import type { AgentOptions } from "../../agent/api.ts";
import { EXIT, stopOn } from "../../util/exit.ts";
import { commandContext } from "./commands/command.ts";
import { Controls } from "./controls.ts";
import { Conversation } from "./conversation.ts";
import { Editor } from "./editor/editor.ts";
import { History } from "./editor/history.ts";
import { openPromptHistory } from "./editor/prompt-history.ts";
import { resumeCommand } from "./resume-command.ts";
import { Keyboard } from "./screen/keyboard.ts";
import { dim } from "./screen/style.ts";
import type { Terminal } from "./screen/terminal.ts";
import { start } from "./start.ts";
import { Ui } from "./ui.ts";

/** Wires the parts together, and resolves to the exit status when the user leaves. */
export async function runApp(terminal: Terminal, options: AgentOptions, firstPrompt: string): Promise<number> {
  const editor = new Editor(new History(openPromptHistory(options)), {
    commands: () => conversation.commands.all,
    files: () => listFiles(conversation),
    changed: () => ui.screen.refresh(),
  });
  const ui: Ui = new Ui(terminal, editor, () => conversation.status());
  const leaving = new AbortController();
  const conversation: Conversation = new Conversation(ui, options, () => leaving.abort());
  const { link, worker } = conversation;

  const controls = new Controls(conversation, terminal);
  const keyboard = new Keyboard((input) => leaving.signal.aborted || controls.handle(input), ui.showError);
  process.stdin.setEncoding("utf8").on("data", (chunk: string) => {
    keyboard.feed(chunk);
    ui.screen.flush();
  });
  process.stdin.on("end", conversation.quit);
  const stop = stopOn("SIGTERM", "SIGHUP");
  let status = EXIT.done;
  process.on("SIGINT", () => {
    if (!terminal.taken) return; // Ctrl+C, meant for the external editor
    status = EXIT.aborted;
    conversation.quit();
  });
  stop.signal.addEventListener("abort", conversation.quit);
  ui.screen.draw();

  if (firstPrompt) worker.waiting.push({ text: firstPrompt, typed: firstPrompt });
  try {
    await new Promise((resolve, reject) => {
      leaving.signal.addEventListener("abort", resolve);
      const fail = (error: unknown): void => {
        worker.interrupt();
        reject(error);
      };
      void worker.run((signal) => start(link, commandContext(conversation, signal)).catch(fail), "Starting");
    });
    worker.interrupt();
    const resume = resumeCommand(link);
    await link.close();
    if (resume) ui.transcript.block([`  ${dim("To go on:")} ${resume}`]);
    return stop.exitStatus() ?? status;
  } finally {
    ui.screen.clear();
  }
}

/** With no list, `@` completes nothing, and a path typed in full is still attached. */
async function listFiles({ link }: Conversation): Promise<readonly string[]> {
  await link.opened;
  return link.isOpen ? link.agent.files(AbortSignal.timeout(20_000)).catch(() => []) : [];
}
