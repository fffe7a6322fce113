import { applyPatch, parsePatch } from "diff";
import fc from "fast-check";
import iconv from "iconv-lite";
import { expect, test } from "vitest";
import { codecFor, UTF8 } from "../../src/features/files/encoding.ts";
import { matchOf } from "../../src/features/files/match.ts";
import { documentOf, replaced } from "../../src/features/files/splice.ts";
import { patchOf } from "../../src/host/diff.ts";
import { edit, workbench } from "./calls.ts";

const SEED = 20_240;
const ENCODINGS = [
  { name: "utf8", bom: "", letters: "é中😀" },
  { name: "utf8", bom: "\ufeff", letters: "é中😀" },
  { name: "utf-16le", bom: "\ufeff", letters: "é中😀\u0a0a" },
  { name: "utf-16be", bom: "\ufeff", letters: "é中😀\u0a0a" },
  { name: "gbk", bom: "", letters: "中文的是乗" },
  { name: "shift_jis", bom: "", letters: "表ソのはｱ" },
  { name: "cp1252", bom: "", letters: "é€™ß" },
];

const CODECS = { utf8: UTF8 };
for (const name of ["utf-16le", "utf-16be", "gbk", "shift_jis", "big5", "cp1252"]) CODECS[name] = await codecFor(name);

const textOf = (units, maxLength = 30) => fc.string({ unit: fc.constantFrom(...units), maxLength });
const lf = (text) => text.replaceAll("\r\n", "\n");

test("through the agent, an edit changes only the matched bytes, whatever the encoding and endings", async () => {
  const cases = fc.sample(
    fc.constantFrom(...ENCODINGS).chain((encoding) => {
      const around = textOf([...encoding.letters, "a", " ", "\t", "\\", "\n", "\r\n"], 60);
      return fc.record({ encoding: fc.constant(encoding), head: around, tail: around, fresh: textOf([..."xy$& \\"]) });
    }),
    { seed: SEED, numRuns: 150 },
  );
  const bytes = ({ encoding, head, tail }, middle) =>
    iconv.encode(`${encoding.bom}${head} ${middle}${tail}`, encoding.name);
  const bench = await workbench(Object.fromEntries(cases.map((one, index) => [index, bytes(one, "OLD")])));
  await bench.all(...cases.map(({ fresh }, index) => edit(`${index}`, "OLD", fresh)));
  cases.forEach((one, index) => {
    expect(bench.bytes(`${index}`), JSON.stringify(one)).toEqual(bytes(one, one.fresh));
  });
});

test("a match over several lines gives the new text, and the bytes around it stay", () => {
  const scenario = fc.constantFrom(...ENCODINGS).chain(({ name, letters }) => {
    const text = textOf([...letters, "a", " ", "\n", "\r\n"]);
    return fc.tuple(fc.constant(name), text, text, text, text);
  });
  const property = fc.property(scenario, ([name, head, old, fresh, tail]) => {
    const codec = CODECS[name];
    const document = documentOf(codec, codec.encode(`${head}<${old}>${tail}`));
    const { replacements } = matchOf(document.text, { old_text: lf(`<${old}>`), new_text: fresh });
    const { bytes, text } = replaced(document, replacements);
    const [start, end] = [codec.encode(head), codec.encode(tail)];
    expect(lf(text)).toBe(lf(head) + lf(fresh) + lf(tail));
    expect([bytes.subarray(0, start.length), bytes.subarray(bytes.length - end.length)]).toEqual([start, end]);
  });
  fc.assert(property, { seed: SEED, numRuns: 500 });
});

test("any bytes at all around the match survive", () => {
  const junk = fc.uint8Array({ maxLength: 40 }).filter((bytes) => !bytes.includes(0x4f));
  const codecs = fc.constantFrom(UTF8, ...["gbk", "shift_jis", "big5", "cp1252"].map((name) => CODECS[name]));
  const property = fc.property(codecs, junk, junk, (codec, head, tail) => {
    const bytes = (middle) => Buffer.concat([head, Buffer.from(`   ${middle} `), tail]);
    const document = documentOf(codec, bytes("OLD"));
    const { replacements } = matchOf(document.text, { old_text: "OLD", new_text: "newer" });
    expect(replaced(document, replacements).bytes).toEqual(bytes("newer"));
  });
  fc.assert(property, { seed: SEED, numRuns: 500 });
});

test("a match with other whitespace changes only whitespace beside what was asked for", () => {
  const pad = textOf([" ", "\t"], 3);
  const line = fc.record({ real: pad, given: pad, trail: pad, keep: fc.boolean() });
  const property = fc.property(fc.array(line, { minLength: 1, maxLength: 6 }), (lines) => {
    const text = `top \n${lines.map(({ real, trail }, index) => `${real}w${index}${trail}`).join("\n")}\n end`;
    const word = (index) => (lines[index].keep ? `w${index}` : `n${index}`);
    const old_text = lines.map(({ given }, index) => `${given}w${index}`).join("\n");
    const new_text = lines.map(({ given }, index) => given + word(index)).join("\n");
    const after = replaced(documentOf(UTF8, Buffer.from(text)), matchOf(text, { old_text, new_text }).replacements);
    expect(after.text.split("\n").map((one) => one.trimEnd())).toEqual([
      "top",
      ...lines.map(({ real }, index) => real + word(index)),
      " end",
    ]);
  });
  fc.assert(property, { seed: SEED, numRuns: 500 });
});

test("a patch turns the old text into the new", () => {
  const text = textOf(["a\n", "b\n", "c\n", "d\n", "\n", "e"], 40);
  const property = fc.property(text, text, (before, after) => {
    expect(applyPatch(before, patchOf("f", before, after).patch)).toBe(after);
  });
  fc.assert(property, { seed: SEED, numRuns: 300 });
});

test("a change in the middle of a file has its true line numbers, and three lines of context", () => {
  const lines = (count, word) => Array.from({ length: count }, (_, line) => `${word}${line}\n`).join("");
  const property = fc.property(
    fc.nat(9),
    fc.nat(9),
    fc.constantFrom("x\n", "old!\n", "an old\n", ""),
    (above, below, fresh) => {
      const text = (middle) => lines(above, "a") + middle + lines(below, "b");
      const [{ hunks }] = parsePatch(patchOf("f", text("old\n"), text(fresh)).patch);
      const [lead, trail] = [Math.min(3, above), Math.min(3, below)];
      expect(hunks).toMatchObject([{ oldStart: above - lead + 1, oldLines: lead + 1 + trail }]);
    },
  );
  fc.assert(property, { seed: SEED, numRuns: 200 });
});

test("so does one with too many changes for the search for the smallest", () => {
  const line = fc.nat(400).map((number) => `${number}\n`);
  const text = fc.array(line, { minLength: 1200, maxLength: 1600 }).map((lines) => lines.join(""));
  const property = fc.property(text, text, (before, after) => {
    expect(applyPatch(before, patchOf("f", before, after).patch)).toBe(after);
  });
  fc.assert(property, { seed: SEED, numRuns: 4 });
});
