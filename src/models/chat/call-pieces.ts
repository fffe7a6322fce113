import type { Call, JsonObject, Part } from "../../kernel/message.ts";
import { isObject, objectOf, parseJson, stringOf } from "../../util/json.ts";

interface OpenCall {
  index: unknown;
  call: Call & Pick<Part, "state">;
  /** The name came again after the arguments, which may be the start of a second call. */
  namedAgain: boolean;
}

/** Joins the pieces of streamed calls. Servers leave out, repeat and reuse each of index, id and name. */
export class CallPieces {
  readonly #open: OpenCall[] = [];

  calls(): Part[] {
    return this.#open.map(({ call }) => call).filter(({ name, input }) => name || input);
  }

  /** Returns the call that the piece belongs to, as it now stands. */
  add(piece: JsonObject): Call {
    const { name: givenName, arguments: given } = objectOf(piece.function);
    const [index, id, name] = [piece.index ?? undefined, stringOf(piece.id).trim(), stringOf(givenName).trim()];
    const input = isObject(given) ? JSON.stringify(given) : stringOf(given);

    let open = this.#find(index, id, name);
    if (!open || startsAnother(open, name, input)) {
      const call: Call = { type: "call", id, name: name || (open?.call.name ?? ""), input: "" };
      open = { index, call, namedAgain: false };
      this.#open.push(open);
    }
    const { call } = open;
    open.namedAgain = input ? false : open.namedAgain || Boolean(name && call.input);
    call.id ||= id;
    call.name ||= name;
    call.input += input;
    // Gemini's compatible endpoint puts its signature here.
    if (piece.extra_content) call.state = { extra_content: piece.extra_content };
    return call;
  }

  #find(index: unknown, id: string, name: string): OpenCall | undefined {
    const atIndex = (open: OpenCall): boolean => index === undefined || open.index === index;
    const exact = this.#open.findLast((open) => atIndex(open) && (!id || !open.call.id || open.call.id === id));
    if (exact || name) return exact;
    return this.#open.findLast(({ call }) => id && call.id === id) ?? this.#open.findLast(atIndex);
  }
}

function startsAnother({ call, namedAgain }: OpenCall, name: string, input: string): boolean {
  if (name && call.name && name !== call.name) return true;
  return (Boolean(name) || namedAgain) && /^\s*\{/.test(input) && isObject(parseJson(call.input));
}
