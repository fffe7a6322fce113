import { sizeInWords } from "../util/words.ts";

// A provider that refuses an image refuses every later request too, so these are the strictest ones' limits.
export const MAX_IMAGE_BYTES = 3.5 * 1024 * 1024;
const MAX_SIDE = 8000;

const SIGNATURES = [
  ["png", /^89504e470d0a1a0a/],
  ["jpeg", /^ffd8ff/],
  ["gif", /^474946383[79]61/],
  ["webp", /^52494646.{8}57454250/],
] as const;

export type ImageType = (typeof SIGNATURES)[number][0];

export function imageType(start: Buffer): ImageType | undefined {
  const hex = start.toString("hex", 0, 12);
  return SIGNATURES.find(([, signature]) => signature.test(hex))?.[0];
}

export function whyUnsendable(bytes: Buffer, type: ImageType): string | undefined {
  if (bytes.length > MAX_IMAGE_BYTES) return `it is over ${sizeInWords(MAX_IMAGE_BYTES)}`;
  if (type !== "png") return undefined;
  if (bytes.length < 24 || !bytes.includes("IEND")) return "it is cut short or damaged";
  const side = Math.max(bytes.readUInt32BE(16), bytes.readUInt32BE(20));
  return side > MAX_SIDE ? `it has a side of over ${MAX_SIDE} pixels. Use a smaller copy` : undefined;
}
