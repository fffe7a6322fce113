// What the sandbox costs: for each command, and for 100 MB through a port or the proxy. All traffic is on loopback.
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { type Case, MB, runCases } from "./support/cases.ts";
import { type Figures, insist, median } from "./support/figures.ts";
import { type Step, turn } from "./support/headless.ts";
import { newStage, put } from "./support/stage.ts";

const COMMANDS = 100;
/** Flat memory: what 1 GB of traffic may cost beyond 1 MB. */
const GROWTH_MB = 60;
const AUTO = "--mode=auto";

/** All are the shell's own, so they differ only in what is known of them. Ports are looked at only for the last. */
const KINDS = {
  "A command that only reads": "echo",
  "One that may write": "test a && echo",
  "One that may also connect": ": && echo",
};

const commands: Case = () => async (agent) => {
  const figures: Figures = {};
  for (const [title, program] of Object.entries(KINDS)) {
    const stage = newStage([["a", "a"]]);
    put(stage.home, [
      [".npm/a", ""],
      [".cache/a", ""],
    ]);
    const steps = Array.from({ length: COMMANDS }, (_, at) => ({
      call: agent.shell(`${program} ${at} ${at}`),
      expect: [`${at}`, "status 0"],
    }));
    const { stepMs, cpuMs } = await turn(agent, stage, steps, { args: [AUTO] });
    figures[`${title}, CPU ms for ${COMMANDS}`] = cpuMs;
    Object.assign(figures, { [`${title}, ms`]: median(stepMs), [`${title}, the first, ms`]: stepMs[0] });
  }
  return figures;
};

/** Sends as many megabytes as the path says. It also stands in for the user's own proxy, and then for every host. */
async function startSource(): Promise<{ port: number; close(): void }> {
  const block = Buffer.alloc(MB);
  const server = createServer(({ url = "" }, response) => {
    pipeline(Readable.from(Array(Number(url.split("/").at(-1))).fill(block)), response).catch(() => {});
  });
  server.on("connect", (_, socket) => socket.write("HTTP/1.1 200 OK\r\n\r\n", () => server.emit("connection", socket)));
  await once(server.listen(0, "127.0.0.1"), "listening");
  return { port: (server.address() as AddressInfo).port, close: () => void server.close().closeAllConnections() };
}

/** The reader starts late, so that whatever does not hold the sender back must keep it all. */
function transfer(title: string, curl: (port: number) => string): Case {
  return () => async (agent) => {
    const { port, close } = await startSource();
    async function send(megabytes: number): Promise<{ ms: number; peakMb: number }> {
      const stage = newStage();
      const proxy = `http://127.0.0.1:${port}`;
      Object.assign(stage.env, { HTTP_PROXY: proxy, HTTPS_PROXY: proxy, NO_PROXY: "127.0.0.1" });
      const command = `${curl(port)}/${megabytes} | { sleep 1; wc -c; }`;
      // The first step lets the helper that opens ports come and go.
      const steps: Step[] = [
        { call: agent.shell("sleep 0.3"), expect: [] },
        { call: agent.shell(command), expect: [String(megabytes * MB)] },
      ];
      const args = [AUTO, `--allow=port(${port})`, "--allow=network(source.invalid)"];
      const { stepMs, peakMb } = await turn(agent, stage, steps, { args });
      return { ms: (stepMs[1] ?? Number.NaN) - 1000, peakMb };
    }
    try {
      const [least, usual, most] = [await send(1), await send(100), await send(1024)];
      insist(most.peakMb - least.peakMb <= GROWTH_MB, `Memory grew from ${least.peakMb} to ${most.peakMb} MB.`);
      const peaks = [least, usual, most].map(({ peakMb }) => Math.round(peakMb)).join(", ");
      return { [`${title}: 100 MB, ms`]: usual.ms, [`${title}: peak MB with 1 MB, 100 MB and 1 GB`]: peaks };
    } finally {
      close();
    }
  };
}

await runCases({
  commands,
  port: transfer("A port", (port) => `curl -s http://127.0.0.1:${port}`),
  proxy: transfer("The proxy", () => "curl -s http://source.invalid"),
  tunnel: transfer("A tunnel through the proxy", () => "curl -sp http://source.invalid"),
});
