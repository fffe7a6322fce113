import { applyPatch } from "diff";
import iconv from "iconv-lite";
import { expect, test } from "vitest";
import { call } from "../support/model-server.ts";
import { project } from "../support/project.ts";
import { edit, read, workbench, write } from "./calls.ts";

/** Long enough to tell an encoding by. */
const CHINESE = "// 这是一个用来读取配置文件的函数，如果文件不存在就返回默认值。";
const latin1 = (text) => Buffer.from(text, "latin1");

/** Each case is its name, the file, old_text, new_text and what the file must then hold. */
async function expectEdits(cases) {
  const bench = await workbench(Object.fromEntries(cases.map(([name, before]) => [name, before])));
  const results = await bench.all(...cases.map(([name, , old, fresh, , more]) => edit(name, old, fresh, more)));
  cases.forEach(([name, , , , after], index) => {
    expect.soft(results[index].status, `${name}: ${results[index].text}`).toBe("ok");
    expect.soft(bench.bytes(name).toString("latin1"), name).toBe(Buffer.from(after).toString("latin1"));
  });
  return results;
}

test("line endings, marks and a missing last newline survive", async () => {
  await expectEdits([
    ["crlf", "a\r\nb\r\n", "a", "x", "x\r\nb\r\n"],
    ["mixed", "a\r\nb\nc\r\nd\n", "a\nb\nc\nd", "a\nB\nc\nD", "a\r\nB\nc\r\nD\n"],
    ["lf for crlf", "a\r\nb\r\n", "a\nb", "x\ny\nz", "x\r\ny\r\nz\r\n"],
    ["crlf for lf", "a\nb\n", "a\r\nb", "x\r\ny", "x\ny\n"],
    ["local ending", "a\nb\r\nc\n", "b", "b\nb2", "a\nb\r\nb2\r\nc\n"],
    ["starts at a break", "a\r\nb\r\n", "\nb", "", "a\r\n"],
    ["lone cr", "a\rb\r", "a\rb", "x\ry", "x\ry\r"],
    ["last line", "a\r\nb", "b", "b\nc", "a\r\nb\r\nc"],
    ["no last newline", "a\nb", "b\n", "c\n", "a\nc"],
    ["bom", "\ufeffa\n", "a", "b", "\ufeffb\n"],
    ["patterns", "a\n", "a", "$$ $& $' $1 \\1", "$$ $& $' $1 \\1\n"],
    ["emoji", "😀😀\n", "😀\n", "😁\n", "😀😁\n"],
    ["all", "a\r\naaa\n", "aa", "b", "a\r\nba\n", { replace_all: true }],
    ["all endings", "a\r\nb\r\na\nb\n", "a\nb", "c\nd", "c\r\nd\r\nc\nd\n", { replace_all: true }],
    ["empty", "", "", "a\n", "a\n"],
    ["stray nul", 'const separator = "\0";\n', "const", "let", 'let separator = "\0";\n'],
  ]);
});

test("other encodings and invalid bytes survive", async () => {
  const inEncoding = (name, before, old, fresh) => {
    const after = before.replace(old, fresh);
    return [`${name} ${old}`, iconv.encode(before, name), old, fresh, iconv.encode(after, name)];
  };
  const damaged = (text) => Buffer.concat([Buffer.from(`é中`), latin1("\xff"), Buffer.from(`文${text}\n`)]);
  await expectEdits([
    ["stray", latin1("a=1\n\x99\n"), "a=1", "a=2", latin1("a=2\n\x99\n")],
    ["undefined in cp1252", latin1("\x81 a=1\n"), "a=1", "a=2", latin1("\x81 a=2\n")],
    ["damaged", damaged("old"), "old", "新", damaged("新")],
    ["damage quoted", damaged("old"), "中\ufffd文old", "中\ufffd文new", damaged("new")],
    inEncoding("cp1252", "café “x”\r\n", "“x”", "€5"),
    inEncoding("gbk", `${CHINESE}世界\nx = 1\n`, "世界", "朋友"),
    inEncoding("gbk", `${CHINESE}\n名称=旧值\n`, "旧值", "新值"),
    // The second byte of 表 and of ソ is a backslash.
    inEncoding(
      "shift_jis",
      "// ソースを表示する。ファイルがないときは、何もしないで終わります。\npath = a\\b\n",
      "\\",
      "/",
    ),
    inEncoding("big5", "許功蓋：這是一個用來讀取設定檔的函式，如果檔案不存在就傳回預設值。\n", "功", "成"),
    inEncoding("utf-16le", "\ufeffone\r\n二\r\n", "二", "三😀"),
    inEncoding("utf-16be", "\ufeffone\ntwo\n", "two", "三"),
    // Too little to tell the encoding by.
    inEncoding("gbk", "名称=old\n", "old", "new"),
  ]);
});

test("new text that is not ASCII is never written in a guessed encoding without a word", async () => {
  const gbk = iconv.encode(`a = ${CHINESE}\n`, "gbk");
  const damaged = Buffer.concat([Buffer.from(`a = ${CHINESE}`), latin1("\xff")]);
  const bench = await workbench({ ascii: gbk, edited: gbk, written: gbk, damaged, sure: "a = 你好\n" });
  const [, ...results] = await bench.all(
    ...[read("written"), write("written", "再见\n"), edit("edited", "a", "名"), edit("damaged", "a", "名")],
    ...[edit("ascii", "a", "b"), edit("sure", "a", "名")],
  );
  expect(results.map(({ text }) => text)).toEqual([
    ...["GBK", "GBK", "UTF-8"].map((name) => expect.stringContaining(`written as ${name}, which is only a guess`)),
    ...["Edited ascii (+1 -1).", "Edited sure (+1 -1)."],
  ]);
});

test("a match that differs in whitespace is applied in the file's own style", async () => {
  const [first] = await expectEdits([
    ["tabs", "\tfoo()\n", "    foo()", "    bar()", "\tbar()\n"],
    ["deeper", "\tfoo()\n", "    foo()", "    if x:\n        foo()", "\tif x:\n\t\tfoo()\n"],
    ["two for a tab", "\tfoo()\n", "  foo()", "  if x:\n    foo()", "\tif x:\n\t\tfoo()\n"],
    ["spaces", "f:\n  a\n", "\ta", "\tif b:\n\t\ta", "f:\n  if b:\n    a\n"],
    ["shallower", "f:\n\t\ta\n", "        a", "        a\n    b", "f:\n\t\ta\n\tb\n"],
    [
      "dedented",
      "    if a:\n        b\n",
      "if a:\n    b",
      "if a:\n    b\nelse:\n    c",
      "    if a:\n        b\n    else:\n        c\n",
    ],
    [
      "from first word",
      "    if a: \n        b\n",
      "if a:\n        b",
      "if c:\n        b\n    d",
      "    if c:\n        b\n    d\n",
    ],
    ["trailing", "keep  \nold  \nend\n", "old\nend", "new\nend", "keep  \nnew\nend\n"],
    ["context kept", "keep  \nold\n", "keep\nold", "keep\nnew", "keep  \nnew\n"],
    ["blank line", "a\r\n  \r\nb\r\n", "a\n\nb", "a\n\nc", "a\r\n  \r\nc\r\n"],
    ["deletion", "a\n\tb\nc\n", "    b\n", "", "a\nc\n"],
    ["padding", "a\nb\n", "\n\na\nb\n\n", "\n\nc\nb\n\n", "c\nb\n"],
    ["exact wins", "\tfoo()\n    foo()\n", "    foo()", "    bar()", "\tfoo()\n    bar()\n"],
  ]);
  expect(first.text).toMatch(/indentation/);
});

test("what is ambiguous or guessed is refused, and changes nothing", async () => {
  const source = "function total(items) {\n  let sum = 0;\n  return sum;\n}\n";
  const long = Array.from({ length: 20 }, (_, line) => `step(${line});`).join("\n");
  const cases = [
    ["twice", "a = 1\nb\na = 1\n", "a = 1", "c", /matches 2 places:\nline 1: a = 1\nline 3: a = 1/],
    ["overlap", "aaa\n", "aa", "b", /matches 2 places/],
    ["twice loosely", "\tx\n\t\tx\n", "    x", "y", /With other whitespace it matches 2 places/],
    [
      "middle",
      source,
      "function total(items) {\n  let all = [];\n  return sum;",
      "x",
      /from line 1:\n.*\n {2}let sum = 0;/,
    ],
    ["typo", source, "retrun sum;", "x", /from line 3:\n {2}return sum;/],
    ["inner space", "a  =  1\n", "a = 1", "x", /not in the file/],
    ["part of a line", "x = f(a,\n\t\tb) + 1\n", "f(a,\n    b)", "x", /from line 1:\nx = f/],
    ["part of a word", "max\n", "  x", "y", /not in the file/],
    ["part of a number", "f\n  x = 10\n", "f\nx = 1", "f\nx = 2", /not in the file/],
    ["lone cr", "a\rb\r", "a\nb", "x", /not in the file/],
    ["only endings", "a\r\n", "a\r\n", "a\n", /keeps the file's line endings/],
    ["no-break space", "a\u00a0= 1\n", "a = 1", "x", /has \\u00a0 there, which does not show/],
    ["unholdable", latin1("a=1\n\x99\n"), "a=1", "a=你", /windows-1252, cannot hold "你"/],
    ["emoji in gbk", iconv.encode("// 你好，世界\n", "gbk"), "世界", "😀", /GBK, cannot hold "😀"/],
    ["no-op", "a\n", "a", "a", /change nothing/],
    ["empty", "a\n", "", "b", /old_text is empty/],
    ["binary", latin1("a\0\x01\x02"), "a", "b", /binary/],
    ["elided", long, long, "step(0);\n// ... rest unchanged", /placeholder/],
  ] as const;
  const bench = await workbench(Object.fromEntries(cases.map(([name, before]) => [name, before])));
  const results = await bench.all(...cases.map(([name, , old, fresh]) => edit(name, old, fresh)));
  cases.forEach(([name, before, , , message], index) => {
    expect.soft(results[index], name).toMatchObject({ status: "error", text: expect.stringMatching(message) });
    expect.soft(bench.bytes(name), name).toEqual(Buffer.from(before));
  });
});

test("a call's edits apply in order, all or none", async () => {
  const bench = await workbench({ f: "one\ntwo\n" });
  const edits = (...pairs) =>
    call("edit_file", { path: "f", edits: pairs.map(([old_text, new_text]) => ({ old_text, new_text })) });
  expect((await bench.one(edits(["one", "1"], ["three", "3"]))).text).toMatch(/Edit 2 of 2 failed/);
  expect(bench.read("f")).toBe("one\ntwo\n");
  expect((await bench.one(edits(["one", "uno"], ["uno\ntwo", "uno\ndos"]))).text).toBe("Edited f (+2 -2).");
  expect(bench.read("f")).toBe("uno\ndos\n");
  expect((await bench.one(edit("g", "a", "b"))).text).toMatch(/does not exist.*write_file/);
  expect(bench.exists("g")).toBe(false);
});

test("the diff is made from the real bytes, and stays bounded when a big file changes throughout", async () => {
  const before = "keep  \r\nold  \r\nend";
  const big = Array.from({ length: 40_000 }, (_, line) => (line % 2 ? `old(${line})\n` : `${line}\n`)).join("");
  const bench = await workbench({ f: before, big });
  const [small, large] = await bench.all(
    edit("f", "old\nend", "new\nend"),
    edit("big", "old", "// x\nnew", { replace_all: true }),
  );
  expect(applyPatch(before, small.display.patch)).toBe("keep  \r\nnew\r\nend");
  expect(large.text).toBe("Edited big (+40000 -20000). Replaced 20000 occurrences.");
  expect(large.display.patch.length).toBeLessThan(201_000);
  expect(large.display.patch).toMatch(/too long to show/);
  expect(bench.read("big")).toBe(big.replaceAll("old", "// x\nnew"));
});

test("the spellings that models bring from other agents are understood", async () => {
  const bench = await workbench({ f: "a b c d e e\n2\n3\n" });
  const results = await bench.all(
    call("edit_file", { file_path: "f", old_string: "a", new_string: "A" }),
    call("edit_file", { path: "f", edits: { oldText: "b", newText: "B" } }),
    call("edit_file", { filePath: "f", edits: JSON.stringify([{ old_str: "c", new_str: "C" }]) }),
    call("edit_file", { path: "f", edits: [{ search: " d", replace: "", replace_all: null }] }),
    call("edit_file", { path: "f", old_text: "e", new_text: "E", replaceAll: "true" }),
    call("write_file", { filename: "d/g", contents: "found" }),
    call("read_file", { target_file: "f", start_line: "2", end_line: 2 }),
    call("search", { query: "FOUND", directory: "d", "-i": true }),
    call("list_files", { dir: ".", pattern: "g" }),
    call("write_file", { path: "f", content: "more", append: true }),
    call("edit_file", { path: "f", old_string: "A" }),
    read("f"),
  );
  expect(results.slice(6).map(({ text }) => text)).toEqual([
    "2\n\n[Lines 2-2 of 3. Go on with offset=3.]",
    "d/g:1:found",
    "d/g",
    expect.stringMatching(/cannot append/),
    expect.stringMatching(/bad arguments.*new_text/s),
    "A B C E E\n2\n3\n",
  ]);
});

test("too many edits, or none, are refused", async () => {
  const work = project({ "a.txt": "a" });
  const edits = (count) =>
    call("edit_file", { path: "a.txt", edits: Array(count).fill({ old_text: "a", new_text: "b" }) });
  const { results } = await work.turn([edits(1001), edits(0)]);
  expect(results).toEqual(["Not run: a call takes at most 1000 edits.", "Give at least one edit."]);
});
