// A program written against the SDK of 0.1.0. It is type-checked and run against today's, so it must never change.
import type { AgentEvent, AgentOptions, Approval, ApprovalRequest, Entry, TurnDiff, UndoReport } from "zencode";

export const SCRIPT = [
  { calls: [{ name: "ticket", args: { title: "Mend it" } }] },
  { calls: [{ name: "write_file", args: { path: "a.txt", content: "a\n" } }] },
  "Written.",
  "Still here.",
];

export async function program(sdk: typeof import("zencode"), given: AgentOptions): Promise<object> {
  const ticket = sdk.defineTool<{ title: string }>({
    name: "ticket",
    description: "Adds a ticket.",
    parameters: { type: "object", properties: { title: { type: "string" } }, required: ["title"] },
    run: ({ title }, { signal }) => ({ title, aborted: signal.aborted }),
  });
  const questions: ApprovalRequest[] = [];
  function approve(request: ApprovalRequest): Approval {
    questions.push(request);
    return { decision: "once" };
  }
  const events: AgentEvent[] = [];
  const agent = await sdk.createAgent({
    ...given,
    tools: [ticket],
    builtinTools: ["write_file"],
    instructions: "Be brief.",
    mode: "ask",
    permissions: { deny: ["write(locked)"] },
    maxSteps: 5,
    approve,
    onEvent: (event) => events.push(event),
  });
  const turn = agent.send("Add a ticket, and write a.txt.");
  let text = "";
  for await (const event of turn) if (event.type === "text_delta") text += event.text;
  const result = await turn.result;
  const steered = await agent.steer("Too late.");
  const diff: TurnDiff = await agent.diff({ turn: 1 });
  const undone: UndoReport = await agent.undo({ paths: ["a.txt"] });
  const redone = await agent.redo({ dryRun: true });
  await agent.configure({ mode: "plan" });
  const entries: Entry[] = [...agent.entries()];
  await agent.close();

  const resumed = await sdk.createAgent({ ...given, session: { resume: agent.sessionId } });
  const next = await resumed.send("Go on.", { signal: new AbortController().signal }).result;
  await resumed.close();
  const sessions = await sdk.listSessions({ cwd: given.cwd, env: given.env });
  const refused = await sdk.createAgent({ ...given, maxSteps: 0 }).catch(({ code }) => ({ code }));
  const returned = { type: "returned", text, result, steered, diff, undone, redone, next, sessions, refused };
  return [returned, ...questions, ...entries, ...events];
}
