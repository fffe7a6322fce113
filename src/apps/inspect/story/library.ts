import type { FileChange, Uncovered } from "../../../kernel/change.ts";
import type { ContextRecord } from "../../../kernel/event.ts";
import type { Content, Message, Part } from "../../../kernel/message.ts";
import { type Inspection, tokensOf } from "../inspection.ts";
import type { Changes, Link, MessageId, Piece, Preamble, Said, TextId } from "./story.ts";

const IMAGE_TYPES = /^image\/(png|jpeg|gif|webp)$/;
/** A command may change such a file without the model ever seeing it, and then the page should not show it either. */
const SECRET_FILE = /(^|\/)\.env(\.|$)/i;

/** A list that holds each value once. */
class Pool<T> {
  readonly items: T[] = [];
  readonly #positions = new Map<string, number>();

  add(item: T, key = JSON.stringify(item)): number {
    const position = this.#positions.get(key) ?? this.items.push(item) - 1;
    this.#positions.set(key, position);
    return position;
  }
}

/** Everything that rows refer to. */
export class Library {
  readonly texts = new Pool<string>();
  readonly images = new Pool<{ dataUrl: string }>();
  readonly messages = new Pool<Said>();
  readonly links = new Pool<Link>();
  readonly preambles = new Pool<Preamble>();
  readonly #inspection: Inspection;
  readonly #known = new WeakMap<Message, MessageId>();

  constructor(inspection: Inspection) {
    this.#inspection = inspection;
  }

  text(text: string): TextId {
    return this.texts.add(text, text);
  }

  message(message: Message): MessageId {
    const id = this.#known.get(message) ?? this.messages.add(this.#said(message));
    this.#known.set(message, id);
    return id;
  }

  preamble({ model, contextWindow, system, tools }: ContextRecord): number {
    return this.preambles.add({
      model,
      contextWindow,
      system: this.text(system),
      tools: tools.map(({ name, description, parameters }) => ({
        name,
        description: this.text(description),
        schema: this.text(JSON.stringify(parameters, null, 2)),
      })),
    });
  }

  async changes(changes: readonly FileChange[], gaps: readonly Uncovered[]): Promise<Changes> {
    const files = (await this.#inspection.diffsOf(changes)).map(({ path, change, patch }) => ({
      path,
      change,
      patch: patch && !SECRET_FILE.test(path) ? this.text(patch) : undefined,
    }));
    return { files, gaps };
  }

  #said(message: Message): Said {
    const parts: readonly (Part | Content)[] = message.role === "assistant" ? message.parts : message.content;
    const body = { pieces: parts.map((part) => this.#piece(part)), tokens: tokensOf(message) };
    if (message.role === "tool") return { from: "tool", about: message.name, ...body };
    return { from: message.role === "user" ? message.source : "model", ...body };
  }

  #piece(part: Part | Content): Piece {
    if (part.type === "call") return { type: "call", id: part.id, name: part.name, text: this.text(part.input) };
    if (part.type === "text" || part.type === "reasoning") return { type: part.type, text: this.text(part.text) };
    if (part.type !== "media") return { type: "opaque" };
    const bytes = IMAGE_TYPES.test(part.mime) ? this.#inspection.blob(part.blob) : undefined;
    const dataUrl = bytes && `data:${part.mime};base64,${Buffer.from(bytes).toString("base64")}`;
    return { type: "media", mime: part.mime, image: dataUrl ? this.images.add({ dataUrl }, part.blob) : undefined };
  }
}
