import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import fc from "fast-check";
import { expect, onTestFinished, test, vi } from "vitest";
import { fileChoices } from "../../src/frontends/tui/editor/completion.ts";
import { Draft } from "../../src/frontends/tui/editor/draft.ts";
import { viewDraft } from "../../src/frontends/tui/editor/draft-view.ts";
import { type Input, Keyboard } from "../../src/frontends/tui/screen/keyboard.ts";
import { widthOf } from "../../src/frontends/tui/screen/layout.ts";
import { Activity } from "../../src/frontends/tui/status.ts";
import { MarkdownStream } from "../../src/frontends/tui/transcript/markdown.ts";
import { viewDiff } from "../../src/frontends/tui/transcript/output.ts";
import { Transcript } from "../../src/frontends/tui/transcript/transcript.ts";
import { patchOf } from "../../src/host/diff.ts";
import { NO_USAGE, resultOf, textPart } from "../../src/kernel/message.ts";
import { escapeControls } from "../../src/util/escape.ts";

const seeded = { seed: 5, numRuns: 100 };
const joined = (...pieces: string[]) =>
  fc.array(fc.constantFrom(...pieces), { maxLength: 80, size: "max" }).map((all) => all.join(""));
const cut = (text: string, size: number) => text.match(new RegExp(`.{1,${size}}`, "gsu")) ?? [];

function stopClock() {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
}

function markdown(chunks: string[], width = 40) {
  const stream = new MarkdownStream();
  return escapeControls([...chunks.flatMap((chunk) => stream.push(chunk, width)), ...stream.end(width)].join("\n"));
}

test("Markdown looks the same however it was cut into deltas", () => {
  const text = joined(
    "word ",
    "longer-word ",
    "**two bold** ",
    "`a b` ",
    "*an aside* ",
    "[a link](u) ",
    "汉字 ",
    "\n",
    "\n- ",
    "\n> ",
  );
  fc.assert(
    fc.property(text, fc.integer({ min: 1, max: 12 }), (source, size) => {
      const words = (rows: string) => rows.replace(/[\s│]/g, "");
      expect(words(markdown(cut(source, size)))).toBe(words(markdown([`${source}\n`])));
    }),
    seeded,
  );
});

test("a long paragraph is written as it streams, and absurd nesting is shown as text", () => {
  const stream = new MarkdownStream();
  expect(cut("some words ".repeat(50), 7).flatMap((chunk) => stream.push(chunk, 40)).length).toBeGreaterThan(12);
  expect(stream.tail(40)).toHaveLength(1);
  for (const opener of [">", "- ", "[", "**a ", "1. "])
    expect(markdown([`${opener.repeat(1500)}end\n`]).replace(/\s/g, "")).toContain("end");
});

test("a marked paste is one input wherever it is cut", () => {
  fc.assert(
    fc.property(joined("a", "\n", "\x1b", "[201", "好"), fc.integer({ min: 1, max: 9 }), (text, size) => {
      const inputs: unknown[] = [];
      const keyboard = new Keyboard((input) => inputs.push(input), expect.unreachable);
      for (const chunk of cut(`\x1b[200~${text}\x1b[201~\x1b[A`, size)) keyboard.feed(chunk);
      expect(inputs).toEqual([
        { type: "paste", text },
        { type: "key", name: "up" },
      ]);
    }),
    seeded,
  );
});

test("without marks, lines that come in a burst are one paste, and Enter before a pause is a key", () => {
  stopClock();
  function inputsFrom(chunks: string[], pauseMs: number) {
    const inputs: Input[] = [];
    const keyboard = new Keyboard((input) => inputs.push(input), expect.unreachable);
    for (const chunk of chunks) {
      keyboard.feed(chunk);
      vi.advanceTimersByTime(pauseMs);
    }
    vi.runAllTimers();
    return inputs.map((input) => (input.type === "key" ? `<${input.name}>` : input.text)).join("");
  }
  for (const size of [1, 2, 3, 5]) expect(inputsFrom(cut("a\rb\rc", size), 3)).toBe("a\nb\nc");
  expect(inputsFrom(["a\r", "b\r", "c"], 100)).toBe("a\nb\nc");
  expect(inputsFrom([..."a\rb\r"], 200)).toBe("a<enter>b<enter>");
});

test("a paste over the limit is refused whole, and keys work after it", () => {
  const seen: unknown[] = [];
  const note = (what: unknown) => seen.push(what);
  const keyboard = new Keyboard(note, note);
  for (const chunk of ["\x1b[200~", ...Array(17).fill("x".repeat(2 ** 20)), "\r\x1b[201~\x1b[A"]) keyboard.feed(chunk);
  expect(seen).toEqual([expect.stringContaining("limited to 16 MB"), { type: "key", name: "up" }]);
});

test("a draft's rows hold all of it, fit the screen, and end at the caret", () => {
  fc.assert(
    fc.property(
      joined("a", " ", "word", "好", "👩‍👩‍👧", "e\u0301", "\n"),
      fc.integer({ min: 8, max: 40 }),
      (text, width) => {
        const { rows, caret } = viewDraft(text, text.length, "> ", width, 1000);
        expect(rows.map((row) => row.slice(2)).join("")).toBe(text.replaceAll("\n", ""));
        expect(Math.max(...rows.map(widthOf))).toBeLessThan(width);
        expect(caret).toEqual({ row: rows.length - 1, column: widthOf(rows.at(-1) ?? "") });
      },
    ),
    seeded,
  );
});

test("a long paste keeps its tabs, and keys step over and cut its label whole", () => {
  const draft = new Draft();
  const press = (...names: string[]) => names.map((name) => draft.handle({ type: "key", name }));
  const text = "all:\n\tmake\n".repeat(20);
  draft.insert("see ");
  draft.handle({ type: "paste", text });
  press("left", "right", "ctrl+w");
  expect(draft.value).toBe("see ");
  press("home", "ctrl+y");
  expect(draft.value).toBe(`${text}see `);
  press("home", "delete");
  expect(draft.value).toBe("see ");
});

test("a diff that was cut short says so, since it may be what a question shows", () => {
  const { rows } = viewDiff(patchOf("f", undefined, `${"x".repeat(999)}\n`.repeat(300)).patch, String);
  expect(rows.at(-1)).toContain("too long to show");
});

test("file names outrank folders and scattered letters, among 100,000 paths", () => {
  const noise = Array.from({ length: 100_000 }, (_, n) => `pkg${n % 300}/file${n}.js`);
  const wanted = ["deep/down/Cart.ts", "src/my-cart.ts", "cart/index.ts", "c/a/r/t.js"];
  expect(fileChoices("@cart", [...noise, ...wanted.toReversed()]).map(({ label }) => label)).toEqual(wanted);
});

test("source outranks its tests and its docs, unless only they match", () => {
  const wanted = ["src/inspect.ts", "inspect.test.ts", "src/inspect/page.ts", "inspect.md", "src/in/spec/t.ts"];
  const paths = [...wanted.toReversed(), "README.md", "src/read/me.ts"];
  expect(fileChoices("@inspect", paths).map(({ label }) => label)).toEqual(wanted);
  expect(fileChoices("@readme", paths)[0].label).toBe("README.md");
});

test("the transcript's heap levels off over 2,000 outputs of 50 KB", () => {
  setFlagsFromString("--expose-gc");
  const collect = runInNewContext("gc");
  const transcript = new Transcript({ width: 80, height: 24, print() {} } as never);
  const heaps: number[] = [];
  for (let turn = 1; turn <= 2000; turn++) {
    const text = Buffer.alloc(50_000, `output of turn ${turn} ${"x".repeat(200)}\n`).toString();
    const call = { type: "call", id: `c${turn}`, name: "bash", input: "" } as const;
    transcript.show({ type: "call_start", callId: call.id, name: "bash", title: "cat" });
    transcript.show({ type: "call_output", callId: call.id, text });
    transcript.result({ ...resultOf(call, "ok", text), display: { type: "command", command: "cat", exitCode: 0 } });
    if (turn !== 100 && turn !== 2000) continue;
    collect();
    heaps.push(process.memoryUsage().heapUsed);
  }
  expect(heaps[1] - heaps[0]).toBeLessThan(2e6);
});

test("checks, weakened tests, to-dos, downloads and a subagent's progress are shown", () => {
  const printed: string[] = [];
  const transcript = new Transcript({ width: 90, height: 24, print: (rows) => printed.push(...rows) } as never);
  const show = (event) => transcript.show({ turn: 1, at: "", ...event });
  const result = (name: string, more) => ({
    ...resultOf({ type: "call", id: "c", name, input: "" }, "ok", "Found it."),
    ...more,
  });
  show({ type: "call_start", callId: "c", name: "task", title: "task explore" });
  show({ type: "call_start", callId: "d", name: "read_file", title: "read a.ts", agent: "c" });
  show({ type: "reasoning_delta", text: "private words", agent: "c" });
  show({ type: "message", message: result("read_file", { title: "read a.ts" }), agent: "c" });
  expect(escapeControls(transcript.liveRows(90).join("\n"))).toMatch(
    /^\n● Task explore · .*\n {2}└ 1 step · Read a\.ts$/,
  );
  show({ type: "notice", level: "warning", text: "It slipped.", agent: "c" });
  show({ type: "message", message: result("task", { title: "task explore" }) });
  const items = [
    { text: "Read", status: "done" },
    { text: "Fix", status: "active" },
    { text: "Test", status: "pending" },
  ];
  show({ type: "message", message: result("todo", { display: { type: "todo", items } }) });
  const notes = textPart("[Job 1 is running]");
  show({ type: "message", message: result("bash", { content: [notes], display: { type: "command" } }) });
  show({ type: "message", message: result("web_fetch", { status: "denied", content: [textPart("Denied. No.")] }) });
  show({
    type: "check",
    command: "npm test",
    round: 2,
    passed: false,
    failedBefore: true,
    output: "1 failing",
    ms: 1200,
  });
  const verification = { command: "npm test", passed: false, rounds: 2, weakenedTests: ["a.test.ts"] };
  show({
    type: "turn_end",
    ms: 5000,
    result: { status: "unverified", changedFiles: [], usage: NO_USAGE, verification },
  });
  expect(escapeControls(printed.join("\n")).split("\n").filter(Boolean)).toEqual([
    "! It slipped.",
    "✓ Task explore · Found it.",
    "✓ Todo",
    "  ✓ Read",
    "  ● Fix",
    "  ○ Test",
    "✓ Command · 0.0s",
    "  │ [Job 1 is running]",
    "– web_fetch · denied",
    "  Denied. No.",
    "✗ Check failed: npm test",
    "  │ 1 failing",
    "  It was already failing before this turn.",
    "! Test changes to review: a.test.ts",
    "─ Not verified · check failed · 5.0s",
  ]);

  stopClock();
  const activity = new Activity("Working");
  activity.note({ type: "activity", text: "Downloading", done: 25e6, total: 100e6 });
  vi.advanceTimersByTime(3000);
  expect(escapeControls(activity.rows(80).join("\n"))).toMatch(/\[##-{8}\] 25 MB of 100 MB · Downloading · 3s/);
  activity.note({ type: "activity", text: `Running the check: ${"long ".repeat(20)}` });
  expect(escapeControls(activity.rows(40).join("\n"))).toMatch(/^\n. Running the check: .*… · 3s · Esc stops$/);
  expect(widthOf(activity.rows(40)[1])).toBe(40);

  activity.note({ type: "retry", attempt: 2, delayMs: 3000, reason: "Slow down." });
  const countdown = [0, 1000, 2000].map((ms) => {
    vi.advanceTimersByTime(ms);
    return /Retry 2 in \d+s/.exec(activity.rows(80).join("\n"))?.[0];
  });
  expect(countdown).toEqual(["Retry 2 in 3s", "Retry 2 in 2s", undefined]);
});
