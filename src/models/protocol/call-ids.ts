import type { Part } from "../../kernel/message.ts";

// Ids of ours are nine letters and digits, the one shape that every vendor takes.

/** Gives a new id to each call of a reply that has none, or has that of an earlier call. */
export function withUniqueIds(parts: readonly Part[]): Part[] {
  const taken = new Set<string>();
  return parts.map((part) => {
    if (part.type !== "call") return part;
    const id = part.id && !taken.has(part.id) ? part.id : `c${crypto.randomUUID().slice(0, 8)}`;
    taken.add(id);
    return { ...part, id };
  });
}

/**
 * Names the calls of one request, in order. A model gets its own ids back; any other call is named by its position,
 * which later messages cannot change, so that each request extends the last.
 */
export function wireIds(mustBeUnique: boolean): (id: string, own: boolean) => string {
  const taken = new Set<string>();
  let position = 0;
  return (id, own) => {
    position++;
    if (!own || taken.has(id)) return `z${String(position).padStart(8, "0")}`;
    if (mustBeUnique) taken.add(id);
    return id;
  };
}
