import { join } from "node:path";
import { expect, test } from "vitest";
import { flagsFor } from "../../src/permissions/verdict.ts";
import { project } from "../support/project.ts";
import { policyFor, rulesOffered } from "./judge.ts";

const read = (target: string) => ({ type: "read", target });
const write = (target: string) => ({ type: "write", target });
const host = (target: string, more = {}) => ({ type: "network", target, ...more });

test("what each mode does with each kind of effect", async () => {
  const p = project({ ".env": "", ".git/HEAD": "" });
  const table = [
    // plan, ask, auto, yolo
    [read(p.path("a")), "allow allow allow allow"],
    [read(p.path(".env.example")), "allow allow allow allow"],
    [read(p.path(".env")), "ask ask ask allow"],
    [read(`${p.dir}-sibling/a`), "ask ask ask allow"],
    [read(join(p.root, "output/1")), "allow allow allow allow"],
    [write(join(p.root, "scratch/a")), "allow allow allow allow"],
    [write(join(p.root, "output/1")), "deny ask ask allow"],
    [write(p.path("a")), "deny ask allow allow"],
    [write(p.path(".git/HEAD")), "deny ask ask allow"],
    [write(p.path(".git/hooks/pre-commit")), "deny deny deny allow"],
    [write(p.path(".zencode/config.jsonc")), "deny deny deny allow"],
    [{ type: "exec", target: "ls", sandboxed: true }, "allow ask allow allow"],
    [{ type: "exec", target: "ls", sandboxed: false }, "deny ask ask allow"],
    [host("docs.invalid"), "ask ask ask allow"],
    [host("10.0.0.1", { private: true }), "deny deny deny deny"],
    [{ type: "mcp", target: "db/query", readOnly: true }, "ask ask ask allow"],
    [{ type: "mcp", target: "db/drop", readOnly: false }, "deny ask ask allow"],
    [{ type: "external", target: "look", readOnly: true }, "allow allow allow allow"],
    [{ type: "external", target: "send", readOnly: false }, "deny ask ask allow"],
  ];
  const modes = await Promise.all(["plan", "ask", "auto", "yolo"].map((mode) => policyFor(p, {}, { mode })));
  for (const [effect, expected] of table) {
    const verdicts = await Promise.all(modes.map(({ judge }) => judge(effect)));
    expect([effect, verdicts.map(({ decision }) => decision).join(" ")]).toEqual([effect, expected]);
  }
});

test("deny beats ask beats allow, and no allow rule lets plan mode write", async () => {
  const p = project();
  const rules = { allow: ["write"], ask: ["write(src/**)"], deny: ["write(src/gen/**)"] };
  const decisions = async (mode) => {
    const { judge } = await policyFor(p, rules, { mode });
    const verdicts = await Promise.all(["a", "src/a", "src/gen/a"].map((name) => judge(write(p.path(name)))));
    return verdicts.map((verdict) => `${verdict.decision} ${verdict.decision === "allow" ? "" : flagsFor(verdict)}`);
  };
  expect(await decisions("ask")).toEqual(["allow ", "ask --mode yolo", "deny null"]);
  expect(await decisions("yolo")).toEqual(["allow ", "allow ", "deny null"]);
  expect(await decisions("plan")).toEqual(["deny --mode auto", "deny --mode yolo", "deny null"]);
});

test.each([
  ["read(*.pem)", ["a.pem", "deep/B.PEM", "../other/c.pem"], ["a.pem.txt"]],
  ["read(secrets/)", ["secrets", "a/secrets/b"], ["secrets2/a"]],
  ["read(work)", ["work/a"], ["a"]],
  ["read(docs/*.md)", ["docs/a.md"], ["docs/b/a.md", "x/docs/a.md"]],
  ["read(**/gen/**)", ["gen/a", "a/gen/b/c"], ["agen/b"]],
  ["Read(./a)", ["a", "a/b"], ["b/a"]],
  ["Read(/a)", ["a"], ["b/a"]],
  [" READ ( ~/notes/** ) ", ["../home/notes", "../home/notes/a"], ["notes/a"]],
  ["read(../other)", ["../other/a"], ["other/a"]],
  ["read(app/(auth)/\\[id\\].ts)", ["app/(auth)/[id].ts"], ["app/auth/i.ts"]],
  ["read(.)", ["a", "."], ["../a"]],
])("the deny rule %s", async (rule, hits, misses) => {
  const p = project();
  const { judge, policy } = await policyFor(p, { deny: [rule] }, { mode: "yolo" });
  for (const name of [...hits, ...misses]) {
    const decision = hits.includes(name) ? "deny" : "allow";
    expect([name, (await judge(read(p.path(name)))).decision]).toEqual([name, decision]);
    expect(policy.mayRead(p.path(name))).toBe(decision === "allow");
  }
});

test("a rule for a folder, or for any name, opens neither secrets nor what is outside the workspace", async () => {
  const p = project({ "src/.env": "" });
  const decide = async (allow, path) => (await (await policyFor(p, { allow })).judge(read(path))).decision;
  for (const rule of ["read(**)", "read(src)", "read(src/*)", "read(/**)"]) {
    expect([rule, await decide([rule], p.path("src/.env"))]).toEqual([rule, "ask"]);
  }
  expect(await decide(["read(src)", "read(.env*)"], p.path("src/.env"))).toBe("allow");
  expect(await decide(["read(~/.ssh/**)"], join(p.home, ".ssh/config"))).toBe("allow");
  expect(await decide(["read(~/**)"], join(p.home, ".ssh/config"))).toBe("ask");
  expect(await decide(["read(**)", "read(*.txt)"], join(p.home, "a.txt"))).toBe("ask");
});

test("the rules offered for an odd path allow it, and not its neighbour", async () => {
  const p = project();
  const { judge } = await policyFor(p, {}, { mode: "ask" });
  for (const name of ["a*", "it's", "[id] (1)", "{a,b}", "#a", "!a", "~", "a\\b", "a ", "a\nb", "../o*", "d/é?"]) {
    const verdict = await judge(write(p.path(name)));
    const exact = await policyFor(p, { allow: rulesOffered(verdict) }, { mode: "ask" });
    const kept = await policyFor(p, { allow: verdict.always }, { mode: "ask" });
    const decisions = [exact.judge(write(p.path(name))), kept.judge(write(p.path(name)))];
    decisions.push(exact.judge(write(p.path(`${name}x`))));
    expect([name, ...(await Promise.all(decisions)).map(({ decision }) => decision)]).toEqual([
      name,
      ...["allow", "allow", "ask"],
    ]);
  }
});

test("rules for hosts, servers and tools", async () => {
  const allow = ["network(*.Docs.invalid)", "WebFetch(domain:api.invalid)", "mcp__db", "mcp(gh/get_*)", "tool(send)"];
  const { judge } = await policyFor(project(), { allow, deny: ["mcp__db__drop", "network(bad.docs.invalid)"] });
  const mcp = (target) => ({ type: "mcp", target, readOnly: false });
  const table = [
    [host("a.docs.invalid"), "allow"],
    [host("api.invalid"), "allow"],
    [host("BAD.docs.invalid."), "deny"],
    [host("evildocs.invalid"), "ask"],
    [mcp("db/query"), "allow"],
    [mcp("db/drop"), "deny"],
    [mcp("gh/get_issue"), "allow"],
    [mcp("gh/merge"), "ask"],
    [{ type: "external", target: "send", readOnly: false }, "allow"],
  ];
  for (const [effect, decision] of table) expect([effect, (await judge(effect)).decision]).toEqual([effect, decision]);
});

test.each(["localhost", "10.0.0.1", "[::1]", "::1"])("the private host %s needs a rule that names it", async (name) => {
  const p = project();
  const effect = host(name, { private: true });
  const verdict = await (await policyFor(p, { allow: ["network", "network(*t)"] }, { mode: "yolo" })).judge(effect);
  expect(verdict.decision).toBe("deny");
  expect((await (await policyFor(p, { allow: rulesOffered(verdict) })).judge(effect)).decision).toBe("allow");
});

test.each([
  "bash(git push",
  "bash()",
  "shell(rm *)",
  "bash(a), bash(b)",
  "read(a), read(b)",
  "bash(git commit -m \"$(cat <<'EOF'\nx\nEOF)\")",
  "read(!a)",
  "read(*.{pem,key})",
  "network(https://a.invalid/x)",
  "write+network(a)",
  "",
])("the bad rule %j is named, and stops the run unless it only allows", async (rule) => {
  const p = project();
  const { warnings, command } = await policyFor(p, { allow: [rule, "bash(ls)"] }, { mode: "ask" });
  expect(warnings).toEqual([expect.stringContaining(JSON.stringify(rule))]);
  expect((await command("ls")).decision).toBe("allow");
  for (const list of ["deny", "ask"]) {
    await expect(policyFor(p, { [list]: [rule] })).rejects.toMatchObject({ name: "ConfigError" });
  }
});
