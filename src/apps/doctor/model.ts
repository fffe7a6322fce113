import { isLoopback } from "../../host/http.ts";
import type { Progress } from "../../kernel/event.ts";
import { embeddedOffer } from "../../models/embedded/offer.ts";
import { openFetch } from "../../models/fetch.ts";
import { providersOf } from "../../models/providers.ts";
import { resolveModel } from "../../models/resolve.ts";
import type { Finding } from "../../settings/findings.ts";
import type { Project } from "../../settings/load.ts";
import { messageOf } from "../../util/errors.ts";

export function checkKeys({ settings, keys }: Project): Finding[] {
  const found = providersOf(settings).flatMap((provider): Finding[] => {
    const key = keys.find(provider);
    return key ? [{ level: "ok", text: `${provider.name}, from ${key.source}` }] : [];
  });
  return found.length > 0 ? found : [{ level: "note", text: "none" }];
}

/** Chooses the model as a run would, except that only a server on this machine may be asked anything. */
export async function checkModel(project: Project): Promise<Finding[]> {
  const { paths, settings, keys } = project;
  const warnings: Finding[] = [];
  const emit = (event: Progress): void => {
    if (event.type === "notice") warnings.push({ level: "warning", text: event.text });
  };
  const send = openFetch(paths.env);
  const asked: { local?: string; remote?: string; answered?: boolean } = {};
  async function fetchLocally(input: RequestInfo | URL, init?: RequestInit): Promise<Response> {
    const { origin } = new URL(input instanceof Request ? input.url : input);
    asked[isLoopback(origin) ? "local" : "remote"] = origin;
    if (!isLoopback(origin)) throw new Error("Not on this machine.");
    const response = await send(input, init);
    asked.answered = true;
    return response;
  }

  try {
    const needs = { ...settings, paths, settings, keys, apiKey: undefined, emit, fetch: fetchLocally as typeof fetch };
    const { id, contextWindow, hasPrice } = await resolveModel(needs);
    if (id.split("/")[0] === "local") return [embedded(id, project)];
    if (asked.local && !asked.answered) {
      const remedy = "Start the server, or give its address with --base-url.";
      return [{ level: "error", text: `${id}: nothing answers at ${asked.local}.`, remedy }];
    }
    if (settings.maxCost !== undefined && !hasPrice) {
      const remedy = 'Remove "maxCost", or give the model a price under "providers" in settings.';
      return [{ level: "error", text: `The price of ${id} is unknown, so the cost limit cannot be kept.`, remedy }];
    }
    const window = asked.remote ? "" : `, with a window of ${contextWindow.toLocaleString("en")} tokens`;
    return [{ level: "ok", text: id + window }, ...warnings];
  } catch (error) {
    if (asked.remote) return [{ level: "note", text: `the one that ${asked.remote} serves, which was not asked` }];
    return [{ level: "error", text: messageOf(error) }];
  }
}

function embedded(id: string, { paths }: Project): Finding {
  const { weightsBytes, runtimeBytes } = embeddedOffer({ cwd: paths.workspace, env: paths.env });
  const megabytes = Math.round((runtimeBytes + (id === "local" ? weightsBytes : 0)) / 1e6);
  return { level: "ok", text: megabytes > 0 ? `${id}; the first turn downloads about ${megabytes} MB` : id };
}
