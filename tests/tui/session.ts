import { onTestFinished } from "vitest";
import { type Script, startModel } from "../support/model-server.ts";
import { COMMAND, project } from "../support/project.ts";
import { openTerminal } from "../support/terminal.ts";

type Options = { args?: string[]; env?: Record<string, string>; columns?: number; rows?: number; under?: string[] };

export function launch(work: ReturnType<typeof project>, { args = [], env, under = [], ...size }: Options = {}) {
  const terminal = openTerminal([...under, ...COMMAND, ...args], {
    cwd: work.dir,
    env: { ...work.env, ...env },
    ...size,
  });
  onTestFinished(async () => void (await terminal.kill()));
  return terminal;
}

/** The built command at its prompt, with an agent open on a scripted model. */
export async function session(script: Script, options: Options & { work?: ReturnType<typeof project> } = {}) {
  const { work = project(), args = [] } = options;
  const model = await startModel(script);
  const terminal = launch(work, { ...options, args: [...model.args, ...args] });
  await terminal.see(/\d+% context/);
  const receipts = () => terminal.text().match(/^─ (Done|Failed|Interrupted|Stopped|Not verified)/gm)?.length ?? 0;
  return {
    ...terminal,
    work,
    model,
    /** Sends a prompt, and waits for its receipt. */
    async turn(prompt: string) {
      const before = receipts();
      await terminal.enter(prompt);
      await terminal.until(() => receipts() > before, `a receipt for "${prompt}"`);
    },
    draftIs: (text: string) => terminal.until(() => terminal.caretLine() === text, `the draft "${text}"`),
    lastPrompt: () => model.requests.at(-1)?.prompts.at(-1),
  };
}

/** A reply that the test writes piece by piece. */
export function stream() {
  let response;
  const send = (delta, finish_reason: string | null = null) =>
    response.write(`data: ${JSON.stringify({ choices: [{ index: 0, delta, finish_reason }] })}\n\n`);
  return {
    reply: {
      raw(opened) {
        response = opened.writeHead(200, { "content-type": "text/event-stream" });
      },
    },
    started: () => response !== undefined,
    write: (content: string) => send({ content }),
    end() {
      send({}, "stop");
      response.end("data: [DONE]\n\n");
    },
  };
}

/** A reply that waits until the test lets it go. */
export function held<T>(reply: T) {
  let release = () => {};
  const released = new Promise<T>((resolve) => {
    release = () => resolve(reply);
  });
  return { reply: () => released, release };
}

export const count = (text: string, part: string) => text.split(part).length - 1;
