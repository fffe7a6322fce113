// What the first and later requests cost a fresh process, with Node's own fetch and with ours: npx tsx bench/fetch.ts
import { execFile } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { promisify } from "node:util";
import { buildSync } from "esbuild";

const RUNS = 7;
const LATER = 20;

const server = createServer((request, response) => {
  request.resume().on("end", () => response.end("data: {}\n\n".repeat(200)));
});
await once(server.listen(0, "127.0.0.1"), "listening");
const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;

function program(client: string): string {
  const contents = `
    import { nodeFetch } from "../src/providers/node-fetch.ts";
    const ask = async () => (await ${client}(new URL("${url}"), { method: "POST", body: "x".repeat(20000) })).text();
    const start = performance.now();
    await ask();
    const first = performance.now();
    for (let count = 0; count < ${LATER}; count++) await ask();
    const later = (performance.now() - first) / ${LATER};
    process.on("exit", () => {
      const { userCPUTime, systemCPUTime, maxRSS } = process.resourceUsage();
      console.log(JSON.stringify([first - start, later, (userCPUTime + systemCPUTime) / 1000, maxRSS / 1024]));
    });`;
  const stdin = { contents, resolveDir: import.meta.dirname };
  return buildSync({ stdin, bundle: true, write: false, format: "esm", platform: "node" }).outputFiles[0]?.text ?? "";
}

const table: Record<string, Record<string, number>> = {};
for (const client of ["fetch", "nodeFetch"]) {
  const args = ["--input-type=module", "-e", program(client)];
  const runs: number[][] = [];
  while (runs.length < RUNS)
    runs.push(JSON.parse((await promisify(execFile)(process.execPath, args, { env: {} })).stdout));
  const median = (column: number): number =>
    Number(
      runs
        .map((run) => run[column] ?? 0)
        .sort((a, b) => a - b)
        [RUNS >> 1]?.toFixed(1),
    );
  table[client] = { "first ms": median(0), "later ms": median(1), "process CPU ms": median(2), "peak MB": median(3) };
}
console.table(table);
server.close();
