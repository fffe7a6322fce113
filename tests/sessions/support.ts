import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { openAgent } from "../../src/agent/agent.ts";
import { locate } from "../../src/host/paths.ts";
import { type Script, type SeenRequest, startModel } from "../support/model-server.ts";
import { project } from "../support/project.ts";

type Project = ReturnType<typeof project>;

export const placeOf = (p: Project) => locate(p.dir, p.env);
export const sessionsDir = (p: Project) => join(placeOf(p).projectDir, "sessions");
export const logOf = (p: Project, id: string) => join(sessionsDir(p), `${id}.jsonl`);
export const logsOf = (p: Project) => readdirSync(sessionsDir(p)).filter((name) => name.endsWith(".jsonl"));
export const linesOf = (path: string) =>
  readFileSync(path, "utf8")
    .trimEnd()
    .split("\n")
    .map((line) => JSON.parse(line));

export const QUIET = { onEntry() {}, onNotice() {} };
export const isSummaryRequest = (request: SeenRequest) => request.system.startsWith("You summarise");

/** Synthetic text of exactly that length, which differs with `tag`. */
export const filler = (tag: unknown, length: number) => `line of ${tag}\n`.repeat(length).slice(0, length);

/** A tool that returns as much text as it is asked for. */
export const dump = {
  name: "dump",
  description: "Returns text.",
  parameters: { type: "object" },
  readOnly: true,
  run: ({ tag, size = 10 }) => filler(tag, size),
};

export const refusal = (message: string) => ({
  raw: (response) =>
    response.writeHead(400, { "content-type": "application/json" }).end(JSON.stringify({ error: { message } })),
});

/** An agent in this process, against a scripted model. */
export async function agentWith(script: Script, options = {}, p = project()) {
  const model = await startModel(script);
  const events = [];
  const open = async (more = {}) => {
    const onEvent = (event) => events.push(event);
    const base = { ...model.options, cwd: p.dir, env: p.env, tools: [dump], builtinTools: [], onEvent };
    const agent = await openAgent({ ...base, ...options, ...more });
    onTestFinished(() => agent.close());
    return agent;
  };
  const of = (type: string) => events.filter((event) => event.type === type);
  return { p, model, open, of, agent: await open() };
}

/** What every vendor demands: a user speaks first, and each call is answered at once and in order. */
export function expectValid(messages) {
  let open = [];
  if (messages.length > 0) expect(messages[0].role).toBe("user");
  for (const message of messages) {
    if (message.role === "tool") expect(message.callId).toBe(open.shift());
    else expect(open).toEqual([]);
    if (message.role === "assistant") open = message.parts.filter(({ type }) => type === "call").map(({ id }) => id);
  }
  expect(open).toEqual([]);
}
