import { isLoopback } from "../host/http.ts";
import type { Reply } from "../kernel/message.ts";
import type { Model, ModelRequest, ModelStream, Thinking } from "../kernel/model.ts";
import { messageOf } from "../util/errors.ts";
import { loadAdapter } from "./adapters.ts";
import { costOf, FREE, type ModelFacts, reasoningOfNamesake } from "./catalogue.ts";
import type { Connection } from "./connection.ts";
import { survivingRefusedImages, watchForCuts, withinLimits } from "./guards.ts";
import type { Keys } from "./keys.ts";
import { probeServer, type ServerFacts } from "./probe.ts";
import type { Adapter, Endpoint } from "./wire.ts";

const ASSUMED_WINDOW = 128_000;
/** A model may think, and a laptop may read a long prompt, for minutes before the first event. */
const STALL_SECONDS = { remote: 300, loopback: 900 };
/** Ollama's words, and those of a llama-server that was started without `--jinja`. */
const REFUSES_TOOLS = /does not support tools|tools param requires --jinja/;
const REFUSES_LEVEL =
  /does not support (thinking|reasoning)|reasoning[._]effort|reasoning is mandatory|thinking.?(level|budget)/i;

export interface RemoteOptions {
  facts: ModelFacts;
  contextWindow: number | undefined;
  thinking: Thinking | undefined;
  stallSeconds: number | undefined;
  keys: Keys;
  warn(text: string): void;
}

/** A model behind an HTTP API: its adapter, with a price, a window, a stall timer and errors that say what to do. */
export async function remoteModel(connection: Connection, id: string, options: RemoteOptions): Promise<Model> {
  const { provider, baseUrl, headers, fetch } = connection;
  const { facts, warn } = options;
  const stated = options.contextWindow ?? facts.contextWindow;
  const isServer = provider.kind === "server";
  // A company's gateway, whose models are described in settings, has none of the pages that are asked for.
  const probes = isServer && provider.protocol === "chat" && (!facts.contextWindow || isLoopback(baseUrl));
  const server: ServerFacts = probes ? await probeServer(connection, id) : {};
  const runner = provider.name === "ollama" ? "Ollama" : server.runner;
  // Any other server on this machine may be a gateway to a paid one, as Ollama is for its cloud models.
  const price = facts.price ?? (runner && isLoopback(baseUrl) && !/[:-]cloud$/.test(id) ? FREE : undefined);
  const stallSeconds = options.stallSeconds ?? STALL_SECONDS[isLoopback(baseUrl) ? "loopback" : "remote"];
  const checkForCut = isServer ? watchForCuts(runner, warn) : undefined;

  const endpoint: Endpoint = {
    protocol: provider.protocol,
    provider: provider.name,
    model: id,
    baseUrl,
    headers,
    thinking: options.thinking,
    maxOutput: facts.maxOutput,
    reasoning: facts.reasoning ?? server.reasoning,
    family: facts.family,
    listed: facts.reasoning !== undefined,
    seesImages: facts.images ?? server.images ?? true,
    fetch,
  };
  let adapter: Promise<Adapter> | undefined;
  let contextWindow = stated ?? server.contextWindow ?? ASSUMED_WINDOW;
  let awaitsLoading = probes && runner !== undefined && (stated ?? server.contextWindow) === undefined;
  const priced = <Paid extends Pick<Reply, "usage" | "costUsd">>(paid: Paid): Paid => ({
    ...paid,
    costUsd: paid.costUsd ?? costOf(paid.usage, price),
  });

  let callsInText = server.callsInText ?? false;

  async function load(): Promise<Adapter> {
    // A runner has its own ways, whatever the model. Chat Completions says nothing of thinking unless it is asked for.
    if (!runner && (endpoint.thinking || provider.protocol !== "chat"))
      endpoint.reasoning ??= await reasoningOfNamesake(id);
    return survivingRefusedImages(await loadAdapter(endpoint), warn);
  }

  async function send(request: ModelRequest, stream: ModelStream): Promise<Reply> {
    const { thinking } = endpoint;
    adapter ??= load();
    const ask = await adapter;
    const reply = await withinLimits({ stallSeconds, contextWindow }, stream, (wire) => ask(request, wire)).catch(
      (error: unknown) => {
        if (!thinking || !REFUSES_LEVEL.test(messageOf(error))) throw error;
        warn(`${id} refused the thinking level ${thinking}, so it goes on with its own: ${messageOf(error)}`);
        [endpoint.thinking, adapter] = [undefined, undefined];
        return send(request, stream);
      },
    );
    checkForCut?.(request, reply.usage.input);
    return reply;
  }

  async function sendWithTools(request: ModelRequest, stream: ModelStream): Promise<Reply> {
    try {
      if (!callsInText) return await send(request, stream);
    } catch (error) {
      if (!isServer || !REFUSES_TOOLS.test(messageOf(error))) throw error;
      callsInText = true;
    }
    const thinks = (options.thinking ?? "off") !== "off";
    return (await import("./text/index.ts")).askInText(send, request, stream, { speaker: endpoint, thinks });
  }

  return {
    id: `${provider.name}/${id}`,
    get contextWindow() {
      return contextWindow;
    },
    hasPrice: price !== undefined,
    seesImages: endpoint.seesImages,
    get callsInText() {
      return callsInText;
    },
    search:
      provider.searchFee && price
        ? {
            url: baseUrl,
            run: async (query, signal) =>
              (await import("./search.ts")).hostedSearch(connection, id, price, query, signal),
          }
        : undefined,
    async prepare() {
      adapter ??= load();
      await adapter;
    },
    async reply(request, stream) {
      const reply = await sendWithTools(request, stream).catch(async (error: unknown) => {
        stream.signal.throwIfAborted();
        const { explained } = await import("./errors.ts");
        const fault = explained(error, connection, id, options.keys.values());
        if (fault.kind === "overflow") contextWindow = Math.min(contextWindow, fault.details.contextWindow || Infinity);
        if (fault.details.spent) fault.details.spent = priced(fault.details.spent);
        throw fault;
      });
      if (awaitsLoading) {
        awaitsLoading = false;
        contextWindow = (await probeServer(connection, id)).contextWindow ?? contextWindow;
      }
      return priced(reply);
    },
  };
}
