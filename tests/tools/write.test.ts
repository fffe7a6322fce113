import { chownSync, lstatSync, readdirSync, statSync } from "node:fs";
import iconv from "iconv-lite";
import { expect, test } from "vitest";
import { together } from "../support/model-server.ts";
import { lacksProgram } from "../support/needs.ts";
import { project } from "../support/project.ts";
import { edit, read, workbench, write } from "./calls.ts";

const isRoot = process.getuid?.() === 0;

test("a whole-file write needs a read, and another once the file has changed", async () => {
  const bench = await workbench({ f: "theirs\n", empty: "" });
  expect((await bench.one(write("f", "mine\n"))).text).toMatch(/you have not read it/);
  const [, blind] = await bench.all(edit("f", "theirs", "their"), write("f", "mine\n"));
  expect(blind.text).toMatch(/you have not read it/);
  await bench.one(read("f"));
  bench.write({ f: "THEIRS\nmore\n" });
  const [stale, , afterEdit] = await bench.all(write("f", "mine\n"), edit("f", "more", "most"), write("f", "mine\n"));
  expect([stale.text, afterEdit.text]).toEqual(Array(2).fill(expect.stringMatching(/has changed since you read it/)));
  expect(bench.read("f")).toBe("THEIRS\nmost\n");

  const results = await bench.all(
    ...[read("./f"), write("f", "1\n"), edit("f", "1", "2"), write("f", "3\n")],
    ...[write("a/b/new", "1"), write("a/b/new", "2"), write("empty", "x")],
  );
  expect(results.filter(({ status }) => status !== "ok")).toEqual([]);
  expect(["f", "a/b/new", "empty"].map(bench.read)).toEqual(["3\n", "2", "x"]);
});

test("a placeholder for the rest of the file is refused, and an honest remark is not", async () => {
  const lines = Array.from({ length: 200 }, (_, line) => `step(${line});\n`);
  const start = lines.slice(0, 5).join("");
  const placeholders = [
    "// ... rest unchanged",
    "# ... existing code ...",
    "/* rest of the file remains the same */",
    "<!-- ... -->",
    "// Rest of the code",
    "{/* other components unchanged */}",
    "[... remaining lines omitted ...]",
    "... (rest of file unchanged)",
    "// 其余代码保持不变",
  ];
  const honest = ["// Existing users keep their plan.", "const { a, ...rest } = b;", "...rest,", "...", "# Wait..."];
  const bench = await workbench(Object.fromEntries(["f", ...honest.keys()].map((name) => [name, lines.join("")])));
  const [, ...refused] = await bench.all(read("f"), ...placeholders.map((text) => write("f", `${start}${text}\n`)));
  expect(refused.map(({ text }) => text)).toEqual(
    placeholders.map((text) => expect.stringContaining(`"${text}" looks`)),
  );
  expect(bench.read("f")).toBe(lines.join(""));
  await bench.all(...honest.flatMap((text, index) => [read(`${index}`), write(`${index}`, start + text)]));
  expect(honest.map((_, index) => bench.read(`${index}`))).toEqual(honest.map((text) => start + text));
});

test("a write over a file keeps its encoding, mark and line endings", async () => {
  const cases = [
    ["utf8", "\ufeffa\r\nb\r\n", "a\nc\nd\n", "\ufeffa\r\nc\r\nd\r\n"],
    ["ascii", "a\r\nb\nc\r\n", "a\nB\nc\n", "a\r\nB\nc\r\n"],
    ["gbk", "// 这是一个用来读取配置文件的函数，如果文件不存在就返回默认值。\r\n", "// 再见\n", "// 再见\r\n"],
    ["utf-16le", "\ufeffa\r\n", "\ufeff二\n", "\ufeff二\r\n"],
  ];
  const bench = await workbench(Object.fromEntries(cases.map(([name, before]) => [name, iconv.encode(before, name)])));
  await bench.all(...cases.flatMap(([name, , content]) => [read(name), write(name, content)]));
  for (const [name, , , after] of cases) expect(bench.bytes(name), name).toEqual(iconv.encode(after, name));
});

test("mode and symlinks survive, and links, read-only and special files are handled", async () => {
  const bench = await workbench({ script: "a\n", real: "a\n", shared: "a\n", locked: "a\n" });
  bench.sh(
    "chmod 751 script; ln -s real link; ln -s made/later dangling; ln shared twin; chmod 444 locked; mkfifo pipe; mkdir folder",
  );
  const results = await bench.all(
    ...["script", "link", "shared", "locked", "pipe"].map((name) => edit(name, "a", "b")),
    ...["dangling", "folder", "new/", "new/.", "real/below"].map((name) => write(name, "b\n")),
  );
  expect(results.map(({ text }) => text)).toEqual([
    "Edited script (+1 -1).",
    "Edited real (+1 -1).",
    expect.stringMatching(/other hard links keep the old content/),
    expect.stringMatching(/read-only/),
    expect.stringMatching(/named pipe/),
    "Created made/later (1 line).",
    expect.stringMatching(/is a folder/),
    expect.stringMatching(/must end in a file's name/),
    expect.stringMatching(/must end in a file's name/),
    expect.stringMatching(/not a directory/),
  ]);
  expect(statSync(bench.path("script")).mode & 0o777).toBe(0o751);
  expect(["link", "dangling"].map((name) => lstatSync(bench.path(name)).isSymbolicLink())).toEqual([true, true]);
  expect(["real", "dangling", "shared", "twin", "locked"].map(bench.read).join("")).toBe("b\nb\nb\na\na\n");
});

test.skipIf(isRoot && lacksProgram("setpriv"))("a file keeps its owner, also where no rename can", async () => {
  const bench = await workbench({ "closed/f": "a\n", theirs: "a\n" });
  if (isRoot) chownSync(bench.path("theirs"), 1234, 4321);
  const { uid, gid } = statSync(bench.path("theirs"));
  bench.sh("chmod 666 theirs");
  await bench.one(edit("theirs", "a", "b"));

  bench.sh("chmod 555 closed");
  const under = isRoot ? ["setpriv", "--bounding-set=-all"] : [];
  const calls = [edit("closed/f", "a", "longer"), edit("closed/f", "longer", "b"), edit("theirs", "b", "c")];
  const { results } = await bench.turn([together(...calls, write("closed/new", "x"))], [], { under });
  bench.sh("chmod 755 closed");
  expect(results.at(-1)).toMatch(/permission denied/);
  expect(["closed/f", "theirs"].map(bench.read)).toEqual(["b\n", "c\n"]);
  expect(statSync(bench.path("theirs"))).toMatchObject({ uid, gid });
  expect(readdirSync(bench.dir)).toEqual(["closed", "theirs"]);
});

test("what a person changes while deciding is not overwritten", async () => {
  let meanwhile = "";
  const previews = [];
  const approve = ({ preview }) => {
    previews.push(preview.patch);
    bench.sh(meanwhile);
    return true;
  };
  const bench = await workbench({ f: "a\n", "d/g": "a\n" }, { mode: "ask", approve });
  for (const [command, reply, message] of [
    ["echo mine >> f", edit("f", "a", "b"), /changed while this call was waiting/],
    ["echo mine > new", write("new", "b"), /changed while this call was waiting/],
    ["mv d ../out; ln -s ../out d", edit("d/g", "a", "b"), /now leads somewhere else/],
  ] as const) {
    meanwhile = command;
    expect((await bench.one(reply)).text).toMatch(message);
  }
  expect(["f", "new", "d/g"].map(bench.read)).toEqual(["a\nmine\n", "mine\n", "a\n"]);
  expect(previews[0]).toBe("--- a/f\n+++ b/f\n@@ -1,1 +1,1 @@\n-a\n+b\n");
});

test.skipIf(lacksProgram("bwrap"))("on a full disk the old file is whole, and nothing is left behind", async () => {
  const work = project({ "small/.keep": "" });
  const big = "x".repeat(100_000);
  // The small disk exists only inside the namespace, so it is filled and looked at there.
  const script = 'echo old > small/f; "$@"; cp -a small after';
  const disk = ["--size", "65536", "--tmpfs", work.path("small")];
  const under = ["bwrap", "--dev-bind", "/", "/", ...disk, "--die-with-parent", "sh", "-c", script, "sh"];
  const { results } = await work.turn([together(edit("small/f", "old", big), write("small/a/b/g", big))], [], {
    under,
  });
  expect(results).toEqual(Array(2).fill(expect.stringMatching(/no space left on device \(ENOSPC\)/)));
  expect(readdirSync(work.path("after"))).toEqual(["f"]);
  expect(work.read("after/f")).toBe("old\n");
});
