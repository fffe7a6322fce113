import type { LookupAddress } from "node:dns";
import { get as getHttp, type IncomingMessage } from "node:http";
import { get as getHttps } from "node:https";
import type { LookupFunction } from "node:net";
import { pipeline, type Readable } from "node:stream";
import { createBrotliDecompress, createUnzip } from "node:zlib";

export const HEADERS = {
  accept: "text/markdown, text/html;q=0.9, text/*;q=0.8, application/json;q=0.8, */*;q=0.1",
  "user-agent": "ZenCode",
};

export interface Answer {
  status: number;
  header(name: string): string | undefined;
  body: AsyncIterable<Uint8Array> | readonly Uint8Array[];
  close(): void;
}

/** Connects only to `addresses`, so that the name cannot resolve to something else once it has been judged. */
export async function getPinned(url: URL, addresses: readonly LookupAddress[], signal: AbortSignal): Promise<Answer> {
  signal.throwIfAborted();
  const lookup: LookupFunction = (_name, { all }, found) =>
    all ? found(null, [...addresses]) : found(null, addresses[0]?.address ?? "", addresses[0]?.family);
  const response = await new Promise<IncomingMessage>((resolve, reject) => {
    const request = (url.protocol === "https:" ? getHttps : getHttp)(
      url,
      { headers: HEADERS, lookup, agent: false },
      resolve,
    );
    request.on("error", reject);
    signal.addEventListener("abort", () => {
      reject(signal.reason);
      request.destroy();
    });
  });
  const header = (name: string): string | undefined => response.headersDistinct[name]?.[0];
  return { status: response.statusCode ?? 0, header, body: unpacked(response), close: () => response.destroy() };
}

/** Some servers compress although nobody asked. */
function unpacked(response: IncomingMessage): Readable {
  const encoding = response.headers["content-encoding"];
  if (encoding !== "gzip" && encoding !== "deflate" && encoding !== "br") return response;
  return pipeline(response, encoding === "br" ? createBrotliDecompress() : createUnzip(), () => {});
}
