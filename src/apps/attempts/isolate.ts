import { join } from "node:path";
import type { Harness } from "../../agent/open.ts";
import { withoutFeatures } from "../../agent/project.ts";
import { isInside } from "../../host/paths.ts";
import { restricted, type Shell, type StartOptions } from "../../host/shell.ts";
import type { WorkspaceCopy } from "../../host/workspace-copy.ts";
import type { Mode } from "../../kernel/approval.ts";
import { type FeatureHost, serviceOf } from "../../kernel/feature.ts";
import type { Effect } from "../../kernel/tool.ts";
import type { Policy } from "../../permissions/policy.ts";
import { refusal } from "../../permissions/verdict.ts";

export interface AttemptDir {
  /** Holds the copy and all that the attempt stores, so that removing it leaves nothing. */
  folder: string;
  copy: WorkspaceCopy;
  hasSandbox: boolean;
}

/** Moves an agent into a copy, with the real workspace's trust, rules and keys, and no way to write back. */
export function isolated(real: FeatureHost, dir: AttemptDir): Harness {
  const { folder, copy } = dir;
  const check = { verify: { ...serviceOf(real, "checker").current(), always: true } };
  return {
    // An MCP server runs outside the sandbox, and may have been pointed at the real files.
    settings: (settings) => ({ ...withoutFeatures(settings, ["mcp"]), ...check }),
    copyOf: real.budget,
    paths: (paths) => ({
      ...paths,
      workspace: copy.workspace,
      addedDirs: [],
      projectDir: join(folder, "state"),
      env: { ...paths.env, ...copy.env },
    }),
    shell: (shell) => isolatedShell(restricted(shell, copy.restrictions), dir),
    policy: (policy) => isolatedPolicy(policy, real.policy, dir),
  };
}

/** What would run unconfined, as in yolo mode, gets the network and stays in the sandbox. */
function isolatedShell(shell: Shell, { copy, hasSandbox }: AttemptDir): Shell {
  const confined = <T extends StartOptions>(options: T | undefined): T | StartOptions => ({
    ...options,
    sandbox: options?.sandbox ?? (hasSandbox ? { network: true } : undefined),
  });
  return {
    ...shell,
    run: (command, options) => shell.run(copy.toCopy(command), confined(options)),
    start: (command, options) => shell.start(copy.toCopy(command), confined(options)),
    // A hook may name the workspace by its absolute path.
    spawn: (program, args, options) => shell.spawn(program, args.map(copy.toCopy), options),
  };
}

function isolatedPolicy(own: Policy, real: Policy, { folder, copy }: AttemptDir): Policy {
  const isFile = ({ type }: Effect): boolean => type === "read" || type === "write";
  const moved = (effects: readonly Effect[], move: (path: string) => string): Effect[] =>
    effects.map((effect) =>
      effect.type === "read" || effect.type === "write"
        ? { ...effect, target: move(effect.target), via: effect.via && move(effect.via) }
        : effect,
    );
  return {
    ...own,
    async judge(effects, mode, signal) {
      if (effects.some(({ type, target }) => type === "write" && !isInside(folder, target))) {
        return refusal(`This attempt works in its own copy, ${copy.workspace}, and can write nowhere else.`);
      }
      // Rules may name the real files by their absolute paths.
      const ruled = await real.judge(moved(effects.filter(isFile), copy.toOriginal), "yolo", signal);
      if (ruled.decision === "deny") return ruled;
      // The user is asked once, about the winner's edits, and not about every attempt's.
      const lenient: Mode = mode === "ask" && effects.every(isFile) ? "auto" : mode;
      return own.judge(moved(effects, copy.toCopy), lenient, signal);
    },
    mayRead: (path) =>
      own.mayRead(copy.toCopy(path)) && (!isInside(copy.workspace, path) || real.mayRead(copy.toOriginal(path))),
    guards: (path) => own.guards(path) || real.guards(copy.toOriginal(path)),
    inTurn: real.inTurn,
  };
}
