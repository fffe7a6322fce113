import { expect, test } from "vitest";
import { eventDescriber } from "../../src/frontends/describe.ts";

test("a download gets a line for each tenth, and other activity a line each time", () => {
  const describe = eventDescriber();
  const at = (mb: number) => describe({ type: "activity", text: "Downloading m", done: mb * 1e6, total: 1e8 });
  const lines = Array.from({ length: 101 }, (_, mb) => at(mb)).filter(Boolean);
  expect([lines.length, lines[3]]).toEqual([11, "[###-------] 30 MB of 100 MB · Downloading m"]);
  expect([1, 2].map(() => describe({ type: "activity", text: "Loading m" }))).toEqual(["Loading m", "Loading m"]);
});
