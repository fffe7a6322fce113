import { readStart } from "../features/files/disk.ts";
import type { FileNeeds, Target } from "../features/files/target.ts";
import { sizeInWords } from "../features/files/wording.ts";
import { textPart } from "../kernel/message.ts";
import type { Output } from "../kernel/tool.ts";

// A provider that refuses an image refuses every later request too, so these are the strictest ones' limits.
const MAX_BYTES = 3.5 * 1024 * 1024;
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
  if (bytes.length > MAX_BYTES) return `it is over ${sizeInWords(MAX_BYTES)}`;
  if (type !== "png") return undefined;
  if (bytes.length < 24 || !bytes.includes("IEND")) return "it is cut short or damaged";
  const side = Math.max(bytes.readUInt32BE(16), bytes.readUInt32BE(20));
  return side > MAX_SIDE ? `it has a side of over ${MAX_SIDE} pixels. Use a smaller copy` : undefined;
}

export function readImage(needs: FileNeeds, target: Target, type: ImageType, size: number): Output {
  const summary = `${type.toUpperCase()} image, ${sizeInWords(size)}`;
  const what = `${target.shown} is a ${summary}`;
  const model = needs.model();
  if (!model.seesImages) throw new Error(`${what}, and the model ${model.id} cannot see images.`);
  if (size > MAX_BYTES) throw new Error(`${what}. The limit is ${sizeInWords(MAX_BYTES)}: read a smaller copy.`);
  const bytes = readStart(target.real, size);
  const reason = whyUnsendable(bytes, type);
  if (reason) throw new Error(`${what}, but ${reason}.`);
  return {
    content: [textPart(`${what}.`), { type: "media", mime: `image/${type}`, blob: needs.session.putBlob(bytes) }],
    display: { type: "summary", text: summary },
  };
}
