import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { bash, call, startModel } from "../support/model-server.ts";
import { IS_BINARY, lacksProgram } from "../support/needs.ts";
import { COMMAND, eventually, project } from "../support/project.ts";
import { KEY, openTerminal } from "../support/terminal.ts";
import { count, launch, session, stream } from "./session.ts";

const line = (n: number) => `line-${n}-start of a row that is wider than the narrowest screen, end-${n}.`;
const WIDTHS = [50, 100, 40, 72, 30, 90, 61, 45, 110, 80];

test("finished lines are written once, and resizes neither repeat nor erase any", async () => {
  const reply = stream();
  const ui = await session([reply.reply], { under: ["sh", "-c", 'echo was here before; exec "$@"', "sh"] });
  await ui.enter("go");
  await eventually(reply.started);
  for (let n = 0; n < 100; n++) reply.write(`${line(n)}\n`);
  await ui.see("end-99.");
  for (let n = 0; n < 100; n++) expect(count(ui.raw(), `line-${n}-`)).toBe(1);

  ui.type("你好");
  await ui.draftIs("› 你好");
  for (let n = 100; n < 120; n++) {
    reply.write(line(n).slice(0, 60));
    await ui.see(`line-${n}-`);
    ui.resize(WIDTHS[n % 10]);
    reply.write(`${line(n).slice(60)}\n`);
    await ui.see(`end-${n}.`);
  }
  expect([ui.caretLine(), ui.caretColumn()]).toEqual(["› 你好", 2 + 4]);
  reply.end();
  await ui.see(/─ Done[\s\S]*% context/);
  const text = ui.text();
  for (let n = 0; n < 120; n++) expect([n, count(text, `line-${n}-`), count(text, `end-${n}.`)]).toEqual([n, 1, 1]);
  expect([count(text, "was here before"), count(text, "你好"), count(text, "% context")]).toEqual([1, 1, 1]);
  expect(ui.raw()).not.toMatch(/\x1b\[[23]J|\x1bc|\x1b\[\?1049h/);
  expect(count(ui.raw(), "\x1b[?2026h")).toBe(count(ui.raw(), "\x1b[?2026l"));
});

test.skipIf(lacksProgram("tmux"))("in tmux too, each line is there once after 20 resizes", async () => {
  const work = project();
  const reply = stream();
  const model = await startModel([reply.reply]);
  const tmux = (...args: string[]) =>
    execFileSync("tmux", ["-u", "-S", join(work.root, "tmux"), ...args], {
      env: work.env,
      cwd: work.dir,
      encoding: "utf8",
    });
  const text = () => tmux("capture-pane", "-p", "-J", "-S", "-");
  tmux("new-session", "-d", "-x", "80", "-y", "24", ...COMMAND, ...model.args, "go");
  onTestFinished(() => void tmux("kill-server"));
  const tty = tmux("display-message", "-p", "#{pane_tty}").trim();
  await eventually(reply.started);
  for (let n = 0; n < 20; n++) {
    reply.write(line(n).slice(0, 60));
    await eventually(() => text().includes(`line-${n}-`));
    tmux("resize-window", "-x", String(WIDTHS[n % 10]));
    // tmux tells the program of a new size only some time after it has folded the rows.
    await eventually(() => work.sh(`stty size < ${tty}`) === `24 ${WIDTHS[n % 10]}\n`);
    reply.write(`${line(n).slice(60)}\n`);
  }
  reply.end();
  await eventually(() => /─ Done[\s\S]*% context/.test(text()));
  const all = text();
  for (let n = 0; n < 20; n++) expect([n, count(all, `line-${n}-`), count(all, `end-${n}.`)]).toEqual([n, 1, 1]);
  expect([count(all, "ZenCode"), count(all, "% context")]).toEqual([1, 1]);
});

test("in VS Code's terminal, a footer that folds leaves nothing behind", async () => {
  const ui = await session([{ text: "A whole line.\nAn unfinished one", hang: true }], {
    env: { TERM_PROGRAM: "vscode" },
  });
  await ui.enter("go");
  await ui.see("unfinished");
  ui.resize(24);
  await ui.see("auto · m… ·");
  expect(["A whole line.", "An unfinished one"].map((part) => count(ui.text(), part))).toEqual([1, 1]);
});

test("it reads at 40 columns with NO_COLOR", async () => {
  const table = "| Name | What it is for |\n|---|---|\n| total | adds up every item in the cart |";
  const ui = await session(
    [call("write_file", { path: "a.txt", content: "one\n" }), `Some **words** ${"and more ".repeat(9)}\n\n${table}`],
    {
      columns: 40,
      env: { NO_COLOR: "1" },
    },
  );
  await ui.turn("write it");
  await ui.enter("/help");
  await ui.enter("/context");
  await ui.see("Free");
  expect(ui.text()).toMatch(/1 \+ one/);
  expect(ui.screen()).toMatch(/auto · mock · \d+% context/);
  expect(
    ui
      .text()
      .split("\n")
      .slice(2)
      .filter((row) => row.length > 40),
  ).toEqual([]);
  expect(ui.raw()).not.toMatch(/\x1b\[(?:\d+;)*(?:3[0-8]|4[0-8]|9[0-7])(?:;\d+)*m/);
});

test("control sequences from the model, a file or a command never reach the terminal", async () => {
  const evil = "a\x1b]0;title\x07b\x1b[2Jc\x1b]52;c;eA==\x07d\x9b2Je\x1bPq\x1b\\f";
  const ui = await session(
    [
      {
        reasoning: evil,
        text: `${evil}\n\`\`\`\n${evil}\n\`\`\`\n[x](http://a/\x1b[2J) &#27;[2J`,
        ...call("write_file", { path: "e\x1b[2J.txt", content: evil }),
      },
      bash("cat e*.txt"),
      call(`no${evil}`),
    ],
    { args: ["--mode", "yolo"] },
  );
  await ui.turn("go");
  ui.type(KEY.ctrl("o"), KEY.ctrl("o"), KEY.paste(evil));
  await ui.until(() => ui.caretLine().startsWith("› abc"));
  const ours = /\x1b\[(?:[\d;]*m|\d*[ACG]|2K|J|\?(?:7|2004|2026)[hl])/g;
  expect(ui.raw().replace(ours, "")).not.toMatch(/[\x00-\x09\x0b\x0c\x0e-\x1f\x7f-\x9f]/);
  expect(ui.text()).toContain("│ abcd");
});

test("the terminal is restored on Ctrl+Z, quit, a signal and a crash", async () => {
  const work = project({ "crash.cjs": 'process.on("SIGUSR2", () => { throw new Error("boom"); });' });
  const model = await startModel(["Hello there."]);
  const shell = openTerminal(["bash", "--norc"], { cwd: work.dir, env: { ...work.env, PS1: "shell$ " }, columns: 200 });
  onTestFinished(async () => void (await shell.kill()));
  let checks = 0;
  async function restored(status: string) {
    await shell.see(new RegExp(`after-${++checks} ${status} same`));
    const ours = shell.raw().slice(0, shell.raw().lastIndexOf(`after-${checks} `));
    expect(ours.lastIndexOf("\x1b[?2004l")).toBeGreaterThan(ours.lastIndexOf("\x1b[?2004h"));
    expect(shell.screen()).not.toContain("% context");
  }
  work.write({
    run: `echo $$ > pid; exec ${[...COMMAND, ...model.args].join(" ")}`,
    // A script of its own, because an interactive shell would repair the terminal before anything could look.
    watch: 'modes=$(stty -g); sh run; s=$?; [ "$modes" = "$(stty -g)" ] && echo after-$1 $s same',
  });
  async function start(before = "") {
    await shell.until(() => shell.caretLine() === "shell$");
    shell.type(`${before} sh watch ${checks + 1}\r`);
    await shell.until(() => shell.screen().includes("% context"));
    return Number(readFileSync(work.path("pid"), "utf8"));
  }

  await start();
  await shell.enter("hi");
  await shell.see("─ Done");
  shell.type("half a thought", KEY.ctrl("z"));
  await shell.see("Stopped");
  expect(shell.raw()).toMatch(/\x1b\[\?2004l[^›]*Stopped/);
  await shell.until(() => shell.caretLine() === "shell$");
  shell.type("fg\r");
  await shell.until(() => shell.caretLine() === "› half a thought");
  shell.type(KEY.ctrl("u"), KEY.ctrl("d"));
  await restored("0");
  expect(shell.text()).toMatch(/Hello there\.[\s\S]*To go on: zencode --resume \S+/);

  process.kill(await start(), "SIGTERM");
  await restored("143");
  if (IS_BINARY) return; // the binary takes no preloaded script
  process.kill(await start("NODE_OPTIONS='-r ./crash.cjs'"), "SIGUSR2");
  await restored("1");
});

test("a dumb terminal gets line mode", async () => {
  const model = await startModel(["Hello there."]);
  const ui = launch(project(), { args: [...model.args, "hi"], env: { TERM: "dumb" } });
  await ui.see(/Hello there\.[\s\S]*›/);
  expect(ui.raw()).not.toContain("\x1b");
});
