import { dirname, resolve } from "node:path";
import { orNothing } from "../../host/look.ts";
import { readRegular, statAt } from "./disk.ts";

const MAX_BYTES = 64 * 1024 * 1024;

/**
 * Where HEAD points, such as `main at 1a2b3c4`, or undefined if this is no working repository.
 * It reads git's files, since starting git costs more than a scan.
 */
export function headOf(dotGit: string): string | undefined {
  const pointer = textOf(dotGit)?.replace(/^gitdir: /, "");
  const gitDir = pointer === undefined ? dotGit : resolve(dirname(dotGit), pointer);
  const shared = textOf(`${gitDir}/commondir`);
  const common = shared === undefined ? gitDir : resolve(gitDir, shared);
  const head = orNothing(() => statAt(`${common}/objects`)) && textOf(`${gitDir}/HEAD`);
  if (!head?.startsWith("ref: ")) return head?.slice(0, 7);
  const ref = head.slice("ref: ".length);
  const commit = textOf(`${common}/${ref}`) ?? packedRef(common, ref);
  return `${ref.replace(/^refs\/heads\//, "")}${commit ? ` at ${commit.slice(0, 7)}` : ""}`;
}

function packedRef(gitDir: string, ref: string): string | undefined {
  const packed = `${textOf(`${gitDir}/packed-refs`)}\n`;
  const end = packed.indexOf(` ${ref}\n`);
  return end < 0 ? undefined : packed.slice(packed.lastIndexOf("\n", end) + 1, end);
}

function textOf(path: string): string | undefined {
  return orNothing(() => (statAt(path)?.isFile() ? readRegular(path, MAX_BYTES).toString().trim() : undefined));
}
