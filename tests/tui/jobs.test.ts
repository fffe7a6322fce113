import { expect, test } from "vitest";
import { bash, call } from "../support/model-server.ts";
import { lacksProgram } from "../support/needs.ts";
import { eventually, project } from "../support/project.ts";
import { KEY } from "../support/terminal.ts";
import { count, session } from "./session.ts";

const SERVER = `const server = require("http").createServer((_, response) => response.end("served " + ++hits));
let hits = 0;
server.listen(0, "127.0.0.1", () => {
  require("fs").writeFileSync("port", String(server.address().port));
  console.log("ready now");
});`;

test.skipIf(lacksProgram("bwrap"))(
  "Ctrl+B makes a job, which outlives /new, and /jobs reads and stops it",
  async () => {
    const ask = `node -e "fetch('http://127.0.0.1:$(cat port)').then((r) => r.text()).then(console.log)"`;
    const ui = await session([bash("node server.cjs"), "It runs.", bash(ask)], {
      work: project({ "server.cjs": SERVER }),
    });
    const visit = () => fetch(`http://127.0.0.1:${ui.work.read("port")}`).then((response) => response.text());
    await ui.enter("serve it");
    await ui.see(/│ ready now[\s\S]*Ctrl\+B backgrounds/);
    ui.type(KEY.ctrl("b"));
    await ui.see(/✓ \$ node server[\s\S]*─ Done[\s\S]*context · 1 job/);
    expect(ui.model.requests[1].results[0]).toMatch(/^ready now\n.*background.*job 1/);

    await ui.enter("/new");
    await ui.see("This is a new session");
    await ui.enter("/resume no-such-session");
    await ui.see(/✗ .*no-such-session/);
    await ui.turn("try it");
    expect(ui.model.requests[3].prompts).toContain("Job 1 was started earlier: node server.cjs");
    expect(ui.model.requests[3].results[0]).toContain("served 1");
    expect(await eventually(() => visit().catch(() => ""))).toBe("served 2");

    await ui.enter("/jobs");
    await ui.see("▸ 1 running node server.cjs");
    ui.type(KEY.enter);
    await ui.see(/Job 1 · running · node server.cjs\n {2}│ ready now[\s\S]*Stop job 1\?/);
    ui.type(KEY.down, KEY.enter);
    await ui.see("Stopped job 1");
    await ui.gone("1 job");
    await expect(visit()).rejects.toThrow();
    await ui.turn("and now?");
    expect(ui.lastPrompt()).toContain("Job 1 was stopped by the user");
  },
);

test.skipIf(lacksProgram("script"))(
  "! has the terminal, unless it ends in &; a job's end is told, as is quitting",
  async () => {
    const ui = await session([call("job", { action: "read", id: 1 })], { columns: 93 });
    await ui.enter(
      `!stty size; read -sp "Pass""word: " word; printf '\\e[?1049hpaged\\e[?1049l'; printf "got \${#word}"`,
    );
    await ui.see("Password:");
    ui.type("hunter2", KEY.enter);
    await ui.see(/\n24 93\nPassword: got 7\n\n✓ \$ stty[\s\S]*exit 0/);
    await ui.enter("!echo asleep$((1)); sleep 600");
    await ui.see("asleep1");
    ui.type(KEY.ctrl("c"));
    await ui.see("exit 130");
    expect(count(ui.text(), "asleep1")).toBe(1);

    await ui.enter("!(until [ -e go ]; do sleep 0.05; done; echo bye$((2))) &");
    await ui.see("context · 1 job");
    ui.work.write({ go: "" });
    await ui.see(/Job 1 .* ended with exit status 0/);
    await ui.gone("· 1 job");
    await ui.enter("/jobs 1");
    await ui.see("│ bye2");
    await ui.enter("/jobs stop 7");
    await ui.see("There is no job 7");
    await ui.turn("what happened?");
    const { prompts, results, raw } = ui.model.requests[1];
    expect(prompts[0]).toMatch(/\n\n24 93\nPassword: got 7\n\[exit status 0\]/);
    expect([results[0].split("\n")[0], raw.includes("hunter2")]).toEqual(["bye2", false]);

    await ui.enter("!sleep 600 & echo $! > pid &");
    await ui.see("context · 1 job");
    ui.type(KEY.ctrl("d"));
    await ui.see("Stopped 1 job: sleep 600");
    await ui.exited;
    expect(ui.work.sh("ps -o stat= -p $(cat pid) | grep -v Z || true")).toBe("");
  },
);
