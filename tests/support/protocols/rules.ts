import { createHash } from "node:crypto";

/** A request that the vendor would answer with 400. */
export class Refusal extends Error {}

export function demand(condition: unknown, message: string) {
  if (!condition) throw new Refusal(message);
}

export function checkUnicode(value: unknown) {
  if (typeof value === "string") demand(value.isWellFormed(), "The request body has a lone surrogate.");
  else if (value && typeof value === "object") for (const inner of Object.values(value)) checkUnicode(inner);
}

/** Signatures are made from what they sign, so that a second server can check those of the first. */
export function sign(...what: unknown[]) {
  return createHash("sha256").update(JSON.stringify(what)).digest("hex").slice(0, 24);
}

export function jsonObject(text: string) {
  try {
    const value = JSON.parse(text);
    return value?.constructor === Object ? value : undefined;
  } catch {
    return undefined;
  }
}

export function textOf(content) {
  if (!Array.isArray(content)) return content ?? "";
  return content.flatMap(({ text }) => text ?? []).join("\n\n");
}

/** Every call needs one result before the conversation goes on, and every result a call. */
export function pairing() {
  let open: string[] = [];
  return {
    call(id: string) {
      demand(!open.includes(id), `Two calls have the id ${id}.`);
      open.push(id);
    },
    result(id: string) {
      demand(open.includes(id), `The result ${id} has no call before it.`);
      open = open.filter((other) => other !== id);
    },
    settled: () => demand(open.length === 0, `The call ${open[0]} has no result.`),
  };
}

export function checkTool(name: string, schema) {
  demand(/^[\w-]{1,64}$/.test(name), `The tool name ${name} is not valid.`);
  const plain = schema?.type === "object" && !schema.anyOf && !schema.oneOf && !schema.allOf;
  demand(plain, `The schema of ${name} must be a plain object at the top level.`);
}

export function* subschemas(schema) {
  yield schema;
  const inner = [...Object.values(schema.properties ?? {}), ...(schema.anyOf ?? []), schema.items];
  for (const child of inner) if (child) yield* subschemas(child);
}

export const dataFrame = (event) => `data: ${typeof event === "string" ? event : JSON.stringify(event)}\n\n`;
export const namedFrame = (event) => `event: ${event.type}\n${dataFrame(event)}`;
export const openaiError = (message: string) => ({ error: { type: "invalid_request_error", message } });
