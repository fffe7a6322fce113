import { type Call, type Result, resultOf, textOf, userMessage } from "../../kernel/message.ts";
import { resultFrom } from "../../kernel/plan.ts";
import { wrap } from "../../kernel/seam.ts";
import { settle } from "../../kernel/turn.ts";
import { checkpoint } from "../../wrappers/checkpoint.ts";
import { maskKeys } from "../../wrappers/mask-keys.ts";
import { runAction } from "../../wrappers/run-action.ts";
import type { Runtime } from "../../wrappers/runtime.ts";
import { bashTool } from "./bash.ts";

/** The user can stop it, so it gets longer than a model's command. */
const TIMEOUT_SECONDS = 3600;

/** The user typed it, so no rule or sandbox applies. It is a turn of its own, which makes it one step of undo. */
export async function runUserCommand(runtime: Runtime, command: string, signal: AbortSignal): Promise<Result> {
  const call: Call = { type: "call", id: `typed_${runtime.session.turn() + 1}`, name: "bash", input: "{}" };
  const run = wrap([checkpoint(runtime)], runAction(runtime));
  const act = wrap([maskKeys(runtime)], async (_: Call, own: AbortSignal): Promise<Result> => {
    const action = await bashTool({ ...runtime, mode: () => "yolo" }).plan(
      { command, timeout_s: TIMEOUT_SECONDS },
      own,
    );
    return resultFrom({ call, action }, await run({ call, action }, own));
  });

  let result: Result | undefined;
  const turn = settle(runtime, async (_, own) => {
    result = await act(call, own);
    const note = userMessage(
      "agent",
      `The user ran this command:\n${result.display?.type === "command" ? result.display.command : ""}\n\n${textOf(result)}`,
    );
    runtime.session.append({ type: "message", message: note });
    return { status: own.aborted ? "aborted" : "done", text: "" };
  });
  const { error } = await turn({ text: `!${command}`, attachments: [] }, signal);
  return result ?? resultOf(call, error ? "error" : "aborted", error ?? "Interrupted.");
}
