import { readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { formatElapsed, formatTokens } from "../../src/util/figures.ts";
import { agentWith, isSummaryRequest, linesOf, logOf, placeOf, refusal } from "../sessions/support.ts";
import { bash, call, startModel, together } from "../support/model-server.ts";
import { lacksProgram } from "../support/needs.ts";
import { project } from "../support/project.ts";
import { inspect, useChromium } from "./support.ts";

const MARKUP = `</script><!--<script><img src=//x.invalid/a onerror=alert(1)><a href="//x.invalid">$& &lt;</a>`;
const FILE = `<img src=x onerror=alert(2)>"&.txt`;
const PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==";

/** Opens every fold in the pane, and those inside them. */
async function unfold(pane) {
  await pane.evaluate(async (element) => {
    while (element.querySelector("details:not([open])")) {
      const closed = [...element.querySelectorAll("details:not([open])")];
      const toggled = closed.map((fold) => new Promise((resolve) => fold.addEventListener("toggle", resolve)));
      for (const fold of closed) fold.open = true;
      await Promise.all(toggled);
    }
  });
}

/** Whether a finger on its middle would touch it. */
const isOnScreen = (locator) =>
  locator.evaluate((element) => {
    const { x, y, width, height } = element.getClientRects()[0];
    return element.contains(document.elementFromPoint(x + width / 2, y + height / 2));
  });

describe.skipIf(lacksProgram("chromium"))("the page", () => {
  const open = useChromium();

  test("markup anywhere in a session stays text", async () => {
    const work = project({ "AGENTS.md": MARKUP, "in.txt": `${MARKUP}\u202e`, "a.png": Buffer.from(PIXEL, "base64") });
    const script = [
      { text: MARKUP, reasoning: MARKUP, ...call("write_file", { path: FILE, content: MARKUP }) },
      together(bash("cat in.txt; cp in.txt '<b>.txt'"), call("<i>", MARKUP), call("read_file", { path: "a.png" })),
      call("task", { prompt: MARKUP }),
      MARKUP,
      MARKUP,
    ];
    const model = await startModel(script, { strict: false });
    const { args, env } = model.as("anthropic");
    expect((await work.run(["-p", MARKUP, "--mode", "yolo", ...args], { env })).code).toBe(0);
    expect((await work.run(["undo", "--yes"])).code).toBe(0);
    const { path, timeline, html } = await inspect(work);
    // Signatures are in the log, and not in the page.
    expect(readFileSync(logOf(work, timeline.id), "utf8")).toContain('"state":');
    expect(html).not.toContain('"state":');
    const { page, pane, press } = await open(path);

    expect(await page.locator("h1").textContent()).toBe(MARKUP);
    await press("Escape", "Home");
    const seen = {};
    for (const _ of timeline.rows) {
      await unfold(pane);
      seen[await pane.locator("h2").textContent()] = await pane.textContent();
      expect(
        await page.locator("a, body script:not(body > *), [onerror], img:not([src^='data:image/png'])").count(),
      ).toBe(0);
      if (await pane.locator("img").count())
        seen.width = await pane
          .locator("img")
          .first()
          .evaluate((i) => i.decode().then(() => i.naturalWidth));
      await press("ArrowDown");
    }
    for (const name of ["Turn 1", "Prompt", "Setup", "Step 1", "write_file", "bash", "<i>", "task", "Undo"]) {
      expect(seen[name], name).toContain(MARKUP);
    }
    expect(seen.write_file).toContain(FILE);
    expect(seen.bash).toContain("<b>.txt");
    expect(seen.bash).toContain(`+${MARKUP}\\u202e`);
    expect(seen.Undo).toContain(`-${MARKUP}`);
    expect(seen.width).toBe(1);
    const policy = await page.locator("meta[http-equiv]").getAttribute("content");
    expect(policy).toMatch(/^default-src 'none'; script-src 'sha256-[^']+'; style-src 'sha256-[^']+'; img-src data:;/);
  });

  test("each step shows the request that the server received, also after compactions", async () => {
    const files = Object.fromEntries([0, 1, 2, 3, 4].map((n) => [`${n}.txt`, `text of file ${n}\n`.repeat(350)]));
    const work = project(files);
    let step = 0;
    const { model, code } = await work.turn(
      (request) => {
        if (isSummaryRequest(request)) return "The notes.";
        if (step === 5) return "All read.";
        return { text: `Thought ${step}. `.repeat(500), ...call("read_file", { path: `${step++}.txt` }) };
      },
      ["--context-window", "9000"],
    );
    expect(code).toBe(0);
    const { path, timeline } = await inspect(work);
    expect(timeline.rows.filter((row) => row.kind === "compaction").map(({ method }) => method)).toContain("summary");
    const { page, pane, press, picked } = await open(path);
    const requests = model.requests.filter((request) => !isSummaryRequest(request));
    expect(requests).toHaveLength(6);
    for (const { system, history, body } of requests) {
      await pane.getByRole("button", { name: "Expand all" }).click();
      const clipped = (all) => all.filter((pre) => getComputedStyle(pre).maxHeight !== "none");
      expect(await pane.locator(".folds details:not([open])").count()).toBe(0);
      expect(await pane.locator(".folds pre").evaluateAll(clipped)).toEqual([]);
      const shown = await pane.getByRole("region", { name: "Whole request" }).locator("pre").allTextContents();
      const tools = body.tools.map(
        ({ function: tool }) => `${tool.description}\n\n${JSON.stringify(tool.parameters, null, 2)}`,
      );
      const messages = history
        .slice(1)
        .flatMap(({ content, tool_calls = [] }) => [content, ...tool_calls.map((one) => one.function.arguments)]);
      expect(shown.slice(0, 1 + tools.length), await picked()).toEqual([system, ...tools]);
      // The protocol joins user messages that follow each other.
      expect(shown.slice(1 + tools.length).join("\n\n"), await picked()).toBe(messages.filter(Boolean).join("\n\n"));
      await press("j");
    }
    expect(await pane.getByRole("region", { name: "Answer" }).textContent()).toContain("All read.");
    await page
      .getByRole("button", { name: /^Compaction: / })
      .first()
      .click();
    expect(await picked()).toBe("Compaction");
  });

  test("keyboard, chart, search, themes and a narrow window", async () => {
    const work = project({ "a.txt": `${"hay\n".repeat(80)}a NEEDLE (here)\n`, "b.txt": "hay\n" });
    const read = (path) => call("read_file", { path });
    await work.turn([read("b.txt"), read("a.txt"), { text: "I found the needle (here).", usage: { input: 9000 } }]);
    const { page, pane, press, picked, row } = await open((await inspect(work)).path, { colorScheme: "dark" });
    const focused = () =>
      page.evaluate(() => {
        const { activeElement: at } = document;
        const ringed = at.role === "tree" ? document.getElementById(at.getAttribute("aria-activedescendant")) : at;
        return [at.ariaLabel ?? at.textContent, getComputedStyle(ringed).outlineStyle];
      });
    const stops = ["Search the session", "Previous match", "Next match", "Light theme", "Step", "Zoom to steps"];
    for (const name of [...stops, "Turns, steps and calls", "Details"]) {
      await press("Tab");
      expect(await focused()).toEqual([name, "solid"]);
    }

    await press("Escape", "ArrowDown");
    expect(await picked()).toBe("read_file");
    await press("ArrowLeft", "ArrowLeft");
    expect(await row("Step 1").getAttribute("aria-expanded")).toBe("false");
    expect(await row("read b.txt").count()).toBe(0);
    await press("Home", "ArrowLeft");
    expect(await page.getByRole("treeitem").count()).toBe(1);

    const slider = page.getByRole("slider");
    await slider.press("End");
    expect([await picked(), await slider.inputValue()]).toEqual(["Step 3", "3"]);
    const sizes = await page.locator(".chart .legend b").allTextContents();
    expect(sizes.map((size) => Number.parseFloat(size) > 0)).toEqual([true, true, true, true, true]);
    expect(await slider.getAttribute("aria-valuetext")).toMatch(/^Step 3 of 3: 9k of/);
    expect(await pane.getByRole("region", { name: "New in this request" }).textContent()).toMatch(
      /2 messages.*NEEDLE/s,
    );
    await slider.click({ position: { x: 5, y: 30 } });
    expect(await picked()).toBe("Step 1");

    await press("/");
    await page.keyboard.type("needle (");
    const status = page.getByRole("status");
    await expect.poll(() => status.textContent(), { timeout: 60_000 }).toBe("1 of 2");
    expect([await picked(), await pane.locator("mark").textContent()]).toEqual(["read_file", "NEEDLE ("]);
    const [mark, frame] = [await pane.locator("mark").boundingBox(), await pane.boundingBox()];
    expect(mark.y).toBeLessThan(frame.y + frame.height);
    expect(await pane.locator("pre:has(mark)").evaluate((pre) => pre.scrollHeight - pre.clientHeight)).toBe(0);
    await press("Enter");
    expect([await picked(), await status.textContent()]).toEqual(["Step 3", "2 of 2"]);
    await press("Escape", "n");
    expect(await status.textContent()).toBe("1 of 2");
    await press("N", "/", "z", "z", "Enter");
    expect([await picked(), await status.textContent()]).toEqual(["Step 3", "None found"]);
    await page.getByRole("searchbox").fill("step 2");
    expect(await picked()).toBe("Step 2");

    const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
    expect(await background()).toBe("rgb(16, 18, 22)");
    await page.getByRole("button", { name: "Light theme" }).press("Enter");
    expect(await background()).toBe("rgb(244, 244, 241)");
    await expect.poll(() => page.url(), { timeout: 60_000 }).toContain("theme=light");
    await page.reload();
    expect([await background(), await picked()]).toEqual(["rgb(244, 244, 241)", "Step 2"]);
    await page.setViewportSize({ width: 360, height: 700 });
    expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(360);
  });

  test("a run with denials that failed and was then compacted, wide and on a phone", async () => {
    const work = project({ "AGENTS.md": "Stop if denied.", "long.txt": `${"hay\n".repeat(900)}needle\n` });
    const script = [
      { text: "First\n\nlook. ".repeat(900), ...call("read_file", { path: "long.txt" }), usage: { input: 5000 } },
      { ...together(bash("git push"), bash("echo later")), usage: { input: 6000, cached: 5000 } },
      call("write_file", { path: "a.txt", content: "" }),
      call("task", { prompt: "Look." }),
      "Report.",
      "Done.",
      refusal("No such luck."),
    ];
    const { agent, of } = await agentWith(
      (request) => (isSummaryRequest(request) ? "Notes." : script.shift()),
      { builtinTools: undefined, mode: "ask", permissions: { deny: ["bash(git push*)"] } },
      work,
    );
    await agent.send("Work.").result;
    await agent.configure({ model: "openai-compatible/other" });
    await agent.send("Fails.").result;
    await agent.compact();
    const { path, timeline } = await inspect(work);
    expect(timeline.rows.filter(({ kind, thread }) => kind === "setup" && !thread)).toHaveLength(2);

    const { page, pane, press, picked, row } = await open(path, { viewport: { width: 1440, height: 1400 } });
    expect(await page.getByRole("button", { name: /^Turn 2 failed: No such luck/ }).count()).toBe(1);
    expect(await picked()).toBe("Turn 2");

    for (const [text, why] of [
      ["git push", /^Denied.*deny rule bash\(git push\*\)/],
      ["bashecho later", /^Not run, because an earlier call was denied/],
      ["a.txt", /^Denied.*nobody to ask/],
    ]) {
      await row(text).click();
      expect(await pane.locator(".callout").textContent()).toMatch(why);
      expect([await row(text).locator(".took").textContent(), await row(text).locator("path").count()]).toEqual([
        "",
        0,
      ]);
    }

    const figure = (name) => pane.locator(".tile", { hasText: name }).locator(".figure").textContent();
    for (const text of [/^Turn 2/, /^Step 1First/, /^Step 2/, /^task/, /^Turn 1/]) {
      await row(text).click();
      expect(await figure("Time"), `${text}`).toBe(await row(text).locator(".took").textContent());
    }
    const ended = of("turn_end").at(-1);
    expect(
      await row(/^Turn 2/)
        .locator(".took")
        .textContent(),
    ).toBe(formatElapsed(ended.ms));
    await row(/^Step 1First/).click();
    expect(await figure("Cached")).toBe("0%");

    await page.getByRole("button", { name: /^Compaction: / }).click();
    expect(await picked()).toBe("Compaction");

    async function hitsOf(query) {
      await page.getByRole("searchbox").fill(query);
      const names = [];
      const count = Number(/^1 of (\d+)$/.exec(await page.getByRole("status").textContent())?.[1] ?? 0);
      while (names.length < count) {
        names.push(await picked());
        await press("Enter");
      }
      return names;
    }
    // The summary lists the calls too.
    expect(await hitsOf("denied")).toEqual(["bash", "bash", "write_file", "Compaction", "Setup"]);
    expect(await hitsOf("write_file")).toEqual(["Step 3", "write_file", "Compaction", "Setup"]);
    expect(await hitsOf(" step 4 ")).toEqual(["Step 4"]);
    expect(await hitsOf("First look.")).toEqual(["Step 1"]);
    expect(await hitsOf("bash git push denied")).toEqual(["bash"]);

    const phone = await open(path, { viewport: { width: 360, height: 640 }, isMobile: true, hasTouch: true });
    const banner = phone.page.getByRole("button", { name: /^Turn 2 failed/ });
    expect(await isOnScreen(banner)).toBe(true);
    for (const [target, name] of [
      [banner, "Turn 2"],
      [phone.page.getByRole("button", { name: /^Compaction: / }), "Compaction"],
      [phone.page.getByRole("slider"), "Step 3"],
      [phone.row("a.txt"), "write_file"],
    ]) {
      await target.tap();
      expect([await phone.picked(), await isOnScreen(phone.pane.locator("h2"))]).toEqual([name, true]);
      await phone.page.getByRole("button", { name: "Back" }).tap();
      expect(await isOnScreen(phone.page.getByRole("treeitem", { selected: true })), name).toBe(true);
    }
    await phone.page.getByRole("searchbox").fill("needle");
    expect(await isOnScreen(phone.pane.locator("mark"))).toBe(true);
    expect(await isOnScreen(phone.page.getByRole("button", { name: "Next match" }))).toBe(true);
  });

  test("the opening screen tells how the run ended", async () => {
    const { p, agent } = await agentWith(["One.", "Two."]);
    for (const prompt of ["First.", "Second."]) await agent.send(prompt).result;
    await agent.close();
    const log = logOf(p, agent.sessionId);
    const text = readFileSync(log, "utf8");
    for (const [statuses, banners] of [
      [["aborted", "done"], []],
      [["failed", "done"], ["Turn 1 failed"]],
      [["done", "aborted"], ["Turn 2 was interrupted"]],
      [["done", "unverified"], ["Turn 2 ended without a passing check"]],
      [["failed", "limit"], ["Turn 2 stopped at a limit (1 earlier turn also went wrong)"]],
      [["done"], ["Turn 2 has not finished"]],
    ]) {
      const ending = (line) => (statuses.length ? line.replace('"done"', `"${statuses.shift()}"`) : "");
      writeFileSync(log, text.replace(/^\{"type":"turn_end".*\n/gm, ending));
      const { page } = await open((await inspect(p)).path);
      expect(await page.locator("button.callout").allTextContents()).toEqual(banners);
    }
  });

  test("a change with no lines says why", async () => {
    const work = project({ "run.sh": "echo\n" });
    const command = "printf '\\0' > binary; echo A=1 > .env.local; chmod +x run.sh; touch empty; mkdir out";
    await work.turn([bash(command), bash("seq -f %01000g 110 | tee a > b")], ["--mode", "yolo"]);
    async function reasons() {
      const { page, pane } = await open((await inspect(work)).path);
      const found = [];
      for (const query of ["No diff", "tee a"]) {
        await page.getByRole("searchbox").fill(query);
        found.push(...(await pane.locator(".own section:has(> .caption)").allTextContents()));
      }
      return found;
    }
    expect((await reasons()).toSorted()).toEqual([
      ".env.localcreatedNo diff: it may hold secrets.",
      expect.stringMatching(/^[ab]createdNo diff: the diffs above are already too long/),
      "binarycreatedNo diff: it is binary, or not UTF-8.",
      "emptycreatedNo diff: it is empty.",
      "out/createdNo diff: it is a folder.",
      "run.shmodifiedNo diff: only its permissions changed.",
    ]);
    rmSync(`${placeOf(work).projectDir}/undo-1`, { recursive: true });
    expect(await reasons()).toContainEqual(expect.stringMatching(/^binarycreatedNo diff: its copy has been pruned/));
  });

  test("checks and attempts are in place, and the total counts the attempts", async () => {
    const work = project();
    const fix = ({ results }) => ({
      ...(results.length ? { text: "Done." } : call("write_file", { path: "ok", content: "" })),
      usage: { input: 1000 },
    });
    const flags = ["--mode", "yolo", "--verify", `echo '<b>checked'; test -e ok`];
    const raced = await work.turn(fix, [...flags, "--attempts", "2"]);
    const checked = await work.turn([call("write_file", { path: "b", content: "" })], [...flags, "-c"]);
    const { page, pane, row } = await open((await inspect(work)).path);
    await row(/^Attempts/).click();
    expect(await pane.textContent()).toContain("mock, applied: done");
    await row(/^Check.*passed/)
      .last()
      .click();
    expect(await pane.getByRole("region", { name: "Output" }).textContent()).toContain("<b>checked");
    const total = formatTokens(raced.result.usage.input + checked.result.usage.input);
    expect(await page.getByRole("region", { name: "Summary" }).textContent()).toContain(`Tokens in${total}`);
  });

  test("2,000 steps: the size follows the log's, and only what is in view is drawn", async () => {
    const { p, agent } = await agentWith([call("dump", { tag: "STEP", size: 600 }), "The end."]);
    await agent.send("Go on for long.").result;
    await agent.close();
    // The one real step is repeated, since running them all would take a minute.
    const log = logOf(p, agent.sessionId);
    const lines = readFileSync(log, "utf8").split("\n");
    const [from, to] = ["findIndex", "findLastIndex"].map((find) =>
      linesOf(log)[find](({ message }) => message?.role === "assistant"),
    );
    const one = lines.slice(from, to).join("\n");
    const steps = Array.from({ length: 1999 }, (_, at) => one.replaceAll("STEP", `<${at + 1}>`));
    writeFileSync(log, [...lines.slice(0, from), ...steps, ...lines.slice(to)].join("\n"));

    const { path } = await inspect(p);
    expect(statSync(path).size).toBeLessThan(2 * statSync(log).size);
    const { page, pane, press, picked } = await open(path);
    await press("Escape", "End");
    expect(await picked()).toBe("Step 2000");
    expect(await pane.getByText("3999 messages").count()).toBe(1);
    expect(await page.locator("*").count()).toBeLessThan(1000);
    await page.getByRole("searchbox").fill("<1234>");
    expect(await page.getByRole("slider").inputValue()).toBe("1234");
    expect(await page.getByRole("treeitem", { selected: true }).textContent()).toContain("dump");
  });
});
