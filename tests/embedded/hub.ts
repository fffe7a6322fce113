import { createHash } from "node:crypto";
import { once } from "node:events";
import { createServer, type RequestListener } from "node:http";
import type { AddressInfo } from "node:net";
import { onTestFinished } from "vitest";

export async function serve(listener: RequestListener) {
  const server = createServer(listener).listen(0, "127.0.0.1");
  await once(server, "listening");
  const close = () => {
    server.closeAllConnections();
    server.close();
  };
  onTestFinished(close);
  return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, close };
}

/** A model hub on loopback which, like the real one, redirects each download to another origin. */
export async function startHub(files: Record<string, Buffer>) {
  const faults: { at?: number; how?: "drop" | "hang"; ignoresRange?: boolean; damages?: boolean; size?: number } = {};
  const listings: { url: string; token?: string }[] = [];
  const downloads: { name: string; range?: string; token?: string }[] = [];
  const store = await serve(({ url = "", headers }, response) => {
    const name = decodeURIComponent(url.split("/stored/")[1]);
    downloads.push({ name, range: headers.range, token: headers.authorization });
    const start = faults.ignoresRange ? 0 : Number(/\d+/.exec(headers.range ?? "0"));
    const body = faults.damages ? Buffer.alloc(files[name].length) : files[name].subarray(start);
    response.writeHead(start ? 206 : 200, { "content-length": body.length });
    if (faults.at === undefined) response.end(body);
    else response.write(body.subarray(0, faults.at), () => faults.how === "drop" && response.socket?.end());
  });
  const hub = await serve(({ url = "", headers }, response) => {
    const name = url.split("/resolve/main/")[1];
    if (name) return response.writeHead(302, { location: `${store.url}/stored/${name}` }).end();
    listings.push({ url, token: headers.authorization });
    if (url.includes("/secret/")) return response.writeHead(401).end();
    const listed = Object.entries(files).map(([path, data]) => ({
      type: "file",
      path,
      size: faults.size ?? data.length,
      lfs: { oid: createHash("sha256").update(data).digest("hex") },
    }));
    return response.end(JSON.stringify(listed));
  });
  return { ...hub, env: { HF_ENDPOINT: hub.url }, faults, listings, downloads };
}
