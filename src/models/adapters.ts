import { ContentReader } from "./protocol/content.ts";
import { type Deltas, type Drafter, deltasTo, finish } from "./protocol/draft.ts";
import type { Adapter, Endpoint, Protocol } from "./wire.ts";

const PROTOCOLS: Record<Protocol, () => Promise<(endpoint: Endpoint) => Drafter>> = {
  chat: async () => (await import("./protocol/chat.ts")).chatAdapter,
  gemini: async () => (await import("./protocol/gemini.ts")).geminiAdapter,
  anthropic: async () => (await import("./protocol/anthropic.ts")).anthropicAdapter,
  responses: async () => (await import("./protocol/responses.ts")).responsesAdapter,
};

/** A protocol, with what all of them share. Keep the adapter: it caches converted history, and learns its model's ways. */
export async function loadAdapter(endpoint: Endpoint): Promise<Adapter> {
  const ask = (await PROTOCOLS[endpoint.protocol]())(endpoint);
  let startsInThought = false;
  return async (request, stream) => {
    const { signal, alive } = stream;
    const deltas = deltasTo(stream);
    // Only Chat Completions servers are known to leave a call in the text.
    const content = new ContentReader(endpoint.protocol === "chat" ? request.tools : [], deltas, startsInThought);
    function counted(read: (piece: string) => void): (piece: string) => void {
      return (piece) => {
        if (!piece) return;
        alive(piece.length);
        read(piece);
      };
    }
    const show: Deltas = {
      text: counted((piece) => content.add(piece)),
      reasoning: counted((piece) => content.addReasoning(piece)),
      call: deltas.call,
    };
    const draft = await ask(request, { signal, alive, show });
    const reply = finish(endpoint, draft.stop ? { ...draft, parts: content.end(draft.parts) } : draft);
    startsInThought = content.lackedOpeningTag;
    return reply;
  };
}
