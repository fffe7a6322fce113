import { onTestFinished } from "vitest";
import { call, startModel } from "../support/model-server.ts";
import { type Files, project, sdk } from "../support/project.ts";

export const read = (path, more = {}) => call("read_file", { path, ...more });
export const list = (args = {}) => call("list_files", args);
export const search = (pattern, more = {}) => call("search", { pattern, ...more });
export const write = (path, content) => call("write_file", { path, content });
export const edit = (path, old_text, new_text, more = {}) =>
  call("edit_file", { path, edits: [{ old_text, new_text, ...more }] });

/** An in-process agent whose scripted model makes the calls that it is handed. */
export async function workbench(files: Files = {}, options = {}) {
  const work = project(files);
  let pending;
  const model = await startModel(() => {
    const reply = pending ?? "Done.";
    pending = undefined;
    return reply;
  });
  const { createAgent } = await sdk();
  const agent = await createAgent({ cwd: work.dir, env: work.env, ...model.options, ...options });
  onTestFinished(() => agent.close());

  /** Makes the calls in one reply, and gives their results. */
  async function all(...replies) {
    pending = { calls: replies.flatMap(({ calls }) => calls) };
    const results = [];
    for await (const event of agent.send("Go on.")) {
      if (event.type !== "message" || event.message.role !== "tool") continue;
      results.push({ ...event.message, text: event.message.content[0].text });
    }
    return results;
  }
  return { ...work, model, all, one: async (reply) => (await all(reply))[0] };
}
