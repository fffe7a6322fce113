import { join } from "node:path";
import { hunksOf, patchOf } from "../../host/diff.ts";
import { smallText } from "../../host/files.ts";
import { checkoutFor, entriesIn, queryGit } from "../../host/git-query.ts";
import type { FeatureHost } from "../../kernel/feature.ts";
import { ConfigError } from "../../util/errors.ts";

/** In characters, of which a token has about four. */
const MOST_PATCH = 200_000;
const MOST_FILES = 500;

/** Each changed file's numbered patch, or only its name once they fill a quarter of the model's window. */
export async function changesSince(host: FeatureHost, ref: string, signal: AbortSignal): Promise<string[]> {
  const { paths, workspace: folder, policy } = host;
  checkoutFor("A review", paths);
  async function git(...args: string[]): Promise<Buffer> {
    const query = { folder, args: ["--literal-pathspecs", ...args], readsFiles: true, signal };
    const output = await queryGit(paths, { ...query, patient: true, input: Buffer.alloc(0) });
    if (typeof output === "string")
      throw new Error(`git ${args[0]} failed in ${folder}. See what git status says there.`);
    return output;
  }
  // From where the two parted, so that what has been added to `ref` since does not look like a removal.
  const base = await git("merge-base", "--end-of-options", ref || "HEAD", "HEAD").catch(() => {
    if (!ref) return git("hash-object", "-t", "tree", "--stdin"); // there is no commit yet
    throw new ConfigError(
      `"${ref}" names no commit that shares history with HEAD. Give a branch, a tag or a commit, such as main.`,
    );
  });
  const diff = [
    "diff",
    "--no-color",
    "--no-ext-diff",
    "--no-textconv",
    "--no-renames",
    "--ignore-submodules",
    "--relative",
  ];
  const tracked = entriesIn(await git(...diff, "--name-only", "-z", String(base).trim(), "--"));
  const added = new Set(entriesIn(await git("ls-files", "--others", "--exclude-standard", "-z")));
  const names = [...tracked, ...added].filter((name) => policy.mayRead(join(folder, name)));
  if (names.length > MOST_FILES) {
    throw new ConfigError(
      `${names.length} files have changed, and a review takes ${MOST_FILES}. Review one folder with -C, or have git ignore what is generated.`,
    );
  }

  const changes: string[] = [];
  let room = Math.min(MOST_PATCH, host.main.model().contextWindow);
  for (const name of names) {
    const patch = added.has(name)
      ? patchOf(name, undefined, smallText(join(folder, name))).patch
      : String(await git(...diff, String(base).trim(), "--", name));
    const text = hunksOf(patch).map(numbered).join("");
    const fits = text !== "" && text.length <= room && !text.includes("\0");
    if (fits) room -= text.length;
    changes.push(`## ${name}\n${fits ? text : "(Not shown. Read it if it matters.)\n"}`);
  }
  return changes;
}

/** Models miscount from a hunk's header, so each line that is still there gets its number. */
function numbered(hunk: string): string {
  let line = Number(/\+(\d+)/.exec(hunk)?.[1]);
  return hunk.replace(/(?<=\n)[-+ ]/g, (sign) => `${sign === "-" ? "" : line++}\t${sign}`);
}
