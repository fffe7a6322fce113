import { expect, test } from "vitest";
import { locate } from "../../src/host/paths.ts";
import { needsOf } from "../../src/permissions/commands/needs.ts";
import { project } from "../support/project.ts";
import { policyFor } from "./judge.ts";

test("what a command plainly needs of the sandbox", () => {
  const p = project();
  p.sh(`git init -q; git remote add origin git@example.invalid:a/b.git; git remote add web https://example.invalid/b
    git remote add inside ./bare; git remote add beside ../bare; git remote add opened ../opened/bare`);
  const expected = {
    "surely config": ["git push", "git fetch origin", "git push -u beside a", "git worktree add -b a ../a"],
    "likely config": ["git push web"],
    config: [
      "git push inside",
      "git push opened",
      "git fetch web",
      "git fetch beside",
      "git worktree add a",
      "git branch -m a",
    ],
    checkout: ["cd . && git -C . switch -c a origin/main", "git pull web", "gh pr checkout 1"],
    offline: ["ls | wc -l", "git status && git diff", "find . -name a -exec cat {} +"],
    project: [
      "npm test 2>&1 | tail",
      "CI=1 timeout 9 python3 -m pytest",
      "./run",
      "bin/rails s",
      "bash -e test.sh",
      "npx prisma migrate",
    ],
    "": ["npm install a", "python -m pip install a", "node --version", "git commit -m a", "cat </dev/tcp/a/1"],
  };
  for (const [wanted, commands] of Object.entries(expected)) {
    for (const command of commands) {
      const { fullAccess, git, isOffline, runsIn } = needsOf(command, locate(p.dir, p.env), ["../opened"]);
      const found = [fullAccess, git, isOffline && "offline", runsIn.length > 0 && "project"].filter(Boolean).join(" ");
      expect([command, found]).toEqual([command, wanted]);
    }
  }
});

test("a port or secret rule covers what it names and no more", async () => {
  const allow = ["port(5432)", "secret(./.env*)", "secret(~/.npmrc)", "secret(A_API_KEY)", "port(0)", "port(1-9)"];
  const p = project();
  const { judge, warnings } = await policyFor(p, { allow, deny: ["read(.env.production)"] });
  const expected = {
    allow: ["port 5432", "secret .env", "secret .env.local", `secret ${p.home}/.npmrc`, "secret A_API_KEY"],
    ask: ["port 543", "port 54321", "secret api/.env", "secret B_API_KEY"],
    deny: ["secret .env.production"],
  };
  for (const [decision, grants] of Object.entries(expected)) {
    for (const [type, target] of grants.map((grant) => grant.split(" "))) {
      expect([target, (await judge({ type, target })).decision]).toEqual([target, decision]);
    }
  }
  expect(warnings).toHaveLength(2);
});

test("a bare WebFetch rule is about pages, and not about the hosts that commands reach", async () => {
  const p = project();
  async function decisions(permissions) {
    const { judge } = await policyFor(p, permissions);
    const verdicts = [false, true].map((proxied) => judge({ type: "network", target: "a.example.invalid", proxied }));
    return (await Promise.all(verdicts)).map(({ decision }) => decision).join(" ");
  }
  expect(await decisions({ allow: ["WebFetch"] })).toBe("allow ask");
  expect(await decisions({ allow: ["network"], deny: ["WebFetch"] })).toBe("deny allow");
  expect(await decisions({ allow: ["WebFetch(domain:*.example.invalid)"] })).toBe("allow allow");
});

test("a secret rule does not let a command replace or remove the file unasked", async () => {
  const { otherThan } = await policyFor(project({ ".env": "", ".env.example": "" }), { allow: ["secret(.env)"] });
  expect(await otherThan("ask", ["cp .env.example .env", "echo A=1 >> .env", "rm .env"])).toEqual([]);
  expect(await otherThan("allow", ["cp .env.example .env.local", "cat .env", "echo .env >> .gitignore"])).toEqual([]);
});
