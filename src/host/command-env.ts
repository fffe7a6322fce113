import type { Env } from "./paths.ts";
import { MIN_KEY_LENGTH } from "./text-stream.ts";

/** Nobody is there to page, edit or type a password, so a program that wants one must go on or fail at once. */
const UNATTENDED: Env = {
  TERM: "dumb",
  PAGER: "cat",
  GIT_PAGER: "cat",
  GH_PAGER: "cat",
  MANPAGER: "cat",
  AWS_PAGER: "",
  EDITOR: "false",
  VISUAL: "false",
  // `git rebase --continue` and `git merge` keep the message that git proposes.
  GIT_EDITOR: "true",
  GIT_TERMINAL_PROMPT: "0",
  DEBIAN_FRONTEND: "noninteractive",
  // Python holds back what it prints to a pipe, and loses it when it is stopped.
  PYTHONUNBUFFERED: "1",
};

/** The user's environment without provider keys, whatever variable they are in. */
export function withoutKeys(env: Env, variables: readonly string[], keys: readonly string[]): Env {
  const holdsKey = (value = ""): boolean => keys.some((key) => key.length >= MIN_KEY_LENGTH && value.includes(key));
  return Object.fromEntries(
    Object.entries(env).filter(([name, value]) => !variables.includes(name) && !holdsKey(value)),
  );
}

export function unattended(env: Env, cwd: string): Env {
  return { ...env, ...UNATTENDED, PWD: cwd };
}
