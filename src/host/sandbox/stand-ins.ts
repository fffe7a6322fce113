import { createHash } from "node:crypto";
import { writeFileSync } from "node:fs";
import { basename, dirname, join, relative } from "node:path";
import { checkoutOf, gitFolderOf, gitSetting } from "../git-layout.ts";
import { realOrSame, smallText, statsOf } from "../look.ts";
import { type Env, type Paths, withHome } from "../paths.ts";

const NPM_CREDENTIAL = /(_auth|_authToken|_password|\bkey)\s*=|:\/\/[^/\s]*@/i;

export interface Shown {
  /** The file that a command sees in the place of each hidden one that has a harmless version. */
  standIns: Map<string, string>;
  /** Files that `env` names. */
  visible: string[];
  env: Env;
}

/** Keeps git and npm working round the files that are hidden from them. */
export class StandIns {
  readonly #paths: Paths;
  readonly #folder: string;
  readonly #git: (args: readonly string[]) => Promise<Buffer | undefined>;
  readonly #staged = new Map<string, { indexTime: number; copy: string | undefined }>();

  /** `git` resolves to what git printed, or to undefined if it failed. */
  constructor(paths: Paths, folder: string, git: (args: readonly string[]) => Promise<Buffer | undefined>) {
    this.#paths = paths;
    this.#folder = folder;
    this.#git = git;
  }

  /**
   * `git add -A` fails on a file that it cannot read. So a tracked one is shown as git has it, which tells the command
   * nothing that `git show` would not, and git is made to ignore the others.
   */
  async prepare(secretFiles: readonly string[], env: Env): Promise<Shown> {
    const standIns = new Map<string, string>();
    const ignored: string[] = [];
    for (const path of secretFiles) {
      const checkout = checkoutOf(dirname(path));
      const copy = checkout && (await this.#stagedCopy(checkout, path));
      if (copy) standIns.set(path, copy);
      else ignored.push(checkout ? `/${literal(relative(checkout, path))}` : literal(basename(path)));
    }
    const npmrc = realOrSame(join(this.#paths.home, ".npmrc"));
    const lines = smallText(npmrc).split("\n");
    if (statsOf(npmrc)) standIns.set(npmrc, this.#save(lines.filter((line) => !NPM_CREDENTIAL.test(line)).join("\n")));
    if (ignored.length === 0) return { standIns, visible: [], env: {} };

    const excludes = this.#save([this.#usersExcludes(), ...ignored, ""].join("\n"));
    const count = Number(env.GIT_CONFIG_COUNT) || 0;
    return {
      standIns,
      visible: [excludes],
      env: {
        GIT_CONFIG_COUNT: String(count + 1),
        [`GIT_CONFIG_KEY_${count}`]: "core.excludesFile",
        [`GIT_CONFIG_VALUE_${count}`]: excludes,
      },
    };
  }

  async #stagedCopy(checkout: string, path: string): Promise<string | undefined> {
    const indexTime = statsOf(join(gitFolderOf(checkout), "index"))?.ctimeMs;
    if (indexTime === undefined) return undefined;
    const known = this.#staged.get(path);
    if (known?.indexTime === indexTime) return known.copy;
    const content = await this.#git(["-C", checkout, "cat-file", "blob", `:0:${relative(checkout, path)}`]);
    const copy = content && this.#save(content, (statsOf(path)?.mode ?? 0o600) & 0o700);
    this.#staged.set(path, { indexTime, copy });
    return copy;
  }

  #usersExcludes(): string {
    const { home, configDir } = this.#paths;
    const gitHome = join(dirname(configDir), "git");
    const configs = [join(home, ".gitconfig"), join(gitHome, "config")];
    const named = configs.map((config) => gitSetting(realOrSame(config), "excludesFile")).find(Boolean);
    return smallText(realOrSame(withHome(home, named ?? join(gitHome, "ignore"))));
  }

  /** Named by its content, so that a file which a running command has mounted is never rewritten. */
  #save(content: string | Buffer, mode = 0o600): string {
    const path = join(this.#folder, createHash("sha256").update(content).update(`${mode}`).digest("hex").slice(0, 16));
    if (!statsOf(path)) writeFileSync(path, content, { mode });
    return path;
  }
}

function literal(pattern: string): string {
  return pattern.replace(/[\\*?[]/g, "\\$&");
}
