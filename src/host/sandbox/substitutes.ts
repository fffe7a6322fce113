import { createHash } from "node:crypto";
import { writeFileSync } from "node:fs";
import { basename, dirname, join, relative } from "node:path";
import { makePrivateFolder, realOrSame, smallText, statsOf } from "../files.ts";
import { checkoutOf, gitFolderOf, gitSetting } from "../git-layout.ts";
import { queryGit } from "../git-query.ts";
import { type Env, type Paths, withHome } from "../paths.ts";

const NPM_CREDENTIAL = /(_auth|_authToken|_password|\bkey)\s*=|:\/\/[^/\s]*@/i;

interface Shown {
  /** The file that a command sees in the place of each hidden one that has a harmless version. */
  files: Map<string, string>;
  /** Files that `env` names. */
  visible: string[];
  env: Env;
}

/** A file with a secret's name that holds more than git does. `copy` is git's version, if git tracks it. */
export type SecretFile = { path: string; copy: string | undefined };

/** Keeps git and npm working round the files that are hidden from them. */
export class Substitutes {
  readonly #paths: Paths;
  readonly #folder: string;
  readonly #staged = new Map<string, { indexTime: number; copy: string | undefined }>();

  constructor(paths: Paths, folder: string) {
    this.#paths = paths;
    this.#folder = folder;
  }

  /** Leaves out the files that are just as git has them, which tell a command nothing that `git show` would not. */
  async secretsAmong(paths: readonly string[]): Promise<SecretFile[]> {
    const files: SecretFile[] = [];
    for (const path of paths) {
      const checkout = checkoutOf(dirname(path));
      const copy = checkout && (await this.#stagedCopy(checkout, realOrSame(path)));
      if (!copy || !isSameText(copy, realOrSame(path))) files.push({ path, copy });
    }
    return files;
  }

  /** `git add -A` must neither fail on a secret file nor take it in. So git sees its own version, or ignores it. */
  prepare(secrets: readonly SecretFile[], env: Env): Shown {
    const files = new Map<string, string>();
    const ignored: string[] = [];
    for (const secret of secrets) {
      const path = realOrSame(secret.path);
      const checkout = checkoutOf(dirname(path));
      if (secret.copy) files.set(path, secret.copy);
      else ignored.push(checkout ? `/${literal(relative(checkout, path))}` : literal(basename(path)));
    }
    const npmrc = realOrSame(join(this.#paths.home, ".npmrc"));
    const lines = smallText(npmrc).split("\n");
    if (statsOf(npmrc)) files.set(npmrc, this.#save(lines.filter((line) => !NPM_CREDENTIAL.test(line)).join("\n")));
    if (ignored.length === 0) return { files, visible: [], env: {} };

    const excludes = this.#save([this.#usersExcludes(), ...ignored, ""].join("\n"));
    const count = Number(env.GIT_CONFIG_COUNT) || 0;
    return {
      files,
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
    const args = ["cat-file", "blob", `:0:${relative(checkout, path)}`];
    const content = await queryGit(this.#paths, { folder: checkout, args });
    const copy = Buffer.isBuffer(content) ? this.#save(content, (statsOf(path)?.mode ?? 0o600) & 0o700) : undefined;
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
    if (statsOf(path)) return path;
    makePrivateFolder(this.#folder);
    writeFileSync(path, content, { mode });
    return path;
  }
}

function isSameText(one: string, other: string): boolean {
  const text = smallText(one);
  return text ? text === smallText(other) : [one, other].every((path) => statsOf(path)?.size === 0);
}

function literal(pattern: string): string {
  return pattern.replace(/[\\*?[]/g, "\\$&");
}
