import type { Message } from "../../kernel/message.ts";
import type { ModelRequest } from "../../kernel/model.ts";
import { parseJson } from "../../util/json.ts";
import { type Entry, textIn } from "../protocol/history.ts";

// Habits of small models that their instructions do not cure.

const LONGEST_REMINDER = 500;

export type Reminded = Entry & { reminder?: string };

/**
 * They change a file that they have not seen, and make up what is in it. Given the start of a call, this says which
 * path to read instead, before a minute goes on writing a change that would be refused.
 */
export function unseenPath(
  { tools }: ModelRequest,
  entries: readonly Entry[],
  exists: (path: string) => boolean,
): (call: { name: string; input: string }) => string | undefined {
  const canRead = tools.some(({ name }) => name === "read_file");
  const calls = entries.flatMap((entry) => (entry.role === "results" ? entry.results.map(({ call }) => call) : []));
  const seen = new Set(calls.map(({ args }) => args.path));
  return ({ name, input }) => {
    if (!canRead || (name !== "edit_file" && name !== "write_file")) return undefined;
    const path = parseJson(/^\{"path": ("(?:[^"\\]|\\.)*")/.exec(input)?.[1] ?? "");
    if (typeof path !== "string" || seen.has(path)) return undefined;
    return name === "edit_file" || exists(path) ? path : undefined;
  };
}

/** They say "Done" straight after an error. So the first error in a row is followed by another try; a denial is not. */
export function mustTryAgain(messages: readonly Message[]): boolean {
  const isError = (message: Message | undefined): boolean => message?.role === "tool" && message.status === "error";
  return isError(messages.at(-1)) && !isError(messages.at(-3));
}

/** They forget the request once they have read a file, and write the file back as it was. So it is said again. */
export function withReminders(entries: readonly Entry[]): Reminded[] {
  let request = "";
  return entries.map((entry) => {
    if (entry.role === "user") request = textIn(entry.content);
    if (entry.role !== "results" || request.length > LONGEST_REMINDER) return entry;
    return entry.results.at(-1)?.call.name === "read_file" ? { ...entry, reminder: request } : entry;
  });
}
