import { type Loop, toolLoop } from "../core/loop.ts";
import type { Reply, UserMessage } from "../core/message.ts";
import type { TurnResult } from "../core/outcome.ts";
import { type Seam, type Wrapper, wrap } from "../core/seam.ts";
import type { Output, Planned } from "../core/tool.ts";
import { askModel } from "../wrappers/ask-model.ts";
import { callFound } from "../wrappers/call-found.ts";
import { checkpoint } from "../wrappers/checkpoint.ts";
import { compact } from "../wrappers/compact.ts";
import { diagnose } from "../wrappers/diagnose.ts";
import { fixContext } from "../wrappers/fix-context.ts";
import { folderInstructions } from "../wrappers/folder-instructions.ts";
import { promptHooks, stopHooks, toolHooks } from "../wrappers/hooks.ts";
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
import { type Ending, endingOf, settle } from "../wrappers/settle.ts";
import { truncate } from "../wrappers/truncate.ts";
import { verify } from "../wrappers/verify.ts";
import type { Mcp } from "./mcp.ts";

// All the wiring. In each list the first wrapper is the outermost.

const ASKING = [fixContext, limits, reportJobs, scanAhead, compact, remindMode, retry];
const CALLING = [callFound, schedule, truncate, toolHooks, maskKeys];
const RUNNING = [maskAction, diagnose, permitWithHooks, folderInstructions, logIntent, checkpoint];

function permitWithHooks(runtime: Runtime): Wrapper<Planned, Output> {
  return permit(runtime, runtime.hooks?.consult(runtime));
}

function wrapped<In, Out>(
  runtime: Runtime,
  makers: ((runtime: Runtime) => Wrapper<In, Out>)[],
  inner: Seam<In, Out>,
): Seam<In, Out> {
  return wrap(
    makers.map((make) => make(runtime)),
    inner,
  );
}

export function composeLoop(runtime: Runtime, steering: Loop["steering"]): Seam<UserMessage, Reply> {
  const { session } = runtime;
  const loop: Loop = {
    history: { add: (message) => session.append({ type: "message", message }), messages: () => session.messages() },
    steering,
    ask: wrapped(runtime, ASKING, askModel(runtime)),
    act: wrapped(runtime, CALLING, plan(runtime, wrapped(runtime, RUNNING, runAction(runtime)))),
  };
  return (prompt, signal) => toolLoop(loop, prompt, signal);
}

export function composeTurn(runtime: Runtime, mcp: Mcp, steering: Loop["steering"]): Seam<Prompt, TurnResult> {
  const answer = wrapped(runtime, [verify, stopHooks], composeLoop(runtime, steering));
  const turn: Seam<Prompt, Ending> = async (prompt, signal) => {
    await mcp.beginTurn(signal);
    const message = await preparePrompt(runtime, prompt, signal);
    return endingOf(await answer(message, signal), runtime.tally);
  };
  return settle(runtime, wrapped(runtime, [promptHooks], turn));
}
