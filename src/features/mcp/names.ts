import { createHash } from "node:crypto";

const MAX_LENGTH = 64;
const HASH_LENGTH = 8;
/** So that a shortened name still says which tool it is. */
const MAX_SERVER_LENGTH = 20;

export type Origin = { server: string; name: string };

/**
 * `mcp__SERVER__NAME` for each, in letters that every vendor takes. One that is too long, or that another would share,
 * ends in a hash of its origin, so no name depends on the order in which servers came up.
 */
export function withFullNames<T extends Origin>(items: readonly T[]): (T & { fullName: string })[] {
  const plain = ({ server, name }: Origin): string => `mcp__${safe(server)}__${safe(name)}`;
  const counts = new Map<string, number>();
  for (const item of items) counts.set(plain(item), (counts.get(plain(item)) ?? 0) + 1);
  return items.map((item) => {
    const name = plain(item);
    return { ...item, fullName: name.length <= MAX_LENGTH && counts.get(name) === 1 ? name : hashed(item) };
  });
}

function safe(text: string): string {
  return text.replace(/[^\w-]/g, "_");
}

function hashed({ server, name }: Origin): string {
  const hash = createHash("sha256")
    .update(JSON.stringify([server, name]))
    .digest("hex");
  const start = `mcp__${safe(server).slice(0, MAX_SERVER_LENGTH)}__${safe(name)}`;
  return `${start.slice(0, MAX_LENGTH - HASH_LENGTH - 1)}_${hash.slice(0, HASH_LENGTH)}`;
}
