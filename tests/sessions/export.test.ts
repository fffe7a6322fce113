import { appendFileSync } from "node:fs";
import { expect, test } from "vitest";
import { bash, call, together } from "../support/model-server.ts";
import { project } from "../support/project.ts";
import { logOf } from "./support.ts";

const KEY = `sk-${"made-up".repeat(5)}`;

test("a session is exported whole, with its secrets masked and its text kept as text", async () => {
  const p = project({ "a.txt": "one\n", ".env": "PAYMENTS_API_KEY=made-up-payments-secret\n" });
  const { result } = await p.turn(
    [
      { ...together(call("read_file", { path: "a.txt" }), call("search", "[1")), reasoning: "Look first." },
      call("edit_file", { path: "a.txt", old: "one", new: "two" }),
      bash("printf '``'; printf '`\\n'; seq 20; exit 7"),
      call("task", { prompt: "Look." }),
      "Nothing there.",
      "Done\x1b]0;title\x07\x9b.\r## User\n```\nleft open",
    ],
    ["--mode", "yolo", "--verify", "true"],
    { prompt: `Change it, with ${KEY} and made-up-payments-secret.` },
  );
  await p.run(["undo", "--yes"]);

  const atif = await p.run(["export", result.sessionId.slice(0, 4), "--format", "ATIF"]);
  const { steps, final_metrics, subagent_trajectories } = JSON.parse(atif.stdout);
  const replies = steps.filter(({ source }) => source === "agent");
  expect(steps.map(({ step_id }) => step_id)).toEqual(steps.map((_, index) => index + 1));
  expect(replies[0]).toMatchObject({
    model_name: "openai-compatible/mock",
    reasoning_content: "Look first.",
    tool_calls: [{ arguments: { path: "a.txt" } }, { arguments: {}, extra: { input: "[1" } }],
    observation: { results: [{ content: expect.stringContaining("one") }, { extra: { status: "error" } }] },
  });
  expect(replies.at(-1).message).toContain("\x9b");
  expect(subagent_trajectories).toHaveLength(1);
  expect(final_metrics).toMatchObject({ total_prompt_tokens: result.usage.input, total_completion_tokens: 60 });

  const { stdout: page } = await p.run(["export"]);
  for (const text of [atif.stdout, page]) expect(text).not.toMatch(/made-up|[\x1b\x9b\r]/);
  expect(page).toContain(
    "## User\n\n> Change it, with [key hidden] and [key hidden].\n\n<details><summary>Sent with it",
  );
  expect(page.match(/^## User/gm)).toHaveLength(1);
  expect(page).toMatch(/```diff\n.*^-one\n\+two\n```/ms);
  expect(page).toMatch(/<summary>22 lines<\/summary>\n\n````\n```\n1\n.*exit status 7\]\n````/s);
  expect(page).toContain("> > Nothing there.");
  expect(page).toMatch(
    /> left open\n\n```\nThe check passed: true\n.*1 file changed.*\nUndo of turn 1: 1 path\.\n```\n/s,
  );

  appendFileSync(logOf(p, result.sessionId), "not JSON\n");
  expect(await p.run(["export"])).toMatchObject({ code: 0, stdout: page, stderr: expect.stringContaining("damaged") });
});

test.each([
  [["export"], "There is no session"],
  [["export", "--format", "pdf"], "must be one of markdown, atif"],
  [["sessions", "--prune", "soon"], "a whole number of days"],
  [["sessions", "--yes"], "only with --prune"],
  [["--keep-alive"], "only with -p"],
  [["eval", "task", "--harbor", "task"], "not an empty folder"],
])("%j is refused", async (args, cause) => {
  const p = project({ "task/prompt.md": "Do it.", "task/check/run.sh": "true" });
  expect(await p.run(args)).toMatchObject({ code: 2, stdout: "", stderr: expect.stringContaining(cause) });
});
