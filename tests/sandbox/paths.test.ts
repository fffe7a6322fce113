import { join } from "node:path";
import { expect, test } from "vitest";
import { locate } from "../../src/host/paths.ts";
import { isProtected, isSecret } from "../../src/host/protected-paths.ts";
import { harmlessConfig } from "../../src/host/sandbox/git-config.ts";
import { WorkspaceScan } from "../../src/host/sandbox/scan.ts";
import { project } from "../support/project.ts";

test("what is secret and what is protected", () => {
  const work = project({ "py/.env/pyvenv.cfg": "" });
  work.sh(
    "git init -q && git config core.hooksPath .husky/_ && git init -q --bare store && mkdir ~/real && ln -s real ~/.aws",
  );
  const paths = locate(work.dir, { ...work.env, CODEX_HOME: `${work.home}/cx`, KUBECONFIG: `a:${work.home}/kc` });
  const kind = (name) => {
    const path = name.startsWith("~") ? join(work.home, name.slice(1)) : work.path(name);
    return (
      [isSecret(paths, path) && "secret", isProtected(paths, path) && "protected"].filter(Boolean).join(" ") || "open"
    );
  };
  const expected = {
    secret: [
      ".env",
      "a/.ENV.local",
      "a/id_ed25519",
      "~/.ssh/any",
      "~/real/credentials",
      "~/.config/gh/hosts.yml",
      "~/cx/auth.json",
      "~/kc",
    ],
    protected: [
      ...[
        ".git/config",
        ".git/hooks/pre-commit",
        "a/.git",
        "a/.GIT/Hooks/x",
        ".git/modules/a/b/config",
        "store/config",
      ],
      ...[".git/worktrees/a/commondir", ".husky/pre-commit", ".zencode/config.jsonc", ".mcp.json", "~/.gitconfig"],
    ],
    "secret protected": ["~/.config/zencode/config.jsonc", "~/.local/share/zencode/projects/a"],
    open: [
      ".env.example",
      ".env.local.sample",
      "py/.env",
      "id_rsa.pub",
      "src/hooks/config",
      ".gitignore",
      ".git/HEAD",
      "~/cx/AGENTS.md",
    ],
  };
  for (const [wanted, names] of Object.entries(expected)) {
    expect(names.map((name) => [name, kind(name)])).toEqual(names.map((name) => [name, wanted]));
  }
});

test.each([
  "[core]\n\thooksPath = old\n[core]\n\thooksPath = ours\n",
  '[branch "a"]\n\thooksPath = other\n[core]\n\thooksPath = ours\n[advice]\n\thooksPath = other\n',
  "\uFEFF[Core]\r\n\tHOOKSPATH=ours  # shared with the team\r\n",
  '[core] hooksPath = "ours" ; quoted\n',
])("the hooks that git would run under the config %j are protected", (config) => {
  const work = project({ ".git/config": config });
  expect(String(work.sh("git config -f .git/config core.hooksPath")).trim()).toBe("ours");
  expect(isProtected(locate(work.dir, work.env), work.path("ours/pre-commit"))).toBe(true);
});

test.each([
  ["[core]\n\tfsmonitor = x\n\tbare = false\n", "[core]\n\tbare = false\n"],
  ["[user]\n[core] fsmonitor = x\n\tname = y\n", "[user]\n"],
  ["[user]\n\tname = a\\\n[core]\n\tpager = x\n", "[user]\n"],
  ['[include]\n\tpath = x\n[remote "a"]\n\turl = ext::sh\n\tuploadpack = x\n', '[remote "a"]\n'],
])("a new repository's config %j is cut down", (given, kept) => {
  expect(harmlessConfig(given)).toBe(kept);
});

const OLD = "[alias]\n\tup = !make \\\n\t\tall\n[core]\n\tpager = less\n";
test.each([
  ['[branch "a"]\n\tremote = origin\n\tvscode-merge-base = x\n', true],
  ['[remote "b"]\n\turl = https://example.invalid/b\n', true],
  ['[remote "b"]\n\turl = ./planted\n', false],
  ['[branch "a"]\n\tpushRemote = ./planted\n', false],
  ['[branch "a"]\n\tmergeOptions = -s planted\n', false],
  ["[core]\n\tworktree = planted\n", false],
  ["[alias]\n\tpager = less planted\n", false],
  ["[user]\n# \\\n[core]\n\tfsmonitor = planted\n", false],
])("%j added to a config that names programs is kept: %s", (added, isKept) => {
  const kept = harmlessConfig(OLD + added, { old: OLD, isSafePlace: (place) => place.startsWith("https:") });
  expect(kept.startsWith(OLD)).toBe(true);
  expect([kept === OLD + added, kept.includes("planted")]).toEqual([isKept, false]);
});

test("in a large tree, a change that one look misses is found by a later one", async () => {
  const work = project();
  work.sh("mkdir {1000..1700}");
  const scan = new WorkspaceScan(work.dir);
  await scan.walk();
  work.write({ "1700/.env": "", "1400/.env": "", "new/deep/.env": "" });
  expect(scan.look().secrets).toContain(work.path("new/deep/.env"));
  expect(scan.look().secrets).toHaveLength(3);
});
