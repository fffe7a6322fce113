import { createHash } from "node:crypto";
import { appendFileSync, readdirSync, truncateSync } from "node:fs";
import iconv from "iconv-lite";
import { expect, test } from "vitest";
import { fileTools } from "../../src/features/files/index.ts";
import { outputLimit } from "../../src/host/output.ts";
import { project } from "../support/project.ts";
import { read, workbench } from "./calls.ts";

const numbered = (count, ending = "\n") => Array.from({ length: count }, (_, n) => `line ${n + 1}${ending}`).join("");
const texts = (results) => results.map(({ text }) => text);

test("a file is shown as it is, or by range with the way to go on", async () => {
  const bench = await workbench({ f: `\ufeff${numbered(5, "\r\n")}`, bare: "a\nb", empty: "" });
  const results = await bench.all(
    ...[read("f"), read("f", { offset: 2, limit: 2 }), read("f", { offset: 5 }), read("f", { offset: 6 })],
    ...[read("bare", { offset: 0, limit: 9 }), read("empty")],
  );
  expect(texts(results)).toEqual([
    numbered(5),
    "line 2\nline 3\n\n[Lines 2-3 of 5. Go on with offset=4.]",
    "line 5\n\n[Lines 5-5 of 5.]",
    "offset 6 is past the end of f, which has 5 lines.",
    "a\nb",
    "[empty is empty.]",
  ]);
  expect(results[0]).toMatchObject({ title: "read f", display: { type: "summary", text: "5 lines" } });
});

test("pages fit a small window uncut, and join up to the whole file", async () => {
  const bench = await workbench({ f: numbered(3000) }, { contextWindow: 20_000 });
  let whole = "";
  for (let offset = 1; offset; ) {
    const { text } = await bench.one(read("f", { offset }));
    expect(text.length).toBeLessThanOrEqual(outputLimit(20_000));
    whole += text.replace(/\n\[Lines .*\]$/, "");
    offset = Number(/offset=(\d+)/.exec(text)?.[1]);
  }
  expect(whole).toBe(numbered(3000));
});

test("other encodings are decoded, also far into a big file", async () => {
  const cases = [
    ["gbk", "// 这是一个用来读取配置文件的函数，如果文件不存在就返回默认值。\n"],
    ["shift_jis", "// ソースを表示する。ファイルがないときは、何もしないで終わります。\n"],
    ...["你好，世界", "测试文件", "获取user的id", "第1行"].map((words) => ["gbk", `// ${words}\n`]),
    ["shift_jis", "こんにちは\n"],
    ...["élément", "AÇÃO", "Größe", "it’s", "— “é”", "12,José,25°,£4\n".repeat(30)].map((text) => [
      "cp1252",
      `${text}\n`,
    ]),
    ["cp1252", "café – “naïve” €5\n"],
    ["cp1251", "// Эта функция читает файл настроек, а если его нет, то возвращает значения по умолчанию.\n"],
    ["utf-16be", "\ufeff中文\n"],
  ];
  const bench = await workbench({
    ...Object.fromEntries(cases.map(([name, text], index) => [index, iconv.encode(text, name)])),
    late: iconv.encode(`${numbered(150_000)}// 这是一个用来读取配置文件的函数，如果文件不存在就返回默认值。\n`, "gbk"),
    wide: iconv.encode(`\ufeff\u0a0a\u0100${numbered(150_000, "\r\n")}`, "utf-16le"),
  });
  const results = await bench.all(...cases.map((_, index) => read(`${index}`)));
  expect(texts(results).map((text) => text.split("\n[Encoding")[0])).toEqual(
    cases.map(([, text]) => text.replace("\ufeff", "")),
  );
  expect(texts(await bench.all(read("late", { offset: 150_001 }), read("wide", { offset: 150_000 })))).toEqual([
    "// 这是一个用来读取配置文件的函数，如果文件不存在就返回默认值。\n\n[Lines 150001-150001 of 150001. Encoding: probably GBK. Edits keep it.]",
    "line 150000\n\n[Lines 150000-150000 of 150000. Encoding: UTF-16LE. Edits keep it.]",
  ]);
});

test("a big UTF-8 file is still UTF-8 when the part that is looked at ends inside a character", async () => {
  const bench = await workbench({ f: `${"a\n".repeat(32_767)}x中文\n${numbered(120_000)}` });
  expect((await bench.one(read("f", { offset: 32_768, limit: 1 }))).text).toMatch(/^x中文\n\n\[[^E]*\]$/);
});

test("odd files get a short answer, and reading creates nothing", async () => {
  const bench = await workbench(
    { "src/parser.ts": "", huge: numbered(20_000), line: `${"x".repeat(5 << 20)}\nnext\n` },
    { mode: "yolo" },
  );
  // A hole makes the file 1 GB long at no cost.
  truncateSync(bench.path("huge"), 1 << 30);
  appendFileSync(bench.path("huge"), "\nthe end\n");
  bench.sh("mkfifo pipe; ln -s loop loop; ln -s gone/../circle circle");
  const cases = [
    [
      read("huge", { offset: 19_999, limit: 2 }),
      /^line 19999\nline 20000\n\n\[Lines 19999-20000 of a 1 GB file. Go on/,
    ],
    [read("line"), /^x{2000}… \[line cut: it has over 1 MB\]\n\n.*offset=2/],
    [read("line", { offset: 2 }), /^next\n\n\[Lines 2-2 of 2/],
    [read("line", { offset: 3 }), /past the end of line, which has 2 lines/],
    [read("pipe"), /named pipe/],
    [read("/dev/zero"), /a device/],
    [read(process.execPath), /binary file of [\d.]+ [KM]B/],
    [read("src"), /is a folder.*list_files/],
    [read("src/praser.ts"), /does not exist. Did you mean src\/parser.ts\?/],
    [read("lib/parser.js"), /Did you mean src\/parser.ts\?/],
    [read("loop"), /symbolic links/],
    [read("circle"), /symbolic links/],
    [read("a\0b"), /NUL/],
  ] as const;
  const results = await bench.all(...cases.map(([reply]) => reply));
  expect(texts(results)).toEqual(cases.map(([, answer]) => expect.stringMatching(answer)));
  expect(Math.max(...texts(results).map(({ length }) => length))).toBeLessThan(2200);
  expect(readdirSync(bench.dir).sort()).toEqual(["circle", "huge", "line", "loop", "pipe", "src"]);
});

test("an image goes to a model that can see it, within limits", async () => {
  const png = (side) => {
    const bytes = Buffer.from(`89504e470d0a1a0a0000000d49484452${"00".repeat(21)}49454e44ae426082`, "hex");
    bytes.writeUInt32BE(side, 16);
    return bytes;
  };
  const files = { "a.png": png(1), "wide.png": png(9000), "big.jpg": Buffer.alloc(4 << 20, "ffd8ff", "hex") };
  const work = project({
    ...files,
    "cut.png": png(1).subarray(0, 30),
    misnamed: "GIF89a\x01\0\x01\0;",
    "text.png": "hi",
  });
  const putBlob = (bytes) => createHash("sha256").update(bytes).digest("hex");
  async function look(path, seesImages = true) {
    const model = () => ({ id: "p/m", contextWindow: 100_000, seesImages });
    const [tool] = fileTools({
      paths: { workspace: work.dir },
      policy: { locate: async (given) => given },
      session: { putBlob },
      model,
      seen: new Map(),
    });
    return (await (await tool.plan({ path })).run({})).content;
  }
  expect((await look("a.png"))[1]).toEqual({ type: "media", mime: "image/png", blob: putBlob(files["a.png"]) });
  expect((await look("misnamed"))[1].mime).toBe("image/gif");
  expect(await look("text.png")).toBe("hi");
  await expect(look("a.png", false)).rejects.toThrow("p/m cannot see images");
  await expect(look("big.jpg")).rejects.toThrow("The limit is 3.5 MB");
  await expect(look("wide.png")).rejects.toThrow("8000 pixels");
  await expect(look("cut.png")).rejects.toThrow("damaged");
});

test("the five specs stay within their share of the prompt", () => {
  const specs = fileTools({}).map(({ name, description, parameters }) => ({
    type: "function",
    function: { name, description, parameters },
  }));
  expect(Buffer.byteLength(JSON.stringify(specs))).toBeLessThanOrEqual(2900);
});
