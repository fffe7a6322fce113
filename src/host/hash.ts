import { Bun } from "./platform.ts";

/** In hex. On Bun, `node:crypto` loads Node's streams, which is a tenth of a start. */
export function sha256(data: string | Uint8Array): string {
  return Bun?.CryptoHasher.hash("sha256", data, "hex") ?? process.getBuiltinModule("node:crypto").hash("sha256", data);
}
