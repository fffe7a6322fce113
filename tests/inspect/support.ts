import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { pathToFileURL } from "node:url";
import { type Browser, type BrowserContextOptions, chromium } from "playwright-core";
import { afterAll, expect, onTestFinished } from "vitest";
import type { Timeline } from "../../src/apps/inspect/timeline.ts";
import type { project, RunOptions } from "../support/project.ts";

type Project = ReturnType<typeof project>;

/** Runs the command, and gives the page and the data in it. */
export async function inspect(work: Project, args: string[] = [], options?: RunOptions) {
  const run = await work.run(["inspect", ...args], options);
  expect(run.code, run.stderr).toBe(0);
  const path = run.stdout.trim();
  const html = readFileSync(path, "utf8");
  const timeline: Timeline = JSON.parse(/id="timeline">(.*?)<\/script>/s.exec(html)?.[1] ?? "");
  return { ...run, path, html, timeline, steps: timeline.rows.filter((row) => row.kind === "step") };
}

/** One Chromium for a test file. A page that asks for anything but itself, or logs an error, fails its test. */
export function useChromium() {
  let launched: Promise<Browser> | undefined;
  afterAll(async () => (await launched)?.close());
  return async (path: string, options: BrowserContextOptions = {}) => {
    launched ??= chromium.launch({
      executablePath: execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim(),
      args: ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"],
    });
    const page = await (await launched).newPage({ viewport: { width: 1440, height: 900 }, offline: true, ...options });
    const url = pathToFileURL(path).href;
    const problems: string[] = [];
    page.on(
      "request",
      (request) => request.url() === url || /^data:/.test(request.url()) || problems.push(request.url()),
    );
    page.on("console", (message) => problems.push(message.text()));
    page.on("pageerror", (error) => problems.push(error.message));
    page.on("dialog", (dialog) => problems.push(dialog.message()));
    onTestFinished(async () => {
      await page.close();
      expect(problems).toEqual([]);
    });
    await page.goto(url);
    const pane = page.getByRole("region", { name: "Details" });
    return {
      page,
      pane,
      picked: () => pane.getByRole("heading", { level: 2 }).textContent(),
      row: (text: string | RegExp) => page.getByRole("treeitem").filter({ hasText: text }),
      async press(...keys: string[]) {
        for (const key of keys) await page.keyboard.press(key);
      },
    };
  };
}
