import { readFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { maskAll, masking } from "../../src/host/mask.ts";
import { Capture, shorten } from "../../src/host/output.ts";
import { project } from "../support/project.ts";

const SEEDED = { seed: 1, numRuns: 150 };

test("however text is split, its head and tail fit the limit and nothing is lost", () => {
  const folder = project().root;
  const chunk = fc.tuple(fc.constantFrom("a", "line\n", "你", "🙂", "\r\n"), fc.nat(300));
  fc.assert(
    fc.property(fc.array(chunk, { maxLength: 12 }), fc.integer({ min: 600, max: 1500 }), (shapes, limit) => {
      const chunks = shapes.map(([unit, times]) => unit.repeat(times));
      const capture = new Capture(limit, folder);
      for (const text of chunks) capture.write(text);
      const [whole, shown] = [chunks.join(""), capture.text()];
      if (whole.length <= limit) return void expect(shown).toBe(whole);
      const [, head, cut, path, tail] = /^(.*)\[(\d+) characters cut.* in (\S+)\]\n(.*)$/s.exec(shown);
      expect(shown.length).toBeLessThanOrEqual(limit);
      expect(shown.isWellFormed()).toBe(true);
      expect(head.startsWith(whole.slice(0, whole.length - Number(cut) - tail.length))).toBe(true);
      expect(whole.endsWith(tail)).toBe(true);
      expect(readFileSync(path, "utf8")).toBe(whole);
    }),
    SEEDED,
  );
});

test("head and tail survive when the file cannot be written", () => {
  const folder = join(project({ file: "" }).path("file"), "output");
  expect(shorten(`start${"x".repeat(5000)}end`, 2000, folder)).toMatch(/^startx+\n.*could not be saved.*\nx+end$/);
});

test("keys are masked wherever the stream is split", () => {
  const keys = ["sk-aaaaaaaa", "sk-aaaaaaaa-longer", "aaaaaaaask-b"];
  const piece = fc.constantFrom(...keys, "sk-", "a", "aaaa", "-lo", " ");
  fc.assert(
    fc.property(fc.array(piece), fc.integer({ min: 1, max: 20 }), (pieces, size) => {
      const text = pieces.join("");
      let seen = "";
      const sink = masking(keys, (part) => {
        seen += part;
      });
      for (let at = 0; at < text.length; at += size) sink.write(text.slice(at, at + size));
      sink.flush();
      expect(seen).toBe(text.replace(/sk-aaaaaaaa-longer|aaaaaaaask-b|sk-aaaaaaaa/g, "[key hidden]"));
    }),
    SEEDED,
  );
  expect(maskAll("none at all", ["none"])).toBe("none at all");
});
