import type { Fetch } from "../host/http.ts";
import type { Reply } from "../kernel/message.ts";
import type { ModelRequest, ModelStream, Thinking } from "../kernel/model.ts";
import type { Family, Reasoning } from "./catalogue.ts";

export type Protocol = "chat" | "gemini" | "anthropic" | "responses";

/** All that an adapter needs to reach one model. */
export interface Endpoint {
  protocol: Protocol;
  /** A preset's name, such as `moonshot`, or one from settings. */
  provider: string;
  /** The id as the server knows it. */
  model: string;
  baseUrl: string;
  headers: Readonly<Record<string, string>>;
  thinking: Thinking | undefined;
  /** From the catalogue; undefined for a model that it does not list. */
  maxOutput: number | undefined;
  reasoning: Reasoning | undefined;
  family?: Family;
  /** The catalogue lists it under this very provider. */
  listed: boolean;
  seesImages: boolean;
  fetch: Fetch;
}

export interface WireStream extends ModelStream {
  /**
   * Called for each real event, and not for pings or comments, so that a stall can be noticed. `chars` is what the
   * reply has grown by, so that one which never ends can be.
   */
  alive(chars?: number): void;
}

/** One wire protocol. The reply's `costUsd` is null unless the server itself reports one. */
export type Adapter = (request: ModelRequest, stream: WireStream) => Promise<Reply>;

/** Who writes a reply, which is all that a model with no address shares with an endpoint. */
export type Speaker = Pick<Endpoint, "provider" | "model" | "seesImages"> & { protocol: Protocol | "embedded" };

/** Vertex AI has its own paths for Gemini and Claude, and takes a bearer token for both. */
export function isVertex(baseUrl: string): boolean {
  return /\/projects\/[^/]+\/locations\/[^/]+$/.test(baseUrl);
}

export function originOf({ protocol, provider, model }: Speaker): string {
  return `${protocol}:${provider}/${model}`;
}
