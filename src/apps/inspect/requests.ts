// What each request held, and why the cache did not have it.

import { orNothing } from "../../host/files.ts";
import type { Paths } from "../../host/paths.ts";
import type { ContextRecord, Entry } from "../../kernel/event.ts";
import type { Content, Message, Part } from "../../kernel/message.ts";
import type { ContextUse } from "../../kernel/outcome.ts";
import { History } from "../../kernel/session/history.ts";
import { readBlob } from "../../kernel/session/store.ts";
import { tokensIn, tokensOf } from "../../kernel/tokens.ts";
import { formatElapsed } from "../../util/figures.ts";
import {
  type MessageId,
  NONE,
  type PageMessage,
  type Request,
  type Row,
  type Setup,
  type Step,
  setupOf,
  type Timeline,
} from "./timeline.ts";

const IMAGE_TYPES = /^image\/(png|jpeg|gif|webp)$/;
const KINDS = { user: "user", assistant: "replies", tool: "results" } as const;
/** Providers cache nothing shorter than about this, and cache in blocks, so a smaller shortfall means nothing. */
const LEAST_TOKENS = 1024;
/** The shortest time for which providers usually keep a prompt. */
const LIFETIME_MS = 5 * 60_000;

/** Each function stores a value in the timeline, unless it is there already, and gives its position. */
export interface MessageTable {
  idOf(message: Message): MessageId;
  link(before: number, message: Message): number;
}

export function messageTable({ messages, links, images }: Timeline, paths: Paths): MessageTable {
  const positions = new Map<string, number>();
  const ids = new Map<Message, MessageId>();
  function intern<T>(list: T[], item: T): number {
    const key = JSON.stringify(item);
    const position = positions.get(key) ?? list.push(item) - 1;
    positions.set(key, position);
    return position;
  }
  function shown(part: Part | Content): Part | Content {
    if (part.type !== "media") return { ...part, state: undefined };
    const bytes = IMAGE_TYPES.test(part.mime) && orNothing(() => readBlob(paths, part.blob));
    if (bytes) images[part.blob] = { dataUrl: `data:${part.mime};base64,${Buffer.from(bytes).toString("base64")}` };
    return part;
  }
  function idOf(message: Message): MessageId {
    const id = ids.get(message) ?? intern(messages, pageMessage(message));
    ids.set(message, id);
    return id;
  }
  function pageMessage(message: Message): PageMessage {
    const parts = (message.role === "assistant" ? message.parts : message.content).map(shown);
    const body = { parts, tokens: tokensOf(message) };
    if (message.role === "tool") return { from: "tool", tool: message.name, ...body };
    return { from: message.role === "user" ? message.source : "model", ...body };
  }
  return { idOf, link: (before, message) => intern(links, [before, idOf(message)]) };
}

/** Follows a log with the projection that the agent itself uses, and says at any point what a request would hold. */
export class Requests {
  readonly #table: MessageTable;
  readonly history: History;
  #request: Request = { setup: NONE, link: NONE };
  #use: ContextUse = { system: 0, tools: 0, user: 0, replies: 0, results: 0 };
  #messages: readonly Message[] | undefined;
  #linked = 0;

  constructor(table: MessageTable, entries: readonly Entry[]) {
    this.#table = table;
    this.history = new History(() => entries);
  }

  useSetup({ system, tools }: ContextRecord, row: number): void {
    this.#request.setup = row;
    this.#use.system = tokensIn(system);
    this.#use.tools = tools.length > 0 ? tokensIn(JSON.stringify(tools)) : 0;
  }

  /** `use` is an estimate, scaled to add up to `reported` if the provider gave that figure. */
  now(reported = 0): { request: Request; use: ContextUse } {
    const messages = this.history.messages();
    // It is a new array only after a compaction or a rewind.
    if (messages !== this.#messages) {
      [this.#messages, this.#linked, this.#request.link] = [messages, 0, NONE];
      this.#use = { ...this.#use, user: 0, replies: 0, results: 0 };
    }
    for (const message of messages.slice(this.#linked)) {
      this.#request.link = this.#table.link(this.#request.link, message);
      this.#use[KINDS[message.role]] += tokensOf(message);
    }
    this.#linked = messages.length;
    const scale = reported / Object.values(this.#use).reduce((a, b) => a + b) || 1;
    const scaled = Object.entries(this.#use).map(([kind, tokens]) => [kind, Math.round(tokens * scale)]);
    return { request: { ...this.#request }, use: Object.fromEntries(scaled) };
  }
}

/** Marks each step that lost over half of what the cache could have held for it, with what had changed. */
export function explainMisses(timeline: Timeline): void {
  const steps = timeline.rows.filter((row) => row.kind === "step");
  const providerOf = ({ request }: Step): string | undefined => setupOf(timeline, request)?.model.split("/")[0];
  const caching = new Set(steps.filter(({ usage }) => usage.cached + usage.cacheWrite > 0).map(providerOf));
  for (const step of steps) {
    const previous = timeline.rows[step.previous ?? NONE];
    if (previous?.kind !== "step" || !caching.has(providerOf(step))) continue;
    const possible = Math.min(previous.usage.input, step.usage.input);
    if (possible - step.usage.cached <= Math.max(LEAST_TOKENS, possible / 2)) continue;
    const [before, after] = [setupOf(timeline, previous.request), setupOf(timeline, step.request)];
    const causes = [
      ...(before && after ? setupChanges(before, after) : []),
      step.edits.includes("compaction") && "A compaction rewrote the history.",
      step.edits.includes("rewind") && "A rewind took the history back.",
    ];
    step.miss = causes.filter(Boolean).join(" ") || idleTime(previous, step);
  }
}

function setupChanges(before: Setup, after: Setup): (string | false)[] {
  const specsOf = ({ tools }: Setup): Map<string, string> =>
    new Map(tools.map((tool) => [tool.name, JSON.stringify(tool)]));
  const [old, now] = [specsOf(before), specsOf(after)];
  const tools = [...new Set([...old.keys(), ...now.keys()])]
    .filter((name) => old.get(name) !== now.get(name))
    .map((name) => `${name} ${!old.has(name) ? "added" : now.has(name) ? "altered" : "removed"}`);
  return [
    before.model !== after.model && `The model changed from ${before.model} to ${after.model}.`,
    before.system !== after.system && "The system prompt changed.",
    tools.length > 0 && `The tools changed: ${tools.join(", ")}.`,
  ];
}

function idleTime(previous: Row<Step>, step: Row<Step>): string {
  const idle = Math.max(0, (step.spans[0]?.start ?? step.at) - previous.at);
  return idle >= LIFETIME_MS
    ? `Nothing changed, but the session was idle for ${formatElapsed(idle)}, so the cache had probably expired.`
    : `Nothing changed, and only ${formatElapsed(idle)} had passed. The provider did not use its cache.`;
}
