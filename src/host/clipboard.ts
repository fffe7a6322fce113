import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { findProgram } from "./files.ts";
import { imageType, whyUnsendable } from "./image.ts";
import type { Paths } from "./paths.ts";

/** It is of use only where the variable `needs` is set. */
type Program = { command: readonly string[]; needs?: string };

const WRITERS: readonly Program[] = [
  { command: ["pbcopy"] },
  { command: ["wl-copy"], needs: "WAYLAND_DISPLAY" },
  { command: ["xclip", "-selection", "clipboard"], needs: "DISPLAY" },
  { command: ["xsel", "--clipboard", "--input"], needs: "DISPLAY" },
];
const IMAGE_READERS: readonly Program[] = [
  { command: ["osascript", "-e", "the clipboard as «class PNGf»"] },
  { command: ["wl-paste", "--type", "image/png"], needs: "WAYLAND_DISPLAY" },
  { command: ["xclip", "-selection", "clipboard", "-target", "image/png", "-out"], needs: "DISPLAY" },
];
const PATIENCE_MS = 5000;

/** False if no program took it. */
export async function copyText(paths: Paths, text: string): Promise<boolean> {
  // Most of them stay behind to serve the text, and would hold an output pipe open.
  const child = start(paths, WRITERS, "ignore");
  if (!child) return false;
  child.stdin?.on("error", () => {}).end(text);
  return (await once(child, "exit"))[0] === 0;
}

export async function pasteImage(paths: Paths): Promise<{ mime: string; bytes: Buffer }> {
  const child = start(paths, IMAGE_READERS, "pipe");
  if (!child?.stdout) {
    throw new Error(
      "There is no clipboard program to paste an image with. On a desktop, install wl-clipboard or xclip. Or save the image, and attach it with @path.",
    );
  }
  const [chunks] = await Promise.all([child.stdout.toArray(), once(child, "exit")]);
  const printed = Buffer.concat(chunks);
  const hex = /^«data PNGf(\w+)»/.exec(printed.toString())?.[1]; // as AppleScript prints bytes
  const bytes = hex ? Buffer.from(hex, "hex") : printed;
  const type = imageType(bytes);
  if (!type) throw new Error("The clipboard holds no image. To paste text, use your terminal's own paste key.");
  const reason = whyUnsendable(bytes, type);
  if (reason) throw new Error(`The image cannot be sent: ${reason}.`);
  return { mime: `image/${type}`, bytes };
}

function start(paths: Paths, programs: readonly Program[], stdout: "pipe" | "ignore"): ChildProcess | undefined {
  for (const { command, needs } of programs) {
    const [name = "", ...args] = command;
    const path = (!needs || paths.env[needs]) && findProgram(paths, name);
    if (!path) continue;
    return spawn(path, args, { cwd: "/", env: paths.env, stdio: ["pipe", stdout, "ignore"], timeout: PATIENCE_MS });
  }
  return undefined;
}
