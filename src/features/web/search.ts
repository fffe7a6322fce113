import { hostOf } from "../../host/address.ts";
import type { FeatureHost, FeatureLoop } from "../../kernel/feature.ts";
import { NO_USAGE } from "../../kernel/message.ts";
import type { Found, WebSearch } from "../../kernel/model.ts";
import type { Action } from "../../kernel/tool.ts";
import { checkedUrl } from "../../models/connection.ts";
import { openFetch } from "../../models/fetch.ts";
import { messageOf } from "../../util/errors.ts";
import { oneLine } from "../../util/escape.ts";
import { listOf, objectOf, parseJson, stringOf } from "../../util/json.ts";
import { plural } from "../../util/words.ts";

const SECONDS = 120;
const MAX_QUERY = 400;
const MAX_SOURCES = 10;
const EXCERPT_CHARS = 400;
const BRAVE = { url: "https://api.search.brave.com", fee: 0.005 };

export function plan(host: FeatureHost, loop: FeatureLoop, hosted: WebSearch | undefined, query: string): Action {
  if (!query.trim() || query.length > MAX_QUERY) throw new Error(`A query has 1 to ${MAX_QUERY} characters.`);
  const search = hosted ?? namedService(host);
  return {
    title: `search the web for ${JSON.stringify(query)}`,
    effects: [
      // The user chose this address, and the model cannot change it, so it may be a private one.
      { type: "network", target: hostOf(new URL(search.url)) },
      // For a rule about searching, wherever the search goes.
      { type: "external", target: "web_search", readOnly: true },
    ],
    async run({ callId, signal }) {
      host.budget.checkCost();
      const late = AbortSignal.timeout(SECONDS * 1000);
      const { usage, costUsd, ...found } = await search.run(query, AbortSignal.any([signal, late])).catch((error) => {
        throw new Error(
          `The search failed. ${late.aborted ? `No answer came within ${SECONDS} s.` : messageOf(error)}`,
        );
      });
      host.budget.charge({ usage, costUsd });
      loop.session.append({ type: "search", callId, usage, costUsd });
      const sources = [...new Map(found.sources.map((source) => [source.url, source])).values()].slice(0, MAX_SOURCES);
      const listed = sources.map(({ title, url, excerpt }) => `- ${title}: ${url}${excerpt ? `\n  ${excerpt}` : ""}`);
      const cited = listed.length > 0 ? `Sources:\n${listed.join("\n")}` : "No sources were found.";
      const display = { type: "summary", text: plural(sources.length, "source") } as const;
      return { content: `${found.answer}\n\n${cited}`.trim(), display };
    },
  };
}

function namedService({ paths: { env }, settings: { webSearch = {} }, keys }: FeatureHost): WebSearch {
  const isBrave = webSearch.service === "brave";
  const url = checkedUrl(webSearch.url ?? (isBrave ? BRAVE.url : ""), "webSearch.url in settings").replace(
    /\/search$/,
    "",
  );
  const key = env.BRAVE_API_KEY?.trim();
  if (isBrave && !key) throw new Error("Brave's search needs BRAVE_API_KEY in the environment.");
  const token = isBrave && key && { "x-subscription-token": keys.given(key).value };

  async function run(query: string, signal: AbortSignal): Promise<Found> {
    const page = `${url}${isBrave ? "/res/v1/web/search?" : "/search?format=json&"}${new URLSearchParams({ q: query })}`;
    const headers = { accept: "application/json", "user-agent": "ZenCode", ...token };
    const response = await openFetch(env, { setting: "webSearch.url", keepalive: false })(page, { headers, signal });
    const body = objectOf(parseJson(await response.text()));
    if (!response.ok || !(isBrave ? body.type : body.results)) {
      const advice = isBrave
        ? "Check BRAVE_API_KEY and its allowance."
        : "SearXNG must list json under search.formats.";
      throw new Error(`${url} gave no results (HTTP ${response.status}). ${advice}`);
    }
    const sources = listOf(objectOf(isBrave ? body.web : body).results).map((result) => {
      const { url: link, title, content, description } = objectOf(result);
      const excerpt = stringOf(content ?? description).replace(/<\/?strong>/g, "");
      return { url: stringOf(link), title: stringOf(title), excerpt: oneLine(excerpt, EXCERPT_CHARS) };
    });
    return { answer: "", sources, usage: NO_USAGE, costUsd: isBrave ? BRAVE.fee : 0 };
  }
  return { url, run };
}
