import { basename } from "node:path";
import type { Answer } from "../../host/http.ts";
import type { Env } from "../../host/paths.ts";
import { ConfigError, messageOf } from "../../util/errors.ts";
import { openFetch } from "../fetch.ts";
import type { HubSource } from "./choice.ts";

const REDIRECTS = 5;
const LIST_SECONDS = 60;
const REFUSALS: Record<number, string> = {
  // The hub gives the same answer for a repository that is private and for one that does not exist.
  401: "Check the model's name. A private or gated one needs a valid HF_TOKEN.",
  403: "The download was refused. Either your network blocks it, or the model is gated and needs its terms accepted and HF_TOKEN set.",
  404: "There is no such model or file there. Check the model's name.",
  429: "There were too many requests. Wait a few minutes, or set HF_TOKEN.",
  451: "The download is blocked where you are.",
};
/** The end of each part's name, in a model that is split over several files. */
const PART = /-\d{5}-of-\d{5}(?=\.gguf$)/i;

export type HubFile = { path: string; size: number; sha256: string | undefined };
type Listed = { path: string; size: number; lfs?: { oid?: string } };

export interface Hub {
  /** The model's file, or all its parts in order. */
  filesOf(source: HubSource, signal: AbortSignal): Promise<HubFile[]>;
  /** The file from byte `start`, or all of it if the status is 200. */
  read(source: HubSource, file: HubFile, start: number, signal: AbortSignal): Promise<Answer>;
}

/** Hugging Face, or the mirror in HF_ENDPOINT. The runtime has a downloader too, but it ignores proxies and prints. */
export function openHub(env: Env): Hub {
  const base = (env.HF_ENDPOINT || "https://huggingface.co").replace(/\/+$/, "");
  if (!/^https?:/.test(base) || !URL.canParse(base))
    throw new ConfigError("HF_ENDPOINT must start with https:// or http://.");
  const send = openFetch(env, { returnsRedirects: true, setting: "HF_ENDPOINT" });

  async function get(path: string, headers: Record<string, string>, signal: AbortSignal): Promise<Answer> {
    let url = new URL(`${base}/${path}`);
    for (let count = 0; count <= REDIRECTS; count++) {
      // Files come from other hosts, which must not see the token.
      const token = env.HF_TOKEN && url.origin === new URL(base).origin && { authorization: `Bearer ${env.HF_TOKEN}` };
      const response = await send(url, { headers: { ...headers, ...token }, signal }).catch((error: unknown) => {
        signal.throwIfAborted();
        throw new Error(`${messageOf(error)} The model is fetched once, and then works offline.`);
      });
      if (response.ok) return response;
      await response.body?.cancel();
      const location = response.headers.get("location");
      if (!location) throw refusal(url, response.status);
      url = new URL(location, url);
    }
    throw new Error(`${base} redirects more than ${REDIRECTS} times.`);
  }

  return {
    async filesOf(source, signal) {
      const late = AbortSignal.timeout(LIST_SECONDS * 1000);
      const page = `api/models/${source.repo}/tree/main?recursive=true`;
      const response = await get(page, {}, AbortSignal.any([signal, late])).catch((error: unknown) => {
        throw late.aborted ? new Error(`${base} did not answer within ${LIST_SECONDS} s.`) : error;
      });
      const listed: unknown = await response.json().catch(() => signal.throwIfAborted());
      if (!Array.isArray(listed)) throw new Error(`${base} gave no list of the files in ${source.repo}.`);
      return chosen(source, listed as Listed[]).map(({ path, size, lfs }) => ({
        path,
        size,
        // The hash of a gated file is shown as stars.
        sha256: /^[0-9a-f]{64}$/.exec(lfs?.oid ?? "")?.[0],
      }));
    },
    read({ repo }, { path }, start, signal) {
      const encoded = path.split("/").map(encodeURIComponent).join("/");
      return get(`${repo}/resolve/main/${encoded}`, start > 0 ? { range: `bytes=${start}-` } : {}, signal);
    },
  };
}

function refusal({ origin, pathname }: URL, status: number): Error {
  return new Error(`${origin} answered ${status} for ${pathname}. ${REFUSALS[status] ?? "Try again later."}`);
}

function chosen({ repo, file }: HubSource, listed: readonly Listed[]): Listed[] {
  const whole = (path: string): string => path.replace(PART, "");
  const models = listed.filter(({ path }) => /\.gguf$/i.test(path) && !/mmproj/i.test(path));
  const names = [...new Set(models.map(({ path }) => whole(path)))];
  const fits = (name: string): boolean =>
    name === whole(file) || ["-", ".", "_"].some((mark) => name.toUpperCase().endsWith(`${mark}${file}.GGUF`));
  const [name] = names.filter(fits).sort((a, b) => a.length - b.length);
  if (name) return models.filter(({ path }) => whole(path) === name).sort((a, b) => (a.path < b.path ? -1 : 1));
  if (names.length === 0) throw new Error(`${repo} has no GGUF file. Look for a copy of it whose name ends in -GGUF.`);
  throw new Error(`${repo} has no ${file}. It has ${names.map((path) => basename(path)).join(", ")}.`);
}
