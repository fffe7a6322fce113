import type { Entry } from "../../../kernel/event.ts";
import type { Message } from "../../../kernel/message.ts";
import type { ContextUse } from "../../../kernel/outcome.ts";
import { History, tokensIn, tokensOf } from "../inspection.ts";
import type { Library } from "./library.ts";
import { NO_LINK, type Request } from "./story.ts";

const KINDS = { user: "user", assistant: "replies", tool: "results" } as const;

/** Follows a log with the projection that the agent itself uses, and says at any point what a request would hold. */
export class Requests {
  readonly #library: Library;
  readonly #history: History;
  #preamble = -1;
  #use: ContextUse = { system: 0, tools: 0, user: 0, replies: 0, results: 0 };
  #messages: readonly Message[] | undefined;
  #linked = 0;
  #link = NO_LINK;

  constructor(library: Library, entries: readonly Entry[]) {
    this.#library = library;
    this.#history = new History(() => entries);
  }

  apply(entry: Entry): void {
    this.#history.apply(entry);
    if (entry.type !== "context") return;
    this.#preamble = this.#library.preamble(entry);
    this.#use.system = tokensIn(entry.system);
    this.#use.tools = entry.tools.length > 0 ? tokensIn(JSON.stringify(entry.tools)) : 0;
  }

  /** `use` is an estimate, scaled to add up to `reported` if the provider gave that figure. */
  now(reported = 0): { request: Request; use: ContextUse } {
    this.#catchUp();
    const { system, tools, user, replies, results } = this.#use;
    const scale = reported / (system + tools + user + replies + results) || 1;
    const scaled = (tokens: number): number => Math.round(tokens * scale);
    return {
      request: { preamble: this.#preamble, link: this.#link },
      use: {
        system: scaled(system),
        tools: scaled(tools),
        user: scaled(user),
        replies: scaled(replies),
        results: scaled(results),
      },
    };
  }

  #catchUp(): void {
    const messages = this.#history.messages();
    // It is a new array only after a compaction or a rewind.
    if (messages !== this.#messages) {
      [this.#messages, this.#linked, this.#link] = [messages, 0, NO_LINK];
      this.#use = { ...this.#use, user: 0, replies: 0, results: 0 };
    }
    for (const message of messages.slice(this.#linked)) {
      this.#link = this.#library.links.add([this.#link, this.#library.message(message)]);
      this.#use[KINDS[message.role]] += tokensOf(message);
    }
    this.#linked = messages.length;
  }
}
