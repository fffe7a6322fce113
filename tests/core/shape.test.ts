import { readdirSync, readFileSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { expect, test } from "vitest";
import { apiSurface } from "../../scripts/declarations.ts";
import { settingsJsonSchema } from "../../scripts/settings-schema.ts";
import { startModel } from "../support/model-server.ts";
import { project, REPO } from "../support/project.ts";

const SRC = join(REPO, "src");
/** Each folder may import those before it. */
const LAYERS = [
  "util",
  "host kernel permissions settings models",
  "features",
  "agent apps frontends index.ts experimental.ts cli.ts",
];
const folderOf = (file) => file.split("/")[0];
const layerOf = (file) => LAYERS.findIndex((folders) => folders.split(" ").includes(folderOf(file)));
const featureOf = (file) => /^features\/([^/]+)\//.exec(file ?? "")?.[1];
const read = (path) => readFileSync(join(REPO, path), "utf8");

const imports = readdirSync(SRC, { recursive: true, encoding: "utf8" })
  .filter((file) => file.endsWith(".ts"))
  .flatMap((file) =>
    [...read(`src/${file}`).matchAll(/^(?:import|export)( type)?\b[^;=(]*?"([^"\n]+)";$|\bimport\("([^"]+)"\)/gm)].map(
      ([, type, named, lazy]) => {
        const module = named ?? lazy;
        const own = module.startsWith(".") && relative(SRC, join(SRC, dirname(file), module));
        return { file, module, typeOnly: Boolean(type), own: own && !own.startsWith("..") ? own : undefined };
      },
    ),
  );
const breaking = (isBroken) => imports.filter(isBroken).map(({ file, module }) => `${file} imports ${module}`);

test("imports point only to a lower layer, so the kernel knows no feature", () => {
  expect(imports.length).toBeGreaterThan(100);
  expect(breaking(({ file }) => layerOf(file) < 0)).toEqual([]);
  expect(
    breaking(({ file, own, typeOnly }) => own && layerOf(own) > Math.max(layerOf(file), typeOnly ? 1 : 0)),
  ).toEqual([]);
  expect(breaking(({ file, module }) => module === "node:child_process" && folderOf(file) !== "host")).toEqual([]);
});

test("a feature is reached only through its one line in the list", () => {
  const entering = imports.filter(({ file, own }) => featureOf(own) && featureOf(own) !== featureOf(file));
  const folders = readdirSync(join(SRC, "features")).filter((name) => name !== "index.ts");
  expect(entering.map(({ file, own }) => `${file} imports ${own}`).sort()).toEqual(
    folders.map((name) => `features/index.ts imports features/${name}/index.ts`).sort(),
  );
});

test("no file's code depends on itself, even through import()", () => {
  const done = new Set();
  function cycleFrom(file, trail) {
    if (trail.includes(file)) return [...trail.slice(trail.indexOf(file)), file].join(" > ");
    if (done.has(file)) return undefined;
    const next = imports.filter((one) => one.file === file && one.own && !one.typeOnly);
    const cycle = next.map(({ own }) => cycleFrom(own, [...trail, file])).find(Boolean);
    done.add(file);
    return cycle;
  }
  expect(imports.map(({ file }) => cycleFrom(file, [])).filter(Boolean)).toEqual([]);
});

test("the vendors' packages supply only types", () => {
  const vendors = imports.filter(({ module }) => /^(openai|@anthropic-ai\/sdk|@google\/genai)(\/|$)/.test(module));
  expect(vendors.length).toBeGreaterThan(0);
  expect(vendors.filter(({ typeOnly }) => !typeOnly)).toEqual([]);
});

test("nothing writes to the process's streams but through util/print.ts, which waits for them at the end", () => {
  const files = [...new Set(imports.map(({ file }) => file))];
  expect(files.filter((file) => /process\.std(out|err)(\.write|\))/.test(read(`src/${file}`)))).toEqual([]);
});

test("the loops fit on one screen", () => {
  expect(read("src/kernel/loop.ts").split("\n").length).toBeLessThanOrEqual(40);
});

test("the system prompt and all eleven tools stay within 6,000 bytes", async () => {
  const model = await startModel([]);
  await project().run(["--plain", ...model.args], { stdin: "Hello.\n" });
  const [{ system, body, toolNames }] = model.requests;
  expect(toolNames).toHaveLength(11);
  expect(toolNames).toContain("ask_user");
  expect(Buffer.byteLength(system + JSON.stringify(body.tools))).toBeLessThanOrEqual(6000);
});

test("the SDK's declarations have not changed by accident (npm run generate accepts a change)", () => {
  const surface = apiSurface();
  expect(surface).toBe(read("tests/fixtures/sdk-declarations.txt"));
  // Each of these shares a file with a published type.
  expect(surface).not.toMatch(/\b(Tool|Action|Model|ContextUse|MODES|NO_USAGE)\b/);
});

test("the settings' JSON Schema is up to date (npm run generate rewrites it)", async () => {
  expect(await settingsJsonSchema()).toBe(read("config.schema.json"));
});
