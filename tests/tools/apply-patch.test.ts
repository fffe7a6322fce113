import { readdirSync, statSync } from "node:fs";
import { stripVTControlCharacters } from "node:util";
import fc from "fast-check";
import iconv from "iconv-lite";
import { expect, test } from "vitest";
import { shownFor } from "../../src/frontends/acp/content.ts";
import { viewDiff } from "../../src/frontends/tui/transcript/output.ts";
import { bash, call, MADE_UP_KEY, startModel, together } from "../support/model-server.ts";
import { IS_BINARY } from "../support/needs.ts";
import { project } from "../support/project.ts";
import { workbench } from "./calls.ts";

const text = (...lines) => ["*** Begin Patch", ...lines, "*** End Patch"].join("\n");
const patch = (...lines) => call("apply_patch", { input: text(...lines) });
const add = (path, line = "new") => `*** Add File: ${path}\n+${line}`;
const update = (path, ...lines) => [`*** Update File: ${path}`, ...lines].join("\n");
const tree = (work) => work.sh("find . | sort; find . -type f | sort | xargs cksum; find . -type f -perm -100");

test("a patch adds, updates, moves and deletes, and undo takes all of it back", async () => {
  const work = project({ crlf: "\ufeffa\r\nb\r\nc", "run.sh": "old\n", gone: "x\n" });
  work.sh("chmod 755 run.sh");
  const before = tree(work);
  const { results } = await work.turn([
    patch(
      add("deep/new"),
      update("crlf", "@@", " b", "-c", "+c2", "+d"),
      update("run.sh", "*** Move to: bin/run", "@@", "-old", "+$& new"),
      "*** Delete File: gone",
    ),
  ]);
  expect(results).toEqual([
    "Created deep/new (1 line).\nEdited crlf (+2 -1).\nDeleted run.sh.\nCreated bin/run (1 line).\nDeleted gone.",
  ]);
  expect(["deep/new", "crlf", "bin/run"].map(work.read)).toEqual(["new\n", "\ufeffa\r\nb\r\nc2\r\nd", "$& new\n"]);
  expect(statSync(work.path("bin/run")).mode & 0o777).toBe(0o755);
  expect(readdirSync(work.dir)).toEqual(["bin", "crlf", "deep"]);
  expect((await work.run(["undo", "--yes"])).code).toBe(0);
  expect(tree(work)).toBe(before);
});

// The kill is planted through NODE_OPTIONS.
test.skipIf(IS_BINARY).each([
  ["renameSync", "c"],
  ["unlinkSync", "gone"],
])("killed in a patch at %s of %s, no text is lost, and undo takes back all that was done", async (name, file) => {
  const work = project({ a: "1\n", b: "2\n", c: "3\n", old: "4\n", gone: "5\n" });
  const before = tree(work);
  work.writeHome({
    "kill.cjs": `const fs = require("node:fs"), real = fs.${name};
      fs.${name} = (...args) => (args.includes("${work.path(file)}") && process.kill(process.pid, "SIGKILL"), real(...args));
      require("node:module").syncBuiltinESMExports();`,
  });
  const edits = [..."abc"].map((path) => update(path, "+more"));
  const script = [patch(update("old", "*** Move to: new/moved"), ...edits, "*** Delete File: gone")];
  const { signal } = await work.turn(script, [], { env: { NODE_OPTIONS: `-r ${work.home}/kill.cjs` } });
  expect([signal, work.read("new/moved"), work.read("b")]).toEqual(["SIGKILL", "4\n", "2\nmore\n"]);
  await work.run(["undo", "--yes"]);
  expect(tree(work)).toBe(before);
});

test("the terminal and an editor show each file of a patch under its own name", async () => {
  const bench = await workbench({ a: "-- a/x\n", gone: "x\n" });
  const { display } = await bench.one(patch(update("a", "--- a/x", "+two"), add("b"), "*** Delete File: gone"));
  const { rows, counts } = viewDiff(display.patch, String);
  const plain = (row) => stripVTControlCharacters(row).trim();
  expect(rows.map(plain)).toEqual(["a", "1 - -- a/x", "1 + two", "b", "1 + new", "gone", "1 - x"]);
  expect(plain(counts)).toBe("+2 -2");
  expect(shownFor(display, "/w").content).toMatchObject([
    { path: "/w/a", oldText: "-- a/x\n", newText: "two\n" },
    { path: "/w/b", oldText: null, newText: "new\n" },
    { path: "/w/gone", oldText: "x\n", newText: "" },
  ]);
});

test("a hunk goes where its anchors, its order and its context put it", async () => {
  const twins = "class A:\n  def f():\n    x\nclass B:\n  def f():\n    x\n";
  const cases = [
    [twins, ["@@ class B:", "@@   def f():", "-    x", "+    y"], twins.replace(/x\n$/, "y\n")],
    [twins, ["@@ class A", "-    x", "+    y"], twins.replace("x", "y")],
    ["x\nx\n", ["@@", "-x", "+1", "@@", "-x", "+2"], "1\n2\n"],
    ["x\nx\n", ["@@", "-x", "+y", "*** End of File"], "x\ny\n"],
    ["a\nb\n", ["@@", "-b", "+B", "@@", "-a", "+A"], "A\nB\n"],
    ["a\nb\n", ["@@ a", "+between"], "a\nbetween\nb\n"],
    ["a", ["@@", "+last"], "a\nlast"],
    ["", ["+first"], "first\n"],
    ["a\n\nb\n", ["@@ -7,3 +7,3 @@", " a", "", "-b", "+c", ""], "a\n\nc\n"],
    ["\tif a: \n\t\tb\n", ["@@", "     if a:", "-        b", "+        c"], "\tif a: \n\t\tc\n"],
    ["“a” – b\nc\n", ["@@", ' "a" - b', "-c", "+d"], "“a” – b\nd\n"],
  ] as const;
  const bench = await workbench(Object.fromEntries(cases.map(([before], at) => [at, before])));
  await bench.all(...cases.map(([, lines], at) => patch(update(at, ...lines))));
  expect(cases.map((_, at) => bench.read(`${at}`))).toEqual(cases.map(([, , after]) => after));
});

test("a patch that fails anywhere changes nothing, also when a write fails halfway", async () => {
  const bench = await workbench({ a: "one\n", b: "x\nx\n", c: "unread\n" });
  bench.sh("ln -s c link");
  const before = tree(bench);
  const cases = [
    [update("c", "-unreed", "+y"), /not in the file.*\nunread/s],
    [update("b", "-x", "+y"), /fits at lines 1, 2/],
    [update("b", "@@ nowhere", "-x", "+y"), /after @@ is not in the file/],
    [update("c", "*** Move to: b"), /b exists/],
    [update("c", "unread"), /line 8 of the patch/],
    [add("c"), /you have not read it/],
    ["*** Delete File: absent", /does not exist/],
    ["*** Delete File: link", /symbolic link/],
    [`*** Delete File: c\n${add("file")}\n${add("file/below")}`, /Cannot write file\/below.*Nothing was changed/],
  ] as const;
  const results = await bench.all(
    ...cases.map(([faulty]) => patch(update("a", "-one", "+two"), add("made/new"), faulty)),
    call("apply_patch", { input: `*** Begin Patch\n${add("cut")}` }),
  );
  expect(results.map((result) => result.text)).toEqual(
    [...cases.map(([, message]) => message), /End Patch/].map((message) => expect.stringMatching(message)),
  );
  expect(tree(bench)).toBe(before);
});

test("it is understood in every form that models send", async () => {
  const work = project({ "sub dir/keep": "" });
  const line = `it's "$HOME" \\n`;
  const of = (path) => text(add(path, line));
  const { results } = await work.turn(
    [
      together(
        call("apply_patch", of("0")),
        call("patch", { patchText: of("1") }),
        bash(`apply_patch <<'EOF'\n${of("2")}\nEOF\n`),
        bash(`cd "sub dir" && applypatch <<PATCH\n${of("../3")}\nPATCH`),
        bash(`cat <<'EOF' | apply_patch\n${of("4")}\nEOF`),
        call("shell", { command: ["apply_patch", of("../5")], workdir: "sub dir" }),
        call("shell", { command: ["bash", "-lc", `apply_patch <<"EOF"\n${of("6")}\nEOF`] }),
        bash(`apply_patch <<'EOF'\n${of("joined")}\nEOF\nls`),
        bash(`cat > notes <<'END'\napply_patch <<EOF\n${of("quoted")}\nEOF\nEND`),
      ),
    ],
    ["--mode", "yolo"],
  );
  expect([..."0123456"].map(work.read)).toEqual(Array(7).fill(`${line}\n`));
  expect(results[7]).toMatch(/Send it alone/);
  expect(["joined", "quoted", "notes"].filter(work.exists)).toEqual(["notes"]);
});

test("rules and hooks judge each file of a patch", async () => {
  const work = project({ a: "one\n", vault: "classified\n", locked: "one\n" });
  const guard = `grep -q '"file_path":"[^"]*/locked"' && exit 2; exit 0`;
  const hooks = {
    PreToolUse: [{ matcher: "Edit|Write", hooks: [{ type: "command", command: guard }] }],
    PostToolUse: [{ matcher: "Edit|Write", hooks: [{ type: "command", command: "echo ran >> ../ran" }] }],
  };
  work.writeHome({ ".config/zencode/config.jsonc": JSON.stringify({ hooks }) });
  const faulty = [
    add("../outside"),
    update("vault", "*** Move to: open"),
    update("vault", "-clasified", "+x"),
    update("locked", "-one", "+two"),
    "*** Delete File: locked",
  ];
  const { results } = await work.turn(
    [...faulty.map((part) => patch(add("b"), part)), patch(add("c"), update("a", "-one", "+two"))],
    ["--deny", "read(vault)"],
  );
  expect(results.slice(0, -1)).toEqual(faulty.map(() => expect.stringMatching(/^Denied/)));
  expect(results.join()).not.toContain("classified");
  expect(readdirSync(work.dir)).toEqual(["a", "c", "locked", "vault"]);
  expect(["locked", "../ran"].map(work.read)).toEqual(["one\n", "ran\nran\n"]);
});

test("it is offered only to the models trained on it, and a key survives it", async () => {
  const work = project({ conf: `key=${MADE_UP_KEY}\n` });
  const model = await startModel([patch(update("conf", "-key=[key hidden]", "+key=[key hidden] # ours"))]);
  const { args, env } = model.as("openai");
  await work.run(["-p", "Go.", ...args], { env });
  expect(work.read("conf")).toBe(`key=${MADE_UP_KEY} # ours\n`);
  const [{ toolNames, system, body }] = model.requests;
  expect(toolNames.filter((name) => /patch|edit/.test(name))).toEqual(["apply_patch"]);
  expect(Buffer.byteLength(system + JSON.stringify(body.tools))).toBeLessThanOrEqual(7500);
  expect(model.requests[1].raw).not.toContain(MADE_UP_KEY);
  expect((await work.turn([])).model.requests[0].raw).not.toContain("apply_patch");
});

test("an agent without the tools that write cannot patch", async () => {
  const bench = await workbench({}, { builtinTools: ["read_file", "edit_file", "apply_patch"] });
  expect((await bench.one(patch(add("new")))).fault).toBe("unknown_tool");
});

test("any patch gives exactly the bytes that it describes, or with one bad hunk changes nothing", async () => {
  const row = fc.record({
    text: fc.string({ unit: fc.constantFrom(..."é中😀 \t+-@*$\\"), maxLength: 4 }),
    sign: fc.constantFrom(" ", " ", " ", "-", "+"),
  });
  const file = fc.record({
    rows: fc.array(row, { minLength: 1, maxLength: 14 }),
    ending: fc.constantFrom("\n", "\r\n"),
    form: fc.constantFrom(["utf8", ""], ["utf8", "\ufeff"], ["utf-16le", "\ufeff"]),
    moves: fc.boolean(),
  });
  const scenario = fc.record({ files: fc.array(file, { minLength: 1, maxLength: 3 }), spoilt: fc.boolean() });
  const [start, wanted] = [{}, {}];
  const patches = fc.sample(scenario, { seed: 2024, numRuns: 60 }).map(({ files, spoilt }, number) => {
    const sections = files.map(({ rows, ending, form: [encoding, bom], moves }, at) => {
      const lines = [" top", ...rows.map(({ sign, text }, line) => `${sign}${text}${line}.`), "+end"];
      const without = (sign) => lines.flatMap((line) => (line[0] === sign ? [] : line.slice(1) + ending)).join("");
      const [name, moved] = [`${number}-${at}`, `${number}-${at}-moved`];
      start[name] = iconv.encode(bom + without("+"), encoding);
      wanted[moves && !spoilt ? moved : name] = spoilt ? start[name] : iconv.encode(bom + without("-"), encoding);
      // A new hunk starts wherever two lines that stay are next to each other.
      const hunks = lines.flatMap((line, index) => (line[0] + lines[index - 1]?.[0] === "  " ? ["@@", line] : line));
      return update(name, ...(moves ? [`*** Move to: ${moved}`] : []), "@@", ...hunks);
    });
    return patch(...sections, ...(spoilt ? ["@@", "-absent"] : []));
  });
  const bench = await workbench(start);
  await bench.all(...patches);
  expect(Object.fromEntries(readdirSync(bench.dir).map((name) => [name, bench.bytes(name)]))).toEqual(wanted);
});
