// Idle CPU, then keystroke latency and memory as a session grows, each turn reading 50 KB. Linux only.
// npm run build && npx tsx bench/terminal.ts [TURNS]; set ZENCODE_BIN to measure the binary.
import { readFileSync } from "node:fs";
import { setTimeout as pause } from "node:timers/promises";
import { scriptedTerminal } from "../scripts/scripted-terminal.ts";
import { KEY, type openTerminal } from "../tests/support/terminal.ts";

type Terminal = ReturnType<typeof openTerminal>;

const TURNS = Number(process.argv[2] ?? 2000);
const KEYSTROKES = 41;
const IDLE_SECONDS = 5;
const TICK_MS = 10;

let turn = 0;
const stage = await scriptedTerminal({
  files: { "big.txt": `${"some words ".repeat(9)}\n`.repeat(500) },
  reply: ({ messages }) =>
    messages.at(-1)?.content === `Turn ${turn}`
      ? { calls: [["read_file", { path: "big.txt" }]] }
      : { text: `That was **turn ${turn}**.` },
  args: [],
  columns: 100,
  rows: 30,
});

function cpuMs({ pid }: Terminal): number {
  const fields = readFileSync(`/proc/${pid}/stat`, "utf8").split(") ")[1]?.split(" ") ?? [];
  return (Number(fields[11]) + Number(fields[12])) * TICK_MS;
}

async function measure(terminal: Terminal): Promise<Record<string, number>> {
  const latencies: number[] = [];
  for (let typed = 1; typed <= KEYSTROKES; typed++) {
    const start = performance.now();
    terminal.type("x");
    await terminal.until(() => terminal.caretColumn() === 2 + typed);
    latencies.push(performance.now() - start);
  }
  terminal.type(KEY.ctrl("u"));
  await pause(2000); // for the runtime to finish collecting
  const [cpu, written] = [cpuMs(terminal), terminal.raw().length];
  await pause(IDLE_SECONDS * 1000);
  const kilobytes = /VmRSS:\s+(\d+)/.exec(readFileSync(`/proc/${terminal.pid}/status`, "utf8"))?.[1];
  return {
    "median key ms": Number(latencies.sort((a, b) => a - b)[KEYSTROKES >> 1]?.toFixed(1)),
    "resident MB": Math.round(Number(kilobytes) / 1024),
    [`CPU ms in ${IDLE_SECONDS} s idle`]: cpuMs(terminal) - cpu,
    "bytes drawn idle": terminal.raw().length - written,
  };
}

async function open(...args: string[]): Promise<Terminal> {
  const start = performance.now();
  const terminal = stage.open(...args);
  await terminal.see("›");
  const visible = performance.now() - start;
  await terminal.see("% context");
  console.log(`Prompt visible in ${visible.toFixed(0)} ms, agent open in ${(performance.now() - start).toFixed(0)} ms`);
  return terminal;
}

const table: Record<string, Record<string, number>> = {};
const terminal = await open();
table["at start"] = await measure(terminal);
for (turn = 1; turn <= TURNS; turn++) {
  // A key after Enter says at once that this is no paste.
  terminal.type(`Turn ${turn}`, KEY.enter, KEY.ctrl("e"));
  await terminal.until(() => new RegExp(`turn ${turn}\\.\\n\\n─ Done`).test(terminal.screen()));
  if (turn % Math.ceil(TURNS / 4) === 0) table[`turn ${turn}`] = await measure(terminal);
}
await terminal.kill("SIGTERM");
const reopened = await open("--continue");
table.reopened = await measure(reopened);
await reopened.kill("SIGTERM");
stage.close();
console.table(table);
