import { spawnSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { parse, stringify } from "yaml";
import { lacksProgram } from "../support/needs.ts";
import { project, REPO } from "../support/project.ts";

const read = (path) => readFileSync(join(REPO, path), "utf8");
const inFolder = (folder, ending) =>
  readdirSync(join(REPO, folder)).flatMap((name) => (ending.test(name) ? join(folder, name) : []));
const ACTION = read("action.yml");

const documented = [...inFolder(".", /\.md$/), ...inFolder("docs", /\.md$/)]
  .flatMap((page) => [...read(page).matchAll(/^```ya?ml\n(.*?)^```/gms)].map(([, text]) => text))
  .filter((text) => /^jobs:/m.test(text));

/** actionlint does not look into an action's steps, so they are given to it as a job's. */
function asWorkflow(actionText) {
  const { inputs, outputs, runs } = parse(actionText);
  const mapped = (table, change) => Object.fromEntries(Object.entries(table).map(([name, it]) => [name, change(it)]));
  return stringify({
    on: { workflow_call: { inputs: mapped(inputs, (input) => ({ ...input, type: "string" })) } },
    jobs: { steps: { "runs-on": "ubuntu-latest", outputs: mapped(outputs, ({ value }) => value), steps: runs.steps } },
  });
}

/** With the action as a local one, so that each use of its inputs and outputs is checked too. */
function lint(workflows, action = ACTION) {
  const files = workflows.map((text, at) => [`.github/workflows/${at}.yml`, text.replace(/OWNER\/zencode@\S+/g, "./")]);
  const work = project({ "action.yml": action, ...Object.fromEntries(files) });
  work.sh("git init -q");
  const { status, stdout, stderr } = spawnSync("actionlint", ["-no-color", "-oneline"], {
    cwd: work.dir,
    env: { ...work.env, PATH: process.env.PATH },
    encoding: "utf8",
  });
  return { status, output: stdout + stderr };
}

test("no script in the action holds an expression", () => {
  for (const { run } of parse(ACTION).runs.steps) expect(run).not.toContain("${{");
});

describe.skipIf(lacksProgram("actionlint"))("actionlint", () => {
  test("passes the action, its steps, the documented workflows and our own", () => {
    expect(documented.length).toBeGreaterThan(0);
    const own = inFolder(".github/workflows", /\.ya?ml$/).map(read);
    expect(lint([asWorkflow(ACTION), ...documented, ...own])).toEqual({ status: 0, output: "" });
  });

  test("fails each of them when it is wrong", () => {
    const example = documented.find((text) => text.includes("OWNER/zencode@"));
    const { status, output } = lint(
      [
        asWorkflow(ACTION.replace("runner.os", "runner.system")),
        example.replace("verify:", "verfiy:").replace("outputs.changed", "outputs.altered"),
      ],
      ACTION.replace("color: green", "color: plaid"),
    );
    expect(status).toBe(1);
    for (const word of ["system", "verfiy", "altered", "plaid"]) expect(output).toContain(`"${word}"`);
  });
});
