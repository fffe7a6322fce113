import { imageType, whyUnsendable } from "../host/image.ts";
import type { Session } from "../kernel/session/session.ts";

/** Stores an image that came with no file, such as a pasted one or a server's, or throws why it cannot be sent. */
export function keepImage(session: Session, bytes: Buffer): { mime: string; blob: string } {
  const type = imageType(bytes);
  const reason = type ? whyUnsendable(bytes, type) : "it is not a PNG, JPEG, GIF or WebP image";
  if (reason) throw new Error(reason);
  return { mime: `image/${type}`, blob: session.putBlob(bytes) };
}
