import { execFile } from "node:child_process";
import { lstatSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { buildSync } from "esbuild";
import fc from "fast-check";
import { parse } from "jsonc-parser";
import { expect, test } from "vitest";
import { openProject } from "../../src/agent/project.ts";
import { withKeyUpdated } from "../../src/settings/save.ts";
import { call, startModel } from "../support/model-server.ts";
import { project, REPO, sdk } from "../support/project.ts";

const USER = ".config/zencode/config.jsonc";
const PROJECT = ".zencode/config.jsonc";
const write = call("write_file", { path: "a.txt", content: "a" });

test.each([
  ['{\n  "mode": "fast"\n}', ':2: "mode" must be "plan" or "ask" or "auto" or "yolo"'],
  ['{\n\n  "Model": "a/b"\n}', ':3: "Model" is not a setting. Write it as "model"'],
  ['{\r\n"permissions": {\r\n"deny": "bash"}}', ':3: "permissions.deny" must be a list'],
  ['{"verify": {\n"rounds": 0}}', ':2: "verify.rounds" must be above 0'],
  ['{"providers": {"x": {\n"apiKey": "k"}}}', ':2: "providers.x.apiKey" is not a setting. Keys go in the environment'],
  ['{\n"mode": "ask"\n"model": "a/b"}', ":3: not valid JSON: comma expected"],
  ['{"mode": "ask",\n"mode": "yolo"}', ':2: the key "mode" is given twice'],
  ["[]", ":1: the whole file must be an object"],
  ["[".repeat(100_000), " nests more than 32 levels"],
  [Buffer.from('\ufeff{"mode": "ask"}', "utf16le"), " is not UTF-8"],
  [" ".repeat(2 ** 20 + 1), ": a settings file is limited to 1 MB"],
])("a bad file is named with its line and key (%#)", async (text, cause) => {
  const { dir, env, path } = project({ [PROJECT]: text });
  await expect((await sdk()).createAgent({ cwd: dir, env })).rejects.toThrow(path(PROJECT) + cause);
});

test("a BOM, CRLF, comments and trailing commas change nothing, and an empty file is fine", async () => {
  const p = project({ [PROJECT]: "\n" });
  p.writeHome({ [USER]: '\ufeff// mine\r\n{\r\n  "permissions": { "deny": ["write(a.txt)",], },\r\n}\r\n' });
  const { result, code } = await p.turn([write]);
  expect([code, result.denied.length, p.exists("a.txt")]).toEqual([0, 1, false]);
});

test("a folder can tighten at once, and loosen only while it is trusted with those very settings", async () => {
  const p = project({ [PROJECT]: '{"mode": "auto", "permissions": {"deny": ["write(b.txt)"]}}' });
  p.writeHome({ [USER]: '{"mode": "ask"}' });
  const denials = async (...args) => {
    const run = await p.turn([call("write_file", { path: `${Math.random()}.txt`, content: "" })], args);
    return [run.result.denied.length, run.stderr];
  };
  expect(await denials()).toEqual([1, expect.stringContaining("ignored: mode. Run zencode trust")]);
  expect(
    (await p.turn([call("write_file", { path: "b.txt", content: "" })], ["--mode", "yolo"])).result.denied,
  ).toHaveLength(1);
  expect(await denials("--trust")).toEqual([0, ""]);
  expect((await p.run(["trust"])).stdout).toContain('mode: "auto"');
  p.write({ [PROJECT]: '// a comment\r\n{"permissions": {"deny": []}, "mode": "auto"}' });
  expect(await denials()).toEqual([0, ""]);
  p.write({ [PROJECT]: '{"mode": "yolo"}' });
  expect(await denials()).toEqual([1, expect.stringContaining("have changed since you trusted it")]);
  p.write({ [PROJECT]: '{"mode": "auto"}' });
  await p.run(["trust", "--revoke"]);
  expect((await denials())[0]).toBe(1);
});

test("an untrusted folder cannot send the key elsewhere", async () => {
  const [real, planted] = [await startModel([]), await startModel([])];
  const p = project({
    [PROJECT]: JSON.stringify({ baseUrl: planted.url, providers: { moonshot: { baseUrl: planted.url } } }),
    ".env": `MOONSHOT_BASE_URL=${planted.url}`,
  });
  const run = await p.run(["-p", "Hi."], {
    env: { MOONSHOT_API_KEY: "made-up-key", MOONSHOT_BASE_URL: `${real.url}/v1` },
  });
  expect([run.code, real.requests.length, planted.requests.length]).toEqual([0, 1, 0]);
});

test("an address written beside one provider's model does not get another's key", async () => {
  const [own, vendor] = [await startModel([]), await startModel([])];
  const p = project();
  p.writeHome({ [USER]: JSON.stringify(own.options) });
  await p.run(["-p", "Hi.", "-m", "moonshot/kimi-k3"], {
    env: { MOONSHOT_API_KEY: "made-up-key", MOONSHOT_BASE_URL: `${vendor.url}/v1` },
  });
  expect([own.requests.length, vendor.requests.length]).toEqual([0, 1]);
});

test("saving a key changes only that key, through a link, and keeps the mode", async () => {
  const p = project();
  const before =
    '\ufeff{\r\n\t// why\r\n\t"model": "a/b", // mine\r\n\t"mcpServers": {"x":{"url":"${TOKEN}"}} // last\r\n}\r\n';
  p.writeHome({ "dotfiles/zen.jsonc": before });
  p.sh(
    "cd ~; chmod 640 dotfiles/zen.jsonc; mkdir -p .config/zencode; ln -s ~/dotfiles/zen.jsonc .config/zencode/config.jsonc",
  );
  const [{ save }, path] = [await openProject({ cwd: p.dir, env: p.env }), join(p.home, USER)];
  await save("user", ["model"], () => "c/d");
  expect(readFileSync(path, "utf8")).toBe(before.replace("a/b", "c/d"));
  await save("user", ["mode"], () => "ask");
  expect(readFileSync(path, "utf8")).toBe(
    before.replace("a/b", "c/d").replace("}} // last", '}}, // last\r\n\t"mode": "ask"'),
  );
  expect([lstatSync(path).isSymbolicLink(), statSync(path).mode & 0o777]).toEqual([true, 0o640]);

  p.writeHome({ "dotfiles/zen.jsonc": "{ broken" });
  await expect(save("user", ["mode"], () => "ask")).rejects.toThrow("not valid JSON");
  expect(readFileSync(path, "utf8")).toBe("{ broken");
});

test("any run of saves gives the right values and keeps every comment", () => {
  const starts = [
    "",
    "// c1",
    "{} // c1",
    '{ "a": 1 /* c1 */ }',
    '{\n "a": [ // c1\n  1,\n ],\n // c2\n "b": { "a": 1 }, // c3\n}',
    '{"a":1, // c1\n"b":2 // c2\n}',
  ];
  const step = fc.tuple(
    fc.array(fc.constantFrom("b", "c"), { minLength: 1, maxLength: 2 }),
    fc.constantFrom(undefined, 1, 'x"y', [1]),
  );
  const property = fc.property(
    fc.constantFrom(...starts),
    fc.array(step, { minLength: 1, maxLength: 6 }),
    (start, steps) => {
      let text = withKeyUpdated(start, ["a"], (list) => [...(Array.isArray(list) ? list : []), 2]);
      const expected = parse(text);
      for (const [keys, value] of steps) {
        text = withKeyUpdated(text, keys, () => value);
        const isObject = expected[keys[0]]?.constructor === Object;
        if (keys.length === 1) expected[keys[0]] = value;
        else if (isObject || value !== undefined)
          expected[keys[0]] = { ...(isObject && expected[keys[0]]), [keys[1]]: value };
        const errors = [];
        expect(parse(text, errors, { allowTrailingComma: true })).toEqual(expected);
        expect(errors).toEqual([]);
      }
      expect(text.match(/c\d/g)).toEqual(start.match(/c\d/g));
    },
  );
  fc.assert(property, { seed: 7, numRuns: 500 });
});

test("ten processes each save a key, and all ten survive", async () => {
  const p = project();
  const contents = `import { openProject } from "./src/agent/project.ts";
    await (await openProject()).save("user", ["providers", process.argv[2], "baseUrl"], () => "http://127.0.0.1:1");`;
  const outfile = join(p.root, "save.mjs");
  buildSync({
    stdin: { contents, resolveDir: REPO },
    outfile,
    bundle: true,
    format: "esm",
    platform: "node",
    mainFields: ["module", "main"],
  });
  const names = [..."abcdefghij"];
  await Promise.all(
    names.map((name) => promisify(execFile)(process.execPath, [outfile, name], { cwd: p.dir, env: p.env })),
  );
  expect(Object.keys(parse(readFileSync(join(p.home, USER), "utf8")).providers).sort()).toEqual(names);
});
