import { expect, test } from "vitest";
import { progressShower } from "../../src/frontends/describe.ts";

function shown(columns?: number) {
  let output = "";
  const show = progressShower((text) => (output += text), columns);
  for (let done = 0; done <= 100; done++)
    show({ type: "activity", text: "Downloading m", done: done * 1e6, total: 1e8 });
  expect(show({ type: "activity", text: "Loading m" })).toBe(false);
  return output;
}

test("a log gets a line for each tenth, and a terminal one line that fits it", () => {
  const lines = shown().trimEnd().split("\n");
  expect([lines.length, lines[3]]).toEqual([11, "[###-------] 30 MB of 100 MB · Downloading m"]);
  const frames = shown(30).replaceAll("\x1b[K", "").split("\r");
  expect(frames.filter((frame) => frame.includes("\n"))).toEqual([frames.at(-1)]);
  expect(Math.max(...frames.map((frame) => frame.trimEnd().length))).toBeLessThan(30);
});
