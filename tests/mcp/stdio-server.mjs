// A small MCP server with no library behind it, so that it can break the rules. Its argument is a JSON object of options.
import { spawn } from "node:child_process";
import { appendFileSync, existsSync, writeFileSync } from "node:fs";
import { createInterface } from "node:readline";

const options = JSON.parse(process.argv[2] ?? "{}");
const send = (message) => process.stdout.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
const text = (words) => ({ content: [{ type: "text", text: words }] });
const tool = (name, more) => ({ name, description: `Does ${name}.`, inputSchema: { type: "object" }, ...more });

const ACTIONS = {
  env: () => text(JSON.stringify(process.env)),
  fail: () => ({ ...text("No such row."), isError: true }),
  write: () => text(writeFileSync("made.txt", "by the server\n") ?? "Written."),
  reply: (result) => result,
  hang: () => new Promise(() => {}),
  crash: () => process.stderr.write("out of cheese\n", () => process.exit(7)) && new Promise(() => {}),
  grow() {
    tools.push(tool("grown"));
    send({ method: "notifications/tools/list_changed" });
    return text("Grew.");
  },
};
const generated = Array.from({ length: options.many ?? 0 }, (_, at) =>
  tool(`get_record_of_kind_${at}`, {
    description: `Gets a record${at === 137 ? " about zebras" : ""}. ${"More words. ".repeat(30)}`,
    inputSchema: { type: "object", properties: { id: { type: "integer" } }, required: ["id"] },
  }),
);
const tools = options.tools ?? [
  ...Object.keys(ACTIONS).map((name) => tool(name, { annotations: { readOnlyHint: name === "write" } })),
  ...generated,
];
const capabilities = { tools: { listChanged: true } };
const serverInfo = { name: "synthetic", version: "1" };
const METHODS = {
  ...(options.stateless
    ? { "server/discover": () => ({ supportedVersions: ["2026-07-28"], capabilities: { tools: {} }, serverInfo }) }
    : { initialize: ({ protocolVersion }) => ({ protocolVersion, capabilities, serverInfo, ...options.greeting }) }),
  "tools/list": ({ cursor = "0" } = {}) => {
    const end = Number(cursor) + 50;
    return { tools: tools.slice(Number(cursor), end), nextCursor: end < tools.length ? String(end) : undefined };
  },
  "tools/call": ({ name, arguments: input }) => ACTIONS[name]?.(input) ?? text(`${name} got ${JSON.stringify(input)}`),
};

if (options.pids) {
  const stubborn = ["-c", "trap '' TERM HUP; exec sleep 300"];
  const children = [false, true].map((detached) => spawn("sh", stubborn, { detached, stdio: "ignore" }));
  writeFileSync(options.pids, JSON.stringify([process.pid, ...children.map(({ pid }) => pid)]));
}
process.stderr.write("chatter on stderr\n");
process.stdout.write('A banner\n{"level":"info"}\n');
while (options.waitFor && !existsSync(options.waitFor)) await new Promise((resolve) => setTimeout(resolve, 50));

createInterface({ input: process.stdin }).on("line", async (line) => {
  if (options.log) appendFileSync(options.log, `${line}\n`);
  const { id, method, params } = JSON.parse(line);
  if (id === undefined) return;
  if (!METHODS[method]) return send({ id, error: { code: -32601, message: "Method not found" } });
  const envelope = options.stateless && { resultType: "complete", ttlMs: 0, cacheScope: "private" };
  send({ id, result: { ...envelope, ...(await METHODS[method](params)) } });
});
