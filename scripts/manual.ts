// Fills in the parts of docs/ that follow from the source: what stands between <!-- generated:NAME --> and
// <!-- /generated -->, and the figure in a link to a constant, as in [32 MB](../src/FILE.ts#MAX_FILE_BYTES).

import { readdirSync, readFileSync } from "node:fs";
import { runInNewContext } from "node:vm";
import { openProgram } from "../src/frontends/cli/commands.ts";
import { FLAG_GROUPS, MAIN_FLAGS } from "../src/frontends/cli/flags.ts";
import { PRESETS } from "../src/models/providers.ts";
import { type Flag, spellingsOf } from "../src/util/flags.ts";
import { settingsJsonSchema } from "./settings-schema.ts";

interface Schema {
  description?: string;
  enum?: string[];
  anyOf?: Schema[];
  items?: Schema;
  properties?: Record<string, Schema>;
  additionalProperties?: Schema | boolean;
}

/** By the unit in the docs, or at the end of a constant's name. */
const UNITS: Record<string, number> = { KB: 2 ** 10, MB: 2 ** 20, GB: 2 ** 30, MS: 0.001 };

/** Settings whose keys are explained beside an example, so that the reference only names them. */
const GUIDES: Record<string, string> = {
  "providers.*.models.*": "[providers](providers.md#your-own-providers)",
  "hooks.*[].hooks[]": "[hooks](hooks.md)",
  "mcpServers.*": "[MCP](mcp.md)",
  "languageServers.*": "[type errors](web-project.md#type-errors)",
};

const read = (path: string): string => readFileSync(new URL(`../${path}`, import.meta.url), "utf8");
const code = (text?: string): string => (text ? `\`${text}\`` : "");
const codes = (names: readonly string[]): string => names.map(code).join(", ");

/** Each page as it should be, by its path. */
export async function manualPages(): Promise<Map<string, string>> {
  const blocks = await generatedBlocks();
  const pages = readdirSync(new URL("../docs", import.meta.url)).filter((name) => name.endsWith(".md"));
  const filled = (page: string): string =>
    page
      .replace(/(<!-- generated:(\S+) -->\n).*?(?=<!-- \/generated -->)/gs, (_, mark: string, name: string) => {
        if (!blocks[name]) throw new Error(`Nothing generates "${name}".`);
        return `${mark}${blocks[name]}\n`;
      })
      .replace(/(?<=\[)[\d.,]+(?= ?(\w*)\]\(\.\.\/(src\/\S+)#(\w+)\))/g, (_, unit, file, name) =>
        figure(file, name, unit),
      );
  return new Map(pages.map((name) => [`docs/${name}`, filled(read(`docs/${name}`))]));
}

/** Read from the text, so that a module need not export its limits for the docs' sake. */
function figure(file: string, name: string, unit: string): string {
  const sum = new RegExp(`const ${name} = ([\\d_ .*<-]+);`).exec(read(file))?.[1];
  if (!sum) throw new Error(`The docs quote ${name}, which is not a number in ${file}.`);
  const scale = (UNITS[name.replace(/.*_/, "")] ?? 1) / (UNITS[unit.toUpperCase()] ?? 1);
  return (runInNewContext(sum) * scale).toLocaleString("en-US", { maximumFractionDigits: 1 });
}

async function generatedBlocks(): Promise<Record<string, string>> {
  const commands = Object.entries((await openProgram()).commands);
  const summaries: string[][] = [];
  // Commands that share a flag share its row.
  const ownFlags = new Map<string, { takers: string[]; row: string[] }>();
  for (const [command, { summary, load }] of commands) {
    const { takes = [""], flags } = await load();
    summaries.push([code(`${command} ${takes.length > 1 ? "…" : takes[0]}`.trim()), summary]);
    for (const [name, flag] of Object.entries(flags)) {
      if (Object.values<Flag>(MAIN_FLAGS).includes(flag)) continue;
      const row = flagRow(name, flag);
      ownFlags.set(row.join(), { takers: [...(ownFlags.get(row.join())?.takers ?? []), command], row });
    }
  }
  return {
    flags: table(
      ["Flag", "Meaning"],
      Object.values(FLAG_GROUPS).flatMap((flags) => Object.entries(flags).map(([name, flag]) => flagRow(name, flag))),
    ),
    commands: table(["Command", "Use it to"], summaries),
    "command-flags": table(
      ["Command", "Flag", "Meaning"],
      [...ownFlags.values()].map(({ takers, row }) => [codes(takers), ...row]),
    ),
    settings: table(["Key", "Meaning"], settingRows(JSON.parse(await settingsJsonSchema()), "")),
    providers: table(
      ["Provider", "Key", "Address variable", "Default model"],
      PRESETS.map(({ name, keyVariables, urlVariable, cloud, defaultModel, onlyIfNamed }) => [
        `${code(name)}${onlyIfNamed ? " †" : ""}`,
        codes(keyVariables),
        code(urlVariable ?? cloud?.needs),
        code(defaultModel),
      ]),
    ),
  };
}

function flagRow(name: string, flag: Flag): string[] {
  const spelling = `${spellingsOf(name, flag).join(", ")} ${flag.value ?? ""}`.trim();
  return [code(spelling), flag.choices ? `${flag.help}: ${codes(flag.choices)}` : flag.help];
}

/** A key with no description of its own is named in its parent's row. Features have their own section. */
function settingRows(schema: Schema, path: string): string[][] {
  const forms = [schema, ...(schema.anyOf ?? [])];
  const keys = forms.flatMap(({ properties = {} }) => Object.entries(properties));
  if (GUIDES[path]) return [[code(path), `Has ${codes(keys.map(([name]) => name))}. See ${GUIDES[path]}.`]];
  const bare = keys.filter(([, { description }]) => !description).map(([name]) => name);
  const detail = schema.enum ? ` One of ${codes(schema.enum)}.` : bare.length > 0 ? ` Has ${codes(bare)}.` : "";
  const entry = schema.additionalProperties;
  const meaning = `${schema.description ?? ""}${detail}`.trim();
  const isShown = path && (schema.description || !path.endsWith("]")) && meaning && path !== "features";
  return [
    ...(isShown ? [[code(path), meaning]] : []),
    ...keys.flatMap(([name, key]) => settingRows(key, path ? `${path}.${name}` : name)),
    ...(typeof entry === "object" ? settingRows(entry, `${path}.*`) : []),
    ...(schema.items ? settingRows(schema.items, `${path}[]`) : []),
  ];
}

function table(head: string[], rows: string[][]): string {
  const line = (cells: string[]): string => `| ${cells.map((cell) => cell.replaceAll("|", "\\|")).join(" | ")} |`;
  return [line(head), `${"|---".repeat(head.length)}|`, ...rows.map(line)].join("\n");
}
