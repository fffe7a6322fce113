import { PassThrough, Readable, Writable } from "node:stream";
import * as acp from "@agentclientprotocol/sdk";

export const choose = (optionId) => ({ outcome: { outcome: "selected", optionId } });
export const words = (text) => [{ type: "text", text }];

/** The protocol's own client, connected to the real command. */
export async function editor(work, args, { answer = () => choose("once"), env = {}, capabilities = {} } = {}) {
  const run = work.start(["acp", ...args], { stdin: "open", env, cwd: work.home });
  const [seen, questions] = [[], []];
  const { agent } = acp
    .client({ name: "test" })
    .onNotification("session/update", ({ params }) => void seen.push({ ...params.update, sessionId: params.sessionId }))
    .onRequest("session/request_permission", ({ params, signal }) => {
      questions.push({ ...params, signal });
      return answer(params, signal);
    })
    .onRequest("elicitation/create", ({ params }) => answer(params))
    .connect(
      acp.ndJsonStream(Writable.toWeb(run.child.stdin), Readable.toWeb(run.child.stdout.pipe(new PassThrough()))),
    );
  const request = (method, params) => agent.request(method, params);
  const hello = await request("initialize", {
    protocolVersion: acp.PROTOCOL_VERSION,
    clientCapabilities: capabilities,
  });
  const updates = (kind, sessionId?) =>
    seen.filter((update) => update.sessionUpdate === kind && (!sessionId || update.sessionId === sessionId));

  return {
    ...run,
    hello,
    seen,
    questions,
    request,
    updates,
    open: (more = {}) => request("session/new", { cwd: work.dir, mcpServers: [], ...more }),
    prompt: (sessionId, prompt) =>
      request("session/prompt", { sessionId, prompt: typeof prompt === "string" ? words(prompt) : prompt }),
    cancel: (sessionId) => agent.notify("session/cancel", { sessionId }),
    text: (kind = "agent_message_chunk", sessionId?) =>
      updates(kind, sessionId)
        .map(({ content }) => content.text)
        .join(""),
    /** Each call as the editor would now show it. */
    calls: () =>
      updates("tool_call").map(({ toolCallId }) =>
        Object.assign({}, ...seen.filter((update) => update.toolCallId === toolCallId)),
      ),
    quit() {
      run.child.stdin.end();
      return run.done;
    },
  };
}
