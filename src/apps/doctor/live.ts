import { version } from "../../../package.json";
import { addCost, callsIn, type Message, type Reply, resultOf, userMessage } from "../../kernel/message.ts";
import type { Model } from "../../kernel/model.ts";
import { resolveModel } from "../../models/resolve.ts";
import type { Finding } from "../../settings/findings.ts";
import type { Project } from "../../settings/load.ts";
import { messageOf } from "../../util/errors.ts";
import { formatElapsed } from "../../util/figures.ts";

const SECONDS = 180;
const TOOL = {
  name: "lookup",
  description: "Look up a word.",
  parameters: { type: "object", properties: { word: { type: "string" } }, required: ["word"] },
};

/** Its one line holds all that a report of a fault needs. Nothing of the project's is sent. */
export async function checkLive({ paths, settings, keys }: Project): Promise<Finding[]> {
  const model = await resolveModel({ ...settings, paths, settings, keys, apiKey: undefined, emit() {} });
  const replies: Reply[] = [];
  const start = Date.now();
  const fault = await callTool(model, replies).catch(messageOf);
  await model.close?.();
  const tokens = replies.reduce((sum, { usage }) => sum + usage.input + usage.output, 0);
  const cost = replies.map(({ costUsd }) => costUsd).reduce(addCost, 0);
  const spent = `${tokens} tokens, ${cost === null ? "cost unknown" : `$${Number(cost.toPrecision(2))}`}`;
  const stage =
    replies.length < 2 && replies.some((reply) => callsIn(reply).length > 0) ? "called a tool, then failed" : "failed";
  const outcome = fault ? stage : "called a tool and took its result";
  const text = `${model.id} ${outcome} (${formatElapsed(Date.now() - start)}, ${spent}, ZenCode ${version})`;
  return [fault ? { level: "error", text: `${text}: ${fault}` } : { level: "ok", text }];
}

/** The second request matters most: it sends the first reply back, with whatever the vendor signed. */
async function callTool(model: Model, replies: Reply[]): Promise<undefined> {
  await model.prepare?.(new AbortController().signal);
  const stream = { signal: AbortSignal.timeout(SECONDS * 1000), emit() {} };
  const messages: Message[] = [userMessage("person", 'Call lookup with the word "zen", then repeat its result.')];
  const request = {
    system: "Be brief.",
    tools: [TOOL],
    messages,
    cacheKey: "doctor",
    readBlob: () => new Uint8Array(),
  };
  const first = await model.reply(request, stream);
  replies.push(first);
  const calls = callsIn(first);
  if (calls.length === 0) throw new Error("It answered, but called no tool.");
  messages.push(first, ...calls.map((call) => resultOf(call, "ok", "calm")));
  replies.push(await model.reply(request, stream));
}
