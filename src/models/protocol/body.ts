import { mendEscapes } from "./json.ts";
import { remembered } from "./remembered.ts";

const END = "]}";

/**
 * Gives a request's JSON as bytes. Nearly all of it is the list of items under `field`, which every step sends again,
 * so each item is written only once.
 */
export function bodyWriter<Field extends string>(field: Field): (body: { [Key in Field]?: unknown }) => Uint8Array {
  const afterComma = remembered((item: object) => Buffer.from(`,${mendEscapes(JSON.stringify(item))}`));
  return ({ [field]: items, ...others }) => {
    const start = mendEscapes(JSON.stringify({ ...others, [field]: [] })).slice(0, -END.length);
    const parts = (items as object[]).map(afterComma);
    if (parts[0]) parts[0] = parts[0].subarray(1);
    return Buffer.concat([Buffer.from(start), ...parts, Buffer.from(END)]);
  };
}
