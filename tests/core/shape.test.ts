import { readdirSync, readFileSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { expect, test } from "vitest";
import { apiSurface } from "../../scripts/declarations.ts";
import { settingsJsonSchema } from "../../scripts/settings-schema.ts";
import { project, REPO } from "../support/project.ts";

const SRC = join(REPO, "src");
const LAYERS = { core: 0, host: 1, wrappers: 3, agent: 4, sdk: 5, frontends: 6, "cli.ts": 6 };
const folderOf = (file) => file.split("/")[0];
const layerOf = (file) => LAYERS[folderOf(file)] ?? 2;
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

test("imports point only to a lower layer", () => {
  expect(imports.length).toBeGreaterThan(100);
  expect(breaking(({ file, own }) => folderOf(file) === "core" && folderOf(own ?? "") !== "core")).toEqual([]);
  expect(breaking(({ file, own }) => own && layerOf(own) > layerOf(file))).toEqual([]);
  const isSibling = ({ file, own }) =>
    own && layerOf(file) === 2 && layerOf(own) === 2 && folderOf(file) !== folderOf(own);
  expect(breaking((one) => isSibling(one) && !one.typeOnly)).toEqual([]);
});

test("front ends reach the agent only through the SDK, and only the host starts processes", () => {
  expect(breaking(({ file, own }) => own && layerOf(file) === 6 && ![0, 5, 6].includes(layerOf(own)))).toEqual([]);
  expect(breaking(({ file, module }) => module === "node:child_process" && folderOf(file) !== "host")).toEqual([]);
});

test("the loops fit on one screen", () => {
  expect(read("src/kernel/loop.ts").split("\n").length).toBeLessThanOrEqual(40);
});

test("the system prompt and all ten tools stay within 7,500 bytes", async () => {
  const [{ system, body, toolNames }] = (await project().turn([])).model.requests;
  expect(toolNames).toHaveLength(10);
  expect(Buffer.byteLength(system + JSON.stringify(body.tools))).toBeLessThanOrEqual(7500);
});

test("the SDK's declarations have not changed by accident (npm run generate accepts a change)", () => {
  const surface = apiSurface();
  expect(surface).toBe(read("tests/fixtures/sdk-declarations.txt"));
  // Each of these shares a file with a published type.
  expect(surface).not.toMatch(/\b(Tool|Action|Model|ContextUse|MODES|NO_USAGE)\b/);
});

test("the settings' JSON Schema is up to date (npm run generate rewrites it)", () => {
  expect(settingsJsonSchema()).toBe(read("config.schema.json"));
});
