import { compact } from "../features/compaction/index.ts";
import { diagnose } from "../features/diagnostics/index.ts";
import { promptHooks, stopHooks, toolHooks } from "../features/hooks/index.ts";
import { folderInstructions } from "../features/instructions/index.ts";
import { limits } from "../features/limits/index.ts";
import type { Mcp } from "../features/mcp/index.ts";
import { remindMode } from "../features/modes/index.ts";
import { retry } from "../features/retry/index.ts";
import { verify } from "../features/verify/index.ts";
import { askModel } from "../wrappers/ask-model.ts";
import { callFound } from "../wrappers/call-found.ts";
import { checkpoint } from "../wrappers/checkpoint.ts";
import { logIntent } from "../wrappers/log-intent.ts";
import { maskAction, maskKeys } from "../wrappers/mask-keys.ts";
import { reportJobs } from "../wrappers/report-jobs.ts";
import { runAction } from "../wrappers/run-action.ts";
import type { Runtime } from "../wrappers/runtime.ts";
import { scanAhead } from "../wrappers/scan-ahead.ts";
import { truncate } from "../wrappers/truncate.ts";
import { fixContext } from "./ask.ts";
import { type Loop, toolLoop } from "./loop.ts";
import type { Reply, UserMessage } from "./message.ts";
import type { TurnResult } from "./outcome.ts";
import { permit } from "./permit.ts";
import { plan } from "./plan.ts";
import { type Prompt, preparePrompt } from "./prompt.ts";
import { schedule } from "./schedule.ts";
import { type Seam, type Wrapper, wrap } from "./seam.ts";
import type { Output, Planned } from "./tool.ts";
import { type Ending, endingOf, settle } from "./turn.ts";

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
