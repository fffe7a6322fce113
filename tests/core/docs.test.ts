import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { manualPages } from "../../scripts/manual.ts";
import { loadFeatures } from "../../src/agent/project.ts";
import { FEATURES } from "../../src/features/index.ts";
import { helpFor, openProgram } from "../../src/frontends/cli/commands.ts";
import { firstWordOf, MAIN_FLAGS } from "../../src/frontends/cli/flags.ts";
import { parseRule } from "../../src/permissions/rules.ts";
import { parseWith } from "../../src/settings/parse.ts";
import { settingsSchema } from "../../src/settings/schema.ts";
import { parseFlags } from "../../src/util/flags.ts";
import { REPO } from "../support/project.ts";

const { commands: COMMANDS } = await openProgram();
const schema = await settingsSchema(await loadFeatures());
const { shape } = schema;
const read = (path) => readFileSync(join(REPO, path), "utf8");
const PAGES = [".", "docs"].flatMap((folder) =>
  readdirSync(join(REPO, folder)).flatMap((name) => (name.endsWith(".md") ? [join(folder, name)] : [])),
);
const missingFrom = (text, names) => names.filter((name) => !text.includes(name));
const flat = (code) => code.replace(/^[ \t]+/gm, "");

test("every link between pages leads to a file", () => {
  const broken = PAGES.flatMap((page) =>
    [
      ...read(page)
        .replace(/```.*?```|`[^`\n]*`/gs, "")
        .matchAll(/\]\((?!https?:|#)([^)#]+)/g),
    ]
      .filter(([, target]) => !existsSync(join(REPO, dirname(page), target)))
      .map(([, target]) => `${page}: ${target}`),
  );
  expect(broken).toEqual([]);
  const english = PAGES.filter((page) => page.startsWith("docs/") && !page.includes(".zh"));
  expect(missingFrom(read("README.md"), english)).toEqual([]);
  expect(missingFrom(read("README.zh.md").replaceAll(".zh.md", ".md"), english)).toEqual([]);
});

test("every link to a section leads to a heading", () => {
  const anchorsOf = (page) =>
    [...read(page).matchAll(/^#+ (.*)/gm)].map(([, title]) =>
      title
        .toLowerCase()
        .replace(/[^\w -]/g, "")
        .replaceAll(" ", "-"),
    );
  const broken = PAGES.flatMap((page) =>
    [...read(page).matchAll(/\]\(([\w./-]+\.md)?#([^)]+)\)/g)]
      .filter(([, file, anchor]) => !anchorsOf(file ? join(dirname(page), file) : page).includes(anchor))
      .map(([link]) => `${page}: ${link}`),
  );
  expect(broken).toEqual([]);
});

test("the generated tables and limits are up to date (npm run generate rewrites them)", async () => {
  for (const [path, page] of await manualPages()) expect(read(path), path).toBe(page);
});

test("the examples' settings, rules and flags are accepted", async () => {
  const text = PAGES.map(read).join("\n");
  const settings = text.match(/(?<=^```jsonc\n).*?(?=^```)/gms);
  const rules = read("docs/rules.md").match(/(?<=[`"])[\w+]+\([^)]*\)(?=[`"])/g);
  const lines = text
    .match(/(?<=^zencode |\| zencode |`zencode )[^`#>\n]*/gm)
    .filter((line) => !/COMMAND|-r +$/.test(line));
  expect(Math.min(settings.length, rules.length, lines.length)).toBeGreaterThan(4);
  for (const example of settings) parseWith(schema, example, example);
  for (const rule of rules) parseRule(rule);
  for (const line of lines) {
    const words = line.match(/"[^"]*"|'[^']*'|\S+/g) ?? [];
    const name = firstWordOf(words)?.value;
    parseFlags(words, name ? (await COMMANDS[name].load()).flags : MAIN_FLAGS, `It is in: zencode ${line}`);
  }
});

test("the page of events names every type, and every field of the result", () => {
  const unions =
    read("src/kernel/event.ts") +
    read("src/kernel/change.ts") +
    /type ModelDelta =.*?\n\n/s.exec(read("src/kernel/model.ts"));
  const types = [...unions.matchAll(/\btype: ("\w+"(?: \| "\w+")*)/g)].flatMap(([, names]) => names.match(/\w+/g));
  const fields = /type TurnResult = \{(.*?)^\}/ms.exec(read("src/kernel/outcome.ts"))[1].match(/(?<=^ {2})\w+/gm);
  expect(types).toEqual(expect.arrayContaining(["turn_end", "undo", "text_delta"]));
  expect(
    missingFrom(
      read("docs/events.md"),
      [...types, ...fields].map((name) => `\`${name}\``),
    ),
  ).toEqual([]);
});

test.each(["docs/how-it-works.md", "docs/how-it-works.zh.md"])("the code that %s quotes is in the source", (page) => {
  const blocks = [...read(page).matchAll(/^```ts(.*)\n([\s\S]*?)^```/gm)];
  expect(blocks.length).toBeGreaterThan(4);
  for (const [, file, code] of blocks) expect(flat(read(file.trim()))).toContain(flat(code));
  const wiring = read("src/kernel/compose.ts") + read("src/kernel/permit.ts");
  const steps = /^turn: .*\nask: .*\nact: .*/m.exec(read(page))[0].match(/(?<=[ []|^)\w+\b(?!:)/gm);
  expect(missingFrom(wiring, steps)).toEqual([]);
  const rows = read(page).match(/(?<=^\| `)\w+(?=` \|)/gm);
  expect(rows).toEqual(Object.keys(FEATURES));
});

test("the page on extensions names every part that one can give", () => {
  const quoted = (names) => names.map((name) => `\`${name}`);
  const parts = /interface Parts<.*?^\}/ms.exec(read("src/kernel/extension.ts"))[0].match(/(?<=^ {2})\w+/gm);
  expect(missingFrom(read("docs/extensions.md"), quoted(parts))).toEqual([]);
});

test("the files and folders that the map names exist", () => {
  const named = read("docs/architecture.md").match(/(?<=`)[\w/-]+(?:\.ts|\/)(?=`)/g);
  expect(named.length).toBeGreaterThan(20);
  const generated = ["dist/"];
  const exists = (path) => ["src", "."].some((root) => existsSync(join(REPO, root, path)));
  expect(named.filter((path) => !generated.includes(path) && !exists(path))).toEqual([]);
});

test("the SDK's page names every export", () => {
  const exported = read("tests/fixtures/sdk-declarations.txt").match(
    /(?<=^export (?:declare function|interface|type) )\w+/gm,
  );
  expect(exported).toContain("createAgent");
  expect(
    missingFrom(
      read("docs/sdk.md"),
      exported.map((name) => `\`${name}\``),
    ),
  ).toEqual([]);
});

test("the references name every flag, command, setting and SDK option", () => {
  const surface = [
    ...Object.keys(MAIN_FLAGS).map((flag) => `--${flag}`),
    ...Object.keys(COMMANDS).map((name) => ` ${name}`),
  ];
  expect(missingFrom(read("docs/cli.md").replaceAll("`", ""), surface)).toEqual([]);
  expect(missingFrom(helpFor(COMMANDS), surface)).toEqual([]);
  expect(missingFrom(read("docs/settings.md"), Object.keys(shape))).toEqual([]);
  const options = /interface AgentOptions \{(.*?)^\}/ms.exec(read("src/agent/api.ts"))[1].match(/(?<=^ {2})\w+/gm);
  expect(
    missingFrom(
      read("docs/sdk.md"),
      options.map((name) => `\`${name}\``),
    ),
  ).toEqual([]);
});
