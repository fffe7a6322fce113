import { type Loop, toolLoop } from "../core/loop.ts";
import type { Call, Reply, Result, UserMessage } from "../core/message.ts";
import type { TurnResult } from "../core/outcome.ts";
import { type Seam, wrap } from "../core/seam.ts";
import { askModel } from "../wrappers/ask-model.ts";
import { callFound } from "../wrappers/call-found.ts";
import { checkpoint } from "../wrappers/checkpoint.ts";
import { compact } from "../wrappers/compact.ts";
import { fixContext } from "../wrappers/fix-context.ts";
import { folderInstructions } from "../wrappers/folder-instructions.ts";
import { limits } from "../wrappers/limits.ts";
import { logIntent } from "../wrappers/log-intent.ts";
import { maskAction, maskKeys } from "../wrappers/mask-keys.ts";
import { permit } from "../wrappers/permit.ts";
import { plan } from "../wrappers/plan.ts";
import { type Prompt, preparePrompt } from "../wrappers/prepare-prompt.ts";
import { remindMode } from "../wrappers/remind-mode.ts";
import { reportJobs } from "../wrappers/report-jobs.ts";
import { retry } from "../wrappers/retry.ts";
import { runAction } from "../wrappers/run-action.ts";
import type { Runtime } from "../wrappers/runtime.ts";
import { scanAhead } from "../wrappers/scan-ahead.ts";
import { schedule } from "../wrappers/schedule.ts";
import { endingOf, settle } from "../wrappers/settle.ts";
import { truncate } from "../wrappers/truncate.ts";
import type { Mcp } from "./mcp.ts";

// All the wiring. In each list the first wrapper is the outermost.

function composeAct(runtime: Runtime): Seam<Call, Result> {
  const run = wrap(
    [maskAction(runtime), permit(runtime), folderInstructions(runtime), logIntent(runtime), checkpoint(runtime)],
    runAction(runtime),
  );
  return wrap([callFound(runtime), schedule(runtime), truncate(runtime), maskKeys(runtime)], plan(runtime, run));
}

export function composeLoop(runtime: Runtime, steering: Loop["steering"]): Seam<UserMessage, Reply> {
  const { session } = runtime;
  const asking = [fixContext, limits, reportJobs, scanAhead, compact, remindMode, retry];
  const loop: Loop = {
    history: { add: (message) => session.append({ type: "message", message }), messages: () => session.messages() },
    steering,
    ask: wrap(
      asking.map((wrapper) => wrapper(runtime)),
      askModel(runtime),
    ),
    act: composeAct(runtime),
  };
  return (prompt, signal) => toolLoop(loop, prompt, signal);
}

export function composeTurn(runtime: Runtime, mcp: Mcp, steering: Loop["steering"]): Seam<Prompt, TurnResult> {
  const answer = composeLoop(runtime, steering);
  return settle(runtime, async (prompt, signal) => {
    await mcp.beginTurn(signal);
    const message = await preparePrompt(runtime, prompt, signal);
    return endingOf(await answer(message, signal), runtime.tally);
  });
}
