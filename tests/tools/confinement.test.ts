import { readdirSync } from "node:fs";
import { expect, test } from "vitest";
import { together } from "../support/model-server.ts";
import { project, writeFiles } from "../support/project.ts";
import { edit, list, read, search, workbench, write } from "./calls.ts";

test("with -C data, no path gets out of data", async () => {
  const work = project({ "data/in": "inside\n", "data-old/f": "classified\n", "out/f": "classified\n", "out/d/g": "" });
  work.sh("cd data; ln -s ../out folder; ln -s ../out/f file; ln -s ../out/new dangling; ln -s ../out/d deep");
  const files = ["../out/f", "../data-old/f", work.path("out/f"), "folder/f", "file", "deep/../f", "gone/../../out/f"];
  const fresh = ["dangling", "folder/new/f", "../new", "~/new", "../out/f/below"];
  const folders = ["..", "folder", "../data-old"];
  const reads = [
    ...files.map((path) => read(path)),
    ...folders.flatMap((path) => [list({ path }), search("class", { path })]),
  ];
  // A denial skips the writes after it in the same reply, so each has a reply of its own.
  const writes = [...files.map((path) => edit(path, "classifie", "x")), ...fresh.map((path) => write(path, "x"))];
  const probes = [edit("file", "classifeid", "x"), write("file", "x"), edit("../out/absent", "a", "b")];
  const script = [together(...reads), ...writes, ...probes];
  // Successes in between keep the run from being stopped as one that makes no progress.
  const paced = script.map((reply, index) => together(write(`ok${index}`, "x"), reply));
  const { results } = await work.turn([...paced, read("../data/in")], ["-C", "data", "--deny", "bash"]);

  expect(results.pop()).toBe("inside\n");
  const refusals = results.filter((text) => !text.startsWith("Created ok"));
  expect(refusals).toEqual(Array(reads.length + writes.length + probes.length).fill(expect.stringMatching(/^Denied/)));
  expect(results.join()).not.toContain("classified");
  expect([work.read("out/f"), work.read("data-old/f")]).toEqual(["classified\n", "classified\n"]);
  expect([readdirSync(work.dir), readdirSync(work.path("out"))]).toEqual([
    ["data", "data-old", "out"],
    ["d", "f"],
  ]);
});

test("an approved edit outside the workspace is shown first, and then made", async () => {
  const previews = [];
  const bench = await workbench({}, { approve: ({ preview }) => previews.push(preview?.patch) > 0 });
  writeFiles(bench.root, { f: "a\n" });
  expect((await bench.one(edit("../f", "a", "b"))).status).toBe("ok");
  expect(previews).toEqual([`--- ${bench.root}/f\n+++ ${bench.root}/f\n@@ -1,1 +1,1 @@\n-a\n+b\n`]);
  expect(bench.read("../f")).toBe("b\n");
});

test("a file that may not be read shows through no search or failed edit", async () => {
  const files = { "vault.txt": "token=hunter2\n", "a.txt": "token=none\n" };
  const bench = await workbench(files, { permissions: { deny: ["read(vault.txt)"] } });
  const [found, right, wrong, probe] = await bench.all(
    ...[search("token"), search("hunter2"), search("hunter3"), edit("vault.txt", "token=hunter", "x")],
  );
  expect(found.text).toBe("a.txt:1:token=none\n\n[Left out: 1 file that may not be read without permission.]");
  expect(right.text).toBe(wrong.text);
  expect(probe.status).toBe("denied");
  expect((await bench.one(edit("vault.txt", "token=hnuter2", "x"))).text).toBe(probe.text);
});

test("a rule holds for a link's own name too", async () => {
  const bench = await workbench({ real: "token=hunter2\n" }, { permissions: { deny: ["read(links/*)"] } });
  bench.sh("mkdir links; ln -s ../real links/f");
  expect((await bench.one(read("links/f"))).status).toBe("denied");
  expect((await bench.one(edit("links/f", "token=hnuter2", "x"))).status).toBe("denied");
});
