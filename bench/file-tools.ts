// How the file tools cope with size. Run with `npx tsx bench/file-tools.ts [FILES]`; it needs 1.5 GB of disk.
import { appendFileSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Model } from "../src/core/model.ts";
import type { Live } from "../src/core/tool.ts";
import { locate } from "../src/host/place.ts";
import { fileTools } from "../src/tools/files.ts";

const FILES = Number(process.argv[2] ?? 100_000);
const root = mkdtempSync(join(tmpdir(), "zencode-bench-"));
const { signal } = new AbortController();
const tools = fileTools({
  place: locate(root, { HOME: root }),
  policy: { mayRead: () => true },
  session: { putBlob: () => "" },
  model: () => ({ contextWindow: 200_000 }) as Model,
});
const rows: Record<string, { ms: number; peakMb: number; answer: string }> = {};

async function measure(label: string, name: string, input: object, times = 1): Promise<void> {
  const tool = tools.find((candidate) => candidate.name === name);
  const start = performance.now();
  let answer = "";
  for (let run = 0; run < times; run++) {
    answer = await Promise.resolve(tool?.plan(input as never, signal))
      .then((action) => action?.run({ signal } as Live))
      .then((output) => String(output?.content), String);
  }
  rows[label] = {
    ms: Number(((performance.now() - start) / times).toFixed(2)),
    peakMb: Math.round(process.resourceUsage().maxRSS / 1024),
    answer: answer.trimEnd().split("\n").at(-1)?.slice(0, 60) ?? "",
  };
}

function source(lines: number): string {
  return Array.from({ length: lines }, (_, line) => `  const value${line} = compute(${line}, "some text");\n`).join("");
}

try {
  writeFileSync(join(root, "small"), source(100));
  await measure("read 4 KB", "read_file", { path: "small" }, 2000);

  const block = Buffer.from(source(20_000));
  const blocks = Math.ceil(2 ** 30 / block.length);
  for (let count = 0; count < blocks; count++) appendFileSync(join(root, "huge"), block);
  await measure("read 1 GB, start", "read_file", { path: "huge" });
  await measure("read 1 GB, end", "read_file", { path: "huge", offset: blocks * 20_000 });
  await measure("search 1 GB", "search", { path: "huge", pattern: "value19999" });
  rmSync(join(root, "huge"));

  for (let file = 0; file < FILES; file++) {
    const folder = join(root, `package${file % 50}`, `part${file % 1000}`);
    if (file < 1000) mkdirSync(folder, { recursive: true });
    writeFileSync(join(folder, `module${file}.ts`), `export const name${file} = 1;\n`);
  }
  await measure(`list ${FILES} files`, "list_files", {});
  await measure("list by glob", "list_files", { glob: "module77*.ts" });
  await measure("search, all match", "search", { pattern: "export" });
  await measure("suggest a name", "read_file", { path: "modul77.ts" });

  writeFileSync(join(root, "big"), source(200_000));
  const edit = (old_text: string, new_text: string, replace_all = false): object => ({
    path: "big",
    edits: [{ old_text, new_text, replace_all }],
  });
  await measure("edit 10 MB", "edit_file", edit("value150000 ", "other "));
  await measure("edit, loosely", "edit_file", edit("\tconst value7 =", "\tlet value7 ="));
  await measure("edit, no match", "edit_file", edit("const value9 = compete(9", "x"));
  await measure("edit 20,000 places", "edit_file", edit("0, ", "0,\n", true));
  await measure("rewrite 10 MB", "write_file", { path: "big", content: source(190_000).replaceAll("const", "let") });
  console.table(rows);
} finally {
  rmSync(root, { recursive: true, force: true });
}
