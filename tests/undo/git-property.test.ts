import { mkdirSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { lacksProgram } from "../support/needs.ts";
import { eventually, project } from "../support/project.ts";
import { GIT_STATE, ignoreCase, journalIn, snapshot } from "./support.ts";

const RUNS = { seed: Number(process.env.SEED ?? 4), numRuns: Number(process.env.RUNS ?? 8), endOnFailure: true };
const undo = { maxFileMb: 0.002 };

/** Any of these may fail, as it would for a model. `N` is a number that is new each time. */
const AGENT = [
  "echo N >> a",
  "mkdir -p d; echo N > d/newN",
  "rm -rf d",
  "rm large",
  "mv large largeN",
  "git add -A a d",
  "git mv a aN",
  "echo N >> b; git commit -qam agentN",
  "git commit -q --amend -m amendedN",
  "git switch -q other",
  "git switch -qc branchN",
  "git branch -qD other",
  "git tag tagN",
  "echo N >> b; git stash -q",
  "git stash pop -q",
  "git stash drop -q",
  "git switch -q --detach base",
  "git cherry-pick other",
  "git merge -q --no-edit other",
  "git rebase -q other",
  "git reset -q --hard HEAD~",
  "git worktree add -q treeN",
  "git reflog expire --expire=now HEAD; git gc -q --prune=now",
];
/** Each is a command, and a test of whether its work is still there. */
const USER = [
  ["echo N > mineN", "grep -q N mineN"],
  ["echo N > mineN; git add mineN", "git diff --cached --name-only | grep -qx mineN || git cat-file -e HEAD:mineN"],
  ["git branch mineN base", "git rev-parse -q --verify mineN"],
  ["git commit -q --allow-empty --only -m mineN", "git log --all --format=%s | grep -qx mineN"],
  ["echo N > mineN; git stash -q -u -m mineN -- mineN", "git stash list | grep -q mineN"],
  ["git gc -q", "true"],
];
const turns = fc.array(
  fc.record({
    // A change of case comes last, since the stand-in does not reach commands, which could then make both names.
    commands: fc
      .tuple(fc.array(fc.constantFrom(...AGENT), { minLength: 1, maxLength: 3 }), fc.subarray(["mv d D"]))
      .map((groups) => groups.flat()),
    isKilled: fc.nat(3).map((roll) => roll === 0),
    users: fc.array(fc.constantFrom(...USER), { maxLength: 2 }),
  }),
  { minLength: 1, maxLength: 3 },
);

test.skipIf(lacksProgram("git")).each(["tells case apart", "ignores case"])(
  "on a disk that %s, each undo takes the agent's work and leaves the user's",
  async (disk) => {
    const p = project();
    if (disk === "ignores case") ignoreCase(p.dir);
    p.sh(`git init -qb main ../start; cd ../start; mkdir d; echo a > a; echo b > b; echo c > d/c; echo large* > .gitignore
      git add .; git commit -qm one; git tag base; git switch -qc other; echo other | tee b > d/other; git add .
      git commit -qm other; git switch -q main; echo two >> a; git commit -qam two; seq 700 > large`);
    let count = 0;

    const property = fc.asyncProperty(turns, async (turns) => {
      const dir = join(p.dir, String(count++));
      mkdirSync(dir);
      const sh = (command: string) => p.sh(`cd ${dir}; ${command}`);
      const works = (command: string) => sh(`(${command}) >/dev/null 2>&1 && echo yes || true`) !== "";
      // The user's work is all called `mine`, and is checked apart.
      const state = () => [sh(GIT_STATE).replace(/^.*mine.*\n/gm, ""), snapshot(dir, /(^|\/)\.git$|mine/)];
      sh("cp -a ../../start/. .");
      let j = await journalIn(p, { dir, undo });
      const usersWork: string[] = [];

      for (const { commands, isKilled, users } of turns) {
        const before = state();
        j.begin();
        for (const [index, template] of commands.entries()) {
          const command = template.replaceAll("N", String(count++));
          await j.track([{ type: "exec", target: command, sandboxed: false }], async () => {
            works(command);
            if (!isKilled || index < commands.length - 1) return;
            // Closing in the middle of a call leaves on disk what a kill would.
            sh("sleep 0.02; touch ../../ran");
            await eventually(() => p.sh("find ../home -path '*/calls/*.json' -newer ../ran"));
            await j.close();
            j = await journalIn(p, { dir, undo, resume: "latest" });
          });
        }
        const agents = sh("git rev-parse HEAD; git symbolic-ref -q HEAD || true");
        // After a kill, whatever the user does first makes the agent's last steps doubtful, which other tests cover.
        if (isKilled) await j.diff({});
        for (const [command, check] of users) {
          const number = String(count++);
          if (works(command.replaceAll("N", number))) usersWork.push(check.replaceAll("N", number));
        }
        const hasCommitted = agents !== sh("git rev-parse HEAD; git symbolic-ref -q HEAD || true");
        const kept = usersWork.filter(works);

        const { conflicts } = await j.undo({ turn: j.session.turn() });
        expect(kept.filter((check) => !works(check))).toEqual([]);
        expect(sh("git fsck --no-dangling 2>&1")).toBe("");
        if (hasCommitted) continue;
        expect(conflicts).toEqual([]);
        expect(state()).toEqual(before);
      }
      await j.close();
    });
    await fc.assert(property, RUNS);
  },
);
